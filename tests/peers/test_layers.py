"""Each layer's outputs, gradients, buffers, names, initialisation and export."""

import json
import re
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
import yaml
from torch import Tensor, nn

import twin
from harness import Experiment, kiln, relative_error, same_distribution

# Each group's sample shape, and a first layer whose gradient shows that of the tested one's input.
IMAGES = [3, 11, 9], "conv2d: {out_channels: 6, kernel_size: 1}"
SEQUENCES = [7, 5], "linear: {out_features: 12}"
VECTORS = [5], "linear: {out_features: 12}"

CONV = "conv2d: {out_channels: 12, "
TRANSPOSED = "conv_transpose2d: {out_channels: 9, "
BLOCKS = "num_layers: 2, num_heads: 2, hidden_dim: 8"
ON_IMAGES = [
    CONV + "kernel_size: 3}",
    CONV + "kernel_size: 1, stride: 2, bias: false}",
    CONV + "kernel_size: [3, 2], stride: [2, 3], padding: [1, 2]}",
    CONV + "kernel_size: 3, dilation: [2, 3], padding: 2}",
    CONV + "kernel_size: 3, groups: 3, padding: valid}",
    CONV + "kernel_size: 5, groups: 6, padding: 2, stride: 2}",
    CONV + "kernel_size: [4, 2], dilation: [1, 3], padding: same}",
    CONV + "kernel_size: [11, 9]}",
    CONV + "kernel_size: 3, padding: [2, 1], padding_mode: reflect}",
    CONV + "kernel_size: 3, padding: 2, stride: 2, padding_mode: replicate}",
    CONV + "kernel_size: 4, padding: same, padding_mode: circular}",
    TRANSPOSED + "kernel_size: 3}",
    TRANSPOSED + "kernel_size: 4, stride: 2, padding: 1, bias: false}",
    TRANSPOSED + "kernel_size: [3, 2], stride: [2, 3], padding: [1, 0], output_padding: [1, 2]}",
    TRANSPOSED + "kernel_size: 3, stride: 2, dilation: 2, groups: 3, padding: 3}",
    TRANSPOSED + "kernel_size: 2, dilation: 3, output_padding: 2}",
    TRANSPOSED + "kernel_size: 2, dilation: 4, stride: 2, padding: 1, output_padding: [3, 1]}",
    "batch_norm",
    "batch_norm: {momentum: null, eps: 0.1}",
    "batch_norm: {affine: false, momentum: 0.7}",
    "batch_norm: {track_running_stats: false}",
    "group_norm: {num_groups: 3}",
    "group_norm: {num_groups: 6, affine: false, eps: 0.1}",
    "layer_norm",
    "layer_norm: {normalized_shape: [6, 11, 9]}",
    "instance_norm",
    "instance_norm: {affine: true, eps: 0.1}",
    "spectral_norm: {module: {" + CONV + "kernel_size: [3, 2], groups: 2}}}",
    "spectral_norm: {module: {" + TRANSPOSED + "kernel_size: 2}}, n_power_iterations: 3}",
    "stochastic_depth: {p: 0}",
    "sequential: {layers: [" + CONV + "kernel_size: 1}, pixel_shuffle: {upscale_factor: 2}]}",
    "sequential: {layers: [" + CONV + "kernel_size: [3, 4]}, "
    "pixel_unshuffle: {downscale_factor: 3}]}",
    "sequential: {layers: [conv2d: {out_channels: 3, kernel_size: [4, 2]}, "
    "vit: {patch_size: 4, num_layers: 2, num_heads: 2, hidden_dim: 8, num_classes: 3}]}",
    "max_pool2d: {kernel_size: 2}",
    "max_pool2d: {kernel_size: 3, stride: 2, padding: 1}",
    "max_pool2d: {kernel_size: [2, 3], stride: [2, 4], ceil_mode: true}",
    "max_pool2d: {kernel_size: 2, stride: 3, padding: 1, ceil_mode: true}",
    "max_pool2d: {kernel_size: 3, stride: 1, padding: 1, dilation: [2, 3]}",
    "avg_pool2d: {kernel_size: 2}",
    "avg_pool2d: {kernel_size: 3, stride: 2, padding: 1}",
    "avg_pool2d: {kernel_size: 3, stride: [1, 2], padding: 1, count_include_pad: false}",
    "avg_pool2d: {kernel_size: [3, 4], stride: 3, padding: 1, ceil_mode: true}",
    "avg_pool2d: {kernel_size: 2, padding: 1, ceil_mode: true, count_include_pad: false}",
    "global_avg_pool",
    "upsample: {scale_factor: 2}",
    "upsample: {scale_factor: [1.5, 2.7]}",
    "upsample: {size: [7, 20]}",
    "upsample: {scale_factor: 2, mode: bilinear}",
    "upsample: {scale_factor: [0.6, 1.7], mode: bilinear}",
    "upsample: {size: [16, 5], mode: bilinear, align_corners: true}",
    "upsample: {scale_factor: 1.5, mode: bilinear, align_corners: true}",
    "flatten",
    "flatten: {start_dim: 1, end_dim: 2}",
    "unflatten: {dim: 1, unflattened_size: [2, -1]}",
    "linear: {out_features: 4}",
    "softmax: {dim: 1}",
    "log_softmax: {dim: -2}",
    "site_time_attention: {num_heads: 3, mlp_dim: 5}",
    "linear_forecaster: {horizon: 3, num_targets: 4, moving_average: 4, individual: true}",
    "patch_transformer: {horizon: 2, num_targets: 9, patch_length: 3, " + BLOCKS + "}",
    "spatiotemporal_transformer: {horizon: 3, num_targets: 2, " + BLOCKS + "}",
    "residual: {layers: [" + CONV + "kernel_size: 1}], shortcut: [" + CONV + "kernel_size: 1}]}",
]
ON_SEQUENCES = [
    "linear: {out_features: 5, bias: false}",
    "self_attention: {num_heads: 1}",
    "self_attention: {num_heads: 4, causal: true}",
    "position_embedding: {max_length: 10}",
    "conv1d: {out_channels: 5, kernel_size: 3, stride: 2, padding: 1, bias: false}",
    "conv1d: {out_channels: 5, kernel_size: 3, dilation: 4, causal: true}",
    "conv1d: {out_channels: 7, kernel_size: 2, groups: 7, causal: true, padding_mode: replicate}",
    "conv1d: {out_channels: 3, kernel_size: 4, padding: same, padding_mode: circular}",
    "spectral_norm: {module: {conv1d: {out_channels: 3, kernel_size: 2, padding: [0, 3]}}}",
    "lstm: {hidden_size: 19}",
    "lstm: {hidden_size: 5, num_layers: 2, bidirectional: true, return_sequences: false}",
    "lstm: {hidden_size: 3, bias: false, batch_first: true}",
    "gru: {hidden_size: 19, num_layers: 2, bidirectional: true}",
    "gru: {hidden_size: 4, bias: false, return_sequences: false}",
    "linear_forecaster: {horizon: 5, num_targets: 12}",
    "linear_forecaster: {horizon: 1, num_targets: 1, moving_average: 1, window_norm: last}",
    "patch_transformer: {horizon: 4, num_targets: 3, patch_length: 4, stride: 3, "
    "window_norm: mean, " + BLOCKS + "}",
    "layer_norm: {bias: false, eps: 0.1}",
    "layer_norm: {elementwise_affine: false}",
    "rms_norm",
    "rms_norm: {eps: 0.1, elementwise_affine: false}",
    "batch_norm",
    "group_norm: {num_groups: 7}",
    "instance_norm",
    "spectral_norm: {module: {self_attention: {num_heads: 2}}, eps: 0.001}",
    "softmax: {dim: -1}",
    "repeat: {times: 3, layers: [residual: {layers: [layer_norm, linear: {out_features: 12}]}]}",
]
ON_VECTORS = [
    "identity",
    "linear: {out_features: 1}",
    "relu",
    "leaky_relu",
    "leaky_relu: {negative_slope: 1.5}",
    "gelu",
    "gelu: {approximate: tanh}",
    "silu",
    "tanh",
    "sigmoid",
    "log_softmax: {dim: 1}",
    "dropout: {p: 0}",
    "batch_norm",
    "group_norm: {num_groups: 2}",
    "sequential: {layers: {hidden: {linear: {out_features: 3}}, act: tanh}}",
]
CASES = [
    pytest.param(*group, layer, id=f"{len(group[0]) + 1}d {layer}")
    for group, layers in [(IMAGES, ON_IMAGES), (SEQUENCES, ON_SEQUENCES), (VECTORS, ON_VECTORS)]
    for layer in layers
]

ON_TOKENS = [
    "[embedding: {num_embeddings: 13, embedding_dim: 13}]",
    "[embedding: {num_embeddings: 13, embedding_dim: 13, padding_idx: -2}]",
    """[embedding: {num_embeddings: 13, embedding_dim: 12}, position_embedding: {max_length: 16},
        self_attention: {num_heads: 3, causal: true}, layer_norm, linear: {out_features: 13}]""",
    """[embedding: {num_embeddings: 13, embedding_dim: 12}, lstm: {hidden_size: 7},
        gru: {hidden_size: 5, bidirectional: true}, linear: {out_features: 13}]""",
    """[embedding: {num_embeddings: 13, embedding_dim: 12}, self_attention: {num_heads: 2},
        unflatten: {dim: 2, unflattened_size: [3, 4]}, softmax: {dim: -1}, flatten: {start_dim: 2},
        linear: {out_features: 13}]""",
]

# Its 120 million weights take too long here: tests/long/test_hub.py holds it to torchvision.
VGG = "vgg"
# These need an environment: test_policies.py runs and exports them, as parts of `model=vla`.
POLICIES = {"diffusion_policy", "vla_encoder", "join_observation"}


def hold_to_twin(work: Experiment, folder: Path, probes: list[Tensor]) -> None:
    """Two steps of SGD, and then evaluation in kiln and in ONNX Runtime."""
    with torch.no_grad():  # away from the ones and zeros that would hide a missing factor
        for parameter in work.model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    run = work.train(folder, optimizer="sgd", lr=0.5, max_steps=2)
    model = work.exact_twin()
    losses = work.train_twin(model, torch.optim.SGD(model.parameters(), 0.5), steps=2)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    work.assert_same_change(run.tensors(), model.state_dict())

    work.model.load_state_dict(run.tensors())
    work.model.eval()
    exported = run.export()
    for x in probes:
        assert relative_error(exported(x), work.model(x)) < 1e-5
    if work.config["task"] == "regression":
        assert relative_error(run.predict(probes[1]), work.model(probes[1])) < 1e-5


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(("shape", "first", "layer"), CASES)
def test_a_layer_trains_and_exports_as_its_twin(
    shape: list[int], first: str, layer: str, tmp_path: Path
) -> None:
    model = {"sequential": {"layers": [yaml.safe_load(first), yaml.safe_load(layer)]}}
    inputs = torch.randn(10, *shape)
    targets = torch.randn(twin.build(model, inputs)(inputs).shape)
    work = Experiment({"task": "regression", "model": model, "batch_size": 5}, inputs, targets)
    hold_to_twin(work, tmp_path, [torch.randn(batch, *shape) for batch in (1, 3, 17)])


@pytest.mark.parametrize("layers", ON_TOKENS)
def test_a_model_of_tokens_exports_for_any_length(layers: str, tmp_path: Path) -> None:
    model = {"sequential": {"layers": yaml.safe_load(layers)}}
    config = {"task": "language_model", "model": model, "batch_size": 5}
    work = Experiment(config, *torch.randint(13, (2, 10, 9)))
    probes = [torch.randint(13, (batch, time)) for batch in (1, 3, 17) for time in (1, 4, 9, 16)]
    hold_to_twin(work, tmp_path, probes)


# Two queries, made of the input, attend to another sequence that is made of it.
CROSS = """[linear: {out_features: 9, tag: memory},
    conv1d: {out_channels: 2, kernel_size: 2, input: input},
    cross_attention: {num_heads: 2, context: memory}]"""


class Crossing(nn.ModuleList):
    def __init__(self) -> None:
        sizes = {"q": (4, 4), "kv": (9, 8), "proj": (4, 4)}
        attention = nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()})
        super().__init__([nn.Linear(5, 9), nn.Conv1d(7, 2, 2), attention])

    def forward(self, x: Tensor) -> Tensor:
        memory, queries, attention = self
        q, kv, proj = attention.children()
        heads = [
            part.unflatten(-1, (2, -1)).transpose(1, 2)
            for part in (q(queries(x)), *kv(memory(x)).chunk(2, -1))
        ]
        return proj(F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))


def test_cross_attention_trains_and_exports_as_its_twin(tmp_path: Path) -> None:
    config = {"task": "regression", "model": "identity", "batch_size": 5}
    work = Experiment(config, torch.randn(10, 7, 5), torch.randn(10, 2, 4))
    work.model, config["model"] = Crossing(), {"sequential": {"layers": yaml.safe_load(CROSS)}}
    hold_to_twin(work, tmp_path, [torch.randn(batch, 7, 5) for batch in (1, 3, 17)])


def test_every_layer_has_a_case() -> None:
    tested = " ".join(
        [*ON_IMAGES, *ON_SEQUENCES, *ON_VECTORS, *ON_TOKENS, *INITIALISED, VGG, CROSS]
    )
    words = set(tested.replace(":", " ").replace("[", " ").split()) | POLICIES
    for other in ("test_generative.py", "test_language.py"):
        words |= set(re.findall(r'"(\w+)"', Path(__file__).with_name(other).read_text()))
    words |= set(re.findall(r"(\w+): ", Path(__file__).with_name("test_flow.py").read_text()))
    assert {row["name"] for row in json.loads(kiln("list", "layer", "--json"))} <= words


INITIALISED = {
    "linear: {out_features: 2000}": [30],
    "conv2d: {out_channels: 2000, kernel_size: [3, 2], groups: 2}": [6, 3, 3],
    "conv_transpose2d: {out_channels: 2000, kernel_size: 2, groups: 2}": [6, 1, 1],
    "embedding: {num_embeddings: 50, embedding_dim: 100, padding_idx: 3}": [4],
    "position_embedding: {max_length: 100}": [4, 50],
    "self_attention: {num_heads: 2}": [4, 500],
    "conv1d: {out_channels: 2000, kernel_size: 3, groups: 2}": [6, 3],
    "lstm: {hidden_size: 150, bidirectional: true}": [2, 30],
    "gru: {hidden_size: 150, num_layers: 2}": [2, 30],
    "batch_norm": [8],
    "group_norm: {num_groups: 2}": [8],
    "layer_norm": [8],
    "resnet: {depth: 18, num_classes: 7, zero_init_residual: true}": [3, 33, 33],
    "resnet: {depth: 34, num_classes: 7}": [3, 33, 33],
    "resnet: {depth: 50, num_classes: 7, zero_init_residual: true}": [3, 33, 33],
    "resnet: {depth: 101, num_classes: 7, groups: 4, width_per_group: 2}": [3, 33, 33],
    "resnet: {depth: 152, num_classes: 7, width_per_group: 8}": [3, 33, 33],
    "vit: {patch_size: 4, num_layers: 1, num_heads: 2, hidden_dim: 200, num_classes: 7}": [3, 8, 8],
}


@pytest.mark.parametrize("layer", INITIALISED)
def test_a_layer_starts_as_its_twin(layer: str, tmp_path: Path) -> None:
    model, shape = yaml.safe_load(layer), (2, *INITIALISED[layer])
    inputs = torch.randint(50, shape) if layer.startswith("embedding") else torch.randn(shape)
    targets = torch.zeros_like(twin.build(model, inputs)(inputs))
    work = Experiment({"task": "regression", "model": model, "batch_size": 2}, inputs, targets)
    settings = {"optimizer": "sgd", "lr": 0, "max_steps": 1, "load_checkpoint_path": None}
    got = work.train(tmp_path, **settings).tensors()
    shapes = {name: tensor.shape for name, tensor in work.model.state_dict().items()}
    assert {name: tensor.shape for name, tensor in got.items()} == shapes
    for name, want in work.model.named_parameters():
        if want.unique().numel() == 1:
            assert got[name].equal(want), name
        else:
            assert same_distribution(got[name], want), name


@pytest.mark.parametrize("fields", ["depth: 18", "depth: 50, groups: 2, width_per_group: 8"])
def test_a_resnet_evaluates_as_torchvision_does(fields: str, tmp_path: Path) -> None:
    model = yaml.safe_load(f"resnet: {{num_classes: 5, {fields}}}")
    config = {"task": "regression", "model": model, "batch_size": 4}
    work = Experiment(config, torch.randn(4, 3, 45, 37), torch.randn(4, 5))
    run = work.train(tmp_path, optimizer="sgd", lr=0, max_steps=1)
    work.model(work.inputs)  # moves the running statistics as that step did
    want = work.model.eval()(work.inputs)
    assert relative_error(run.predict(work.inputs), want) < 1e-4
    assert relative_error(run.export()(work.inputs), want) < 1e-4

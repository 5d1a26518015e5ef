"""Models that PyTorch has exported, run and trained in kiln."""

import subprocess

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper
from torch import nn

from harness import kiln, kiln_path, relative_error, train_config
from imported import compare, export, predict


class Formula(nn.Module):
    def __init__(self, formula, *layers):
        super().__init__()
        self.formula, self.layers = formula, nn.ModuleList(layers)

    def forward(self, x):
        return self.formula(x, *self.layers)


def attend(x, layer, **options):
    q, k, v = layer(x).unflatten(-1, (3, 2, -1)).permute(2, 0, 3, 1, 4).unbind()
    return F.scaled_dot_product_attention(q, k, v, **options).transpose(1, 2).flatten(2)


def attend_to_some(x, layer):
    seen = (x[..., 0] > 0) | (torch.arange(x.shape[1]) == 0)
    return attend(x, layer, attn_mask=seen[:, None, None])


def assigned(x):
    y = x.clone()
    y[:, 1:3] = x[:, :2] * 2
    return y.roll(2, 1).flip(2)[..., ::2]


def convolutional():
    return nn.Sequential(
        nn.Conv2d(4, 8, 3, 2, 1, bias=False),
        nn.BatchNorm2d(8),
        nn.Hardswish(),
        nn.Conv2d(8, 8, 3, padding=1, groups=8, padding_mode="reflect"),
        nn.ReLU6(),
        nn.MaxPool2d(2, ceil_mode=True),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(8, 3),
    )


IMAGE, SEQUENCE = (4, 9, 12), (5, 8)
MODELS = {
    "convolutional": (convolutional, IMAGE, {"conv2d": 2}),
    "upwards": (
        lambda: nn.Sequential(
            nn.ConvTranspose2d(4, 8, 3, 2, 1, 1),
            nn.GroupNorm(2, 8),
            nn.SiLU(),
            nn.PixelShuffle(2),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            nn.Upsample((7, 50), mode="bicubic"),
            nn.AvgPool2d(3, 2, 1),
        ),
        IMAGE,
        {"norm": 1, "silu": 1},
    ),
    "aligned": (
        lambda: nn.Upsample(scale_factor=(0.5, 1.3), mode="bilinear", align_corners=True),
        IMAGE,
        {},
    ),
    "volume": (
        lambda: nn.Sequential(
            nn.Conv3d(2, 4, 3, 2, 1), nn.ConvTranspose3d(4, 2, 3, 2, 1, 1), nn.MaxPool3d(2)
        ),
        (2, 5, 4, 6),
        {},
    ),
    "transformer": (
        lambda: nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", batch_first=True)),
        SEQUENCE,
        {"attention": 1, "norm": 2, "gelu": 1, "softmax": 0, "sqrt": 0},
    ),
    "causal": (
        lambda: Formula(
            lambda x, layer: F.gelu(attend(x, layer, is_causal=True), approximate="tanh"),
            nn.Linear(8, 24),
        ),
        SEQUENCE,
        {"attention": 1, "gelu": 1, "where": 0},
    ),
    "masked": (lambda: Formula(attend_to_some, nn.Linear(8, 24)), SEQUENCE, {"attention": 1}),
    "biased": (
        lambda: Formula(lambda x, f: attend(x, f, attn_mask=x[:, None, :, :5]), nn.Linear(8, 24)),
        SEQUENCE,
        {"attention": 0},
    ),
    "recurrent": (
        lambda: Formula(
            lambda x, lstm, gru: gru(lstm(x)[0])[1][0],
            nn.LSTM(8, 3, batch_first=True, bidirectional=True),
            nn.GRU(6, 4, batch_first=True),
        ),
        SEQUENCE,
        {"recurrence": 3},
    ),
    "indexing": (lambda: Formula(assigned), SEQUENCE, {}),
    "formulas": (
        lambda: Formula(
            lambda x: torch.einsum("bik,bjk->bij", x.cumsum(1), x.abs() ** x).gather(
                2, x[..., :5].argmax(2, True)
            )
        ),
        SEQUENCE,
        {},
    ),
}


@pytest.mark.parametrize("opset", [14, 20])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_runtimes_outputs_through_the_fused_ops(name, opset, tmp_path):
    make, shape, fused = MODELS[name]
    torch.manual_seed(0)
    model = make().eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    path = export(model, {"x": torch.randn(2, *shape)}, tmp_path / "m.onnx", opset_version=opset)
    error, ops = compare(path, {"x": torch.randn(19, *shape)}, tmp_path)
    assert error < 2e-5
    assert {op: ops[op] for op in fused} == fused


def train(folder, model, x, y, *overrides):
    np.savez(folder / "data.npz", input=x, target=y)
    config = {
        "task": "classification",
        "model": {"onnx": {"path": str(folder / "m.onnx")} | model},
        "dataset": {"arrays": {"train": str(folder / "data.npz")}},
        "optimizer": {"sgd": {"lr": 0.1}},
        "batch_size": len(x),
        "max_steps": 3,
    }
    return train_config(folder, config, *overrides)


def tokens_model():
    layers = nn.Embedding(11, 8), nn.Linear(8, 24), nn.LayerNorm(8), nn.Linear(8, 3)
    return Formula(lambda x, a, b, c, d: d(c(attend_to_some(a(x), b))[:, 0]), *layers)


@pytest.mark.parametrize("kind", ["images", "tokens"])
def test_it_trains_as_in_pytorch_and_its_checkpoint_needs_no_file(kind, tmp_path):
    torch.manual_seed(0)
    model = convolutional() if kind == "images" else tokens_model()
    x = torch.randn(6, *IMAGE) if kind == "images" else torch.randint(11, (6, 5))
    y = torch.arange(6) % 3
    export(model, {"x": x[:2]}, tmp_path / "m.onnx", training=torch.onnx.TrainingMode.PRESERVE)
    run = train(tmp_path, {}, x, y)
    (tmp_path / "m.onnx").unlink()
    kiln("train", f"--resume={run.folder}", "max_steps=5")
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(5):
        optimizer.zero_grad()
        F.cross_entropy(model(x), y).backward()
        optimizer.step()
    want = model.eval()(x)
    assert relative_error(run.export()(x), want) < 1e-4
    assert run.predict(x).tolist() == want.argmax(1).tolist()


def test_a_cut_model_with_a_fixed_batch_takes_a_new_head(tmp_path):
    body = Formula(lambda x, conv, fc: fc(conv(x).view(1, -1)), nn.Conv2d(4, 2, 9), nn.Linear(8, 7))
    x, y = torch.randn(6, *IMAGE), torch.arange(6) % 3
    export(body, {"x": x[:1]}, tmp_path / "m.onnx", dynamic_axes=None)
    run = train(tmp_path, {"cut": "layers.1", "head": "linear", "freeze": True}, x, y)
    got = run.tensors()
    assert sorted(got) == ["head.bias", "head.weight", "layers.0.bias", "layers.0.weight"]
    assert torch.equal(got["layers.0.weight"], body.layers[0].weight)
    want = F.linear(body.layers[0](x).flatten(1), got["head.weight"], got["head.bias"])
    assert relative_error(run.export()(x), want) < 1e-5
    with pytest.raises(RuntimeError, match=r"(?s)exit 2.*did you mean.*layers\.1"):
        train(tmp_path, {"cut": "layer.1"}, x, y, f"run_dir={tmp_path}/other")


def test_folded_weights_have_pytorchs_names_and_layouts_and_all_train(tmp_path):
    layers = nn.Conv1d(5, 6, 1), nn.GroupNorm(2, 6), nn.Linear(8, 3)
    model = Formula(lambda x, a, b, c: c(b(a(x)).relu() ** 1.3).mean(1), *layers)
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    x, y = torch.randn(6, *SEQUENCE), torch.arange(6) % 3
    export(model, {"x": x}, tmp_path / "m.onnx")
    got = train(tmp_path, {}, x, y, "max_steps=1").tensors()
    F.cross_entropy(model(x), y).backward()
    for name, parameter in model.named_parameters():
        assert (
            relative_error(got[name].squeeze(), (parameter - 0.1 * parameter.grad).squeeze()) < 1e-5
        )


def test_a_run_names_what_it_guessed_and_an_export_what_it_leaves_out(tmp_path):
    model = Formula(lambda x, f: f((x - model.mean).mean(1)) * model.heat, nn.Linear(8, 3))
    model.register_buffer("mean", torch.randn(8))
    model.heat = nn.Parameter(torch.tensor(2.0))
    x = torch.randn(6, *SEQUENCE)
    export(model, {"x": x}, tmp_path / "m.onnx", do_constant_folding=False)
    run = train(tmp_path, {}, x, torch.arange(6) % 3)
    log = (run.folder / "log.txt").read_text()
    assert log.count("unless `freeze` names them: mean\n") == log.count("not train: heat\n") == 1
    command = [kiln_path(), "export", "safetensors", run.folder, "-o", tmp_path / "w.safetensors"]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "have not changed: heat\n" in said and "strict=False" in said
    assert model.load_state_dict(run.tensors(), strict=False) == (["heat"], [])


def test_a_fixed_batch_stays_fixed_where_samples_would_mix(tmp_path):
    model = Formula(lambda x, f: f(x[torch.arange(len(x)), x[..., 0].argmax(1)]), nn.Linear(8, 3))
    x = torch.randn(6, *SEQUENCE)
    export(model, {"x": x[:1]}, tmp_path / "m.onnx", dynamic_axes=None)
    with pytest.raises(RuntimeError, match="made for batches of 1 alone"):
        train(tmp_path, {}, x, torch.arange(6) % 3)


def test_an_index_out_of_range_is_named(tmp_path):
    model = Formula(lambda x, table: table(x[:, 1:]), nn.Embedding(11, 2))
    path = export(model, {"x": torch.tensor([[0, 1]])}, tmp_path / "m.onnx")
    assert predict(path, {"x": [[50, 10]]}, tmp_path).returncode == 0
    assert "layers.0: an index is out of range" in predict(path, {"x": [[0, 11]]}, tmp_path).stderr


def model_of(*nodes, weights=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, ["N", 2]) for name in "xy")
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights)).SerializeToString()


def nested(depth):
    body = b""
    for field in [b"\x32", b"\x2a", b"\x0a"] * depth + [b"\x3a"]:  # g, attribute, node; graph
        body = field + bytes([len(body) & 0x7F | 0x80, len(body) >> 7]) + body
    return body


def with_weights_in(location):
    weight = TensorProto(name="w", dims=[2], data_type=TensorProto.FLOAT, data_location=1)
    weight.external_data.add(key="location", value=location)
    return model_of(helper.make_node("Add", ["x", "w"], ["y"]), weights=[weight])


RELU = model_of(helper.make_node("Relu", ["x"], ["y"]))
FAULTS = {
    "is empty": b"",
    "is cut short": RELU[:-9],
    "is no ONNX model": b"<html>not found</html>",
    "nested more than 64 deep": nested(1000),
    "does not import: Det, NonZero, mine.Warp": model_of(
        helper.make_node("NonZero", ["x"], ["a"]),
        helper.make_node("Warp", ["a"], ["b"], domain="mine"),
        helper.make_node("Det", ["b"], ["y"]),
    ),
    'no earlier node makes "z"': model_of(helper.make_node("Relu", ["z"], ["y"])),
    '"../w.bin", which does not lie beside it': with_weights_in("../w.bin"),
    '"link.bin", which does not lie beside it': with_weights_in("link.bin"),
    "not as many elements": with_weights_in("short.bin"),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_bad_file_is_explained(words, tmp_path):
    (folder := tmp_path / "model").mkdir()
    (tmp_path / "w.bin").write_bytes(bytes(8))
    (folder / "link.bin").symlink_to("../w.bin")
    (folder / "short.bin").write_bytes(bytes(4))
    (folder / "m.onnx").write_bytes(FAULTS[words])
    done = predict(folder / "m.onnx", {"x": np.ones((3, 2))}, tmp_path)
    assert done.returncode == 3
    assert words in done.stderr


def test_external_weights_are_read_and_the_output_takes_any_format(tmp_path):
    layer, x = nn.Linear(2, 3), torch.randn(4, 2)
    model = onnx.load(export(layer, {"x": x}, tmp_path / "m.onnx"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, size_threshold=0)
    np.save(tmp_path / "x.npy", x.double())
    kiln("predict", tmp_path / "m.onnx", tmp_path / "x.npy", "-o", tmp_path / "y.npy", "threads=1")
    assert relative_error(torch.from_numpy(np.load(tmp_path / "y.npy")), layer(x)) < 1e-6
    assert len(kiln("predict", tmp_path / "m.onnx", tmp_path / "x.npy").splitlines()) == 5


@pytest.mark.parametrize(
    "x, code, words",
    [
        (np.ones((3, 5)), 3, 'the input "x" is [N, 2], and is given [3, 5]'),
        (np.full((3, 2), np.nan), 1, "the output `y`"),
    ],
)
def test_inputs_that_do_not_suit_are_named(x, code, words, tmp_path):
    (tmp_path / "m.onnx").write_bytes(RELU)
    np.save(tmp_path / "x.npy", x)
    command = [kiln_path(), "predict", tmp_path / "m.onnx", tmp_path / "x.npy"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, words in done.stderr) == (code, True), done.stderr


@pytest.mark.parametrize("activation", [nn.Hardsigmoid, nn.Hardswish])
def test_a_hard_activation_has_pytorchs_gradient_at_its_corners(activation, tmp_path):
    model = nn.Sequential(nn.Linear(2, 3), activation())
    model[0].bias.data = torch.tensor([-3.0, 1.0, 3.0])
    x, y = torch.zeros(6, 2), torch.arange(6) % 3
    export(model, {"x": x}, tmp_path / "m.onnx")
    got = train(tmp_path, {}, x, y, "max_steps=1").tensors()["0.bias"]
    F.cross_entropy(model(x), y).backward()
    assert relative_error(got - model[0].bias.data, -0.1 * model[0].bias.grad) < 1e-3

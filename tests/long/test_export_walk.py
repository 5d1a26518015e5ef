"""Exports every shipped experiment and every registered layer, at small sizes.

Each file passes onnx.checker, and kiln's verification holds it to the model within 1e-4 of the
norm: in ONNX Runtime at opsets 17 and 21, at batch sizes 1, 3 and 17 and three sizes of each other
dynamic axis; and in kiln's importer.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import torch
import yaml

import test_flow
import test_layers
from exports import IMPORTER, RUNTIME, differences, export
from harness import kiln

FASHION, PHOTOS, PAIRS = (f"dataset.path={name}" for name in ("fashion", "photos", "pairs"))
TINY = " size=tiny"
TEXT = "dataset.path=text.txt dataset.max_length=24 callbacks.sample_text=null"
CHAT = "size=tiny sizes.tiny.length=32 callbacks.sample_text=null dataset.path="
DIFFUSION = " task.sampling_steps=2 callbacks.samples=null"
EPISODES = "dataset.val_episodes=1 dataset.num_envs=2"
PPO = f"{EPISODES} task.n_steps=4"
BLOCKS = f"{EPISODES} dataset.test_episodes=1"

# In order, since some start from the one before.
EXPERIMENTS = {
    "classification/fashion_cnn": FASHION,
    "classification/cifar10": PHOTOS + TINY,
    "classification/imagenet": PHOTOS + TINY,
    "classification/finetune_resnet18": f"{PHOTOS} dataset.image_size=40 load_checkpoint_path=null",
    "segmentation/camvid_unet": PAIRS + TINY,
    "autoencoder/fashion_ae": FASHION,
    "autoencoder/fashion_vae": FASHION,
    "autoencoder/fashion_mae": FASHION,
    "autoencoder/vq_vae_transformer": FASHION + TINY,
    "autoencoder/compression_ae": PHOTOS + TINY + " sizes.tiny.image_size=16",
    "autoencoder/compression_unet": PHOTOS + TINY + " sizes.tiny.image_size=16",
    "gan/fashion_dcgan": FASHION,
    "gan/cityscapes_seg": PAIRS + TINY,
    "diffusion/fashion_ddpm": FASHION + DIFFUSION,
    "diffusion/cifar10_ddpm": PHOTOS + TINY + DIFFUSION,
    "flow/adaptive_loop": FASHION,
    "flow/mixture_of_experts": FASHION,
    "node/multitask_pareto": "nodes.images.dataset.path=fashion",
    "node/node_train_autoencoder": "nodes.images.dataset.path=fashion",
    "tabular/housing": "dataset.path=houses.csv",
    "tabular/regression": "dataset.path=houses.csv dataset.target=median_house_value",
    "tabular/classification": "dataset.path=houses.csv dataset.target=coast",
    "timeseries/etth1": "dataset.path=meters.csv",
    "timeseries/spatiotemporal": "",
    "autoregressive/shakespeare_char": TEXT,
    "autoregressive/wikitext_lm": TEXT + TINY,
    "autoregressive/finetune_lora": "size=tiny load_checkpoint_path=autoregressive/wikitext_lm "
    "chat_format=plain dataset.path=talks.jsonl dataset.max_length=24 callbacks.sample_text=null",
    "nanochat/pretrain": CHAT + "text.txt",
    "nanochat/sft": CHAT + "talks.jsonl",
    "nanochat/grpo_gsm8k": CHAT
    + "sums.jsonl sizes.tiny.new=4 sizes.tiny.group=2 validation_interval_steps=2",
    "rl/sft_arithmetic": "",
    "rl/grpo_arithmetic": "task.num_generations=2",
    "rl/ppo_cartpole": PPO,
    "rl/ppo_pendulum": PPO,
    "rl/ppo_gymnasium": PPO,
    "vla/vla_bc": f"{BLOCKS} dataset.expert_episodes=4",
    "vla/vla_rl_ppo": f"{BLOCKS} task.n_steps=4",
}

PICTURES, VECTORS, TOKENS = [3, 16, 16], [6], [12]
ATTENTION = "num_hidden_layers: 1, hidden_size: 16, num_attention_heads: 2"
# Beside the cases that tests/peers holds to PyTorch. The experiments have the layers of policies,
# diffusion and masked autoencoders, which need their tasks.
LAYERS = [
    *((case.values[0], [case.values[1], case.values[2]]) for case in test_layers.CASES),
    *((list(shape), [layer]) for layer, shape, _ in test_flow.CASES.values()),
    *((TOKENS, [f"sequential: {{layers: {layers}}}"]) for layers in test_layers.ON_TOKENS),
    ([7, 5], [f"sequential: {{layers: {test_layers.CROSS}}}"]),
    (VECTORS, ["heads: {layers: {a: {linear: {out_features: 2}}, b: tanh}}"]),
    (VECTORS, ["expression: x * sigmoid(x) + mean(x, dim=1)"]),
    (PICTURES, ["onnx: {path: other.onnx, cut: head, head: [flatten, linear: {out_features: 2}]}"]),
    (VECTORS, ["gaussian_latent"]),
    (VECTORS, ["vector_quantizer: {num_codes: 7}"]),
    (PICTURES, ["entropy_bottleneck"]),
    (PICTURES, ["resnet: {depth: 50, width_per_group: 4, num_classes: 3}"]),
    ([3, 32, 32], ["vgg: {depth: 11, batch_norm: true, num_classes: 3}"]),
    (PICTURES, ["unet: {channels: [8, 8], attention: [1]}"]),
    (PICTURES, ["conv_autoencoder: {channels: [8], latent_channels: 2, norm: batch}"]),
    (PICTURES, ["dcgan_discriminator: {channels: 4}"]),
    ([3, 32, 32], ["patchgan: {channels: 4}"]),
    (TOKENS, ["gpt2: {n_layer: 1, n_head: 2, n_embd: 8, vocab_size: 13}"]),
    (TOKENS, [f"llama: {{{ATTENTION}, num_key_value_heads: 1, vocab_size: 13}}"]),
]

# These are parts of a task, so a step of it gives them their weights.
OF_TASKS = {
    "add_condition": """
        task: diffusion
        dataset: {mnist: {path: fashion}}
        model: [conv2d: {out_channels: 4, kernel_size: 1}, add_condition, conv2d: {kernel_size: 1}]
    """,
    "join_observation": """
        task: {ppo: {n_steps: 4}}
        dataset: {push_blocks: {num_envs: 2, val_episodes: 1, test_episodes: 1}}
        model: [max_pool2d: {kernel_size: 8}, flatten, join_observation, linear]
    """,
}

worst = {RUNTIME: 0.0, IMPORTER: 0.0}


def write_files() -> None:
    for arguments in (
        "idx fashion count=20 classes=10 size=28",
        "photos photos count=12 classes=2 size=24",
        "pairs pairs count=6 size=24",
    ):
        subprocess.run([os.environ["MAKE_DATA"], *arguments.split()], check=True)
    hours = np.arange("2017-05-01", "2018-03-01", 6, dtype="datetime64[h]").astype("datetime64[s]")
    files = {
        "text.txt": [f"the fox {i % 7} runs {i}." for i in range(200)],
        "talks.jsonl": [json.dumps({"prompt": f"{i}?", "completion": "yes"}) for i in range(20)],
        "sums.jsonl": [json.dumps({"question": f"{i}?", "answer": "#### 1"}) for i in range(20)],
        "houses.csv": ["rooms,coast,median_house_value"]
        + [f"{i % 7 or ''},{'abc'[i % 3]},{1000 * i}" for i in range(50)],
        "meters.csv": ["date,load,heat"]
        + [f"{hour},{i % 7},{i % 11}" for i, hour in enumerate(hours)],
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n")
    Path("other.yaml").write_text("unet: {channels: [8, 8], norm: batch}")
    export("other.yaml", "export.inputs=[{shape:[1,3,16,16]}]", "-o", "other.onnx")


@pytest.fixture(scope="module", autouse=True)
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("walk"))
        patch.setenv("KILN_DATA", str(Path.cwd() / "cache"))
        patch.setenv("XDG_STATE_HOME", str(Path.cwd() / "state"))
        patch.setenv("KILN_PYTHON", sys.executable)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        write_files()
        yield
    print("\nthe largest differences:", worst)


def hold(*arguments: object) -> None:
    for verifier, opset in (RUNTIME, 17), (RUNTIME, 21), (IMPORTER, 21):
        settings = [f"opset_version={opset}", "dynamic_axes=true", "verify_batch_sizes=[1,3,17]"]
        said = export(*arguments, *(f"export.{s}" for s in settings), verifier=verifier)
        (difference,) = differences(said, verifier)
        assert difference <= 1e-4 and "[17" in said, said
        worst[verifier] = max(worst[verifier], difference)
        onnx.checker.check_model("model.onnx", full_check=True)


def train(*arguments: str) -> None:
    kiln("train", *arguments, "batch_size=4", "max_steps=2", "threads=1")


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_shipped_experiment(name: str) -> None:
    train(name, *EXPERIMENTS[name].split())
    hold(name)
    if not name.startswith("diffusion/"):
        hold(name, "export.preprocess=true", "export.fold_batch_norm=true")


@pytest.mark.parametrize(("shape", "layers"), LAYERS, ids=[layers[-1] for _, layers in LAYERS])
def test_a_layer(shape: list[int], layers: list[str]) -> None:
    port = {"shape": [1, *shape], "dtype": "int64" if shape is TOKENS else "float32"}
    config = {"model": list(map(yaml.safe_load, layers)), "export": {"inputs": [port]}}
    Path("layer.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    kiln("export", "safetensors", "layer.yaml")
    weights = safetensors.torch.load_file("model.safetensors")
    torch.manual_seed(0)
    for tensor in weights.values():  # away from the ones and zeros that would hide a mistake
        if tensor.is_floating_point() and tensor.numel() < 10_000:
            tensor += 0.05 * torch.randn_like(tensor)
    safetensors.torch.save_file(weights, "moved.safetensors")
    hold("layer.yaml", *(["--checkpoint", "moved.safetensors"] if weights else []))


@pytest.mark.parametrize("layer", OF_TASKS)
def test_a_layer_of_a_task(layer: str) -> None:
    Path(f"{layer}.yaml").write_text(yaml.safe_dump(yaml.safe_load(OF_TASKS[layer])))
    train(f"{layer}.yaml")
    hold(layer)


def names_in(config: object) -> set[str]:
    if isinstance(config, dict):
        return {*config, *names_in(list(config.values()))}
    return set().union(*map(names_in, config)) if isinstance(config, list) else {str(config)}


def test_none_is_left_out() -> None:
    assert {row["name"] for row in json.loads(kiln("list", "experiments", "--json"))} == {
        *EXPERIMENTS
    }
    configs = [yaml.safe_load(layer) for _, layers in LAYERS for layer in layers]
    configs += [yaml.safe_load(kiln("config", name)).get("model") for name in EXPERIMENTS]
    registered = {row["name"] for row in json.loads(kiln("list", "layer", "--json"))}
    assert registered <= names_in(configs) | {*OF_TASKS}
    print(f"\n{len(EXPERIMENTS)} experiments; {len(registered)} layers in {len(LAYERS)} cases")

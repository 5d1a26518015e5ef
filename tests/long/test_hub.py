"""Published weights give the logits of timm, transformers and torchvision. Uses the Hub."""

import json
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import timm
import torch
import torch.nn.functional as F
import torchvision
import transformers
import yaml
from torch import Tensor, nn

from harness import Run, kiln, relative_error, same_distribution

IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
HALVES = [0.5] * 3, [0.5] * 3
PLAIN = [0.0] * 3, [1.0] * 3
# Frozen batch norms keep their statistics through the step that makes a run of the weights.
RESNET_BODY, VGG_BODY = ["conv1", "bn1", "layer*"], ["features", "classifier.0", "classifier.3"]
VIT_BODY = ["encoder"]
TINY_VIT = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "patch_size": 8}


@pytest.fixture
def folder(tmp_path: Path) -> Iterator[Path]:
    """pytest would keep these gigabytes."""
    torch.manual_seed(0)
    yield tmp_path
    shutil.rmtree(tmp_path)


def images(height: int, width: int) -> Tensor:
    coarse = torch.rand(3, 3, 9, 9)
    return (255 * F.interpolate(coarse, (height, width), mode="bilinear")).byte()


def start(folder: Path, source: object, x: Tensor, outputs: int, **settings: Any) -> Run:
    """A run that ends with the weights that it starts with."""
    np.savez(folder / "data.npz", input=x.numpy(), target=np.zeros((len(x), outputs), "f"))
    config = {
        "task": "regression",
        "dataset": {"arrays": {"train": str(folder / "data.npz")}},
        "load_checkpoint_path": source and str(source),
        "run_dir": str(folder / "run"),
        "optimizer": "sgd",
        "lr": 0,
        "max_steps": 1,
    }
    (folder / "experiment.yaml").write_text(yaml.safe_dump(config | settings))
    kiln("train", folder / "experiment.yaml")
    return Run(folder / "run")


@torch.no_grad()
def hold_to(
    peer: Callable[[Tensor], Any],
    statistics: tuple[list[float], list[float]],
    source: object,
    folder: Path,
    size: tuple[int, int] = (224, 224),
    **settings: Any,
) -> None:
    """kiln gets raw pixels, so it has to find the normalisation, too."""
    raw = images(*size)
    x = torchvision.transforms.functional.normalize(raw / 255, *statistics)
    want = peer(x)
    want = getattr(want, "logits", want)
    run = start(folder, source, raw, want.shape[1], **settings)
    errors = relative_error(run.predict(raw), want), relative_error(run.export()(x), want)
    print(f"\n{Path(str(source)).name} at {size}: kiln {errors[0]:.1e}, ONNX {errors[1]:.1e}")
    assert max(errors) < 1e-4


def shaken(model: nn.Module) -> nn.Module:
    """Away from the ones and zeros that would hide a tensor under the wrong name."""
    for tensor in model.state_dict().values():
        if tensor.is_floating_point() and (tensor.dim() == 1 or not tensor.any()):
            tensor += 0.1 * torch.rand_like(tensor)
    return model.eval()


@pytest.mark.parametrize("name", ["resnet18.a1_in1k", "resnet50.a1_in1k"])
def test_a_resnet_from_the_hub_gives_the_logits_of_timm(name: str, folder: Path) -> None:
    peer = timm.create_model(name, pretrained=True).eval()
    hold_to(peer, IMAGENET, f"hf://timm/{name}", folder, freeze=RESNET_BODY)


def test_a_resnet_from_the_hub_gives_the_logits_of_transformers(folder: Path) -> None:
    peer = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    hold_to(peer, IMAGENET, "hf://microsoft/resnet-50", folder, freeze=RESNET_BODY)


@pytest.mark.parametrize("size", [(224, 224), (96, 272)])
def test_a_vit_from_the_hub_gives_the_logits_of_transformers(
    size: tuple[int, int], folder: Path
) -> None:
    name = "google/vit-base-patch16-224"
    model = transformers.ViTForImageClassification.from_pretrained(name)

    def peer(x: Tensor) -> Any:
        return model(x, interpolate_pos_encoding=True)

    hold_to(peer, HALVES, f"hf://{name}", folder, size, freeze=VIT_BODY)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("vgg11_bn", VGG_BODY),
        ("vit_tiny_patch16_224", VIT_BODY),
        ("deit_small_patch16_224", VIT_BODY),
        ("resnext50_32x4d", RESNET_BODY),
    ],
)
def test_a_folder_that_timm_wrote_gives_its_logits(name: str, body: list, folder: Path) -> None:
    peer = shaken(timm.create_model(name, num_classes=7))
    timm.models._hub.save_for_hf(peer, folder / name, safe_serialization=True)
    statistics = peer.pretrained_cfg["mean"], peer.pretrained_cfg["std"]
    hold_to(peer, statistics, folder / name, folder, freeze=body)


@pytest.mark.parametrize("kind", ["resnet", "vit"])
def test_shards_that_transformers_wrote_give_its_logits(kind: str, folder: Path) -> None:
    widths = [64, 128, 256, 512]
    config = (
        transformers.ViTConfig(intermediate_size=40, layer_norm_eps=0.01, **TINY_VIT)
        if kind == "vit"
        else transformers.ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=widths)
    )
    peer = shaken(transformers.AutoModelForImageClassification.from_config(config))
    peer.save_pretrained(folder / kind, max_shard_size="20KB")
    assert (folder / kind / "model.safetensors.index.json").exists()
    hold_to(peer, PLAIN, folder / kind, folder, freeze=VIT_BODY if kind == "vit" else RESNET_BODY)


def test_a_vit_without_a_head_gets_one(folder: Path) -> None:
    peer = shaken(transformers.ViTModel(transformers.ViTConfig(**TINY_VIT)))
    peer.save_pretrained(folder / "vit")
    got = start(folder, folder / "vit", images(32, 32), 5).tensors()
    assert got["encoder.ln.bias"].equal(peer.layernorm.bias)


@pytest.mark.parametrize(
    ("name", "size"),
    [("vgg11", (32, 45)), ("vgg13_bn", (100, 300)), ("vgg16", (224, 224)), ("vgg19_bn", (64, 64))],
)
def test_a_vgg_gives_the_logits_of_its_random_twin(
    name: str, size: tuple[int, int], folder: Path
) -> None:
    peer = shaken(torchvision.models.get_model(name, num_classes=7))
    file = folder / f"{name}.safetensors"
    safetensors.torch.save_file(peer.state_dict(), file)
    model = {"vgg": {"depth": int(name[3:5]), "batch_norm": name.endswith("_bn")}}
    hold_to(peer, PLAIN, file, folder, size, model=model, freeze=VGG_BODY)


def test_a_vgg_starts_as_its_twin_and_has_its_gradients(folder: Path) -> None:
    x, model = images(64, 96), {"vgg": {"depth": 11, "dropout": 0}}
    peer = torchvision.models.vgg11(num_classes=500, dropout=0)
    first = start(folder, None, x, 500, model=model).tensors()
    for name, want in peer.named_parameters():
        assert same_distribution(first[name], want), name

    shutil.rmtree(folder / "run")
    second = start(folder, None, x, 500, model=model, lr=1e4, winograd=False).tensors()
    peer.load_state_dict(first)
    peer(x / 255).square().mean().backward()
    for name, want in peer.named_parameters():
        assert relative_error(first[name] - second[name], 1e4 * want.grad) < 1e-2, name


def test_each_client_finds_what_the_other_fetched(
    folder: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    name, x = "timm/resnet18.a1_in1k", images(64, 64)
    monkeypatch.setenv("HF_HUB_CACHE", str(folder / "ours"))
    start(folder, f"hf://{name}", x, 2)
    for file in "config.json", "model.safetensors":
        huggingface_hub.hf_hub_download(name, file, cache_dir=folder / "theirs")
        huggingface_hub.hf_hub_download(
            name, file, cache_dir=folder / "ours", local_files_only=True
        )
    assert not huggingface_hub.scan_cache_dir(folder / "ours").warnings

    monkeypatch.setenv("HF_HUB_CACHE", str(folder / "theirs"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    report = json.loads(kiln("check", folder / "experiment.yaml", "--json"))
    assert report["parameters"] == 11176512 + 2 * 513

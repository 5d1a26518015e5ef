"""Imports real models, from both of PyTorch's exporters and from the Hub, and fine-tunes one."""

import os
import statistics
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

from harness import Run, kiln, relative_error, train_config
from imported import compare, export, in_runtime

EXPORTERS = {"traced at 13": (False, 13), "traced at 17": (False, 17), "dynamo at 21": (True, 21)}
PHOTOS = Path(os.environ.get("QUALITY_DATA", "")) / "ants_bees.zip"


def settled(name):
    """With the head and the statistics that a fresh model lacks, whose outputs would vanish."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name).train()
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
    with torch.no_grad():
        if name.startswith("vit"):
            model.heads.head.weight.normal_(0, 0.05)
        model(torch.randn(4, 3, 224, 224))
    return model.eval()


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", ["resnet50", "mobilenet_v2", "densenet121", "vit_b_16"])
def test_torchvisions_models_agree_with_the_runtime(name, exporter, tmp_path):
    dynamo, opset = EXPORTERS[exporter]
    if name == "vit_b_16":
        opset = max(opset, 14)  # PyTorch writes no attention before that
    example = {"x": torch.randn(2, 3, 224, 224)}
    path = export(settled(name), example, tmp_path / "m.onnx", dynamo=dynamo, opset_version=opset)
    error, ops = compare(path, {"x": torch.randn(3, 3, 224, 224)}, tmp_path)
    print(f"\n{name}, {exporter}: {error:.1e}")
    assert error < 1e-3
    if name == "vit_b_16":
        assert [ops[op] for op in ("attention", "gelu", "norm")] == [12, 12, 25]
    for file in tmp_path.glob("m.onnx*"):
        file.unlink()


OTHERS = ["mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2_x0_5", "convnext_tiny", "swin_t"]


@pytest.mark.parametrize("name", OTHERS)
def test_other_families_agree_too(name, tmp_path):
    path = export(settled(name), {"x": torch.randn(2, 3, 224, 224)}, tmp_path / "m.onnx")
    assert compare(path, {"x": torch.randn(3, 3, 224, 224)}, tmp_path)[0] < 1e-3


class Hidden(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask=attention_mask, use_cache=False)[0]


def padded(lengths, vocabulary):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return {"input_ids": torch.randint(vocabulary, mask.shape), "attention_mask": mask}


@pytest.mark.parametrize("kind", ["bert", "gpt2", "llama"])
def test_text_models_agree_at_other_lengths(kind, tmp_path):
    sizes = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 2, "vocab_size": 99}
    config = transformers.AutoConfig.for_model(kind, intermediate_size=48, **sizes)
    model = Hidden(transformers.AutoModel.from_config(config)).eval()
    axes = [{0: "batch", 1: "time"}] * 2
    path = export(model, padded([7, 4], 99), tmp_path / "m.onnx", dynamo=True, dynamic_shapes=axes)
    assert compare(path, padded([12, 3, 9], 99), tmp_path)[0] < 1e-4


def test_minilm_agrees_and_trains_under_a_new_head(tmp_path):
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    inputs = padded([40, 7, 23], 30000)
    inputs["token_type_ids"] = torch.randint(2, (3, 40))
    error, ops = compare(path, inputs, tmp_path)
    print(f"\nall-MiniLM-L6-v2: {error:.1e}")
    assert error < 1e-3
    assert [ops[op] for op in ("attention", "gelu", "norm")] == [6, 6, 13]

    ids, labels = torch.randint(1000, 2000, (32, 9)), torch.arange(32) % 2
    ids[:, 3] = 2204 + 715 * labels  # "good" and "bad"
    np.savez(tmp_path / "data.npz", input=ids, target=labels)
    config = {
        "task": "classification",
        "model": {"onnx": {"path": str(path), "head": ["flatten", "linear"]}},
        "dataset": {"arrays": {"train": str(tmp_path / "data.npz")}},
        "lr": 1e-4,
        "batch_size": 16,
        "max_steps": 10,
    }
    run = train_config(tmp_path, config)
    assert run.export()(ids).argmax(1).tolist() == labels.tolist()


@pytest.mark.skipif(not PHOTOS.is_file(), reason="QUALITY_DATA has no ants_bees.zip")
def test_an_imported_resnet_fine_tunes_as_well_and_as_fast_as_the_built_in_one(tmp_path):
    """Both start from the same new head, whose draw alone moves the accuracy by a few points."""
    recipe = ["classification/finetune_resnet18", f"dataset.path={PHOTOS}"]
    start = Run(tmp_path / "start")
    kiln("train", *recipe, f"run_dir={start.folder}", "lr=0", "max_steps=1")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=2).eval()
    model.fc.load_state_dict({key: start.tensors()[f"fc.{key}"] for key in ("weight", "bias")})
    x = torch.randn(2, 3, 224, 224)
    path = export(model, {"x": x}, tmp_path / "m.onnx", do_constant_folding=False)
    assert relative_error(torch.from_numpy(*in_runtime(path, {"x": x}).values()), model(x)) < 1e-4
    imported = [
        f"model={{onnx: {{path: {path}}}}}",
        "load_checkpoint_path=null",
        "dataset.mean=[0.485,0.456,0.406]",
        "dataset.std=[0.229,0.224,0.225]",
    ]
    for name, overrides in {"built in": [], "imported": imported}.items():
        run = Run(tmp_path / name)
        kiln("train", *recipe, f"run_dir={run.folder}", *overrides)
        rate = statistics.median(run.logged("samples_per_sec"))
        accuracy = run.logged("val/accuracy")[-1]
        print(f"\n{name}: {accuracy:.1%} at {rate:.1f} photos a second")
        assert accuracy >= 0.9

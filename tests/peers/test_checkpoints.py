"""What torch.save writes, as kiln reads it; and the numbers of `kiln checkpoint`."""

import argparse
import collections
import datetime
import functools
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import safetensors.torch
import torch
from omegaconf import OmegaConf
from torch import nn

from harness import Experiment, Weights, kiln

FORMATS = {
    "zip": {},
    "legacy": {"_use_new_zipfile_serialization": False},
    "protocol 5": {"pickle_protocol": 5},
}


class AttributeDict(dict):
    """As Lightning keeps its hyper-parameters."""


class MakesFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def __reduce__(self) -> tuple[Any, ...]:
        return os.mkdir, (str(self.path),)


def edited(path: Path, *options: object, action: str = "edit") -> Weights:
    output = path.parent / "out.safetensors"
    kiln("checkpoint", action, path, *options, "-o", output)
    return safetensors.torch.load(output.read_bytes())


def assert_same(got: Weights, want: Weights) -> None:
    torch.testing.assert_close(got, dict(want), rtol=0, atol=0, equal_nan=True)


def lightning(model: nn.Module, prefix: str = "model.") -> dict[str, Any]:
    optimizer = torch.optim.Adam(model.parameters(), lr=0)
    sum(p.sum() for p in model.parameters()).backward()
    optimizer.step()
    settings = AttributeDict(
        arguments=argparse.Namespace(lr=np.float32(0.1), sizes=np.arange(3), seed=2**70),
        config=OmegaConf.create({"a": [1, {"b": "${a.0}"}]}),
        optimizer=functools.partial(torch.optim.Adam, lr=0.1),
        others=[Path("data"), {1, 2}, b"\xff", range(3), datetime.datetime(2020, 1, 1)],
        types=[torch.bfloat16, torch.device("cpu"), torch.Size([2]), nn.Linear(1, 1)],
    )
    return {
        "epoch": 3,
        "state_dict": collections.OrderedDict(
            (prefix + k, v) for k, v in model.state_dict().items()
        ),
        "callbacks": {nn.Identity: {"best_k_models": {"a.ckpt": torch.tensor(0.5)}}},
        "optimizer_states": [optimizer.state_dict()],
        "lr_schedulers": [torch.optim.lr_scheduler.MultiStepLR(optimizer, [3]).state_dict()],
        "hyper_parameters": settings,
    }


@pytest.mark.parametrize("form", FORMATS)
def test_every_view_and_type_is_read(form: str, tmp_path: Path) -> None:
    base = torch.randn(4, 3, 5, 2)
    tagged = torch.randn(2)
    tagged.note = "has an attribute"
    tensors = {
        "base": base,
        "shared": base,
        "offset": base[2:],
        "sliced": base[1:, ::2, 1:4],
        "permuted": base.permute(2, 0, 3, 1),
        "channels_last": base.contiguous(memory_format=torch.channels_last),
        "expanded": base[0, :, :1].expand(2, 3, 7, 2),
        "windows": base.flatten().unfold(0, 5, 2),
        "scalar": base[1, 1, 1, 1],
        "empty": base[:0],
        "parameter": nn.Parameter(base.mT),
        "tagged": tagged,
    }
    types = [
        "half",
        "bfloat16",
        "double",
        "int8",
        "int16",
        "int32",
        "int64",
        "uint8",
        "bool",
        "uint16",
        "uint64",
    ]
    tensors |= {name: (base.abs() * 20).to(getattr(torch, name))[1].mT for name in types}
    torch.save(tensors, tmp_path / "a.pt", **FORMATS[form])
    assert_same(edited(tmp_path / "a.pt"), tensors)


@pytest.mark.parametrize(
    ("form", "prefix", "name"),
    [
        ("zip", "model.", "epoch=3.ckpt"),
        ("legacy", "module.", "a.ckpt"),
        ("protocol 5", "model._orig_mod.", "a"),
    ],
)
def test_a_run_starts_from_a_lightning_checkpoint(
    form: str, prefix: str, name: str, tmp_path: Path
) -> None:
    layers = [{"linear": {"out_features": 4}}, "batch_norm", {"linear": {"out_features": 2}}]
    config = {"task": "regression", "model": {"sequential": {"layers": layers}}, "batch_size": 4}
    work = Experiment(config, torch.randn(4, 3), torch.randn(4, 2))
    path = tmp_path / name
    torch.save(lightning(work.model, prefix), path, **FORMATS[form])
    source = {"load_checkpoint_path": str(path)}
    if form == "legacy":
        parts = {"all": {"path": str(path), "from": "", "to": ""}}
        source = {"load_checkpoint_path": None, "load_parts": parts}
    got = work.train(tmp_path, optimizer="sgd", lr=0, max_steps=1, **source).tensors()
    assert all(torch.equal(got[k], v) for k, v in work.model.named_parameters())
    with pytest.raises(
        RuntimeError, match=r"(?s)exit 3.*holds no experiment.*load_checkpoint_path"
    ):
        kiln("eval", path)
    about = json.loads(kiln("checkpoint", "inspect", path, "--json"))
    assert [e["entry"] for e in about["entries"]] == ["state_dict", "callbacks", "optimizer_states"]


def test_a_folder_of_pickled_shards_is_read(tmp_path: Path) -> None:
    tensors = {"a": torch.randn(2), "b": torch.randn(3).half()}
    (folder := tmp_path / "model").mkdir()
    for name, tensor in tensors.items():
        torch.save({name: tensor}, folder / f"{name}.bin")
    index = {"weight_map": {name: f"{name}.bin" for name in tensors}}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert_same(edited(folder), tensors)


@pytest.mark.parametrize("form", FORMATS)
def test_code_is_refused_or_skipped_and_never_run(form: str, tmp_path: Path) -> None:
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    model.register_buffer("cache", torch.ones(1), persistent=False)
    path, weights = tmp_path / "a.pt", model.state_dict()
    cases = [
        ({"model": weights, "hook": MakesFolder(tmp_path / "ran")}, "calls posix.mkdir"),
        ({"model": weights, "activation": torch.nn.functional.relu}, "names the function"),
        ({"model": model, "epoch": 1}, "holds a whole pickled"),
        (weights | {"odd": torch.eye(2).to_sparse()}, "odd is sparse"),
        (weights | {"odd": torch.ones(2, dtype=torch.cfloat)}, "odd is complex"),
        (weights | {"odd": torch.ones(2).to(torch.float8_e5m2)}, "odd has a type that kiln lacks"),
    ]
    for content, words in cases:
        torch.save(content, path, **FORMATS[form])
        with pytest.raises(RuntimeError, match=f"(?s)exit 3.*{words}.*--skip-code"):
            edited(path)
        assert_same(edited(path, "--skip-code"), weights)
    assert not (tmp_path / "ran").exists()


def test_damage_is_found_where_there_are_checksums(tmp_path: Path) -> None:
    path, tensors = tmp_path / "a.pth", {"w": torch.full([1000], 1.5)}
    torch.save(tensors, path)
    whole = path.read_bytes()
    flipped = whole.replace(b"\0\0\xc0\x3f", b"\0\0\xc0\x40", 1)
    for content, words in [(b"", "is empty"), (whole[:2000], "cut short"), (flipped, "checksum")]:
        path.write_bytes(content)
        with pytest.raises(RuntimeError, match=f"exit 3.*{words}"):
            edited(path)
    with torch.utils.serialization.config.patch("save.compute_crc32", False):
        torch.save(tensors, path)
    assert_same(edited(path), tensors)


def test_statistics_and_differences_are_pytorchs(tmp_path: Path) -> None:
    x = torch.randn(50, 70).double() + 1e6
    y = x + torch.randn(50, 70)
    odd = torch.tensor([0, 2, torch.nan, torch.inf, -torch.inf]).half()
    torch.save({"x": x, "odd": odd, "old": x[0], "size": x[0]}, first := tmp_path / "a.pt")
    safetensors.torch.save_file(
        {"x": y, "odd": odd.float(), "size": y[:2].clone()}, second := tmp_path / "b"
    )
    rows = json.loads(kiln("checkpoint", "inspect", first, "--json"))["tensors"]
    want = dict(min=x.min(), max=x.max(), mean=x.mean(), std=x.std(correction=0), norm=x.norm())
    assert {k: rows[0][k] for k in want} == pytest.approx(
        {k: float(v) for k, v in want.items()}, rel=1e-9
    )
    assert [rows[1][key] for key in ("mean", "zeros", "nan", "inf")] == [1, 1, 1, 2]
    rows = json.loads(kiln("checkpoint", "inspect", first, second, "--json"))["tensors"]
    assert [row["status"] for row in rows] == ["changed", "same", "only_first", "other_shape"]
    assert rows[0]["max_abs"] == float((x - y).abs().max())
    assert rows[0]["relative"] == pytest.approx(float((x - y).norm() / x.norm()))


def test_casts_and_averages_are_pytorchs(tmp_path: Path) -> None:
    mask = torch.tensor([0, -torch.inf])
    files = [{"w": torch.randn(3000), "n": torch.tensor(i), "mask": mask} for i in range(3)]
    paths = [tmp_path / f"{i}.pt" for i in range(3)]
    for tensors, path in zip(files, paths, strict=True):
        torch.save(tensors, path)
    want = files[0] | {"w": files[0]["w"].bfloat16(), "mask": mask.half()}
    assert_same(edited(paths[0], "--cast", "float16", "--cast", "w=bfloat16"), want)
    mean = sum(f["w"].double() * share for f, share in zip(files, [0.25, 0.25, 0.5], strict=True))
    assert_same(
        edited(*paths, "--weights", "1,1,2", action="average"), files[2] | {"w": mean.float()}
    )

    torch.save(files[0] | {"w": files[0]["w"] * 1e6, "mask": mask * 0}, paths[0])
    with pytest.raises(RuntimeError, match=r"(?s)exit 2.*w holds .* too large for float16"):
        edited(paths[0], "--cast", "float16")
    with pytest.raises(RuntimeError, match=r"(?s)exit 3.*0.pt: mask is not finite"):
        edited(*paths, action="average")

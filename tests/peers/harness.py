"""Runs one experiment in kiln, through its command line alone, and in PyTorch."""

import copy
import json
import math
import os
import subprocess
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors.torch
import torch
import yaml
from torch import Tensor, nn

import twin

Weights = dict[str, Tensor]


def kiln_path() -> str:
    return os.path.abspath(os.environ.get("KILN", Path(__file__).parents[2] / "build/kiln"))


def kiln(*arguments: object) -> str:
    """Returns the command's standard output."""
    done = subprocess.run([kiln_path(), *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"kiln {arguments[0]}: exit {done.returncode}: {done.stderr[-1500:]}")
    return done.stdout


def widen(x: Tensor) -> Tensor:
    return x.double() if x.is_floating_point() else x


@dataclass
class Run:
    """The folder of a finished run."""

    folder: Path

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoints/last.ckpt"

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads((self.folder / "summary.json").read_text())

    def tensors(self, entry: str = "model") -> Weights:
        with zipfile.ZipFile(self.checkpoint) as archive:
            return safetensors.torch.load(archive.read(f"{entry}.safetensors"))

    def logged(self, key: str) -> list[float]:
        rows = map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines())
        return [row[key] for row in rows if key in row]

    def predict(self, x: Tensor) -> Tensor:
        inputs, outputs = self.folder / "input.npy", self.folder / "pred.npy"
        np.save(inputs, x.numpy())
        kiln("predict", self.checkpoint, inputs, "-o", outputs)
        return torch.from_numpy(np.load(outputs))

    def export(self) -> Callable[[Tensor], Tensor]:
        """The exported model, in ONNX Runtime."""
        session = session_of(self)
        return lambda x: session({"input": x})


def session_of(run: Run, best: bool = False) -> Callable[[dict[str, Tensor]], Tensor]:
    """Exports the last checkpoint, or the best, and runs it on inputs by name."""
    path = str(run.folder / "model.onnx")
    kiln("export", "onnx", run.folder if best else run.checkpoint, "-o", path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])

    def call(inputs: dict[str, Tensor]) -> Tensor:
        wide = {name: x.long() if x.dtype == torch.int32 else x for name, x in inputs.items()}
        return torch.from_numpy(session.run(["pred"], {k: x.numpy() for k, x in wide.items()})[0])

    return call


def train_config(folder: Path, config: dict[str, Any], *overrides: str) -> Run:
    path = folder / "experiment.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    kiln("train", path, f"run_dir={folder}/run", *overrides)
    return Run(folder / "run")


class Experiment:
    """A config, its training data, and the twin whose first weights both sides start from."""

    def __init__(self, config: dict[str, Any], inputs: Tensor, targets: Tensor) -> None:
        self.config, self.inputs, self.targets = config, inputs, targets
        self.model = twin.build(config["model"], inputs[:2]).train()

    def write(self, folder: Path, **settings: Any) -> Path:
        """Writes the data, the weights and the experiment file, whose path is returned."""
        data, weights = folder / "data.npz", folder / "init.safetensors"
        np.savez(data, input=self.inputs.numpy(), target=self.targets.numpy())
        safetensors.torch.save_file(self.model.state_dict(), weights)
        fixed = {
            "dataset": {"arrays": {"train": str(data)}},
            "load_checkpoint_path": str(weights),
            "run_dir": str(folder / "run"),
            "shuffle": False,
            "device": "cpu",
            "dtype": "float32",
            "log_interval": 1,
        }
        path = folder / "experiment.yaml"
        path.write_text(yaml.safe_dump(fixed | self.config | settings, sort_keys=False))
        return path

    def train(self, folder: Path, validate: bool = False, **settings: Any) -> Run:
        """With `validate`, the training data is also the validation data."""
        if validate:
            data = str(folder / "data.npz")
            settings["dataset"] = {"arrays": {"train": data, "val": data}}
        kiln("train", self.write(folder, **settings))
        return Run(folder / "run")

    def exact_twin(self) -> nn.Module:
        return copy.deepcopy(self.model).double()

    def batches(self, steps: int) -> Iterator[tuple[Tensor, Tensor]]:
        size = self.config["batch_size"]
        epoch = list(zip(self.inputs.split(size), self.targets.split(size), strict=True))
        return (epoch[step % len(epoch)] for step in range(steps))

    def train_twin(
        self,
        model: nn.Module,
        optimizer: torch.optim.Optimizer,
        steps: int,
        loss: Callable[[Tensor, Tensor], Tensor] | None = None,
        before_step: Callable[[], object] = lambda: None,
        after_step: Callable[[], object] = lambda: None,
    ) -> list[float]:
        """Trains an exact twin, and returns each step's loss."""
        losses = []
        for x, y in self.batches(steps):
            optimizer.zero_grad()
            pred, y = model(widen(x)), widen(y)
            value = loss(pred, y) if loss else twin.loss(self.config["task"], pred, y)
            value.backward()
            before_step()
            optimizer.step()
            after_step()
            losses.append(value.item())
        return losses

    def assert_same_change(self, got: Weights, want: Weights, tolerance: float = 5e-5) -> None:
        """Holds each element to a share of its tensor's largest change, plus float32's rounding."""
        assert sorted(got) == sorted(want)
        for name, start in self.model.state_dict().items():
            exact = want[name].double()
            allowed = tolerance * (exact - start).abs().max() + 4e-7 * exact.abs().max() + 1e-7
            assert got[name].shape == exact.shape, name
            error = (got[name] - exact).abs().max()
            assert error <= allowed, f"{name} is off by {error:.1e}; {allowed:.1e} is allowed"


def relative_error(got: Tensor, want: Tensor) -> float:
    if got.shape != want.shape:
        raise ValueError(f"got the shape {list(got.shape)}, not {list(want.shape)}")
    return float((got - want.detach()).norm() / want.detach().norm())


def same_distribution(a: Tensor, b: Tensor) -> bool:
    """Kolmogorov and Smirnov's test, at a level that chance fails once in a billion times."""
    a, b = (x.detach().flatten()[:20000].sort().values for x in (a, b))
    points = torch.cat([a, b])
    gaps = torch.searchsorted(a, points, right=True) - torch.searchsorted(b, points, right=True)
    return bool(gaps.abs().max() <= 3.3 * math.sqrt(2 * len(a)))

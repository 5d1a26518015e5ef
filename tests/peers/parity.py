"""A coarse check of a whole model: two SGD steps from the same weights, then the ONNX export."""

import copy
import math
from pathlib import Path

import torch
import yaml

import twin
from harness import Experiment, Run, Weights, relative_error

BATCHES = 4
WORKLOADS = sorted(Path(__file__).with_name("workloads").glob("**/*.yaml"))
LR, SGD = 0.02, {"momentum": 0.9, "weight_decay": 0.01}


def load_workload(path: Path, batch_size: int | None = None, batches: int = BATCHES) -> Experiment:
    """A workload is an experiment whose `synthetic` key describes the data to make."""
    config = yaml.safe_load(path.read_text())
    data = config.pop("synthetic")
    config["batch_size"] = batch_size or config["batch_size"]
    shape = (batches * config["batch_size"], *data["shape"])
    torch.manual_seed(0)
    if config["task"] == "language_model":
        inputs, targets = torch.randint(data["classes"], (2, *shape))
    else:
        inputs = targets = torch.randn(shape)
    if config["task"] == "classification":
        targets = torch.randint(data["classes"], shape[:1])
    return Experiment(config, inputs, targets)


def train_exactly(work: Experiment) -> Weights:
    model = work.exact_twin()
    work.train_twin(model, torch.optim.SGD(model.parameters(), LR, **SGD), steps=2)
    return model.state_dict()


def train_with_rounding(work: Experiment) -> Weights:
    """In float32, with the noise that another order of summation or Winograd brings."""
    model = copy.deepcopy(work.model)
    optimizer = torch.optim.SGD(model.parameters(), LR, **SGD)
    for x, y in work.batches(2):
        noisy = x + 1e-5 * torch.randn_like(x) if x.is_floating_point() else x
        optimizer.zero_grad()
        twin.loss(work.config["task"], model(noisy), y).backward()
        optimizer.step()
    return model.state_dict()


def worst_update_error(start: Weights, exact: Weights, got: Weights) -> tuple[float, str]:
    """Relative error of each tensor's change; the floor covers gradients that are truly zero."""
    errors = []
    for name, before in start.items():
        if before.is_floating_point():
            scale = (exact[name] - before).norm() + 1e-3 * before.norm() + 1e-5
            error = float((got[name].double() - exact[name]).norm() / scale)
            errors.append((math.inf if math.isnan(error) else error, name))
    return max(errors)


def export_error(work: Experiment, run: Run) -> float:
    model = copy.deepcopy(work.model).eval()
    model.load_state_dict(run.tensors())
    exported = run.export()
    inputs = [work.inputs[:1], work.inputs[:7]]
    if work.config["task"] == "language_model":
        inputs.append(work.inputs[:3, :5].contiguous())
    with torch.no_grad():
        return float(torch.tensor([relative_error(exported(x), model(x)) for x in inputs]).max())


def parity(path: Path, folder: Path) -> tuple[bool, str]:
    """Whether the workload passes, and a line with its errors."""
    work = load_workload(path, batch_size=6)
    run = work.train(folder, lr=LR, optimizer={"sgd": SGD}, max_steps=2)
    start, exact = work.model.state_dict(), train_exactly(work)
    error, where = worst_update_error(start, exact, run.tensors())
    rounding, _ = worst_update_error(start, exact, train_with_rounding(work))
    allowed = max(0.02, min(5 * rounding, 0.3))  # one flipped ReLU moves a small tensor's gradient
    exported = export_error(work, run)
    line = (
        f"update error {error:.1e} at {where} (allowed {allowed:.1e}, "
        f"rounding alone {rounding:.1e}); ONNX error {exported:.1e}"
    )
    return error <= allowed and exported <= 1e-4, line

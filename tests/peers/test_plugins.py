"""The examples of a layer, an op and a loss, against PyTorch and ONNX Runtime."""

import os
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from harness import Experiment, relative_error

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"


class Snake(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + torch.sin(1.5 * x) ** 2 / 1.5


class SwiGlu(nn.Module):
    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate, self.up = nn.Linear(width, hidden), nn.Linear(width, hidden)
        self.down = nn.Linear(hidden, width)
        self.gain = nn.Parameter(torch.rand(width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.gain * self.down(F.silu(self.gate(x)) * self.up(x))


def poly(logits: Tensor, labels: Tensor) -> Tensor:
    p = logits.softmax(1).gather(1, labels[:, None])
    return F.cross_entropy(logits, labels) + 2 * (1 - p).mean()


def test_plugins_train_as_in_pytorch_and_export(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("KILN_DATA", os.fspath(tmp_path))
    torch.manual_seed(0)
    config = {"task": "classification", "batch_size": 8, "model": {"linear": {"out_features": 3}}}
    experiment = Experiment(config, torch.randn(17, 5), torch.arange(17) % 3)
    experiment.model = nn.Sequential(nn.Linear(5, 6), Snake(), SwiGlu(6, 4), nn.Linear(6, 3))
    layers = [
        {"linear": {"out_features": 6}},
        {"snake": {"frequency": 1.5}},
        {"swiglu_block": {"hidden_features": 4}},
        "linear",
    ]
    run = experiment.train(
        tmp_path,
        plugins=[str(EXAMPLES / name) for name in ("snake.c", "swiglu.c", "poly_loss.c")],
        model={"sequential": {"layers": layers}},
        loss={"poly": {"epsilon": 2}},
        optimizer={"sgd": {"lr": 0.1}},
        max_steps=4,
    )
    twin = experiment.exact_twin()
    losses = experiment.train_twin(twin, torch.optim.SGD(twin.parameters(), 0.1), 4, poly)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    experiment.assert_same_change(run.tensors(), twin.state_dict())
    exported = run.export()
    for count in (1, 3, 17):
        x = experiment.inputs[:count]
        assert relative_error(exported(x), twin(x.double())) < 1e-5

"""The losses that fit distributions: values, gradients, intervals and exports."""

import json
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import yaml
from torch import Tensor

import twin
from harness import Experiment, kiln, relative_error, train_config


def half_width(probability: float, df: float) -> float:
    """Of Student's t. As t = sqrt(df) tan(a), the angle's density goes with cos(a)^(df - 1)."""
    if df == np.inf:
        return NormalDist().inv_cdf((1 + probability) / 2)
    angles = np.linspace(0, np.pi / 2, 20001)
    mass = np.cumsum(np.cos((angles[1:] + angles[:-1]) / 2) ** (df - 1))
    return float(np.sqrt(df) * np.tan(np.interp(probability, mass / mass[-1], angles[1:])))


class Twin:
    def __init__(self, spec: Any) -> None:
        self.name, self.fields = twin.parts(spec)
        self.levels = self.fields.get("quantiles", [0.05, 0.5, 0.95])
        counts = {"gaussian_nll": 2, "student_t_nll": 3 - ("df" in self.fields)}
        self.parts = counts.get(self.name, len(self.levels))
        self.locations = self.parts if self.name == "quantile" else 1

    def parameters(self, output: Tensor) -> tuple[Tensor, Tensor, Any]:
        location, log_scale, *tails = output.chunk(self.parts, -1)
        eps = self.fields.get("eps", 1e-6 if self.name == "gaussian_nll" else 1e-12)
        scale = ((2 * log_scale).exp() + eps).sqrt()
        return location, scale, 2 + F.softplus(tails[0]) if tails else self.fields.get("df", np.inf)

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        target = target.reshape(*output.shape[:-1], -1)
        if self.name == "quantile":
            errors = [target - part for part in output.chunk(self.parts, -1)]
            pairs = zip(self.levels, errors, strict=True)
            return torch.stack([torch.maximum(q * e, (q - 1) * e) for q, e in pairs]).mean()
        location, scale, df = self.parameters(output)
        if self.name == "gaussian_nll":
            return F.gaussian_nll_loss(location, target, scale**2, self.fields.get("full", False))
        return -torch.distributions.StudentT(df, location, scale).log_prob(target).mean()

    def interval(self, output: Tensor) -> dict[str, Tensor]:
        if self.name == "quantile":
            parts = torch.stack(output.chunk(self.parts, -1))
            median = np.apply_along_axis(lambda q: np.interp(0.5, self.levels, q), 0, parts.numpy())
            return {"pred": torch.tensor(median), "lower": parts.amin(0), "upper": parts.amax(0)}
        location, scale, df = self.parameters(output)
        widths = np.vectorize(half_width)(self.fields.get("coverage", 0.9), df)
        reach = scale * torch.tensor(widths)
        return {"pred": location, "lower": location - reach, "upper": location + reach}


BLOCKS = "num_layers: 1, num_heads: 2, hidden_dim: 4"
CASES = [
    ("gaussian_nll", "linear: {}", [5], []),
    ("gaussian_nll: {full: true, eps: 0.1, coverage: 0.5}", "linear: {}", [5], [3]),
    ("gaussian_nll", "linear_forecaster: {}", [6, 3], [4, 2]),
    ("student_t_nll", "linear: {}", [5], []),
    ("student_t_nll: {coverage: 0.999}", "linear: {}", [4, 5], [4, 2]),
    ("student_t_nll: {df: 1, coverage: 0.8}", "linear: {}", [5], [2]),
    ("student_t_nll", f"spatiotemporal_transformer: {{{BLOCKS}}}", [5, 3, 2], [4, 3, 1]),
    ("quantile", "linear: {}", [5], [2]),
    (
        "quantile: {quantiles: [0.1, 0.4, 0.7, 0.9]}",
        f"patch_transformer: {{patch_length: 4, {BLOCKS}}}",
        [9, 2],
        [3, 2],
    ),
]


@pytest.mark.parametrize(("loss", "model", "shape", "target_shape"), CASES)
def test_a_distribution_trains_and_predicts_as_its_twin(
    loss: str, model: str, shape: list[int], target_shape: list[int], tmp_path: Path
) -> None:
    spec, layer = yaml.safe_load(loss), yaml.safe_load(model)
    peer, (name, fields) = Twin(spec), twin.parts(layer)
    width = target_shape[-1] if target_shape else 1
    if name == "linear":
        fields["out_features"] = peer.parts * width
    else:
        fields |= {"horizon": target_shape[0], "num_targets": width}
        fields |= {"parts": peer.parts, "locations": peer.locations}
    inputs, targets = 2 * torch.randn(14, *shape), torch.randn(14, *target_shape)
    config = {"task": "regression", "model": {name: fields}, "batch_size": 7}
    work = Experiment(config, inputs, targets)
    settings = {"optimizer": "sgd", "lr": 0.01, "max_steps": 2, "micro_batch_size": 3}
    metrics = ["mse", "interval_width"]
    run = work.train(tmp_path, True, model=layer, loss=spec, metrics=metrics, **settings)
    exact = work.exact_twin()
    losses = work.train_twin(exact, torch.optim.SGD(exact.parameters(), 0.01), 2, peer.loss)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    work.assert_same_change(run.tensors(), exact.state_dict())

    want = peer.interval(exact(inputs.double()).detach())
    kiln("predict", run.checkpoint, tmp_path / "data.npz", "-o", tmp_path / "pred.npz")
    got = np.load(tmp_path / "pred.npz")
    kiln("export", "onnx", run.checkpoint, "-o", tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for key, value in want.items():
        assert relative_error(torch.from_numpy(got[key]), value) < 1e-5, key
        (exported,) = session.run([key], {"input": inputs.numpy()})
        assert relative_error(torch.from_numpy(exported), value) < 1e-5, key
    targets = targets.reshape(want["pred"].shape)
    for key, items in {
        "mse": (want["pred"] - targets) ** 2,
        "coverage": (want["lower"] <= targets) & (targets <= want["upper"]),
        "interval_width": want["upper"] - want["lower"],
    }.items():
        assert run.logged(f"val/{key}")[-1] == pytest.approx(float(items.double().mean()), 1e-4)


def test_an_export_of_series_takes_raw_windows_and_gives_their_own_units(tmp_path: Path) -> None:
    values = np.random.default_rng(0).normal([50, 7000, -3], [2, 300, 0.1], (60, 3))
    np.savetxt(tmp_path / "s.csv", values, delimiter=",", header="a,b,c", comments="")
    series = {"path": str(tmp_path / "s.csv"), "target": ["c", "b"], "val_fraction": 0}
    config = {
        "task": "regression",
        "dataset": {"time_series": series | {"input_length": 3, "horizon": 2}},
        "model": {"sequential": {"layers": ["flatten", "linear"]}},
        "loss": "gaussian_nll",
        "max_steps": 2,
    }
    run = train_config(tmp_path, config)
    values = torch.tensor(values[:, [2, 1, 0]])
    mean, deviation = values.mean(0), values.std(0, correction=0)
    weights = {name: tensor.double() for name, tensor in run.tensors().items()}
    window = ((values[-3:] - mean) / deviation).flatten()
    output = F.linear(window, weights["1.weight"], weights["1.bias"]).reshape(2, 4)
    want = Twin({"gaussian_nll": {"coverage": 0.5}}).interval(output)

    level, model = "loss.coverage=0.5", tmp_path / "model.onnx"
    rows = json.loads(kiln("predict", run.folder, tmp_path / "s.csv", level, "--json"))
    kiln("export", "onnx", run.folder, "-o", model, level, "export.preprocess=true")
    session = onnxruntime.InferenceSession(model)
    metadata = json.loads(session.get_modelmeta().custom_metadata_map["series"])
    assert metadata["columns"] == ["c", "b", "a"]
    for key, value in want.items():
        own = (value * deviation[:2] + mean[:2]).numpy()
        (exported,) = session.run([key], {"input": values[None, -3:].float().numpy()})
        np.testing.assert_allclose(exported[0], own, 1e-5)
        np.testing.assert_allclose([[row[f"{key}/{c}"] for c in "cb"] for row in rows], own, 1e-5)

"""Metrics over a split that is cut into uneven batches, against torchmetrics on the whole of it."""

import json
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor
from torchmetrics import functional as tm

from harness import Experiment, kiln, relative_error

SAMPLES, CLASSES = 37, 5
SCORES = {
    "precision": tm.precision,
    "recall": tm.recall,
    "f1": tm.f1_score,
    "iou": tm.jaccard_index,
}


def check(work: Experiment, folder: Path, cases: list[tuple[Any, Tensor]], **settings: Any) -> None:
    """Each case is a metric's config, and its value: within 2e-6, or 1e-5 of its size."""
    metrics = {f"m{i}": spec for i, (spec, _) in enumerate(cases)}
    run = work.train(folder, True, metrics=metrics, lr=0, max_steps=1, **settings)
    summary = json.loads((run.folder / "summary.json").read_text())
    again = json.loads(kiln("eval", run.folder, "batch_size=3", "--json"))
    for i, (spec, want) in enumerate(cases):
        for got in (summary["final"] | summary.get("tables", {}), again | again.get("tables", {})):
            value = got[f"val/m{i}"]
            if want.dim() == 2:
                assert value["counts"] == want.tolist()
                continue
            value = [v or 0 for v in value["values"]] if want.dim() else value
            assert value == pytest.approx(want.tolist(), rel=1e-5, abs=2e-6), spec


def scores(pred: Tensor, target: Tensor, averages: list[str], **options: Any) -> list:
    return [
        ({name: {"average": average}}, score(pred, target, average=average, **options))
        for name, score in SCORES.items()
        for average in averages
    ]


@pytest.mark.parametrize("ignored", [None, 0, 255])
@pytest.mark.parametrize("task", ["classification", "segmentation"])
def test_metrics_of_classes(task: str, ignored: int | None, tmp_path: Path) -> None:
    pixels = (3, 4) if task == "segmentation" else ()
    layer = {"conv2d": {"out_channels": CLASSES, "kernel_size": 1}}
    layer = layer if pixels else {"linear": {"out_features": CLASSES}}
    inputs, targets = (
        3 * torch.randn(SAMPLES, 6, *pixels),
        torch.randint(CLASSES, (SAMPLES, *pixels)),
    )
    inputs[1] = inputs[0]  # for tied scores
    if ignored is not None:
        targets[torch.rand(targets.shape) < 0.2] = ignored
    work = Experiment({"task": task, "model": layer, "batch_size": 8}, inputs, targets)
    pred = work.model(inputs).detach()
    options = {"task": "multiclass", "num_classes": CLASSES, "ignore_index": ignored}
    cases = scores(pred, targets, ["macro", "micro", "weighted"], **options)
    cases += [
        ({"recall": {"average": "none"}}, tm.recall(pred, targets, average="none", **options)),
        ({"accuracy": {"top_k": 3}}, tm.accuracy(pred, targets, top_k=3, **options)),
        (
            {"accuracy": {"pred_key": "post_processed/argmax"}},
            tm.accuracy(pred, targets, **options),
        ),
        ("confusion_matrix", tm.confusion_matrix(pred, targets, **options)),
        (
            {"auroc": {"average": "weighted"}},
            tm.auroc(pred, targets, average="weighted", **options),
        ),
    ]
    if ignored != 0:  # torchmetrics gives a class with no labels the area 0, and kiln leaves it out
        cases.append(("auroc", tm.auroc(pred, targets, **options)))
    loss = {"cross_entropy": {} if ignored is None else {"ignore_index": ignored}}
    check(work, tmp_path, cases, loss=loss, postprocessors=["argmax"])


def test_a_class_that_never_occurs_is_left_out_of_the_mean(tmp_path: Path) -> None:
    inputs, targets = torch.randn(SAMPLES, 6), torch.randint(3, (SAMPLES,))
    config = {"model": {"linear": {"out_features": CLASSES}}, "batch_size": 8}
    work = Experiment(config, inputs, targets)
    work.model.bias.data[4] = -100
    pred = work.model(inputs).detach()
    check(work, tmp_path, scores(pred, targets, ["macro"], task="multiclass", num_classes=CLASSES))


@pytest.mark.parametrize("labels", [1, 3])
def test_metrics_of_yes_or_no(labels: int, tmp_path: Path) -> None:
    inputs, targets = 3 * torch.randn(SAMPLES, 6), torch.randint(2, (SAMPLES, labels))
    config = {"model": {"linear": {"out_features": labels}}, "batch_size": 8}
    work = Experiment(config, inputs, targets)
    pred = work.model(inputs).detach().sigmoid()
    options = {"task": "multilabel", "num_labels": labels} if labels > 1 else {"task": "binary"}
    cases = scores(pred, targets, ["macro", "micro", "weighted"], **options)
    cases += [
        ("auroc", tm.auroc(pred, targets, **options)),
        (
            {"f1": {"pred_key": "post_processed/sure"}},
            tm.f1_score(pred, targets, threshold=0.7, average="macro", **options),
        ),
    ]
    if labels == 1:
        cases.append(("confusion_matrix", tm.confusion_matrix(pred, targets, **options)))
    sure = {"threshold": {"key": "post_processed/sigmoid", "threshold": 0.7}}
    steps = {"sigmoid": {}, "sure": sure}
    check(work, tmp_path, cases, loss="bce_with_logits", postprocessors=steps)


def test_metrics_of_images(tmp_path: Path) -> None:
    inputs = torch.rand(11, 3, 46, 49)
    targets = inputs + 0.1 * torch.randn_like(inputs)
    layer = {"conv2d": {"out_channels": 3, "kernel_size": 1}}
    work = Experiment({"task": "autoencoder", "model": layer, "batch_size": 8}, inputs, targets)
    work.model.weight.data += torch.eye(3)[..., None, None]
    pred = work.model(inputs).detach()
    ssim = tm.image.structural_similarity_index_measure
    ms_ssim = tm.image.multiscale_structural_similarity_index_measure
    uniform = {"data_range": 2.0, "gaussian_kernel": False, "kernel_size": 7, "k1": 0.1, "k2": 0.2}
    scales = {"data_range": 1.0, "betas": [0.2, 0.3, 0.5]}
    cases = [
        ("mse", tm.mean_squared_error(pred, targets)),
        ("rmse", tm.mean_squared_error(pred, targets, squared=False)),
        ("mae", tm.mean_absolute_error(pred, targets)),
        ({"psnr": {"data_range": 2}}, tm.image.peak_signal_noise_ratio(pred, targets, 2.0)),
        ({"ssim": {"data_range": 1}}, ssim(pred, targets, data_range=1.0)),
        ({"ssim": {"data_range": 1, "sigma": 1}}, ssim(pred, targets, data_range=1.0, sigma=1.0)),
        ({"ssim": uniform}, ssim(pred, targets, **uniform)),
        ({"ms_ssim": scales}, ms_ssim(pred, targets, data_range=1.0, betas=(0.2, 0.3, 0.5))),
    ]
    check(work, tmp_path, cases)


def test_a_segmenter_predicts_its_classes_and_exports_its_logits(tmp_path: Path) -> None:
    inputs, targets = torch.randn(17, 2, 6, 8), torch.randint(CLASSES, (17, 6, 8))
    layer = {"conv2d": {"out_channels": CLASSES, "kernel_size": 3, "padding": 1}}
    work = Experiment({"task": "segmentation", "model": layer, "batch_size": 8}, inputs, targets)
    run = work.train(tmp_path, max_steps=2)
    work.model.load_state_dict(run.tensors())
    assert torch.equal(run.predict(inputs).long(), work.model(inputs).argmax(1))
    exported = run.export()
    for size in (1, 3, 17):
        assert relative_error(exported(inputs[:size]), work.model(inputs[:size])) < 1e-4

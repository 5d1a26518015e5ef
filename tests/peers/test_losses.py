"""Each loss's value and gradient, in whole batches and in pieces, and accuracy."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import yaml
from torch import Tensor, nn
from torchmetrics.functional import image
from torchvision.models import resnet18
from torchvision.ops import sigmoid_focal_loss

import twin
from harness import Experiment

SAMPLES, CLASSES = 14, 4
LINEAR = {"linear": {"out_features": CLASSES}}
LOSSES = {
    "cross_entropy": nn.CrossEntropyLoss,
    "bce_with_logits": nn.BCEWithLogitsLoss,
    "mse": nn.MSELoss,
    "l1": nn.L1Loss,
    "huber": nn.HuberLoss,
}


def labels(*shape: int, ignored: int | None = None) -> Tensor:
    """With `ignored`, counts are uneven, and the first piece of the first batch has no label."""
    drawn = torch.randint(CLASSES, (SAMPLES, *shape))
    if ignored is not None:
        drawn[torch.rand(drawn.shape) < 0.3] = ignored
        drawn[:3] = ignored
    return drawn


def make_data(kind: str, ignored: int | None = None) -> tuple[str, Any, Tensor, Tensor]:
    """A task, a model, inputs and targets."""
    vectors = 3 * torch.randn(SAMPLES, 5)
    match kind:
        case "labels":
            return "classification", LINEAR, vectors, labels(ignored=ignored)
        case "tokens":
            table = {"embedding": {"num_embeddings": CLASSES, "embedding_dim": CLASSES}}
            return "language_model", table, labels(CLASSES), labels(CLASSES, ignored=ignored)
        case "pixels":
            conv = {"conv2d": {"out_channels": CLASSES, "kernel_size": 1}}
            images = torch.randn(SAMPLES, 2, 3, CLASSES)
            return "classification", conv, images, labels(3, CLASSES, ignored=ignored)
        case "masks":
            return "segmentation", *make_data("pixels", 255)[1:]
        case "images":
            conv = {"conv2d": {"out_channels": 3, "kernel_size": 1}}
            images = torch.rand(SAMPLES, 3, 25, 28)
            return "regression", conv, images, images + 0.1 * torch.randn_like(images)
        case "holes":
            return "regression", LINEAR, vectors, torch.randn(SAMPLES, CLASSES).relu()
        case "yes_or_no":
            return "classification", {"linear": {"out_features": 1}}, vectors, labels() % 2
        case "tags":
            return "classification", LINEAR, vectors, (labels(CLASSES) % 2).float()
        case "shares":
            return "regression", LINEAR, vectors, torch.rand(SAMPLES, CLASSES)
        case "number":
            return "regression", {"linear": {"out_features": 1}}, vectors, torch.randn(SAMPLES)
    return "regression", LINEAR, vectors, torch.randn(SAMPLES, CLASSES)


def twin_loss(spec: Any) -> Callable[[Tensor, Tensor], Tensor]:
    name, fields = twin.parts(spec)
    for key in fields.keys() & {"weight", "pos_weight"}:
        fields[key] = torch.tensor(fields[key], dtype=torch.float64)
    loss = LOSSES[name](**fields)
    if name == "cross_entropy":
        return lambda pred, y: loss(pred.transpose(1, 2) if pred.dim() == 3 else pred, y)
    return lambda pred, y: loss(pred, y.reshape(pred.shape).double())


ALL_OPTIONS = "cross_entropy: {weight: [1, 0.2, 3, 2], label_smoothing: 0.2, ignore_index: %d}"
CASES = [
    ("labels", "cross_entropy"),
    ("labels", "cross_entropy: {reduction: sum}"),
    ("labels", "cross_entropy: {label_smoothing: 0.1}"),
    ("labels", "cross_entropy: {weight: [1, 0, 3, 0.5]}"),
    ("labels", "cross_entropy: {ignore_index: 2}"),
    ("labels", ALL_OPTIONS % 1),
    ("shares", "cross_entropy"),
    ("shares", "cross_entropy: {weight: [1, 0.2, 3, 2], label_smoothing: 0.2}"),
    ("tokens", "cross_entropy: {ignore_index: -100}"),
    ("tokens", ALL_OPTIONS % -1),
    ("pixels", ALL_OPTIONS % 255),
    ("yes_or_no", "bce_with_logits: {pos_weight: 3}"),
    ("tags", "bce_with_logits"),
    ("tags", "bce_with_logits: {pos_weight: [1, 2, 0.5, 4], weight: [2, 1, 0, 3]}"),
    ("shares", "bce_with_logits: {reduction: sum}"),
    ("number", "mse"),
    ("numbers", "mse: {reduction: sum}"),
    ("numbers", "l1"),
    ("numbers", "huber"),
    ("number", "huber: {delta: 0.3, reduction: sum}"),
]


@pytest.mark.parametrize("micro_batch_size", [7, 3])
@pytest.mark.parametrize(("kind", "loss"), CASES)
def test_a_loss_has_the_value_and_gradient_of_its_twin(
    kind: str, loss: str, micro_batch_size: int, tmp_path: Path
) -> None:
    spec = yaml.safe_load(loss)
    task, layer, inputs, targets = make_data(kind, twin.parts(spec)[1].get("ignore_index"))
    work = Experiment({"task": task, "model": layer, "batch_size": 7}, inputs, targets)
    settings = {"optimizer": "sgd", "lr": 0.01, "max_steps": 2}
    run = work.train(tmp_path, loss=spec, micro_batch_size=micro_batch_size, **settings)
    model = work.exact_twin()
    losses = work.train_twin(model, torch.optim.SGD(model.parameters(), 0.01), 2, twin_loss(spec))
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    work.assert_same_change(run.tensors(), model.state_dict())


def one_hot(target: Tensor) -> Tensor:
    if target.is_floating_point():
        return target
    return F.one_hot(target.clamp(max=CLASSES), CLASSES + 1)[..., :CLASSES].movedim(-1, 1).double()


def focal(pred: Tensor, target: Tensor, gamma: float) -> Tensor:
    items = -one_hot(target) * (1 - pred.softmax(1)) ** gamma * pred.log_softmax(1)
    return items.sum() / (len(target) if target.is_floating_point() else (target != 255).sum())


def dice(pred: Tensor, target: Tensor, first: int = 0, smooth: float = 1e-5, axes=(2, 3)) -> Tensor:
    p, t = pred.softmax(1) * (target != 255)[:, None], one_hot(target)
    p, t = p[:, first:], t[:, first:]
    return 1 - ((2 * (p * t).sum(axes) + smooth) / ((p + t).sum(axes) + smooth)).mean()


def edges(pred: Tensor, target: Tensor) -> Tensor:
    return sum(steps.abs().mean() for steps in image.image_gradients(pred - target))


ssim = image.structural_similarity_index_measure
ms_ssim = image.multiscale_structural_similarity_index_measure
FORMULAS = [
    ("masks", "null", lambda p, t: F.cross_entropy(p, t, ignore_index=255)),
    ("masks", "focal", lambda p, t: focal(p, t, 2)),
    ("shares", "focal: {gamma: 0.5}", lambda p, t: focal(p, t, 0.5)),
    (
        "labels",
        "focal: {gamma: 0, weight: [1, 2, 3, 4]}",
        lambda p, t: F.cross_entropy(p, t, torch.arange(1, 5).double()),
    ),
    ("tags", "sigmoid_focal", lambda p, t: sigmoid_focal_loss(p, t, reduction="mean")),
    ("masks", "dice", dice),
    ("masks", "dice: {include_background: false, smooth: 1}", lambda p, t: dice(p, t, 1, 1)),
    ("masks", "dice: {batch: true}", lambda p, t: dice(p, t, axes=(0, 2, 3))),
    ("holes", "kl_div: {reduction: batchmean}", nn.KLDivLoss(reduction="batchmean")),
    (
        "numbers",
        "kl_div: {log_target: true, reduction: sum}",
        nn.KLDivLoss(reduction="sum", log_target=True),
    ),
    ("images", "image_gradient", edges),
    ("images", "ssim: {data_range: 1}", lambda p, t: 1 - ssim(p, t, data_range=1.0)),
    (
        "images",
        "ms_ssim: {data_range: 30, betas: [0.4, 0.6]}",
        lambda p, t: 1 - ms_ssim(p, t, data_range=30.0, betas=(0.4, 0.6)),
    ),
    ("holes", "masked: {loss: l1, mask_key: target}", lambda p, t: F.l1_loss(p[t > 0], t[t > 0])),
    (
        "labels",
        "masked: {loss: cross_entropy, mask_key: target}",
        lambda p, t: F.cross_entropy(p, t, ignore_index=0),
    ),
    ("numbers", "weighted: {loss: mse, weight: 3}", lambda p, t: 3 * F.mse_loss(p, t)),
]


@pytest.mark.parametrize(("kind", "loss", "formula"), FORMULAS, ids=[row[1] for row in FORMULAS])
def test_a_loss_has_the_value_and_gradient_of_its_formula(
    kind: str, loss: str, formula: Callable[[Tensor, Tensor], Tensor], tmp_path: Path
) -> None:
    task, layer, inputs, targets = make_data(kind)
    work = Experiment({"task": task, "model": layer, "batch_size": 7}, inputs, targets)
    if kind == "images":  # MS-SSIM has no gradient where the images are unlike
        work.model.weight.data += torch.eye(3)[..., None, None]
    settings = {"optimizer": "sgd", "lr": 0.01, "max_steps": 2}
    micro = 7 if "batch: true" in loss else 3
    run = work.train(tmp_path, loss=yaml.safe_load(loss), micro_batch_size=micro, **settings)
    model = work.exact_twin()
    losses = work.train_twin(model, torch.optim.SGD(model.parameters(), 0.01), 2, formula)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5, abs=1e-6)
    work.assert_same_change(run.tensors(), model.state_dict())


def test_a_perceptual_loss_compares_the_features_of_a_resnet(tmp_path: Path) -> None:
    task, layer, inputs, targets = make_data("images")
    work = Experiment({"task": task, "model": layer, "batch_size": 7}, inputs, targets)
    net, weights = resnet18(), str(tmp_path / "resnet.safetensors")
    net(inputs)  # moves the statistics
    safetensors.torch.save_file(net.state_dict(), weights)
    fields = {"model": {"resnet": {"depth": 18}}, "weights": weights, "distance": "mse"}
    fields |= {"layers": ["layer1", "layer2.0"], "layer_weights": [1, 0.5], "data_range": 1}
    settings = {"optimizer": "sgd", "lr": 0.01, "max_steps": 2, "micro_batch_size": 4}
    run = work.train(tmp_path, loss={"perceptual": fields}, **settings)
    net.double().eval()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]

    def perceptual(*both: Tensor) -> Tensor:
        early = [net.layer1(net.maxpool(net.bn1(net.conv1((x - mean) / std)).relu())) for x in both]
        return F.mse_loss(*early) + 0.5 * F.mse_loss(*map(net.layer2[0], early))

    model = work.exact_twin()
    losses = work.train_twin(model, torch.optim.SGD(model.parameters(), 0.01), 2, perceptual)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    work.assert_same_change(run.tensors(), model.state_dict(), 5e-4)


def test_a_container_adds_its_weighted_terms(tmp_path: Path) -> None:
    task, layer, inputs, targets = make_data("numbers")
    work = Experiment({"task": task, "model": layer, "batch_size": 7}, inputs, targets)
    terms = {"near": {"loss": "l1", "weight": 0.25}, "far": {"loss": {"huber": {"delta": 2}}}}
    loss = {"container": {"components": terms}}
    run = work.train(tmp_path, loss=loss, optimizer="sgd", lr=0.1, max_steps=2, micro_batch_size=4)
    near = []

    def both(pred: Tensor, target: Tensor) -> Tensor:
        near.append(F.l1_loss(pred, target).item())
        return 0.25 * F.l1_loss(pred, target) + F.huber_loss(pred, target, delta=2)

    model = work.exact_twin()
    losses = work.train_twin(model, torch.optim.SGD(model.parameters(), 0.1), 2, both)
    assert run.logged("train/loss") == pytest.approx(losses, rel=1e-5)
    assert run.logged("train/loss/near") == pytest.approx(near, rel=1e-5)
    work.assert_same_change(run.tensors(), model.state_dict())


@pytest.mark.parametrize(("kind", "class_axis"), [("labels", 1), ("tokens", 2), ("pixels", 1)])
def test_validation_counts_each_kept_label_once(kind: str, class_axis: int, tmp_path: Path) -> None:
    task, layer, inputs, targets = make_data(kind, ignored=1)
    work = Experiment({"task": task, "model": layer, "batch_size": 4}, inputs, targets)
    loss = yaml.safe_load(ALL_OPTIONS % 1)
    run = work.train(tmp_path, True, loss=loss, metrics=["accuracy"], lr=0, max_steps=2)
    logits = work.model(inputs).detach().double()
    right = (logits.argmax(class_axis) == targets)[targets != 1]
    assert run.logged("val/accuracy") == pytest.approx([right.double().mean().item()])
    assert run.logged("val/loss") == pytest.approx([twin_loss(loss)(logits, targets).item()], 1e-5)

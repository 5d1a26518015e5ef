"""Optimizers, schedules, clipping, averaging, freezing and parameter groups."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest
import torch
import yaml
from torch import optim
from torch.optim import lr_scheduler as schedulers
from torch.optim import swa_utils
from transformers import get_wsd_schedule

import twin
from harness import Experiment, relative_error

STEPS, STEPS_PER_EPOCH, LR = 24, 3, 0.02
MODEL = """
sequential:
  layers:
    stem: {conv2d: {out_channels: 5, kernel_size: [3, 2], bias: false}}
    norm: batch_norm
    act: tanh
    flat: flatten
    head: {linear: {out_features: 3}}
"""
OPTIMIZERS = {"sgd": optim.SGD, "adam": optim.Adam, "adamw": optim.AdamW, "rmsprop": optim.RMSprop}


@pytest.fixture
def work() -> Experiment:
    """An epoch's last batch is short."""
    config = {"task": "regression", "model": yaml.safe_load(MODEL), "lr": LR, "batch_size": 8}
    return Experiment(config | {"max_steps": STEPS}, torch.randn(21, 2, 4, 3), torch.randn(21, 3))


def twin_optimizer(spec: Any, parameters: Iterable[Any], **defaults: float) -> optim.Optimizer:
    name, fields = twin.parts(spec)
    return OPTIMIZERS[name](parameters, **defaults | fields)


@pytest.mark.parametrize(
    "optimizer",
    [
        "sgd",
        "sgd: {momentum: 0.9, weight_decay: 0.1, lr: 0.01}",
        "sgd: {momentum: 0.8, dampening: 0.3}",
        "sgd: {momentum: 0.9, nesterov: true, weight_decay: 0.1}",
        "sgd: {momentum: 0.5, maximize: true, weight_decay: 0.1}",
        "adam",
        "adam: {betas: [0.5, 0.7], eps: 0.01, weight_decay: 0.1, amsgrad: true}",
        "adam: {betas: [0.0, 0.99999], maximize: true}",
        "adam: {weight_decay: 2, decoupled_weight_decay: true}",
        "adamw",
        "adamw: {betas: [0.8, 0.6], weight_decay: 0.3, amsgrad: true, lr: 0.01}",
        "rmsprop",
        "rmsprop: {alpha: 0.8, eps: 0.01, weight_decay: 0.1, maximize: true, lr: 0.001}",
        "rmsprop: {centered: true, momentum: 0.7, lr: 0.001}",
    ],
)
def test_an_optimizer_has_the_steps_and_state_of_its_twin(
    optimizer: str, work: Experiment, tmp_path: Path
) -> None:
    spec = yaml.safe_load(optimizer)
    run = work.train(tmp_path, optimizer=spec, lr=None)
    model = work.exact_twin()
    peer = twin_optimizer(spec, model.parameters())
    assert run.logged("train/loss") == pytest.approx(work.train_twin(model, peer, STEPS), rel=1e-4)
    work.assert_same_change(run.tensors(), model.state_dict(), tolerance=1e-4)

    state = run.tensors("optimizer")
    assert state.pop("step") == STEPS
    for name, parameter in model.named_parameters():
        for key in peer.state[parameter].keys() - {"step"}:
            assert relative_error(state.pop(f"{name}.{key}"), peer.state[parameter][key]) < 1e-4
    assert not state


def warmed_up(optimizer: optim.Optimizer) -> schedulers.LRScheduler:
    ramp = schedulers.LinearLR(optimizer, 1 / 5, total_iters=4)
    return schedulers.SequentialLR(
        optimizer, [ramp, schedulers.CosineAnnealingLR(optimizer, STEPS - 5)], [5]
    )


# Each twin is stepped after every optimizer step, so its lengths count steps.
ONE_CYCLE = "max_lr: 0.05, pct_start: 0.25, three_phase: true, anneal_strategy: linear"
SCHEDULES = {
    "constant": lambda o: schedulers.ConstantLR(o, 1),
    "constant: {warmup_steps: 4}": lambda o: schedulers.LinearLR(o, 1 / 4, total_iters=3),
    "step: {step_size: 3}": lambda o: schedulers.StepLR(o, 9),
    "step: {step_size: 5, gamma: 0.5, interval: step}": lambda o: schedulers.StepLR(o, 5, 0.5),
    "multi_step: {milestones: [2, 5, 5]}": lambda o: schedulers.MultiStepLR(o, [6, 15, 15]),
    "exponential: {gamma: 0.729}": lambda o: schedulers.ExponentialLR(o, 0.9),
    "exponential: {gamma: 0.8, interval: step}": lambda o: schedulers.ExponentialLR(o, 0.8),
    "linear: {total_iters: 5, interval: step}": schedulers.LinearLR,
    "linear: {start_factor: 1, end_factor: 0}": lambda o: schedulers.LinearLR(o, 1, 0, STEPS),
    "cosine_annealing": lambda o: schedulers.CosineAnnealingLR(o, STEPS),
    "cosine_annealing: {T_max: 5, eta_min: 0.001}": (
        lambda o: schedulers.CosineAnnealingLR(o, 15, 0.001)
    ),
    "cosine_annealing: {warmup_steps: 5}": warmed_up,
    "warmup_stable_decay: {decay_fraction: 0.25}": lambda o: get_wsd_schedule(
        o, 0, 6, STEPS, decay_type="linear"
    ),
    "warmup_stable_decay: {decay_fraction: 0.5, decay_type: cosine, min_lr_ratio: 0.1}": (
        lambda o: get_wsd_schedule(o, 0, 12, STEPS, min_lr_ratio=0.1)
    ),
    "warmup_stable_decay: {decay_fraction: 1, decay_type: 1-sqrt}": lambda o: get_wsd_schedule(
        o, 0, 24, STEPS, decay_type="1-sqrt"
    ),
    "one_cycle": lambda o: schedulers.OneCycleLR(o, LR, STEPS),
    "one_cycle: {cycle_momentum: false, div_factor: 5, final_div_factor: 10}": (
        lambda o: schedulers.OneCycleLR(
            o, LR, STEPS, cycle_momentum=False, div_factor=5, final_div_factor=10
        )
    ),
    f"one_cycle: {{{ONE_CYCLE}}}": lambda o: schedulers.OneCycleLR(
        o, total_steps=STEPS, **yaml.safe_load(f"{{{ONE_CYCLE}}}")
    ),
}


@pytest.mark.parametrize(
    ("scheduler", "optimizer"),
    [*((name, "sgd") for name in SCHEDULES), ("one_cycle", "adamw"), ("one_cycle", "rmsprop")],
)
def test_a_schedule_has_the_rates_of_its_twin(
    scheduler: str, optimizer: str, work: Experiment, tmp_path: Path
) -> None:
    run = work.train(tmp_path, optimizer=optimizer, scheduler=yaml.safe_load(scheduler))
    model = work.exact_twin()
    peer = twin_optimizer(optimizer, model.parameters(), lr=LR)
    schedule, rates = SCHEDULES[scheduler](peer), []

    def note_rate() -> None:
        rates.extend(schedule.get_last_lr())

    work.train_twin(model, peer, STEPS, before_step=note_rate, after_step=schedule.step)
    assert run.logged("lr") == pytest.approx(rates, rel=1e-6)
    work.assert_same_change(run.tensors(), model.state_dict(), tolerance=1e-4)


@pytest.mark.parametrize(
    "fields",
    [
        "{patience: 0, threshold: 0.1, factor: 0.5}",
        "{patience: 1, cooldown: 1, threshold: 0.2, threshold_mode: abs, min_lr: 0.001}",
        "{mode: max, patience: 2}",
    ],
)
def test_a_plateau_drops_the_rate_when_its_twin_does(
    fields: str, work: Experiment, tmp_path: Path
) -> None:
    options = yaml.safe_load(fields)
    run = work.train(tmp_path, True, optimizer="sgd", scheduler={"reduce_on_plateau": options})
    peer = optim.SGD(work.model.parameters(), LR)
    schedule, rates = schedulers.ReduceLROnPlateau(peer, **options), []
    for value in run.logged("val/loss"):
        rates += STEPS_PER_EPOCH * [peer.param_groups[0]["lr"]]
        schedule.step(value)
    assert rates[-1] < LR
    assert run.logged("lr") == pytest.approx(rates, rel=1e-6)


def test_clipping_scales_only_the_long_gradients(work: Experiment, tmp_path: Path) -> None:
    run = work.train(tmp_path, optimizer="sgd", clip_grad_norm=1.5)
    model, norms = work.exact_twin(), []

    def clip() -> None:
        norms.append(torch.nn.utils.clip_grad_norm_(model.parameters(), 1.5).item())

    work.train_twin(model, optim.SGD(model.parameters(), LR), STEPS, before_step=clip)
    assert min(norms) < 1.5 < max(norms)
    assert run.logged("train/grad_norm") == pytest.approx(norms, rel=1e-5)
    work.assert_same_change(run.tensors(), model.state_dict())


def test_the_average_is_that_of_averaged_model(work: Experiment, tmp_path: Path) -> None:
    run = work.train(tmp_path, ema_decay=0.9)
    model = work.exact_twin()
    average = swa_utils.AveragedModel(
        model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9), use_buffers=True
    )
    average.update_parameters(model)  # kiln's average starts at the first weights
    peer = optim.AdamW(model.parameters(), LR)
    work.train_twin(model, peer, STEPS, after_step=lambda: average.update_parameters(model))
    work.assert_same_change(run.tensors(), model.state_dict(), tolerance=1e-4)
    want = average.eval()(work.inputs.double())
    assert relative_error(run.predict(work.inputs), want) < 1e-5
    assert relative_error(run.export()(work.inputs), want) < 1e-5


@pytest.mark.parametrize(
    ("patterns", "frozen"),
    [
        (["stem"], {"stem.weight"}),
        (["stem", "norm"], {"stem.weight", "norm.weight", "norm.bias"}),
        (["*.bias"], {"norm.bias", "head.bias"}),
    ],
)
def test_frozen_parameters_stay_and_so_do_their_statistics(
    patterns: list[str], frozen: set[str], work: Experiment, tmp_path: Path
) -> None:
    got = work.train(tmp_path, freeze=patterns).tensors()
    model = work.exact_twin()
    model.norm.train("norm.weight" not in frozen)
    for name, parameter in model.named_parameters():
        parameter.requires_grad = name not in frozen
    work.train_twin(model, optim.AdamW(model.parameters(), LR), STEPS)
    work.assert_same_change(got, model.state_dict(), tolerance=1e-4)
    assert all(got[name].equal(work.model.state_dict()[name]) for name in frozen)


@pytest.mark.parametrize("optimizer", ["sgd: {weight_decay: 0.5}", "adamw: {weight_decay: 0.5}"])
def test_a_parameter_takes_the_first_group_that_matches(
    optimizer: str, work: Experiment, tmp_path: Path
) -> None:
    groups = {
        "plain": {"params": ["*.bias", "norm"], "weight_decay": 0},
        "slow": {"params": "head", "lr_scale": 0.1},
    }
    spec = yaml.safe_load(optimizer)
    run = work.train(
        tmp_path, optimizer=spec, optimizer_groups=groups, scheduler="cosine_annealing"
    )
    model = work.exact_twin()
    twin_groups = [
        {"params": [*model.norm.parameters(), model.head.bias], "weight_decay": 0},
        {"params": [model.head.weight], "lr": 0.1 * LR},
        {"params": [model.stem.weight]},
    ]
    peer = twin_optimizer(spec, twin_groups, lr=LR)
    work.train_twin(model, peer, STEPS, after_step=schedulers.CosineAnnealingLR(peer, STEPS).step)
    work.assert_same_change(run.tensors(), model.state_dict(), tolerance=1e-4)


@pytest.mark.parametrize(
    "fields", ["", "nesterov: false, ns_steps: 3, adjust_lr_fn: match_rms_adamw, weight_decay: 0.5"]
)
def test_muon_moves_the_hidden_matrices_and_adamw_the_rest(fields, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.Tensor, "bfloat16", torch.Tensor.clone)  # its only rounding
    layers = [{"linear": {"out_features": 11}}, "tanh", {"linear": {"out_features": 4}}, "tanh"]
    config = {"task": "regression", "lr": LR, "batch_size": 40, "max_steps": 6}
    config["model"] = {"sequential": {"layers": [*layers, {"linear": {"out_features": 5}}]}}
    work, own = (
        Experiment(config, torch.randn(40, 6), torch.randn(40, 5)),
        yaml.safe_load(f"{{{fields}}}"),
    )
    muon = {"muon": own | {"rest": {"adamw": {"lr": 0.003}}}}
    run = work.train(
        tmp_path, optimizer=muon, model={"sequential": {"layers": [*layers, "linear"]}}
    )
    model = work.exact_twin()
    rest = dict(model.named_parameters())
    peer = optim.Muon([rest.pop("0.weight"), rest.pop("2.weight")], LR, **own)
    other = optim.AdamW(rest.values(), 0.003)
    work.train_twin(model, peer, 6, after_step=lambda: (other.step(), other.zero_grad()))
    work.assert_same_change(run.tensors(), model.state_dict(), tolerance=1e-3)

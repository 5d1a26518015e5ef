"""Task graphs, thawing and the weighting of terms, step by step against PyTorch."""

import copy
import itertools

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import yaml
from torch import nn

from harness import relative_error, session_of, train_config

HEADS = "abc"


def network():
    encoder = nn.Sequential(nn.Linear(4, 5, bias=False), nn.BatchNorm1d(5), nn.Tanh())
    return nn.ModuleDict({"encoder": encoder} | {name: nn.Linear(5, 2) for name in HEADS})


def train(folder, model, arrays, text, **settings):
    for name, own in arrays.items():
        np.savez(folder / f"{name}.npz", **{key: x.numpy() for key, x in own.items()})
    safetensors.torch.save_file(model.state_dict(), folder / "init.safetensors")
    encoder = "[{linear: {out_features: 5, bias: false}}, batch_norm, tanh]"
    config = yaml.safe_load(text.replace("ENCODER", encoder).replace("HERE", str(folder)))
    fixed = {"task": "graph", "shuffle": False, "batch_size": 4, "log_interval": 1, "device": "cpu"}
    return train_config(
        folder,
        fixed | config | {"load_checkpoint_path": str(folder / "init.safetensors")} | settings,
    )


def assert_same(got, model):
    for name, want in model.state_dict().items():
        assert (got[name] - want).abs().max() < 2e-5, name


def shortest_mix(gradients):
    """Exact: the best of the least-squares points on each face of the simplex."""
    gram, candidates = gradients @ gradients.T, []
    for face in itertools.product([False, True], repeat=len(gram)):
        mask, mix = torch.tensor(face), torch.zeros(len(gram), dtype=gram.dtype)
        if any(face):
            mix[mask] = gram[mask][:, mask].inverse().sum(1)
            candidates.append(mix / mix.sum())
    return min((mix for mix in candidates if (mix >= 0).all()), key=lambda mix: mix @ gram @ mix)


THREE_TASKS = """
nodes:
  data: {dataset: {arrays: {train: HERE/data.npz}}}
  encoder: {model: ENCODER}
  a: {model: linear, input: encoder}
  b: {model: linear, input: encoder}
  c: {model: linear, input: encoder}
  first: {loss: mse, pred_key: a}
  second: {loss: mse, pred_key: b, target_key: target/b, weight: 2}
  third: {loss: mse, pred_key: c, target_key: data/target/c}
freeze: [encoder.1]
optimizer: sgd
lr: 0.2
max_steps: 3
"""


@pytest.mark.parametrize("method", ["none", "l2", "loss+", "uncertainty"])
def test_the_terms_are_weighed_as_in_the_papers_whatever_the_micro_batch(method, tmp_path):
    model, x, targets = network(), torch.randn(12, 4), torch.randn(3, 12, 2)
    data = {"input": x, "target": targets[0], "b": targets[1], "c": targets[2]}
    weighting = method if method == "uncertainty" else {"mgda": {"normalize": method}}
    run = train(
        tmp_path, model, {"data": data}, THREE_TASKS, loss_weighting=weighting, micro_batch_size=3
    )

    model.double().encoder[1].eval().requires_grad_(False)
    shared, s = model.encoder[0].weight, torch.zeros(3, dtype=torch.double, requires_grad=True)
    optimizer, given, weights = (
        torch.optim.SGD([*model.parameters(), s], 0.2),
        torch.tensor([1, 2, 1]),
        [],
    )
    for inputs, wanted in zip(x.double().split(4), targets.double().split(4, 1), strict=True):
        optimizer.zero_grad()
        features = model.encoder(inputs)
        losses = torch.stack(
            [F.mse_loss(model[n](features), y) for n, y in zip(HEADS, wanted, strict=True)]
        )
        if method == "uncertainty":
            factors = (-s).exp()
            (given * (factors * losses + s)).sum().backward()
        else:
            own = torch.stack(
                [
                    torch.autograd.grad(loss, shared, retain_graph=True)[0].flatten()
                    for loss in given * losses
                ]
            )
            sizes = {
                "none": given**0,
                "l2": own.norm(dim=1),
                "loss+": own.norm(dim=1) * losses.detach(),
            }
            factors = shortest_mix(own / sizes[method][:, None])
            (given * losses).sum().backward()
            shared.grad = (factors @ own).view_as(shared)
        weights.append((given * factors).tolist())
        optimizer.step()
    assert_same(run.tensors(), model)
    logged = [run.logged(f"train/weight/{name}") for name in ("first", "second", "third")]
    assert np.allclose(np.transpose(logged), weights, atol=1e-4)


PHASES = """
nodes:
  one: {dataset: {arrays: {train: HERE/one.npz}}, tags: [warm, left]}
  two: {dataset: {arrays: {train: HERE/two.npz}}, tags: right}
  b: {model: linear, input: encoder, tags: left}
  encoder: {model: ENCODER}
  a: {model: linear, input: encoder, tags: warm}
  c: {model: linear, input: encoder, tags: right}
  warming: {loss: l1, pred_key: a, tags: warm}
  fit: {loss: mse, pred_key: b, tags: left}
  sort: {loss: cross_entropy, pred_key: c, tags: right}
  plain: {optimizer: {sgd: {lr: 0.1}}, tags: warm}
  adam:
    optimizer: {adam: {lr: 0.05}}
    scheduler: {linear: {start_factor: 1, end_factor: 0}}
    tags: [left, right]
phases:
  warm: {steps: 3}
  probe: {modes: [left, right], steps: 2, freeze: encoder}
  tune: {modes: [right, left], epochs: 1}
thaw: {late: {params: encoder.1, step: 7}}
optimizer_groups: {own: {params: b.bias, optimizer: {sgd: {lr: 0.5}}}}
"""


def test_phases_modes_and_thawing_follow_a_loop_written_by_hand(tmp_path):
    model = network()
    one = {"input": torch.randn(8, 4), "target": torch.randn(8, 2)}
    two = {"input": torch.randn(12, 4), "target": torch.arange(12) % 2}
    run = train(tmp_path, model, {"one": one, "two": two}, PHASES, ema_decay=0.5, use_ema=False)

    def batches(data):
        return itertools.cycle(zip(data["input"].split(4), data["target"].split(4), strict=True))

    modes = {
        "a": (batches(one), F.l1_loss),
        "b": (batches(one), F.mse_loss),
        "c": (batches(two), F.cross_entropy),
    }
    plain, own = torch.optim.SGD(model.parameters(), 0.1), torch.optim.SGD([model.b.bias], 0.5)
    adam = torch.optim.Adam([p for p in model.parameters() if p is not model.b.bias], 0.05)
    losses, average = [], copy.deepcopy(model)
    for step, head in enumerate("aaa" + "bc" + "cbcbcb"):
        model.zero_grad()
        model.encoder[0].requires_grad_(step not in (3, 4))
        model.encoder[1].train(step >= 7).requires_grad_(step >= 7)
        source, loss = modes[head]
        x, y = next(source)
        losses.append(loss(model[head](model.encoder(x)), y))
        losses[-1].backward()
        for optimizer, rate in [(plain, 0.1)] if head == "a" else [(adam, 0.05), (own, 0.5)]:
            optimizer.param_groups[0]["lr"] = rate * min(1, 1 - (step - 3) / 8)
            optimizer.step()
        for name, value in model.state_dict().items():
            average.state_dict()[name].copy_(
                (average.state_dict()[name] + value) / 2 if value.dim() else value
            )
    assert_same(run.tensors("ema"), average)
    assert run.logged("train/loss") == pytest.approx([loss.item() for loss in losses], rel=1e-4)
    assert run.logged("epoch") == [1, 1, 2, 3, 3] + [4] * 6
    assert_same(run.tensors(), model)
    x = torch.randn(3, 4)
    assert relative_error(session_of(run)({"input": x}), model.eval().c(model.encoder(x))) < 1e-4

"""Tags, combinators and expressions: outputs, gradients and exports, against PyTorch."""

import numpy as np
import onnxruntime
import pytest
import torch
import torch.nn.functional as F
import yaml
from torch import nn

from harness import Experiment, kiln, relative_error, train_config

WIDTH = 6


def linear(inputs=WIDTH, outputs=WIDTH):
    return nn.Linear(inputs, outputs)


def block(inputs=WIDTH, outputs=WIDTH):
    return nn.Sequential(linear(inputs, outputs), nn.Tanh())


class Twin(nn.Module):
    """`run(self, x)` gives the output, and may set `penalty`."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run, self.penalty = run, 0
        for name, part in parts.items():
            self.add_module(name.lstrip("_"), part)

    def __getitem__(self, index):
        return self.get_submodule(str(index))

    def forward(self, x):
        return self.run(self, x)


def branches(count=2):
    return nn.ModuleList(linear() for _ in range(count))


def split(merge):
    return Twin(lambda m, x: merge([branch(x) for branch in m.branches]), branches=branches())


def switch(m, x):
    outputs = torch.stack([branch(x) for branch in m.branches], 1)
    return outputs[torch.arange(len(x)), m.selector(x).argmax(1)]


def gate(activation, top_k=None, balance=0):
    def run(m, x):
        scores = m.router(x)
        weights = activation(scores)
        if top_k:
            chosen = F.one_hot(scores.topk(top_k).indices, 3).sum(-2).to(x.dtype)
            load = chosen.flatten(0, -2).mean(0) / top_k
            chance = (weights / weights.sum(-1, True)).flatten(0, -2).mean(0)
            m.penalty = balance * 3 * (load * chance).sum()
            weights = weights * chosen
            weights = weights / weights.sum(-1, True) if top_k > 1 else weights
        return sum(weights[..., [i]] * expert(x) for i, expert in enumerate(m.experts))

    return Twin(run, router=linear(outputs=3), experts=nn.ModuleList(block() for _ in range(3)))


def fixed_loop(m, x):
    trace = [x := m[0][0](x).tanh() for _ in range(3)]
    return x + trace[0] * trace[1]


def settling_loop(m, x):
    def one(sample):
        for _ in range(5):
            sample, before = m[0](sample).tanh(), sample
            if (sample - before).square().mean().sqrt() < 0.2:
                break
        return sample

    return torch.stack([one(sample) for sample in x])


def adaptive_loop(m, x):
    """Graves (2016), one sample or position at a time."""

    def one(state):
        output, left = 0, 1
        for step in range(1, 6):
            state = m[0](state).tanh()
            chance = m.halt(state).sigmoid()[0]
            if step == 5 or left - chance <= 0.01:
                return output + left * state, step + left
            output, left = output + chance * state, left - chance

    outputs, costs = zip(*map(one, x.flatten(0, -2)), strict=True)
    m.penalty = 0.3 * sum(costs) / len(costs)
    return torch.stack(outputs).view(x.shape)


def recurrent(m, x):
    state, outputs = x.new_zeros(len(x), 4), []
    for step in x.unbind(1):
        state = torch.where(step[:, :1] > 0.5, 0, state)
        outputs.append(state := m[1][0](torch.cat([step, state], 1)))
    return torch.stack(outputs, 1)


def remembering_loop(m, x):
    state = torch.zeros_like(x)
    for _ in range(3):
        x = m[1](state := 0.5 * state + x)
    return x


LINEAR, BLOCK = "{linear: {out_features: 6}}", "[{linear: {out_features: 6}}, tanh]"
TWO = f"branches: [{LINEAR}, {LINEAR}]"
EXPERTS = f"experts: {BLOCK}, num_experts: 3"
VECTORS, SEQUENCES = [WIDTH], [4, WIDTH]
CASES = {
    "add": (f"split: {{{TWO}}}", VECTORS, lambda: split(sum)),
    "mean": (f"split: {{{TWO}, merge: mean}}", VECTORS, lambda: split(lambda xs: sum(xs) / 2)),
    "concat": (
        f"split: {{{TWO}, merge: concat}}",
        SEQUENCES,
        lambda: split(lambda xs: torch.cat(xs, 2)),
    ),
    "tags": (
        "[{linear: {out_features: 6, tag: early}}, tanh, "
        "{linear: {out_features: 2, input: [input, early]}}]",
        VECTORS,
        lambda: Twin(lambda m, x: m[2](torch.cat([x, m[0](x)], 1)), _0=linear(), _2=linear(12, 2)),
    ),
    "select": (
        f"switch: {{select: b, branches: {{a: relu, b: {LINEAR}}}}}",
        VECTORS,
        lambda: Twin(lambda m, x: m.branches.b(x), branches=Twin(None, b=linear())),
    ),
    "selector": (
        f"switch: {{{TWO}, selector: linear}}",
        VECTORS,
        lambda: Twin(switch, branches=branches(), selector=linear(outputs=2)),
    ),
    "softmax": (
        f"gate: {{experts: [{BLOCK}, {BLOCK}, {BLOCK}]}}",
        VECTORS,
        lambda: gate(lambda s: s.softmax(-1)),
    ),
    "top 1": (
        f"gate: {{{EXPERTS}, top_k: 1}}",
        VECTORS,
        lambda: gate(lambda s: s.softmax(-1), 1, 0.01),
    ),
    "sigmoid top 2": (
        f"gate: {{{EXPERTS}, activation: sigmoid, top_k: 2, balance_weight: 0.5}}",
        SEQUENCES,
        lambda: gate(torch.sigmoid, 2, 0.5),
    ),
    "fixed loop": (
        f"[{{loop: {{times: 3, layers: {BLOCK}, trace_tag: t}}}}, "
        "{expression: 'x + t[:, 0] * t[:, -2]'}]",
        VECTORS,
        lambda: Twin(fixed_loop, _0=nn.Sequential(linear())),
    ),
    "threshold": (
        f"loop: {{times: 5, layers: {BLOCK}, halt: threshold, threshold: 0.2}}",
        VECTORS,
        lambda: Twin(settling_loop, _0=linear()),
    ),
    "learned": (
        f"loop: {{times: 5, layers: {BLOCK}, halt: learned, ponder_weight: 0.3}}",
        SEQUENCES,
        lambda: Twin(adaptive_loop, _0=linear(), halt=linear(outputs=1)),
    ),
    "map": (
        "map: {dim: -1, layers: [{linear: {out_features: 3}}]}",
        SEQUENCES,
        lambda: Twin(lambda m, x: torch.vmap(m[0], 2, 2)(x), _0=linear(4, 3)),
    ),
    "scan": (
        """[{expression: {formula: 'x[..., 0] > 0.5', tag: starts}},
            {scan: {input: input, reset: starts,
            layers: [{state: {size: 4, layers: [{linear: {out_features: 4}}, tanh]}}]}}]""",
        SEQUENCES,
        lambda: Twin(recurrent, _1=nn.Sequential(block(10, 4))),
    ),
    "state": (
        "loop: {times: 3, layers: [{state: {merge: none, layers: [{expression: 0.5 * state + x}]}},"
        f" {LINEAR}]}}",
        VECTORS,
        lambda: Twin(remembering_loop, _1=linear()),
    ),
    "reshape": (
        f"[{LINEAR}, {{reshape: [2, -1, 3]}}, {{permute: [0, 3, 1, 2]}}]",
        SEQUENCES,
        lambda: Twin(lambda m, x: m[0](x).reshape(-1, 2, 4, 3).permute(0, 3, 1, 2), _0=linear()),
    ),
}


def experiment(model, twin, shape, **config):
    inputs = torch.randn(10, *shape)
    targets = torch.randn(twin(inputs).shape)
    twin.penalty = 0
    work = Experiment({"task": "regression", "model": "identity", "batch_size": 5}, inputs, targets)
    work.config |= {"model": yaml.safe_load(model)} | config
    work.model = twin
    return work


def hold(work, folder, loss=F.mse_loss, **settings):
    run = work.train(folder, optimizer="sgd", lr=0.3, max_steps=2, **settings)
    model = work.exact_twin()
    optimizer = torch.optim.SGD(model.parameters(), 0.3)
    losses = work.train_twin(model, optimizer, 2, lambda a, b: loss(a, b) + model.penalty)
    assert run.logged("train/loss") == pytest.approx(losses, rel=2e-5)
    work.assert_same_change(run.tensors(), model.state_dict())
    work.model.load_state_dict(run.tensors())
    return run


def hold_export(work, run):
    exported = run.export()
    for batch in (1, 3, 17):
        x = torch.randn(batch, *work.inputs.shape[1:])
        assert relative_error(exported(x), work.model(x)) < 1e-5


@pytest.mark.parametrize("name", CASES)
def test_a_combinator_trains_and_exports_as_its_twin(name, tmp_path):
    model, shape, make = CASES[name]
    work = experiment(model, make(), shape)
    hold_export(work, hold(work, tmp_path))


def test_an_exported_scan_carries_its_state_from_call_to_call(tmp_path):
    model, shape, make = CASES["scan"]
    work = experiment(model, make(), shape)
    kiln(
        "export", "onnx", hold(work, tmp_path).folder, "-o", tmp_path / "m.onnx", "export.past=true"
    )
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    x, state, outputs = torch.randn(3, 12, WIDTH), np.zeros((3, 4), np.float32), []
    for part in x.split(4, 1):
        output, state = session.run(
            ["pred", "present.1.0"], {"input": part.numpy(), "past.1.0": state}
        )
        outputs.append(torch.from_numpy(output))
    assert relative_error(torch.cat(outputs, 1), work.model(x)) < 1e-5


FORMULAS = {
    "abs(x) ** 1.5 - x ** 3 + 2 ** x + (x * x + 1) ** -2 + detach(x) // 0.7 + x % 0.7": None,
    "exp(-square(x)) * sin(x) + cos(x) * erf(x) "
    "+ log1p(abs(x)) + rsqrt(x * x + 1) + log(sqrt(x * x + 2))": None,
    "tanh(x) + sigmoid(x) * relu(x) + gelu(x) - silu(x) + softplus(x) * sign(x) + floor(x)": None,
    "sinh(x) - cosh(x / 2) + tan(tanh(x)) + expm1(x) + log2(x * x + 1) * log10(x * x + 3)": None,
    "(expm1(x * 1e-6) + sinh(x * 3e-6)) * 1e5": None,
    "clamp(x, -0.3, 0.4) + clamp(x, max=0) + minimum(x, x * x) + where(x > 0, x, pi * x)": None,
    "clamp(x - detach(x), 0, 1) + clamp(x, max=detach(x)) + clamp(x, min=x * x)": None,
    "softmax(x, dim=1) * log_softmax(x, -1) + logsumexp(x, dim=1, keepdim=True) "
    "+ x @ x[:, 0, :, None]": None,
    "mean(x, dim=1) + sum(x, 1) * var(x, dim=-2) + std(x, dim=1) + x[:, 1:3][:, -1]": None,
    "x / norm(x, dim=2) + max(x, dim=2) - min(x, dim=[1, 2]) + max(x, 0.2) * detach(x)": lambda x: (
        x / x.norm(dim=2, keepdim=True)
        + x.amax(2, True)
        - x.amin((1, 2), True)
        + x.clamp(min=0.2) * x.detach()
    ),
    "(x if -0.5 < x < 0.5 and not x > 0.3 or x > 1 else -x) "
    "* [1, 2, 3, 4, 5, -6] / size(x, 1)": lambda x: (
        torch.where((x > -0.5) & (x <= 0.3) | (x > 1), x, -x)
        * torch.tensor([1, 2, 3, 4, 5, -6])
        / 4
    ),
    "x ** (1 + 2) + x ** (4 / 2)": None,
    "x * one_hot(argmax(x, dim=-1), 6)": lambda x: x * F.one_hot(x.argmax(-1), 6),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_expression_layer_is_pytorchs(formula, tmp_path):
    names = vars(F) | vars(torch)
    function = FORMULAS[formula] or (lambda x: eval(formula, names | {"x": x}))
    twin = Twin(lambda m, x: function(m[0](x)), _0=linear())
    work = experiment(f"[{LINEAR}, {{expression: '{formula}'}}]", twin, SEQUENCES)
    work.targets *= 0.1
    work.config["loss"] = {"weighted": {"loss": "mse", "weight": 0.05}}
    hold_export(work, hold(work, tmp_path, lambda a, b: 0.05 * F.mse_loss(a, b)))


@pytest.mark.parametrize(
    "formula",
    [
        "abs(pred - target)",
        "sum((pred - target) ** 2) / 50",
        "mean(pred * target) - 0.3 * mean(abs(pred)) + 1",
    ],
)
def test_an_expression_loss_is_the_same_in_micro_batches(formula, tmp_path):
    work = experiment(f"[{LINEAR}]", Twin(lambda m, x: m[0](x), _0=linear()), SEQUENCES)

    def loss(pred, target):
        return eval(formula, vars(torch) | {"pred": pred, "target": target}).mean()

    work.config["loss"] = {"expression": formula}
    hold(work, tmp_path, loss, micro_batch_size=2)


def test_named_inputs_heads_and_metrics(tmp_path):
    x, side, mask = torch.randn(11, 4), torch.randn(11, 2), torch.rand(11).round()
    target, kind = torch.randn(11), torch.arange(11) % 3
    arrays = {"input": x, "side": side, "input/mask": mask, "target": target, "kind": kind}
    np.savez(
        data := tmp_path / "data.npz", **{name: array.numpy() for name, array in arrays.items()}
    )
    config = yaml.safe_load("""
        task: regression
        model:
          - linear: {out_features: 5, input: [input, input/side]}
          - heads: {layers: {size: linear, kind: linear}}
        loss:
          container:
            components:
              size: {loss: {expression: mean(abs(pred - target) * (1 + 4 * input/mask))}}
              kind: {loss: cross_entropy, pred_key: pred/kind, target_key: target/kind}
        metrics:
          r2: {expression: 1 - mean((pred - target)**2) / (mean(target**2) - mean(target)**2)}
          worst: {expression: sqrt(max(abs(pred - target))) + min(target) + sum(input/mask)}
          expression: argmax(kind, dim=1) == target/kind
        batch_size: 4
        max_steps: 2
    """)
    run = train_config(
        tmp_path, config | {"dataset": {"arrays": {"train": str(data), "val": str(data)}}}
    )
    w = run.tensors()
    hidden = F.linear(torch.cat([x, side], 1), w["0.weight"], w["0.bias"])
    size, logits = (
        F.linear(hidden, w[f"1.{name}.weight"], w[f"1.{name}.bias"]) for name in ("size", "kind")
    )
    error = size[:, 0] - target
    wanted = {
        "loss/size": (error.abs() * (1 + 4 * mask)).mean(),
        "loss/kind": F.cross_entropy(logits, kind),
        "r2": 1 - error.square().mean() / target.var(correction=0),
        "worst": error.abs().max().sqrt() + target.min() + mask.sum(),
        "expression": (logits.argmax(1) == kind).float().mean(),
    }
    for name, value in wanted.items():
        assert run.logged(f"val/{name}")[-1] == pytest.approx(float(value), rel=1e-5, abs=1e-6), (
            name
        )

    kiln("export", "onnx", run.folder, "-o", tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert [output.name for output in session.get_outputs()] == ["size", "kind"]
    for got, want in zip(
        session.run(None, {"input": x.numpy(), "side": side.numpy()}), (size, logits), strict=True
    ):
        assert relative_error(torch.from_numpy(got), want) < 1e-5
    kiln("predict", run.folder, data, "-o", tmp_path / "out.npz")
    assert (np.load(tmp_path / "out.npz")["kind"] == logits.argmax(1).numpy()).all()


@pytest.mark.parametrize("has_tokens", [False, True])
def test_an_embedding_of_a_named_input_holds_that_input_alone_to_its_rows(tmp_path, has_tokens):
    data, config, run = tmp_path / "data.npz", tmp_path / "side.yaml", tmp_path / "run"
    rows = np.arange(8)
    inputs = (rows[:, None] + 10).astype(np.int64 if has_tokens else np.float32)
    main = [{"embedding": {"num_embeddings": 20, "embedding_dim": 2}}] if has_tokens else []
    side = {"embedding": {"num_embeddings": 3, "embedding_dim": 2, "input": "input/kind"}}
    split = {"split": {"merge": "concat", "branches": [[*main, "flatten"], side]}}
    dataset = {"arrays": {"train": str(data)}}
    config.write_text(
        yaml.safe_dump({"task": "classification", "dataset": dataset, "model": [split, "linear"]})
    )
    np.savez(data, input=inputs, kind=rows % 3, target=rows % 2)
    kiln("train", config, "max_steps=1", f"run_dir={run}")
    kiln("predict", run, data)
    kiln("export", "onnx", run, "-o", tmp_path / "model.onnx")
    np.savez(data, input=inputs, kind=rows % 4, target=rows % 2)
    with pytest.raises(RuntimeError, match=r"branches\.1 \(embedding\)"):
        kiln("predict", run, data)

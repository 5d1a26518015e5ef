"""Trains the shipped flows and task graphs in full, to the figures in docs/experiments.md."""

import json

import numpy as np

from harness import kiln
from quality import train


def test_the_adaptive_loop_takes_more_passes_on_what_another_model_finds_hard(tmp_path):
    def by_class(run, value):
        formulas = (
            f"c{c}:{{expression:'sum(({value})*(target=={c}))/sum(target=={c})'}}"
            for c in range(10)
        )
        results = json.loads(kiln("eval", run, f"metrics={{{','.join(formulas)}}}", "--json"))
        return np.array([results[f"test/c{c}"] for c in range(10)])

    looped = train(tmp_path / "loop", "flow/adaptive_loop")
    mixed = train(tmp_path / "experts", "flow/mixture_of_experts")
    order = by_class(tmp_path / "experts", "argmax(pred, dim=1) != target").argsort()
    passes = by_class(tmp_path / "loop", "passes")[order]
    print(looped, mixed, f"passes, from the easiest class to the hardest: {passes.round(2)}")
    assert passes[-3:].mean() > 1.2 * passes[:3].mean()
    assert min(looped["test/accuracy"], mixed["test/accuracy"]) >= 0.875
    assert mixed["test/loss/balance"] < 1.3


def test_mgda_learns_both_tasks(tmp_path):
    results = train(tmp_path / "run", "node/multitask_pareto")
    print(results)
    assert results["test/accuracy"] >= 0.875 and results["test/loss/pixels"] <= 0.15

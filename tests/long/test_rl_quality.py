"""Trains the shipped RL experiments, to the figures in docs/experiments.md."""

import json
import sys
import time

import gymnasium
import numpy as np
import pytest
import torch

from harness import Run, kiln, session_of
from quality import data, train


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("KILN_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("KILN_PYTHON", sys.executable)
    monkeypatch.chdir(tmp_path)


def return_in_gymnasium(folder, name, episodes=100):
    """Of the exported policy, over each environment's first episode."""
    policy, envs = session_of(Run(folder), best=True), gymnasium.make_vec(name, episodes, "sync")
    seen, _ = envs.reset(seed=1000)
    returns, playing = np.zeros(episodes), np.ones(episodes, bool)
    while playing.any():
        pred = policy({"input": torch.from_numpy(seen)}).numpy()
        is_discrete = isinstance(envs.single_action_space, gymnasium.spaces.Discrete)
        seen, reward, terminated, truncated, _ = envs.step(pred.argmax(1) if is_discrete else pred)
        returns += reward * playing
        playing &= ~(terminated | truncated)
    return round(float(returns.mean()), 1)


@pytest.mark.parametrize(
    "experiment, name, least",
    [
        ("rl/ppo_cartpole", "CartPole-v1", 475),
        ("rl/ppo_pendulum", "Pendulum-v1", -250),
        ("rl/ppo_gymnasium", "Acrobot-v1", -100),
    ],
)
def test_an_exported_policy_solves_the_real_environment_for_most_seeds(
    tmp_path, experiment, name, least
):
    returns = []
    for seed in range(5):
        train(tmp_path / str(seed), experiment, f"seed={seed}")
        returns.append(return_in_gymnasium(tmp_path / str(seed), name))
    print(f"{experiment}: {returns}")
    assert sum(value >= least for value in returns) >= 4


def timed(folder, experiment, *overrides):
    began = time.monotonic()
    results = train(folder, experiment, *overrides)
    print(f"{experiment}: {(time.monotonic() - began) / 60:.1f} minutes")
    return results


def test_grpo_raises_the_accuracy_of_its_supervised_start(tmp_path):
    timed(tmp_path / "sft", "rl/sft_arithmetic")
    start = f"load_checkpoint_path={tmp_path}/sft"
    before = train(tmp_path / "start", "rl/grpo_arithmetic", start, "lr=0", "max_steps=1")[
        "test/reward"
    ]
    after = timed(tmp_path / "grpo", "rl/grpo_arithmetic", start)["test/reward"]
    print(f"accuracy: {before:.3f} -> {after:.3f}")
    assert before >= 0.3 and after >= before + 0.1


def test_dppo_raises_the_success_of_cloning_and_the_policy_follows_its_instruction(tmp_path):
    before = timed(tmp_path / "bc", "vla/vla_bc")["test/success_rate"]
    after = timed(tmp_path / "ppo", "vla/vla_rl_ppo", f"load_checkpoint_path={tmp_path}/bc")[
        "test/success_rate"
    ]
    swapped = json.loads(kiln("eval", tmp_path / "ppo", "dataset.swap_instructions=true", "--json"))
    print(f"success: {before:.3f} -> {after:.3f}; swapped, {swapped['test/success_rate']:.3f}")
    assert before >= 0.3 and after >= before + 0.1
    assert swapped["samples"] == 500 and swapped["test/success_rate"] <= after / 2


def test_grpo_runs_on_gsm8k(tmp_path):
    problems = f"dataset.path={data('gsm8k')}"
    kiln("train", "nanochat/pretrain", "size=tiny", f"dataset.path={data('tiny_shakespeare.txt')}")
    kiln("train", "nanochat/sft", "size=tiny", f"dataset.path={data('gsm8k/train.jsonl')}")
    options = ["nanochat/grpo_gsm8k", "size=tiny", problems]
    before = train(tmp_path / "start", *options, "lr=0", "max_steps=4")
    after = timed(tmp_path / "grpo", *options)
    rewards = Run(tmp_path / "grpo").logged("train/reward")
    print(
        {
            key: (round(before[key], 4), round(after[key], 4))
            for key in after
            if key.startswith("test/")
        }
    )
    print(f"while sampling: {np.mean(rewards[:3]):.3f} -> {np.mean(rewards[-3:]):.3f}")
    assert np.mean(rewards[-3:]) > np.mean(rewards[:3])

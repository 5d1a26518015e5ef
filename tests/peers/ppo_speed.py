"""Trains PPO on CartPole in kiln and in Stable-Baselines3, each seed in turn.

Both have the same network and hyperparameters. kiln is timed as a whole process, with its
checkpoints, and the peer inside `learn` alone, on the number of threads that suits it best. A run
has solved the task once its last 100 episodes average 475.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

from harness import train_config

SOLVED, LEAST_RATIO = 475, 10
RECIPES = {
    "rl/ppo_cartpole": (
        8,
        256,
        1e-3,
        True,
        {"n_steps": 32, "n_epochs": 20, "gamma": 0.98, "gae_lambda": 0.8},
    ),
    "defaults": (1, 64, 3e-4, False, {"n_steps": 2048, "n_epochs": 10}),
}


def in_kiln(recipe, seed, timesteps):
    envs, batch, lr, decays, fields = recipe
    config = {
        "task": {"ppo": fields | {"total_timesteps": timesteps}},
        "dataset": {"cartpole": {"num_envs": envs, "test_episodes": 0}},
        "optimizer": {"adam": {"eps": 1e-5}},
        "scheduler": {"linear": {"start_factor": 1, "end_factor": 0}} if decays else None,
        "lr": lr,
        "clip_grad_norm": 0.5,
        "batch_size": batch,
        "seed": seed,
        "device": "cpu",
        "log_interval": 2048 * fields["n_epochs"] // batch,
    }
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        run = train_config(Path(folder), config)
        seconds = time.perf_counter() - began
        return seconds, list(
            zip(run.logged("timesteps"), run.logged("train/episode_return"), strict=True)
        )


class Curve(BaseCallback):
    def __init__(self):
        super().__init__()
        self.points = []

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        if self.num_timesteps % 2048 == 0:
            returns = [episode["r"] for episode in self.model.ep_info_buffer]
            self.points.append((self.num_timesteps, statistics.mean(returns)))


def in_peer(recipe, seed, timesteps):
    envs, batch, lr, decays, fields = recipe
    rate = (lambda left: left * lr) if decays else lr
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", envs, seed),
        rate,
        batch_size=batch,
        seed=seed,
        device="cpu",
        **fields,
    )
    curve, began = Curve(), time.perf_counter()
    model.learn(timesteps, curve)
    return time.perf_counter() - began, curve.points


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--timesteps", type=int, default=102400)
    args, passes = parser.parse_args(), True
    for name, recipe in RECIPES.items():
        trials = {}
        for threads in (1, len(os.sched_getaffinity(0)), 1):  # the first only warms up
            torch.set_num_threads(threads)
            trials[threads] = in_peer(recipe, 0, 4096)[0]
        torch.set_num_threads(min(trials, key=trials.get))
        pairs = [
            (in_kiln(recipe, seed, args.timesteps), in_peer(recipe, seed, args.timesteps))
            for seed in range(args.seeds)
        ]
        rates = []
        for side, runs in zip(("kiln", "Stable-Baselines3"), zip(*pairs, strict=True), strict=True):
            rates.append(args.timesteps / statistics.median(seconds for seconds, _ in runs))
            solved = [
                next((int(t) for t, mean in curve if mean >= SOLVED), None) for _, curve in runs
            ]
            print(f"{name}, {side}: {rates[-1]:,.0f} steps/s; solved after {solved}")
        print(
            f"{name}: {rates[0] / rates[1]:.1f}x; the peer had {torch.get_num_threads()} threads",
            flush=True,
        )
        passes &= rates[0] >= LEAST_RATIO * rates[1]
    sys.exit(not passes)


if __name__ == "__main__":
    main()

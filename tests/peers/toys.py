"""Environments for the tests of the bridge."""

import os
import signal

import gymnasium
import numpy as np
from gymnasium import spaces


class Counter(gymnasium.Env):
    """Shows its episode and time. Odd episodes succeed in three steps, and even ones never end."""

    action_space = spaces.MultiDiscrete([2, 3], start=[-1, 1])
    observation_space = spaces.Dict(
        clock=spaces.Box(0, np.inf, [2], np.float64),
        camera=spaces.Dict(top=spaces.Box(0, 255, [6, 6, 3], np.uint8)),
        parity=spaces.Discrete(2, start=5),
        note=spaces.Text(8, charset="é0123456789"),
    )

    def __init__(self, fault=None):
        self.fault, self.steps = fault, 0

    def observe(self):
        return {
            "clock": np.array([self.episode, self.time], np.float64),
            "camera": {"top": np.full([6, 6, 3], self.time, np.uint8)},
            "parity": 9 if (self.fault, self.steps) == ("stray", 25) else 5 + self.episode % 2,
            "note": f"é{self.time}",
        }

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.time = self.episode + 1 if seed is None else seed % 1000, 0
        return self.observe(), {}

    def step(self, action):
        assert action in self.action_space
        reward = 100.0 * self.time + action[0] + 10 * action[1]
        self.time, self.steps = self.time + 1, self.steps + 1
        if self.steps == 25 and self.fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if self.steps == 25 and self.fault in ("nan", "raise"):
            reward = np.nan if self.fault == "nan" else 1 / 0
        ends = self.episode % 2 == 1 and self.time == 3
        return self.observe(), reward, ends, False, {"is_success": ends}


gymnasium.register("Counter-v0", Counter, max_episode_steps=5, disable_env_checker=True)


class BatchedFinals(gymnasium.vector.VectorWrapper):
    """Resets within a step, and reports the last observations as one batch, as ManiSkill does."""

    def step(self, actions):
        seen, reward, terminated, truncated, info = self.env.step(actions)
        if (terminated | truncated).any():
            info = {"final_observation": seen, "final_info": info}
            seen, _ = self.env.reset(options={"reset_mask": terminated | truncated})
        return seen, reward, terminated, truncated, info


def batched_finals(num_envs):
    manual = {"autoreset_mode": "Disabled"}
    return BatchedFinals(gymnasium.make_vec("Counter-v0", num_envs, vector_kwargs=manual))

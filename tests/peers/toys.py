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


class Tensor:
    """Stands for a tensor on a GPU, which NumPy cannot read by itself."""

    def __init__(self, array):
        self.array = array

    def detach(self):
        return self

    def cpu(self):
        return self.array


class Arms(gymnasium.vector.VectorEnv):
    """One batched simulator with an instruction, whose episodes all last six steps."""

    single_observation_space = spaces.Dict(rgb=spaces.Box(0, 255, [12, 16, 3], np.uint8))
    single_action_space = spaces.Box(-0.1, 0.1, [7])

    def __init__(self, num_envs):
        self.num_envs = num_envs

    def get_language_instruction(self):
        return ["put the carrot on the plate"] * self.num_envs

    def observe(self):
        return {"rgb": Tensor(np.full([self.num_envs, 12, 16, 3], self.time, np.uint8))}

    def reset(self, seed=None, options=None):
        self.time = 0
        return self.observe(), {}

    def step(self, actions):
        assert all(action in self.single_action_space for action in actions)
        self.time += 1
        ends, info = np.full(self.num_envs, self.time == 6), {}
        if ends.any():
            info = {"final_observation": self.observe(), "final_info": {"success": Tensor(ends)}}
            self.reset()
        ones = np.ones(self.num_envs)
        return self.observe(), Tensor(ones), Tensor(ones < 0), Tensor(ends), info

"""Serves a Gymnasium environment to kiln, over ZeroMQ.

    python kiln_bridge.py CartPole-v1 --bind tcp://127.0.0.1:5555
    kiln train rl/ppo_gymnasium dataset.id=null dataset.address=tcp://127.0.0.1:5555

A message is a frame of JSON, and then frames that are little-endian arrays. Only this command line
says what is run. There is no password, so keep it on loopback and tunnel to it with SSH.

    describe  -> the id, and the signature: each part of the observation, and then the action
    reset     -> a lease on the environments in a slot; the observation
    step      float32 actions -> for each environment, as float64: reward, ending (1 terminated,
              2 truncated), success, and whether its next step only resets it; the observation;
              and if any was truncated, the last observation of its episode
"""

from __future__ import annotations

import argparse
import importlib
import json
import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

try:
    import gymnasium
    import numpy as np
    import zmq
    from gymnasium import spaces
except ImportError as missing:
    sys.exit(f"{sys.executable}: {missing}; pip install gymnasium pyzmq")

PROTOCOL = 1
INSTRUCTION_BYTES = 128
LARGEST_DISCRETE = 1 << 20
Reply = tuple[dict[str, Any], list[Any]]


class Refusal(gymnasium.error.Error):  # type: ignore[misc]
    """A mistake that its message explains, with no need of a traceback."""


def as_array(value: Any) -> Any:
    """Simulators on GPUs give PyTorch's tensors."""
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def bounds(values: Any) -> list[float | None]:
    return [float(x) if np.isfinite(x) else None for x in np.ravel(values)]


@dataclass
class Part:
    """One array of an observation or an action, and the keys that lead to it."""

    path: tuple[Any, ...]
    space: Any
    signature: dict[str, Any] = field(init=False)

    def __post_init__(self) -> None:
        space = self.space
        name = "/".join(["input", *map(str, self.path)])
        shape = list(space.shape or ())
        self.signature = {"name": name, "dtype": "float32", "shape": shape, "image": False}
        if isinstance(space, spaces.Text):
            widest = max(len(character.encode()) for character in space.character_set)
            self.signature.update(dtype="int32", shape=[space.max_length * widest], text=True)
        elif isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
            last = space.start - 1 + (space.n if isinstance(space, spaces.Discrete) else space.nvec)
            if max(np.max(np.abs(space.start)), np.max(last)) > LARGEST_DISCRETE:
                raise Refusal(f"{space} has too many values to take one by one")
            self.signature.update(dtype="int32", low=bounds(space.start), high=bounds(last))
        elif isinstance(space, spaces.Box) and space.dtype == np.uint8:
            self.signature.update(dtype="uint8")
        elif not isinstance(space, (spaces.Box, spaces.MultiBinary)):
            raise Refusal(f"kiln cannot take {space}; turn it into arrays with a wrapper")

    def encode(self, observation: Any) -> Any:
        for key in self.path:
            observation = observation[key]
        if not isinstance(self.space, spaces.Text):
            return np.array(as_array(observation), self.signature["dtype"], order="C")
        texts = [observation] if isinstance(observation, str) else observation
        rows = np.zeros((len(texts), *self.signature["shape"]), np.int32)
        for row, text in zip(rows, texts, strict=True):
            if len(text.encode()) > len(row):
                raise Refusal(f"{text!r} has more than the {len(row)} bytes of its space")
            row[: len(text.encode())] = list(text.encode())
        return rows


def parts_of(space: Any, path: tuple[Any, ...] = ()) -> Iterator[Part]:
    if isinstance(space, spaces.Dict):
        for key, inner in space.spaces.items():
            yield from parts_of(inner, (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, inner in enumerate(space.spaces):
            yield from parts_of(inner, (*path, index))
    else:
        yield Part(path, space)


def action_signature(space: Any) -> dict[str, Any]:
    if isinstance(space, spaces.MultiBinary):
        space = spaces.MultiDiscrete(np.full(space.shape, 2))
    if isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
        return {**Part((), space).signature, "name": "action"}
    if not isinstance(space, spaces.Box) or not np.issubdtype(space.dtype, np.floating):
        raise Refusal(f"kiln cannot act in {space}; wrap it as a Discrete or a Box of floats")
    limits = {"low": bounds(space.low), "high": bounds(space.high)}
    return {**Part((), space).signature, "name": "action", **limits}


def successes(info: dict[str, Any], count: int) -> Any:
    for key in ("is_success", "success"):
        if key in info:
            return np.where(as_array(info.get(f"_{key}", True)), as_array(info[key]), np.nan)
    return np.full(count, np.nan)


class Slot:
    """A vector environment, and what it takes to reset it in each of Gymnasium's three modes."""

    def __init__(self, envs: Any, size: tuple[int, int]) -> None:
        if getattr(envs, "num_envs", None) != size[0]:
            raise Refusal(f"got {envs}, and needs a vector of {size[0]} environments")
        self.envs, self.size, self.lease = envs, size, 0
        self.parts = list(parts_of(envs.single_observation_space))
        # Wrappers and copies may share their metadata, so the attribute comes first.
        mode = getattr(envs.unwrapped, "autoreset_mode", envs.metadata.get("autoreset_mode"))
        self.resets_itself = getattr(mode, "value", mode) != "Disabled"
        self.ask = getattr(envs.unwrapped, "get_language_instruction", None)
        self.instruction = Part(("instruction",), spaces.Text(INSTRUCTION_BYTES))
        self.seen: list[Any] = []

    def signature(self) -> list[dict[str, Any]]:
        parts = [*self.parts, self.instruction] if self.ask else self.parts
        return [*(p.signature for p in parts), action_signature(self.envs.single_action_space)]

    def observe(self, observation: Any) -> list[Any]:
        self.seen = [part.encode(observation) for part in self.parts]
        if self.ask:
            self.seen.append(self.instruction.encode({"instruction": self.ask()}))
        return self.seen

    def last_of(self, final: Any, ended: Any, before: list[Any]) -> list[Any]:
        """Gymnasium lists the ended episodes' observations one by one, and ManiSkill batches."""
        if not (isinstance(final, np.ndarray) and final.dtype == object):
            return [part.encode(final) for part in self.parts] + before[len(self.parts) :]
        last = [array.copy() for array in before]
        for index in np.flatnonzero(ended):
            for array, part in zip(last, self.parts, strict=False):
                array[index] = part.encode(final[index]).reshape(array.shape[1:])
        return last

    def step(self, data: bytes) -> list[Any]:
        space, count, before = self.envs.single_action_space, self.size[0], self.seen
        actions = np.frombuffer(data, "<f4").reshape(count, *space.shape).astype(space.dtype)
        if isinstance(space, spaces.Box):
            actions = actions.clip(space.low, space.high)
        observation, reward, terminated, truncated, info = self.envs.step(actions)
        if not isinstance(info, dict):
            raise Refusal("a step's info must be a dict of arrays; leave out DictInfoToList")
        ending = np.where(as_array(terminated), 1, np.where(as_array(truncated), 2, 0))
        ended, last = ending > 0, self.observe(observation)
        final = info.get("final_obs", info.get("final_observation"))
        success = successes(info.get("final_info", info), count)
        if final is not None:
            last = self.last_of(final, ended, before)
        elif not self.resets_itself and ended.any():
            self.observe(self.envs.reset(options={"reset_mask": ended})[0])
        late = ended & (final is None and self.resets_itself)
        effects = np.stack([as_array(reward), ending, success, late], axis=1).astype("<f8")
        return [effects, *self.seen, *(last if (ending == 2).any() else [])]


class Server:
    def __init__(self, name: str, make: Callable[..., Any]) -> None:
        self.name, self.make = name, make
        self.slots: dict[str, Slot] = {}
        self.leases = 0

    def slot_for(self, request: dict[str, Any]) -> Slot:
        name = "train" if request["slot"] == "train" else "trial"
        size = int(request["num_envs"]), int(request["max_episode_steps"])
        if name in self.slots and self.slots[name].size != size:
            self.slots.pop(name).envs.close()
        if name not in self.slots:
            limit = {"max_episode_steps": size[1]} if size[1] else {}
            self.slots[name] = Slot(self.make(num_envs=size[0], **limit), size)
        return self.slots[name]

    def answer(self, frames: list[bytes]) -> Reply:
        request = json.loads(frames[0])
        if request["protocol"] != PROTOCOL:
            return {"error": "it is of another version; `kiln bridge` prints the right one"}, []
        if request["call"] == "describe":
            slot = next(iter(self.slots.values()), None) or self.slot_for(request)
            return {
                "id": self.name,
                "signature": {"format_version": 1, "fields": slot.signature()},
            }, []
        if request["call"] == "reset":
            slot = self.slot_for(request)
            slot.lease = self.leases = self.leases + 1
            observation, _ = slot.envs.reset(seed=int(request["seed"]))
            return {"lease": slot.lease}, slot.observe(observation)
        held = self.slots.get(request["slot"])
        if not held or held.lease != request["lease"]:
            return {"error": "another run has taken over; each needs a bridge of its own"}, []
        return {}, held.step(frames[1])

    def serve(self, socket: Any) -> None:
        try:
            while True:
                frames = socket.recv_multipart()
                try:
                    header, arrays = self.answer(frames)
                except Exception as problem:
                    if not isinstance(problem, gymnasium.error.Error):
                        traceback.print_exc()
                    header, arrays = {"error": f"{type(problem).__name__}: {problem}"}, []
                socket.send_multipart([json.dumps(header).encode(), *arrays])
        finally:
            for slot in self.slots.values():
                slot.envs.close()


def maker_of(name: str, kwargs: dict[str, Any]) -> Callable[..., Any]:
    def make(**given: Any) -> Any:
        module, _, attribute = name.rpartition(":")
        own = getattr(importlib.import_module(module), attribute, None) if module else None
        if isinstance(own, type) and issubclass(own, gymnasium.Env):
            name_of_class = f"kiln/{attribute}-v0"
            gymnasium.registry.pop(name_of_class, None)
            gymnasium.register(name_of_class, own)
            return gymnasium.make_vec(name_of_class, **{**kwargs, **given})
        if own:
            return own(**{**kwargs, **given})
        return gymnasium.make_vec(name, **{**kwargs, **given})

    return make


def end_with_parent() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)


def main() -> None:
    parser = argparse.ArgumentParser(description="Serves a Gymnasium environment to kiln.")
    parser.add_argument(
        "id", help="ID, or MODULE: and an ID, an Env class or a function of num_envs"
    )
    parser.add_argument("--bind", default="tcp://127.0.0.1:5555", help="default: %(default)s")
    parser.add_argument("--kwargs", type=json.loads, default={}, help="for make_vec, as JSON")
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    sys.path.insert(0, os.getcwd())
    socket = zmq.Context().socket(zmq.REP)
    try:
        socket.bind(options.bind)
    except zmq.ZMQError as problem:
        sys.exit(f"cannot listen at {options.bind}: {problem}")
    address = socket.getsockopt_string(zmq.LAST_ENDPOINT)
    if options.child:
        threading.Thread(target=end_with_parent, daemon=True).start()
        os.write(0, address.encode())
    else:
        print(f"serving {options.id} at {address}", flush=True)
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit())
    Server(options.id, maker_of(options.id, options.kwargs)).serve(socket)


if __name__ == "__main__":
    main()

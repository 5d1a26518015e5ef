"""Time per training step and peak memory, against PyTorch's fastest mode. Needs GNU time.

Run as a script, with a mode and a workload, it times PyTorch in a process of its own.
"""

import ctypes
import importlib
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

import twin
from harness import Run, kiln_path
from parity import BATCHES, load_workload

MODES = ("eager", "channels_last", "compile")
# What holds each library to an instruction set. Either side may call OpenBLAS.
ISAS = {
    "avx2": {
        "KILN_ISA": "avx2",
        "OPENBLAS_CORETYPE": "Haswell",
        "ATEN_CPU_CAPABILITY": "avx2",
        "ONEDNN_MAX_CPU_ISA": "AVX2",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    },
}


class Score(NamedTuple):
    """Of one workload: a figure for speed that should be high, and one for memory, low."""

    speed: float
    memory: float
    line: str


def measure(command: list[str], env: dict[str, str] | None = None) -> tuple[str, float]:
    """Returns the command's standard output and its peak memory in MiB."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timed = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *command]
        done = subprocess.run(timed, capture_output=True, text=True, env=os.environ | (env or {}))
        if done.returncode:
            raise RuntimeError(f"exit {done.returncode}: {done.stderr.strip()[-300:]}")
        return done.stdout, int(peak.read()) / 1024


def time_twin(mode: str, path: Path, seconds: float = 3) -> float:
    """Median seconds per AdamW step, with the allocator told to keep its pages."""
    libc = ctypes.CDLL(None)
    libc.mallopt(-1, 2**31 - 1)  # M_TRIM_THRESHOLD
    libc.mallopt(-4, 0)  # M_MMAP_MAX
    work = load_workload(path)
    batches = list(work.batches(BATCHES))
    if mode != "eager" and work.inputs.dim() == 4:
        work.model.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last), y) for x, y in batches]
    optimizer = torch.optim.AdamW(work.model.parameters(), work.config["lr"], fused=True)

    def forward(x: Tensor, y: Tensor) -> Tensor:
        return twin.loss(work.config["task"], work.model(x), y)

    step = forward
    if mode == "compile":
        if not importlib.import_module("torch._inductor.cpu_vec_isa").pick_vec_isa():
            raise RuntimeError("torch.compile cannot build vector code here, so it is no fair peer")
        step = torch.compile(forward)
    times: list[float] = []
    while len(times) < 7 or sum(times[2:]) < seconds:
        began = time.perf_counter()
        optimizer.zero_grad()
        step(*batches[len(times) % BATCHES]).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    return statistics.median(times[2:])


def time_peer(mode: str, path: Path) -> tuple[float, float, str]:
    env = {"OMP_WAIT_POLICY": "active", "KMP_BLOCKTIME": "200"}
    sleef = Path(sys.prefix, "lib/libsleef.so.3")
    if sleef.exists():  # conda-forge's build needs it to vectorise compiled code
        env["LD_PRELOAD"] = str(sleef)
    out, peak = measure([sys.executable, __file__, mode, str(path)], env)
    return float(out), peak, mode


def steps_for(step_seconds: float) -> int:
    return max(8, round(5 / step_seconds))


def time_kiln(path: Path, parent: Path, steps: int, **settings: object) -> tuple[float, float]:
    """Median seconds per step, and the peak memory in MiB."""
    folder, window = Path(tempfile.mkdtemp(dir=parent)), max(1, steps // 20)
    experiment = load_workload(path).write(folder, max_steps=steps, log_interval=window, **settings)
    began = time.perf_counter()
    _, peak = measure([kiln_path(), "train", str(experiment)])
    wall = time.perf_counter() - began
    run = Run(folder / "run")
    marks = list(dict(zip(run.logged("step"), run.logged("time"), strict=True)).items())
    if marks[-1][0] < steps - window or not wall - 3 < marks[-1][1] < wall:
        raise RuntimeError(f"the log ends at {marks[-1]}, but {steps} steps took {wall:.1f} s")
    pairs = itertools.pairwise(marks)
    return statistics.median((t1 - t0) / (s1 - s0) for (s0, t0), (s1, t1) in pairs), peak


def speed(path: Path, folder: Path, modes: list[str]) -> Score:
    """kiln's speed and memory over PyTorch's. Each side runs twice and keeps its better median."""
    first = min(time_peer(mode, path) for mode in modes)
    steps = steps_for(first[0])
    mine = time_kiln(path, folder, steps)
    theirs, their_peak, mode = min(first, time_peer(first[2], path))
    ours, our_peak = min(mine, time_kiln(path, folder, steps))
    line = (
        f"kiln {ours * 1e3:8.2f} ms {our_peak:5.0f} MiB | PyTorch {mode:13} "
        f"{theirs * 1e3:8.2f} ms {their_peak:5.0f} MiB | {theirs / ours:.2f}x, "
        f"in {our_peak / their_peak:.2f} of the memory"
    )
    return Score(theirs / ours, our_peak / their_peak, line)


if __name__ == "__main__":
    print(time_twin(sys.argv[1], Path(sys.argv[2])))

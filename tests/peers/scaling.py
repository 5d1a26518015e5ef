"""How kiln's time and memory grow with its threads and with its data."""

import tempfile
from pathlib import Path

from harness import Run, kiln_path
from parity import BATCHES, load_workload
from speed import Score, measure, steps_for, time_kiln

MIB = 2**20
FACTOR = 10
LARGEST_FILE = 512 * MIB


def threads(path: Path, folder: Path, count: int) -> Score:
    """Speed and memory on `count` threads over those on one: the better of two runs, in turn."""
    steps = steps_for(time_kiln(path, folder, 8, threads=1)[0])
    runs = [time_kiln(path, folder, steps, threads=n) for n in (1, count, 1, count)]
    (one, one_peak), (many, many_peak) = min(runs[0::2]), min(runs[1::2])
    line = (
        f"1 thread {one * 1e3:8.2f} ms {one_peak:5.0f} MiB | {count} threads "
        f"{many * 1e3:8.2f} ms {many_peak:5.0f} MiB | {one / many:.2f}x"
    )
    return Score(one / many, many_peak / one_peak, line)


def time_epoch(path: Path, parent: Path, batches: int, epochs: int) -> tuple[float, float, float]:
    """Mean seconds per shuffled epoch; the peak memory and the size of the data, in MiB."""
    with tempfile.TemporaryDirectory(dir=parent) as name:
        folder = Path(name)
        experiment = load_workload(path, batches=batches).write(
            folder, num_epochs=epochs, log_interval=batches * epochs, shuffle=True
        )
        _, peak = measure([kiln_path(), "train", str(experiment)])
        seconds = Run(folder / "run").logged("time")[-1]
        return seconds / epochs, peak, (folder / "data.npz").stat().st_size / MIB


def samples(path: Path, folder: Path) -> Score:
    """Samples per second, and memory, with ten times the samples over those with the fewer.

    The data file is mapped, so the process's peak counts it: its growth is taken off. Both runs
    take the same number of steps.
    """
    seconds, _, size = time_epoch(path, folder, BATCHES, epochs=2)
    fitting = int(LARGEST_FILE / (size * MIB / BATCHES))
    batches = max(BATCHES, min(steps_for(seconds / BATCHES), fitting) // FACTOR)
    sizes = [(batches, FACTOR), (FACTOR * batches, 1)] * 2
    runs = [time_epoch(path, folder, *size) for size in sizes]
    (short, low, small), (long, high, large) = min(runs[0::2]), min(runs[1::2])
    memory = (high - (large - small)) / low
    line = (
        f"{batches:4} batches {short:7.3f} s {low:5.0f} MiB | {FACTOR * batches:5} batches "
        f"{long:7.3f} s {high:5.0f} MiB | {long / short:.1f} times as long; "
        f"{high - low:+.0f} MiB for {large - small:+.0f} MiB of data"
    )
    return Score(FACTOR * short / long, memory, line)

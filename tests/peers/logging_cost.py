"""What default logging costs a step, on the workloads `cnn` and `mlp`.

A shared machine's speed drifts by more than the cost, so the verdict rests on processor time: that
of the logging threads, as if all of it held up the step, and that which the trainer's own thread
spends on rows. Pairs of runs with and without logging give the difference on the clock as well.
"""

import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Run, kiln_path
from parity import load_workload

LIMITS = {"cnn": 0.01, "mlp": 0.03}
LOG_INTERVAL = 50  # the default
LONG_SECONDS, PAIR_SECONDS, PAIRS = 60, 1.5, 30
OFF = ["loggers.tensorboard=null", "loggers.report=null", "log_interval=1000000000"]
THREADS = "for t in /proc/$PPID/task/*; do echo $(cat $t/schedstat $t/comm); done >threads"


def train(experiment: Path, steps: int, *overrides: str) -> tuple[float, Path]:
    """The seconds of the training loop, and the folder that it ran in."""
    folder = Path(tempfile.mkdtemp(dir=experiment.parent))
    command = [kiln_path(), "train", experiment, "run_dir=run", f"max_steps={steps}", *overrides]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Run(folder / "run").logged("time")[-1], folder


def thread_shares(experiment: Path, steps: int) -> dict[str, float]:
    """Of the loop's time, as of the last checkpoint, when the loggers still live."""
    command = f"callbacks.command={{command: '{THREADS}', events: checkpoint}}"
    seconds, folder = train(experiment, steps, command)
    lines = [line.split() for line in (folder / "threads").read_text().splitlines()]
    shares = {words[4]: int(words[0]) / 1e9 / seconds for words in lines if words[3] == "log"}
    if set(shares) != {"journal", "tensorboard", "report"}:
        raise RuntimeError(f"these are not the threads that log: {lines}")
    return shares


def seconds_per_row(folder: Path) -> float:
    """On the trainer's thread, from a model so small that rows are most of its time."""
    work = load_workload(Path(__file__).with_name("workloads") / "mlp.yaml", batch_size=1)
    experiment, steps = work.write(folder), 50000
    tiny = ["model.layers=[flatten,linear]", "load_checkpoint_path=null", "threads=1"]
    times = [
        [train(experiment, steps, *tiny, *OFF[:2], rows)[0] for rows in ("log_interval=1", OFF[2])]
        for _ in range(5)
    ]
    return max(statistics.median(every - none for every, none in times), 0) / steps


def clock_difference(experiment: Path, steps: int) -> tuple[float, float]:
    """The mean share that logging adds, and twice its standard error."""
    shares = []
    for pair in range(PAIRS):
        order = (True, False) if pair % 2 else (False, True)
        seconds = {on: train(experiment, steps, *([] if on else OFF))[0] for on in order}
        shares.append(math.log(seconds[True] / seconds[False]))
    return statistics.mean(shares), 2 * statistics.stdev(shares) / PAIRS**0.5


def main(parent: str) -> bool:
    row = seconds_per_row(Path(tempfile.mkdtemp(dir=parent)))
    print(f"a row costs the trainer's thread {row * 1e6:.1f} µs")
    passed = True
    for name, limit in LIMITS.items():
        work = load_workload(Path(__file__).with_name("workloads") / f"{name}.yaml")
        experiment = work.write(Path(tempfile.mkdtemp(dir=parent)), log_interval=LOG_INTERVAL)
        step = train(experiment, 200)[0] / 200
        shares = thread_shares(experiment, round(LONG_SECONDS / step))
        shares["trainer"] = row / LOG_INTERVAL / step
        total = sum(shares.values())
        mean, margin = clock_difference(experiment, round(PAIR_SECONDS / step))
        parts = ", ".join(f"{thread} {share:.3%}" for thread, share in shares.items())
        print(f"{name}: step {step * 1e3:.2f} ms; logging {total:.2%} ({parts}), limit {limit:.0%}")
        print(f"  on the clock {mean:+.1%} ± {margin:.1%}")
        passed &= total < limit
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(scratch))

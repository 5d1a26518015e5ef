"""Two ranks of one thread beside one rank and beside DDP over Gloo; then with one rank slowed.

usage: rank_speed.py [WORKLOAD]. It exits 1 if a ratio is below its target.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import torch
import torch.distributed as dist

import twin
from harness import Run, kiln_path
from parity import BATCHES, load_workload

ROUNDS, TIMED_STEPS = 5, 6
CORES = sorted(os.sched_getaffinity(0))[:2]
MPIRUN = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--mca", "pml", "ob1"]


def start_ranks(commands: list[list[str]]) -> None:
    """Each on a core of its own."""
    each = [[":", "-n", "1", "taskset", "-c", str(CORES[i]), *c] for i, c in enumerate(commands)]
    subprocess.run([*MPIRUN, *[*itertools.chain(*each)][1:]], check=True, capture_output=True)


def median_step(folder: Path, settling: int) -> float:
    times = Run(folder).logged("time")[settling:]
    return statistics.median(b - a for a, b in itertools.pairwise(times))


def time_kiln(path: Path, ranks: int, *overrides: str, settling: int = 1) -> float:
    """Median seconds per step, after the first few."""
    steps = settling + 1 + TIMED_STEPS
    with tempfile.TemporaryDirectory() as name:
        experiment = load_workload(path).write(Path(name), max_steps=steps, log_interval=1)
        train = [kiln_path(), "train", str(experiment), "threads=1", *overrides]
        start_ranks([train] * ranks)
        return median_step(Path(name, "run"), settling)


def time_apart(path: Path) -> float:
    """The slower of two runs side by side on half a batch each: what the cores allow."""
    half = f"batch_size={load_workload(path).config['batch_size'] // 2}"
    with tempfile.TemporaryDirectory() as name:
        experiment = load_workload(path).write(
            Path(name), max_steps=2 + TIMED_STEPS, log_interval=1
        )
        train = [kiln_path(), "train", str(experiment), "threads=1", "distributed=false", half]
        start_ranks([[*train, f"run_dir={name}/{core}"] for core in CORES])
        return max(median_step(Path(name, str(core)), 1) for core in CORES)


def be_peer_rank(path: Path, rank: int, meeting: str, channels_last: bool) -> None:
    os.sched_setaffinity(0, {CORES[rank]})
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{meeting}", rank=rank, world_size=2)
    work = load_workload(path)
    batches = [(x.chunk(2)[rank], y.chunk(2)[rank]) for x, y in work.batches(BATCHES)]
    if channels_last and work.inputs.dim() == 4:
        work.model.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last), y) for x, y in batches]
    model = torch.nn.parallel.DistributedDataParallel(work.model, gradient_as_bucket_view=True)
    optimizer = torch.optim.AdamW(model.parameters(), work.config["lr"], fused=True)
    times = []
    for x, y in itertools.islice(itertools.cycle(batches), 10):
        began = time.perf_counter()
        optimizer.zero_grad()
        twin.loss(work.config["task"], model(x), y).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    print(statistics.median(times[3:]))
    dist.destroy_process_group()


def time_peer(path: Path, layout: str) -> float:
    # As in speed.py, the allocator keeps its pages.
    kept = {"MALLOC_TRIM_THRESHOLD_": str(2**31), "MALLOC_MMAP_MAX_": "0"}
    env = os.environ | kept | {"GLOO_SOCKET_IFNAME": "lo"}
    with tempfile.TemporaryDirectory() as name:
        commands = [[sys.executable, __file__, str(path), r, f"{name}/meet", layout] for r in "01"]
        ranks = [subprocess.Popen(each, stdout=subprocess.PIPE, env=env) for each in commands]
        return max(float(rank.communicate()[0].split()[-1]) for rank in ranks)


@contextmanager
def second_core_shared():
    """A busy process takes half of its time."""
    hog = subprocess.Popen(["taskset", "-c", str(CORES[1]), "sh", "-c", "while :; do :; done"])
    try:
        yield
    finally:
        hog.kill()
        hog.wait()


def main(path: Path) -> bool:
    rounds = [(time_kiln(path, 1), time_kiln(path, 2), time_apart(path)) for _ in range(ROUNDS)]
    print("each round:", ", ".join(f"{one / two:.2f}x" for one, two, _ in rounds))
    one, two, apart = map(min, zip(*rounds, strict=True))
    print(f"two halves with no exchange: {apart * 1e3:.1f} ms, {one / apart:.2f}x")
    peer = min(time_peer(path, layout) for layout in ("contiguous", "channels_last"))
    with second_core_shared():
        even = min(time_kiln(path, 2) for _ in range(2))
        balanced = min(time_kiln(path, 2, "ranks.balance=true", settling=12) for _ in range(2))
    rows = [
        ("one rank", one, "two ranks", two, 1.7),
        ("DDP over Gloo", peer, "two ranks", two, 1),
        ("one of two slowed", even, "balanced", balanced, 1.25),
    ]
    for slow, before, fast, after, target in rows:
        print(
            f"{slow:17} {before * 1e3:7.1f} ms | {fast:9} {after * 1e3:7.1f} ms | "
            f"{before / after:.2f}x (target {target}x)"
        )
    return all(before / after >= target for _, before, _, after, target in rows)


if __name__ == "__main__":
    usual = Path(__file__).with_name("workloads") / "resnet18.yaml"
    workload = Path(sys.argv[1]) if len(sys.argv) > 1 else usual
    if len(sys.argv) > 2:
        be_peer_rank(workload, int(sys.argv[2]), sys.argv[3], sys.argv[4] == "channels_last")
    else:
        sys.exit(not main(workload))

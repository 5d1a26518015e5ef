"""Times a training step in bfloat16 in kiln, and in PyTorch both eager and compiled.

It needs PyTorch and NumPy, and torchvision for the ResNets. Both sides keep the data on the device.
It goes on past failures, and exits 1 if there was one, or if a ratio is below its target.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import twin

TESTS = Path(__file__).parents[1]
WORKLOADS = [*sorted(TESTS.glob("peers/workloads/*.yaml")), *sorted(TESTS.glob("cuda/*/*.yaml"))]
SMALL = {"mlp", "cnn", "denoiser", "char_gpt"}
BATCHES, WINDOWS = 4, 6


def kiln(args, *words):
    done = subprocess.run([args.kiln, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip()[-500:])
    sys.stderr.writelines(line for line in done.stderr.splitlines(True) if "warning" in line)
    return done.stdout


def make_data(config):
    data = config.pop("synthetic")
    shape = (BATCHES * config["batch_size"], *data["shape"])
    if config["task"] == "language_model":
        return torch.randint(data["classes"], (2, *shape))
    inputs = torch.randn(shape)
    is_labelled = config["task"] == "classification"
    return inputs, torch.randint(data["classes"], shape[:1]) if is_labelled else inputs


def time_torch(args, config, inputs, targets, compiled):
    """Median seconds per step, over windows that each end in a wait."""
    model = twin.build(config["model"], inputs[:2]).train().to(args.device)
    inputs, targets = inputs.to(args.device), targets.to(args.device)
    if inputs.dim() == 4:
        model.to(memory_format=torch.channels_last)
        inputs = inputs.contiguous(memory_format=torch.channels_last)
    batches = itertools.cycle(list(zip(inputs.chunk(BATCHES), targets.chunk(BATCHES), strict=True)))
    optimizer = torch.optim.AdamW(model.parameters(), config["lr"], fused=True)

    def forward(x, y):
        with torch.autocast(args.device, torch.bfloat16):
            return twin.loss(config["task"], model(x), y)

    torch.compiler.reset()
    step, times = torch.compile(forward) if compiled else forward, []
    for _ in range(WINDOWS):
        began = time.perf_counter()
        for _ in range(args.steps):
            optimizer.zero_grad()
            loss = step(*next(batches))
            loss.backward()
            optimizer.step()
        loss.item()
        times.append((time.perf_counter() - began) / args.steps)
    return statistics.median(times[1:])


def time_kiln(args, config, inputs, targets, folder):
    np.savez(folder / "data.npz", input=inputs.numpy(), target=targets.numpy())
    settings = {
        "dataset": {"arrays": {"train": str(folder / "data.npz")}},
        "run_dir": str(folder / "run"),
        "device": args.device,
        "dtype": "bfloat16",
        "deterministic": False,
        "max_steps": WINDOWS * args.steps,
        "log_interval": args.steps,
    }
    (folder / "e.yaml").write_text(json.dumps(config | settings))
    kiln(args, "train", folder / "e.yaml")
    rows = map(json.loads, (folder / "run/metrics.jsonl").read_text().splitlines())
    pairs = itertools.pairwise(row["time"] for row in rows)
    return statistics.median(later - earlier for earlier, later in pairs) / args.steps


def compare(args, path):
    """Prints a line, and returns whether the target is met."""
    where = ["--config-dir", path.parent, "--config-name", path.stem]
    config = json.loads(kiln(args, "config", *where, "--format", "json"))
    data = make_data(config)
    with tempfile.TemporaryDirectory() as folder:
        ours = time_kiln(args, config, *data, Path(folder))
    print(f"{path.stem:11} kiln {ours * 1e3:8.3f} ms", end=" | ", flush=True)
    eager, compiled = (time_torch(args, config, *data, mode) for mode in (False, True))
    target = 2 if path.stem in SMALL else 1
    print(
        f"eager {eager * 1e3:8.3f} ms, {eager / ours:.2f}x | "
        f"compiled {compiled * 1e3:8.3f} ms, {compiled / ours:.2f}x of a target of {target}x"
    )
    return compiled / ours >= target


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kiln")
    parser.add_argument("names", nargs="*", help="of workloads; all unless given")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"])
    parser.add_argument("--steps", type=int, default=20, help="in each timed window")
    args = parser.parse_args()
    paths = [path for path in WORKLOADS if path.stem in args.names or not args.names]
    if unknown := set(args.names) - {path.stem for path in paths}:
        parser.error(f"there is no workload {unknown.pop()}")
    torch.backends.cudnn.benchmark = True
    results = []
    for path in paths:
        try:
            results.append(compare(args, path))
        except Exception as error:
            print(f"{path.stem} FAILED: {error}")
            results.append(False)
        torch.cuda.empty_cache()
    sys.exit(not all(results))


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Holds kiln against PyTorch, and against itself, through kiln's command line alone."""

import argparse
import math
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from parity import WORKLOADS, parity
from scaling import samples, threads
from speed import ISAS, MODES, Score, speed

# Each has its help, and the default of --each and --mean.
TIMED_CHECKS = {
    "speed": ("time per training step and peak memory, against PyTorch's fastest mode", 1),
    "threads": ("the same on several threads, against one", 1),
    "samples": ("time per sample and memory beside the data, with ten times the samples", 0.9),
}


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    checks = parser.add_subparsers(dest="check", required=True)

    def add_check(name: str, text: str) -> argparse.ArgumentParser:
        check = checks.add_parser(name, help=text, description=text)
        check.add_argument("kiln")
        check.add_argument("workloads", type=Path, nargs="*", help="files, or folders of them")
        check.add_argument("--isa", choices=ISAS, help="hold both sides to this instruction set")
        return check

    add_check("parity", "same weights and batches in, same weights out; then the ONNX export")
    for name, (text, least) in TIMED_CHECKS.items():
        add = add_check(name, text).add_argument
        add("--each", type=float, default=least, help="least speed ratio on any workload")
        add("--mean", type=float, default=least, help="least geometric mean in any folder")
        add("--memory", type=float, default=math.inf, help="largest memory ratio on any workload")
        if name == "speed":
            add("--modes", default=",".join(MODES), help="PyTorch modes to try")
        if name == "threads":
            add("--threads", type=int, default=2, help="how many; 2 by default")
    args = parser.parse_args(words)
    if args.check == "speed" and not set(args.modes.split(",")) <= set(MODES):
        parser.error(f"--modes {args.modes}: choose from {', '.join(MODES)}")
    if args.check == "threads" and args.threads < 2:
        parser.error(f"--threads {args.threads}: give 2 or more, to compare with one")
    for path in args.workloads:
        if not files_in(path):
            parser.error(f"{path} is neither a workload nor a folder that holds one")
    return args


def files_in(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(path.glob("*.yaml"))


def chosen_workloads(args: argparse.Namespace) -> list[Path]:
    """Those in workloads/odd are too small to time."""
    usual = [path for path in WORKLOADS if args.check == "parity" or path.parent.name != "odd"]
    named = [file for path in args.workloads for file in files_in(path)]
    return named or sorted(usual, key=lambda path: path.parent)


def score(args: argparse.Namespace, path: Path, folder: Path) -> Score:
    match args.check:
        case "speed":
            return speed(path, folder, args.modes.split(","))
        case "threads":
            return threads(path, folder, args.threads)
        case "samples":
            return samples(path, folder)
    passed, line = parity(path, folder)
    return Score(passed, 0, line)


def summarize(args: argparse.Namespace, name: str, scores: list[Score]) -> bool:
    """Prints one folder's ratios, and says whether they meet the thresholds."""
    speeds = [score.speed for score in scores]
    if args.check == "parity":
        print(f"{name}: {sum(speeds)} passed, {len(speeds) - sum(speeds)} failed")
        return all(speeds)
    mean, memory = math.prod(speeds) ** (1 / len(speeds)), max(score.memory for score in scores)
    verdicts = {
        f"--mean {args.mean:g}": mean >= args.mean,
        f"--each {args.each:g}": min(speeds) >= args.each and all(speeds),
        f"--memory {args.memory:g}": memory <= args.memory,
    }
    missed = [option for option, met in verdicts.items() if not met]
    print(
        f"{name}: geometric mean {mean:.2f}x, least {min(speeds):.2f}x, "
        f"memory at most {memory:.2f}x" + (f"; misses {', '.join(missed)}" if missed else "")
    )
    return not missed


def main(words: list[str]) -> bool:
    args = parse_arguments(words)
    os.environ.update(ISAS.get(args.isa, {}), KILN=args.kiln)
    by_folder = defaultdict(list)
    for path in chosen_workloads(args):
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = score(args, path, Path(folder))
            except Exception as error:  # one workload's failure must not hide the others' results
                result = Score(0, math.inf, f"failed: {error!r}")
        by_folder[path.resolve().parent.name].append(result)
        print(f"{path.stem:14} {result.line}", flush=True)
    verdicts = [summarize(args, name, scores) for name, scores in by_folder.items()]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)

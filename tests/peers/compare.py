#!/usr/bin/env python3
"""Holds kiln against PyTorch on the same workloads, through kiln's command line alone.

parity  same weights and batches in, same weights out; then the ONNX export in ONNX Runtime
speed   time per training step and peak memory, against PyTorch's fastest mode
"""

import argparse
import math
import os
import sys
import tempfile
from pathlib import Path

from parity import WORKLOADS, parity
from speed import MODES, speed


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("check", choices=["parity", "speed"])
    parser.add_argument("kiln")
    parser.add_argument("workloads", type=Path, nargs="*", help="speed leaves out workloads/odd")
    parser.add_argument("--modes", default=",".join(MODES), help="PyTorch modes to try")
    parser.add_argument("--each", type=float, default=1, help="least speed ratio on any workload")
    parser.add_argument("--mean", type=float, default=1, help="least geometric mean of the ratios")
    return parser.parse_args()


def score(args: argparse.Namespace, path: Path) -> tuple[float, str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            if args.check == "parity":
                return parity(path, Path(folder))
            return speed(path, Path(folder), args.modes.split(","))
        except Exception as error:  # one workload's failure must not hide the others' results
            return 0, f"{path.stem:14} failed: {error!r}"


def main() -> bool:
    args = parse_arguments()
    os.environ["KILN"] = args.kiln
    usual = [path for path in WORKLOADS if args.check == "parity" or path.parent.name != "odd"]
    results = []
    for path in args.workloads or usual:
        result, line = score(args, path)
        results.append(result)
        print(line, flush=True)
    if args.check == "parity":
        print(f"{sum(results)} passed, {len(results) - sum(results)} failed")
        return all(results)
    mean = math.prod(results) ** (1 / len(results))
    print(f"against PyTorch: geometric mean {mean:.2f}x, least {min(results):.2f}x")
    return mean >= args.mean and min(results) >= args.each


if __name__ == "__main__":
    sys.exit(0 if main() else 1)

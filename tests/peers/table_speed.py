"""Times the loading of a large table in kiln and in pandas.

kiln's time is that of the whole command `kiln data inspect`, which also splits the rows, fits the
encodings and applies them. pandas's is that of its read_* call alone, in a warm process.
"""

import argparse
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

KILN = os.environ.get("KILN", str(Path(__file__).parents[2] / "build/kiln"))


def make_table(rows: int, decimals: int | None) -> pd.DataFrame:
    random = np.random.default_rng(0)
    numbers = {f"x{i}": random.normal(0, 10**i, rows) for i in range(6)}
    frame = pd.DataFrame(numbers | {"count": random.integers(0, 5000, rows)})
    frame.loc[::100, "x3"] = np.nan
    frame["town"] = random.choice([f"town {i}" for i in range(50)], rows)
    frame["kind"] = random.choice(["flat", "house", "barn"], rows)
    frame["price"] = random.uniform(1e4, 5e5, rows)
    return frame if decimals is None else frame.round(decimals)


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def timed(work: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    work()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def compare(path: Path, read: Callable[[Path], object], repeats: int) -> None:
    command = [KILN, "data", "inspect", str(path), "dataset.target=price"]
    works = [lambda: subprocess.run(command, check=True, capture_output=True), lambda: read(path)]
    ours, theirs = np.min([[timed(work) for work in works] for _ in range(repeats)], axis=0)
    figures = "".join(f"{seconds:10.2f}" for seconds in (ours[0], theirs[0], ours[1], theirs[1]))
    print(f"{path.name:14}{path.stat().st_size / 1e6:6.0f}{figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--sheet-rows", type=int, default=50_000, help="pandas is slow at xlsx")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, help="keeps the files for another run")
    options = parser.parse_args()
    short, long = make_table(options.rows, 2), make_table(options.rows, None)
    cases = {
        "short.csv": (lambda path: short.to_csv(path, index=False), pd.read_csv),
        "long.csv": (lambda path: long.to_csv(path, index=False), pd.read_csv),
        "rows.jsonl": (
            lambda path: short.to_json(path, orient="records", lines=True),
            lambda path: pd.read_json(path, lines=True),
        ),
        "rows.parquet": (long.to_parquet, pd.read_parquet),
        "sheet.xlsx": (
            lambda path: short[: options.sheet_rows].to_excel(path, index=False),
            pd.read_excel,
        ),
    }
    print(f"{options.rows:,} rows of 10 columns ({options.sheet_rows:,} in xlsx), in seconds")
    headings = "".join(f"{word:>10}" for word in ("kiln", "pandas", "kiln CPU", "its CPU"))
    print(f"{'file':14}{'MB':>6}{headings}")
    with tempfile.TemporaryDirectory() as temporary:
        for name, (write, read) in cases.items():
            path = (options.folder or Path(temporary)) / name
            if not path.exists():
                write(path)
            compare(path, read, options.repeats)


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Times `kiln config` beside a Hydra app's `--cfg job --resolve`, start-up included."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIGS = Path(__file__).resolve().parents[2] / "configs"
EXPERIMENT = """
defaults:
  - /default
  - /dataset: fashion_mnist
  - /model: resnet18
  - /loss: cross_entropy
  - /optimizer: adamw
  - /scheduler: cosine_annealing
  - /callback@callbacks: default
  - _self_
experiment_name: lr-${lr}
"""
APP = "import hydra\nhydra.main(None, version_base='1.3')(lambda config: None)()\n"
OVERRIDES = ["optimizer=sgd", "lr=0.1"]


def median_ms(command: list[str], folder: str, runs: int) -> float:
    times = []
    for _ in range(runs):
        began = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1e3


def main(kiln: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mine.yaml").write_text(EXPERIMENT)
        Path(folder, "app.py").write_text(APP)
        config = [str(Path(kiln).resolve()), "config", "--resolve", "--config-dir", str(CONFIGS)]
        hydra = [sys.executable, "app.py", "--cfg", "job", "--resolve", "--config-path", folder]
        hydra += ["--config-dir", str(CONFIGS), "--config-name", "mine"]
        ours = median_ms([*config, "mine.yaml", *OVERRIDES], folder, 50)
        theirs = median_ms([*hydra, *OVERRIDES], folder, 7)
    print(f"kiln config {ours:.1f} ms | Hydra {theirs:.0f} ms | {theirs / ours:.0f}x")


if __name__ == "__main__":
    main(sys.argv[1])

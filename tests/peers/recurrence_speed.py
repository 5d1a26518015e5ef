"""Times a training step of an LSTM and a GRU in kiln and in PyTorch, on one thread.

usage: KILN=build/kiln python tests/peers/recurrence_speed.py
"""

import tempfile
import time
from pathlib import Path

import torch

from harness import Experiment

SIZES = [(32, 96, 32), (64, 96, 128), (32, 64, 512)]  # batch, time, hidden size
STEPS = 12


def main() -> None:
    torch.set_num_threads(1)
    print("cell  batch time width   kiln ms  PyTorch ms")
    for cell in ("lstm", "gru"):
        for batch, length, width in SIZES:
            model = {cell: {"hidden_size": width, "return_sequences": False}}
            config = {"task": "regression", "model": model, "batch_size": batch, "threads": 1}
            work = Experiment(config, torch.randn(batch, length, 8), torch.randn(batch, width))
            with tempfile.TemporaryDirectory() as folder:
                run = work.train(Path(folder), optimizer="sgd", max_steps=STEPS)
                ours = batch / max(run.logged("samples_per_sec"))
            optimizer, times = torch.optim.SGD(work.model.parameters(), 1e-3), []
            for _ in range(STEPS):
                began = time.perf_counter()
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(work.model(work.inputs), work.targets).backward()
                optimizer.step()
                times.append(time.perf_counter() - began)
            print(f"{cell:5} {batch:5} {length:4} {width:5} {1e3 * ours:9.1f}", end="")
            print(f" {1e3 * min(times):11.1f}")


if __name__ == "__main__":
    main()

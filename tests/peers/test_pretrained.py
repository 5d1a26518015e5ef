"""What happens to published weights on their way in. tests/long has the real models."""

from pathlib import Path

import pytest
import torch
import torch.nn.functional as F

from harness import Experiment, relative_error


@pytest.mark.parametrize("grid", [(3, 3), (8, 8), (2, 11)])
def test_positions_are_interpolated_as_pytorch_does(grid: tuple[int, int], tmp_path: Path) -> None:
    model = {"vit": dict(patch_size=2, num_layers=1, num_heads=2, hidden_dim=6, num_classes=3)}
    config = {"task": "regression", "model": model, "batch_size": 2}
    work = Experiment(config, torch.randn(2, 3, 10, 10), torch.randn(2, 3))
    work.inputs = torch.randn(2, 3, 2 * grid[0], 2 * grid[1])
    run = work.train(tmp_path, optimizer="sgd", lr=0, max_steps=1)

    token, patches = work.model.encoder.pos_embedding.split([1, 25], dim=1)
    patches = F.interpolate(patches.mT.unflatten(2, (5, 5)), grid, mode="bicubic")
    want = torch.cat([token, patches.flatten(2).mT], dim=1)
    assert relative_error(run.tensors()["encoder.pos_embedding"], want) < 1e-5

"""Whole models against PyTorch and ONNX Runtime."""

from pathlib import Path

import pytest

from parity import WORKLOADS, parity


@pytest.mark.parametrize("path", WORKLOADS, ids=lambda path: path.stem)
def test_a_workload_trains_and_exports_as_its_twin(path: Path, tmp_path: Path) -> None:
    passed, line = parity(path, tmp_path)
    assert passed, line

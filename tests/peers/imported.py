"""Exports PyTorch modules to ONNX, and runs such files in kiln and in ONNX Runtime."""

import os
import re
import subprocess
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from harness import kiln_path

Arrays = dict[str, Any]


def export(model: nn.Module, inputs: dict[str, Tensor], path: Path, **options: Any) -> Path:
    """By the tracing exporter and with a dynamic batch, unless the options say otherwise."""
    if options.setdefault("dynamo", False):
        options.setdefault("dynamic_shapes", [{0: "batch"} for _ in inputs])
    else:
        options.setdefault("dynamic_axes", {name: {0: "batch"} for name in inputs})
    with warnings.catch_warnings(action="ignore"):
        examples = tuple(inputs.values())
        torch.onnx.export(model, examples, path, input_names=list(inputs), verbose=False, **options)
    return path


def predict(path: Path, inputs: Arrays, folder: Path) -> subprocess.CompletedProcess[str]:
    """Leaves the outputs in y.npz, and the compiler's graphs on the standard error."""
    np.savez(folder / "x.npz", **{name: np.asarray(x) for name, x in inputs.items()})
    command = [kiln_path(), "predict", path, folder / "x.npz", "-o", folder / "y.npz"]
    environment = os.environ | {"KILN_DUMP_PASSES": "1"}
    return subprocess.run(command, capture_output=True, text=True, env=environment)


def in_runtime(path: Path, inputs: Arrays) -> Arrays:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    values = session.run(None, {name: np.asarray(x) for name, x in inputs.items()})
    return {output.name: x for output, x in zip(session.get_outputs(), values, strict=True)}


def compare(path: Path, inputs: Arrays, folder: Path) -> tuple[float, Counter[str]]:
    """The largest error, as a share of an output's norm, and the ops that kiln made of the file."""
    done = predict(path, inputs, folder)
    assert done.returncode == 0, done.stderr[-1500:]
    got, errors = np.load(folder / "y.npz"), []
    for name, want in in_runtime(path, inputs).items():
        assert (got[name].shape, got[name].dtype) == (want.shape, want.dtype), name
        exact = want.astype(float)
        errors.append(np.linalg.norm(got[name] - exact) / np.linalg.norm(exact))
    first_graph = done.stderr.split(" <- %")[0]
    return float(np.max(errors)), Counter(re.findall(r"%\d+ = (\w+)", first_graph))

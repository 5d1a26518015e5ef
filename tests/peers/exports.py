"""Exports with a chosen verifier, and opens the files in ONNX Runtime."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from harness import kiln_path

LIBRARY = max(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
RUNTIME, IMPORTER = "ONNX Runtime", "kiln's importer"


def export(*arguments: object, verifier: str = RUNTIME, status: int = 0) -> str:
    """Returns the messages of `kiln export onnx`."""
    library = str(LIBRARY) if verifier == RUNTIME else "none"
    done = subprocess.run(
        [kiln_path(), "export", "onnx", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"KILN_ONNXRUNTIME": library},
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def differences(messages: str, verifier: str = RUNTIME) -> list[float]:
    """The one that kiln found for each file."""
    found = re.findall(rf"verified with {verifier}.* by (\S+) of the norm", messages)
    assert len(found) == messages.count("wrote ") and "left out" not in messages, messages
    return [float(text) for text in found]


def open_file(path: Path | str) -> onnxruntime.InferenceSession:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def answer(path: Path | str, *inputs: np.ndarray) -> np.ndarray:
    """The first output."""
    session = open_file(path)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))[0]


def ports(path: Path | str) -> dict[str, list[int | str]]:
    session = open_file(path)
    return {port.name: port.shape for port in session.get_inputs() + session.get_outputs()}


def distance(got: np.ndarray, want: np.ndarray) -> float:
    assert got.shape == want.shape
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))

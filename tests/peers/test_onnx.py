"""Each op's ONNX form, in ONNX Runtime, against kiln's reference back end."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

from harness import kiln_path


def check(model: Path) -> None:
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    answers = sorted(model.parent.glob(f"{model.stem}.*.safetensors"))
    assert len(answers) == 3
    for path in answers:
        arrays = load_file(path)
        x, want = (
            a.astype(np.int64) if a.dtype == np.int32 else a
            for a in (arrays["input"], arrays["pred"])
        )
        (got,) = session.run(["pred"], {"input": x})
        assert (got.dtype, got.shape) == (want.dtype, want.shape), path.name
        assert np.linalg.norm(got - want) <= 1e-5 * np.linalg.norm(want), path.name


def test_onnx_runtime_gives_the_reference_answer_for_every_op(tmp_path: Path) -> None:
    subprocess.run([Path(kiln_path()).parent / "tests/export_ops", tmp_path], check=True)
    models = sorted(tmp_path.glob("*.onnx"))
    assert [path.name for path in tmp_path.glob("*.data")] == ["side_file.onnx.data"]
    failures = []
    for model in models:
        try:
            check(model)
        except Exception as error:
            failures.append(f"{model.stem}: {error}")
    assert not failures, "\n".join(failures)

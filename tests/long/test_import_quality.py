"""Runs the ONNX project's own tests, as Debian's libonnx-testdata has them, through kiln."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from imported import predict

DATA = Path("/usr/share/libonnx-testdata/data")
REFUSAL = re.compile(r"does not import: (.*)|(does not import the type \w+)|(in training mode)")

# These expect the corners of a length that is not yet rounded, unlike PyTorch and ONNX Runtime.
DISPUTED = {f"test_resize_downsample_scales_{mode}_align_corners" for mode in ("linear", "cubic")}


def arrays(folder, kind, declared):
    files = (folder / f"{kind}_{i}.pb" for i in range(len(declared)))
    return {
        info.name: numpy_helper.to_array(onnx.load_tensor(file))
        for info, file in zip(declared, files, strict=True)
    }


def outcome(case, scratch):
    """The word passed, or what it was refused for."""
    graph = onnx.load(case / "model.onnx").graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = [info for info in graph.input if info.name not in stored]
    types = {info.type.tensor_type.elem_type for info in inputs}
    numeric = not types & {onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING}
    for folder in sorted(case.glob("test_data_set_*")):
        given = arrays(folder, "input", inputs) if numeric else {}
        done = predict(case / "model.onnx", given or {"unused": 0}, scratch)
        if done.returncode == 3 and (refusal := REFUSAL.search(done.stderr)):
            return refusal[refusal.lastindex]
        expected = arrays(folder, "output", graph.output) if done.returncode < 2 else {}
        if not all(np.isfinite(want).all() for want in expected.values()):
            assert "is not finite" in done.stderr
            return "an output that is meant to be NaN"
        assert done.returncode == 0, done.stderr[done.stderr.find("error") :][:300]
        got = np.load(scratch / "y.npz")
        for name, want in expected.items():
            assert (got[name].shape, got[name].dtype) == (want.shape, want.dtype)
            np.testing.assert_allclose(got[name].astype(float), want, rtol=1e-3, atol=1e-5)
    return "passed"


def test_onnxs_own_tests_pass_or_are_refused_by_name(tmp_path):
    outcomes, failures = Counter(), {}
    for model in sorted(DATA.glob("*/*/model.onnx")):
        if model.parent.name in DISPUTED:
            continue
        try:
            outcomes[outcome(model.parent, tmp_path)] += 1
        except AssertionError as error:
            failures[model.parent.name] = " ".join(str(error).split())[:300]
    passed = outcomes.pop("passed")
    print(f"\n{passed} passed, {outcomes.total()} were refused, {len(failures)} failed")
    print("refused:", *sorted({name for names in outcomes for name in names.split(", ")}), sep="; ")
    assert not failures, "\n".join(f"{name}: {text}" for name, text in failures.items())
    assert passed >= 700

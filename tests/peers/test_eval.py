"""`${eval:...}` against Python, on random expressions."""

import json
import math
import random

import pytest

from harness import kiln

ATOMS = ["0", "1", "2", "3", "7", "-5", "256", "0.5", "2.5", "1e-3", "-0.75", "True", "[1, 2.5][1]"]
OPERATORS = ["+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", "and", "or"]
FORMS = ["({})", "-{}", "(not {})", "({} if {} else {})", "min({}, {})", "max([{}, {}])", "abs({})"]
FORMS += ["int({})", "float({})", "round({})", "round({}, 2)", "math.ceil({})", "math.sqrt({})"]
FORMS += ["{} ** 3", "{} ** -2", "(abs({}) ** 0.5)"]


def expression(rng, depth):
    if depth == 0:
        return rng.choice(ATOMS)
    form = rng.choice(FORMS) if rng.random() < 0.4 else f"{{}} {rng.choice(OPERATORS)} {{}}"
    return form.format(*(expression(rng, rng.randrange(depth)) for _ in range(form.count("{}"))))


def resolved(folder, texts):
    config = {"values": [f"${{eval:'{text}'}}" for text in texts]}
    (folder / "c.yaml").write_text(json.dumps(config))
    options = ["--config-dir", folder, "--config-name", "c", "--resolve", "--json"]
    return json.loads(kiln("config", *options))["values"]


def test_an_expression_has_the_value_that_python_gives_or_fails_as_it_does(tmp_path):
    rng = random.Random(0)
    values, failures = {}, []
    for text in (expression(rng, 4) for _ in range(3000)):
        # Powers of powers leave 64 bits, where kiln stops, and can keep Python busy for hours.
        if text.count("**") > 1:
            continue
        try:
            value = eval(text, {"math": math})
        except (ArithmeticError, TypeError, ValueError):
            failures.append(text)
            continue
        if abs(value) < 2**63:
            values[text] = repr(value)
    assert len(values) > 2000 and len(failures) > 20
    assert dict(zip(values, map(repr, resolved(tmp_path, values)), strict=True)) == values
    for text in failures:
        with pytest.raises(RuntimeError, match="exit 2"):
            resolved(tmp_path, [text])

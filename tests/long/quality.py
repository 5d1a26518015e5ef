"""What the tests of whole experiments share."""

import json
import os
from pathlib import Path

import pytest

from harness import kiln


def data(name):
    path = Path(os.environ.get("QUALITY_DATA", "."), name)
    if not path.exists():
        pytest.skip(f"QUALITY_DATA holds no {name}")
    return path.resolve()


def train(folder, experiment, *overrides):
    summary = json.loads(kiln("train", experiment, f"run_dir={folder}", *overrides, "--json"))
    return summary["final"] | summary["test"]

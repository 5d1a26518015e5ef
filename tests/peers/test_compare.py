"""The verdicts of compare.py, on made-up measurements."""

import os
from pathlib import Path

import pytest

import compare
from speed import Score


def made_up_speed(path: Path, folder: Path, modes: list[str]) -> Score:
    return Score(1.2, 0.6, "") if path.parent.name == "uneven" else Score(3, 0.2, "")


@pytest.mark.parametrize(
    ("options", "missed"),
    [
        ("--each 1.1 --mean 1.1 --memory 0.6", None),
        ("--each 1.3", "--each 1.3"),
        ("--mean 1.5", "--mean 1.5"),  # which all ten together would meet
        ("--memory 0.5", "--memory 0.5"),
    ],
)
def test_each_folder_is_held_to_the_thresholds(
    options: str,
    missed: str | None,
    monkeypatch: pytest.MonkeyPatch,
    capsys: pytest.CaptureFixture[str],
) -> None:
    monkeypatch.setattr(compare, "speed", made_up_speed)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    assert compare.main(["speed", "kiln", *options.split()]) == (not missed)
    six, uneven = capsys.readouterr().out.splitlines()[-2:]
    assert six == "workloads: geometric mean 3.00x, least 3.00x, memory at most 0.20x"
    assert uneven.endswith(f"misses {missed}" if missed else "0.60x")

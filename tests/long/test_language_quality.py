"""Trains the shipped language experiments, to the figures in docs/experiments.md.

QUALITY_DATA names a folder with tiny_shakespeare.txt and gsm8k/, which that page describes.
"""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Run, kiln, kiln_path
from quality import data, train

MANUAL = Path(__file__).parents[2] / "docs/language.md"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """pytest would keep these gigabytes."""
    monkeypatch.setenv("KILN_DATA", str(tmp_path / "cache"))
    yield
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("options, most", [([], 1.8), (["optimizer=muon", "lr=0.01"], 1.65)])
def test_shakespeare_beats_nanogpt(tmp_path, options, most):
    plays = f"dataset.path={data('tiny_shakespeare.txt')}"
    loss = train(tmp_path / "run", "autoregressive/shakespeare_char", plays, *options)["val/loss"]
    print(f"{options}: {loss:.3f}")
    assert loss < most


def test_the_manuals_commands_give_a_model_that_answers_as_taught_and_stops(tmp_path, monkeypatch):
    (tmp_path / "book.txt").symlink_to(data("tiny_shakespeare.txt"))
    (tmp_path / "talks.jsonl").symlink_to(data("gsm8k/train.jsonl"))
    unseen = data("gsm8k/test.jsonl").read_text().splitlines()[:100]
    questions = [json.loads(line)["question"] for line in unseen]
    (tmp_path / "prompts.txt").write_text("\n".join(questions))
    monkeypatch.chdir(tmp_path)
    commands = MANUAL.read_text().split("```sh\n")[1].split("```")[0]
    subprocess.run(["sh", "-ec", re.sub("(?m)^kiln", kiln_path(), commands)], check=True)
    lines = kiln("generate", "latest", "--chat", "--prompts=prompts.txt", "--json")
    answers = map(json.loads, lines.split("\n")[:-1])
    right = sum(
        answer["finish_reason"] == "stop" and bool(re.search(r"\n#### [\d,.]+$", answer["text"]))
        for answer in answers
    )
    print(f"{right} of 100 answers end in the taught way")
    assert right >= 80


def test_a_gigabyte_is_prepared_in_little_memory_and_resumes_exactly(tmp_path):
    plays = data("tiny_shakespeare.txt").read_text()
    with (tmp_path / "large.txt").open("w") as file:
        while file.tell() < 10**9:
            file.write(re.sub("[aeiou]", f"\\g<0>{file.tell() % 997}", plays, count=2000))
    recipe = ["nanochat/pretrain", "size=tiny", f"dataset.path={tmp_path / 'large.txt'}"]
    timed = ["/usr/bin/time", "-f%M %e", kiln_path(), "data", "prepare", *recipe]
    said = subprocess.run(timed, capture_output=True, text=True, check=True)
    kibibytes, seconds = map(float, said.stderr.split()[-2:])
    print(f"{said.stdout}{kibibytes / 1024:.0f} MiB, {seconds:.0f} s")
    assert kibibytes * 1024 < 500e6

    whole, parts = Run(tmp_path / "whole"), Run(tmp_path / "parts")
    recipe += ["max_steps=30", "dataset.val_fraction=1e-5"]
    kiln("train", *recipe, f"run_dir={whole.folder}")
    with pytest.raises(RuntimeError, match="exit 75"):
        kiln("train", *recipe, f"run_dir={parts.folder}", "max_wall_time_sec=0.5")
    kiln("train", f"--resume={parts.folder}", "max_wall_time_sec=null")
    want = whole.tensors()
    assert all(tensor.equal(want[name]) for name, tensor in parts.tensors().items())
    assert parts.logged("val/loss") == whole.logged("val/loss")

"""The W&B logger, kiln sync and backups in W&B, beside the real client on a loopback server."""

import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml

from harness import kiln_path
from wandb_server import ENTITY, KEY, Json, Request, Run, Server

EXPERIMENT = {
    "dataset": {"arrays": {"train": "data.npz", "val": "data.npz", "test": "data.npz"}},
    "model": {"sequential": {"layers": ["flatten", {"linear": {"out_features": 6}}, "linear"]}},
    "loggers": {"tensorboard": None, "report": None},
    "callbacks": {"checkpoint": {"every_steps": 4}, "mistakes": None},
    "batch_size": 4,
    "max_steps": 12,
    "log_interval": 1,
    "validation_interval": 2,
    "threads": 1,
}
TRAIN = ("train", "tiny.yaml", "run_dir=run", "logger=wandb")
POINTS = "callbacks.observe={weights: '1', tensors: pred, statistics: [norm, histogram, points]}"
# Holds the run in its eighth step, four after a checkpoint, until there is a file named go.
HOLD = (
    "callbacks.command={events: [step_end], every_steps: 8, "
    "command: 'touch held; until [ -e go ]; do sleep 0.01; done'}"
)
BACKUP = f"wandb://{ENTITY}/vault"
STEPS = list(range(1, 13))


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch) -> Iterator[Server]:
    server = Server()
    for name in list(os.environ):
        if re.fullmatch("WANDB_.*|NETRC|XDG_(CONFIG|CACHE|DATA)_HOME|.*_PROXY", name.upper()):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WANDB_BASE_URL", server.url)
    monkeypatch.setenv("WANDB_API_KEY", KEY)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    inputs = np.random.default_rng(0).integers(0, 256, (24, 1, 8, 8), np.uint8)
    np.savez("data.npz", input=inputs, target=np.arange(24) % 3)
    Path("tiny.yaml").write_text(yaml.safe_dump(EXPERIMENT))
    yield server
    server.close()
    assert not server.complaints


def kiln(*arguments: str, code: int = 0, **variables: str) -> str:
    """Returns the command's messages."""
    done = subprocess.run(
        [kiln_path(), *arguments],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=50,
        env=os.environ | variables,
    )
    assert done.returncode == code, done.stderr
    return done.stderr


@contextmanager
def held(*overrides: str) -> Iterator[subprocess.Popen]:
    """A trainer in its eighth step, which is killed afterwards unless it has ended."""
    command = [kiln_path(), *TRAIN, HOLD, *overrides]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as trainer:
        try:
            while not Path("held").exists():
                assert trainer.poll() is None
                time.sleep(0.01)
            yield trainer
        finally:
            trainer.kill()
            Path("go").touch()


def the_run(server: Server, project: str = "kiln") -> Run:
    (run,) = (run for run in server.runs.values() if run.project == project)
    return run


def steps(run: Run) -> list[int]:
    return [line["step"] for line in run.history]


def await_step(server: Server, step: int) -> None:
    server.wait_until(lambda: any(step in steps(run) for run in server.runs.values()))


def assert_is_whole(run: Run, folder: str = "run") -> None:
    rows = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    assert [(line["step"], line["train/loss"]) for line in run.history] == [
        (row["step"], row["train/loss"]) for row in rows
    ]
    assert [line["_step"] for line in run.history] == list(range(len(run.history)))
    assert run.exit_codes[-1] == 0 and "test/loss" in run.summary
    for media in (v for line in run.history for v in line.values() if isinstance(v, dict)):
        if "path" in media:
            assert hashlib.sha256(run.files[media["path"]]).hexdigest() == media["sha256"]
            assert media["path"] in run.uploaded


def assert_key_is_not_in(folder: str) -> None:
    files = [file for file in Path(folder).rglob("*") if file.is_file()]
    assert files and not [file for file in files if KEY.encode() in file.read_bytes()]


def normalised(run: Run, line: Json) -> Json:
    """Without the clock; a cloud's file by its points, since Python spells numbers otherwise."""
    line = {key: value for key, value in line.items() if not re.match("_(time|run|wandb)", key)}
    for key, value in line.items():
        kind = isinstance(value, dict) and value["_type"]
        if kind == "histogram":
            line[key] = value | {"bins": np.round(value["bins"], 9).tolist()}
        elif kind:
            content = run.files[value["path"]]
            assert value["path"] in run.uploaded and value["size"] == len(content)
            assert value["sha256"] == hashlib.sha256(content).hexdigest()
            if kind == "object3D-file":
                path = value["path"].replace(value["sha256"][:20], "HASH")
                line[key] = value | {"path": path, "sha256": json.loads(content), "size": 0}
        elif value != value:
            line[key] = "not a number"
    return line


def settings(config: Json) -> Json:
    """Without `_wandb`, and without the empty mappings, which the real client leaves out."""
    inner = {k: settings(v) if isinstance(v, dict) else v for k, v in config.items()}
    return {key: value for key, value in inner.items() if value != {} and key != "_wandb"}


def axes(run: Run) -> Json:
    metrics = run.config["_wandb"]["m"]
    return {m["1"]: metrics[m["5"] - 1]["1"] for m in metrics if "1" in m and "5" in m}


def words(requests: list[Request]) -> set[tuple[str, str]]:
    """The fields, arguments and types that GraphQL requests name."""
    queries = {(r.kind, re.sub(r"\$\w+", "", r.query)) for r in requests}
    return {(kind, word) for kind, query in queries for word in re.findall(r"\w+", query)}


def real_client(*arguments: str) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def test_kiln_and_the_real_client_send_the_same_run(server):
    labels = {"project": "birds", "name": "é 1", "group": "g", "tags": ["a", "b"], "notes": "n"}
    overrides = [f"loggers.wandb.{key}={value!r}" for key, value in labels.items()]
    decoder = "{linear: {out_features: 64}}, {unflatten: {dim: 1, unflattened_size: [1, 8, 8]}}"
    model = f"model.layers=[flatten, {{linear: {{out_features: 6}}}}, {decoder}]"
    pictures = ("task=autoencoder", model, "callback=samples", "max_steps=6")
    flat = POINTS.replace("pred", "'1'")
    kiln(*TRAIN, *overrides, *pictures, flat, "loggers.wandb.mode=offline")
    Path("run/samples/words.txt").write_text("<b>é</b> & null, NaN\n")
    with open("run/records.jsonl", "a") as records:
        text = {"kind": "text", "key": "samples/text", "file": "samples/words.txt"}
        print(json.dumps({"step": 6, "epoch": 1, "time": 0.0, **text}), file=records)
    rows = Path("run/metrics.jsonl")
    rows.write_text(re.sub('"train/loss":[^,]+', '"train/loss":null', rows.read_text(), count=1))
    kiln("sync", "run")
    ours, asked = the_run(server, "birds"), server.requests[:]

    twin = str(Path(__file__).with_name("wandb_twin.py"))
    real_client(twin, "run", json.dumps(labels | {"id": "twin", "resume": "allow"}))
    theirs = server.runs[ENTITY, "birds", "twin"]
    kinds = {v["_type"] for v in ours.history[-1].values() if isinstance(v, dict)}
    assert kinds == {"histogram", "image-file", "html-file", "object3D-file"}
    assert [normalised(ours, line) for line in ours.history] == [
        normalised(theirs, line) for line in theirs.history
    ]
    assert set(ours.history[0]) == set(theirs.history[0])
    assert normalised(ours, ours.summary) == normalised(theirs, theirs.summary)
    assert settings(ours.config) == settings(theirs.config)
    assert axes(ours) == axes(theirs)
    for key in ("project", "displayName", "groupName", "tags", "notes"):
        assert ours.fields[key] == theirs.fields[key]
    assert ours.exit_codes == theirs.exit_codes == [0]
    assert words(asked) <= words(server.requests[len(asked) :])
    gauges = {key for line in theirs.lines("events.jsonl") for key in line}
    assert {"system.proc.memory.rssMB"} <= set(ours.lines("events.jsonl")[0]) <= gauges


def test_a_run_is_sent_while_it_trains_and_its_key_is_saved_nowhere(server):
    with held(POINTS) as trainer:
        await_step(server, 6)
        assert "in use by another trainer" in kiln("sync", "run", code=2)
        Path("go").touch()
        messages = trainer.communicate()[1]
    run = the_run(server)
    assert_is_whole(run)
    assert messages.count(f"{server.url}/{ENTITY}/kiln/runs/{run.name}") == 1
    assert "warning" not in messages and "kiln sync" not in messages
    assert run.fields["displayName"] == "tiny/run" and axes(run)["val/loss"] == "step"
    assert_key_is_not_in("run")
    assert "0 new rows" in kiln("sync", "run")
    assert_is_whole(run)


@pytest.mark.parametrize("has_marks", [True, False])
def test_the_steps_that_a_killed_run_repeats_are_not_doubled(server, has_marks):
    with held(POINTS):
        await_step(server, 6)
    if not has_marks:
        Path("run/wandb.json").write_text(json.dumps({"id": the_run(server).name}))
    kiln("train", "--resume=run", "max_wall_time_sec=1e-9", code=75)
    run = the_run(server)
    assert run.exit_codes == [75] and run.is_preempting
    kiln("train", "--resume=run", "max_wall_time_sec=null")
    assert_is_whole(run)


@pytest.mark.parametrize(("change", "last"), [("optimizer.lr=0.1", 12), ("max_steps=5", 5)])
def test_the_steps_that_come_out_otherwise_are_sent_again(server, change, last):
    with held():
        await_step(server, 6)
    before = steps(the_run(server))
    kiln("train", "--resume=run", change)
    assert steps(the_run(server)) == before + list(range(5, last + 1))


def test_a_branch_is_a_run_of_its_own_with_the_whole_history(server):
    kiln(*TRAIN)
    kiln("train", "--resume=run/checkpoints/step-8.ckpt", "run_dir=branch", "optimizer.lr=0.1")
    first, second = server.runs.values()
    assert_is_whole(first)
    assert_is_whole(second, "branch")


@pytest.mark.parametrize("fault", [500, 429, "drop", "drop reply", "hang"])
def test_a_failure_of_any_request_loses_no_row(server, fault, monkeypatch):
    monkeypatch.setenv("WANDB_HTTP_TIMEOUT", "1")
    seen = Counter()

    def fail_once(request: Request):
        kind = request.kind
        if kind == "file_stream":
            kind = "rows" if "wandb-history.jsonl" in request.body.get("files", {}) else "other"
        seen[kind] += 1
        kinds = ["rows"] if fault == "hang" else ["upsertBucket", "upload", "rows"]
        return fault if seen[kind] == 1 and kind in kinds else None

    server.fault = fail_once
    assert "kiln sync" not in kiln(*TRAIN, POINTS)
    assert seen["rows"]
    assert_is_whole(the_run(server))


def test_samples_that_have_arrived_are_not_uploaded_again(server):
    kiln(*TRAIN, POINTS, WANDB_MODE="offline")
    uploads = []

    def fail_each_fifth(request: Request):
        if request.kind == "upload":
            uploads.append(request.path)
            return 500 if len(uploads) % 5 == 0 else None

    server.fault = fail_each_fifth
    kiln("sync", "run")
    assert len(uploads) == len(STEPS) + 2
    assert_is_whole(the_run(server))


def test_no_request_comes_before_the_time_that_retry_after_names(server):
    times = []

    def limit(request: Request):
        times.append(time.monotonic())
        return (429, {"Retry-After": "1"}, b"") if len(times) == 1 else None

    server.fault = limit
    kiln(*TRAIN)
    assert times[1] - times[0] >= 1
    assert_is_whole(the_run(server))


@pytest.mark.parametrize("fault", [503, "hang", (200, {}, b"<html>")])
def test_a_run_outlasts_an_outage_and_sync_sends_the_rest(server, fault):
    server.fault = lambda request: fault
    messages = kiln(*TRAIN, "loggers.wandb.final_wait_sec=0.4")
    assert "`kiln sync run` sends the rest" in messages and messages.count("warning") <= 2
    kiln("sync", "run", code=1, KILN_RETRIES="0", WANDB_HTTP_TIMEOUT="1")
    server.fault = lambda request: None
    assert "12 new rows" in kiln("sync", "run")
    assert_is_whole(the_run(server))


def test_a_sweep_waits_out_an_outage_once_and_sync_finds_it_in_any_folder(server):
    server.fault = lambda request: 503
    waits = "loggers.wandb.final_wait_sec=0.2,1000"
    messages = kiln("train", "tiny.yaml", "logger=wandb", "-m", waits, "run_dir=deep/down/sweep")
    assert messages.count("sends the rest") == 2
    server.fault = lambda request: None
    assert kiln("sync", "deep", WANDB_API_KEY=f" {KEY}\r\n").count("12 new rows") == 2


def test_a_signal_does_not_wait_for_a_server_that_hangs(server):
    server.fault = lambda request: "hang" if len(server.requests) == 1 else 401
    with held("loggers.wandb.final_wait_sec=1000", "max_steps=1000000") as trainer:
        server.wait_until(lambda: server.requests)
        trainer.send_signal(signal.SIGTERM)
        Path("go").touch()
        assert "kiln sync run" in trainer.communicate(timeout=30)[1]
        assert trainer.returncode == 75


def test_a_failed_run_has_its_exit_code(server):
    kiln(*TRAIN, "lr=1e30", "optimizer=sgd", code=1)
    assert the_run(server).exit_codes == [1]


@pytest.mark.parametrize(
    ("variables", "fault", "advice"),
    [
        ({"WANDB_API_KEY": ""}, None, "set WANDB_API_KEY"),
        ({"WANDB_PROJECT": "a/b"}, None, "a team goes in WANDB_ENTITY"),
        ({"WANDB_TAGS": "a" * 65}, None, "WANDB_TAGS: W&B takes"),
        ({"WANDB_API_KEY": KEY + "0"}, None, "status 401: api:* is unknown"),
        ({}, (200, {}, b'{"errors": [{"message": "permission denied"}]}'), "check the entity"),
        ({}, (409, {}, b'{"errors": [{"message": "created and deleted"}]}'), "undelete"),
    ],
)
def test_a_refusal_is_warned_of_once_and_not_waited_for(server, variables, fault, advice):
    server.fault = lambda request: fault
    messages = kiln(*TRAIN, "loggers.wandb.final_wait_sec=1000", **variables)
    assert messages.count(advice) == 1 and "kiln sync run" in messages
    assert_key_is_not_in("run")
    assert advice in kiln("sync", "run", code=1, **variables)


def test_samples_that_are_refused_hold_up_no_row(server):
    server.fault = lambda request: 403 if request.kind == "upload" else None
    assert kiln(*TRAIN, POINTS).count("will lack some of the run's samples") == 1
    assert steps(the_run(server)) == STEPS


def test_the_variables_and_netrc_are_read_as_the_real_client_reads_them(server):
    machine = server.url.removeprefix("http://")
    entries = f"machine 127.0.0.1 password no\n# a note\nmachine {machine}\n  login user\n"
    Path(".netrc").write_text(f"{entries}  password {KEY}\ndefault login a password b\n")
    given = {"API_KEY": "", "PROJECT": "a b", "ENTITY": "team", "TAGS": "x,y", "NAME": "mine"}
    variables = {f"WANDB_{name}": value for name, value in given.items()}
    assert "`kiln sync run` sends the run" in kiln(*TRAIN, WANDB_MODE="offline", **variables)
    assert not server.requests
    kiln("sync", "latest", "results_dir=run", **variables)
    run = the_run(server, "a b")
    assert (run.entity, run.fields["tags"], run.fields["displayName"]) == (
        "team",
        ["x", "y"],
        "mine",
    )
    kiln("train", "--resume=run", "max_steps=14", WANDB_PROJECT="other")
    assert len(server.runs) == 1
    assert_is_whole(run)


def test_a_sweep_that_never_had_the_logger_is_sent_as_a_group(server):
    kiln("train", "tiny.yaml", "-m", "lr=0.1,0.01", "run_dir=sweep")
    assert not server.requests
    kiln("sync", "sweep", "loggers.wandb.project=x")
    for job, (run, name) in enumerate(
        zip(server.runs.values(), ["lr=0.1", "lr=0.01"], strict=True)
    ):
        assert (run.project, run.fields["groupName"], run.fields["displayName"]) == (
            ("x", "tiny/sweep", name)
        )
        assert_is_whole(run, f"sweep/{job}")
    Path("sweep/0/wandb.json").write_text("{")
    messages = kiln("sync", "sweep", code=1)
    assert "remove it" in messages and "sweep/1 is up to date" in messages
    assert len(server.runs) == 2


def test_the_run_of_someone_else_contacts_nothing_without_trust(server):
    theirs = {"XDG_STATE_HOME": os.path.abspath("theirs")}
    kiln(*TRAIN, WANDB_MODE="offline", **theirs)
    kiln("eval", "run")
    for command in (["sync", "run"], ["train", "--resume=run", "max_steps=13"]):
        assert "loggers.wandb" in kiln(*command, code=2)
    kiln("train", "--resume=run", "max_steps=13", "loggers.wandb=null")
    assert "--trust" in kiln("sync", "run", code=2)
    assert not server.requests
    kiln("sync", "run", "--trust")
    assert_is_whole(the_run(server))


def test_a_resumed_run_can_take_up_the_logger(server):
    kiln(*TRAIN[:-1], "max_wall_time_sec=1e-9", code=75)
    kiln("train", "--resume=run", "logger=wandb", "max_wall_time_sec=null")
    assert_is_whole(the_run(server))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ((*TRAIN, "loggers.wandb.project=a/b"), "loggers.wandb.project: W&B takes"),
        ((*TRAIN, "loggers.wandb.tags=['']"), "loggers.wandb.tags: W&B takes"),
        ((*TRAIN, "loggers.second=wandb"), "one W&B logger"),
        ((*TRAIN, "remote_backup.destination=wandb://lab"), "write wandb://ENTITY/PROJECT"),
        (("sync", "run", "lr=1"), "would do nothing"),
        (("sync", BACKUP), "only a run on this machine"),
    ],
)
def test_what_cannot_work_is_refused(server, command, message):
    assert message in kiln(*command, code=2)
    assert not server.requests


def test_a_run_is_restored_from_its_backup_and_continues_the_same_run(server):
    with held(f"remote_backup.destination={BACKUP}"):
        await_step(server, 6)
        server.wait_until(lambda: any("step-4" in str(r.uploaded) for r in server.runs.values()))
    shutil.rmtree("run")
    shutil.rmtree("state")
    resume = ("train", f"--resume={BACKUP}", "run_dir=restored")
    assert "--trust" in kiln(*resume, code=2)
    assert "backed up step 12" in kiln(*resume, "--trust", "remote_backup.keep=1")
    assert_is_whole(the_run(server), "restored")
    stored = {name.split("/", 2)[2]: data for name, data in the_run(server, "vault").files.items()}
    assert {name for name in stored if "ckpt" in name} == {
        "checkpoints/best.ckpt",
        "checkpoints/step-12.ckpt",
    }
    assert stored["checkpoints/step-12.ckpt"] == Path("restored/checkpoints/last.ckpt").read_bytes()
    assert not [name for name, data in stored.items() if KEY.encode() in data]
    kiln("eval", f"{BACKUP}/tiny")


def test_a_job_script_finds_its_backup_through_failures_and_damage(server):
    server.fault = lambda request: 500 if len(server.requests) in (3, 9) else None
    job = ("train", "tiny.yaml", "--resume=auto", f"remote_backup.destination={BACKUP}")
    for _ in range(2):
        kiln(*job, "max_wall_time_sec=1e-9", code=75)
    shutil.rmtree("results")
    files = the_run(server, "vault").files
    (newest,) = (name for name in files if name.endswith("step-2.ckpt"))
    damage = (200, {}, bytes(len(files[newest])))
    server.fault = lambda request: damage if request.path.endswith("step-2.ckpt?signed") else None
    messages = kiln(*job, "max_wall_time_sec=1e-9", code=75)
    assert "its MD5 is" in messages and "(step 1) in a new folder" in messages


def test_backups_ask_only_for_what_the_real_client_asks_for(server):
    kiln(*TRAIN[:-1], f"remote_backup.destination={BACKUP}", "remote_backup.keep=1")
    from wandb.apis.public import files

    known = set(re.findall(r"\w+", Path(files.__file__).read_text()))
    used = {word for kind, word in words(server.requests) if kind in ("directUrl", "deleteFiles")}
    assert "directUrl" in used and used <= known

"""Reads kiln's event files with TensorBoard's own readers."""

import html
import json
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import pytest
import tensorboard_data_server
import yaml
from tensorboard import context, plugin_util
from tensorboard.backend.event_processing import event_accumulator, plugin_event_accumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.data import grpc_provider, provider
from tensorboard.plugins.hparams import api_pb2
from tensorboard.plugins.hparams import metadata as hparams
from tensorboard.plugins.mesh import metadata as mesh
from tensorboard.util.tensor_util import make_ndarray

from harness import Run, kiln, train_config

RESIDUAL = {"residual": {"layers": [{"linear": {"out_features": 6}}, "tanh"]}}
LAYERS = ["flatten", {"linear": {"out_features": 6}}, RESIDUAL, {"linear": {"out_features": 64}}]
HOSTILE = "# a [link](b)\n\n```\n  <script>*c*</script> ![d](e) &amp;\n```\n</code></p> | ü"

Curve = list[tuple[int, float]]


def train(folder: Path, *overrides: str) -> Run:
    data = str(folder / "data.npz")
    np.savez(data, input=np.random.default_rng(0).integers(0, 256, (32, 1, 8, 8), np.uint8))
    unflatten = {"unflatten": {"dim": 1, "unflattened_size": [1, 8, 8]}}
    config = {
        "task": "autoencoder",
        "dataset": {"arrays": {"train": data, "val": data, "test": data}},
        "model": {"sequential": {"layers": [*LAYERS, unflatten]}},
        "optimizer": {"adam": {"betas": [0.8, 0.9]}},
        "lr": 0.01,
        "batch_size": 8,
        "max_steps": 4,
        "log_interval": 1,
        "threads": 1,
    }
    return train_config(folder, config, *overrides)


def lines(run: Run, name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (run.folder / name).read_text().splitlines()]


def records(run: Run, kind: str) -> list[dict[str, Any]]:
    found = [record for record in lines(run, "records.jsonl") if record["kind"] == kind]
    assert found
    return found


def curve(rows: list[dict[str, Any]], key: str) -> Curve:
    return [(row["step"], float(np.float32(row[key]))) for row in rows if key in row]


def accumulate(run: Run) -> Any:
    keep_all = event_accumulator.STORE_EVERYTHING_SIZE_GUIDANCE
    return event_accumulator.EventAccumulator(str(run.folder), keep_all).Reload()


def scalars(events: Any, tag: str) -> Curve:
    return [(event.step, event.value) for event in events.Scalars(tag)]


def at_step(series: list[Any], step: int) -> Any:
    (event,) = (event for event in series if event.step == step)
    return event


def shown(event: Any) -> str:
    return str(plugin_util.markdown_to_safe_html(make_ndarray(event.tensor_proto).item()))


@pytest.fixture(scope="module")
def run(tmp_path_factory) -> Iterator[Run]:
    """A resumed run that logs every kind of entry."""
    folder = tmp_path_factory.mktemp("every_kind")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder / "state"))
        observe = "{weights: '*', tensors: [pred], statistics: [histogram, points]}"
        run = train(folder, f"callbacks.observe={observe}", "callbacks.samples.every_steps=2")
        (run.folder / "samples/hostile.txt").write_bytes(HOSTILE.encode() + b"\xff")
        text = {"step": 4, "kind": "text", "key": "words", "file": "samples/hostile.txt"}
        with (run.folder / "records.jsonl").open("a") as file:
            print(json.dumps(text), file=file)
            print(json.dumps({"step": 4, "kind": "note", "text": "a <b> thaws"}), file=file)
        kiln("train", f"--resume={run.folder}", "max_steps=10", "profiler.active=2")
        yield run


def test_scalars_have_the_logged_values_and_real_times(run):
    events = accumulate(run)
    rows = lines(run, "metrics.jsonl") + records(run, "system")
    keys = {key for row in rows for key in row} - {"step", "time", "kind"}
    assert {"train/loss", "val/loss", "lr", "system/memory_mib"} < keys
    for key in keys - {"epoch"}:
        assert scalars(events, key) == curve(rows, key), key
    assert scalars(events, "epoch") == curve(lines(run, "metrics.jsonl"), "epoch")

    start, last = records(run, "start")[-1], run.summary["final"]
    date = start["date"] + last["time"] - start["time"]
    assert events.Scalars("train/loss")[-1].wall_time == pytest.approx(date, abs=1e-3)


def test_the_test_and_best_values_follow_the_run(run):
    events, best = accumulate(run), run.summary["best"]
    assert scalars(events, "test/loss") == [(10, np.float32(run.summary["test"]["test/loss"]))]
    assert scalars(events, "best/val/loss") == [(best["step"], np.float32(best["value"]))]


def test_images_are_the_logged_files(run):
    events = accumulate(run)
    for record in records(run, "image"):
        image = at_step(events.Images(record["key"]), record["step"])
        assert image.encoded_image_string == (run.folder / record["file"]).read_bytes()
        assert (image.height, image.width) == (record["height"], record["width"])


def test_histograms_have_the_logged_bins_and_moments(run):
    events = accumulate(run)
    for record in records(run, "histogram"):
        got = at_step(events.Histograms(record["key"]), record["step"]).histogram_value
        want = [record[key] for key in ("min", "max", "sum", "sum_of_squares", "counts")]
        assert [got.min, got.max, got.sum, got.sum_squares, got.bucket] == want
        assert got.num == sum(record["counts"])
        assert got.bucket_limit == pytest.approx(np.linspace(got.min, got.max, 65)[1:])


def test_points_are_a_mesh_of_vertices_and_colours(run):
    events = accumulate(run)
    for record in records(run, "points"):
        points = np.array(json.loads((run.folder / record["file"]).read_text()), np.float32)
        for part, want in ("VERTEX", points[:, :3]), ("COLOR", points[:, 3:]):
            tag = f"{record['key']}_{part}"
            got = make_ndarray(at_step(events.Tensors(tag), record["step"]).tensor_proto)
            assert np.array_equal(got, want[None])
            about = mesh.parse_plugin_metadata(events.PluginTagToContent("mesh")[tag])
            assert mesh.get_instance_name(about.name, about.content_type) == tag


def test_text_stays_text_when_it_is_rendered(run):
    page = shown(at_step(accumulate(run).Tensors("words"), 4))
    inner = page.removeprefix("<p><code>").removesuffix("</code></p>").replace("<br>", "\n")
    assert "<" not in inner
    assert html.unescape(inner).replace("\N{NO-BREAK SPACE}", " ") == HOSTILE + "\ufffd"


def test_notes_are_text(run):
    assert "a &lt;b&gt; thaws" in shown(at_step(accumulate(run).Tensors("notes"), 4))


def test_the_profile_is_shown_as_tables(run):
    report = json.loads((run.folder / "profiler/steps-8-9.json").read_text())
    page = shown(at_step(accumulate(run).Tensors("profile"), 9))
    assert re.findall(r"<h3>(\w+)", page) == ["stages", "layers", "kernels"]
    for row in report["stages"]:
        ms = f"{row['seconds'] * 1e3:.3f}" if row["seconds"] > 0 else ""
        assert f"<td>{row['stage']}</td><td>{ms}</td>" in page


def test_the_graph_nests_the_layers_and_joins_them(run):
    nodes = {node.name: node for node in accumulate(run).Graph().node}
    first, inner = "1 linear/linear", "2 residual/1 tanh/tanh"
    assert nodes["2 residual/0 linear/linear"].input == [first]
    assert sorted(nodes["2 residual/add"].input) == [first, inner]
    assert all(name in nodes for node in nodes.values() for name in node.input)
    assert [dim.size for dim in nodes[first].attr["_output_shapes"].list.shape[0].dim] == [8, 6]
    assert nodes[first].attr["parameters"].i == 64 * 6 + 6


def outcome(run: Run) -> int | None:
    content = accumulate(run).PluginTagToContent("hparams").get(hparams.SESSION_END_INFO_TAG)
    return content and hparams.parse_session_end_info_plugin_data(content).status


def test_the_config_is_the_hyperparameters(run):
    content = accumulate(run).PluginTagToContent("hparams")[hparams.SESSION_START_INFO_TAG]
    values = hparams.parse_session_start_info_plugin_data(content).hparams
    got = {key: getattr(value, value.WhichOneof("kind")) for key, value in values.items()}
    want = {"lr": 0.01, "max_steps": 10, "dtype": "auto", "optimizer.betas": "[0.8, 0.9]"}
    assert {key: got[key] for key in want} == want
    assert got["shuffle"] is True and got["model.layers.1.out_features"] == 6
    assert not {"run_dir", "ema_decay"} & got.keys()
    assert outcome(run) == api_pb2.STATUS_SUCCESS


@pytest.mark.parametrize(
    ("override", "status"), [("lr=1e30", api_pb2.STATUS_FAILURE), ("max_wall_time_sec=1e-9", None)]
)
def test_a_failed_run_is_marked_and_a_stopped_one_is_left_open(tmp_path, override, status):
    with pytest.raises(RuntimeError, match=r"exit (1|75):"):
        train(tmp_path, override, "max_steps=200")
    assert outcome(Run(tmp_path / "run")) == status


def test_no_logger_leaves_no_event_file(tmp_path):
    run = train(tmp_path, "logger=none")
    assert not list(run.folder.glob("events.*"))
    assert not any(yaml.safe_load((run.folder / "config.yaml").read_text())["loggers"].values())


def until(ask: Callable[[], Any], is_right: Callable[[Any], bool]) -> Any:
    """The first right answer, or the last one of a minute."""
    deadline = time.monotonic() + 60
    while not is_right(answer := ask()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return answer


@pytest.fixture
def served_loss(tmp_path) -> Iterator[Callable[[], Curve]]:
    """What TensorBoard's data server, which stays open, has of train/loss in `run`."""
    port_file = tmp_path / "port"
    port_file.touch()
    command = [tensorboard_data_server.server_binary(), f"--logdir={tmp_path}", "--reload=1"]
    command += ["--host=127.0.0.1", "--port=0", f"--port-file={port_file}"]
    with subprocess.Popen([*command, "--checksum", "--die-after-stdin"], stdin=subprocess.PIPE):
        address = f"127.0.0.1:{int(until(port_file.read_text, lambda text: text[-1:].isspace()))}"
        channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        server = grpc_provider.GrpcDataProvider(address, grpc_provider.make_stub(channel))

        def read() -> Curve:
            found = server.read_scalars(
                context.RequestContext(),
                experiment_id="",
                plugin_name="scalars",
                downsample=100,
                run_tag_filter=provider.RunTagFilter(["run"], ["train/loss"]),
            )
            return [(one.step, one.value) for one in found.get("run", {}).get("train/loss", [])]

        yield read


def loss_in_all_files(folder: Path) -> Curve:
    files = sorted(folder.glob("*tfevents*"))
    events = [event for file in files for event in LegacyEventFileLoader(str(file)).Load()]
    values = [(event.step, value) for event in events for value in event.summary.value]
    return [(step, value.simple_value) for step, value in values if value.tag == "train/loss"]


def test_no_reader_keeps_a_step_that_a_resume_took_back(tmp_path, served_loss):
    run = train(tmp_path)
    checkpoints = run.folder / "checkpoints"
    shutil.copytree(checkpoints, tmp_path / "at_step_4")
    older = event_accumulator.EventAccumulator(str(run.folder))
    newer = plugin_event_accumulator.EventAccumulator(
        str(run.folder), tensor_size_guidance={"scalars": 0}
    )

    def assert_all_have(steps: int) -> None:
        want = curve(lines(run, "metrics.jsonl"), "train/loss")
        assert [step for step, _ in want] == list(range(1, steps + 1))
        tensors = newer.Reload().Tensors("train/loss")
        assert [(one.step, make_ndarray(one.tensor_proto).item()) for one in tensors] == want
        assert scalars(older.Reload(), "train/loss") == want
        assert scalars(accumulate(run), "train/loss") == want
        assert loss_in_all_files(run.folder) == want
        assert until(served_loss, lambda got: got == want) == want

    kiln("train", f"--resume={run.folder}", "max_steps=12")
    assert_all_have(12)

    # As if it had been killed at step 12, within a record, and had saved nothing since step 4.
    shutil.rmtree(checkpoints)
    shutil.move(tmp_path / "at_step_4", checkpoints)
    with max(run.folder.glob("events.*")).open("ab") as file:
        file.write(b"\x40\0\0")
    kiln("train", f"--resume={run.folder}", "max_steps=8", "lr=0.1")
    assert_all_have(8)


def test_a_branch_has_the_history_up_to_its_checkpoint(tmp_path):
    run, branch = train(tmp_path, "callbacks.checkpoint.every_steps=2"), Run(tmp_path / "branch")
    checkpoint = run.folder / "checkpoints/step-2.ckpt"
    kiln("train", f"--resume={checkpoint}", f"run_dir={branch.folder}", "lr=0.1")
    old, new = loss_in_all_files(run.folder), loss_in_all_files(branch.folder)
    assert new == curve(lines(branch, "metrics.jsonl"), "train/loss")
    assert len(new) == 4 and new[:2] == old[:2] and new[3] != old[3]

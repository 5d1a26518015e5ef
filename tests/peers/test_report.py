"""Opens reports in headless Chromium, and uses them as a reader would."""

import base64
import io
import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from browser import CHROMIUM, Browser
from harness import kiln

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium")

TAGS = ["<script>", "<img src=x onerror=alert(1)>", "<!--"]
CLOSING = "</script><script>document.title = 'run'</script>"
CHART = "document.querySelector('#curves canvas')"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory) -> Iterator[Browser]:
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium) -> Iterator[Browser]:
    yield chromium
    assert chromium.complaints() == []
    assert chromium.requests() == []


def texts(browser: Browser, selector: str) -> list[str]:
    return browser.evaluate(
        f"[...document.querySelectorAll({selector!r})].map(node => node.textContent)"
    )


def click(browser: Browser, selector: str, text: str) -> None:
    browser.evaluate(
        f"[...document.querySelectorAll({selector!r})]"
        f".find(node => node.textContent === {text!r}).click()"
    )


def slide(browser: Browser, selector: str, value: object) -> None:
    browser.evaluate(
        f"Object.assign(document.querySelector({selector!r}), {{value: {value!r}}})"
        ".dispatchEvent(new Event('input'))"
    )


def coloured(browser: Browser) -> np.ndarray:
    """Where the first chart has a curve: all else on it is grey."""
    data = base64.b64decode(browser.evaluate(f"{CHART}.toDataURL()").split(",")[1])
    rgba = np.asarray(Image.open(io.BytesIO(data))).astype(int)
    return (np.ptp(rgba[..., :3], axis=-1) > 80) & (rgba[..., 3] > 40)


def write_lines(path: Path, objects: Iterator[dict] | list[dict]) -> None:
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))


def row(step: int, values: dict) -> dict:
    return {"step": step, "epoch": 1, "time": step / 10, **values}


def report(*runs: Path) -> Path:
    return Path(kiln("report", *runs, "-o", runs[0].parent / "page.html").strip())


def photo_experiment(folder: Path) -> Path:
    """Its pictures are noise, so the model makes mistakes."""
    random = np.random.default_rng(0)
    for name in TAGS:
        (folder / "photos" / name).mkdir(parents=True)
        for i in range(10):
            picture = Image.fromarray(random.integers(0, 256, (8, 8, 3), dtype=np.uint8))
            picture.save(folder / "photos" / name / f"<b>{i}.png")
    dataset = {"path": str(folder / "photos"), "image_size": 8, "val_fraction": 0.4}
    config = {
        "dataset": {"image_folder": dataset},
        "model": {"sequential": {"layers": {"<i>": "flatten", "head": "linear"}}},
        "metrics": ["confusion_matrix"],
        "batch_size": 2,
        "num_epochs": 2,
        "log_interval": 1,
        "threads": 1,
    }
    (folder / "photos.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder / "photos.yaml"


@pytest.mark.parametrize("width, scheme", [(1280, "light"), (360, "dark")])
def test_a_classifiers_report_tells_its_story_and_its_names_stay_text(
    browser, tmp_path, width, scheme
):
    run = tmp_path / "<u>"
    kiln("train", photo_experiment(tmp_path), f"run_dir='{run}'", "lr=0.01", "profiler=default")
    browser.open(run / "report.html", width, scheme)
    browser.show_all()

    assert {"Curves", "Mistakes", "Model", "Profile", "Config"} <= set(texts(browser, "h2"))
    assert texts(browser, "header .status") == ["finished"]
    best = json.loads((run / "summary.json").read_text())["best"]["value"]
    assert float(texts(browser, ".tile strong")[0]) == pytest.approx(best, rel=1e-3)
    assert texts(browser, ".matrix tbody th") == 2 * sorted(TAGS)
    assert sum(int(count or 0) for count in texts(browser, ".matrix td")) == 2 * 12
    assert all("<b>" in caption for caption in texts(browser, "figcaption"))
    assert browser.evaluate("document.querySelector('.thumbnail img').naturalHeight") == 8
    assert "<i>" in texts(browser, "#model svg")[0]
    marked = texts(browser, ".config .typed")
    assert "lr: 0.01" in marked and "batch_size: 2" not in marked
    assert texts(browser, "i, u, img[src=x]") == [] and len(texts(browser, "script")) == 2

    assert browser.evaluate("document.documentElement.scrollWidth") == width
    corner = Image.open(io.BytesIO(browser.screenshot())).convert("L").getpixel((2, 2))
    assert (corner < 128) == (scheme == "dark")


def test_a_chart_has_hover_smoothing_a_log_scale_and_zoom(browser, tmp_path):
    losses = {step: 10 ** (-step / 100) * (1 + step % 2) for step in range(1, 401)}
    write_lines(
        tmp_path / "run/metrics.jsonl", [row(s, {"train/error": losses[s]}) for s in losses]
    )
    browser.open(report(tmp_path / "run"))

    def tip() -> tuple[int, float]:
        value, step = texts(browser, ".tip td")[1:]
        return int(step.removeprefix("step ")), float(value)

    box = browser.evaluate(f"{CHART}.getBoundingClientRect().toJSON()")
    x, y = box["x"] + box["width"] / 2, box["y"] + 50
    browser.mouse("Moved", x, y)
    step, value = tip()
    assert 180 < step < 210 and value == pytest.approx(losses[step], rel=1e-4)
    browser.evaluate(f"{CHART}.focus()")
    browser.press("ArrowRight")
    assert tip()[0] == step + 1

    browser.evaluate(f"{CHART}.blur()")
    linear = coloured(browser)
    slide(browser, "#curves input[type=range]", 0)
    assert (coloured(browser) != linear).any()
    click(browser, "button", "log")
    middle = linear.shape[1] // 2
    heights = [
        np.nonzero(ink[:, middle])[0].mean() / len(ink) for ink in (linear, coloured(browser))
    ]
    assert heights[0] > 0.8 and 0.4 < heights[1] < 0.55

    browser.mouse("Moved", x, y)
    step = tip()[0]
    for action, at in [("Pressed", x), ("Moved", x + 60), ("Released", x + 60)]:
        browser.mouse(action, at, y)
    browser.evaluate("null")
    browser.mouse("Moved", box["x"] + 2, y)
    assert abs(tip()[0] - step) <= 1
    click(browser, "button", "Reset zoom")
    browser.evaluate("null")
    browser.mouse("Moved", box["x"] + 3, y)
    assert tip()[0] == 1


@pytest.mark.parametrize("steps", [90, 30000])
def test_a_pause_leaves_a_gap_in_the_line_and_a_note_says_why(browser, tmp_path, steps):
    third = steps // 3
    frozen = range(third + 1, 2 * third)
    rows = [row(s, {} if s in frozen else {"norm": s + s % 2}) for s in range(1, steps + 1)]
    write_lines(tmp_path / "run/metrics.jsonl", rows)
    write_lines(tmp_path / "run/records.jsonl", [row(third, {"kind": "note", "text": CLOSING})])
    browser.open(report(tmp_path / "run"))
    inked = coloured(browser).any(axis=0)
    assert [inked[int(share * len(inked))] for share in (0.2, 0.52, 0.9)] == [True, False, True]

    box = browser.evaluate(f"{CHART}.getBoundingClientRect().toJSON()")
    browser.mouse("Moved", box["x"] + browser.evaluate(f"{CHART}.plot.x({third})"), box["y"] + 50)
    assert texts(browser, ".tip div") == [f"step {third:,}: {CLOSING}"]


def test_a_loss_that_repeats_its_sum_is_shown_once(browser, tmp_path):
    def values(step: int) -> dict:
        task = "first" if step < 3 else "second"
        keys = ["val/loss", f"val/{task}/loss", f"val/{task}/loss/only"]
        return dict.fromkeys(keys, 1 / step) | {"val/second/accuracy": 0.5}

    write_lines(tmp_path / "run/metrics.jsonl", [row(s, values(s)) for s in range(1, 5)])
    write_lines(tmp_path / "run/summary.json", [{"status": "running", "total_steps": 9}])
    browser.open(report(tmp_path / "run"))
    assert sorted(texts(browser, "h3")) == ["first/loss", "loss", "second/accuracy", "second/loss"]
    assert texts(browser, ".tile")[:4] == [
        "val/loss0.2500at step 4",
        "val/second/accuracy0.5000at step 4",
        "val/first/loss0.5000at step 2",
        "steps4of 9, epoch 1",
    ]


def test_a_million_steps_make_a_small_page_whose_spikes_survive_any_smoothing(browser, tmp_path):
    spikes = {123_457: 9.0, 500_001: 9.0, 876_543: 9.0}
    (tmp_path / "run").mkdir()
    with (tmp_path / "run/metrics.jsonl").open("w") as rows:
        for step in range(1, 1_000_001):
            loss = spikes.get(step, 1 + step * 7919 % 1000 / 1e4)
            rows.write(f'{{"step":{step},"train/loss":{loss}}}\n')
    page = report(tmp_path / "run")
    assert page.stat().st_size < 500_000  # ten such curves fit in 5 MB
    browser.open(page)
    slide(browser, "#curves input[type=range]", 1)

    ink = coloured(browser)
    whole = np.nonzero(ink.any(axis=0))[0]
    tall = np.nonzero(ink[: len(ink) // 5].any(axis=0))[0]
    found = sorted({round((x - whole[0]) / np.ptp(whole) * 50) for x in tall})
    assert found == [round(step / 1e6 * 50) for step in spikes]


def write_samples(run: Path, steps: range, side: int) -> None:
    random = np.random.default_rng(0)
    (run / "samples").mkdir(parents=True)
    records = []
    for step in steps:
        pixels = random.integers(0, 256, (side, side, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(run / f"samples/{step}.png", compress_level=0)
        (run / f"samples/{step}.txt").write_text(f"{CLOSING} {step}")
        (run / f"samples/{step}.json").write_text(
            json.dumps([[i, i, step, 255, 0, 0] for i in range(9)])
        )
        for kind, extension in [("image", "png"), ("text", "txt"), ("points", "json")]:
            file = f"samples/{step}.{extension}"
            records.append(row(step, {"kind": kind, "key": CLOSING, "file": file}))
        moments = {"count": 64, "min": -step, "max": step, "sum": 0, "sum_of_squares": 64}
        records.append(row(step, {"kind": "histogram", "key": "w", **moments, "counts": [1] * 64}))
    write_lines(run / "records.jsonl", records)
    write_lines(run / "metrics.jsonl", [row(1, {CLOSING: 1, "__proto__": None})])


def test_samples_have_a_slider_from_their_first_step_to_their_last(browser, tmp_path):
    write_samples(tmp_path / "run", range(1, 101), side=4)
    browser.open(report(tmp_path / "run"))
    browser.show_all()
    assert texts(browser, "#samples h3") == 3 * [CLOSING]
    assert texts(browser, "#samples pre") == [f"{CLOSING} 100"]
    slide(browser, "#samples .card:has(pre) input", 0)
    assert texts(browser, "#samples pre") == [f"{CLOSING} 1"]
    assert browser.evaluate("document.querySelector('#samples img').naturalWidth") == 4
    assert int(browser.evaluate("document.querySelector('#samples input').max")) < 32
    assert browser.evaluate("document.title") == "run · kiln"

    browser.evaluate("document.querySelector('#histograms canvas').focus()")
    browser.press("ArrowUp")
    assert texts(browser, ".tip > *") == ["step 100", "mean 0 ± 1", "\u2212100 to 100"]


def test_large_pictures_are_thinned_out_to_keep_the_page_small(browser, tmp_path):
    write_samples(tmp_path / "run", range(1, 13), side=600)
    page = report(tmp_path / "run")
    assert page.stat().st_size < 2_000_000
    browser.open(page)
    assert browser.evaluate("document.querySelector('#samples img').naturalWidth") == 600
    assert texts(browser, "#samples .slider span")[0] == "step 12"


def test_a_sweep_is_ranked_by_its_results_and_its_runs_can_be_hidden(browser, tmp_path):
    experiment = photo_experiment(tmp_path)
    kiln("train", experiment, "-m", "lr=0.1,0.002,0.03", f"results_dir={tmp_path}/results")
    (sweep,) = tmp_path.glob("results/*/*")
    browser.open(report(sweep))
    browser.show_all()
    assert texts(browser, "#runs th")[:3] == ["Run", "lr", "val/loss"]
    losses = [float(text) for text in texts(browser, "#runs td:nth-child(3)")]
    assert losses == sorted(losses) and len(losses) == 3
    click(browser, "#runs th button", "lr")
    assert texts(browser, "#runs td:nth-child(2)") == ["0.002", "0.03", "0.1"]

    assert coloured(browser).any()
    click(browser, "#runs button", "none")
    assert not coloured(browser).any()
    click(browser, "#curves label", "1 lr=0.002")
    assert coloured(browser).any()
    assert texts(browser, "#runs label:has(:checked)") == ["1"]


def test_hundreds_of_keys_share_a_few_charts_and_can_be_filtered(browser, tmp_path):
    keys = [f"gradients/{i}.weight/{name}" for i in range(200) for name in ("norm", "max")]
    rows = [
        row(step, dict.fromkeys(["train/loss", *keys], math.sin(step))) for step in range(1, 500)
    ]
    write_lines(tmp_path / "run/metrics.jsonl", rows)
    page = report(tmp_path / "run")
    assert page.stat().st_size < 3_000_000
    browser.open(page)
    assert texts(browser, "#curves h3") == ["loss", "gradients/*/norm", "gradients/*/max"]
    slide(browser, "#curves input[type=search]", "/17. norm")
    assert [text.split()[0] for text in texts(browser, "#curves .legend > span")] == ["17.weight"]


def test_a_thousand_classes_show_the_most_confused(browser, tmp_path):
    write_lines(tmp_path / "run/metrics.jsonl", [row(1, {"train/loss": 1})])
    mistakes = {"step": 1, "split": "val", "split_size": 10_000, "samples": 10_000, "worst": []}
    cells = [[i, i, 9] for i in range(1000)] + [[i, 999 - i, 1 + (i == 700)] for i in range(1000)]
    mistakes |= {"classes": [f"c{i}" for i in range(1000)], "confusion": cells}
    write_lines(tmp_path / "run/mistakes.json", [mistakes])
    browser.open(report(tmp_path / "run"))
    shown = texts(browser, ".matrix tbody th")
    assert len(shown) == 20 and shown[:2] == ["c700", "c299"]


def test_a_run_that_failed_before_its_first_row_shows_its_error(browser, tmp_path):
    write_lines(tmp_path / "run/metrics.jsonl", [])
    write_lines(tmp_path / "run/summary.json", [{"status": "failed", "error": CLOSING}])
    browser.open(report(tmp_path / "run"))
    assert texts(browser, ".failure pre") == [CLOSING]
    assert texts(browser, ".empty") == ["No step was logged."]


def test_a_damaged_file_costs_only_its_own_section(chromium, tmp_path):
    write_lines(tmp_path / "run/metrics.jsonl", [row(1, {"train/loss": 1}), {"step": "x"}])
    write_lines(tmp_path / "run/mistakes.json", [{"confusion": 3}])
    (tmp_path / "run/config.yaml").write_text("a: [")
    chromium.open(report(tmp_path / "run"))
    assert texts(chromium, "h3") == ["loss"]
    assert "damaged" in texts(chromium, "#mistakes")[0]

"""Logs a run's folder with W&B's own client: wandb_twin.py FOLDER, then wandb.init's arguments."""

import json
import math
import sys
from pathlib import Path

import numpy as np
import wandb
import yaml


def value_of(folder: Path, record: dict) -> object:
    if record["kind"] == "histogram":
        edges = np.linspace(record["min"], record["max"], len(record["counts"]) + 1)
        return wandb.Histogram(np_histogram=(record["counts"], edges))
    file = folder / record["file"]
    if record["kind"] == "image":
        return wandb.Image(str(file))
    if record["kind"] == "points":
        return wandb.Object3D(np.array(json.loads(file.read_text())))
    text = file.read_text().replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    head = "<meta charset=utf-8><style>pre { white-space: pre-wrap }</style>"
    return wandb.Html(f"{head}<pre>{text}</pre>", inject=False, data_is_not_path=True)


def main(folder: Path, arguments: dict) -> None:
    rows, records = (
        [json.loads(line) for line in (folder / name).read_text().splitlines()]
        for name in ("metrics.jsonl", "records.jsonl")
    )
    config = yaml.safe_load((folder / "config.yaml").read_text())
    settings = wandb.Settings(console="off", x_disable_meta=True, x_stats_sampling_interval=0.1)
    run = wandb.init(config=config, settings=settings, **arguments)
    run.define_metric("step")
    for row in rows:
        line = {key: math.nan if value is None else value for key, value in row.items()}
        del line["time"]
        for record in records:
            if record["step"] == row["step"] and "key" in record:
                line[record["key"]] = value_of(folder, record)
        for key in line.keys() - {"step"}:
            run.define_metric(key, step_metric="step")
        run.log(line)
    summary = json.loads((folder / "summary.json").read_text())
    best = summary["best"]
    run.summary.update({f"best/{best['monitor']}": best["value"], "best/step": best["step"]})
    run.summary.update(summary["test"])
    run.finish()


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))

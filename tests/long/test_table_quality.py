"""Trains tabular/housing in full, to the figure in docs/experiments.md.

QUALITY_DATA names a folder with housing.csv, which that page describes.
"""

import zipfile

import pandas as pd

from quality import data, train


def test_house_values_are_predicted_well_from_csv_and_alike_from_xlsx(tmp_path):
    pd.read_csv(data("housing.csv")).to_excel(tmp_path / "housing.xlsx", index=False)
    weights = []
    for path in (data("housing.csv"), tmp_path / "housing.xlsx"):
        run = tmp_path / path.suffix[1:]
        assert 30_000 < train(run, "tabular/housing", f"dataset.path={path}")["val/rmse"] <= 56_000
        with zipfile.ZipFile(run / "checkpoints/last.ckpt") as checkpoint:
            weights.append(checkpoint.read("model.safetensors"))
    assert weights[0] == weights[1]

"""Trains the experiments of time series in full, to the figures in docs/timeseries.md.

QUALITY_DATA names a folder with ETTh1.csv and housing.csv.
"""

import json

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from harness import kiln
from quality import data, train


def test_etth1_is_forecast_well_by_the_published_protocol(tmp_path):
    run, path = tmp_path / "run", data("ETTh1.csv")
    error = train(run, "timeseries/etth1", f"dataset.path={path}")["test/mse"]
    assert error <= 0.39

    rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 8))
    windows = sliding_window_view(rows[16 * 720 - 96 : 20 * 720], 192, 0).transpose(0, 2, 1)
    np.save(tmp_path / "input.npy", windows[:, :96].astype(np.float32))
    kiln("predict", run, tmp_path / "input.npy", "-o", tmp_path / "pred.npy")
    errors = (np.load(tmp_path / "pred.npy") - windows[:, 96:]) / rows[: 12 * 720].std(0)
    assert len(windows) == 2785
    assert abs(np.mean(errors**2) - error) < 1e-4


def test_attending_over_sites_beats_a_model_for_each_site(tmp_path):
    """The series are linear and Gaussian, so no model of one site's window beats a linear one."""
    together = train(tmp_path / "together", "timeseries/spatiotemporal")
    each = ["model=linear_forecaster", "model.individual=true", "model.moving_average=1"]
    apart = train(tmp_path / "apart", "timeseries/spatiotemporal", *each, "num_epochs=20")
    rows = map(json.loads, (tmp_path / "apart/metrics.jsonl").read_text().splitlines())
    history = [row["val/mse"] for row in rows if "val/mse" in row]
    assert history[-1] > 0.995 * min(history[:-5]), "the baseline is still learning"
    assert together["test/mse"] <= 0.8 * apart["test/mse"]


def test_intervals_of_students_t_hold_as_many_house_values_as_they_claim(tmp_path):
    options = f"dataset.path={data('housing.csv')}", "loss=student_t_nll"
    assert 0.87 <= train(tmp_path / "run", "tabular/housing", *options)["val/coverage"] <= 0.93

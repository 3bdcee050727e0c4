import json

import numpy as np
import pandas as pd
import pytest

import bubbletool


def test_the_pipeline_runs_from_the_command_line(flow, tmp_path, cli, quick_flags, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bubbletool.write_fields(flow(2000, 5), "flow.mat")
    cli("coarsen", "flow.mat", "-o", "coarse.nc")
    report = cli("train-pinn", "coarse.nc", "-o", "run", *quick_flags)
    assert "Device: CPU" in report.err and "held-out nodes" in report.out and "gas volume" in report.out
    assert "Left out" not in cli("predict", "run", "--like", "flow.mat", "-o", "pred.csv").err
    scores = json.loads(cli("score", "pred.csv", "flow.mat", "--trained-on", "coarse.nc", "--json").out)
    assert scores["points"]["u"] == 1800 * 5
    assert scores["mae"]["u"] < 0.02 and scores["baseline"]["mae"]["u"] < 0.02 and scores["iou"]["phi"] > 0.8
    assert "interpolation_phi" in cli("score", "run", "run", "-o", "table.csv").out
    cli("plot", "run", "-o", "run.svg")
    assert (tmp_path / "run.svg").read_text().startswith("<?xml")


def test_a_grid_at_chosen_times(run_folder, tmp_path, cli):
    cli(
        "predict",
        run_folder,
        "--grid",
        "30x10",
        "--time",
        "0.7",
        "--time",
        "0.25",
        "-o",
        tmp_path / "grid.nc",
    )
    grid = bubbletool.read_fields(tmp_path / "grid.nc")
    assert grid["time"].values.tolist() == [0.25, 0.7] and len(np.unique(grid["x"])) == 30
    assert grid["u"].shape == (2, 300) and np.isfinite(grid["u"]).mean() > 0.99


def test_points_in_other_units_are_converted(run_folder, flow):
    metres = flow(20, 2, seed=3)
    millimetres = metres.assign_coords({a: ("node", metres[a].values * 1000, {"units": "mm"}) for a in "xy"})
    ours, theirs = (bubbletool.predict(run_folder, like=like) for like in (metres, millimetres))
    np.testing.assert_allclose(theirs["p"], ours["p"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--grid", "300"], "COLUMNSxROWS"),
        (["--grid", "100000x100000"], "past the limit"),
        (["--horizon", "5min"], "does not apply to a run"),
        (["--time", "50"], "--extrapolate"),
    ],
)
def test_a_wrong_call_is_explained(run_folder, tmp_path, cli, arguments, message):
    assert message in cli("predict", run_folder, "-o", tmp_path / "out.nc", *arguments, status=2).err
    assert not (tmp_path / "out.nc").exists()


def test_a_runs_own_files_are_not_overwritten(run_folder, cli):
    assert "part of the input" in cli("predict", run_folder, "-o", run_folder / "history.csv", status=2).err
    assert "part of the input" in cli("score", run_folder, "-o", run_folder / "metrics.json", status=2).err


def test_doctor(cli):
    outcome = cli("doctor", "--device", "cpu")
    assert "tensorflow-probability" in outcome.out and "Self-test: passed" in outcome.out


def test_the_vorticity_is_in_reciprocal_seconds_whatever_the_length(flow, train):
    fields = flow(names=("u", "v", "vorticity"))
    millimetres = fields.assign_coords({a: ("node", fields[a].values * 1000, {"units": "mm"}) for a in "xy"})
    found = bubbletool.predict(train(millimetres), vorticity=True)["vorticity"]
    assert found.attrs["units"] == "1/s" and np.abs(found.values - fields["vorticity"].values).mean() < 0.1


def test_intervals_reach_a_table(run_folder, tmp_path, cli):
    cli("predict", run_folder, "--error", "--grid", "5x5", "--time", "0.3", "-o", tmp_path / "grid.csv")
    table = pd.read_csv(tmp_path / "grid.csv").dropna()
    assert len(table) > 20 and ((table["u_low"] < table["u"]) & (table["u"] < table["u_high"])).all()

"""From a table in r and z to a prediction: the axis and the units are kept at every step."""

import json

import numpy as np
import pandas as pd
import pytest

import bubbletool
from bubbletool.flow.dataset import is_axisymmetric


def test_a_stagnation_flow_about_an_axis(cli, tmp_path, monkeypatch):
    """u = r and w = -2z have no divergence about the axis, so no planar stream function can fit them."""
    monkeypatch.chdir(tmp_path)
    r, z = (axis.ravel() for axis in np.meshgrid(np.linspace(0.1, 2, 20), np.linspace(0, 2, 20)))
    shear = 1 - r**2 / 4  # Poiseuille's, whose vorticity is r / 2 m/s a millimetre
    table = {"r (mm)": r, "z (mm)": z, "u (m/s)": r, "w (m/s)": shear - 2 * z}
    pd.DataFrame(table).to_csv("tube.csv", index=False)
    cli("coarsen", "tube.csv", "-o", "coarse.csv", "--nodes=150")
    cli(
        "train-pinn",
        "coarse.csv",
        "-o",
        "run",
        "--width=16",
        "--depth=2",
        "--adam-steps=400",
        "--lbfgs-steps=0",
    )
    cli("predict", "run", "--like", "tube.csv", "-o", "all.nc")
    errors = json.loads(cli("score", "all.nc", "tube.csv", "--json").out)["relative_l2"]
    assert max(errors.values()) < 0.02 and is_axisymmetric(bubbletool.read_fields("all.nc"))

    pd.DataFrame({"x (m)": [0.001], "y (m)": [0.001]}).to_csv("probe.csv", index=False)
    cli("predict", "run", "--like", "probe.csv", "--vorticity", "-o", "at.csv")
    found = pd.read_csv("at.csv")
    assert list(found)[:6] == ["x", "y", "t", "u", "v", "vorticity"]
    assert found["x_unit"].item() == "mm" and found["vorticity_unit"].item() == "1/s"
    assert found["x"].item() == pytest.approx(1) and abs(found["vorticity"].item()) == pytest.approx(
        500, rel=0.15
    )
    assert bubbletool.read_fields("at.csv", allow_line=True)["x"].attrs["units"] == "mm"

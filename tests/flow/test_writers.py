import json
import sys

import numpy as np
import pytest
import xarray as xr
from scipy.io import loadmat

from bubbletool import InputError, read_fields, write_fields
from bubbletool.flow.dataset import units_of

SUFFIXES = [".nc", ".csv", ".mat", ".pvd"]


def round_trip(fields, tmp_path, suffix):
    if suffix == ".pvd":
        pytest.importorskip("pyvista")
    return read_fields(write_fields(fields, tmp_path / f"früh{suffix}"), allow_line=True)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [{}, {"time": [1]}, {"time": [0, 2]}, {"node": [0, 1, 7]}, {"node": [0, 1]}])
def test_round_trip(tmp_path, grid_flow, same_flow, suffix, kept):
    fields = grid_flow.assign(psi=grid_flow.u * 2, vorticity=grid_flow.v * 3).isel(kept)
    fields["p"][0, 1] = np.nan
    units = {"u": "m/s", "v": "m/s", "x": "µm", "y": "µm", "time": "ms"}
    for name, unit in units.items():
        fields[name].attrs["units"] = unit
    same_flow(found := round_trip(fields, tmp_path, suffix), fields)
    assert units_of(found) == units


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_round_trip_of_a_moving_mesh(tmp_path, grid_flow, suffix):
    fields = grid_flow.assign_coords(x=grid_flow.time / 7 + grid_flow.x, y=0 * grid_flow.time + grid_flow.y)
    for name in ("x", "y", *fields.data_vars):
        fields[name].values[0, -2:] = np.nan
    found = round_trip(fields, tmp_path, suffix)
    for name in ("x", "y", "u"):
        np.testing.assert_allclose(found[name], fields[name])


def test_the_layouts_are_those_promised(tmp_path, grid_flow, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvista", None)
    table, matlab, series = (write_fields(grid_flow, tmp_path / f"a{suffix}") for suffix in SUFFIXES[1:])
    assert table.read_text().startswith("x,y,t,u,v,p,phi\n")
    assert [loadmat(matlab)[name].shape for name in ("X", "t", "phil")] == [(20, 2), (3, 1), (20, 3)]
    assert series.read_text().count("a_vtu/") == 3
    stored = xr.load_dataset(write_fields(grid_flow, tmp_path / "a.nc", [table]))
    assert stored.attrs["format_version"] == 1
    assert json.loads(stored.attrs["provenance"])["inputs"][0]["name"] == "a.csv"


def test_outputs_that_are_refused(tmp_path, grid_flow):
    with pytest.raises(InputError, match=".nc, .csv, .mat, .pvd"):
        write_fields(grid_flow, tmp_path / "a.png")
    with pytest.raises(InputError, match="UTF-8"):
        write_fields(grid_flow, tmp_path / "caf\udce9.pvd")
    member = write_fields(grid_flow, tmp_path / "step_1.csv")
    for source in (member, tmp_path):
        with pytest.raises(InputError, match="is an input"):
            write_fields(grid_flow, member, [source])
    (tmp_path / "a_vtu").mkdir()
    (tmp_path / "a_vtu/step_00000.vtu").touch()
    with pytest.raises(InputError, match="no record that this command wrote it"):
        write_fields(grid_flow, tmp_path / "a.pvd")

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

from bubbletool import InputError, read_fields


@pytest.mark.parametrize("marker", [-9999, -999.9, 99999, 1e30, -1e20, 9.969209968386869e36, -32768, np.inf])
def test_a_usual_marker_is_not_observed_and_is_counted(rows, saved, grid_flow, same_flow, caplog, marker):
    rows.loc[[23, 41], ["u", "v", "p", "phi"]] = marker
    same_flow(
        read_fields(saved(rows)),
        grid_flow.where(np.isin(np.arange(60).reshape(3, 20), [23, 41], invert=True)),
    )
    assert "2 of 60 values of u, v, p, phi are not observed" in caplog.text


@pytest.mark.parametrize(
    ("column", "places", "value", "scale"),
    [("p", [7], -999, 1), ("p", [6, 7, 8], -9999, -100), ("u", [6, 7], -77777, 1)],
)
def test_a_doubtful_value_is_asked_about(rows, saved, advised, column, places, value, scale):
    rows["p"] *= scale
    rows.loc[places, column] = value
    assert advised(saved(rows), f"exactly {value} at {len(places)}")[column].isnull().sum() == len(places)
    assert (advised(saved(rows), "--missing", skip=1)[column] == value).sum() == len(places)


def test_a_round_number_at_the_end_of_a_range_is_data(rows, saved):
    rows["p"] = 999 - rows.p + rows.t
    assert read_fields(saved(rows)).p.max() == 999


def test_zero_is_stated_for_whole_vectors(rows, saved):
    fields = read_fields(saved(rows), missing=0)
    assert fields.u.isnull().sum() == fields.v.isnull().sum() == 1 and fields.p.notnull().all()
    with pytest.raises(InputError, match="Give a number"):
        read_fields(saved(rows), missing="x")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(-8, 8), st.floats(-1e5, 1e5))
def test_measured_values_are_never_touched(power, offset):
    values = offset + 10.0**power * np.random.default_rng(0).normal(size=(4, 5))
    source = xr.Dataset({"u": (("y", "x"), values)}, {"x": np.arange(5), "y": np.arange(4)})
    np.testing.assert_array_equal(read_fields(source).u[0], values.ravel())


def test_netcdfs_default_fill(tmp_path, grid_flow):
    packed = xr.Variable(("y", "x"), np.array([[10, -32767], [30, 40]], "i2"), {"scale_factor": 0.5})
    plain = xr.Variable(("y", "x"), np.array([[1, 2], [9.96921e36, 4]], "f4"))
    xr.Dataset({"u": packed, "v": plain}, {"x": [0, 1], "y": [0, 1]}).to_netcdf(
        tmp_path / "a.nc", engine="h5netcdf"
    )
    fields = read_fields(tmp_path / "a.nc")
    np.testing.assert_array_equal([fields.u[0], fields.v[0]], [[5, np.nan, 15, 20], [1, 2, np.nan, 4]])
    grid_flow["u"][1, 3] = -9999
    assert read_fields(grid_flow).u.isnull().sum() == 1


def test_vtks_masks(tmp_path, saved, rows):
    assert read_fields(saved(rows.assign(vtkValidPointMask=1 * (rows.x > 0)))).p.count() == 48
    pyvista = pytest.importorskip("pyvista")
    image = pyvista.ImageData(dimensions=(4, 3, 1))
    image.cell_data.update({"p": np.arange(6.0), "vtkGhostType": np.array([0, 32, 0, 0, 1, 0], "u1")})
    image.save(tmp_path / "cells.vti")
    assert read_fields(tmp_path / "cells.vti").p[0].values.tolist() == [0, 2, 3, 5]
    image.clear_data()
    image.point_data.update({"p": np.arange(12.0), "vtkGhostType": np.array([2] + [0] * 11, "u1")})
    image.save(tmp_path / "points.vti")
    assert sorted(read_fields(tmp_path / "points.vti").p[0].values) == list(range(1, 12))
    image.point_data["vtkValidPointMask"] = np.array([0] + [1] * 11, "i1")
    image.save(tmp_path / "probed.vti")
    np.testing.assert_array_equal(read_fields(tmp_path / "probed.vti").p[0], [np.nan, *range(1, 12)])

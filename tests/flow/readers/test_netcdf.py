import errno

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from bubbletool import InputError, read_fields
from bubbletool.flow.readers import netcdf, stack


@pytest.fixture
def gridded(grid_flow):
    values = {name: (("t", "y", "x"), array.values.reshape(3, 4, 5)) for name, array in grid_flow.items()}
    return xr.Dataset(
        values, {"t": grid_flow.time.values, "y": grid_flow.y.values[::5], "x": grid_flow.x.values[:5]}
    )


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
@pytest.mark.parametrize("order", ["tyx", "xyt"])
def test_a_grid(tmp_path, gridded, grid_flow, same_flow, engine, order):
    gridded.x.attrs["units"] = "mm"
    gridded.transpose(*order).expand_dims(z=[0.1]).to_netcdf(tmp_path / "a.nc", engine=engine)
    same_flow(fields := read_fields(tmp_path / "a.nc"), grid_flow)
    assert fields.x.attrs["units"] == "mm"
    (tmp_path / "cut.nc").write_bytes((tmp_path / "a.nc").read_bytes()[:-300])
    with pytest.raises(InputError, match="cut short"):
        read_fields(tmp_path / "cut.nc")


def test_dates_and_a_vector(gridded, grid_flow, same_flow):
    dated = gridded.assign_coords(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(gridded.t.values, "s"))
    velocity = xr.concat([dated.u, dated.v], "component")
    same_flow(read_fields(dated.drop_vars(["u", "v"]).assign(velocity=velocity)), grid_flow)


def test_an_axis_that_is_not_known(gridded):
    with pytest.raises(InputError, match="runs along run"):
        read_fields(gridded.expand_dims(run=2))


def test_our_dataset_is_mended_where_it_needs_it(grid_flow, same_flow):
    grid_flow["psi"] = 2 * grid_flow.u
    untidy = grid_flow.isel(time=[2, 0, 1, 0], node=[*range(20), 4]).transpose()
    same_flow(read_fields(untidy), grid_flow)
    grid_flow["u"][0, 0] = np.inf
    assert np.isnan(read_fields(grid_flow).u[0, 0])
    assert np.isinf(grid_flow.u[0, 0])


def test_a_later_format_is_refused(grid_flow):
    with pytest.raises(InputError, match="Upgrade"):
        read_fields(grid_flow.assign_attrs(format_version=99))


def test_too_many_values_are_refused(grid_flow, monkeypatch):
    for module in (netcdf, stack):
        monkeypatch.setattr(module, "MAX_VALUES", 100)
    with pytest.raises(InputError, match="240 values.*coarsen"):
        read_fields(grid_flow)


@pytest.mark.parametrize("suffix", [".nc", ".mat", ".csv", ".xlsx", ".pvd", ".vtu", ".mph"])
@pytest.mark.parametrize("content", [b"", bytes(range(256))])
def test_empty_files_and_noise(tmp_path, suffix, content):
    (tmp_path / f"a{suffix}").write_bytes(content)
    with pytest.raises(InputError, match=f"a{suffix}"):
        read_fields(tmp_path / f"a{suffix}")


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, 524])
@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_a_file_opens_where_there_are_no_locks(tmp_path, grid_flow, same_flow, monkeypatch, name, code):
    class WithoutLocks(h5py.File):
        def __init__(self, *arguments, locking=None, **keywords):
            if locking is not False:
                raise OSError(code, "unable to lock file")
            super().__init__(*arguments, locking=locking, **keywords)

    grid_flow.to_netcdf(tmp_path / name, engine="h5netcdf")
    monkeypatch.setattr(h5py, "File", WithoutLocks)
    same_flow(read_fields(tmp_path / name), grid_flow)

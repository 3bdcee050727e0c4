"""HDF5, and what it shares with MATLAB: structures, frames, and grids with no times or no coordinates."""

import h5py
import numpy as np
import pytest
import xarray as xr
from scipy.io import savemat

from bubbletool import InputError, read_fields
from bubbletool.flow.dataset import units_of


@pytest.fixture
def arrays(grid_flow):
    """Fields as (time, y, x), and coordinate vectors."""
    found = {name: grid_flow[name].values.reshape(3, 4, 5) for name in grid_flow}
    return found | {"x": np.unique(grid_flow.x), "y": np.unique(grid_flow.y), "t": grid_flow.time.values}


@pytest.fixture
def hdf5(tmp_path):
    def save(items):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file.update(items)
        return tmp_path / "a.h5"

    return save


def without(items, *names):
    return {name: item for name, item in items.items() if name not in names}


def test_plain_arrays_in_any_groups(arrays, hdf5, grid_flow, same_flow):
    paths = {"x": "mesh/x", "y": "mesh/y", "u": "vel/x", "v": "vel/y", "p": "run/fields/pressure"}
    path = hdf5({paths.get(name, name): item.T for name, item in arrays.items()} | {"note": "text"})
    with h5py.File(path, "a") as file:
        file.move("mesh/x", "x"), file.move("mesh/y", "y")
        file["x"].attrs["units"] = np.bytes_("mm")
    same_flow(fields := read_fields(path), grid_flow)
    assert units_of(fields)["x"] == "mm"


@pytest.mark.parametrize("form", ["step_{step}/{name}", "{name}/{step}"])
def test_a_group_for_each_time(arrays, hdf5, grid_flow, same_flow, form):
    items = {
        form.format(step=5 * step, name=name): arrays[name][step]
        for name in [*grid_flow, "t"]
        for step in range(3)
    }
    same_flow(read_fields(hdf5(items | {"x": arrays["x"], "y": arrays["y"]})), grid_flow)


def test_frames_without_times(arrays, hdf5, tmp_path, grid_flow, same_flow):
    wanted = grid_flow.assign_coords(time=[0, 0.1, 0.2])
    same_flow(read_fields(hdf5(without(arrays, "t")), time_step=0.1), wanted)
    x, y = (np.broadcast_to(each, (3, 4, 5)) for each in np.meshgrid(arrays["x"], arrays["y"]))
    same_flow(read_fields(hdf5(without(arrays, "t") | {"x": x, "y": y}), time_step=0.1), wanted)
    savemat(
        tmp_path / "a.mat",
        {name: arrays[name].transpose(1, 2, 0) for name in grid_flow} | {"x": x[0], "y": y[0]},
    )
    same_flow(read_fields(tmp_path / "a.mat", time_step=0.1), wanted)
    dataset = xr.Dataset(
        {name: (("time", "y", "x"), arrays[name]) for name in grid_flow},
        {axis: arrays[axis] for axis in "xy"},
    )
    same_flow(read_fields(dataset, time_step=0.1), wanted)


def test_a_grid_without_coordinates(arrays, hdf5, advised, grid_flow, same_flow):
    wanted = grid_flow.assign_coords(x=grid_flow.x + 0.25, y=grid_flow.y + 0.125)
    assert advised(bare := hdf5(without(arrays, "x", "y")), "no coordinates", 2).x.max() == 4.5
    same_flow(read_fields(bare, spacing="0.5,0.25"), wanted)
    turned = {name: item.T for name, item in without(arrays, "x", "y").items()}
    same_flow(read_fields(hdf5(turned), spacing="0.5,0.25", axes="x,y,time"), wanted)
    dataset = xr.Dataset({name: (("x", "y", "t"), turned[name]) for name in grid_flow}, {"t": arrays["t"]})
    same_flow(read_fields(dataset, spacing="0.5,0.25"), wanted)
    with pytest.raises(InputError, match="of its own"):
        read_fields(hdf5(arrays), spacing=1)


def test_structures_and_arrays_of_them(arrays, tmp_path, grid_flow, same_flow):
    savemat(tmp_path / "a.mat", {"run": {"name": "a", "flow": arrays}})
    same_flow(read_fields(tmp_path / "a.mat"), grid_flow)
    frames = np.empty(3, [(name, object) for name in arrays])
    for step in range(3):
        frames[step] = tuple(item if name in "xy" else item[step] for name, item in arrays.items())
    savemat(tmp_path / "a.mat", {"frames": frames})
    same_flow(read_fields(tmp_path / "a.mat"), grid_flow)


def test_cell_arrays_of_version_7_3(arrays, hdf5, tmp_path, grid_flow, same_flow):
    path = hdf5({name: arrays[name][:, None] for name in "xyt"})
    with h5py.File(path, "a") as file:
        for name in grid_flow:
            cells = [
                file.create_dataset(f"#refs#/{name}{step}", data=arrays[name][step].T).ref
                for step in range(3)
            ]
            file.create_dataset(f"flow/{name}", data=[cells], dtype=h5py.ref_dtype)
    same_flow(read_fields(path.rename(tmp_path / "a.mat")), grid_flow)


@pytest.mark.parametrize("timed", [True, False])
def test_a_folder_with_a_file_for_each_time(arrays, hdf5, tmp_path, grid_flow, same_flow, timed):
    for step, time in enumerate(arrays["t"]):
        items = {name: item if name in "xy" else item[step] for name, item in arrays.items()}
        hdf5(items if timed else without(items, "t")).rename(
            tmp_path / f"flow_{9 - step if timed else time}.h5"
        )
    same_flow(read_fields(tmp_path), grid_flow)

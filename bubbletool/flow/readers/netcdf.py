"""NetCDF files and xarray datasets: our own, and those on a grid."""

import math
import re
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION, OPTIONAL, domain_of, field_names, mesh_moves, positions
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import arrays, doubted
from bubbletool.flow.readers.missing import HUGE, USUAL_MARKER
from bubbletool.flow.readers.names import AXES, FLAGS, QUANTITIES, has_positions
from bubbletool.flow.readers.plane import distinct
from bubbletool.flow.readers.source import MAX_VALUES, Request, Source, as_decimals, hdf5_locking, parsing
from bubbletool.flow.readers.variables import Variable
from bubbletool.provenance import check_format_version

SUFFIXES = (".nc", ".nc4", ".cdf", ".netcdf")
#: NetCDF's default for what was never written, which no longer stands out once it has been scaled.
PACKED_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647}
#: A dimension that counts times, though it has no variable.
FRAMES = r"(?i)n?t|(times?|frames?|steps?|snapshots?|records?)"
COMPONENTS = "(?i)comp|vec|dim$|xy"  #: how the name of a vector's dimension starts


def can_open(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def open_dataset(request: Request) -> xr.Dataset:
    """The file, opened lazily until the request ends."""
    with parsing(request.path, "NetCDF"):
        engine: dict[str, Any] = {"engine": "scipy"}
        if h5py.is_hdf5(request.path):
            engine = {"engine": "h5netcdf", "phony_dims": "sort", "driver_kwds": hdf5_locking(request.path)}
        opened = xr.open_dataset(request.path, decode_cf=False, cache=False, **engine)
        request.cleanup.enter_context(opened)
        for variable in opened.variables.values():
            fill = PACKED_FILLS.get(f"{variable.dtype.kind}{variable.dtype.itemsize}")
            if fill and "scale_factor" in variable.attrs:
                variable.attrs.setdefault("_FillValue", variable.attrs.get("missing_value", fill))
        return xr.decode_cf(opened, decode_times=False, decode_timedelta=False)


def _is_ours(dataset: xr.Dataset, request: Request) -> bool:
    if not ({"time", "node"} <= set(dataset.dims) and {"x", "y", "time"} <= set(dataset.coords)):
        return False
    check_format_version(dataset.attrs.get("format_version", FORMAT_VERSION), FORMAT_VERSION, request.path)
    return True


def _is_laid_out(dataset: xr.Dataset) -> bool:
    """Whether the dimensions and the times are those of a fields dataset, and it fits in memory."""
    fields, times = list(dataset.data_vars.values()), dataset["time"].values
    return (
        all(field.dims == ("time", "node") and field.dtype.kind == "f" for field in fields)
        and dataset["x"].dims == dataset["y"].dims
        and dataset["x"].dims in (("node",), ("time", "node"))
        and times.dtype.kind == "f"
        and bool(np.isfinite(times).all() and (np.diff(times) > 0).all())
        and 0 < len(times) * dataset.sizes["node"] * max(1, len(fields)) <= MAX_VALUES
    )


def _has_distinct_nodes(dataset: xr.Dataset) -> bool:
    moves = mesh_moves(dataset)
    for index in range(dataset.sizes["time"] if moves else 1):
        points = positions(dataset, index)
        if moves:
            points = points[~np.isnan(points).all(axis=1)]
        if not np.isfinite(points).all() or len(distinct(points)[1]) < len(points):
            return False
    return True


def _may_hold_markers(dataset: xr.Dataset) -> bool:
    """Whether some extreme value may stand for no data."""
    is_foreign = "format_version" not in dataset.attrs
    for field in dataset.data_vars.values():
        for extreme in (np.fmin.reduce(field.values, None), np.fmax.reduce(field.values, None)):
            if abs(extreme) >= HUGE or (is_foreign and USUAL_MARKER.fullmatch(f"{extreme:.7g}")):
                return True
    return False


def as_it_is(dataset: xr.Dataset, request: Request) -> xr.Dataset | None:
    """The dataset itself, with all that it carries, if it is a fields dataset that needs no mending."""
    no_options = ReadOptions(despite_verdict=request.options.despite_verdict)
    if not _is_ours(dataset, request) or request.options != no_options or "z" in dataset.variables:
        return None
    if request.positions_only:
        dataset = dataset.drop_vars(list(dataset.data_vars))
    elif not field_names(dataset) or set(dataset.data_vars) - {*field_names(dataset), *OPTIONAL}:
        return None
    if not _is_laid_out(dataset):
        return None
    with parsing(request.path, "NetCDF"):
        dataset = dataset.compute()
    has_idle_w = "w" in dataset and not np.nan_to_num(dataset["w"].values).any()
    if has_idle_w or not _has_distinct_nodes(dataset) or _may_hold_markers(dataset):
        return None
    names = [str(name) for name in dataset.data_vars]
    trusted = doubted.trusted(dataset.attrs, names, dataset.sizes["time"], request)
    dataset = dataset.drop_vars([name for name in names if name not in trusted.names])
    if len(trusted.times) < dataset.sizes["time"]:
        dataset = dataset.isel(time=trusted.times)
    return dataset.assign_attrs(trusted.attrs)


def _variables(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """The numeric variables. A vector's components are named as ParaView does: U:0, U:1."""
    found: dict[str, xr.Variable] = {}
    for name, variable in dataset.variables.items():
        axis = next((dim for dim in variable.dims if re.match(COMPONENTS, str(dim))), None)
        if axis and variable.ndim > 1 and variable.sizes[axis] <= 3:
            found |= {
                f"{name}:{index}": variable.isel({axis: index}) for index in range(variable.sizes[axis])
            }
        elif variable.dtype.kind in "fiucbMm":  # numbers, flags, dates and durations
            found[str(name)] = variable
    return found


def _unit(variable: xr.Variable) -> str:
    return str(variable.attrs.get("units", ""))


def _times(clock: xr.Variable, units: dict[str, str]) -> np.ndarray:
    """`units` gets their unit."""
    times = clock.values.ravel()
    if np.issubdtype(times.dtype, np.datetime64):
        times = times - times.min()
    if np.issubdtype(times.dtype, np.timedelta64):
        units["t"] = "s"
        return times / np.timedelta64(1, "s")
    if "t" in units:
        units["t"] = units["t"].split(" since ")[0]
    return as_decimals(times)


def _frame_numbers(variables: list[xr.Variable], request: Request) -> xr.Variable | None:
    for variable in variables:
        for dim, size in variable.sizes.items():
            if re.fullmatch(FRAMES, str(dim)) and size > 1:
                request.say_frames_are_numbered(size)
                return xr.Variable([dim], np.arange(size))
    return None


def _without_coordinates(variables: dict[str, xr.Variable], request: Request) -> Source:
    def lazy(variable: xr.Variable) -> Variable:
        return Variable(variable.shape, lambda where: variable[where].values, _unit(variable))

    dims = max((variable.dims for variable in variables.values()), key=len, default=())
    names = [str(dim).lower().removeprefix("n") for dim in dims]
    axes = [name if name in ("x", "y") else "time" for name in names]
    usual_axes = ",".join(axes) if {"x", "y"} <= set(axes) else "time,y,x"
    return arrays.source({name: lazy(variable) for name, variable in variables.items()}, request, usual_axes)


def _column(
    label: str, variable: xr.Variable, space: dict[Hashable, int], time_dims: tuple, request: Request
) -> arrays.Column:
    """`space` has the size of each dimension along which the nodes run."""
    extra = [dim for dim in variable.dims if dim not in space and dim not in time_dims]
    if any(variable.sizes[dim] != 1 for dim in extra):
        raise InputError(
            f"{request.path}: {label} runs along {', '.join(map(str, extra))}, which is no "
            "coordinate or time. Name it with --field t=NAME, or select one with xarray."
        )
    variable = variable.isel(dict.fromkeys(extra, 0))
    timed = [dim for dim in time_dims if dim in variable.dims]
    nodes = math.prod(space.values())

    def read(block: slice) -> np.ndarray:
        with parsing(request.path, "NetCDF"):
            part = variable.isel(dict.fromkeys(timed, block)).compute()
        steps = {dim: part.sizes[dim] for dim in timed}
        return part.set_dims(steps | space).values.reshape(math.prod(steps.values()), nodes)

    return arrays.in_blocks(read, nodes) if timed else arrays.constant(read(slice(None))[0])


def _on_coordinates(
    dataset: xr.Dataset, variables: dict[str, xr.Variable], ours: bool, request: Request
) -> Source:
    if request.options.spacing:
        raise InputError(f"{request.path} has coordinates of its own. Leave out --spacing.")
    naming = request.choose({name: _unit(variable) for name, variable in variables.items()})
    chosen = {role: variables[label] for role, label in naming.labels.items()}
    clock = chosen.pop("t") if "t" in chosen else _frame_numbers(list(chosen.values()), request)
    sizes = {dim: size for axis in AXES if axis in chosen for dim, size in chosen[axis].sizes.items()}
    if clock is not None and (clock.ndim > 1 or set(sizes) <= set(clock.dims)):
        raise InputError(f"{request.path}: {naming.labels['t']} is not an axis of times. Save it as a table.")
    time_dims = () if clock is None else clock.dims
    times = np.zeros(1) if clock is None else _times(clock, naming.units)

    # The nodes keep the order in which the first field is stored.
    stored_order = next((chosen[role].dims for role in QUANTITIES if role in chosen), tuple(sizes)[::-1])
    space = {dim: sizes[dim] for dim in (*stored_order, *sizes) if dim in sizes and dim not in time_dims}
    nodes = math.prod(space.values())
    request.check_size(nodes, len(times))
    columns = {
        role: _column(naming.labels[role], variable, space, time_dims, request)
        for role, variable in chosen.items()
        if role not in FLAGS or set(variable.dims) <= {*space, *time_dims}
    }
    cells = dataset["cells"].values if ours and "cells" in dataset.variables else None
    if cells is not None and (not cells.size or cells.max() >= nodes):  # some nodes were taken out since
        cells = None
    return Source(naming, arrays.parts_of(times, columns, cells), timeless=clock is None, ours=ours)


def read_dataset(dataset: xr.Dataset, request: Request) -> Source:
    variables, ours = _variables(dataset), _is_ours(dataset, request)
    if has_positions(variables) or request.options.pairs("field").keys() & set(AXES):
        source = _on_coordinates(dataset, variables, ours, request)
        with parsing(request.path, "NetCDF"):
            source.attrs = domain_of(dataset).attrs()
    else:
        source = _without_coordinates(variables, request)
    if ours or "format_version" in dataset.attrs:
        source.attrs = dataset.attrs | source.attrs
    return source


def read(request: Request) -> Source:
    return read_dataset(open_dataset(request), request)

"""NetCDF files and xarray datasets: our own, and those on a grid."""

import math
import re
from typing import Any

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION, domain_of, field_names, mesh_moves, positions
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import arrays
from bubbletool.flow.readers.missing import HUGE, USUAL_MARKER
from bubbletool.flow.readers.names import AXES, FLAGS, QUANTITIES, has_positions
from bubbletool.flow.readers.plane import distinct
from bubbletool.flow.readers.source import MAX_VALUES, Request, Source, parsing
from bubbletool.flow.readers.variables import Variable
from bubbletool.provenance import check_format_version

#: NetCDF's default for what was never written, which no longer stands out once it has been scaled.
PACKED_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647}
#: A dimension that counts times, though it has no variable.
FRAMES = r"(?i)n?t|(times?|frames?|steps?|snapshots?|records?)"


def open_dataset(request: Request) -> xr.Dataset:
    """The file, opened lazily until the request ends."""
    import h5py

    with parsing(request.path, "NetCDF"):
        hdf5: dict[str, Any] = {"engine": "h5netcdf", "phony_dims": "sort"}
        engine = hdf5 if h5py.is_hdf5(request.path) else {"engine": "scipy"}
        opened = xr.open_dataset(request.path, decode_cf=False, cache=False, **engine)
        request.cleanup.enter_context(opened)
        for variable in opened.variables.values():
            if "scale_factor" in variable.attrs and (fill := PACKED_FILLS.get(variable.dtype.str[1:])):
                variable.attrs.setdefault("_FillValue", variable.attrs.get("missing_value", fill))
        return xr.decode_cf(opened, decode_times=False, decode_timedelta=False)


def _is_ours(dataset: xr.Dataset, request: Request) -> bool:
    if not ({"time", "node"} <= set(dataset.dims) and {"x", "y", "time"} <= set(dataset.coords)):
        return False
    check_format_version(dataset.attrs.get("format_version", FORMAT_VERSION), FORMAT_VERSION, request.path)
    return True


def as_it_is(dataset: xr.Dataset, request: Request) -> xr.Dataset | None:
    """The dataset itself, with all that it carries, if it is a fields dataset that needs no mending."""
    if not _is_ours(dataset, request) or request.options != ReadOptions() or "z" in dataset.variables:
        return None
    names, times = field_names(dataset), dataset["time"].values
    if request.positions_only:
        dataset, names = dataset.drop_vars(list(dataset.data_vars)), []
    elif not names or len(names) < len(dataset.data_vars):
        return None
    laid_out = all(
        dataset[name].dims == ("time", "node") and dataset[name].dtype.kind == "f" for name in names
    )
    placed = dataset["x"].dims == dataset["y"].dims and dataset["x"].dims in (("node",), ("time", "node"))
    timed = times.dtype.kind == "f" and np.isfinite(times).all() and (np.diff(times) > 0).all()
    size = len(times) * dataset.sizes["node"]
    if not (laid_out and placed and timed and 0 < size * max(1, len(names)) <= MAX_VALUES):
        return None
    with parsing(request.path, "NetCDF"):
        dataset = dataset.compute()
    for index in range(len(times) if mesh_moves(dataset) else 1):
        points = positions(dataset, index)
        points = points[~np.isnan(points).all(axis=1)] if mesh_moves(dataset) else points
        if not np.isfinite(points).all() or len(distinct(points)[1]) < len(points):
            return None
    ends = [float(end.reduce(dataset[name].values, None)) for name in names for end in (np.fmin, np.fmax)]
    foreign = "format_version" not in dataset.attrs
    marked = (abs(end) >= HUGE or (foreign and USUAL_MARKER.fullmatch(f"{end:.7g}")) for end in ends)
    return None if any(marked) else dataset


def _variables(dataset: xr.Dataset) -> dict[str, xr.Variable]:
    """The numeric variables. A vector's components are named as ParaView does: U:0, U:1."""
    found: dict[str, xr.Variable] = {}
    for name, variable in dataset.variables.items():
        axis = [dim for dim in variable.dims if re.match("(?i)comp|vec|dim$|xy", str(dim))]
        if axis and variable.ndim > 1 and variable.sizes[axis[0]] <= 3:
            found |= {f"{name}:{i}": variable.isel({axis[0]: i}) for i in range(variable.sizes[axis[0]])}
        elif variable.dtype.kind in "fiucbMm":
            found[str(name)] = variable
    return found


def _times(variable: xr.Variable | None, source: Source) -> np.ndarray:
    if variable is None:
        source.timeless = True
        return np.zeros(1)
    times, units = variable.values.ravel(), source.naming.units
    if times.dtype.kind in "Mm":
        units["t"] = "s"
        return (times - times.min() if times.dtype.kind == "M" else times) / np.timedelta64(1, "s")
    if "t" in units:
        units["t"] = units["t"].split(" since ")[0]
    # In single precision 0.1 is 0.10000000149, which matches no time of another file.
    return times.astype(str).astype(float)


def _without_coordinates(variables: dict[str, xr.Variable], request: Request) -> Source:
    def lazy(item: xr.Variable) -> Variable:
        return Variable(item.shape, lambda where: item[where].values, str(item.attrs.get("units", "")))

    dims = max((item.dims for item in variables.values()), key=len, default=())
    named = [str(dim).lower()[-1] if re.fullmatch("(?i)n?[xy]", str(dim)) else "time" for dim in dims]
    axes = ",".join(named) if {"x", "y"} <= set(named) else "time,y,x"
    return arrays.source({name: lazy(item) for name, item in variables.items()}, request, axes)


def read_dataset(dataset: xr.Dataset, request: Request) -> Source:
    variables, ours = _variables(dataset), _is_ours(dataset, request)
    if not has_positions(list(variables)) and not request.options.pairs("field").keys() & set(AXES):
        return _without_coordinates(variables, request)
    if request.options.spacing:
        raise InputError(f"{request.path} has coordinates of its own. Leave out --spacing.")
    naming = request.choose({name: str(item.attrs.get("units", "")) for name, item in variables.items()})
    chosen = {role: variables[label] for role, label in naming.labels.items()}
    with parsing(request.path, "NetCDF"):
        source = Source(
            naming, [], ours=ours, attrs=(dataset.attrs if ours else {}) | domain_of(dataset).attrs()
        )
    clock = chosen.pop("t", None)
    frames = [dim for item in chosen.values() for dim in item.dims if re.fullmatch(FRAMES, str(dim))]
    if clock is None and frames and dataset.sizes[frames[0]] > 1:
        clock = xr.Variable(frames[:1], np.arange(dataset.sizes[frames[0]]))
        request.say_frames_are_numbered(clock.size)
    sizes = {dim: size for axis in AXES if axis in chosen for dim, size in chosen[axis].sizes.items()}
    if clock is not None and (clock.ndim > 1 or set(sizes) <= set(clock.dims)):
        raise InputError(f"{request.path}: {naming.labels['t']} is not an axis of times. Save it as a table.")
    along = clock.dims if clock is not None else ()
    leading = next((chosen[role].dims for role in QUANTITIES if role in chosen), tuple(sizes)[::-1])
    space = {dim: sizes[dim] for dim in (*leading, *sizes) if dim in sizes and dim not in along}
    times, nodes = _times(clock, source), math.prod(space.values())
    request.check_size(nodes, len(times))

    def column(role: str, variable: xr.Variable) -> arrays.Column:
        extra = [dim for dim in variable.dims if dim not in space and dim not in along]
        if any(variable.sizes[dim] != 1 for dim in extra):
            raise InputError(
                f"{request.path}: {naming.labels[role]} runs along {', '.join(map(str, extra))}, which is no "
                "coordinate or time. Name it with --field t=NAME, or select one with xarray."
            )
        variable = variable.isel(dict.fromkeys(extra, 0))

        def read(block: slice) -> np.ndarray:
            with parsing(request.path, "NetCDF"):
                part = variable.isel({dim: block for dim in along if dim in variable.dims}).compute()
            steps = {dim: part.sizes[dim] for dim in along if dim in part.dims}
            return part.set_dims(steps | space).values.reshape(math.prod(steps.values()), nodes)

        timed = set(along) & set(variable.dims)
        return arrays.in_blocks(read, nodes) if timed else arrays.constant(read(slice(None))[0])

    cells = dataset["cells"].values if ours and "cells" in dataset.variables else None
    cells = cells if cells is not None and cells.size and cells.max() < nodes else None
    chosen = {
        role: item for role, item in chosen.items() if role not in FLAGS or set(item.dims) <= {*space, *along}
    }
    source.parts = arrays.parts_of(times, {role: column(role, item) for role, item in chosen.items()}, cells)
    return source


def read(request: Request) -> Source:
    return read_dataset(open_dataset(request), request)

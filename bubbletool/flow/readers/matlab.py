"""MATLAB files, v5 and v7.3: nodes by times either way round, grids, and the PINN literature's X_star."""

import dataclasses
import functools
import itertools
import json
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION
from bubbletool.flow.readers import arrays
from bubbletool.flow.readers.names import AXES, QUANTITIES, Naming
from bubbletool.flow.readers.source import Part, Request, Source, Spill, parsing
from bubbletool.provenance import check_format_version

NUMERIC = {"double", "single", "logical", *(f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64))}
#: Variables whose axis of length 2 or 3 may hold components.
VECTORS = {"x", "x_star", "xy", "points", "coordinates", "coords", "u", "u_star", "velocity"}


@dataclasses.dataclass
class Variable:
    shape: tuple[int, ...]  #: as MATLAB shows it
    read: Callable[[tuple[Any, ...]], np.ndarray]  #: takes an index or a slice for each axis

    def at(self, axis: int, index: int) -> "Variable":
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return Variable(shape, lambda where: self.read((*where[:axis], index, *where[axis:])))

    def squeezed(self) -> "Variable":
        return self.at(self.shape.index(1), 0).squeezed() if 1 in self.shape else self

    def whole(self) -> np.ndarray:
        return self.read((slice(None),) * len(self.shape))


def _version_5(request: Request) -> tuple[dict[str, Variable], str]:
    from scipy.io import loadmat, whosmat

    held: dict[str, np.ndarray] = {}  # one variable at a time

    def read(name: str, where: tuple[Any, ...]) -> np.ndarray:
        if name not in held:
            held.clear()
            with parsing(request.path, "a MATLAB file"):
                held[name] = loadmat(request.path, variable_names=[name], appendmat=False)[name]
        return np.array(held[name][where])

    request.cleanup.callback(held.clear)
    with parsing(request.path, "a MATLAB file"):
        listed = whosmat(request.path, appendmat=False)
        # The listing of a file that is cut short just lacks the later variables.
        if listed and listed[-1][2] in NUMERIC:
            read(listed[-1][0], (slice(0),))
    found = {
        name: Variable(shape, functools.partial(read, name))
        for name, shape, kind in listed
        if kind in NUMERIC
    }
    return found, str(read("bubbletool", (0,))) if any(item[0] == "bubbletool" for item in listed) else ""


def _version_7_3(request: Request) -> dict[str, Variable]:
    import h5py

    def read(stored: Any, where: tuple[Any, ...]) -> np.ndarray:
        with parsing(request.path, "a MATLAB file"):
            array = np.asarray(stored[where[::-1]]).T  # HDF5 holds MATLAB's axes in reverse
        return array["real"] + 1j * array["imag"] if array.dtype.names else array

    with parsing(request.path, "a MATLAB file"):
        file = request.cleanup.enter_context(h5py.File(request.path, "r"))
        return {
            name: Variable(item.shape[::-1], functools.partial(read, item))
            for name, item in file.items()
            if isinstance(item, h5py.Dataset)
            and np.asarray(item.attrs.get("MATLAB_class", "double")).astype(str).item() in NUMERIC
        }


def _with_components(found: dict[str, Variable]) -> dict[str, Variable]:
    """X and U_star as X:0, X:1 and so on, unless the second component is a variable of its own."""
    plain = {name.lower().removesuffix("_star") for name in found}
    variables = {}
    for name, variable in found.items():
        apart = {"x": "y", "u": "v"}.get(name.lower().removesuffix("_star")) in plain
        axes = [axis for axis in (1, 0, 2) if variable.shape[axis : axis + 1] in ((2,), (3,))]
        if name.lower() in VECTORS and axes and not apart and len(variable.squeezed().shape) > 1:
            for index in range(variable.shape[axes[0]]):
                variables[f"{name}:{index}"] = variable.at(axes[0], index).squeezed()
        elif math.prod(variable.shape):
            variables[name] = variable.squeezed()
    return variables


def _order(
    label: str, shape: tuple[int, ...], layouts: list[dict[str, int]], request: Request
) -> tuple[str, ...]:
    """The name of each axis of a variable: the one way in which its shape fits one of `layouts`."""
    fits = []
    for layout in layouts:
        sizes = {axis: size for axis, size in layout.items() if size != 1}
        orders = [order for order in itertools.permutations(sizes) if shape == tuple(map(sizes.get, order))]
        # The axes of a matrix of positions keep their order.
        fits += [o for o in orders if (own := [axis for axis in o if axis.isdigit()]) == sorted(own)]
    if request.options.axes and len(fits) > 1:
        stated = request.options.axes.replace(" ", "").split(",")
        fits = [order for order in fits if list(order) == [axis for axis in stated if axis in order]] or fits
    size = " x ".join(map(str, shape))
    if len(fits) > 1:
        choices = " or ".join(f"--axes {','.join(order)}" for order in fits)
        raise InputError(
            f"{request.path}: {label} is {size}, which fits more than one order. Give {choices}."
        )
    if not fits:
        wanted = " or ".join(" x ".join(map(str, layout.values())) for layout in layouts)
        raise InputError(
            f"{request.path}: {label} is {size}, but the positions and times make it {wanted}. "
            "Save them together again, or name them with --field t=NAME and the like."
        )
    return fits[0]


def _layout(chosen: dict[str, Variable], naming: Naming, steps: int, request: Request) -> dict[str, int]:
    """The size of each axis of the fields."""
    places = {axis: chosen[axis].shape for axis in AXES if axis in chosen}
    shape = next(iter(places.values()))
    sample = next((role for role in QUANTITIES if role in chosen), None)
    layouts = []
    if len(set(places.values())) == 1 and len(shape) <= 1:
        layouts.append({"node": math.prod(shape), "time": steps})
    if all(len(each) <= 1 for each in places.values()):
        layouts.append({axis: math.prod(each) for axis, each in places.items()} | {"time": steps})
    else:
        shape = max(places.values(), key=len)
        moving = steps in shape and (sample is None or chosen[sample].shape == shape)
        if moving:
            last = len(shape) - 1 - shape[::-1].index(steps)
            shape = shape[:last] + shape[last + 1 :]
        axes = {"node": shape[0]} if len(shape) == 1 else {str(i + 1): size for i, size in enumerate(shape)}
        layouts.append(axes | {"time": steps})
    if sample is None:
        return layouts[0]
    order = _order(naming.labels[sample], chosen[sample].shape, layouts, request)
    return next(layout for layout in layouts if set(order) <= set(layout))


def _times(variable: Variable | None) -> np.ndarray:
    """The times, also where ndgrid has spread them over the nodes."""
    times = np.zeros(1) if variable is None else variable.whole()
    for axis in range(times.ndim if times.ndim > 1 else 0):
        if not np.ptp(times, axis=axis).any():
            times = times.take([0], axis=axis)
    return times.ravel().astype(str).astype(float)  # as text, so that single precision's 0.1 stays 0.1


def _rows(chosen: dict[str, Variable], times: np.ndarray, naming: Naming) -> Source:
    """Vectors of one length, which are the columns of a long table."""
    columns = {role: variable.whole() for role, variable in chosen.items()}
    order = np.argsort(times, kind="stable")
    unique, starts = np.unique(times[order], return_index=True)

    def load(rows: np.ndarray) -> Part:
        return Part({role: column[rows] for role, column in columns.items()})

    groups = zip(unique, np.split(order, starts[1:]), strict=True)
    return Source(naming, [(time, functools.partial(load, rows)) for time, rows in groups])


def read(request: Request) -> Source:
    import h5py

    hdf5 = h5py.is_hdf5(request.path)
    found, record = (_version_7_3(request), "") if hdf5 else _version_5(request)
    units, about = {}, {}
    if record:
        with parsing(request.path, "as bubbletool wrote it"):
            about = json.loads(record)
            check_format_version(about["format_version"], FORMAT_VERSION, request.path)
            units = {
                {"x": "X:0", "y": "X:1", "time": "t", "phi": "phil"}.get(k, k): v
                for k, v in about["units"].items()
            }
        request = dataclasses.replace(request, options=dataclasses.replace(request.options, axes="node,time"))
    variables = _with_components(found)
    naming = request.choose({label: units.get(label, "") for label in variables})
    chosen = {role: variables[label] for role, label in naming.labels.items()}
    times = _times(chosen.pop("t", None))
    if len(times) > 1 and not record and all(item.shape == times.shape for item in chosen.values()):
        return _rows(chosen, times, naming)
    layout = _layout(chosen, naming, len(times), request)
    space = [axis for axis in layout if axis != "time"][::-1]  # the first axis runs fastest, as in u(:)
    nodes = math.prod(layout[axis] for axis in space)
    request.check_size(nodes, len(times))
    spill = Spill(request.cleanup)

    def column(role: str, variable: Variable) -> arrays.Column:
        fixed = {role: layout[role]} if role in layout else {axis: layout[axis] for axis in space}
        timed = role not in layout and math.prod(variable.shape) != nodes
        timed = timed or (role in QUANTITIES and len(times) > 1)
        order = _order(naming.labels[role], variable.shape, [layout if timed else fixed], request)

        def block(steps: slice) -> np.ndarray:
            array = variable.read(tuple(steps if axis == "time" else slice(None) for axis in order))
            axes = [*order, *(axis for axis in layout if axis not in order)]
            array = array.reshape(array.shape + (1,) * (len(axes) - len(order)))
            array = array.transpose([axes.index(axis) for axis in ("time", *space)])
            return np.broadcast_to(array, (len(array), *map(layout.__getitem__, space))).reshape(-1, nodes)

        if "time" not in order:
            return arrays.constant(block(slice(None))[0])
        sliced = arrays.in_blocks(block, nodes)
        if hdf5:
            return sliced
        for index in range(len(times)):  # a v5 variable is read whole, so set it aside before the next
            spill.add((role, index), sliced(index))
        return lambda index: spill.get((role, index))

    parts = arrays.parts_of(times, {role: column(role, variable) for role, variable in chosen.items()})
    return Source(
        naming, parts, timeless="t" not in naming.labels, ours=bool(record), attrs=about.get("domain", {})
    )

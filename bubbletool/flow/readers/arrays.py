"""From arrays whose axes have no names to times: nodes by times either way round, grids, and frames."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, FLAGS, QUANTITIES, Naming, has_positions, listing
from bubbletool.flow.readers.source import Part, Request, Source, Spill, by_time
from bubbletool.flow.readers.variables import Variable, by_frame

BLOCK_VALUES = 2**21

#: Given the index of a time: the (node,) values of one variable.
Column = Callable[[int], np.ndarray]
Layout = dict[str, int]  #: the size of each axis


def in_blocks(read: Callable[[slice], np.ndarray], nodes: int) -> Column:
    """A column from `read`, which gives (time, node) values. One time alone may span a whole file."""
    size = max(1, BLOCK_VALUES // max(1, nodes))
    block = functools.lru_cache(1)(lambda number: read(slice(number * size, (number + 1) * size)))
    return lambda index: block(index // size)[index % size]


def constant(values: np.ndarray) -> Column:
    return lambda index: values


def parts_of(
    times: np.ndarray, columns: Mapping[str, Column], cells: np.ndarray | None = None
) -> list[tuple[float, Any]]:
    def load(index: int) -> Part:
        return Part({role: column(index) for role, column in columns.items()}, cells)

    return [(time, functools.partial(load, index)) for index, time in enumerate(times)]


def _fits(shape: tuple[int, ...], layouts: list[Layout]) -> list[tuple[str, ...]]:
    fits = []
    for layout in layouts:
        sizes = {axis: size for axis, size in layout.items() if size != 1}
        orders = [order for order in itertools.permutations(sizes) if shape == tuple(map(sizes.get, order))]
        # The axes of a matrix of positions keep their order.
        fits += [o for o in orders if (own := [axis for axis in o if axis.isdigit()]) == sorted(own)]
    return fits


def _order(label: str, shape: tuple[int, ...], layouts: list[Layout], request: Request) -> tuple[str, ...]:
    """The name of each axis of a variable: the one way in which its shape fits one of `layouts`."""
    fits = _fits(shape, layouts)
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


def _layouts(chosen: dict[str, Variable], sample: str | None, steps: int) -> list[Layout]:
    """What the positions allow the axes of the fields to be."""
    places = {axis: chosen[axis].shape for axis in AXES if axis in chosen}
    shape = max(places.values(), key=len)
    if len(shape) <= 1:
        scattered = [{"node": math.prod(shape), "time": steps}] if len(set(places.values())) == 1 else []
        return [*scattered, {axis: math.prod(each) for axis, each in places.items()} | {"time": steps}]
    if steps in shape and (sample is None or chosen[sample].shape == shape):  # the mesh may move
        last = len(shape) - 1 - shape[::-1].index(steps)
        shape = shape[:last] + shape[last + 1 :]
    axes = {"node": shape[0]} if len(shape) == 1 else {str(i + 1): size for i, size in enumerate(shape)}
    return [axes | {"time": steps}]


def _sample(chosen: Mapping[str, Variable]) -> str | None:
    """The field with the most values."""
    roles = [role for role in QUANTITIES if role in chosen]
    return max(roles, key=lambda role: math.prod(chosen[role].shape), default=None)


def _count_frames(chosen: dict[str, Variable]) -> int:
    """The length of the axis that the positions do not run along. They lose it if they repeat along it."""
    places = {axis: chosen[axis] for axis in AXES if axis in chosen}
    shapes, sample = {each.shape for each in places.values()}, _sample(chosen)
    for axis, size in enumerate(shape := min(shapes)) if len(shapes) == 1 and len(min(shapes)) > 1 else ():
        firsts = {role: each.at(axis, 0) for role, each in places.items()}
        if all(
            (places[role].at(axis, size - 1).whole() == each.whole()).all() for role, each in firsts.items()
        ):
            chosen |= firsts
            return shape[axis]
    sizes = (1, *chosen[sample].shape) if sample else ()
    return next(
        (size for size in sizes if sample and _fits(chosen[sample].shape, _layouts(chosen, sample, size))), 1
    )


def _times(variable: Variable) -> np.ndarray:
    """The times, also where ndgrid has spread them over the nodes."""
    times = variable.whole()
    for axis in range(times.ndim if times.ndim > 1 else 0):
        if not np.ptp(times, axis=axis).any():
            times = times.take([0], axis=axis)
    return times.ravel().astype(str).astype(float)  # as text, so that single precision's 0.1 stays 0.1


def _columns(
    chosen: dict[str, Variable], naming: Naming, steps: int, request: Request, spill: Spill | None = None
) -> dict[str, Column]:
    """With a `spill`, each variable is set aside before the next is touched."""
    sample = _sample(chosen)
    layouts = _layouts(chosen, sample, steps)
    axes = _order(naming.labels[sample], chosen[sample].shape, layouts, request) if sample else ()
    layout = next(layout for layout in layouts if set(axes) <= set(layout))
    space = [axis for axis in layout if axis != "time"][::-1]  # the first axis runs fastest, as in u(:)
    nodes = math.prod(layout[axis] for axis in space)
    request.check_size(nodes, steps)

    def column(role: str, variable: Variable) -> Column:
        fixed = {role: layout[role]} if role in layout else {axis: layout[axis] for axis in space}
        timed = role not in layout and math.prod(variable.shape) != nodes
        timed = timed or (role in QUANTITIES and steps > 1)
        order = _order(naming.labels[role], variable.shape, [layout if timed else fixed], request)

        def block(times: slice) -> np.ndarray:
            array = variable.read(tuple(times if axis == "time" else slice(None) for axis in order))
            axes = [*order, *(axis for axis in layout if axis not in order)]
            array = array.reshape(array.shape + (1,) * (len(axes) - len(order)))
            array = array.transpose([axes.index(axis) for axis in ("time", *space)])
            return np.broadcast_to(array, (len(array), *map(layout.__getitem__, space))).reshape(-1, nodes)

        if "time" not in order:
            return constant(block(slice(None))[0])
        sliced = in_blocks(block, nodes)
        if spill is None:
            return sliced
        for index in range(steps):
            spill.add((role, index), sliced(index))
        return lambda index: spill.get((role, index))

    # A mask of another size belongs to something else, such as the picture.
    sizes = (nodes, nodes * steps)
    return {
        r: column(r, each) for r, each in chosen.items() if r not in FLAGS or math.prod(each.shape) in sizes
    }


def _grid(variables: Mapping[str, Variable], request: Request, usual_axes: str) -> dict[str, Variable]:
    """Positions at the centres of the cells of a grid that has none."""
    placed = has_positions(list(variables)) or request.options.pairs("field").keys() & set(AXES)
    shape = max((each.shape for each in variables.values()), key=math.prod, default=())
    if placed and request.options.spacing:
        raise InputError(f"{request.path} has coordinates of its own. Leave out --spacing.")
    if placed or len(shape) < 2:
        return {}
    stated = (request.options.axes or usual_axes).replace(" ", "").split(",")
    order = [axis for axis in stated if axis != "time" or len(shape) > 2]
    if (
        not request.options.spacing
        or len(order) != len(shape)
        or not {"x", "y"} <= set(order) <= {"x", "y", "time"}
    ):
        raise InputError(
            f"{request.path} has no coordinates among {listing(variables)}. For a grid, give the distance "
            f"between nodes and the order of the axes, as in --spacing 1 --axes {usual_axes}; "
            "or else name them with --field x=NAME --field y=NAME."
        )
    request.options = dataclasses.replace(request.options, axes=",".join(order))
    steps = dict(zip("xy", request.options.spacings(), strict=True))
    return {axis: Variable.of((np.arange(shape[order.index(axis)]) + 0.5) * steps[axis]) for axis in "xy"}


def _frames(
    frames: dict[Any, dict[str, Variable]], fixed: dict[str, Variable], naming: Naming, request: Request
) -> Source:
    """A time from each of the frames that hold a field."""

    def load(chosen: dict[str, Variable]) -> Part:
        return Part({role: column(0) for role, column in _columns(chosen, naming, 1, request).items()})

    clock = naming.labels.get("t")
    listed = _times(fixed[clock]) if clock in fixed else np.empty(0)
    by_index = set(frames) <= set(range(len(listed)))
    parts = []
    for place, (number, own) in enumerate(sorted(frames.items())):
        found = fixed | own
        chosen = {
            role: found[label] for role, label in naming.labels.items() if label in found and role != "t"
        }
        if not (_sample(chosen) or request.positions_only) or len(chosen.keys() & set(AXES)) < 2:
            continue
        if clock and clock not in own and not (by_index or len(listed) == len(frames)):
            raise InputError(
                f"{request.path} has no time in {clock} for each of its frames. Give --field t=none."
            )
        time = (
            _times(own[clock])[0]
            if clock in own
            else listed[int(number) if by_index else place]
            if clock
            else number
        )
        parts.append((time, functools.partial(load, chosen)))
    if not clock:
        request.say_frames_are_numbered(len(parts))
    return Source(naming, list(parts))


def source(tree: dict[str, Any], request: Request, usual_axes: str, spill: Spill | None = None) -> Source:
    """The result in a file's `tree` of variables. `usual_axes` are those of a grid without coordinates."""
    frames = by_frame(tree)
    every = {label: variable for found in frames.values() for label, variable in found.items()}
    grid = _grid(every, request, usual_axes)
    fixed = frames.pop(None) | grid
    naming = request.choose({label: variable.unit for label, variable in (every | grid).items()})
    if grid:
        naming.remark = f"The axes are {request.options.axes}, and x and y count from the grid's corner."
    if framed := {key: own for key, own in frames.items() if own.keys() & naming.labels.values()}:
        return _frames(framed, fixed, naming, request)
    chosen = {role: fixed[label] for role, label in naming.labels.items()}
    times = _times(chosen.pop("t")) if "t" in chosen else np.arange(_count_frames(chosen), dtype=float)
    if len(times) > 1 and "t" not in naming.labels:
        request.say_frames_are_numbered(len(times))
    if len(times) > 1 and all(
        each.shape == times.shape for each in chosen.values()
    ):  # a long table's columns
        columns = {role: variable.whole() for role, variable in chosen.items()}

        def rows(where: slice | np.ndarray) -> Part:
            return Part({role: column[where] for role, column in columns.items()})

        return Source(naming, [(time, functools.partial(rows, where)) for time, where in by_time(times)])
    parts = parts_of(times, _columns(chosen, naming, len(times), request, spill))
    return Source(naming, parts, timeless="t" not in naming.labels and len(times) == 1)

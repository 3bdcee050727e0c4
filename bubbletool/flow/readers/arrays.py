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
from bubbletool.flow.readers.source import Part, Request, Source, Spill, as_decimals, by_time
from bubbletool.flow.readers.variables import Variable, by_frame

BLOCK_VALUES = 2**21

#: Given the index of a time: the (node,) values of one variable.
Column = Callable[[int], np.ndarray]
#: The size of each axis: time, and node, or x and y, or the 1 and 2 of a matrix of positions.
Sizes = dict[str, int]


def in_blocks(read: Callable[[slice], np.ndarray], nodes: int) -> Column:
    """A column from `read`, which gives (time, node) values. One time alone may span a whole file."""
    size = max(1, BLOCK_VALUES // max(1, nodes))

    @functools.lru_cache(1)
    def block(number: int) -> np.ndarray:
        return read(slice(number * size, (number + 1) * size))

    return lambda index: block(index // size)[index % size]


def constant(values: np.ndarray) -> Column:
    return lambda index: values


def parts_of(
    times: np.ndarray, columns: Mapping[str, Column], cells: np.ndarray | None = None
) -> list[tuple[float, Any]]:
    def load(index: int) -> Part:
        return Part({role: column(index) for role, column in columns.items()}, cells)

    return [(time, functools.partial(load, index)) for index, time in enumerate(times)]


def _fits(shape: tuple[int, ...], layouts: list[Sizes]) -> list[tuple[str, ...]]:
    """Each order of the axes of one of `layouts` that gives the shape."""
    fits = []
    for layout in layouts:
        sizes = {axis: size for axis, size in layout.items() if size != 1}
        for order in itertools.permutations(sizes):
            of_a_matrix = [axis for axis in order if axis.isdigit()]  # which keep their order
            if shape == tuple(sizes[axis] for axis in order) and of_a_matrix == sorted(of_a_matrix):
                fits.append(order)
    return fits


def _order(label: str, shape: tuple[int, ...], layouts: list[Sizes], request: Request) -> tuple[str, ...]:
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


def _layouts(chosen: dict[str, Variable], sample: str | None, steps: int) -> list[Sizes]:
    """What the positions allow the axes of the fields to be."""
    places = {axis: chosen[axis].shape for axis in AXES if axis in chosen}
    shape = max(places.values(), key=len)
    if len(shape) <= 1:
        grid = {axis: math.prod(each) for axis, each in places.items()} | {"time": steps}
        scattered = {"node": math.prod(shape), "time": steps}
        equally_long = len(set(places.values())) == 1
        return [scattered, grid] if equally_long else [grid]
    mesh_may_move = steps in shape and (sample is None or chosen[sample].shape == shape)
    if mesh_may_move:
        time_axis = max(axis for axis, size in enumerate(shape) if size == steps)
        shape = shape[:time_axis] + shape[time_axis + 1 :]
    if len(shape) == 1:
        return [{"node": shape[0], "time": steps}]
    return [{str(number): size for number, size in enumerate(shape, 1)} | {"time": steps}]


def _sample(chosen: Mapping[str, Variable]) -> str | None:
    """The field with the most values."""
    roles = [role for role in QUANTITIES if role in chosen]
    return max(roles, key=lambda role: math.prod(chosen[role].shape), default=None)


def _repeats_along(variable: Variable, axis: int) -> bool:
    first, last = variable.at(axis, 0), variable.at(axis, variable.shape[axis] - 1)
    return np.array_equal(first.whole(), last.whole())


def _count_frames(chosen: dict[str, Variable]) -> int:
    """The length of the axis that the positions do not run along. They lose it if they repeat along it."""
    places = {role: chosen[role] for role in AXES if role in chosen}
    shape, *other_shapes = {each.shape for each in places.values()}
    if len(shape) > 1 and not other_shapes:
        for axis, size in enumerate(shape):
            if all(_repeats_along(each, axis) for each in places.values()):
                chosen |= {role: each.at(axis, 0) for role, each in places.items()}
                return size
    sample = _sample(chosen)
    if sample:
        for size in (1, *chosen[sample].shape):
            if _fits(chosen[sample].shape, _layouts(chosen, sample, size)):
                return size
    return 1


def _times(variable: Variable) -> np.ndarray:
    """The times, also where ndgrid has spread them over the nodes."""
    times = variable.whole()
    if times.ndim > 1:
        for axis in range(times.ndim):
            if not np.ptp(times, axis=axis).any():
                times = times.take([0], axis=axis)
    return as_decimals(times.ravel())


def _by_time_and_node(array: np.ndarray, order: tuple[str, ...], space: Sizes) -> np.ndarray:
    """An array with the axes `order`, repeated along those of `space` that it lacks."""
    wanted = ["time", *space]
    lacking = [axis for axis in wanted if axis not in order]
    axes = [*order, *lacking]
    array = np.expand_dims(array, tuple(range(len(order), len(axes))))
    array = array.transpose([axes.index(axis) for axis in wanted])
    return np.broadcast_to(array, (len(array), *space.values())).reshape(len(array), -1)


def _columns(
    chosen: dict[str, Variable], naming: Naming, steps: int, request: Request, spill: Spill | None = None
) -> dict[str, Column]:
    """With a `spill`, each variable is set aside before the next is touched."""
    sample = _sample(chosen)
    layouts = _layouts(chosen, sample, steps)
    axes = _order(naming.labels[sample], chosen[sample].shape, layouts, request) if sample else ()
    layout = next(layout for layout in layouts if set(axes) <= set(layout))
    # The first axis runs fastest, as in MATLAB's u(:).
    space = {axis: layout[axis] for axis in reversed(layout) if axis != "time"}
    nodes = math.prod(space.values())
    request.check_size(nodes, steps)

    def column(role: str, variable: Variable) -> Column:
        if role in layout:  # a coordinate along one axis of a grid
            sizes = {role: layout[role]}
        elif math.prod(variable.shape) != nodes or (role in QUANTITIES and steps > 1):
            sizes = layout
        else:
            sizes = space
        order = _order(naming.labels[role], variable.shape, [sizes], request)

        def block(times: slice) -> np.ndarray:
            array = variable.read(tuple(times if axis == "time" else slice(None) for axis in order))
            return _by_time_and_node(array, order, space)

        if "time" not in order:
            return constant(block(slice(None))[0])
        sliced = in_blocks(block, nodes)
        if spill is None:
            return sliced
        for index in range(steps):
            spill.add((role, index), sliced(index))
        return lambda index: spill.get((role, index))

    # A mask of another size belongs to something else, such as the picture.
    return {
        role: column(role, variable)
        for role, variable in chosen.items()
        if role not in FLAGS or math.prod(variable.shape) in (nodes, nodes * steps)
    }


def _grid(variables: Mapping[str, Variable], request: Request, usual_axes: str) -> dict[str, Variable]:
    """Positions at the centres of the cells of a grid that has none."""
    placed = has_positions(variables) or request.options.pairs("field").keys() & set(AXES)
    shape = max((each.shape for each in variables.values()), key=math.prod, default=())
    if placed and request.options.spacing:
        raise InputError(f"{request.path} has coordinates of its own. Leave out --spacing.")
    if placed or len(shape) < 2:
        return {}
    stated = (request.options.axes or usual_axes).replace(" ", "").split(",")
    order = [axis for axis in stated if axis != "time" or len(shape) > 2]
    fits = len(order) == len(shape) and {"x", "y"} <= set(order) <= {"x", "y", "time"}
    if not request.options.spacing or not fits:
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
    """A time from each of the frames that hold a field. `fixed` are the variables that they share."""
    clock = naming.labels.get("t")
    listed = _times(fixed[clock]) if clock in fixed else np.empty(0)
    numbers_are_indices = set(frames) <= set(range(len(listed)))

    def time_of(place: int, number: float) -> float:
        if clock is None:
            return number
        if clock in frames[number]:
            return _times(frames[number][clock])[0]
        if numbers_are_indices:
            return listed[int(number)]
        if len(listed) == len(frames):
            return listed[place]
        raise InputError(
            f"{request.path} has no time in {clock} for each of its frames. Give --field t=none."
        )

    def load(chosen: dict[str, Variable]) -> Part:
        return Part({role: column(0) for role, column in _columns(chosen, naming, 1, request).items()})

    parts = []
    for place, number in enumerate(sorted(frames)):
        found = fixed | frames[number]
        chosen = {
            role: found[label] for role, label in naming.labels.items() if label in found and role != "t"
        }
        is_placed = len(chosen.keys() & set(AXES)) >= 2
        if is_placed and (_sample(chosen) or request.positions_only):
            parts.append((time_of(place, number), functools.partial(load, chosen)))
    if not clock:
        request.say_frames_are_numbered(len(parts))
    return Source(naming, list(parts))


def _long_table(chosen: dict[str, Variable], times: np.ndarray, naming: Naming) -> Source:
    """From variables that are the columns of a table, with a row for each node and time."""
    columns = {role: variable.whole() for role, variable in chosen.items()}

    def load(rows: slice | np.ndarray) -> Part:
        return Part({role: column[rows] for role, column in columns.items()})

    return Source(naming, [(time, functools.partial(load, rows)) for time, rows in by_time(times)])


def source(tree: dict[str, Any], request: Request, usual_axes: str, spill: Spill | None = None) -> Source:
    """The result in a file's `tree` of variables. `usual_axes` are those of a grid without coordinates."""
    frames = by_frame(tree)
    every = {label: variable for found in frames.values() for label, variable in found.items()}
    grid = _grid(every, request, usual_axes)
    fixed = frames.pop(None) | grid
    naming = request.choose({label: variable.unit for label, variable in (every | grid).items()})
    if grid:
        naming.remark = f"The axes are {request.options.axes}, and x and y count from the grid's corner."
    used_frames = {number: own for number, own in frames.items() if own.keys() & naming.labels.values()}
    if used_frames:
        return _frames(used_frames, fixed, naming, request)

    chosen = {role: fixed[label] for role, label in naming.labels.items()}
    has_times = "t" in chosen
    times = _times(chosen.pop("t")) if has_times else np.arange(_count_frames(chosen), dtype=float)
    if len(times) > 1 and not has_times:
        request.say_frames_are_numbered(len(times))
    if len(times) > 1 and all(each.shape == times.shape for each in chosen.values()):
        return _long_table(chosen, times, naming)
    parts = parts_of(times, _columns(chosen, naming, len(times), request, spill))
    return Source(naming, parts, timeless=not has_times and len(times) == 1)

"""Arrays that are read in parts, and finding them in a file's groups, structures and cell arrays."""

import collections
import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

#: Variables whose axis of length 2 or 3 may hold components.
VECTORS = {"x", "x_star", "xy", "points", "coordinates", "coords", "u", "u_star", "vel", "velocity"}
SECOND_COMPONENT = {"x": "y", "u": "v"}
#: The name of a group that holds one time.
_STEP = re.compile(r"(?i)(?:t|time|(?:time_?)?step|frame|snap(?:shot)?|iter(?:ation)?)?[_=\s-]*(\d+\.?\d*)")


@dataclasses.dataclass
class Variable:
    shape: tuple[int, ...]
    read: Callable[[tuple[Any, ...]], np.ndarray]  #: takes an index or a slice for each axis
    unit: str = ""

    @classmethod
    def of(cls, array: np.ndarray, unit: str = "") -> "Variable":
        return cls(array.shape, lambda where: np.asarray(array[where]), unit)

    def at(self, axis: int, index: int) -> "Variable":
        shape = self.shape[:axis] + self.shape[axis + 1 :]
        return Variable(shape, lambda where: self.read((*where[:axis], index, *where[axis:])), self.unit)

    def squeezed(self) -> "Variable":
        return self.at(self.shape.index(1), 0).squeezed() if 1 in self.shape else self

    def whole(self) -> np.ndarray:
        return self.read((slice(None),) * len(self.shape))


def _leaves(node: Any, path: tuple[str, ...], frame: float | None) -> Iterator[tuple[Any, ...]]:
    """The path, the frame and the variable of each array that is not empty."""
    if isinstance(node, Variable) and 0 not in node.shape:
        yield path, frame, node
    elif isinstance(node, list) and len(node) == 1:
        yield from _leaves(node[0], path, frame)
    elif isinstance(node, list) and frame is None:
        for index, item in enumerate(node):
            yield from _leaves(item, path, index)
    elif isinstance(node, dict):
        steps = {name: _STEP.fullmatch(name) for name in node} if frame is None else {}
        numbers = {name: float(match[1]) for name, match in steps.items() if match}
        for name, item in node.items():
            # At the top of a file, arrays such as t1 and t2 are variables, and only groups are frames.
            if name in numbers and len(numbers) > 1 and (path or isinstance(item, dict)):
                yield from _leaves(item, path, numbers[name])
            else:
                yield from _leaves(item, (*path, name), frame)


def by_frame(tree: dict[str, Any]) -> dict[float | None, dict[str, Variable]]:
    """The variables of each numbered frame, and under None those of none.

    A variable's label is as much of the end of its path, joined by dots, as tells it from the others.
    """
    leaves = list(_leaves(tree, (), None))
    paths = {path for path, _, _ in leaves}
    uses = collections.Counter(path[start:] for path in paths for start in range(len(path)))
    frames: dict[float | None, dict[str, Variable]] = {None: {}}
    for path, frame, variable in leaves:
        end = next((path[-size:] for size in range(1, len(path)) if uses[path[-size:]] == 1), path)
        frames.setdefault(frame, {})[".".join(end)] = variable
    return {frame: _with_components(found) for frame, found in frames.items()}


def _component_axis(shape: tuple[int, ...]) -> int | None:
    """The likeliest axis of length 2 or 3."""
    likeliest_first = (3, 1, 0, 2) if len(shape) > 3 else (1, 2, 0)
    return next((axis for axis in likeliest_first if axis < len(shape) and shape[axis] in (2, 3)), None)


def _with_components(found: Mapping[str, Variable]) -> dict[str, Variable]:
    """X and U_star as X:0, X:1 and so on, unless the second component is a variable of its own."""
    plain = {name: name.lower().removesuffix("_star") for name in found}
    variables = {}
    for name, variable in found.items():
        has_partner = SECOND_COMPONENT.get(plain[name]) in plain.values()
        is_vector = name.lower() in VECTORS and not has_partner and len(variable.squeezed().shape) > 1
        axis = _component_axis(variable.shape)
        if is_vector and axis is not None:
            for index in range(variable.shape[axis]):
                variables[f"{name}:{index}"] = variable.at(axis, index).squeezed()
        else:
            variables[name] = variable.squeezed()
    return variables

"""The staggered grid. Arrays are indexed [row, column], with row 0 at the bottom.

| Where | What | Shape |
|---|---|---|
| cell centres | phi, p | (rows, columns) |
| left faces | u | (rows, columns) |
| bottom faces, and the top wall | v | (rows + 1, columns) |
| bottom left corners, and the top wall | stream function | (rows + 1, columns) |

The right end has no column of its own. It is column 0 again, whether the ends are joined or both are walls.
An open side is a free-slip wall that is very far away, reached by cells that grow.
"""

import dataclasses
import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bubbletool.flow.dataset import Domain, Patch

Vector = tuple[np.ndarray, np.ndarray]

#: Beyond an open side each cell is this many times the last. Less gains nothing on Hadamard's sphere.
FAR_GROWTH = 1.3
#: An open side's wall is this many bubble radii away. A wall slows a creeping sphere by 2.1 radii over that.
FAR = 500.0


def growing(cell: float, distance: float, growth: float = FAR_GROWTH) -> np.ndarray:
    """The far edges of cells that grow from one of width `cell`; the last is at `distance`."""
    count = max(1, round(math.log1p(distance * (growth - 1) / (cell * growth)) / math.log(growth)))
    edges = np.cumsum(growth ** np.arange(count))
    return edges * distance / edges[-1]


def opened(edges: np.ndarray, before: bool, after: bool, radius: float) -> np.ndarray:
    """`edges` continued far beyond their open ends, for bubbles of that radius."""
    distance = FAR * radius + edges[-1] - edges[0]
    if before:
        edges = np.append(edges[0] - growing(edges[1] - edges[0], distance)[::-1], edges)
    if after:
        edges = np.append(edges, edges[-1] + growing(edges[-1] - edges[-2], distance))
    return edges


def wall_grip(cell: float, slip_length: float) -> float:
    """`Grid.grip` of a wall with Navier's slip, beside a cell of that width."""
    return cell / (cell + 2 * slip_length)


def box_domain(bounds: np.ndarray, kinds: Mapping[str, Any], axisymmetric: bool) -> Domain:
    """The left, right, bottom and top as patches, so that a command that reads the flow knows of them."""
    left, right, bottom, top = bounds
    ends = {"right": [1, 2], "bottom": [0, 1], "top": [2, 3]}
    if axisymmetric:
        left = 0.0
    else:
        ends["left"] = [3, 0]
    corners = np.array([(left, bottom), (right, bottom), (right, top), (left, top)])
    patches = {side: Patch(kinds[side], corners[None, pair]) for side, pair in ends.items()}
    periodic = {}
    if kinds["right"] == "periodic":
        periodic["x"] = (left, right)
    if kinds["top"] == "periodic":
        periodic["y"] = (bottom, top)
    return Domain(axisymmetric, periodic, patches)


@dataclasses.dataclass(frozen=True, eq=False)
class Grid:
    x_edges: np.ndarray
    y_edges: np.ndarray
    periodic: bool = False
    axisymmetric: bool = False  #: x is the radius, and the left side is the axis
    #: The shear stress on the left, right, bottom and top, as a share of what no slip would give.
    grip: tuple[float, ...] = (0.0, 0.0, 1.0, 1.0)

    @property
    def rows(self) -> int:
        return len(self.y_edges) - 1

    @property
    def columns(self) -> int:
        return len(self.x_edges) - 1

    @cached_property
    def x(self) -> np.ndarray:
        return (self.x_edges[1:] + self.x_edges[:-1]) / 2

    @cached_property
    def y(self) -> np.ndarray:
        return (self.y_edges[1:] + self.y_edges[:-1]) / 2

    @cached_property
    def dx(self) -> np.ndarray:
        return np.diff(self.x_edges)

    @cached_property
    def dy(self) -> np.ndarray:
        return np.diff(self.y_edges)

    @cached_property
    def gap_x(self) -> np.ndarray:
        """(columns,) the distance between the centres on either side of each left face."""
        return (self.dx + np.roll(self.dx, 1)) / 2

    @cached_property
    def gap_y(self) -> np.ndarray:
        """(rows + 1,) the same for each bottom face; half a cell at a wall."""
        return np.diff(self.y, prepend=self.y_edges[0], append=self.y_edges[-1])

    def depth(self, x: np.ndarray) -> np.ndarray:
        """The flow's extent across the plane at x: the radius (for a radian) about an axis, or else 1."""
        return np.abs(x) if self.axisymmetric else np.ones_like(x)

    @cached_property
    def metric(self) -> tuple[np.ndarray, ...]:
        """For compiled loops: dx, dy, the gaps, and the depth at centres, at left faces and inverted."""
        at_faces = self.depth(self.x_edges[:-1])
        inverse = np.divide(1, at_faces, out=np.zeros(self.columns), where=at_faces > 0)
        return self.dx, self.dy, self.gap_x, self.gap_y, self.depth(self.x), at_faces, inverse

    @cached_property
    def volumes(self) -> np.ndarray:
        return np.outer(self.dy, self.dx * self.depth(self.x))

    def part(self, window: tuple[slice, slice]) -> "Grid":
        rows, columns = window
        x_edges = self.x_edges[columns.start : columns.stop + 1]
        y_edges = self.y_edges[rows.start : rows.stop + 1]
        return dataclasses.replace(self, x_edges=x_edges, y_edges=y_edges)

    def centres(self) -> np.ndarray:
        """(rows * columns, 2) positions, row by row."""
        return np.stack(np.meshgrid(self.x, self.y), axis=-1).reshape(-1, 2)

    def quadrilaterals(self) -> np.ndarray:
        """(cell, 4) numbers of the centres round each inner corner, anticlockwise."""
        number = np.arange(self.rows * self.columns).reshape(self.rows, self.columns)
        corners = (number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1])
        return np.stack(corners, axis=-1).reshape(-1, 4)

    def padded(self, values: np.ndarray) -> np.ndarray:
        """Values at the centres with a ring of ghost cells, which mirror them at a wall."""
        ring = np.empty((self.rows + 2, self.columns + 2))
        ring[1:-1, 1:-1] = values
        if self.periodic:
            ring[1:-1, 0], ring[1:-1, -1] = values[:, -1], values[:, 0]
        else:
            ring[1:-1, 0], ring[1:-1, -1] = values[:, 0], values[:, -1]
        ring[0], ring[-1] = ring[1], ring[-2]
        return ring

    def on_faces(self, values: np.ndarray) -> Vector:
        """Values at the centres, averaged to where u is and to where v is."""
        ring = self.padded(values)
        return (ring[1:-1, :-2] + values) / 2, (ring[:-1, 1:-1] + ring[1:, 1:-1]) / 2

    def on_corners(self, values: np.ndarray) -> np.ndarray:
        ring = self.padded(values)
        return (ring[:-1, :-2] + ring[:-1, 1:-1] + ring[1:, :-2] + ring[1:, 1:-1]) / 4

    def gradient(self, values: np.ndarray) -> Vector:
        """The gradient of values at the centres, on the faces; 0 on a wall."""
        ring = self.padded(values)
        return (values - ring[1:-1, :-2]) / self.gap_x, np.diff(ring[:, 1:-1], axis=0) / self.gap_y[:, None]

    def outflow(self, along_x: np.ndarray, along_y: np.ndarray) -> np.ndarray:
        """The divergence of a vector on the faces, times each cell's volume. Nothing crosses a wall."""
        sideways = along_x * np.outer(self.dy, self.depth(self.x_edges[:-1]))
        upwards = along_y * (self.dx * self.depth(self.x))
        upwards[[0, -1]] = 0
        if not self.periodic:
            sideways[:, 0] = 0
        return np.roll(sideways, -1, axis=1) - sideways + np.diff(upwards, axis=0)

    def at_rest(self) -> Vector:
        """A vector that is 0 on every face."""
        return np.zeros((self.rows, self.columns)), np.zeros((self.rows + 1, self.columns))

    def at_centres(self, u: np.ndarray, v: np.ndarray) -> Vector:
        return (u + np.roll(u, -1, axis=1)) / 2, (v[:-1] + v[1:]) / 2

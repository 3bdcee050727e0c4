"""Finding the rows and columns in a set of points."""

import dataclasses

import numpy as np

#: Coordinates that differ by this share of their extent are one.
SAME_PLACE = 1e-6
#: Far from the origin, single precision moves a coordinate by up to this share of its value.
SINGLE_PRECISION = 2.5e-7
#: But however far the origin is, coordinates that differ by this share of their extent are two.
DISTINCT = 1e-4
#: Levels are evenly spaced if none is further than this share of a step from where it should be.
EVEN = 0.02


def rounding(coordinates: np.ndarray) -> float:
    """How far apart two of these (point,) or (point, 2) coordinates may be, and yet be one."""
    low, high = np.nanmin(coordinates, axis=0), np.nanmax(coordinates, axis=0)
    extent, size = np.max(high - low), np.max(np.abs([low, high]))
    return float(np.clip(SINGLE_PRECISION * size, SAME_PLACE * extent, DISTINCT * extent))


def levels(values: np.ndarray, tolerance: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ones of (point,) values in rising order, and which of them each value is."""
    if tolerance is None:
        tolerance = rounding(values)
    ordered = np.unique(values)
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > tolerance]
    return distinct, np.searchsorted(distinct, values, side="right") - 1


def _is_even(places: np.ndarray) -> bool:
    even, step = np.linspace(places[0], places[-1], len(places), retstep=True)
    return bool(np.abs(places - even).max() <= EVEN * step)


@dataclasses.dataclass(frozen=True)
class Lattice:
    """Points that are the crossings of some columns and some rows, each crossing once."""

    x: np.ndarray  #: (column,) rising
    y: np.ndarray  #: (row,) rising
    numbers: np.ndarray  #: (row, column) the point at each crossing

    @property
    def is_even(self) -> bool:
        return _is_even(self.x) and _is_even(self.y)

    @property
    def growth(self) -> float:
        """The greatest ratio of two steps that follow each other."""
        changes = np.concatenate([np.diff(np.log(np.diff(places))) for places in (self.x, self.y)])
        return float(np.exp(np.abs(changes).max(initial=0)))

    def triangles(self) -> np.ndarray:
        """(triangle, 3) point numbers, anticlockwise: each cell cut along its rising diagonal."""
        by_column = self.numbers.T
        lower_left, lower_right = by_column[:-1, :-1].ravel(), by_column[1:, :-1].ravel()
        upper_left, upper_right = by_column[:-1, 1:].ravel(), by_column[1:, 1:].ravel()
        below = np.column_stack([lower_left, lower_right, upper_right])
        above = np.column_stack([lower_left, upper_right, upper_left])
        return np.concatenate([below, above])


def find_lattice(points: np.ndarray) -> Lattice | None:
    """That of (point, 2) points in any order; None unless they fill two or more rows and columns."""
    if len(points) < 4 or not np.isfinite(points).all():
        return None
    x, column = levels(points[:, 0])
    y, row = levels(points[:, 1])
    if min(len(x), len(y)) < 2 or len(x) * len(y) != len(points):
        return None
    numbers = np.full((len(y), len(x)), -1, np.int32)
    numbers[row, column] = np.arange(len(points))
    if (numbers < 0).any():
        return None
    return Lattice(x, y, numbers)


def grid_points(low: np.ndarray, high: np.ndarray, columns: int, rows: int) -> np.ndarray:
    """(rows * columns, 2) points from corner to corner, x changing fastest."""
    x, y = np.meshgrid(np.linspace(low[0], high[0], columns), np.linspace(low[1], high[1], rows), copy=False)
    return np.stack([x, y], axis=-1).reshape(-1, 2)


def grid_shape(extent: np.ndarray, count: int) -> tuple[int, int]:
    """Columns and rows of about `count` square cells over a box of that width and height."""
    columns = int(np.clip(np.sqrt(count * extent[0] / extent[1]).round(), 2, max(2, count // 2)))
    return columns, max(2, round(count / columns))

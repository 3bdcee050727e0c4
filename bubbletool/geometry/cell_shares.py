"""The share of each cell of a grid that polygons cover, exactly."""

from collections.abc import Iterable

import numpy as np


def _cut_at_cell_edges(polygon: np.ndarray) -> np.ndarray:
    """The closed polygon, with a point wherever it crosses a whole number in x or y."""
    closed = np.vstack([polygon, polygon[:1]])
    places = [np.arange(len(closed), dtype=float)]
    for values in closed.T:
        cells = np.floor(values)
        counts = np.abs(np.diff(cells)).astype(int)
        side = np.repeat(np.arange(len(polygon)), counts)
        number = np.arange(len(side)) - (np.cumsum(counts) - counts)[side]
        edge = np.minimum(cells[side], cells[side + 1]) + 1 + number
        places.append(side + (edge - values[side]) / (values[side + 1] - values[side]))
    cuts = np.sort(np.concatenate(places))
    return np.column_stack([np.interp(cuts, places[0], values) for values in closed.T])


def coverage(polygons: Iterable[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
    """(rows, columns) from 0 to 1. The points are (x, y) in cells, so that cell [0, 0] is the unit square.

    Each piece of an outline adds its height to the cells on its right, by Green's theorem.
    """
    rows, columns = shape
    steps = np.zeros((rows, columns + 2))
    for polygon in polygons:
        points = _cut_at_cell_edges(polygon)
        (x, y), rise = (points[1:] + points[:-1]).T / 2, np.diff(points[:, 1])
        rise *= -np.sign(x @ rise)
        inside = (y >= 0) & (y < rows)
        x, row, rise = x[inside].clip(0, columns), y[inside].astype(int), rise[inside]
        column = x.astype(int)
        np.add.at(steps, (row, column), rise * (column + 1 - x))
        np.add.at(steps, (row, column + 1), rise * (x - column))
    return np.cumsum(steps[:, :columns], axis=1).round(9).clip(0, 1)

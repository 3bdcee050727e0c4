"""Distances from points to closed outlines, for drawing bubbles and for teaching the network."""

import numpy as np

from bubbletool.geometry.outlines import Outlines
from bubbletool.jit import compiled


@compiled(fastmath=True)
def _nearest(x: float, y: float, corners: np.ndarray) -> tuple[float, float, float]:
    """The depth of a point in a polygon, negative outside, and the outward direction there."""
    least, to_x, to_y, inside = 1e30, 0.0, 0.0, False
    last_x, last_y = corners[-1, 0] - x, corners[-1, 1] - y
    for corner in range(len(corners)):
        next_x, next_y = corners[corner, 0] - x, corners[corner, 1] - y
        step_x, step_y = next_x - last_x, next_y - last_y
        along = min(max(-(last_x * step_x + last_y * step_y) / (step_x**2 + step_y**2 + 1e-12), 0.0), 1.0)
        foot_x, foot_y = last_x + along * step_x, last_y + along * step_y
        if foot_x**2 + foot_y**2 < least:
            least, to_x, to_y = foot_x**2 + foot_y**2, foot_x, foot_y
        if (last_y > 0) != (next_y > 0) and last_x - last_y * step_x / step_y > 0:
            inside = not inside
        last_x, last_y = next_x, next_y
    depth = (np.sqrt(least) + 1e-6) * (1 if inside else -1)
    return depth, to_x / depth, to_y / depth


@compiled()
def _depths(
    points: np.ndarray, starts: np.ndarray, counts: np.ndarray, size: int, margin: float
) -> np.ndarray:
    found = []
    for number in range(len(starts)):
        corners = points[starts[number] : starts[number] + counts[number]]
        left, right = corners[:, 0].min() - margin, corners[:, 0].max() + margin
        top, bottom = corners[:, 1].min() - margin, corners[:, 1].max() + margin
        for row in range(max(int(top), 0), min(int(bottom) + 1, size)):
            for column in range(max(int(left), 0), min(int(right) + 1, size)):
                depth, out_x, out_y = _nearest(column, row, corners)
                if depth > -margin:
                    found.append((float(number), float(row * size + column), depth, out_x, out_y))
    return np.array(found, np.float32) if len(found) else np.empty((0, 5), np.float32)


def depths(
    outlines: Outlines, size: int, margin: float = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each pixel of a square picture and each outline that it is in or within `margin` of:

    the outline's number, the pixel's flat index, its depth (negative outside) and the complex outward normal.
    """
    found = _depths(outlines.points, outlines.starts, outlines.counts, size, float(margin))
    return found[:, 0].astype(int), found[:, 1].astype(int), found[:, 2], found[:, 3] + 1j * found[:, 4]


@compiled(fastmath=True)
def _rays(
    points: np.ndarray, starts: np.ndarray, counts: np.ndarray, origins: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    lengths = np.full((len(origins), len(directions)), 1e6, np.float32)
    cos, sin = directions.real.astype(np.float32), directions.imag.astype(np.float32)
    for index in range(len(origins)):
        corners = (points[starts[index] : starts[index] + counts[index]] - origins[index]).astype(np.float32)
        last_x, last_y = corners[-1]
        for next_x, next_y in corners:
            area = last_x * next_y - last_y * next_x
            for ray in range(len(directions)):
                before, after = cos[ray] * last_y - sin[ray] * last_x, cos[ray] * next_y - sin[ray] * next_x
                if (before > 0) != (after > 0) and 0 <= area / (after - before) < lengths[index, ray]:
                    lengths[index, ray] = area / (after - before)
            last_x, last_y = next_x, next_y
    return lengths


def ray_lengths(
    outlines: Outlines, owner: np.ndarray, origins: np.ndarray, directions: np.ndarray
) -> np.ndarray:
    """(origin, direction): how far each of `origins` (x, y) is from the outline of its `owner`."""
    return _rays(outlines.points, outlines.starts[owner], outlines.counts[owner], origins, directions)

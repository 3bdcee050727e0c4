"""Whether points are inside closed outlines, by counting the edges that a ray from each crosses."""

import numpy as np


def _crosses(start: np.ndarray, end: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Whether a ray from (x, y) towards greater x meets the edge from `start` to `end`, each an (x, y)."""
    spanned = (start[1] > y) != (end[1] > y)
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = (end[0] - start[0]) / (end[1] - start[1])
        return spanned & (x < start[0] + slope * (y - start[1]))


def encloses(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(point,) whether the (edge, 2 ends, x and y) `edges`, in any order, enclose the (point, 2) `points`.

    No ray meets an axis at x = 0, so the edges need not be closed there.
    """
    order = np.argsort(points[:, 1])
    x, y = points[order].T
    inside = np.zeros(len(points), bool)
    # In order of y, the points that an edge spans are one slice.
    spans = np.searchsorted(y, np.sort(edges[:, :, 1], axis=1))
    used = spans[:, 0] < spans[:, 1]
    for (start, end), (first, last) in zip(edges[used], spans[used], strict=True):
        inside[first:last] ^= _crosses(start, end, x[first:last], y[first:last])
    return inside[np.argsort(order)]


def contains(rims: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each of the complex (rim, point) `points` is inside its own of the complex, closed `rims`."""
    x, y = np.ascontiguousarray(points.real), np.ascontiguousarray(points.imag)
    corners = np.stack([rims.real.T, rims.imag.T], axis=1)[..., None]  # (corner, x and y, rim, 1)
    inside = np.zeros(points.shape, bool)
    for start, end in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        inside ^= _crosses(start, end, x, y)
    return inside

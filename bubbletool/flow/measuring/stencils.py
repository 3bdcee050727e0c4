"""Matrices that take values at a mesh's nodes to values and gradients at other places."""

import numpy as np
from scipy.sparse import csr_array

from bubbletool.flow.mesh import nearest

BATCH = 64  #: places that are looked for together, among the triangles near them
ROUNDING = 1e-6  #: a place so far outside a triangle, in its own size, is in it
#: A quadratic is fitted to the nodes within this many edges: at a wall, one more layer than it needs.
RINGS = 3
#: A node's weight falls as this power of its distance, so that the fit passes close to the nearest ones.
FALL = 4


def locate(points: np.ndarray, corners: np.ndarray, places: np.ndarray) -> tuple[csr_array, np.ndarray]:
    """(place, point) weights of linear interpolation, and whether each place is in a triangle at all."""
    weights, nodes, found = (
        np.zeros((len(places), 3)),
        np.zeros((len(places), 3), int),
        np.zeros(len(places), bool),
    )
    first, second, third = (points[corner] for corner in corners.T)
    low, high = np.minimum(np.minimum(first, second), third), np.maximum(np.maximum(first, second), third)
    (left, bottom), (right, top) = (low - ROUNDING * (high - low)).T, (high + ROUNDING * (high - low)).T
    for start in range(0, len(places), BATCH):
        x, y = places[start : start + BATCH].T
        near = np.flatnonzero((left <= x.max()) & (right >= x.min()) & (bottom <= y.max()) & (top >= y.min()))
        x, y = x[:, None], y[:, None]
        row, column = np.nonzero(
            (left[near] <= x) & (x <= right[near]) & (bottom[near] <= y) & (y <= top[near])
        )
        row, triangle = row + start, corners[near[column]]
        offsets = points[triangle] - places[row, None]
        ahead, behind = np.roll(offsets, -1, axis=1), np.roll(offsets, 1, axis=1)
        parts = ahead[..., 0] * behind[..., 1] - ahead[..., 1] * behind[..., 0]
        with np.errstate(invalid="ignore", divide="ignore"):
            parts /= parts.sum(axis=1, keepdims=True)
        hit = (parts >= -ROUNDING).all(axis=1)
        weights[row[hit]], nodes[row[hit]], found[row[hit]] = parts[hit], triangle[hit], True
    starts = 3 * np.arange(len(places) + 1)
    return csr_array((weights.ravel(), nodes.ravel(), starts), (len(places), len(points))), found


def fit(points: np.ndarray, corners: np.ndarray, places: np.ndarray, degree: int = 2) -> list[csr_array]:
    """(place, point) weights for the value, d/dx and d/dy of a least-squares polynomial of degree 1 or 2.

    Its nodes are reached along the mesh's edges, so that they lie on one side of a solid, and distance is
    measured against their own spread, so that stretched cells do not matter.
    """
    ends = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    links = csr_array((np.ones(corners.size, bool), ends), (len(points), len(points)))
    links, used = links + links.T, np.flatnonzero(np.bincount(corners.ravel()))
    seeds = used[nearest(points[used], places)[1]]
    reached = csr_array(
        (np.ones(len(places), bool), (np.arange(len(places)), seeds)), (len(places), len(points))
    )
    for _ in range(RINGS - 2 + degree):
        reached = reached + reached @ links
    counts = np.diff(reached.indptr)
    filled = np.arange(counts.max()) < counts[:, None]
    offsets = np.zeros((*filled.shape, 2))
    offsets[filled] = points[reached.indices] - places.repeat(counts, axis=0)
    spread, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / counts[:, None, None])
    whitening = axes / np.sqrt(spread)[:, None]
    x, y = np.moveaxis(offsets @ whitening, 2, 0)
    root_weight = filled / (x * x + y * y + 0.1) ** (FALL / 4)
    terms = np.stack([x * 0 + 1, x, y, *([x * x, x * y, y * y] * (degree - 1))], axis=2)
    solution = np.linalg.pinv(terms * root_weight[..., None], 1e-10) * root_weight[:, None]
    rows = [solution[:, 0], *(whitening @ solution[:, 1:3]).transpose(1, 0, 2)]
    return [csr_array((one[filled], reached.indices, reached.indptr), reached.shape) for one in rows]

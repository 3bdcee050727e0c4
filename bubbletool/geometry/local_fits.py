"""Matrices that take values at a mesh's points to a fitted polynomial's value and slopes at other places."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bubbletool.geometry.meshes import nearest, triangle_edges

#: A point's weight falls as this power of its distance, so that the fit passes close to the nearest ones.
FALL = 4
#: Added to the squared distance, in the points' own spread, so that a point at the place has a finite weight.
SOFTENING = 0.1
SINGULAR = 1e-10


class LocalFit(NamedTuple):
    """Each is (place, point)."""

    value: csr_array
    x_slope: csr_array
    y_slope: csr_array


def _within_edges(points: np.ndarray, corners: np.ndarray, places: np.ndarray, count: int) -> csr_array:
    """(place, point) whether a point is within `count` edges of the one nearest to the place."""
    start, end = triangle_edges(corners).T
    links = csr_array((np.ones(len(start), bool), (start, end)), (len(points), len(points)))
    links = links + links.T
    used = np.flatnonzero(np.bincount(start))
    closest = used[nearest(points[used], places)[1]]
    seeds = (np.ones(len(places), bool), (np.arange(len(places)), closest))
    reached = csr_array(seeds, (len(places), len(points)))
    for _ in range(count):
        reached = reached + reached @ links
    return reached


def local_fit(points: np.ndarray, corners: np.ndarray, places: np.ndarray, degree: int = 2) -> LocalFit:
    """A least-squares polynomial of degree 1 or 2 round each place.

    Its points are reached along the mesh's edges, so that they lie on one side of a solid: at a wall, one
    more layer than it needs. Distance is measured against their own spread, so that stretched cells do not
    matter.
    """
    reached = _within_edges(points, corners, places, degree + 1)
    counts = np.diff(reached.indptr)
    filled = np.arange(counts.max()) < counts[:, None]  # each place's points, padded to one length
    offsets = np.zeros((*filled.shape, 2))
    offsets[filled] = points[reached.indices] - places.repeat(counts, axis=0)
    spread, axes = np.linalg.eigh(offsets.transpose(0, 2, 1) @ offsets / counts[:, None, None])
    whitening = axes / np.sqrt(spread)[:, None]
    x, y = np.moveaxis(offsets @ whitening, 2, 0)

    terms = [np.ones_like(x), x, y]
    if degree == 2:
        terms += [x * x, x * y, y * y]
    root_weight = filled / (x * x + y * y + SOFTENING) ** (FALL / 4)
    design = np.stack(terms, axis=2) * root_weight[..., None]
    coefficients = np.linalg.pinv(design, SINGULAR) * root_weight[:, None]
    slopes = whitening @ coefficients[:, 1:3]

    def matrix(weights: np.ndarray) -> csr_array:
        return csr_array((weights[filled], reached.indices, reached.indptr), reached.shape)

    return LocalFit(matrix(coefficients[:, 0]), matrix(slopes[:, 0]), matrix(slopes[:, 1]))

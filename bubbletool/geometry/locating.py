"""Finding the triangle that holds each of some places, and interpolating linearly within it."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from bubbletool.geometry.meshes import fills_hull, hull_triangles, nearest, triangle_areas

ON_EDGE = 1e-6  #: a place so far outside a triangle, in the triangle's own size, is in it
#: Beyond the hull, a triangle's plane is continued for this many of its heights.
REACH = 1.01
PAIRS_AT_ONCE = 100_000  #: of a triangle and a place, which bounds the memory


@dataclasses.dataclass(frozen=True)
class Located:
    """For each place, the three points round it and its weight on each."""

    corners: np.ndarray  #: (place, 3) point numbers
    weights: np.ndarray  #: (place, 3); NaN for a place that is in no triangle

    @property
    def found(self) -> np.ndarray:
        return np.isfinite(self.weights[:, 0])

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """(place,) from (point,) values; NaN outside the triangles and beside a NaN."""
        return np.einsum("pc,pc->p", self.weights, values[self.corners])

    def matrix(self, point_count: int) -> csr_array:
        """`interpolate` as a (place, point) matrix."""
        starts = 3 * np.arange(len(self.weights) + 1)
        shape = (len(self.weights), point_count)
        return csr_array((self.weights.ravel(), self.corners.ravel(), starts), shape)


def _barycentric(points: np.ndarray, corners: np.ndarray, places: np.ndarray) -> np.ndarray:
    """(3, place) the weights of each place on its own triangle; NaN or infinite if that has no area."""
    x = points[:, 0][corners.T] - places[:, 0]
    y = points[:, 1][corners.T] - places[:, 1]
    facing = np.array([x[b] * y[c] - y[b] * x[c] for b, c in ((1, 2), (2, 0), (0, 1))])
    with np.errstate(invalid="ignore", divide="ignore"):
        return facing / facing.sum(axis=0)


def _runs(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The numbers start, start + 1 and so on, `count` of them for each start."""
    return np.arange(counts.sum()) + np.repeat(starts - (np.cumsum(counts) - counts), counts)


def _extents(coordinates: np.ndarray, corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest of one coordinate on each triangle, with room for rounding."""
    own = coordinates[corners.T]
    low, high = own.min(axis=0), own.max(axis=0)
    room = ON_EDGE * (high - low)
    return low - room, high + room


def _candidates(
    points: np.ndarray, corners: np.ndarray, places: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of triangles and places, paired wherever the place is in or near the box round the triangle.

    The places are sorted into level strips, and along each strip by x. A box then holds one run of each
    strip that it meets, which a binary search finds.
    """
    x, y = places.T
    sorted_x, sorted_y = np.sort(x), np.sort(y)
    strip_floors = np.unique(sorted_y[:: int(np.sqrt(len(places)))])
    strip_of_place = np.searchsorted(strip_floors, y, side="right") - 1
    strip_ceilings = sorted_y[np.cumsum(np.bincount(strip_of_place)) - 1]
    keys = np.asarray(strip_of_place * len(places) + np.searchsorted(sorted_x, x))
    order = np.argsort(keys)
    keys = keys[order]

    left, right = _extents(points[:, 0], corners)
    bottom, top = _extents(points[:, 1], corners)
    first_rank, end_rank = np.searchsorted(sorted_x, left), np.searchsorted(sorted_x, right, side="right")
    first_strip = np.searchsorted(strip_ceilings, bottom)
    strip_counts = np.searchsorted(strip_floors, top, side="right") - first_strip
    strip_counts[first_rank == end_rank] = 0
    triangle = np.repeat(np.arange(len(corners)), strip_counts)
    strip_keys = _runs(first_strip, strip_counts) * len(places)
    starts = np.searchsorted(keys, strip_keys + first_rank[triangle])
    counts = np.searchsorted(keys, strip_keys + end_rank[triangle]) - starts

    cuts = np.searchsorted(np.cumsum(counts), np.arange(PAIRS_AT_ONCE, counts.sum(), PAIRS_AT_ONCE))
    for batch in np.split(np.arange(len(counts)), np.unique(cuts)):
        yield np.repeat(triangle[batch], counts[batch]), order[_runs(starts[batch], counts[batch])]


def locate(points: np.ndarray, corners: np.ndarray, places: np.ndarray) -> Located:
    """Where (place, 2) places lie among (triangle, 3) corners, which may overlap or have hanging nodes."""
    located = Located(np.zeros((len(places), 3), np.int32), np.full((len(places), 3), np.nan))
    known = np.flatnonzero(np.isfinite(places).all(axis=1))
    if not len(known) or not len(corners):
        return located
    for triangle, place in _candidates(points, corners, places[known]):
        place = known[place]
        weights = _barycentric(points, corners[triangle], places[place])
        inside = np.flatnonzero(weights.min(axis=0) >= -ON_EDGE)
        located.corners[place[inside]] = corners[triangle[inside]]
        located.weights[place[inside]] = weights.T[inside]
    return located


def locate_or_reach(points: np.ndarray, places: np.ndarray, corners: np.ndarray | None = None) -> Located:
    """As `locate`, but reaching up to a cell beyond the convex hull, and never into a hole of `corners`.

    Without `corners` the whole hull is covered. Points that are NaN are passed over.
    """
    present = np.flatnonzero(np.isfinite(points).all(axis=1))
    given = corners is not None
    if corners is None:
        corners = present[hull_triangles(points[present])]
    located = locate(points, corners, places)
    outside = np.flatnonzero(~located.found & np.isfinite(places).all(axis=1))
    if not len(outside) or not len(corners):
        return located
    if given and not fills_hull(points, corners):
        in_holes = locate(points[present], hull_triangles(points[present]), places[outside]).found
        outside = outside[~in_holes]
    if len(outside):
        corners = corners[triangle_areas(points, corners) > 0]
        closest = corners[nearest(points[corners].mean(axis=1), places[outside])[1]]
        weights = _barycentric(points, closest, places[outside]).T
        reached = weights.min(axis=1) >= -REACH
        located.corners[outside[reached]] = closest[reached]
        located.weights[outside[reached]] = weights[reached]
    return located

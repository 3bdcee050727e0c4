"""Triangles between points that leave holes open, and the area that each point stands for.

Throughout, `points` is (point, 2) and `corners` is (triangle, 3) point numbers.
"""

import numpy as np
import pandas as pd

from bubbletool.geometry.lattice import find_lattice

#: A triangle may span a hole if its circumcircle is this many times as wide as the small ones nearby.
HOLE_WIDTH = 2.5
NEARBY = 9  #: the points round a corner whose triangles are "nearby"
#: A patch of such triangles is a hole if a place in it is this many of its rim's edges from every point.
HOLE_DEPTH = 1.6
#: Past this many points, areas come from the triangles of a sample: Qhull needs a kilobyte a point.
AREA_SAMPLE = 200_000
#: A triangle with less area than this share of its longest side squared is a line.
SLIVER = 1e-9
STANDARD_STEPS = 2**32  #: across the points: far finer than a mesh, and far coarser than rounding


def nearest(points: np.ndarray, queries: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Distances to the `count` nearest of `points` from each query, and their numbers."""
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False).query(queries, min(count, len(points)))


def standardised(points: np.ndarray) -> np.ndarray:
    """The same shape in the unit square, rounded so that neither its origin nor its unit leaves a trace.

    A choice between equal distances, of which a grid is full, then falls the same way.
    """
    size = np.ptp(points, axis=0).max() or 1.0
    return np.round((points - points.min(axis=0)) / size * STANDARD_STEPS) / STANDARD_STEPS


def triangle_areas(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    first = points[corners[:, 1]] - points[corners[:, 0]]
    second = points[corners[:, 2]] - points[corners[:, 0]]
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def side_lengths(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(triangle, 3) of the side that ends at each corner."""
    sides = [points[corners[:, end]] - points[corners[:, end - 1]] for end in range(3)]
    return np.column_stack([np.hypot(*side.T) for side in sides])


def triangle_edges(corners: np.ndarray) -> np.ndarray:
    """(3 * triangle, 2) where each side of each triangle starts and ends."""
    return np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2)


def _edge_keys(edges: np.ndarray) -> np.ndarray:
    """A number for each of (edge, 2) edges, the same whichever way it runs."""
    start, end = edges.astype(np.int64).T
    return np.minimum(start, end) * (edges.max(initial=0) + 1) + np.maximum(start, end)


def rim_edges(corners: np.ndarray) -> np.ndarray:
    """(edge, 2) those of `triangle_edges` that only one triangle has."""
    edges = triangle_edges(corners)
    _, first, uses = np.unique(_edge_keys(edges), return_index=True, return_counts=True)
    return edges[first[uses == 1]]


def least_round_points(count: int, corners: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(point,) the least of the (triangle,) values round each of `count` points; infinite if it has none."""
    least = np.full(count, np.inf)
    np.minimum.at(least, corners.ravel(), values.repeat(3))
    return least


def fills_hull(points: np.ndarray, corners: np.ndarray) -> bool:
    """Whether the triangles leave no hole or bay between the points."""
    from scipy.spatial import ConvexHull

    present = points[np.isfinite(points).all(axis=1)]
    hull = ConvexHull(present - present.mean(axis=0))
    return bool(triangle_areas(points, corners).sum() > (1 - SLIVER) * hull.volume)


def delaunay(points: np.ndarray) -> np.ndarray:
    """Triangles that cover the convex hull; none where the points lie on a line."""
    from scipy.spatial import Delaunay, QhullError

    if len(points) < 3:
        return np.empty((0, 3), np.int32)
    try:
        corners = Delaunay(standardised(points)).simplices
    except QhullError:
        return np.empty((0, 3), np.int32)
    longest = side_lengths(points, corners).max(axis=1)
    return corners[triangle_areas(points, corners) > SLIVER * longest**2]


def _too_wide(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(triangle,) whether each may span a hole."""
    circumradius = side_lengths(points, corners).prod(axis=1) / (4 * triangle_areas(points, corners))
    smallest = least_round_points(len(points), corners, circumradius)
    wide = circumradius > HOLE_WIDTH * smallest[corners].max(axis=1)
    nearby = nearest(points, points[corners[wide]], NEARBY)[1]
    wide[wide] = circumradius[wide] > HOLE_WIDTH * np.median(smallest[nearby], axis=2).max(axis=1)
    return wide


def _without_holes(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """A hole is a patch of wide triangles with a rim of short edges; a gap in sparse points has long ones."""
    from scipy.sparse import coo_array, csgraph

    wide = _too_wide(points, corners)
    if not wide.any():
        return corners
    edges = triangle_edges(corners[wide])
    _, edge_number, uses = np.unique(_edge_keys(edges), return_inverse=True, return_counts=True)
    triangle = np.arange(len(edges)) // 3
    has_edge = coo_array((np.ones(len(edges)), (triangle, edge_number))).tocsr()
    count, patch = csgraph.connected_components(has_edge @ has_edge.T)

    depth = np.zeros(count)
    np.maximum.at(depth, patch[triangle], nearest(points, points[edges].mean(axis=1))[0])
    on_rim = uses[edge_number] == 1
    start, end = edges[on_rim].T
    lengths = pd.Series(np.hypot(*(points[end] - points[start]).T))
    rim_length = lengths.groupby(patch[triangle[on_rim]]).median().to_numpy()
    is_hole = depth > HOLE_DEPTH * rim_length
    wide[wide] = is_hole[patch]
    return corners[~wide]


def grid_triangles(points: np.ndarray) -> np.ndarray | None:
    """Two for each cell, if the points are a lattice with no gap between two blocks."""
    lattice = find_lattice(points)
    if lattice is None or lattice.growth > HOLE_WIDTH:
        return None
    return lattice.triangles()


def hull_triangles(points: np.ndarray) -> np.ndarray:
    """Triangles that cover the convex hull. On a lattice Qhull is slow, and rounding picks its diagonals."""
    lattice = find_lattice(points)
    return delaunay(points) if lattice is None else lattice.triangles()


def triangulate(points: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
    """The (cell, corner) `cells` cut into fans, or else Delaunay's triangles less those across holes."""
    if cells is not None and len(cells):
        fans = np.concatenate([cells[:, [0, i, i + 1]] for i in range(1, cells.shape[1] - 1)])
        return fans[(fans >= 0).all(axis=1)]
    corners = grid_triangles(points)
    if corners is not None:
        return corners
    corners = delaunay(points)
    return _without_holes(points, corners) if len(corners) else corners


def _corner_areas(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(triangle, 3) the mixed areas of Meyer et al. (2003), which on a grid ignore the diagonals."""
    area = triangle_areas(points, corners)[:, None]
    opposite_squared = np.roll(side_lengths(points, corners), 1, axis=1) ** 2
    # By the law of cosines, this has the sign of each corner's cosine.
    cosines = opposite_squared.sum(axis=1, keepdims=True) - 2 * opposite_squared
    along_opposite = opposite_squared * cosines / (32 * np.maximum(area, np.finfo(float).tiny))
    voronoi = along_opposite.sum(axis=1, keepdims=True) - along_opposite
    is_acute = (cosines >= 0).all(axis=1, keepdims=True) & (area > 0)
    obtuse_shares = np.where(cosines == cosines.min(axis=1, keepdims=True), 0.5, 0.25)
    return np.where(is_acute, voronoi, area * obtuse_shares)


def node_areas(points: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
    """(point,) the share of the triangles nearest to each point; ones if there are no triangles."""
    if cells is None and len(points) > AREA_SAMPLE:
        chosen = np.random.default_rng(0).choice(len(points), AREA_SAMPLE, replace=False)
        extremes = [*points.argmin(axis=0), *points.argmax(axis=0)]
        sample = points[np.union1d(chosen, extremes)[-AREA_SAMPLE:]]
        owner = nearest(sample, points)[1]
        return node_areas(sample)[owner] / np.bincount(owner)[owner]
    corners = triangulate(points, cells)
    if not len(corners):
        return np.ones(len(points))
    return np.bincount(corners.ravel(), _corner_areas(points, corners).ravel(), len(points))

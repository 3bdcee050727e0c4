"""Geometry of the nodes: triangles that leave holes open, and the area that each node stands for."""

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool.flow.dataset import is_axisymmetric, mesh_moves, positions

#: A triangle may span a hole if its circumcircle is this many times as wide as the small ones nearby.
HOLE_WIDTH = 2.5
#: A patch of those is a hole if a place in it is this many of its rim's edges away from every node.
HOLE_DEPTH = 1.6
#: Past this many nodes, areas come from the triangles of a sample: Qhull needs a kilobyte a node.
AREA_SAMPLE = 200_000
SAME_LINE = 1e-9  #: coordinates that differ by this share of the domain differ by rounding


def nearest(points: np.ndarray, queries: np.ndarray, count: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Distances to the `count` nearest of `points` from each query, and their numbers."""
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False).query(queries, min(count, len(points)))


def triangle_areas(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    first, second = (points[corners[:, side]] - points[corners[:, 0]] for side in (1, 2))
    return np.abs(first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]) / 2


def side_lengths(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(triangle, 3)"""
    return np.column_stack(
        [np.hypot(*(points[corners[:, i]] - points[corners[:, i - 1]]).T) for i in range(3)]
    )


def delaunay(points: np.ndarray) -> np.ndarray:
    """(triangle, 3) node numbers that cover the convex hull; none where the points lie on a line."""
    from scipy.spatial import Delaunay, QhullError

    try:
        corners = Delaunay(points - points.mean(axis=0)).simplices
    except QhullError:
        return np.empty((0, 3), np.int32)
    return corners[triangle_areas(points, corners) > 1e-9 * side_lengths(points, corners).max(axis=1) ** 2]


def _too_wide(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    radius = side_lengths(points, corners).prod(axis=1) / (4 * triangle_areas(points, corners))
    smallest = np.full(len(points), np.inf)
    np.minimum.at(smallest, corners.ravel(), radius.repeat(3))
    wide = radius > HOLE_WIDTH * smallest[corners].max(axis=1)
    around = nearest(points, points[corners[wide]], 9)[1]
    wide[wide] = radius[wide] > HOLE_WIDTH * np.median(smallest[around], axis=2).max(axis=1)
    return wide


def _without_holes(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """A hole is a patch of wide triangles with a rim of short edges; a gap in sparse nodes has long ones."""
    from scipy.sparse import coo_array, csgraph

    wide = _too_wide(points, corners)
    if not wide.any():
        return corners
    ends = np.stack([corners[wide], np.roll(corners[wide], 1, axis=1)], axis=2).reshape(-1, 2)
    _, edge, uses = np.unique(np.sort(ends), axis=0, return_inverse=True, return_counts=True)
    owner = np.arange(len(ends)) // 3
    sides = coo_array((np.ones(len(ends)), (owner, edge.ravel()))).tocsr()
    count, patch = csgraph.connected_components(sides @ sides.T)
    depth = np.zeros(count)
    np.maximum.at(depth, patch[owner], nearest(points, points[ends].mean(axis=1))[0])
    rim = uses[edge.ravel()] == 1
    lengths = pd.Series(side_lengths(points, corners[wide]).ravel()[rim])
    wide[wide] = (depth > HOLE_DEPTH * lengths.groupby(patch[owner[rim]]).median().to_numpy())[patch]
    return corners[~wide]


def grid_triangles(points: np.ndarray) -> np.ndarray | None:
    """Two for each cell, if the points are a whole rectilinear grid with no gap; Qhull is slow on those."""
    places, shape = np.zeros(len(points), int), []
    for values in points.T if len(points) else ():
        levels = np.unique(values)
        levels = levels[np.diff(levels, prepend=-np.inf) > SAME_LINE * np.ptp(levels)]
        if len(levels) < 2 or np.abs(np.diff(np.log(np.diff(levels)))).max(initial=0) > np.log(HOLE_WIDTH):
            return None
        places = places * len(levels) + np.searchsorted(levels, values, side="right") - 1
        shape.append(len(levels))
    if np.prod(shape) != len(points) or np.bincount(places).max() > 1:
        return None
    node = np.argsort(places).astype(np.int32).reshape(shape)
    ring = np.stack([node[:-1, :-1], node[1:, :-1], node[1:, 1:], node[:-1, 1:]], axis=2).reshape(-1, 4)
    return np.concatenate([ring[:, :3], ring[:, [0, 2, 3]]])


def triangulate(points: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
    """(triangle, 3) node numbers: the `cells` cut into fans, or else Delaunay's less those across holes."""
    if cells is not None and len(cells):
        fans = np.concatenate([cells[:, [0, i, i + 1]] for i in range(1, cells.shape[1] - 1)])
        return fans[(fans >= 0).all(axis=1)]
    if (corners := grid_triangles(points)) is not None:
        return corners
    corners = delaunay(points)
    return _without_holes(points, corners) if len(corners) else corners


def _corner_areas(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(triangle, 3) the mixed areas of Meyer et al. (2003), which on a grid ignore the diagonals."""
    area = triangle_areas(points, corners)[:, None]
    opposite = np.roll(side_lengths(points, corners), 1, axis=1) ** 2
    cosines = opposite.sum(axis=1, keepdims=True) - 2 * opposite
    across = opposite * cosines / (32 * np.maximum(area, 1e-300))
    fair = (cosines >= 0).all(axis=1, keepdims=True) & (area > 0)
    shares = np.where(cosines == cosines.min(axis=1, keepdims=True), 0.5, 0.25)
    return np.where(fair, across.sum(axis=1, keepdims=True) - across, area * shares)


def node_areas(points: np.ndarray, cells: np.ndarray | None = None) -> np.ndarray:
    """(node,) the share of the triangles nearest to each node; ones if there are no triangles."""
    if cells is None and len(points) > AREA_SAMPLE:
        chosen = np.random.default_rng(0).choice(len(points), AREA_SAMPLE, replace=False)
        sample = points[np.union1d(chosen, [*points.argmin(axis=0), *points.argmax(axis=0)])[-AREA_SAMPLE:]]
        owner = nearest(sample, points)[1]
        return node_areas(sample)[owner] / np.bincount(owner)[owner]
    corners = triangulate(points, cells)
    if not len(corners):
        return np.ones(len(points))
    return np.bincount(corners.ravel(), _corner_areas(points, corners).ravel(), len(points))


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the observed nodes; NaN where there are none."""
    seen = np.isfinite(values) & (weights > 0)
    return float(values[seen] @ weights[seen] / weights[seen].sum()) if seen.any() else np.nan


def _present(fields: xr.Dataset, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The numbers and positions of the nodes that a time has, and the cells between them if known."""
    points = positions(fields, index)
    numbers = np.flatnonzero(np.isfinite(points).all(axis=1))
    cells = fields["cells"].values if "cells" in fields.coords and len(numbers) == len(points) else None
    # A selection of nodes made with xarray leaves the cells of the whole mesh behind.
    if cells is not None and (not cells.size or cells.max() >= len(points)):
        cells = None
    return numbers, points[numbers], cells


def triangles(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(triangle, 3) node numbers that cover the domain, and not its holes, at the time of that index.

    There are none if the nodes lie on a line.
    """
    numbers, points, cells = _present(fields, index)
    return numbers[triangulate(points, cells)]


def area_weights(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(node,) the area that each node stands for at the time of that index; 0 for a node that it lacks."""
    if "area" in fields.coords:
        return np.nan_to_num(fields["area"].values[index if "time" in fields["area"].dims else ...])
    numbers, points, cells = _present(fields, index)
    weights = np.zeros(fields.sizes["node"])
    weights[numbers] = node_areas(points, cells)
    return weights


def volumes(points: np.ndarray, area: np.ndarray, axisymmetric: bool) -> np.ndarray:
    """(node,) the volume of each node's ring about an axis; in a planar flow, its area."""
    return np.nan_to_num(2 * np.pi * np.abs(points[:, 0]) * area) if axisymmetric else area


def volume_weights(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(node,) the weights for a mean over the fluid at the time of that index."""
    return volumes(positions(fields, index), area_weights(fields, index), is_axisymmetric(fields))


def liquid_fraction(fields: xr.Dataset) -> np.ndarray:
    """(time,) volume-weighted mean of 1 - phi over the nodes where phi was observed."""
    fractions = np.empty(fields.sizes["time"])
    for index, phi in enumerate(fields["phi"].values):
        if index == 0 or mesh_moves(fields):
            weights = volume_weights(fields, index)
        fractions[index] = 1 - weighted_mean(phi, weights)
    return fractions

"""Where there is no fluid: outside a case's patches, or else in the holes of its mesh."""

import numpy as np
import xarray as xr
from scipy.spatial import ConvexHull

from bubbletool.flow.dataset import all_nodes, domain_of, mesh_moves, positions
from bubbletool.flow.mesh import delaunay, nearest, side_lengths, triangle_areas, triangles, triangulate

#: A point this near to an edge, as a share of the domain, is on it and counts as fluid.
ON_EDGE = 1e-6
#: Patches bound the fluid if they enclose this share of the nodes. Some sources list only a few.
ENCLOSED = 0.99
#: Points lie at random if the logarithm of the distance to the nearest typically differs by this much from
#: one to the next. It does by 0.5 then, and by under 0.15 in a mesh.
IRREGULAR = 0.25
#: Among random points a hole must be this many times as deep as a node's 16th neighbour is far, which
#: a gap left by chance hardly ever is.
CHANCE_DEPTH, NEIGHBOURS = 0.85, 16
#: A triangle at a hole's rim belongs to it if it is this many times as long as the shortest ones there.
STRETCHED = 1.3


def encloses(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(point,) whether a ray towards greater x crosses an odd number of the (edge, 2 ends, 2) `edges`.

    No such ray meets an axis at x = 0, so the edges need not be closed there.
    """
    order = np.argsort(points[:, 1])
    (x, y), odd = points[order].T, np.zeros(len(points), bool)
    spans = np.searchsorted(y, np.sort(edges[:, :, 1], axis=1))
    crossed = spans[:, 0] < spans[:, 1]
    for ((x0, y0), (x1, y1)), (first, last) in zip(edges[crossed], spans[crossed], strict=True):
        odd[first:last] ^= x[first:last] < x0 + (y[first:last] - y0) * (x1 - x0) / (y1 - y0)
    return odd[np.argsort(order)]


def _rim(points: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """(edge, 2 ends, 2) the edges that only one of the triangles has."""
    ends = np.sort(np.stack([corners, np.roll(corners, 1, axis=1)], axis=2).reshape(-1, 2)).astype(np.int64)
    keys, uses = np.unique(ends[:, 0] * len(points) + ends[:, 1], return_counts=True)
    return points[np.column_stack(np.divmod(keys[uses == 1], len(points)))]


def _beyond_chance(points: np.ndarray, corners: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """The `empty` triangles, less the gaps that points at random places leave anyway."""
    sample = points[:: len(points) // 1000 + 1]
    own, other = nearest(points, sample, 5)
    if np.median(np.abs(np.log(own[:, 1] / nearest(points, points[other[:, -1]], 2)[0][:, 1]))) < IRREGULAR:
        return empty
    centres = points[corners[empty]].mean(axis=1)
    depth, node = nearest(points, centres)
    deep = depth > CHANCE_DEPTH * nearest(points, points[node], NEIGHBOURS + 1)[0][:, -1]
    kept = np.zeros(len(corners), bool)
    if deep.any():
        distance, closest = nearest(centres[deep], centres)
        kept[empty] = distance < 2 * depth[deep][closest]
    return kept


def _with_corners(points: np.ndarray, corners: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """The `empty` triangles, and the smaller ones that fill a hole's corners."""
    longest, shortest = side_lengths(points, corners).max(axis=1), np.full(len(points), np.inf)
    np.minimum.at(shortest, corners.ravel(), longest.repeat(3))
    stretched = longest > STRETCHED * shortest[corners].max(axis=1)
    for _ in range(3):
        empty = empty | stretched & (np.isin(corners, corners[empty]).sum(axis=1) > 1)
    return empty


class Solids:
    """`edges` go round the fluid if `round_fluid`, and otherwise round the solids."""

    def __init__(self, edges: np.ndarray, round_fluid: bool = False) -> None:
        self.edges, self.round_fluid = edges, round_fluid

    @classmethod
    def between(cls, points: np.ndarray, corners: np.ndarray | None = None) -> "Solids":
        """What the (triangle, 3) `corners`, or else the points' own triangles, leave of their hull."""
        guessed = corners is None
        corners = triangulate(points) if corners is None else corners
        if not len(corners) or triangle_areas(points, corners).sum() > (1 - 1e-9) * ConvexHull(points).volume:
            return cls(np.empty((0, 2, 2)))
        hull = delaunay(points)
        empty = ~encloses(_rim(points, corners), points[hull].mean(axis=1))
        if guessed and empty.any():
            empty = _with_corners(points, hull, _beyond_chance(points, hull, empty))
        return cls(_rim(points, hull[empty]))

    @classmethod
    def of(cls, fields: xr.Dataset) -> "Solids":
        """Those that do not move."""
        if mesh_moves(fields):
            return cls(np.empty((0, 2, 2)))
        if patches := domain_of(fields).patches:
            solids = cls(np.concatenate([patch.edges for patch in patches.values()]), round_fluid=True)
            if solids.contain(positions(fields)).mean() < 1 - ENCLOSED:
                return solids
        if "dropped_x" in fields.coords:
            return cls.between(all_nodes(fields))
        return cls.between(positions(fields), triangles(fields) if "cells" in fields.coords else None)

    def contain(self, points: np.ndarray) -> np.ndarray:
        """(point,) booleans."""
        solid = np.full(len(points), bool(len(self.edges)))
        for nudge in ((1, 0.7), (-1, -0.7), (-0.7, 1), (0.7, -1)):
            if solid.any():
                step = ON_EDGE * np.multiply(nudge, np.abs(self.edges).max())
                solid[solid] = encloses(self.edges, points[solid] + step) != self.round_fluid
        return solid

"""Where there is no fluid: outside a case's patches, or else in the holes of its mesh."""

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import all_nodes, domain_of, mesh_moves, positions
from bubbletool.flow.mesh import triangles
from bubbletool.geometry.containment import encloses
from bubbletool.geometry.lattice import rounding
from bubbletool.geometry.meshes import (
    delaunay,
    fills_hull,
    least_round_points,
    nearest,
    rim_edges,
    side_lengths,
    triangulate,
)
from bubbletool.subsets import even_subset

#: A point on an edge counts as fluid, so it is tried a rounding away in each of these directions.
NUDGES = np.array([(1, 0.7), (-1, -0.7), (-0.7, 1), (0.7, -1)])
#: Patches bound the fluid if they enclose this share of the nodes. Some sources list only a few.
ENCLOSED = 0.99
#: Points lie at random if the logarithm of the distance to the nearest typically differs by this much from
#: one to the next. It does by 0.5 then, and by under 0.15 in a mesh.
IRREGULAR = 0.25
SAMPLE = 1000  #: the points that tell that
#: Among random points a hole must be this many times as deep as a node's 16th neighbour is far, which
#: a gap left by chance hardly ever is.
CHANCE_DEPTH, NEIGHBOURS = 0.85, 16
#: A triangle at a hole's rim belongs to it if it is this many times as long as the shortest ones there.
STRETCHED = 1.3
CORNER_LAYERS = 3  #: of such triangles


def _lie_at_random(points: np.ndarray) -> bool:
    sample = points[even_subset(len(points), SAMPLE)]
    distances, neighbours = nearest(points, sample, 5)
    own_gap = distances[:, 1]
    neighbours_gap = nearest(points, points[neighbours[:, -1]], 2)[0][:, 1]
    return bool(np.median(np.abs(np.log(own_gap / neighbours_gap))) >= IRREGULAR)


def _beyond_chance(points: np.ndarray, corners: np.ndarray, empty: np.ndarray) -> np.ndarray:
    """The `empty` triangles, less the gaps that points at random places leave anyway."""
    if not _lie_at_random(points):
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
    longest = side_lengths(points, corners).max(axis=1)
    stretched = longest > STRETCHED * least_round_points(len(points), corners, longest)[corners].max(axis=1)
    for _ in range(CORNER_LAYERS):
        beside_hole = np.isin(corners, corners[empty]).sum(axis=1) > 1
        empty = empty | (stretched & beside_hole)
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
        if not len(corners) or fills_hull(points, corners):
            return cls(np.empty((0, 2, 2)))
        hull = delaunay(points)
        empty = ~encloses(points[rim_edges(corners)], points[hull].mean(axis=1))
        if guessed and empty.any():
            empty = _with_corners(points, hull, _beyond_chance(points, hull, empty))
        return cls(points[rim_edges(hull[empty])])

    @classmethod
    def of(cls, fields: xr.Dataset) -> "Solids":
        """Those that do not move."""
        if mesh_moves(fields):
            return cls(np.empty((0, 2, 2)))
        patches = domain_of(fields).patches
        if patches:
            solids = cls(np.concatenate([patch.edges for patch in patches.values()]), round_fluid=True)
            if solids.contain(positions(fields)).mean() < 1 - ENCLOSED:
                return solids
        if "dropped_x" in fields.coords:
            return cls.between(all_nodes(fields))
        return cls.between(positions(fields), triangles(fields) if "cells" in fields.coords else None)

    def contain(self, points: np.ndarray) -> np.ndarray:
        """(point,) booleans."""
        if not len(self.edges):
            return np.zeros(len(points), bool)
        solid = np.ones(len(points), bool)
        for nudge in NUDGES * rounding(self.edges.reshape(-1, 2)):
            solid[solid] = encloses(self.edges, points[solid] + nudge) != self.round_fluid
        return solid

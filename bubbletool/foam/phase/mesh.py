"""The triangles on which bubbles are traced: mirrored about an axis, and joined across periodic ends."""

import dataclasses
import itertools
from functools import cached_property

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, positions
from bubbletool.flow.domain.sides import find_sides
from bubbletool.flow.mesh import area_weights, grid_triangles, node_areas, triangles, triangulate, volumes
from bubbletool.geometry.lattice import rounding

#: The share of a period that is repeated beyond each end, where the cells' size is not known.
OVERLAP = 0.3
#: Far above rounding and far below a cell. It makes every copy of a square cell choose the same diagonal.
SHEAR = np.array([[1, 0], [1e-3, 1]])
FLAT = np.radians(150)  #: an angle that no mesher makes


@dataclasses.dataclass(frozen=True)
class PhaseMesh:
    nodes: np.ndarray  #: (point,) the node of the fields that each point is, or is the mirror image of
    points: np.ndarray  #: (point, 2)
    corners: np.ndarray  #: (triangle, 3) anticlockwise
    area: np.ndarray  #: (point,)
    period: np.ndarray  #: (2,) 0 along a direction that is not periodic
    start: np.ndarray  #: (2,) where each period starts
    size: float  #: the domain's area or, about an axis, its volume

    def shortest(self, offsets: np.ndarray) -> np.ndarray:
        """(..., 2) offsets, taken across the periodic ends where that is shorter."""
        return offsets - self.period * np.round(offsets / np.where(self.period > 0, self.period, np.inf))

    def wrapped(self, points: np.ndarray) -> np.ndarray:
        middle = self.start + self.period / 2
        return middle + self.shortest(points - middle)

    @cached_property
    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each side of each triangle starts and ends."""
        return self.corners.ravel(), np.roll(self.corners, -1, axis=1).ravel()

    @cached_property
    def boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of `edges` that have no triangle on their right."""
        start, end = self.edges
        keys = np.minimum(start, end).astype(np.int64) * len(self.points) + np.maximum(start, end)
        _, first, uses = np.unique(keys, return_index=True, return_counts=True)
        return start[first[uses == 1]], end[first[uses == 1]]

    @cached_property
    def outermost(self) -> np.ndarray:
        """(point,) whether it is on the boundary, or behind the flat triangles that close a ragged one."""
        sides = self.shortest(self.points[np.roll(self.corners, -1, axis=1)] - self.points[self.corners])
        lengths = np.sort(np.hypot(sides[..., 0], sides[..., 1]), axis=1)
        squares = lengths**2 @ (1, 1, -1)
        flat = self.corners[squares < 2 * np.cos(FLAT) * lengths[:, 0] * lengths[:, 1]]
        found = np.zeros(len(self.points), bool)
        found[self.boundary[0]] = True
        while len(behind := flat[found[flat].sum(axis=1) == 2]):
            found[behind] = True
        return found


def _joined(points: np.ndarray, start: np.ndarray, period: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Triangles that close round the periodic ends, and the points' areas, from a patch of their tiling."""
    shifts = period * np.array(list(itertools.product(*([0, -1, 1] if one else [0] for one in period))))
    tiled, original = (points + shifts[:, None]).reshape(-1, 2), np.tile(np.arange(len(points)), len(shifts))
    grid = grid_triangles(points)
    overlap = (
        OVERLAP * period if grid is None else 2 * np.abs(points[grid[:, 2]] - points[grid[:, 0]]).max(axis=0)
    )
    near = ((np.abs(tiled - start - period / 2) <= period / 2 + overlap) | (period == 0)).all(axis=1)
    tiled, original = tiled[near], original[near]
    if (corners := grid_triangles(tiled)) is None:
        corners = triangulate(tiled @ SHEAR)
    # Of a triangle's copies, that one is kept whose lowest-numbered corner is the point itself.
    lowest = np.take_along_axis(corners, original[corners].argmin(axis=1)[:, None], axis=1)[:, 0]
    return original[corners[lowest < len(points)]], node_areas(tiled, corners)[: len(points)]


def phase_mesh(fields: xr.Dataset, index: int, step: float) -> PhaseMesh:
    """The mesh of the nodes at which phi is known at the time of that index, with `step` as its unit."""
    domain, every = domain_of(fields).scaled(1 / step), positions(fields, index) / step
    nodes = np.flatnonzero(np.isfinite(every).all(axis=1) & np.isfinite(fields["phi"].values[index]))
    start, end = np.array([domain.periodic.get(axis, (0.0, 0.0)) for axis in "xy"]).T
    period, tolerance = end - start, rounding(every[nodes])
    # A node on the far end repeats one on the near end.
    nodes = nodes[((every[nodes] < end - tolerance) | (period == 0)).all(axis=1)]
    points = every[nodes]
    if domain.axisymmetric:
        mirrored = points[:, 0] > tolerance
        nodes, points = np.append(nodes, nodes[mirrored]), np.vstack([points, points[mirrored] * (-1, 1)])
    area = None
    if period.any():
        corners, area = _joined(points, start, period)
    else:
        as_given = not domain.axisymmetric and len(nodes) == len(every)
        corners = triangles(fields, index) if as_given else triangulate(points)
    if not len(corners):
        raise InputError("its nodes lie on a line, which holds no bubble. Export a plane.")
    filled = np.ones(2)
    if "area" in fields.coords:
        area = area_weights(fields, index)[nodes] / step**2
    else:  # the triangles stop half a cell short of the sides, if the nodes are the centres of cells
        box = find_sides(fields).box / step
        box[0, 0] = -box[0, 1] if domain.axisymmetric else box[0, 0]
        filled = np.where(period > 0, 1, np.ptp(box, axis=1) / np.ptp(points, axis=0))
        area = node_areas(points, corners) if area is None else area
    size = volumes(points, area, domain.axisymmetric).sum() * filled.prod()
    mesh = PhaseMesh(
        nodes, points, corners, area, period, start, size * (filled[0] / 2) ** domain.axisymmetric
    )
    one, other = (mesh.shortest(points[corners[:, side]] - points[corners[:, 0]]).T for side in (1, 2))
    clockwise = one[0] * other[1] < one[1] * other[0]
    return dataclasses.replace(mesh, corners=np.where(clockwise[:, None], corners[:, ::-1], corners))

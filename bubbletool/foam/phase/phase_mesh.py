"""The triangles on which bubbles are traced: mirrored about an axis, and joined across periodic ends."""

import dataclasses
import itertools
from functools import cached_property

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import domain_of, mesh_moves, positions
from bubbletool.flow.domain.sides import find_sides
from bubbletool.flow.mesh import area_weights, triangles, volumes
from bubbletool.geometry.lattice import find_lattice, rounding
from bubbletool.geometry.meshes import grid_triangles, node_areas, rim_edges, triangle_edges, triangulate
from bubbletool.geometry.periodic import PeriodicPlane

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
    plane: PeriodicPlane
    size: float  #: the domain's area or, about an axis, its volume

    @cached_property
    def edges(self) -> np.ndarray:
        """(2, edge) where each side of each triangle starts and ends."""
        return np.ascontiguousarray(triangle_edges(self.corners).T)

    @cached_property
    def boundary(self) -> np.ndarray:
        """Those of `edges` that have no triangle on their right."""
        return rim_edges(self.corners).T

    @cached_property
    def outermost(self) -> np.ndarray:
        """(point,) whether it is on the boundary, or behind the flat triangles that close a ragged one."""
        start, end = self.edges
        lengths = np.hypot(*self.plane.shortest(self.points[end] - self.points[start]).T)
        short, middle, long = np.sort(lengths.reshape(-1, 3), axis=1).T
        flat = self.corners[short**2 + middle**2 - long**2 < 2 * np.cos(FLAT) * short * middle]
        found = np.zeros(len(self.points), bool)
        found[self.boundary[0]] = True
        while True:
            behind = flat[found[flat].sum(axis=1) == 2]
            if not len(behind):
                return found
            found[behind] = True


def copy_shifts(plane: PeriodicPlane) -> np.ndarray:
    """(copy, 2) the shifts to the period itself, first, and to those round it."""
    laps = [(0, -1, 1) if repeats else (0,) for repeats in plane.repeats]
    return plane.period * np.array(list(itertools.product(*laps)))


def _joined(points: np.ndarray, plane: PeriodicPlane) -> tuple[np.ndarray, np.ndarray]:
    """Triangles that close round the periodic ends, and the points' areas, from a patch of their tiling."""
    shifts = copy_shifts(plane)
    tiled = (points + shifts[:, None]).reshape(-1, 2)
    original = np.tile(np.arange(len(points)), len(shifts))
    lattice = find_lattice(points)
    if lattice is None:
        overlap = OVERLAP * plane.period
    else:
        overlap = 2 * np.array([np.diff(lattice.x).max(), np.diff(lattice.y).max()])
    from_middle = np.abs(tiled - plane.start - plane.period / 2)
    near = ((from_middle <= plane.period / 2 + overlap) | ~plane.repeats).all(axis=1)
    tiled, original = tiled[near], original[near]
    corners = grid_triangles(tiled)
    if corners is None:
        corners = triangulate(tiled @ SHEAR)
    # Of a triangle's copies, that one is kept whose lowest-numbered corner is the point itself.
    lowest = np.take_along_axis(corners, original[corners].argmin(axis=1)[:, None], axis=1)[:, 0]
    return original[corners[lowest < len(points)]], node_areas(tiled, corners)[: len(points)]


def _anticlockwise(points: np.ndarray, corners: np.ndarray, plane: PeriodicPlane) -> np.ndarray:
    first = plane.shortest(points[corners[:, 1]] - points[corners[:, 0]])
    second = plane.shortest(points[corners[:, 2]] - points[corners[:, 0]])
    clockwise = first[:, 0] * second[:, 1] < first[:, 1] * second[:, 0]
    return np.where(clockwise[:, None], corners[:, ::-1], corners)


def _growth_to_sides(fields: xr.Dataset, points: np.ndarray, plane: PeriodicPlane, step: float) -> np.ndarray:
    """Along x and y, the domain's extent over that of the points, which may stop half a cell short."""
    box = find_sides(fields).box / step
    if domain_of(fields).axisymmetric:
        box[0, 0] = -box[0, 1]
    return np.where(plane.repeats, 1, np.ptp(box, axis=1) / np.ptp(points, axis=0))


def phase_mesh(fields: xr.Dataset, index: int, step: float, name: str) -> PhaseMesh:
    """The mesh of the nodes at which phi is known at the time of that index, with `step` as its unit."""
    domain, every = domain_of(fields).scaled(1 / step), positions(fields, index) / step
    nodes = np.flatnonzero(np.isfinite(every).all(axis=1) & np.isfinite(fields["phi"].values[index]))
    start, end = np.array([domain.periodic.get(axis, (0.0, 0.0)) for axis in "xy"]).T
    plane, tolerance = PeriodicPlane(end - start, start), rounding(every[nodes])
    repeats_near_end = ((every[nodes] >= end - tolerance) & plane.repeats).any(axis=1)
    nodes = nodes[~repeats_near_end]
    points = every[nodes]
    if domain.axisymmetric:
        mirrored = points[:, 0] > tolerance
        nodes, points = np.append(nodes, nodes[mirrored]), np.vstack([points, points[mirrored] * (-1, 1)])

    area = None
    if plane.repeats.any():
        corners, area = _joined(points, plane)
    elif not domain.axisymmetric and len(nodes) == len(every):
        corners = triangles(fields, index)
    else:
        corners = triangulate(points)
    if not len(corners):
        raise InputError(f"{name}: its nodes lie on a line, which holds no bubble. Export a plane.")

    if "area" in fields.coords:
        area, growth = area_weights(fields, index)[nodes] / step**2, np.ones(2)
    else:
        growth = _growth_to_sides(
            fields.isel(time=[index]) if mesh_moves(fields) else fields, points, plane, step
        )
    if area is None:
        area = node_areas(points, corners)
    size = volumes(points, area, domain.axisymmetric).sum() * growth.prod()
    if domain.axisymmetric:
        size *= growth[0] / 2  # a volume has the radius twice, and each ring was counted on both sides
    return PhaseMesh(nodes, points, _anticlockwise(points, corners, plane), area, plane, size)

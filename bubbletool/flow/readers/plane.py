"""From a file's nodes to distinct nodes in a plane: flat axes, slices, repeats, and the cells between."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import sparse

from bubbletool.errors import InputError
from bubbletool.flow.mesh import nearest
from bubbletool.flow.readers.names import AXES
from bubbletool.flow.readers.source import Outline, Request

FLAT = 1e-6  #: positions closer than this share of the domain's size are on one level


@dataclasses.dataclass
class Flattening:
    """How the values at a file's nodes give those at the nodes in the plane."""

    axes: tuple[int, ...]  #: the two of x, y and z that lie in it
    points: np.ndarray  #: (node, 2)
    kept: np.ndarray | None = None  #: the file's number for each node, unless all are kept
    blend: sparse.csr_array | None = None  #: (node, file's node) weights, if values are interpolated
    merged: np.ndarray | None = None  #: which distinct node each of those is, if any repeat

    def take(self, values: np.ndarray) -> np.ndarray:
        """Values at the nodes before repeats are merged."""
        if self.blend is not None:
            return self.blend @ values
        return values if self.kept is None else values[self.kept]

    def transpose(self) -> None:
        self.axes, self.points = self.axes[::-1], self.points[:, ::-1].copy()

    def renumber(self, count: int) -> np.ndarray:
        """The node that each of the file's `count` nodes became, or -1; the extra last one maps -1 to -1."""
        numbers = np.full(count + 1, -1)
        target = np.arange(len(self.points)) if self.merged is None else self.merged
        numbers[slice(count) if self.kept is None else self.kept] = target
        return numbers


def as_keys(points: np.ndarray) -> np.ndarray:
    """One hashable number for each of (node, 2) positions."""
    return (np.ascontiguousarray(points, float) + 0.0).view(complex)[:, 0]


def as_points(keys: np.ndarray) -> np.ndarray:
    """The inverse of `as_keys`."""
    return keys.view(float).reshape(-1, 2)


def distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each of (node, 2) positions among the distinct ones, and those as they appear."""
    keys = as_keys(points)
    ordered = np.sort(keys.real + np.pi * keys.imag)  # sorting reals is much faster than hashing pairs
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(points)), points
    numbers, unique = pd.factorize(keys)
    return numbers, as_points(unique)


def _levels(heights: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The distinct heights, and which of them each node is on."""
    ordered = np.unique(heights)
    levels = ordered[np.diff(ordered, prepend=-np.inf) > tolerance]
    return levels, np.searchsorted(levels, heights, side="right") - 1


def _others(normal: int) -> tuple[int, ...]:
    return tuple(axis for axis in range(3) if axis != normal)


def _weights(columns: np.ndarray, weights: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (len(columns), width))


def _between_layers(
    points: np.ndarray, normal: int, height: float, tolerance: float, beside: np.ndarray | None = None
) -> Flattening | None:
    """The plane through, or linearly between, layers of like nodes.

    None if there are no such layers, or if they lack some of the nodes `beside` the plane, as the layers of
    a refined patch do.
    """
    axes = _others(normal)
    levels, level = _levels(points[:, normal], tolerance)
    closest = np.abs(levels - height).argmin()
    offset = height - levels[closest]
    other = closest + (int(np.sign(offset)) if abs(offset) > tolerance else 0)
    near, far = np.flatnonzero(level == closest), np.flatnonzero(level == other)
    if (
        len(near) < 3
        or not len(far)
        or (beside is not None and not np.isin(level[beside], (closest, other)).all())
    ):
        return None
    flat = points[near][:, axes]
    if other == closest:
        return Flattening(axes, flat, near)
    gaps, partner = nearest(points[far][:, axes], flat)
    if len(far) != len(near) or gaps.max() > 10 * tolerance:
        return None
    share = offset / (levels[other] - levels[closest])
    weights = np.tile([1 - share, share], (len(near), 1))
    return Flattening(axes, flat, near, _weights(np.column_stack([near, far[partner]]), weights, len(points)))


def _fitted(points: np.ndarray, places: np.ndarray) -> sparse.csr_array:
    """(place, node) weights of a linear fit to the nearest nodes, which is exact at a node."""
    distances, around = nearest(points, places, 16)
    reach = distances[:, -1:]
    closeness = 1 / (distances / reach + 1e-6)
    offsets = (points[around] - places[:, None]) / reach[..., None]
    design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2) * closeness[..., None]
    return _weights(around, np.linalg.pinv(design, 1e-12)[:, 0] * closeness, len(points))


def _cut_cells(centres: np.ndarray, outline: Outline, normal: int, height: float) -> np.ndarray:
    cell, corners = outline(normal)
    top = np.full(len(centres), -np.inf)
    np.maximum.at(top, cell, corners[:, normal])
    return np.flatnonzero(np.abs(height - centres[:, normal]) < top - centres[:, normal])


def _sliced(points: np.ndarray, outline: Outline | None, request: Request, tolerance: float) -> Flattening:
    ((axis, text),) = request.options.pairs("slice", AXES).items()
    normal = AXES.index(axis)
    low, high = points[:, normal].min(), points[:, normal].max()
    height = pd.to_numeric(text, errors="coerce")
    if not low - tolerance <= height <= high + tolerance:
        raise InputError(f"{request.path} has nodes from {axis} = {low:g} to {high:g}. Slice within that.")
    moved = points.copy()
    moved[:, normal] = height
    if outline:  # just off the plane, which may run along the faces between two cells
        beside = _cut_cells(points, outline, normal, height + tolerance / 2)
    else:
        beside = np.flatnonzero(nearest(points, moved)[1] == np.arange(len(points)))
    if not len(beside):
        raise InputError(f"{request.path} has no cells at {axis} = {height:g}. Slice elsewhere.")
    if plane := _between_layers(points, normal, height, tolerance, beside):
        return plane
    blend = None if outline else _fitted(points, moved[beside])
    return Flattening(_others(normal), points[beside][:, _others(normal)], beside, blend)


def _flattened(points: np.ndarray, outline: Outline | None, request: Request) -> Flattening:
    extent = np.ptp(points, axis=0)
    tolerance = FLAT * extent.max()
    if (flat := np.flatnonzero(extent <= tolerance)).size:
        return Flattening(_others(flat[-1]), points[:, _others(flat[-1])])
    if request.options.slice:
        return _sliced(points, outline, request, tolerance)
    middle = points.min(axis=0) + extent / 2
    for normal in np.argsort(extent, kind="stable"):
        one_cell_thick = not outline and len(_levels(points[:, normal], tolerance)[0]) == 2
        if one_cell_thick and (plane := _between_layers(points, normal, middle[normal], tolerance)):
            return plane
    normal = 2 - extent[::-1].argmin()
    raise InputError(
        f"{request.path} is a 3D result, and the model is 2D. "
        f"Take a plane from it, such as --slice {AXES[normal]}={middle[normal]:.4g}."
    )


def find_plane(
    points: np.ndarray, axes: tuple[int, ...], outline: Outline | None, request: Request
) -> Flattening:
    """The distinct nodes in the plane of `points`, which are (node, 2 or 3) positions along `axes`."""
    plane = _flattened(points, outline, request) if len(axes) == 3 else Flattening(axes, points)
    numbers, unique = distinct(plane.points)
    if len(unique) < len(numbers):
        plane.points, plane.merged = unique, numbers
    return plane


def on_a_line(points: np.ndarray) -> bool:
    spread = np.linalg.eigvalsh(np.cov(points.T)) if len(points) > 2 else np.zeros(2)
    return bool(spread[0] <= 1e-11 * spread[1])


def _round_each(owner: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order that lists each owner's items anticlockwise, with where each owner starts and its count."""
    order = np.argsort(owner * 8.0 + np.arctan2(offsets[:, 1], offsets[:, 0]))
    counts = np.bincount(owner)
    return order, np.cumsum(counts) - counts, counts


def outline_of_cells(cell: np.ndarray, corners: np.ndarray, normal: int) -> tuple[np.ndarray, np.ndarray]:
    """An `Outline`, given the cell and the (corner, 3) position of every corner."""
    middle = np.bincount(cell, corners[:, normal]) / np.bincount(cell).clip(1)
    upper = corners[:, normal] >= middle[cell] - FLAT * np.ptp(corners, axis=0).max()
    return cell[upper], corners[upper]


def cell_geometry(outline: Outline, plane: Flattening, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For nodes at the centres of `count` convex cells: each one's area in the plane, and the dual mesh.

    The dual mesh has a polygon of centres round each corner, so it leaves the holes of the mesh open.
    """
    cell, corners = outline(3 - sum(plane.axes))
    node = plane.renumber(count)[cell]
    corner, places = distinct(corners[node >= 0][:, plane.axes])
    node, corner = np.divmod(pd.unique(node[node >= 0] * len(places) + corner), len(places))
    offsets = places[corner] - plane.points[node]

    order, starts, counts = _round_each(node, offsets)
    owner, ring = node[order], offsets[order]
    following = ring[starts[owner] + (np.arange(len(owner)) - starts[owner] + 1) % counts[owner]]
    wedges = (ring[:, 0] * following[:, 1] - ring[:, 1] * following[:, 0]) / 2
    area = np.bincount(owner, wedges, len(plane.points))

    order, starts, counts = _round_each(corner, -offsets)
    dual = np.full((len(places), max(3, counts.max())), -1, np.int32)
    dual[corner[order], np.arange(len(order)) - starts[corner[order]]] = node[order]
    return area, dual[counts >= 3]

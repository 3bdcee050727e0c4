"""From a file's nodes to distinct nodes in a plane: flat axes, slices, repeats, and the cells between."""

import dataclasses

import numpy as np
import pandas as pd
from scipy import sparse

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES
from bubbletool.flow.readers.source import Outline, Request
from bubbletool.geometry.lattice import levels, rounding
from bubbletool.geometry.meshes import nearest

LAYER_SLACK = 10  #: the nodes of two layers are alike if they differ by this many times the rounding
FIT_NODES = 16  #: a value off the nodes is fitted to so many
LINE_WIDTH = 3e-6  #: nodes lie on a line if they spread across it by this share of their length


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
        """The node that each of the file's `count` nodes became, or -1.

        There is one more entry at the end, so that the -1 that pads a cell stays -1.
        """
        numbers = np.full(count + 1, -1)
        target = np.arange(len(self.points)) if self.merged is None else self.merged
        numbers[slice(count) if self.kept is None else self.kept] = target
        return numbers


def as_keys(points: np.ndarray) -> np.ndarray:
    """One hashable number for each of (node, 2) positions. Adding 0 turns -0 into 0."""
    return (np.ascontiguousarray(points, float) + 0.0).view(complex)[:, 0]


def as_points(keys: np.ndarray) -> np.ndarray:
    """The inverse of `as_keys`."""
    return keys.view(float).reshape(-1, 2)


def distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The number of each of (node, 2) positions among the distinct ones, and those as they appear."""
    keys = as_keys(points)
    # Positions differ if this mixture of x and y does, and sorting it is much faster than hashing pairs.
    ordered = np.sort(keys.real + np.pi * keys.imag)
    if (ordered[1:] != ordered[:-1]).all():
        return np.arange(len(points)), points
    numbers, unique = pd.factorize(keys)
    return numbers, as_points(unique)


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
    heights, layer = levels(points[:, normal], tolerance)
    closest = np.abs(heights - height).argmin()
    offset = height - heights[closest]
    other = closest if abs(offset) <= tolerance else closest + int(np.sign(offset))
    near, far = np.flatnonzero(layer == closest), np.flatnonzero(layer == other)
    if len(near) < 3 or not len(far):
        return None
    if beside is not None and not np.isin(layer[beside], (closest, other)).all():
        return None
    flat = points[near][:, axes]
    if other == closest:
        return Flattening(axes, flat, near)
    gaps, partner = nearest(points[far][:, axes], flat)
    if len(far) != len(near) or gaps.max() > LAYER_SLACK * tolerance:
        return None
    share = offset / (heights[other] - heights[closest])
    weights = np.tile([1 - share, share], (len(near), 1))
    return Flattening(axes, flat, near, _weights(np.column_stack([near, far[partner]]), weights, len(points)))


def _fitted(points: np.ndarray, places: np.ndarray) -> sparse.csr_array:
    """(place, node) weights of a linear fit to the nearest nodes, which is exact at a node."""
    distances, around = nearest(points, places, FIT_NODES)
    reach = distances[:, -1:]
    closeness = 1 / (distances / reach + 1e-6)  # so that a node at the place itself outweighs the rest
    offsets = (points[around] - places[:, None]) / reach[..., None]
    design = np.concatenate([np.ones_like(offsets[..., :1]), offsets], axis=2) * closeness[..., None]
    for_the_constant = np.linalg.pinv(design, rcond=1e-12)[:, 0]
    return _weights(around, for_the_constant * closeness, len(points))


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
        _, nearest_to_foot = nearest(points, moved)
        beside = np.flatnonzero(nearest_to_foot == np.arange(len(points)))
    if not len(beside):
        raise InputError(f"{request.path} has no cells at {axis} = {height:g}. Slice elsewhere.")
    if plane := _between_layers(points, normal, height, tolerance, beside):
        return plane
    blend = None if outline else _fitted(points, moved[beside])
    return Flattening(_others(normal), points[beside][:, _others(normal)], beside, blend)


def _flattened(points: np.ndarray, outline: Outline | None, request: Request) -> Flattening:
    extent = np.ptp(points, axis=0)
    tolerance = rounding(points)
    flat_axes = np.flatnonzero(extent <= tolerance)
    if len(flat_axes):
        axes = _others(flat_axes[-1])
        return Flattening(axes, points[:, axes])
    if request.options.slice:
        return _sliced(points, outline, request, tolerance)
    middle = points.min(axis=0) + extent / 2
    for normal in np.argsort(extent, kind="stable"):
        heights, _ = levels(points[:, normal], tolerance)
        if not outline and len(heights) == 2:  # the corners of a mesh one cell thick
            plane = _between_layers(points, normal, middle[normal], tolerance)
            if plane:
                return plane
    normal = min((2, 1, 0), key=lambda axis: extent[axis])  # the thinnest, or else z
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
    if len(points) <= 2:
        return True
    across, along = np.linalg.eigvalsh(np.cov(points.T))
    return bool(across <= LINE_WIDTH**2 * along)


def _round_each(owner: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The order that lists each owner's items anticlockwise, with where each owner starts and its count."""
    turns = np.arctan2(offsets[:, 1], offsets[:, 0]) / (2 * np.pi)
    order = np.argsort(2 * owner + turns)  # by owner, and then by angle
    counts = np.bincount(owner)
    return order, np.cumsum(counts) - counts, counts


def outline_of_cells(cell: np.ndarray, corners: np.ndarray, normal: int) -> tuple[np.ndarray, np.ndarray]:
    """An `Outline`, given the cell and the (corner, 3) position of every corner."""
    middle = np.bincount(cell, corners[:, normal]) / np.bincount(cell).clip(1)
    upper = corners[:, normal] >= middle[cell] - rounding(corners)
    return cell[upper], corners[upper]


def cell_geometry(outline: Outline, plane: Flattening, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For nodes at the centres of `count` convex cells: each one's area in the plane, and the dual mesh.

    The dual mesh has a polygon of centres round each corner, so it leaves the holes of the mesh open.
    """
    cell, corners = outline(3 - sum(plane.axes))
    node = plane.renumber(count)[cell]
    corner, places = distinct(corners[node >= 0][:, plane.axes])
    distinct_pairs = pd.unique(node[node >= 0] * len(places) + corner)
    node, corner = np.divmod(distinct_pairs, len(places))
    offsets = places[corner] - plane.points[node]

    order, starts, counts = _round_each(node, offsets)
    owner, ring = node[order], offsets[order]
    place_in_ring = np.arange(len(owner)) - starts[owner]
    following = ring[starts[owner] + (place_in_ring + 1) % counts[owner]]
    wedges = (ring[:, 0] * following[:, 1] - ring[:, 1] * following[:, 0]) / 2
    area = np.bincount(owner, wedges, len(plane.points))

    order, starts, counts = _round_each(corner, -offsets)
    dual = np.full((len(places), max(3, counts.max())), -1, np.int32)
    owner = corner[order]
    dual[owner, np.arange(len(owner)) - starts[owner]] = node[order]
    return area, dual[counts >= 3]

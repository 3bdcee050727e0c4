"""The values of a flow away from its nodes: between those of a mesh, or from a model."""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from bubbletool.flow.dataset import domain_of, field_names, mesh_moves, positions
from bubbletool.flow.domain.sides import SAME_LEVEL, side_positions
from bubbletool.flow.measuring.stencils import fit, locate
from bubbletool.flow.measuring.wall_paths import Wall, nearest_edges
from bubbletool.flow.mesh import nearest, side_lengths, triangles, triangulate

Values = dict[str, np.ndarray]  #: (time, place) for each field; NaN where it is not known
Column = tuple[str, int, np.ndarray]  #: a field's name, the index of a time, and its values then
#: The step of a model's differences at a wall, in the domain's size: its values have seven digits.
MODEL_STEP = 1e-3
ON_EDGE = 1e-4  #: a place so far beyond an edge, in its lengths, is on it


class Sampler(Protocol):
    fields: xr.Dataset  #: gives the nodes, the times, the units and the domain

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        """The values, and (time, place) whether each place is in the fluid.

        With `by_cell`, a cell's value holds out to the boundary, so that a line's sum is the solver's own.
        """

    def at_wall(self, wall: Wall) -> tuple[Values, np.ndarray]:
        """The same for the middle of each edge, with `du_dx`, `du_dy`, `dv_dx` and `dv_dy` too."""


def _in_box(box: np.ndarray, places: np.ndarray) -> np.ndarray:
    slack = SAME_LEVEL * np.abs(box).max()
    return ((box[:, 0] - slack <= places) & (places <= box[:, 1] + slack)).all(axis=1)


@dataclasses.dataclass(frozen=True)
class _Mesh:
    points: np.ndarray  #: NaN for a node that is absent
    corners: np.ndarray
    seen: np.ndarray  #: (node,) whether it has a value

    def has_near(self, places: np.ndarray) -> np.ndarray:
        """Whether the node nearest to each place has a value."""
        present = np.flatnonzero(np.isfinite(self.points).all(axis=1))
        return self.seen[present[nearest(self.points[present], places)[1]]] & (len(self.corners) > 0)

    def of(self, seen: np.ndarray) -> "_Mesh":
        """That of some nodes, which bridges small gaps between them."""
        if seen[self.seen].all():
            return self
        corners = np.flatnonzero(seen)[triangulate(self.points[seen])] if seen.sum() > 2 else self.corners[:0]
        return _Mesh(self.points, corners, seen)


@dataclasses.dataclass
class MeshSampler:
    """Linear within the triangles, and a local polynomial between the outermost nodes and the boundary."""

    fields: xr.Dataset

    @cached_property
    def _box(self) -> np.ndarray:
        return side_positions(self.fields)

    @cached_property
    def _boundary(self) -> tuple[np.ndarray, np.ndarray]:
        """The edges of all patches, and whether the fluid is at rest on each."""
        patches = domain_of(self.fields).patches.values()
        at_rest = [patch.kind == "wall" for patch in patches for _ in patch.edges]
        return np.concatenate([np.empty((0, 2, 2)), *(patch.edges for patch in patches)]), np.array(at_rest)

    def _mesh(self, index: int) -> _Mesh:
        points = positions(self.fields, index)
        return _Mesh(points, triangles(self.fields, index), np.isfinite(points).all(axis=1))

    @cached_property
    def _first_mesh(self) -> _Mesh:
        return self._mesh(0)

    def _meshes(self) -> Iterator[tuple[range, _Mesh]]:
        """Each with the indices of its times."""
        count = self.fields.sizes["time"]
        yield range(1 if mesh_moves(self.fields) else count), self._first_mesh
        for index in range(1, count) if mesh_moves(self.fields) else ():
            yield range(index, index + 1), self._mesh(index)

    def _alike(self, mesh: _Mesh, names: list[str], indices: range) -> Iterator[tuple[_Mesh, list[Column]]]:
        """The fields and times that were observed at the same nodes, with the mesh of those."""
        groups = defaultdict(list)
        for name, index in itertools.product(names, indices):
            column = self.fields[name].values[index]
            groups[np.packbits(np.isfinite(column)).tobytes()].append((name, index, column))
        for columns in groups.values():
            yield mesh.of(np.isfinite(columns[0][2]) & mesh.seen), columns

    def _in_rim(self, points: np.ndarray, corners: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Which of these places, outside the triangles, are in the fluid all the same."""
        found, edges = _in_box(self._box, places), self._boundary[0]
        if len(edges):
            beside = nearest_edges(edges, places[found])[1]
            found[found] = beside.depths(places[found]) >= -ON_EDGE * beside.lengths
        elif found.any():
            used, reach = np.flatnonzero(np.bincount(corners.ravel())), np.full(len(points), np.inf)
            np.minimum.at(reach, corners.ravel(), side_lengths(points, corners).max(axis=1).repeat(3))
            distance, node = nearest(points[used], places)
            from_side = np.abs(places[..., None] - self._box).min(axis=(1, 2))
            found &= np.maximum(distance, from_side) <= reach[used[node]]
        return found

    def _velocity_fit(self, mesh: _Mesh, places: np.ndarray) -> csr_array:
        """Weights of a quadratic, less a ramp that brings it to rest on a wall."""
        weights, (edges, at_rest) = fit(mesh.points, mesh.corners, places)[0], self._boundary
        if not at_rest.any():
            return weights
        (edge, beside), points = nearest_edges(edges, places), mesh.points[mesh.seen]
        depth, first = beside.depths(places), beside.depths(points[nearest(points, places)[1]])
        ramp = at_rest[edge] * (1 - depth / np.where(first > 0, first, np.inf)).clip(0, 1)
        return (
            weights
            - fit(mesh.points, mesh.corners, places + depth[:, None] * beside.normals)[0] * ramp[:, None]
        )

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        fluid, names = np.zeros((self.fields.sizes["time"], len(places)), bool), field_names(self.fields)
        values = {name: np.full(fluid.shape, np.nan) for name in names}
        for indices, whole in self._meshes():
            linear, within = locate(whole.points, whole.corners, places)
            rim, source = ~within, np.arange(len(places))
            rim[rim] = self._in_rim(whole.points, whole.corners, places[rim])
            fluid[indices] = within | rim
            if (
                by_cell and 0 < rim.sum() < within.sum()
            ):  # the line crosses the rim, and does not run along it
                source[rim] = np.flatnonzero(within)[nearest(places[within], places[rim])[1]]
            for mesh, columns in self._alike(whole, names, indices):
                weights, known = (
                    (linear, within) if mesh is whole else locate(mesh.points, mesh.corners, places)
                )
                beyond = np.flatnonzero(rim)[mesh.has_near(places[rim])] if rim.any() else []
                if len(beyond):  # p and phi jump at an interface, where a quadratic would overshoot
                    fits = (
                        fit(mesh.points, mesh.corners, places[beyond], 1)[0],
                        self._velocity_fit(mesh, places[beyond]),
                    )
                for name, index, column in columns:
                    found = np.where(known & within, weights @ np.nan_to_num(column), np.nan)
                    if len(beyond):
                        found[beyond] = fits[name in "uv"] @ column
                    values[name][index] = found[source]
        return values | ({"phi": values["phi"].clip(0, 1)} if "phi" in values else {}), fluid

    def at_wall(self, wall: Wall) -> tuple[Values, np.ndarray]:
        """Values are carried to the wall along its normal, from the nearest node's depth and thrice that.

        A fit would round off the pressure at a corner.
        """
        points = self._first_mesh.points[self._first_mesh.seen]
        depth = wall.depths(points[nearest(points, wall.middles)[1]]).clip(0)
        step, count = depth[:, None] * wall.normals, len(depth)
        found, fluid = self.at(np.concatenate([wall.middles - step, wall.middles - 3 * step]))
        values = {name: 1.5 * one[:, :count] - 0.5 * one[:, count:] for name, one in found.items()}
        values |= {"phi": values["phi"].clip(0, 1)} if "phi" in values else {}
        names = [name for name in "uv" if name in found]
        values |= {f"d{name}_d{axis}": np.nan * values[name] for name in names for axis in "xy"}
        for indices, whole in self._meshes():
            for mesh, columns in self._alike(whole, names, indices):
                name, index, _ = columns[0]
                if (known := mesh.has_near(wall.middles) | np.isfinite(values[name][index])).any():
                    slopes = fit(mesh.points, mesh.corners, wall.middles[known])[1:]
                    for (name, index, column), (axis, slope) in itertools.product(
                        columns, zip("xy", slopes, strict=True)
                    ):
                        values[f"d{name}_d{axis}"][index, known] = slope @ column
        return values, fluid[:, :count]


@dataclasses.dataclass
class ModelSampler:
    fields: xr.Dataset
    predict: Callable[[np.ndarray], Values]  #: at (place, 2) distinct places; NaN outside what was observed
    bounded: bool  #: whether the nodes reach the sides, as those of a coarsened flow may not

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        inside = _in_box(side_positions(self.fields), places) | (not self.bounded)
        asked = np.where(inside[:, None], places, places[inside.argmax()])
        distinct, back = np.unique(asked, axis=0, return_inverse=True)
        values = {
            name: np.where(inside, one[:, back.ravel()], np.nan)
            for name, one in self.predict(distinct).items()
        }
        fluid = np.isfinite(list(values.values())).any(axis=(0, 1))
        return values, np.tile(fluid, (self.fields.sizes["time"], 1))

    def at_wall(self, wall: Wall) -> tuple[Values, np.ndarray]:
        step = np.minimum(MODEL_STEP * np.ptp(side_positions(self.fields), axis=1).min(), wall.lengths / 4)[
            :, None
        ]
        stencil = [(0, 0), (1, 0), (2, 0), (1, -1), (1, 1)]
        places = [
            wall.middles + step * (along * wall.tangents - deep * wall.normals) for deep, along in stencil
        ]
        found, fluid = dataclasses.replace(self, bounded=False).at(np.concatenate(places))
        values = {}
        for name, every in found.items():
            values[name], first, second, behind, ahead = np.split(every.astype(float), len(stencil), axis=1)
            outward, along = (
                (3 * values[name] - 4 * first + second) / (2 * step.T),
                (ahead - behind) / (2 * step.T),
            )
            for axis, normal, tangent in zip("xy", wall.normals.T, wall.tangents.T, strict=True):
                values[f"d{name}_d{axis}"] = outward * normal + along * tangent
        return values, fluid[:, : len(step)]

"""The values of a flow away from its nodes: between those of a mesh, or from a model."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
import xarray as xr
from scipy.sparse import csr_array

from bubbletool.flow.dataset import Patch, domain_of, field_names, mesh_moves, positions
from bubbletool.flow.domain.sides import Sides
from bubbletool.flow.domain.walls import nearest_edges
from bubbletool.flow.mesh import triangles
from bubbletool.geometry.local_fits import local_fit
from bubbletool.geometry.locating import Located, locate
from bubbletool.geometry.meshes import least_round_points, nearest, side_lengths, triangulate

Values = dict[str, np.ndarray]  #: (time, place) for each field; NaN where it is not known
Column = tuple[str, int, np.ndarray]  #: a field's name, the index of a time, and its values then
#: The step of a model's differences at a wall, in the domain's size: its values have seven digits.
MODEL_STEP = 1e-3
ON_EDGE = 1e-4  #: a place so far beyond an edge, in its lengths, is on it


class Sampler(Protocol):
    fields: xr.Dataset  #: gives the nodes, the times, the units and the domain
    sides: Sides

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        """The values, and (time, place) whether each place is in the fluid.

        With `by_cell`, a cell's value holds out to the boundary, so that a line's sum is the solver's own.
        """

    def at_wall(self, wall: Patch) -> tuple[Values, np.ndarray]:
        """The same for the middle of each edge, with `du_dx`, `du_dy`, `dv_dx` and `dv_dy` too."""


@dataclasses.dataclass(frozen=True)
class _SeenMesh:
    points: np.ndarray  #: NaN for a node that is absent
    corners: np.ndarray
    seen: np.ndarray  #: (node,) whether it has a value

    def has_near(self, places: np.ndarray) -> np.ndarray:
        """Whether the node nearest to each place has a value."""
        if not len(self.corners) or not len(places):
            return np.zeros(len(places), bool)
        present = np.flatnonzero(np.isfinite(self.points).all(axis=1))
        return self.seen[present[nearest(self.points[present], places)[1]]]

    def of(self, seen: np.ndarray) -> "_SeenMesh":
        """That of some nodes, which bridges small gaps between them."""
        if seen[self.seen].all():
            return self
        if seen.sum() < 3:
            return _SeenMesh(self.points, self.corners[:0], seen)
        return _SeenMesh(self.points, np.flatnonzero(seen)[triangulate(self.points[seen])], seen)

    def nearest_seen(self, places: np.ndarray) -> np.ndarray:
        """(place, 2) where the nearest node that has a value is."""
        points = self.points[self.seen]
        return points[nearest(points, places)[1]]


def _with_phi_clipped(values: Values) -> Values:
    if "phi" in values:
        values["phi"] = values["phi"].clip(0, 1)
    return values


@dataclasses.dataclass
class MeshSampler:
    """Linear within the triangles. In the rim, between the outermost nodes and the boundary, a local fit."""

    fields: xr.Dataset
    sides: Sides

    @cached_property
    def _boundary(self) -> tuple[Patch, np.ndarray]:
        """All patches as one, and whether the fluid is at rest on each of its edges."""
        patches = domain_of(self.fields).patches.values()
        edges = np.concatenate([np.empty((0, 2, 2)), *(patch.edges for patch in patches)])
        return Patch("open", edges), np.array(
            [patch.kind == "wall" for patch in patches for _ in patch.edges]
        )

    def _mesh(self, index: int) -> _SeenMesh:
        points = positions(self.fields, index)
        return _SeenMesh(points, triangles(self.fields, index), np.isfinite(points).all(axis=1))

    @cached_property
    def _first_mesh(self) -> _SeenMesh:
        return self._mesh(0)

    def _meshes(self) -> Iterator[tuple[list[int], _SeenMesh]]:
        """Each with the indices of its times."""
        indices = list(range(self.fields.sizes["time"]))
        if not mesh_moves(self.fields):
            yield indices, self._first_mesh
            return
        for index in indices:
            yield [index], self._mesh(index) if index else self._first_mesh

    def _alike(
        self, mesh: _SeenMesh, names: list[str], indices: list[int]
    ) -> Iterator[tuple[_SeenMesh, list[Column]]]:
        """The fields and times that were observed at the same nodes, with the mesh of those."""
        groups = defaultdict(list)
        for name in names:
            values = self.fields[name].values
            for index in indices:
                groups[np.packbits(np.isfinite(values[index])).tobytes()].append((name, index, values[index]))
        for columns in groups.values():
            _, _, first = columns[0]
            yield mesh.of(np.isfinite(first) & mesh.seen), columns

    def _in_rim(self, mesh: _SeenMesh, places: np.ndarray) -> np.ndarray:
        """Which of these places, outside the triangles, are in the fluid all the same."""
        found = self.sides.contain(places)
        boundary, _ = self._boundary
        if len(boundary.edges):
            beside = boundary.select(nearest_edges(boundary, places[found]))
            found[found] = beside.depths(places[found]) >= -ON_EDGE * beside.lengths
        elif found.any() and len(mesh.corners):
            longest = side_lengths(mesh.points, mesh.corners).max(axis=1)
            cell_size = least_round_points(len(mesh.points), mesh.corners, longest)
            used = np.flatnonzero(np.isfinite(cell_size))
            from_node, node = nearest(mesh.points[used], places)
            from_side = np.abs(places[..., None] - self.sides.box).min(axis=(1, 2))
            found &= np.maximum(from_node, from_side) <= cell_size[used[node]]
        else:
            found[:] = False
        return found

    def _velocity_fit(self, mesh: _SeenMesh, places: np.ndarray) -> csr_array:
        """Weights of a quadratic, less a ramp that brings it to rest on a wall."""
        weights = local_fit(mesh.points, mesh.corners, places).value
        boundary, at_rest = self._boundary
        if not at_rest.any():
            return weights
        edge = nearest_edges(boundary, places)
        beside = boundary.select(edge)
        depth, node_depth = beside.depths(places), beside.depths(mesh.nearest_seen(places))
        ramp = (1 - depth / np.where(node_depth > 0, node_depth, np.inf)).clip(0, 1)
        on_wall = local_fit(mesh.points, mesh.corners, places + depth[:, None] * beside.normals).value
        return weights - on_wall * np.where(at_rest[edge], ramp, 0)[:, None]

    def _sampled(
        self, mesh: _SeenMesh, columns: list[Column], places: np.ndarray, located: Located, rim: np.ndarray
    ) -> Iterator[Column]:
        """Those columns at the places, of which `rim` gives the numbers of those in the rim."""
        fitted = rim[mesh.has_near(places[rim])]
        if len(fitted):
            velocity_fit = self._velocity_fit(mesh, places[fitted])
            # p and phi jump at an interface, where a quadratic would overshoot.
            linear_fit = local_fit(mesh.points, mesh.corners, places[fitted], degree=1).value
        for name, index, column in columns:
            found = located.interpolate(column)
            if len(fitted):
                found[fitted] = (velocity_fit if name in ("u", "v") else linear_fit) @ column
            yield name, index, found

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        fluid = np.zeros((self.fields.sizes["time"], len(places)), bool)
        values = {name: np.full(fluid.shape, np.nan) for name in field_names(self.fields)}
        for indices, whole in self._meshes():
            in_whole = locate(whole.points, whole.corners, places)
            within, outside = np.flatnonzero(in_whole.found), np.flatnonzero(~in_whole.found)
            rim = outside[self._in_rim(whole, places[outside])]
            fluid[np.ix_(np.array(indices), np.append(within, rim))] = True
            taken_from = np.arange(len(places))
            crosses_rim = 0 < len(rim) < len(within)  # and does not run along it
            if by_cell and crosses_rim:
                taken_from[rim] = within[nearest(places[within], places[rim])[1]]
            for mesh, columns in self._alike(whole, list(values), indices):
                located = in_whole
                if mesh is not whole:
                    located = locate(mesh.points, mesh.corners, places)
                    located.weights[outside] = np.nan
                for name, index, found in self._sampled(mesh, columns, places, located, rim):
                    values[name][index] = found[taken_from]
        return _with_phi_clipped(values), fluid

    def at_wall(self, wall: Patch) -> tuple[Values, np.ndarray]:
        """Values are carried to the wall along its normal, from the nearest node's depth and thrice that.

        A fit would round off the pressure at a corner.
        """
        middles, count = wall.middles, len(wall.edges)
        inward = -wall.depths(self._first_mesh.nearest_seen(middles)).clip(0)[:, None] * wall.normals
        found, fluid = self.at(np.concatenate([middles + inward, middles + 3 * inward]))
        values = {name: 1.5 * both[:, :count] - 0.5 * both[:, count:] for name, both in found.items()}
        components = [name for name in "uv" if name in found]
        for name in components:
            values[f"d{name}_dx"], values[f"d{name}_dy"] = np.full((2, *values[name].shape), np.nan)
        for indices, whole in self._meshes():
            for mesh, columns in self._alike(whole, components, indices):
                name, index, _ = columns[0]
                known = mesh.has_near(middles) | np.isfinite(values[name][index])
                if not known.any():
                    continue
                fit = local_fit(mesh.points, mesh.corners, middles[known])
                for name, index, column in columns:
                    values[f"d{name}_dx"][index, known] = fit.x_slope @ column
                    values[f"d{name}_dy"][index, known] = fit.y_slope @ column
        return _with_phi_clipped(values), fluid[:, :count]


@dataclasses.dataclass
class ModelSampler:
    fields: xr.Dataset
    sides: Sides
    predict: Callable[[np.ndarray], Values]  #: at (place, 2) distinct places; NaN outside what was observed
    bounded: bool  #: whether the nodes reach the sides, as those of a coarsened flow may not

    def at(self, places: np.ndarray, by_cell: bool = False) -> tuple[Values, np.ndarray]:
        inside = self.sides.contain(places) if self.bounded else np.ones(len(places), bool)
        asked = np.where(inside[:, None], places, places[inside.argmax()])
        distinct, which = np.unique(asked, axis=0, return_inverse=True)
        values = {
            name: np.where(inside, predicted[:, which.ravel()], np.nan)
            for name, predicted in self.predict(distinct).items()
        }
        fluid = np.isfinite(list(values.values())).any(axis=(0, 1))
        return values, np.tile(fluid, (self.fields.sizes["time"], 1))

    def at_wall(self, wall: Patch) -> tuple[Values, np.ndarray]:
        """The slopes are differences of second order: one-sided across the wall, and central along it."""
        step = np.minimum(MODEL_STEP * np.ptp(self.sides.box, axis=1).min(), wall.lengths / 4)
        inward, along = -step[:, None] * wall.normals, step[:, None] * wall.tangents
        offsets = [0, inward, 2 * inward, inward - along, inward + along]
        places = np.concatenate([wall.middles + offset for offset in offsets])
        found, fluid = dataclasses.replace(self, bounded=False).at(places)
        values = {}
        for name, every in found.items():
            on_wall, first, second, behind, ahead = np.split(every.astype(float), len(offsets), axis=1)
            slope_outward = (3 * on_wall - 4 * first + second) / (2 * step)
            slope_along = (ahead - behind) / (2 * step)
            values[name] = on_wall
            for axis, normal, tangent in zip("xy", wall.normals.T, wall.tangents.T, strict=True):
                values[f"d{name}_d{axis}"] = slope_outward * normal + slope_along * tangent
        return values, fluid[:, : len(step)]

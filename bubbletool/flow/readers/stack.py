"""The snapshots of a source, set aside so that any choice of nodes becomes a dataset in bounded memory."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import DERIVED, FIELDS, OPTIONAL, make_fields
from bubbletool.flow.readers import doubted
from bubbletool.flow.readers.plane import as_keys, as_points
from bubbletool.flow.readers.snapshots import Mesh, Snapshots
from bubbletool.flow.readers.source import MAX_VALUES, Request, Source, Spill

log = logging.getLogger(__name__)

#: Times whose nodes, taken together, are at most this many times those of the fullest share one mesh, with
#: missing values. Otherwise the mesh moves.
SHARED_NODES = 1.25
#: A (time, node) array that a time outgrows is widened by at least this factor, so that it is seldom copied.
GROWTH = 1.2

#: Given the index of a time: its mesh, and its (node,) fields.
Load = Callable[[int], tuple[Mesh, dict[str, np.ndarray]]]


def _widened(array: np.ndarray, width: int) -> np.ndarray:
    """A (time, node) array, cut or padded with NaN to `width` nodes."""
    if array.shape[1] == width:
        return array
    result = np.full((len(array), width), np.nan, array.dtype)
    result[:, : array.shape[1]] = array[:, :width]
    return result


class _Meshes:
    """Sees the mesh of each time, and then tells whether one mesh serves for all."""

    def __init__(self, first: Mesh) -> None:
        self.first = self.last = first
        self._changed = False
        self._has_areas = first.area is not None
        self._fullest = len(first.points)
        #: The nodes of all times, once the mesh has changed and for as long as they are few enough.
        self.shared: pd.Index | None = None

    def see(self, mesh: Mesh) -> None:
        if not self._changed:
            self.shared = pd.Index(as_keys(self.first.points))
        self._changed, self.last = True, mesh
        self._has_areas = self._has_areas or mesh.area is not None
        if self.shared is None:
            return
        keys = as_keys(mesh.points)
        new = keys[self.shared.get_indexer(keys) < 0]
        if len(new):
            self.shared = pd.Index(np.concatenate([self.shared.to_numpy(), new]))
        self._fullest = max(self._fullest, len(keys))
        if len(self.shared) > SHARED_NODES * self._fullest:
            self.shared = None

    def common(self) -> Mesh | None:
        """None if the mesh moves."""
        if not self._changed:
            return self.first
        if self.shared is None:
            return None
        if len(self.shared) == len(self.first.points):
            return self.first
        # New nodes in a mesh of cells mean that it was refined, which changes the areas of the others.
        return None if self._has_areas else Mesh(as_points(self.shared.to_numpy()), None, None)


class Stack:
    """Reads every `time_stride`-th time of a source. To be held `whole`, it must fit in memory."""

    def __init__(self, source: Source, request: Request, time_stride: int = 1, whole: bool = False) -> None:
        snapshots = Snapshots(source, request)
        in_file = [name for name in FIELDS + DERIVED if name in source.naming.labels]
        trusted = doubted.trusted(source.attrs, in_file, len(snapshots.times), request)
        snapshots.leave_out(set(in_file) - set(trusted.names))
        self.path = request.path
        self.source_times = snapshots.times[trusted.times]
        self.times = self.source_times[::time_stride]
        self._spill = Spill(request.cleanup)
        self._stored: list[tuple[int, list[str]]] = []  #: for each time, the key of its mesh and its fields

        meshes = self._set_aside(snapshots, whole)
        snapshots.finish()
        self._common, self._shared = meshes.common(), meshes.shared
        self.moves = self._common is None
        self._phase = snapshots.phase
        self.units = snapshots.units()
        self.attrs = doubted.at_every(time_stride, trusted.attrs, request) | snapshots.domain.attrs()
        if source.timeless:
            self.attrs["timeless"] = 1

        loaded = {name for _, names in self._stored for name in names} & set(snapshots.variables())
        self.names = [name for name in FIELDS + DERIVED + OPTIONAL if name in loaded]
        if not loaded & {*FIELDS, *DERIVED} and not request.positions_only:
            raise InputError(f"{self.path} has no values of u, v, p or phi in the plane at the times read.")
        absent = [name for name in FIELDS if name in snapshots.variables() and name not in loaded]
        if absent:
            log.warning("%s has no %s at the times read.", self.path, " or ".join(absent))

    def _set_aside(self, snapshots: Snapshots, whole: bool) -> _Meshes:
        with progress.task("Reading", len(self.times)) as update:
            for index, time in enumerate(self.times):
                mesh, values = snapshots.load(time)
                if index == 0:
                    meshes, mesh_key = _Meshes(mesh), index
                    if whole:
                        self.check_fits(len(mesh.points), len(values.keys() - {"w"}))
                elif mesh is not meshes.last:
                    meshes.see(mesh)
                    mesh_key = index
                if mesh_key == index:
                    self._spill.add((mesh_key, "points"), mesh.points)
                    self._spill.add((mesh_key, "area"), np.empty(0) if mesh.area is None else mesh.area)
                for name, array in values.items():
                    self._spill.add((index, name), array)
                self._stored.append((mesh_key, list(values)))
                update(index + 1, "")
        return meshes

    def check_fits(self, nodes: int, fields: int) -> None:
        count = nodes * len(self.times) * max(1, fields)
        if count > MAX_VALUES:
            raise InputError(
                f"{self.path} gives {count:,} values, and the limit in memory is {MAX_VALUES:,}. "
                "Keep fewer with bubbletool coarsen."
            )

    def load(self, index: int) -> tuple[Mesh, dict[str, np.ndarray]]:
        """The mesh and the (node,) fields at the time of that index."""
        mesh_key, names = self._stored[index]
        points = self._spill.get((mesh_key, "points"))
        values = {name: self._spill.get((index, name)) for name in names if name in self.names}
        if "phi" in values:
            values["phi"] = self._phase.fraction(points, values["phi"])
        if self._common is None:
            area = self._spill.get((mesh_key, "area"))
            return Mesh(points, area if len(area) else None, None), values
        if self._shared is not None:
            places = self._shared.get_indexer(as_keys(points))
            for name, array in values.items():
                values[name] = np.full(len(self._shared), np.nan, array.dtype)
                values[name][places] = array
        return self._common, values

    def dataset(self, load: Load | None = None) -> xr.Dataset:
        """All times as a fields dataset, each as `load` gives it; by default, whole."""
        load = load or self.load
        arrays: dict[str, np.ndarray] = {}  # (time, node)
        most_nodes = 0
        for index in range(len(self.times)):
            mesh, values = load(index)
            nodes = len(mesh.points)
            most_nodes = max(most_nodes, nodes)
            geometry: dict = {"x": mesh.points[:, 0], "y": mesh.points[:, 1], "area": mesh.area}
            if self.moves:
                values = values | {name: array for name, array in geometry.items() if array is not None}
            self.check_fits(nodes, len(values))
            for name, array in values.items():
                held = arrays.setdefault(name, np.empty((len(self.times), 0), array.dtype))
                if held.shape[1] < nodes:
                    arrays[name] = _widened(held, max(nodes, int(GROWTH * held.shape[1])))
                arrays[name][index, :nodes] = array
        for name, held in arrays.items():
            arrays[name] = _widened(held, most_nodes)
        if self.moves:
            geometry = {name: arrays.get(name) for name in geometry}
        else:
            geometry["cells"] = mesh.cells
        values = {name: arrays[name] for name in self.names}
        fields = make_fields(time=self.times, values=values, units=self.units, **geometry)
        return fields.assign_attrs(self.attrs)

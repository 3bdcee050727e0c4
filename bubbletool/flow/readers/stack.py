"""The snapshots of a source, set aside so that any choice of nodes becomes a dataset in bounded memory."""

import logging
from collections.abc import Callable

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import DERIVED, FIELDS, make_fields
from bubbletool.flow.readers.plane import as_keys
from bubbletool.flow.readers.snapshots import Mesh, Snapshots
from bubbletool.flow.readers.source import MAX_VALUES, Request, Source, Spill

log = logging.getLogger(__name__)

#: Times whose nodes, taken together, are at most this many times those of the fullest share one mesh, with
#: missing values. Otherwise the mesh moves.
SHARED_NODES = 1.25

#: Given the index of a time: its mesh, and its (node,) fields.
Load = Callable[[int], tuple[Mesh, dict[str, np.ndarray]]]


class Stack:
    """Reads every `time_stride`-th time of a source. To be held `whole`, it must fit in memory."""

    def __init__(self, source: Source, request: Request, time_stride: int = 1, whole: bool = False) -> None:
        snapshots = Snapshots(source, request)
        self.path, self.source_times = request.path, snapshots.times
        self.times = snapshots.times[::time_stride]
        self._spill = Spill(request.cleanup)
        self._stored: list[tuple[int, list[str]]] = []  #: for each time, the key of its mesh and its fields
        self._shared: pd.Index | None = None  #: the nodes of all times, while they are few enough
        self._fullest = 0
        last, key, changes, exact = None, 0, 0, False
        with progress.task("Reading", len(self.times)) as update:
            for index, time in enumerate(self.times):
                mesh, values = snapshots.load(time)
                if mesh is not last:
                    if last is None:
                        self._first = mesh
                    else:
                        changes += 1
                        self._share(mesh, changes)
                    last, key, exact = mesh, index, exact or mesh.area is not None
                    self._spill.add((key, "points"), mesh.points)
                    self._spill.add((key, "area"), np.empty(0) if mesh.area is None else mesh.area)
                if whole and index == 0:
                    self.check_fits(len(mesh.points), len(values))
                for name, array in values.items():
                    self._spill.add((index, name), array)
                self._stored.append((key, list(values)))
                update(index + 1, "")
        snapshots.finish()
        self._phase = snapshots.phase
        self.units = snapshots.units()
        self.attrs = source.attrs | snapshots.domain.attrs() | ({"timeless": 1} if source.timeless else {})
        self.names = [name for name in FIELDS + DERIVED if any(name in names for _, names in self._stored)]
        if not self.names and not request.positions_only:
            raise InputError(f"{self.path} has no values of u, v, p or phi in the plane at the times read.")
        if absent := [name for name in FIELDS if name in snapshots.variables() and name not in self.names]:
            log.warning("%s has no %s at the times read.", self.path, " or ".join(absent))
        grew = self._shared is not None and len(self._shared) > len(self._first.points)
        self.moves = changes > 0 and (self._shared is None or (exact and grew))
        if grew and self._shared is not None:
            self._first = Mesh(self._shared.to_numpy().view(float).reshape(-1, 2), None, None)

    def _share(self, mesh: Mesh, changes: int) -> None:
        if changes == 1:
            self._shared, self._fullest = pd.Index(as_keys(self._first.points)), len(self._first.points)
        if self._shared is not None:
            keys = as_keys(mesh.points)
            if len(new := keys[self._shared.get_indexer(keys) < 0]):
                self._shared = pd.Index(np.concatenate([self._shared.to_numpy(), new]))
            self._fullest = max(self._fullest, len(keys))
            if len(self._shared) > SHARED_NODES * self._fullest:
                self._shared = None

    def check_fits(self, nodes: int, fields: int) -> None:
        if (count := nodes * len(self.times) * max(1, fields)) > MAX_VALUES:
            raise InputError(
                f"{self.path} gives {count:,} values, and the limit in memory is {MAX_VALUES:,}. "
                "Keep fewer with bubbletool coarsen."
            )

    def load(self, index: int) -> tuple[Mesh, dict[str, np.ndarray]]:
        """The mesh and the (node,) fields at the time of that index."""
        key, names = self._stored[index]
        values = {name: self._spill.get((index, name)) for name in names}
        if "phi" in values:
            values["phi"] = self._phase.fraction(self._spill.get((key, "points")), values["phi"])
        if self.moves:
            area = self._spill.get((key, "area"))
            return Mesh(self._spill.get((key, "points")), area if len(area) else None, None), values
        if self._shared is not None:
            places = self._shared.get_indexer(as_keys(self._spill.get((key, "points"))))
            for name, array in values.items():
                values[name] = np.full(len(self._shared), np.nan, array.dtype)
                values[name][places] = array
        return self._first, values

    def dataset(self, load: Load | None = None) -> xr.Dataset:
        """All times as a fields dataset, each as `load` gives it; by default, whole."""
        columns: dict[str, np.ndarray] = {}
        most = 0
        for index in range(len(self.times)):
            mesh, values = (load or self.load)(index)
            count = len(mesh.points)
            most = max(most, count)
            if self.moves:
                values = values | {"x": mesh.points[:, 0], "y": mesh.points[:, 1]}
                values |= {} if mesh.area is None else {"area": mesh.area}
            self.check_fits(count, len(values))
            for name, array in values.items():
                held = columns.get(name, np.empty((len(self.times), 0), array.dtype))
                if held.shape[1] < count:
                    width = max(count, int(1.2 * held.shape[1]))
                    columns[name] = np.full((len(self.times), width), np.nan, array.dtype)
                    columns[name][:, : held.shape[1]] = held
                columns[name][index, :count] = array
        for name, held in columns.items():
            if held.shape[1] != most:
                lacking = ((0, 0), (0, max(0, most - held.shape[1])))
                columns[name] = np.pad(held[:, :most], lacking, constant_values=np.nan)
        fixed = {"x": mesh.points[:, 0], "y": mesh.points[:, 1], "area": mesh.area, "cells": mesh.cells}
        geometry: dict = {name: columns.get(name) for name in fixed} if self.moves else fixed
        values = {name: columns[name] for name in self.names}
        fields = make_fields(time=self.times, values=values, units=self.units, **geometry)
        return fields.assign_attrs(self.attrs)

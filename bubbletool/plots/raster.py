"""Node values as an image: linear within each triangle of the mesh, and NaN in holes and outside."""

import dataclasses

import numpy as np
import xarray as xr
from matplotlib.tri import LinearTriInterpolator, Triangulation, TriFinder

from bubbletool.flow.dataset import mesh_moves, positions
from bubbletool.flow.triangulation import triangulation
from bubbletool.plots.sheet import Box

#: More nodes than this are about as fine as a map shows, and Matplotlib takes seconds to search their mesh.
MOST_NODES = 120_000
MOST_NODES_WITH_CELLS = 300_000  #: cells show holes that are too small to find from a sample


@dataclasses.dataclass(frozen=True)
class PixelGrid:
    box: Box
    x: np.ndarray  #: (column,) pixel centres
    y: np.ndarray  #: (row,) upwards

    @classmethod
    def over(cls, box: Box, pixels: float) -> "PixelGrid":
        """About that many square pixels."""
        side = np.sqrt((box[1] - box[0]) * (box[3] - box[2]) / pixels)
        edges = (np.linspace(a, b, int(np.clip((b - a) / side, 8, 4000)) + 1) for a, b in (box[:2], box[2:]))
        x, y = ((edge[1:] + edge[:-1]) / 2 for edge in edges)
        return cls(box, x, y)


def bounds(*meshes: xr.Dataset) -> Box:
    """The box round all nodes at all times. Nodes on a line get some room beside it."""
    low, high = (
        np.array([end([end(mesh[name].values) for mesh in meshes]) for name in "xy"])
        for end in (np.nanmin, np.nanmax)
    )
    room = np.where(high > low, 0, 0.05 * (high - low).max() or 0.5)
    return low[0] - room[0], high[0] + room[0], low[1] - room[1], high[1] + room[1]


def thinned(fields: xr.Dataset) -> xr.Dataset:
    """Of a large fixed mesh, one node in each square of a grid."""
    most = MOST_NODES_WITH_CELLS if "cells" in fields.coords else MOST_NODES
    if fields.sizes["node"] <= most or mesh_moves(fields):
        return fields
    grid = PixelGrid.over(bounds(fields), MOST_NODES)
    column, row = np.searchsorted(grid.x, fields["x"].values), np.searchsorted(grid.y, fields["y"].values)
    kept = np.sort(np.unique(row * (len(grid.x) + 1) + column, return_index=True)[1])
    return fields.drop_vars("cells", errors="ignore").isel(node=kept)


class _Found(TriFinder):
    """The triangles of one set of points, found once for all the fields that are drawn there."""

    def __init__(self, mesh: Triangulation, x: np.ndarray, y: np.ndarray) -> None:
        super().__init__(mesh)
        self.found = np.ravel(mesh.get_trifinder()(x, y))

    def __call__(self, x: object, y: object) -> np.ndarray:
        return self.found


class Raster:
    """The mesh at the time of one index, sampled at the pixels of a grid."""

    def __init__(self, fields: xr.Dataset, index: int, grid: PixelGrid) -> None:
        self.points, self.mesh = positions(fields, index), triangulation(fields, index)
        self.x, self.y = np.meshgrid(grid.x, grid.y)
        self.finder = None if self.mesh is None else _Found(self.mesh, self.x, self.y)

    def image(self, values: np.ndarray) -> np.ndarray:
        """(row, column) from (node,). A triangle with an unobserved corner is left out."""
        if self.mesh is None:
            return np.full(self.x.shape, np.nan)
        return LinearTriInterpolator(self.mesh, values, self.finder)(self.x, self.y).filled(np.nan)

    def alone(self, values: np.ndarray) -> np.ndarray:
        """(node,) observed, yet in no triangle that `image` draws."""
        alone = np.isfinite(values)
        if self.mesh is not None:
            alone[self.mesh.triangles[alone[self.mesh.triangles].all(axis=1)]] = False
        return alone

"""Node values as an image: linear within each triangle of the mesh, and NaN in holes and outside."""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import mesh_moves, positions
from bubbletool.flow.mesh import triangles
from bubbletool.geometry.locating import locate
from bubbletool.plots.sheet import Box

#: More nodes than this are about as fine as a map shows, and take seconds to triangulate.
MOST_NODES = 120_000
MOST_NODES_WITH_CELLS = 300_000  #: cells show holes that are too small to find from a sample
FEWEST_PIXELS, MOST_PIXELS_ALONG = 8, 4000  #: along one side
ROOM = 0.05  #: beside nodes on a line, as a share of its length


@dataclasses.dataclass(frozen=True)
class PixelGrid:
    box: Box
    x: np.ndarray  #: (column,) pixel centres
    y: np.ndarray  #: (row,) upwards

    @classmethod
    def over(cls, box: Box, pixels: float) -> "PixelGrid":
        """About that many square pixels."""
        left, right, bottom, top = box
        side = np.sqrt((right - left) * (top - bottom) / pixels)

        def centres(low: float, high: float) -> np.ndarray:
            count = int(np.clip((high - low) / side, FEWEST_PIXELS, MOST_PIXELS_ALONG))
            edges = np.linspace(low, high, count + 1)
            return (edges[1:] + edges[:-1]) / 2

        return cls(box, centres(left, right), centres(bottom, top))


def bounds(fields: xr.Dataset) -> Box:
    """The box round all nodes at all times. Nodes on a line get some room beside it."""
    low = np.array([np.nanmin(fields[axis].values) for axis in "xy"])
    high = np.array([np.nanmax(fields[axis].values) for axis in "xy"])
    length = (high - low).max()
    room = np.where(high > low, 0, ROOM * length if length else 0.5)
    (left, bottom), (right, top) = low - room, high + room
    return left, right, bottom, top


def thinned(fields: xr.Dataset) -> xr.Dataset:
    """Of a large fixed mesh, one node in each square of a grid."""
    most = MOST_NODES_WITH_CELLS if "cells" in fields.coords else MOST_NODES
    if fields.sizes["node"] <= most or mesh_moves(fields):
        return fields
    grid = PixelGrid.over(bounds(fields), MOST_NODES)
    column, row = np.searchsorted(grid.x, fields["x"].values), np.searchsorted(grid.y, fields["y"].values)
    kept = np.sort(np.unique(row * (len(grid.x) + 1) + column, return_index=True)[1])
    return fields.drop_vars("cells", errors="ignore").isel(node=kept)


class Raster:
    """The mesh at the time of one index, sampled at the pixels of a grid."""

    def __init__(self, fields: xr.Dataset, index: int, grid: PixelGrid) -> None:
        self.points, self.corners = positions(fields, index), triangles(fields, index)
        self.shape = len(grid.y), len(grid.x)
        pixels = np.stack(np.meshgrid(grid.x, grid.y), axis=-1).reshape(-1, 2)
        self.located = locate(self.points, self.corners, pixels)

    def image(self, values: np.ndarray) -> np.ndarray:
        """(row, column) from (node,). A triangle with an unobserved corner is left out."""
        return self.located.interpolate(values).reshape(self.shape)

    def alone(self, values: np.ndarray) -> np.ndarray:
        """(node,) observed, yet in no triangle that `image` draws."""
        alone = np.isfinite(values)
        drawn = alone[self.corners].all(axis=1)
        alone[self.corners[drawn]] = False
        return alone

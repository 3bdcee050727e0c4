"""The mesh of a flow at one time: its triangles, and the area and volume that each node stands for."""

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import at_time, is_axisymmetric, mesh_moves, positions
from bubbletool.geometry.meshes import node_areas, triangulate


def weighted_mean(values: np.ndarray, weights: np.ndarray) -> float:
    """The mean over the observed nodes; NaN where there are none."""
    seen = np.isfinite(values) & (weights > 0)
    return float(values[seen] @ weights[seen] / weights[seen].sum()) if seen.any() else np.nan


def _present(fields: xr.Dataset, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    """The numbers and positions of the nodes that a time has, and the cells between them if known."""
    points = positions(fields, index)
    numbers = np.flatnonzero(np.isfinite(points).all(axis=1))
    if "cells" in fields.coords and len(numbers) == len(points):
        cells = fields["cells"].values
        # A selection of nodes made with xarray leaves the cells of the whole mesh behind.
        if cells.size and cells.max() < len(points):
            return numbers, points, cells
    return numbers, points[numbers], None


def triangles(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(triangle, 3) node numbers that cover the domain, and not its holes, at the time of that index.

    There are none if the nodes lie on a line.
    """
    numbers, points, cells = _present(fields, index)
    return numbers[triangulate(points, cells)]


def area_weights(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(node,) the area that each node stands for at the time of that index; 0 for a node that it lacks."""
    if "area" in fields.coords:
        return np.nan_to_num(at_time(fields["area"], index))
    numbers, points, cells = _present(fields, index)
    weights = np.zeros(fields.sizes["node"])
    weights[numbers] = node_areas(points, cells)
    return weights


def volumes(points: np.ndarray, area: np.ndarray, axisymmetric: bool) -> np.ndarray:
    """(node,) the volume of each node's ring about an axis; in a planar flow, its area."""
    return np.nan_to_num(2 * np.pi * np.abs(points[:, 0]) * area) if axisymmetric else area


def volume_weights(fields: xr.Dataset, index: int = 0) -> np.ndarray:
    """(node,) the weights for a mean over the fluid at the time of that index."""
    return volumes(positions(fields, index), area_weights(fields, index), is_axisymmetric(fields))


def liquid_fraction(fields: xr.Dataset) -> np.ndarray:
    """(time,) volume-weighted mean of 1 - phi over the nodes where phi was observed."""
    fractions = np.empty(fields.sizes["time"])
    for index, phi in enumerate(fields["phi"].values):
        if index == 0 or mesh_moves(fields):
            weights = volume_weights(fields, index)
        fractions[index] = 1 - weighted_mean(phi, weights)
    return fractions

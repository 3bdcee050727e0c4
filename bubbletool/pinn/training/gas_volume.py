"""Whether a model keeps the volume of its gas."""

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import all_nodes, make_fields, mesh_moves, positions
from bubbletool.flow.mesh import area_weights, weighted_mean
from bubbletool.geometry.lattice import grid_points, grid_shape
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.settings import TrainSettings
from bubbletool.subsets import even_subset

POINTS, TIMES = 8192, 16
#: Gas has reached the edge of the data, where it may leave, once phi there exceeds this.
AT_EDGE = 0.2
#: A drift needs this many times, and this share of gas at the first.
FEWEST_TIMES, LEAST_GAS = 3, 1e-6


def even_grid(coverage: Coverage, count: int, times: np.ndarray) -> xr.Dataset:
    """About `count` points over the data's box, as fields without values."""
    nodes = all_nodes(coverage.support)
    shape = grid_shape(np.ptp(nodes, axis=0), count)
    x, y = grid_points(nodes.min(axis=0), nodes.max(axis=0), *shape).T
    return make_fields(x, y, times, {})


def ring(points: np.ndarray, settings: TrainSettings) -> np.ndarray:
    """(point,) what an area there counts for in a volume."""
    return points[:, "xy".index(settings.radius)] if settings.axisymmetric else np.ones(len(points))


def _data_volumes(fields: xr.Dataset, indices: np.ndarray, settings: TrainSettings) -> list[float] | None:
    """Those of the source if it was coarsened, as the few nodes kept say little of a volume."""
    if "source_liquid_fraction" in fields.coords:
        return (1 - fields["source_liquid_fraction"].values[indices]).tolist()
    if "coarsening" in fields.attrs:
        return None
    volumes = []
    for index in indices.tolist():
        if index == indices[0] or mesh_moves(fields):
            weights = area_weights(fields, index) * ring(positions(fields, index), settings)
        volumes.append(weighted_mean(fields["phi"].values[index], weights))
    return volumes


def gas_drift(
    model: Model, fields: xr.Dataset, coverage: Coverage, settings: TrainSettings
) -> dict[str, float | None] | None:
    """The volume's largest change as a share of its first value, until the gas first reaches the data's edge.

    The model's is taken between the saved times too.
    """
    if "phi" not in fields or coverage.has["phi"].sum() < 2:
        return None
    known = np.flatnonzero(coverage.has["phi"])
    steps = np.array(even_subset(len(known), TIMES))
    halves = np.sort(np.concatenate([steps, steps[:-1] + 0.5]))
    times = np.interp(halves, np.arange(len(known)), coverage.times[known])
    grid = even_grid(coverage, POINTS, times)
    points, phi = positions(grid), model.like(grid, ["phi"])["phi"]
    inside = coverage.masks(grid.isel(time=[0]))["phi"][0]
    on_edge = np.hstack([points == points.min(axis=0), points == points.max(axis=0)])
    if settings.axisymmetric:
        on_edge[:, "xy".index(settings.radius)] = False
    gas_at_edge = (phi[:, inside & on_edge.any(axis=1)] > AT_EDGE).any(axis=1)
    closed = ~np.logical_or.accumulate(gas_at_edge)  # until that first happens
    volumes = np.array([weighted_mean(row, inside * ring(points, settings)) for row in phi[closed]])
    if closed.sum() < FEWEST_TIMES or not volumes[0] > LEAST_GAS:
        return None
    closed_at_saved_times = closed[::2]
    data = _data_volumes(fields, known[steps[closed_at_saved_times]], settings)
    return {
        "model": float(np.abs(volumes / volumes[0] - 1).max()),
        "data": float(np.abs(np.divide(data, data[0]) - 1).max()) if data and data[0] > 0 else None,
        "until": None if closed.all() else float(times[closed][-1]),
    }

"""What the Reynolds stresses add to the momentum equation of a mean flow: their divergence."""

import numpy as np
import xarray as xr
from scipy.interpolate import NdBSpline

from bubbletool.flow.dataset import STRESSES, positions
from bubbletool.pinn.model.splines import SplineGrid

#: The smoothings that are tried, and the share of the nodes that is left out to choose between them.
SMOOTHINGS, TESTED_SHARE = (1e-2, 1e-1, 1.0, 10.0, 100.0, 1e3), 0.2
MOST_CELLS = 6000


def _smoothed(nodes: np.ndarray, values: np.ndarray) -> NdBSpline:
    """A cubic spline of (node, 3) values, with the smoothing that best predicts some nodes from the rest."""
    grid = SplineGrid.around(nodes, min(len(nodes), MOST_CELLS), degree=3)
    design = grid.design(nodes).tocsr()
    tested = np.random.default_rng(0).random(len(nodes)) < TESTED_SHARE

    def error(smoothing: float) -> float:
        coefficients = grid.fit(design[~tested], values[~tested], smoothing)
        return np.abs(design[tested] @ coefficients - values[tested]).sum()

    return grid.spline(grid.fit(design, values, min(SMOOTHINGS, key=error)).reshape(*grid.shape, -1))


class StressField:
    """Smooth in space, and linear between the saved times, as those of a phase average."""

    def __init__(self, stresses: xr.Dataset, radial_axis: int | None) -> None:
        values = np.stack([stresses[name].values for name in STRESSES], axis=-1).astype(float)
        known = np.isfinite(values).all(axis=-1)
        indices, nodes = np.flatnonzero(known.any(axis=1)), positions(stresses)
        self.times, self.radial_axis = stresses["time"].values[indices], radial_axis
        self.splines = [_smoothed(nodes[known[index]], values[index, known[index]]) for index in indices]

    def _at_one_time(self, spline: NdBSpline, places: np.ndarray) -> np.ndarray:
        uu_x, _, uv_x = spline(places, nu=(1, 0)).T
        _, vv_y, uv_y = spline(places, nu=(0, 1)).T
        divergence = np.column_stack([uu_x + uv_y, uv_x + vv_y])
        if self.radial_axis is not None:
            # The stress round the axis is taken to equal the radial one, as on the axis, and the two cancel.
            uv = spline(places)[:, STRESSES.index("uv")]
            divergence[:, 1 - self.radial_axis] += uv / places[:, self.radial_axis]
        return divergence

    def divergence(self, points: np.ndarray) -> np.ndarray:
        """(point, 2) at (point, 3) places and times, in the stresses' unit over that of x.

        This is the term that Reynolds (1895) adds to the inertia. Far from any stress it is zero.
        """
        total = np.zeros((len(points), 2))
        for time, spline in zip(self.times, self.splines, strict=True):
            share = np.interp(points[:, 2], self.times, np.where(self.times == time, 1.0, 0.0))
            near = share > 0
            total[near] += share[near, None] * self._at_one_time(spline, points[near, :2])
        return np.nan_to_num(total)

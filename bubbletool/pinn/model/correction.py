"""A smoothing spline of what a network misses.

Densely sampled, smooth fields have more detail than a small network holds. The rest is fitted at each
training time by penalised B-splines, with a spline between times. For the
velocity the spline is added to the stream function, so the sum is still divergence-free. All of it works
in a subnet's scaled units.
"""

import dataclasses
import functools

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline

from bubbletool.flow.interpolation import degree_in_time, softened_fraction, softened_logit
from bubbletool.pinn.model.splines import SplineGrid
from bubbletool.pinn.model.subnet import Subnet

CELLS_PER_NODE = 2
MOST_CELLS = 30_000


def additive(subnet: Subnet, outputs: np.ndarray) -> np.ndarray:
    """The outputs on the scale where the correction is added: for phi its logit, which is a smooth ramp."""
    return softened_logit(outputs) if subnet.sigmoid else outputs


def _degree(subnet: Subnet) -> int:
    """The velocity is a derivative, so the stream function must be smoother."""
    return 5 if subnet.name == "psi" else 3


@dataclasses.dataclass(frozen=True)
class Correction:
    low: np.ndarray  #: (2,) the corner of the grid
    cell: np.ndarray  #: () the width of a cell
    times: np.ndarray
    coefficients: np.ndarray  #: (time, x, y)
    share: np.ndarray  #: () how much of the network's output the spline is added to
    time_degree: np.ndarray = dataclasses.field(default_factory=lambda: np.array(3))  #: (), at most

    @functools.cached_property
    def _in_time(self) -> BSpline:
        return make_interp_spline(
            self.times, self.coefficients, min(int(self.time_degree), len(self.times) - 1)
        )

    def _spline(self, subnet: Subnet, inputs: np.ndarray, order: tuple[int, int] = (0, 0)) -> np.ndarray:
        """(point, 1) the spline or a derivative, at (point, 3) points; NaN beyond its grid."""
        grid = SplineGrid(self.low, float(self.cell), self.coefficients.shape[1:], _degree(subnet))
        values, times = np.empty((len(inputs), 1)), inputs[:, 2].clip(self.times[0], self.times[-1])
        by_time = np.argsort(times)
        distinct, starts = np.unique(times[by_time], return_index=True)
        for time, own in zip(distinct, np.split(by_time, starts[1:]), strict=False):
            values[own, 0] = grid.spline(self._in_time(time))(inputs[own, :2], nu=order)
        return values

    def _sum(self, network: np.ndarray, spline: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(spline), network, self.share * network + spline)

    def added_to_value(self, value: np.ndarray, subnet: Subnet, inputs: np.ndarray) -> np.ndarray:
        return self._sum(value, self._spline(subnet, inputs))

    def added_to(self, outputs: np.ndarray, subnet: Subnet, inputs: np.ndarray) -> np.ndarray:
        """The subnet's (point, field) outputs, corrected."""
        if subnet.name != "psi":
            total = self.added_to_value(additive(subnet, outputs), subnet, inputs)
            return softened_fraction(total) if subnet.sigmoid else total
        by_x, by_y = (self._spline(subnet, inputs, order) for order in ((1, 0), (0, 1)))
        value = None if subnet.radial_axis is None else self._spline(subnet, inputs)
        return self._sum(outputs, np.hstack(subnet.velocity(value, by_x, by_y, inputs)))


def fit_correction(
    subnet: Subnet,
    nodes: np.ndarray,
    times: np.ndarray,
    residuals: np.ndarray,
    share: float,
    smoothing: float,
    combinations: sparse.sparray,
) -> Correction:
    """Fit the (field, node, time) `residuals` of that `share` of the network at (node, 2) scaled places.

    What is fitted is `combinations` of the (field, node) values, as a wall fixes only one direction.
    """
    grid = SplineGrid.around(nodes, min(CELLS_PER_NODE * len(nodes), MOST_CELLS), _degree(subnet))
    design = grid.design(nodes)
    if subnet.name == "psi":
        by_x, by_y = (grid.design(nodes, along=axis) for axis in (0, 1))
        design = sparse.vstack(subnet.velocity(design, by_x, by_y, nodes))
    coefficients = grid.fit(
        combinations @ design, combinations @ residuals.reshape(-1, len(times)), smoothing
    )
    return Correction(
        low=grid.low,
        cell=np.array(grid.cell),
        times=times,
        coefficients=coefficients.T.reshape(-1, *grid.shape).astype(np.float32),
        share=np.array(share),
        time_degree=np.array(degree_in_time(times)),
    )

"""A smoothing spline of what a network misses.

Densely sampled, smooth fields have more detail than a small network holds. The rest is fitted at each
training time by penalised B-splines (Eilers and Marx 1996), with a spline between times. For the
velocity the spline is added to the stream function, so the sum is still divergence-free. All of it works
in a subnet's scaled units.
"""

import dataclasses
import functools
import math

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, NdBSpline, make_interp_spline
from scipy.linalg import solveh_banded

from bubbletool.flow.interpolation import degree_in_time, softened_fraction, softened_logit
from bubbletool.pinn.model.subnet import Subnet

CELLS_PER_NODE = 2
MOST_CELLS = 30_000
PADDING = 4  #: cells beyond the outermost nodes
#: Keeps the coefficients that no node touches at zero.
RIDGE = 1e-9


def additive(subnet: Subnet, outputs: np.ndarray) -> np.ndarray:
    """The outputs on the scale where the correction is added: for phi its logit, which is a smooth ramp."""
    return softened_logit(outputs) if subnet.sigmoid else outputs


def _degree(subnet: Subnet) -> int:
    """The velocity is a derivative, so the stream function must be smoother."""
    return 5 if subnet.name == "psi" else 3


def _knots(low: float, cell: float, count: int, degree: int) -> np.ndarray:
    return low + cell * np.arange(-degree, count + 1)


def _differences(count: int, order: int) -> sparse.sparray:
    steps = [(-1.0) ** (order - i) * math.comb(order, i) for i in range(order + 1)]
    return sparse.diags_array(steps, offsets=range(order + 1), shape=(count - order, count))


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
        degree, shape = _degree(subnet), self.coefficients.shape[1:]
        knots = tuple(
            _knots(low, float(self.cell), n, degree) for low, n in zip(self.low, shape, strict=True)
        )
        values, times = np.empty((len(inputs), 1)), inputs[:, 2].clip(*self.times[[0, -1]])
        by_time = np.argsort(times)
        distinct, starts = np.unique(times[by_time], return_index=True)
        for time, own in zip(distinct, np.split(by_time, starts[1:]), strict=False):
            spline = NdBSpline(knots, self._in_time(time), degree, extrapolate=False)
            values[own, 0] = spline(inputs[own, :2], nu=order)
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


def _design(
    nodes: np.ndarray, knots: list[np.ndarray], degree: int, along: int | None = None
) -> sparse.sparray:
    """(node, coefficient): the spline at the nodes, or its derivative along one axis."""
    # A spline's derivative is the spline of one degree less through the differences of its coefficients.
    orders = [int(axis == along) for axis in (0, 1)]
    counts = [len(own) - degree - 1 for own in knots]
    inner = tuple(own[order : len(own) - order] for own, order in zip(knots, orders, strict=True))
    basis = NdBSpline.design_matrix(nodes, inner, [degree - order for order in orders])
    slopes = sparse.kron(*map(_differences, counts, orders), "csr") / (knots[0][1] - knots[0][0]) ** sum(
        orders
    )
    basis.resize(len(nodes), slopes.shape[0])
    return basis @ slopes


def _roughness(shape: tuple[int, ...], order: int) -> sparse.sparray:
    """The sum of squared differences of that order, alike in every direction."""
    along = [[(d := _differences(count, i)).T @ d for i in range(order + 1)] for count in shape]
    return sum(math.comb(order, i) * sparse.kron(along[0][i], along[1][order - i]) for i in range(order + 1))


def _solve(matrix: sparse.sparray, right: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """By banded Cholesky, with the unknowns numbered along the grid's short side first."""
    number = (
        np.arange(len(right))
        if shape[0] >= shape[1]
        else np.arange(len(right)).reshape(shape[::-1]).T.ravel()
    )
    entries = matrix.tocoo()
    row, column = number[entries.row], number[entries.col]
    lower = row >= column
    bands = np.zeros(((row - column).max() + 1, len(right)), order="F")
    bands[(row - column)[lower], column[lower]] = entries.data[lower]
    return solveh_banded(bands, right[number.argsort()], overwrite_ab=True, lower=True)[number]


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
    degree, extent = _degree(subnet), np.ptp(nodes, axis=0)
    cell = np.sqrt(extent.prod() / min(CELLS_PER_NODE * len(nodes), MOST_CELLS))
    cell = max(cell, extent.max() / 1000)
    low = nodes.min(axis=0) - PADDING * cell
    shape = tuple(np.ceil(extent / cell).astype(int) + 2 * PADDING + degree)
    knots = [_knots(corner, cell, count, degree) for corner, count in zip(low, shape, strict=True)]
    design = _design(nodes, knots, degree)
    if subnet.name == "psi":
        by_x, by_y = (_design(nodes, knots, degree, axis) for axis in (0, 1))
        design = sparse.vstack(subnet.velocity(design, by_x, by_y, nodes))
    design, residuals = combinations @ design, combinations @ residuals.reshape(-1, len(times))
    normal = design.T @ design
    size = normal.trace() / design.shape[0]
    penalty = smoothing * _roughness(shape, degree // 2 + 2) + RIDGE * sparse.eye_array(normal.shape[0])
    coefficients = _solve(normal + size * penalty, design.T @ residuals, shape)
    coefficients = coefficients.T.reshape(-1, *shape).astype(np.float32)
    return Correction(
        low, np.array(cell), times, coefficients, np.array(share), np.array(degree_in_time(times))
    )

"""Penalised B-splines on a grid of square cells (Eilers and Marx 1996)."""

import dataclasses
import math

import numpy as np
from scipy import sparse
from scipy.interpolate import NdBSpline
from scipy.linalg import solveh_banded

PADDING = 4  #: cells beyond the outermost nodes
MOST_CELLS_ALONG = 1000
#: Keeps the coefficients that no node touches at zero.
RIDGE = 1e-9


def _differences(count: int, order: int) -> sparse.sparray:
    steps = [(-1.0) ** (order - i) * math.comb(order, i) for i in range(order + 1)]
    return sparse.diags_array(steps, offsets=range(order + 1), shape=(count - order, count))


@dataclasses.dataclass(frozen=True)
class SplineGrid:
    low: np.ndarray  #: (2,) its corner
    cell: float  #: the width of a cell
    shape: tuple[int, ...]  #: the coefficients along x and y
    degree: int

    @classmethod
    def around(cls, nodes: np.ndarray, cells: int, degree: int) -> "SplineGrid":
        """With about that many cells over the box of the (node, 2) places."""
        extent = np.ptp(nodes, axis=0)
        cell = max(np.sqrt(extent.prod() / cells), extent.max() / MOST_CELLS_ALONG)
        shape = tuple(np.ceil(extent / cell).astype(int) + 2 * PADDING + degree)
        return cls(nodes.min(axis=0) - PADDING * cell, cell, shape, degree)

    @property
    def knots(self) -> tuple[np.ndarray, ...]:
        return tuple(
            corner + self.cell * np.arange(-self.degree, count + 1)
            for corner, count in zip(self.low, self.shape, strict=True)
        )

    def spline(self, coefficients: np.ndarray) -> NdBSpline:
        """Of (x, y, ...) coefficients. It is NaN beyond the grid."""
        return NdBSpline(self.knots, coefficients, self.degree, extrapolate=False)

    def design(self, nodes: np.ndarray, along: int | None = None) -> sparse.sparray:
        """(node, coefficient): the spline at the nodes, or its derivative along one axis."""
        # A spline's derivative is the spline of one degree less through the differences of its coefficients.
        orders = [1 if axis == along else 0 for axis in (0, 1)]
        inner = tuple(own[order : len(own) - order] for own, order in zip(self.knots, orders, strict=True))
        basis = NdBSpline.design_matrix(nodes, inner, [self.degree - order for order in orders])
        slopes = sparse.kron(*map(_differences, self.shape, orders), "csr") / self.cell ** sum(orders)
        basis.resize(len(nodes), slopes.shape[0])
        return basis @ slopes

    def _roughness(self) -> sparse.sparray:
        """The sum of squared differences of a high order, alike in every direction."""
        order = self.degree // 2 + 2

        def squares(axis: int, own_order: int) -> sparse.sparray:
            differences = _differences(self.shape[axis], own_order)
            return differences.T @ differences

        return sum(
            math.comb(order, i) * sparse.kron(squares(0, i), squares(1, order - i)) for i in range(order + 1)
        )

    def _solve(self, matrix: sparse.sparray, right: np.ndarray) -> np.ndarray:
        """By banded Cholesky, with the unknowns numbered along the grid's short side first."""
        number = np.arange(len(right))
        if self.shape[0] < self.shape[1]:
            number = number.reshape(self.shape[::-1]).T.ravel()
        entries = matrix.tocoo()
        row, column = number[entries.row], number[entries.col]
        lower = row >= column
        bands = np.zeros(((row - column).max() + 1, len(right)), order="F")
        bands[(row - column)[lower], column[lower]] = entries.data[lower]
        return solveh_banded(bands, right[number.argsort()], overwrite_ab=True, lower=True)[number]

    def fit(self, design: sparse.sparray, values: np.ndarray, smoothing: float) -> np.ndarray:
        """(coefficient, column) that `design` takes nearest to the (row, column) values, yet smooth."""
        normal = design.T @ design
        size = normal.trace() / design.shape[0]
        penalty = smoothing * self._roughness() + RIDGE * sparse.eye_array(normal.shape[0])
        return self._solve(normal + size * penalty, design.T @ values)

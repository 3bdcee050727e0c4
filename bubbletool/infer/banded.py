"""Direct solution of an operator on a grid that is known only by what it does."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from scipy import linalg


class Banded:
    """The matrix of a symmetric `operator` on arrays of that `shape`, which joins nodes `reach` steps apart.

    Nodes are numbered along the shorter side, which makes the band narrowest. The operator is applied to a
    few combs of nodes, whose teeth are so far apart that their responses do not overlap.
    """

    def __init__(
        self, operator: Callable[[np.ndarray], np.ndarray], shape: tuple[int, int], reach: int
    ) -> None:
        rows, columns = shape
        self.order: Literal["C", "F"] = "C" if columns <= rows else "F"
        row_stride, column_stride = (columns, 1) if self.order == "C" else (1, rows)
        self.numbers = np.add.outer(np.arange(rows) * row_stride, np.arange(columns) * column_stride)
        self.band = np.zeros((reach * (min(shape) + 1) + 1, self.numbers.size), order="F")
        # A node reaches a diamond of nodes. Such diamonds tile the plane, so there is a comb for each node
        # of one.
        combs, skew = 2 * reach * (reach + 1) + 1, 2 * reach + 1
        comb_of = np.add.outer(skew * np.arange(rows), np.arange(columns)) % combs
        responses = np.stack([operator((comb_of == comb).astype(float)) for comb in range(combs)])
        for up in range(-reach, reach + 1):
            sideways = reach - abs(up)
            for right in range(-sideways, sideways + 1):
                offset = up * row_stride + right * column_stride
                if offset >= 0:
                    neighbour_s_comb = (comb_of + skew * up + right) % combs
                    entries = np.take_along_axis(responses, neighbour_s_comb[None], 0)
                    self.band[offset] += entries.ravel(self.order)

    def add(self, numbers: np.ndarray, weights: np.ndarray) -> None:
        """Add the outer product of each row of `weights`, which lies on the nodes with those `numbers`."""
        offsets = numbers[:, :, None] - numbers[:, None, :]
        lower = offsets >= 0
        columns = np.broadcast_to(numbers[:, None, :], offsets.shape)
        products = weights[:, :, None] * weights[:, None, :]
        np.add.at(self.band, (offsets[lower], columns[lower]), products[lower])

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """The solutions for (node, load) right sides, by Cholesky's method. The matrix is used up."""
        return linalg.solveh_banded(self.band, loads, overwrite_ab=True, lower=True, check_finite=False)

    def flat(self, values: np.ndarray) -> np.ndarray:
        return values.ravel(self.order)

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
        self.order: Literal["C", "F"] = "C" if shape[1] <= shape[0] else "F"
        self.strides = (shape[1], 1) if self.order == "C" else (1, shape[0])
        self.numbers = np.add.outer(
            *(np.arange(n) * step for n, step in zip(shape, self.strides, strict=True))
        )
        self.band = np.zeros((reach * (min(shape) + 1) + 1, self.numbers.size), order="F")
        combs, skew = 2 * reach * (reach + 1) + 1, 2 * reach + 1
        colour = np.add.outer(skew * np.arange(shape[0]), np.arange(shape[1])) % combs
        responses = np.stack([operator((colour == comb) * 1.0) for comb in range(combs)])
        for up in range(-reach, reach + 1):
            for right in range(abs(up) - reach, reach - abs(up) + 1):
                if (offset := up * self.strides[0] + right * self.strides[1]) >= 0:
                    entries = np.take_along_axis(responses, (colour[None] + skew * up + right) % combs, 0)
                    self.band[offset] += entries.ravel(self.order)

    def add(self, numbers: np.ndarray, weights: np.ndarray) -> None:
        """Add the outer product of each row of `weights`, which lies on the nodes with those `numbers`."""
        offsets = numbers[:, :, None] - numbers[:, None, :]
        lower = offsets >= 0
        columns = np.broadcast_to(numbers[:, None, :], offsets.shape)
        np.add.at(
            self.band, (offsets[lower], columns[lower]), (weights[:, :, None] * weights[:, None, :])[lower]
        )

    def solve(self, loads: np.ndarray) -> np.ndarray:
        """The solutions for (node, load) right sides, by Cholesky's method. The matrix is used up."""
        return linalg.solveh_banded(self.band, loads, overwrite_ab=True, lower=True, check_finite=False)

    def flat(self, values: np.ndarray) -> np.ndarray:
        return values.ravel(self.order)

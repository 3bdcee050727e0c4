"""A plane that may repeat along x, along y, or both."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree


class PeriodicPlane:
    """`period` is 0 along a direction that does not repeat. Each period begins at `start`."""

    def __init__(self, period: ArrayLike = (0.0, 0.0), start: ArrayLike = (0.0, 0.0)) -> None:
        self.period = np.asarray(period, float)
        self.start = np.asarray(start, float)
        self.repeats = self.period > 0

    def shortest(self, vectors: np.ndarray) -> np.ndarray:
        """(..., 2) vectors, taken across the ends where that is shorter."""
        if not self.repeats.any():
            return vectors
        laps = np.round(vectors / np.where(self.repeats, self.period, np.inf))
        return vectors - laps * self.period

    def wrapped(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) points, brought into the first period."""
        middle = self.start + self.period / 2
        return middle + self.shortest(points - middle)

    def tree(self, points: np.ndarray) -> KDTree:
        """A tree of (point, 2) points, whose distances are the shortest ones."""
        if not self.repeats.any():
            return KDTree(points)
        period = np.where(self.repeats, self.period, 1.0)
        # Twice, because the remainder of a tiny negative number rounds to the period.
        inside = np.where(self.repeats, points % period % period, points)
        return KDTree(inside, boxsize=self.period)

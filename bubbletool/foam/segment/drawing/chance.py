"""Random numbers and random fields."""

import cv2
import numpy as np


class Chance(np.random.Generator):
    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def odds(self, probability: float) -> bool:
        return bool(self.random() < probability)

    def or_zero(self, value: float, probability: float) -> float:
        """`value` with that probability, and otherwise 0."""
        return value if self.odds(probability) else 0.0

    def scale(self, low: float, high: float) -> float:
        """A number whose logarithm is uniform."""
        return float(low * (high / low) ** self.random())

    def turn(self) -> complex:
        """A direction, as a complex number of length 1."""
        return complex(np.exp(2j * np.pi * self.random()))

    def clouds(self, size: int, grain: float) -> np.ndarray:
        """(size, size) float32 noise of about unit variance, smooth over `grain` pixels."""
        knots = int(size / grain) + 4
        side = round(knots * min(grain, size))
        coarse = self.standard_normal((knots, knots), np.float32)
        fine = cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)
        top, left = self.integers(0, len(fine) - size + 1, 2)
        return 1.2 * fine[top : top + size, left : left + size]

    def warp(self, points: np.ndarray, wavelength: float, strain: float) -> np.ndarray:
        """Complex `points` after four shear waves, which never fold the plane."""
        for _ in range(4):
            along, number = self.turn(), 2 * np.pi / (wavelength * self.scale(0.6, 1.6))
            phase = number * (points * along.conjugate()).real + self.uniform(0, 2 * np.pi)
            points = points + 1j * along * strain / number * np.sin(phase)
        return points

"""A closed outline. Points are complex numbers x + iy, anticlockwise round the gas."""

import dataclasses
from functools import cached_property

import numpy as np
from skimage.measure import points_in_poly


def as_pairs(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag])


def dot(first: np.ndarray | complex, second: np.ndarray | complex) -> np.ndarray:
    return np.real(first * np.conj(second))


@dataclasses.dataclass(frozen=True, eq=False)
class Outline:
    points: np.ndarray
    #: Which points were observed, if an open side of the view cuts the bubble.
    seen: np.ndarray | None = None

    @cached_property
    def steps(self) -> np.ndarray:
        """The stretch of the outline that each point stands for."""
        return (np.roll(self.points, -1) - np.roll(self.points, 1)) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit vectors into the liquid."""
        return -1j * self.steps / np.abs(self.steps)

    @cached_property
    def area(self) -> float:
        """Negative if the points run clockwise, as they do round liquid."""
        return float((self.points.real - self.points[0].real) @ self.steps.imag)

    @cached_property
    def centre(self) -> complex:
        offsets = self.points - self.points[0]
        moment = offsets.real**2 @ self.steps.imag - 1j * offsets.imag**2 @ self.steps.real
        return complex(self.points[0] + moment / (2 * self.area))

    @property
    def radius(self) -> float:
        """Of the circle of equal area."""
        return float(np.sqrt(abs(self.area) / np.pi))

    def volume(self, about_axis: bool) -> float:
        x = self.points.real
        return float(np.pi / 2 * (x * np.abs(x)) @ self.steps.imag) if about_axis else self.area

    def evenly(self, count: int) -> np.ndarray:
        """`count` points at equal distances along it."""
        closed = np.append(self.points, self.points[0])
        along = np.append(0, np.abs(np.diff(closed)).cumsum())
        return np.interp(np.arange(count) * along[-1] / count, along, closed)

    @cached_property
    def _inside(self) -> np.ndarray:
        """Points spread evenly over the area, if it is convex."""
        rings = np.sqrt(np.arange(0.5, 4) / 4)
        return self.centre + np.outer(rings, self.evenly(16) - self.centre).ravel()

    def overlap(self, other: "Outline") -> float:
        """About the share of the smaller one's area that lies in the larger."""
        small, large = sorted((self, other), key=lambda outline: outline.area)
        if abs(small.centre - large.centre) > 3 * (small.radius + large.radius):
            return 0.0
        return float(points_in_poly(as_pairs(small._inside), as_pairs(large.points)).mean())

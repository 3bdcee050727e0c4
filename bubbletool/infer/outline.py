"""A bubble's outline as it was observed. Points are complex numbers x + iy, anticlockwise round the gas."""

import dataclasses
from functools import cached_property

import numpy as np

from bubbletool.geometry.containment import contains
from bubbletool.geometry.outlines import Outlines, as_complex, evenly

#: An overlap is measured with this many rings of so many points in one outline, and corners of the other.
RINGS, RING_POINTS, CORNERS = 4, 16, 48
#: Outlines whose centres are this many times the sum of their radii apart do not overlap.
APART = 3


def dot(first: np.ndarray | complex, second: np.ndarray | complex) -> np.ndarray:
    return np.real(first * np.conj(second))


@dataclasses.dataclass(frozen=True, eq=False)
class Outline:
    points: np.ndarray
    #: Which points were observed, if an open side of the view cuts the bubble.
    seen: np.ndarray | None = None
    #: Whether it repeats, beyond joined ends, a bubble whose centre is in the view.
    repeated: bool = False

    @property
    def whole(self) -> bool:
        return self.seen is None

    @cached_property
    def steps(self) -> np.ndarray:
        """The stretch of the outline that each point stands for."""
        return (np.roll(self.points, -1) - np.roll(self.points, 1)) / 2

    @cached_property
    def normals(self) -> np.ndarray:
        """Unit vectors into the liquid."""
        return as_complex(Outlines.of_complex(self.points[None]).normals())

    @cached_property
    def _circle(self) -> tuple[complex, float]:
        """The centre and radius of the circle with the same centroid and area."""
        origin = self.points[0]
        size = np.abs(self.points - origin).max()  # `moments` is for lengths that are not tiny
        area, x, y = Outlines.of_complex((self.points[None] - origin) / size).moments()
        return complex(origin + size * (x[0] + 1j * y[0])), float(size * np.sqrt(area[0] / np.pi))

    @property
    def centre(self) -> complex:
        return self._circle[0]

    @property
    def radius(self) -> float:
        return self._circle[1]

    def volume(self, about_axis: bool) -> float:
        """In the plane, the area. It is negative if the points run clockwise, as they do round liquid."""
        x = self.points.real
        if about_axis:
            return float(np.pi / 2 * (x * np.abs(x)) @ self.steps.imag)
        return float((x - x[0]) @ self.steps.imag)

    def evenly(self, count: int) -> np.ndarray:
        return evenly(self.points[None], count)[0]

    @cached_property
    def _inside(self) -> np.ndarray:
        """Points spread evenly over the area, if it is convex."""
        rings = np.sqrt((np.arange(RINGS) + 0.5) / RINGS)
        return self.centre + np.outer(rings, self.evenly(RING_POINTS) - self.centre).ravel()

    def overlap(self, other: "Outline") -> float:
        """About the share of the smaller one's area that lies in the larger."""
        small, large = sorted((self, other), key=lambda outline: outline.radius)
        if abs(small.centre - large.centre) > APART * (small.radius + large.radius):
            return 0.0
        return float(contains(large.evenly(CORNERS)[None], small._inside[None]).mean())

"""Closed outlines, many in one array."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np


@dataclasses.dataclass(frozen=True)
class Outlines:
    points: np.ndarray  #: (points, 2), one outline after another
    counts: np.ndarray  #: (outlines,) points in each

    @classmethod
    def of(cls, polygons: Sequence[np.ndarray]) -> "Outlines":
        points = np.concatenate(polygons).reshape(-1, 2) if len(polygons) else np.empty((0, 2))
        return cls(points.astype(np.float64), np.array([len(polygon) for polygon in polygons], int))

    @classmethod
    def of_complex(cls, rims: np.ndarray) -> "Outlines":
        """From (outline, point) complex numbers, x + iy."""
        return cls(
            np.column_stack([rims.real.ravel(), rims.imag.ravel()]).astype(np.float64),
            np.full(len(rims), rims.shape[1]),
        )

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    def polygons(self) -> list[np.ndarray]:
        return [self.points[at : at + count] for at, count in zip(self.starts, self.counts, strict=True)]

    def moved(self, points: np.ndarray) -> "Outlines":
        return Outlines(points, self.counts)

    def select(self, keep: np.ndarray) -> "Outlines":
        return Outlines(self.points.compress(np.repeat(keep, self.counts), axis=0), self.counts[keep])

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum, round each outline, of one value per point."""
        return np.add.reduceat(values, self.starts, dtype=np.float64) if len(self) else np.empty(0)

    def following(self, values: np.ndarray) -> np.ndarray:
        shifted = np.roll(values, -1, axis=0)
        shifted[self.starts + self.counts - 1] = values[self.starts]
        return shifted

    def preceding(self, values: np.ndarray) -> np.ndarray:
        shifted = np.roll(values, 1, axis=0)
        shifted[self.starts] = values[self.starts + self.counts - 1]
        return shifted

    def smoothed(self, passes: int = 1) -> "Outlines":
        """Without the jitter that lengthens a perimeter. Each pass (Taubin's) keeps the size."""
        points = self.points
        for weight in (0.25, 0.25, -0.5) * passes:
            points = points + weight * (self.following(points) + self.preceding(points) - 2 * points)
        return self.moved(points)

    def perimeters(self) -> np.ndarray:
        step = self.following(self.points) - self.points
        return self.total(np.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2))

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Area, and the centroid's x and y."""
        (x, y), (next_x, next_y) = self.points.T, self.following(self.points).T
        cross = x * next_y - next_x * y
        twice = self.total(cross)
        thin = np.abs(twice) < 1e-6
        centre = [
            np.where(thin, self.total(a) / self.counts, self.total((a + b) * cross) / (3 * twice + thin))
            for a, b in ((x, next_x), (y, next_y))
        ]
        return np.abs(twice) / 2, centre[0], centre[1]

    def stretched_to(self, areas: np.ndarray) -> "Outlines":
        """Each outline scaled about its centroid to a given area."""
        present, x, y = self.moments()
        centres = np.repeat(np.column_stack([x, y]), self.counts, axis=0)
        factors = np.repeat(np.sqrt(areas / np.maximum(present, 0.25)), self.counts)
        return self.moved(centres + (self.points - centres) * factors[:, None])


def pixels_inside(polygon: np.ndarray, shape: tuple[int, ...]) -> tuple[tuple[slice, slice], np.ndarray]:
    """A window of an image of `shape`, and which of its pixels have their centres in a polygon."""
    low = np.clip(np.floor(polygon.min(axis=0)), 0, shape[::-1]).astype(int)
    high = np.clip(np.ceil(polygon.max(axis=0)) + 1, 0, shape[::-1]).astype(int)
    window = np.s_[low[1] : high[1], low[0] : high[0]]
    width, height = high - low
    if not width or not height:
        return window, np.zeros((height, width), bool)
    # OpenCV fills every pixel that an edge touches, so small polygons are drawn finer and sampled.
    fine = 7 if width < 40 else 3 if width < 200 else 1
    canvas = np.zeros((height * fine, width * fine), np.uint8)
    cv2.fillPoly(canvas, [np.round((polygon - low) * fine + fine // 2).astype(np.int32)], (1,))
    return window, canvas[fine // 2 :: fine, fine // 2 :: fine] > 0


def evenly(rims: np.ndarray, count: int) -> np.ndarray:
    """(rim, count) points at equal steps along closed complex `rims`."""
    closed = np.column_stack([rims, rims[:, 0]])
    along = np.cumsum(np.abs(np.diff(closed, axis=1, prepend=closed[:, :1])), axis=1, dtype=float)
    own = 2 * np.arange(len(rims))[:, None]
    along = along / (along[:, -1:] + 1e-12) + own
    return np.interp(np.arange(count) / count + own, along.ravel(), closed.ravel())


def contains(rims: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each of the complex (rim, point) `points` is inside its own of the closed `rims`."""
    inside = np.zeros(points.shape, bool)
    x, y = np.ascontiguousarray(points.real), np.ascontiguousarray(points.imag)
    for start, end in zip(rims.T[..., None], np.roll(rims, -1, axis=1).T[..., None], strict=True):
        slope = (end - start).real / ((end - start).imag + 1e-12)
        inside ^= ((start.imag > y) != (end.imag > y)) & (x < start.real + slope * (y - start.imag))
    return inside

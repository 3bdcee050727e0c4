"""Closed outlines, many in one array."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np

#: Each pass of Taubin's smoothing shrinks an outline twice and then swells it, which keeps its size.
TAUBIN_WEIGHTS = (0.25, 0.25, -0.5)
#: A polygon narrower than so many pixels is drawn so many times finer.
FINER = ((40, 7), (200, 3), (np.inf, 1))


def as_pairs(points: np.ndarray) -> np.ndarray:
    """(..., 2) x and y of complex points x + iy."""
    return np.stack([points.real, points.imag], axis=-1)


def as_complex(points: np.ndarray) -> np.ndarray:
    """x + iy of (..., 2) points."""
    return points[..., 0] + 1j * points[..., 1]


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
        return cls(as_pairs(rims.ravel()).astype(np.float64), np.full(len(rims), rims.shape[1]))

    def __len__(self) -> int:
        return len(self.counts)

    @cached_property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def bounds(self) -> np.ndarray:
        """(outline + 1,) where each outline begins, and where the last ends."""
        return np.append(self.starts, len(self.points))

    @cached_property
    def owner(self) -> np.ndarray:
        """(point,) the outline of each point."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    @cached_property
    def after(self) -> np.ndarray:
        """(point,) the number of the next point round its outline."""
        return self.following(np.arange(len(self.points), dtype=np.uint32))

    @cached_property
    def before(self) -> np.ndarray:
        return self.preceding(np.arange(len(self.points), dtype=np.uint32))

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
        """Without the jitter that lengthens a perimeter."""
        points = self.points
        for weight in TAUBIN_WEIGHTS * passes:
            points = points + weight * (self.following(points) + self.preceding(points) - 2 * points)
        return self.moved(points)

    def edges(self) -> np.ndarray:
        """(point, 2 ends, x and y) the edge from each point to the next."""
        return np.stack([self.points, self.following(self.points)], axis=1)

    def edge_lengths(self) -> np.ndarray:
        step = self.following(self.points) - self.points
        return np.sqrt(step[:, 0] ** 2 + step[:, 1] ** 2)

    def perimeters(self) -> np.ndarray:
        return self.total(self.edge_lengths())

    def normals(self) -> np.ndarray:
        """(point, 2) unit vectors to the right of the way round: outwards, if that is anticlockwise."""
        along = self.points.take(self.after, 0) - self.points.take(self.before, 0)
        return along[:, ::-1] * [1, -1] / np.hypot(*along.T)[:, None]

    def resampled(
        self, counts: np.ndarray | int, values: np.ndarray | None = None, curved: bool = False
    ) -> np.ndarray:
        """The points, or their (point, k) `values`, at `counts` evenly spaced places round each outline.

        They lie on the straight edges or, if `curved`, on a Catmull-Rom spline. A count of 0 drops one.
        """
        values = self.points if values is None else values
        tail, share = self._even_places(np.broadcast_to(counts, len(self)))
        head = self.after[tail]
        b, c = values.take(tail, 0), values.take(head, 0)
        if not curved:
            return b + share * (c - b)
        a, d = values.take(self.before[tail], 0), values.take(self.after[head], 0)
        return b + share / 2 * (c - a + share * (2 * a - 5 * b + 4 * c - d + share * (3 * (b - c) + d - a)))

    def _even_places(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edge that each place is on, and (place, 1) how far along it."""
        outline = np.repeat(np.arange(len(counts)), counts)
        first_place = np.cumsum(counts) - counts
        way_round = (np.arange(len(outline)) - first_place[outline]) / counts[outline]
        travelled = np.append(0, np.cumsum(self.edge_lengths()))
        ends = travelled[self.bounds]
        distance = ends[outline] + way_round * np.diff(ends)[outline]
        position = np.interp(distance, travelled, np.arange(len(travelled)))
        # An edge of no length must not hand a place to the next outline.
        edge = np.clip(position.astype(int), self.starts[outline], self.bounds[outline + 1] - 1)
        return edge, np.clip(position - edge, 0, 1)[:, None]

    def moments(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Area, and the centroid's x and y. An outline without area has the mean of its points."""
        (x, y), (next_x, next_y) = self.points.T, self.following(self.points).T
        cross = x * next_y - next_x * y
        twice_area = self.total(cross)
        thin = np.abs(twice_area) < 1e-6

        def centre(own: np.ndarray, following: np.ndarray) -> np.ndarray:
            centroid = self.total((own + following) * cross) / np.where(thin, 1.0, 3 * twice_area)
            return np.where(thin, self.total(own) / self.counts, centroid)

        return np.abs(twice_area) / 2, centre(x, next_x), centre(y, next_y)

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
    fine = next(times for widest, times in FINER if width < widest)
    canvas = np.zeros((height * fine, width * fine), np.uint8)
    cv2.fillPoly(canvas, [np.round((polygon - low) * fine + fine // 2).astype(np.int32)], (1,))
    return window, canvas[fine // 2 :: fine, fine // 2 :: fine] > 0


def evenly(rims: np.ndarray, count: int) -> np.ndarray:
    """`Outlines.resampled` for complex (rim, point) `rims`: (rim, count) points."""
    return as_complex(Outlines.of_complex(rims).resampled(count)).reshape(len(rims), count)

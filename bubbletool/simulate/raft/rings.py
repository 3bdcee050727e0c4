"""The outlines of a simulated raft, with what its mechanics needs to go round them."""

import functools

import numpy as np

from bubbletool.geometry.outlines import Outlines


class Rings(Outlines):
    """Points are in mm, anticlockwise round a bubble."""

    @functools.cached_property
    def bounds(self) -> np.ndarray:
        """(ring + 1,) where each ring begins, and where the last ends."""
        return np.append(self.starts, len(self.points))

    @functools.cached_property
    def owner(self) -> np.ndarray:
        """(point,) the ring of each point."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    @functools.cached_property
    def after(self) -> np.ndarray:
        """(point,) the next point round the ring."""
        return self.following(np.arange(len(self.points), dtype=np.uint32))

    @functools.cached_property
    def before(self) -> np.ndarray:
        return self.preceding(np.arange(len(self.points), dtype=np.uint32))

    def normals(self) -> np.ndarray:
        """(point, 2) unit vectors from the gas to the liquid."""
        along = self.points.take(self.after, 0) - self.points.take(self.before, 0)
        return along[:, ::-1] * [1, -1] / np.hypot(*along.T)[:, None]

    def resampled(self, counts: np.ndarray, values: np.ndarray) -> np.ndarray:
        """`values` (point, k) at `counts` evenly spaced points of each ring, on a Catmull-Rom spline.

        A count of 0 drops the ring.
        """
        ring = np.repeat(np.arange(len(counts)), counts)
        place = (np.arange(len(ring)) - (np.cumsum(counts) - counts)[ring]) / counts[ring]
        travelled = np.append(0, np.cumsum(np.hypot(*(self.following(self.points) - self.points).T)))
        ends = travelled[self.bounds]
        share, tail = np.modf(
            np.interp(ends[ring] + place * np.diff(ends)[ring], travelled, np.arange(len(travelled)))
        )
        share, tail = share[:, None], tail.astype(int)
        head = self.after[tail]
        a, b, c, d = (values.take(at, 0) for at in (self.before[tail], tail, head, self.after[head]))
        return b + share / 2 * (c - a + share * (2 * a - 5 * b + 4 * c - d + share * (3 * (b - c) + d - a)))

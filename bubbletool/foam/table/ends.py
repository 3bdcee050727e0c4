"""Why the tracks of free bubbles in photographs end or start. They may overlap, and then nothing happens.

Tables here are in order of frames, with no units in their names.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import earlier_rows
from bubbletool.foam.tracking.detections import Detections, FrameTree, inverse, lengths

NEAR = 3  #: the bubbles of the next frame that might have taken in or hidden one
TOUCH = 1.0  #: one is by another if its centre is within this many of its radii of the other's outline
BEFORE, AFTER, LASTING = 5, 3, 15  #: the sightings that give a size before and after, and that it must last
FEWEST_AFTER = 6  #: two that are outlined as one for fewer frames may only overlap, unless the film is short
#: A bubble has taken another's gas if its area grows by between these multiples of what two spheres, and two
#: flat bubbles, would give...
LEAST_GAIN, MOST_GAIN = 0.7, 1.35
NOTICEABLE = 0.1  #: ...and that is over this share of its area
SLIPS = 0.2  #: it must keep half of the gain, in all but this share of its next sightings


class TrackEnds:
    """The last sighting of each track before the table's last frame, and what the next frame has there.

    For a table in reverse, with its frames negated, they are the first sightings.
    """

    def __init__(self, table: pd.DataFrame) -> None:
        self.found = found = Detections.of(table)
        frame = table["frame"].to_numpy()
        self.earlier = earlier_rows(table)
        self.later = inverse(self.earlier, len(table))
        self.rows = rows = np.flatnonzero((self.later < 0) & (frame < frame[-1]))
        place = pd.factorize(frame)[0]
        self.frame, self.place = frame, place
        #: Each row's step in a frame since its last sighting, or NaN.
        self.steps = (found.at - found.at[self.earlier]) / np.maximum(place - place[self.earlier], 1)[:, None]
        self.steps[self.earlier < 0] = np.nan
        self.expected = found.at[rows] + np.nan_to_num(self.steps[rows])

    @cached_property
    def near(self) -> np.ndarray:
        """(ends, NEAR) rows of the bubbles that were there before and touch where it is expected, or -1."""
        found = self.found
        near, exists = FrameTree(found, self.frame).nearest(self.rows, self.expected, NEAR)
        gap = lengths(found.at[near] - self.expected[:, None]) - found.radius[near]
        return np.where(
            exists & (gap < TOUCH * found.radius[self.rows, None]) & (self.earlier[near] >= 0), near, -1
        )

    def hidden(self) -> np.ndarray:
        """The rows of the ends that have gone behind another bubble."""
        return self.rows[(self.near >= 0).any(axis=1)]

    def leaving(self) -> np.ndarray:
        """The rows of the ends whose next step would take them out of the view."""
        # One that was seen only once is expected to go as the others do.
        of_others = pd.DataFrame(self.steps).groupby(self.place).median().reindex(self.place[self.rows] + 1)
        step = np.where(np.isnan(self.steps[self.rows]), of_others.fillna(0.0), self.steps[self.rows])
        ahead, radius = self.found.at[self.rows] + step, self.found.radius[self.rows, None]
        low, high = self.found.view()
        outside = ((ahead - radius < low) | (ahead + radius > high)).any(axis=1)
        moving = lengths(step) > radius[:, 0] / 2
        return self.rows[outside & moving]

    def _areas(self, row: int, following: np.ndarray, count: int) -> np.ndarray:
        """Of up to `count` whole sightings of a track, from `row` on along `following`."""
        rows: list[int] = []
        while row >= 0 and len(rows) < count and not self.found.cut[row]:
            rows.append(row)
            row = following[row]
        return np.pi * self.found.radius[rows] ** 2

    def _took_gas(self, end: int, taker: int) -> bool:
        own = self._areas(end, self.earlier, BEFORE)
        before = self._areas(self.earlier[taker], self.earlier, BEFORE)
        after = self._areas(taker, self.later, LASTING)
        fewest = min(FEWEST_AFTER, (self.place[-1] + 1) // 2)
        if not len(own) or not len(before) or len(after) < fewest:
            return False
        given, had = np.median(own), np.median(before)
        as_spheres = (given**1.5 + had**1.5) ** (2 / 3) - had
        gain = np.median(after[:AFTER]) - had
        fits = LEAST_GAIN * as_spheres < gain < MOST_GAIN * given
        return bool(fits and gain > NOTICEABLE * had and np.quantile(after, SLIPS) > had + gain / 2)

    def mergers(self) -> dict[int, int]:
        """For the row of each end whose gas another bubble took and kept, that bubble's next row."""
        radius = self.found.radius
        grown = radius[self.near] ** 2 > (1 + NOTICEABLE / 2) * radius[self.earlier[self.near]] ** 2
        ends, ranks = np.nonzero((self.near >= 0) & grown)
        pairs = zip(self.rows[ends].tolist(), self.near[ends, ranks].tolist(), strict=True)
        return {end: taker for end, taker in pairs if self._took_gas(end, taker)}

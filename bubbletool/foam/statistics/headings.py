"""Which way each bubble goes, and which way they go together. Tables here have no units in their names."""

import numpy as np
import pandas as pd

from bubbletool.foam.statistics.intervals import quotient
from bubbletool.foam.table.fates import is_cut

AXES = {"+x": (1.0, 0.0), "-x": (-1.0, 0.0), "+y": (0.0, 1.0), "-y": (0.0, -1.0)}
#: A heading is that of the path from about so many diameters behind the bubble to as many ahead. In a fast
#: film, the step between two frames is mostly noise.
REACH = 0.25
#: A bubble moves if that path is longer than this many diameters, and than its growth could make it.
LEAST_MOVE = 0.1
#: Bubbles go one way if the mean of their headings is this long. It is 1 if all are the same.
TOGETHER = 0.3
#: A way within so many degrees of x or y is that axis: bubbles sway, and cameras are not level.
NEAR_AXIS = 20.0


def unit_vectors(vectors: np.ndarray) -> np.ndarray:
    """NaN for a vector of no length."""
    return quotient(vectors, np.hypot(*vectors.T)[:, None])


def track_headings(rows: pd.DataFrame) -> np.ndarray:
    """(rows, 2) unit vectors along each bubble's track. NaN where it is cut, or does not move."""
    whole = np.flatnonzero(~is_cut(rows))
    order = whole[np.argsort(rows["track"].to_numpy()[whole], kind="stable")]
    found = np.full((len(rows), 2), np.nan)
    if not len(order):
        return found
    position = rows[["x", "y"]].to_numpy()[order]
    diameter = 2 * np.sqrt(rows["area"].to_numpy()[order] / np.pi)
    _, starts, counts = np.unique(rows["track"].to_numpy()[order], return_index=True, return_counts=True)

    extent = np.maximum.reduceat(position, starts) - np.minimum.reduceat(position, starts)
    pace = np.hypot(*extent.T) / np.maximum(counts - 1, 1)
    sightings = np.fmin(quotient(REACH * diameter, pace.repeat(counts)), counts.repeat(counts))
    place, reach = np.arange(len(order)), np.ceil(sightings).astype(int)
    behind = np.maximum(place - reach, starts.repeat(counts))
    ahead = np.minimum(place + reach, (starts + counts - 1).repeat(counts))

    step = position[ahead] - position[behind]
    moves = np.hypot(*step.T) > LEAST_MOVE * diameter + np.abs(diameter[ahead] - diameter[behind])
    found[order[moves]] = unit_vectors(step[moves])
    return found


def common_way(headings: np.ndarray) -> np.ndarray | None:
    """The unit vector of the way that moving bubbles go, if they go one way."""
    mean = headings.mean(axis=0)
    if np.hypot(*mean) < TOGETHER:
        return None
    way = mean / np.hypot(*mean)
    nearest = np.array(max(AXES.values(), key=lambda axis: way @ axis))
    return nearest if way @ nearest > np.cos(np.radians(NEAR_AXIS)) else way


def way_name(way: np.ndarray) -> str:
    for name, axis in AXES.items():
        if tuple(way) == axis:
            return name
    return f"{np.degrees(np.arctan2(way[1], way[0])):.0f}° from +x towards +y"

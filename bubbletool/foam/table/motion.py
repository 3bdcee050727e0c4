"""The velocity of each bubble, from its track."""

import numpy as np
import pandas as pd


def velocities(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """`vx` and `vy` for each row of a table with times and tracks, and no units in its names.

    Differences are central, to second order on uneven times too, and one-sided at a track's ends. The
    centroid of a bubble that the border cuts does not move with it, so such rows are not used, and get NaN.
    """
    usable = (table["area"] > 0) & ~table["border"] if "border" in table else table["area"] > 0
    rows = np.flatnonzero(usable)
    track, time = table["track"].to_numpy()[rows], table["time"].to_numpy(float)[rows]
    order = np.lexsort((time, track))
    rows, linked = rows[order], np.diff(track[order]) == 0
    step = np.pad(np.where(linked, np.diff(time[order]), np.inf), 1, constant_values=np.inf)
    weight = 1 / step  # the slope on the nearer side counts for more, and that beyond an end for nothing
    total = weight[:-1] + weight[1:]
    result = {}
    for axis in "xy":
        slope = np.pad(np.diff(table[axis].to_numpy(float)[rows]), 1) * weight**2
        result[f"v{axis}"] = np.full(len(table), np.nan)
        result[f"v{axis}"][rows] = ((slope[:-1] + slope[1:]) / np.where(total > 0, total, np.nan))[
            : len(rows)
        ]
    return result

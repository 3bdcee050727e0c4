"""How bubbles move along their tracks. Tables here are in order of frames, with no units in their names."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.tracking.detections import Detections, lengths

#: A track stands if this share of its sightings lie within this share of its radius from its median place.
MOSTLY, STANDING = 0.75, 0.3
MOVED_OFF = 1.5  #: and none is further than this many radii
TRAVELLED = 4.0  #: it travels if it gets this many radii from where it was first seen
PASSED = 4.0  #: it is passed if the travelling bubbles go this many of their radii while it is there
#: It grows or shrinks if its radius changes by this share between its first and last thirds, and is so well
#: correlated with time.
GROWTH, STEADILY = 0.01, 0.7
FEWEST_SIGHTINGS = 5  #: to see that a bubble does not grow
SAME_SIZE = 0.2  #: the log ratio of radii within which a brief track may be a still one seen again


def velocities(table: pd.DataFrame) -> dict[str, np.ndarray]:
    """`vx` and `vy` for each row of a table with times and tracks.

    Differences are central, to second order on uneven times too, and one-sided at a track's ends. The
    centroid of a bubble that the border cuts does not move with it, so such rows are not used, and get NaN.
    """
    rows = np.flatnonzero((table["area"].to_numpy() > 0) & ~is_cut(table))
    track, time = table["track"].to_numpy()[rows], table["time"].to_numpy(float)[rows]
    order = np.lexsort((time, track))
    rows, linked = rows[order], np.diff(track[order]) == 0
    step = np.pad(np.where(linked, np.diff(time[order]), np.inf), 1, constant_values=np.inf)
    weight = 1 / step  # the slope on the nearer side counts for more, and that beyond an end for nothing
    total = weight[:-1] + weight[1:]
    total[total == 0] = np.nan
    result = {}
    for axis in "xy":
        weighted_slope = np.pad(np.diff(table[axis].to_numpy(float)[rows]), 1) * weight**2
        velocity = np.full(len(table), np.nan)
        if len(rows):
            velocity[rows] = (weighted_slope[:-1] + weighted_slope[1:]) / total
        result[f"v{axis}"] = velocity
    return result


def growth_correlation(path: pd.DataFrame) -> pd.Series:
    """For each `track` of some sightings, Pearson's correlation of its `radius` with the `frame`."""
    tracks = path.groupby("track")[["frame", "radius"]]
    spread = tracks.transform("std", ddof=0)
    scores = (path[["frame", "radius"]] - tracks.transform("mean")) / spread.where(spread > 0)
    return (scores["frame"] * scores["radius"]).groupby(path["track"]).mean()


def _changes_size(path: pd.DataFrame) -> pd.Series:
    """For each track of these sightings."""
    tracks = path.groupby("track")["radius"]
    third = 3 * tracks.cumcount() // tracks.transform("size")
    early, late = (path[third == which].groupby("track")["radius"].median() for which in (0, 2))
    return ((late / early - 1).abs() > GROWTH) & (growth_correlation(path).abs() > STEADILY)


def still_rows(table: pd.DataFrame) -> np.ndarray:
    """For each row of free bubbles, whether its track neither moves nor grows while others pass it."""
    found, earlier = Detections.of(table), earlier_rows(table)
    path = pd.DataFrame(found.at, columns=["x", "y"]).assign(
        radius=found.radius, track=table["track"].to_numpy(), frame=pd.factorize(table["frame"])[0]
    )
    tracks = path.groupby("track")
    middle = tracks[["x", "y", "radius"]].transform("median")
    away = lengths(found.at - middle[["x", "y"]].to_numpy()) / middle["radius"]
    stands = (away < STANDING).groupby(path["track"]).mean() >= MOSTLY
    stands &= away.groupby(path["track"]).max() < MOVED_OFF
    from_start = lengths(found.at - tracks[["x", "y"]].transform("first").to_numpy()) / middle["radius"]
    travels = (from_start.groupby(path["track"]).transform("max") > TRAVELLED).to_numpy() & (earlier >= 0)

    # How far the traffic has gone by each frame, in its own radii.
    steps = lengths(found.at - found.at[earlier]) / middle["radius"]
    traffic = steps[travels].groupby(path["frame"]).median().reindex(range(path["frame"].iat[-1] + 1))
    traffic = traffic.fillna(0.0).cumsum().to_numpy()
    passed = traffic[tracks["frame"].last()] - traffic[tracks["frame"].first()] > PASSED

    candidates = stands.index[stands & passed & (tracks.size() >= FEWEST_SIGHTINGS)]
    changes = _changes_size(path[path["track"].isin(candidates)])
    still = changes.index[~changes]
    if still.empty:
        return np.zeros(len(table), bool)

    # Dirt that is found only now and then has brief tracks in the same place.
    places = tracks[["x", "y", "radius"]].median()
    brief = places[stands & ~stands.index.isin(candidates)]
    distance, near = KDTree(places.loc[still, ["x", "y"]]).query(brief[["x", "y"]])
    alike = np.abs(np.log(brief["radius"] / places.loc[still[near], "radius"].to_numpy())) < SAME_SIZE
    again = brief.index[alike & (distance < STANDING * brief["radius"])]
    return path["track"].isin([*still, *again]).to_numpy()

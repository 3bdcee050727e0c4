"""Bubbles that leave the place where they grew. Tables here are in order of frames, without units."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.foam.table.columns import empty_frames
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.motion import growth_correlation
from bubbletool.foam.tracking.detections import Detections, FrameTree, lengths

#: The centre of a bubble on a wall or a nozzle moves by up to this many times the growth of its radius...
LIFT = 2.0
#: ...and besides by these shares of its radius: since it was first seen, and in one frame.
WANDER, QUIET_STEP = 0.5, 0.1
#: It has grown if its radius has by this factor, in so many sightings, and is so well correlated with time.
GROWN, FEWEST_SIGHTINGS, STEADILY = 1.1, 4, 0.8
RELEASED = 3.0  #: one that leaves in view then goes this many times as fast as its centre rose
SAME_SIZE = 0.25  #: the log ratio of radii within which a bubble is like another
NEAR = 4  #: the bubbles of the next frame that might cover one


def _attachments(rows: pd.DataFrame) -> pd.DataFrame:
    """For each track, its last sighting in its first place, and what it did before and after."""
    whole = np.flatnonzero(~is_cut(rows) & (rows["area"].to_numpy() > 0))
    path = rows[["track", "frame", "x", "y"]].iloc[whole].reset_index(drop=True)
    path = path.assign(row=whole, radius=np.sqrt(rows["area"].to_numpy()[whole] / np.pi))
    tracks = path.groupby("track")[["frame", "x", "y", "radius"]]
    so_far, step = path - tracks.transform("first"), tracks.diff().fillna(0)

    def in_place(change: pd.DataFrame, share: float) -> pd.Series:
        return np.hypot(change["x"], change["y"]) <= LIFT * change["radius"].clip(0) + share * path["radius"]

    stayed = in_place(so_far, WANDER).groupby(path["track"]).cummin()
    last = path[stayed & in_place(step, QUIET_STEP)].groupby("track").last()
    attached = path[path["row"] <= path["track"].map(last["row"])]
    before = attached.groupby("track")[["frame", "x", "y", "radius"]]
    first, end = before.first(), tracks.last()

    grew = (last["radius"] > GROWN * first["radius"]) & (before.size() >= FEWEST_SIGHTINGS)

    rose, went = (np.hypot(one["x"] - last["x"], one["y"] - last["y"]) for one in (first, end))
    faster = went * (last["frame"] - first["frame"]) >= RELEASED * rose * (end["frame"] - last["frame"])
    return last.assign(
        first_frame=first["frame"],
        grew=grew & (growth_correlation(attached) > STEADILY),
        moved_off=faster & (went > WANDER / 2 * last["radius"]),
    )


def departure_rows(rows: pd.DataFrame, last_frame: int | None = None) -> np.ndarray:
    """The position in `rows` of the last sighting before each departure.

    From the side a bubble is seen to move off, and from above it is gone at once. `last_frame` is the film's.
    """
    if is_cut(rows).all() or not rows["track"].duplicated().any():
        return np.empty(0, int)
    frame = rows["frame"].to_numpy()
    if last_frame is None:
        last_frame = max([frame[-1], *empty_frames(rows)[-1:]])
    sites = _attachments(rows)
    if not sites["grew"].any():
        return np.empty(0, int)
    found, row = Detections.of(rows), sites["row"].to_numpy()

    # One that has been swallowed, hidden or only lost leaves a bubble as large in its place.
    near, exists = FrameTree(found, frame).nearest(row, found.at[row], NEAR)
    covers = lengths(found.at[near] - found.at[row, None]) < found.radius[near]
    as_large = np.log(found.radius[near] / found.radius[row, None]) > -SAME_SIZE
    ended = rows.groupby("track")["frame"].last()[sites.index] == sites["frame"]
    gone = ended & (sites["frame"] < last_frame) & ~(exists & covers & as_large).any(axis=1)
    left = (gone | sites["moved_off"]).to_numpy()
    sure = row[left & sites["grew"].to_numpy()]

    # At the film's start there may have been no time to see it grow, but it is like others from its site.
    early = row[left & (sites["first_frame"] == frame[0]).to_numpy()]
    if not len(sure) or not len(early):
        return np.sort(sure)
    distance, other = KDTree(found.at[sure]).query(found.at[early])
    alike = np.abs(np.log(found.radius[sure[other]] / found.radius[early])) < SAME_SIZE
    return np.union1d(sure, early[alike & (distance < WANDER * found.radius[early])])

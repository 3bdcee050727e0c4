"""Tables that were joined by hand, in which one track number means one bubble and later another."""

import logging

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import earlier_rows
from bubbletool.foam.tracking.detections import lengths
from bubbletool.foam.tracking.linking import follow
from bubbletool.verdict import NAMED_FRAMES

log = logging.getLogger(__name__)

#: A link jumps if it misses where the track was going by a diameter, and by this many times the usual miss.
JUMP = 5.0
FEWEST_JUMPS = 3  #: a seam has so many, and they are most of the links that cross it
#: With more seams than this share of the frames, or this number, the table was not made of parts.
SEAM_SHARE, MOST_SEAMS = 0.2, 200
CONTEXT = 8  #: the frames on each side of a seam that are linked anew


def _suspects(rows: pd.DataFrame, place: np.ndarray) -> list[int]:
    """The places, among the table's frames, of those at which most of the tracks jump."""
    at, earlier = rows[["x", "y"]].to_numpy(float), earlier_rows(rows)
    linked = earlier >= 0
    if not linked.any():
        return []
    step = np.where(linked[:, None], at - at[earlier], 0.0)
    elapsed = np.maximum(place - place[earlier], 1)[:, None]
    miss = np.minimum(lengths(step), lengths(step - (step / elapsed)[earlier] * elapsed))
    diameter = 2 * np.sqrt(rows["area"].to_numpy() / np.pi)
    jumps = linked & (miss > diameter + JUMP * np.median(miss[linked]))
    # A lone bubble of a solver may jump across a periodic end. One in a photograph has a confidence.
    fewest = 1 if "confidence" in rows else FEWEST_JUMPS
    jumped = np.bincount(place, jumps)
    suspects = [0]
    for one in np.flatnonzero((jumped >= fewest) & (jumped > np.bincount(place, linked) / 2)):
        frame = slice(*np.searchsorted(place, [one, one + 1]))
        # Numbers from before the last seam go on coming back after it.
        if (place[earlier[frame]][jumps[frame]] >= suspects[-1]).any():
            suspects.append(int(one))
    return suspects[1:]


def _links_across(rows: pd.DataFrame, track: np.ndarray, after: np.ndarray) -> pd.Series:
    """For the `track` of each bubble `after` a seam, that which it had before, by position and size."""
    both = pd.DataFrame({"track": track, "linked": follow(rows).track})
    old = both[~after].drop_duplicates("linked", keep="last").drop_duplicates("track", keep="last")
    new = both[after].drop_duplicates("linked").drop_duplicates("track")
    return new.merge(old, on="linked", suffixes=("", "_before")).set_index("track")["track_before"]


def with_separate_tracks(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table, with its bubbles linked anew across each seam. It is in order of frames, without units."""
    if not {"track", "x", "y"} <= set(rows) or rows["track"].isna().any():
        return rows
    place, frames = pd.factorize(rows["frame"])
    suspects = _suspects(rows, place)
    if not 0 < len(suspects) <= min(SEAM_SHARE * len(frames), MOST_SEAMS):
        return rows
    track, seams = rows["track"].to_numpy(int, copy=True), []
    for seam in suspects:
        first, start, stop = np.searchsorted(place, [seam - CONTEXT, seam, seam + CONTEXT])
        before = _links_across(rows.iloc[first:stop], track[first:stop], place[first:stop] >= seam)
        if np.count_nonzero(before == before.index) > len(before) / 2:
            continue  # the view has moved, and the tracks are right
        later = pd.Series(track[start:])
        track[start:] = later.map(before).fillna(pd.Series(pd.factorize(later)[0] + track.max() + 1))
        seams.append(str(frames[seam]))
    if not seams:
        return rows
    log.warning(
        "%s: at frame %s the track numbers pass to other bubbles, as in tables that were joined by hand, so "
        "the bubbles are linked anew there. To extract a film in parts, use --part.",
        name,
        ", ".join(seams[:NAMED_FRAMES]),
    )
    return rows.assign(track=track).drop(columns="neighbours", errors="ignore")

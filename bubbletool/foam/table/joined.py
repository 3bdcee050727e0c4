"""Tables that were joined by hand, in which one track number means one bubble and later another."""

import logging

import numpy as np
import pandas as pd

from bubbletool.foam.table.fates import earlier_rows, is_cut
from bubbletool.foam.tracking.detections import Detections, lengths
from bubbletool.foam.tracking.linking import follow

log = logging.getLogger(__name__)

#: A link jumps if it is this many times as long as the table's usual one, and longer than a diameter.
JUMP = 5.0
SEAM_SHARE, FEWEST_JUMPS = 0.5, 3  #: a seam has so many jumps, of the links that cross it
MOST_SEAMS = 0.2  #: if a greater share of the frames would be seams, the tracks are wrong throughout
CONTEXT = 8  #: the frames on each side of a seam that are linked anew


def _seams(rows: pd.DataFrame, place: np.ndarray) -> np.ndarray:
    """The places, among the table's frames, of those at which most of the tracks jump."""
    found, earlier = Detections.of(rows), earlier_rows(rows)
    after = np.flatnonzero(earlier >= 0)
    before, count = earlier[after], place[-1] + 1
    if not len(after):
        return np.empty(0, int)
    step, elapsed = found.at[after] - found.at[before], place[after] - place[before]
    # A view that was moved takes all bubbles along.
    common = pd.DataFrame(step).groupby(place[after])
    moved = np.minimum(lengths(step), lengths(step - common.transform("median").to_numpy()))
    moved = np.where(common[0].transform("size") >= FEWEST_JUMPS, moved, lengths(step))
    usual = np.median(lengths(step) / elapsed)
    jumps = moved > JUMP * usual + 2 * found.radius[after]
    # A number that comes back after a long time, or on a bubble of another size, is as bad.
    jumps |= (
        ~is_cut(rows)[after]
        & ~is_cut(rows)[before]
        & (np.abs(np.log(found.radius[after] / found.radius[before])) > np.log(2))
    )
    links, jumped = (np.bincount(place[after], weights, count) for weights in (None, jumps))
    seams = np.flatnonzero((jumped >= FEWEST_JUMPS) & (jumped > SEAM_SHARE * links))
    # After a seam, numbers that the first part had used up come back one by one.
    direct = np.bincount(place[after], elapsed == 1, count)
    reused = (np.bincount(place[after], elapsed > 1, count) > direct) | (jumped > SEAM_SHARE * direct)
    seams = seams[reused[seams]]
    return seams if len(seams) <= max(MOST_SEAMS * count, 1) and count > 2 else seams[:0]


def with_separate_tracks(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """The table, with new numbers after each seam, where its bubbles are linked anew. It has no units."""
    if not {"track", "x", "y"} <= set(rows) or rows[["track", "x", "y"]].isna().any(axis=None) or rows.empty:
        return rows
    place = pd.factorize(rows["frame"])[0]
    seams = _seams(rows, place)
    if not len(seams):
        return rows
    part = np.searchsorted(seams, place, side="right")
    track = rows["track"].to_numpy(int)
    track = track + part * (np.ptp(track) + 1)
    for index, seam in enumerate(seams):
        near = np.flatnonzero((place >= seam - CONTEXT) & (place < seam + CONTEXT))
        links = pd.DataFrame({"track": track[near], "linked": follow(rows.iloc[near]).track})
        old = (
            links[part[near] == index]
            .drop_duplicates("track", keep="last")
            .drop_duplicates("linked", keep="last")
        )
        new = links[part[near] == index + 1].drop_duplicates("track").drop_duplicates("linked")
        same = new.merge(old, on="linked", suffixes=("_new", "_old")).set_index("track_new")["track_old"]
        track = pd.Series(track).map(same).fillna(pd.Series(track)).to_numpy(int)
    log.warning(
        "%s: at frame %s the track numbers pass to other bubbles, as in tables that were joined by hand. "
        "The bubbles are linked anew there. To extract a film in parts, use --part.",
        name,
        ", ".join(map(str, rows["frame"].unique()[seams[:5]])),
    )
    return rows.assign(track=track).drop(columns="neighbours", errors="ignore")

"""Tracks under the numbers that label images give them."""

import dataclasses

import numpy as np
import pandas as pd

#: Measured columns that are not written: the number that a bubble's track should keep, or 0; and whether a
#: user has painted it with that number in a label image of ours.
KNOWN_TRACK, REPAINTED = "known_track", "repainted"
STEADY = 0.7  #: label images are tracked ones if this share of the links keep their value; by chance few do


@dataclasses.dataclass(frozen=True)
class Tracks:
    track: np.ndarray  #: for each row, from 1
    #: For a track that ends in a merger, the track that goes on.
    merged_into: dict[int, int] = dataclasses.field(default_factory=dict)
    #: For a track that starts in a break-up, the track that it left.
    split_from: dict[int, int] = dataclasses.field(default_factory=dict)
    repeated: list[int] = dataclasses.field(default_factory=list)  #: frames that are copies of the one before
    #: The step of a train that was taken, and another that is as likely.
    rival_steps: tuple[np.ndarray, np.ndarray] | None = None


def _by_vote(track: np.ndarray, known: np.ndarray, highest: int) -> np.ndarray:
    """A number goes to the track that has it in most rows. The other tracks get numbers above `highest`."""
    votes = pd.DataFrame({"track": track, "known": known})[known > 0].value_counts(sort=False)
    votes = votes.sort_values(ascending=False, kind="stable")
    numbers, taken = np.zeros(track.max() + 1, int), set()
    for one, number in votes.index.tolist():
        if not numbers[one] and number not in taken:
            numbers[one] = number
            taken.add(number)
    fresh = np.flatnonzero(numbers == 0)[1:]
    numbers[fresh] = highest + 1 + np.arange(len(fresh))
    return numbers[track]


def _with_corrections(rows: pd.DataFrame, corrected: np.ndarray) -> np.ndarray:
    """Each row's number, where the rows of the `corrected` numbers must have those, whatever their links."""
    track, known = rows["track"].to_numpy(), rows[KNOWN_TRACK].to_numpy()
    # Of two bubbles that have one number in a frame, that which is linked to more of its rows keeps it.
    support = rows.groupby(["track", KNOWN_TRACK])["frame"].transform("size").to_numpy()
    by_support = rows.iloc[np.argsort(-support, kind="stable")]
    second = by_support.duplicated(["frame", KNOWN_TRACK]).sort_index().to_numpy()
    given = np.isin(known, corrected)
    fixed = given & ~second
    number = np.where(fixed, known, _by_vote(track, np.where(given, 0, known), known.max()))

    # A bubble that was drawn in with a value of no meaning goes with the rest of its track.
    beside = pd.Series(np.where(fixed, known, np.nan)).groupby(track)
    wanted = beside.ffill().fillna(beside.bfill()).where(fixed | (known == 0))
    contested = pd.DataFrame({"frame": rows["frame"], "wanted": wanted}).duplicated(keep=False)
    return wanted.where(~contested).fillna(pd.Series(number)).to_numpy(int)


def _joining_values(rows: pd.DataFrame) -> np.ndarray:
    """The values that several tracks have throughout. Those that a tool gives anew in each frame drift."""
    values = rows.groupby("track")[KNOWN_TRACK].agg(["min", "max"])
    own = values["min"][(values["min"] == values["max"]) & (values["min"] > 0)]
    of_others = rows[KNOWN_TRACK][~rows["track"].isin(own.index)]
    return own[own.duplicated() & ~own.isin(of_others)].unique()


def renumbered(tracks: Tracks, table: pd.DataFrame) -> Tracks:
    """The same tracks under the numbers of the table's `KNOWN_TRACK`, if those are the numbers of tracks.

    A bubble that is `REPAINTED` with the number of a track joins that track.
    """
    rows = table.filter(["frame", KNOWN_TRACK]).assign(track=tracks.track).reset_index(drop=True)
    known = rows[KNOWN_TRACK].to_numpy()
    before = rows.groupby("track")[KNOWN_TRACK].shift(fill_value=0).to_numpy()
    links = (known > 0) & (before > 0)
    if REPAINTED in table:
        repainted = table[REPAINTED].eq(True).to_numpy()
        # A value that no untouched bubble has is only the colour of a brush, unless it follows a track.
        of_tracks = np.isin(known, known[~repainted])
        rows[KNOWN_TRACK] = np.where(of_tracks | np.isin(known, known[links & (known == before)]), known, 0)
        corrected = known[repainted & of_tracks & (known > 0)]
    elif np.count_nonzero((known == before)[links]) >= STEADY * np.count_nonzero(links):
        corrected = _joining_values(rows)
    else:
        return tracks
    number = _with_corrections(rows, corrected)

    at_end = dict(zip(tracks.track.tolist(), number.tolist(), strict=True))
    at_start = dict(zip(tracks.track[::-1].tolist(), number[::-1].tolist(), strict=True))
    merged = {at_end[one]: at_end[other] for one, other in tracks.merged_into.items()}
    split = {at_start[one]: at_start[other] for one, other in tracks.split_from.items()}
    return dataclasses.replace(tracks, track=number, merged_into=merged, split_from=split)

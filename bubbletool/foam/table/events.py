"""What happens between frames: bubbles vanish, merge or break up, and neighbours swap."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import frame_rows
from bubbletool.foam.table.fates import Fate, earlier_rows, fates
from bubbletool.foam.tracking.numbering import Tracks

FLICKER = 3  #: a swap that is undone within this many frames is noise at a fourfold vertex
COLLAPSE = 1.5  #: a bubble with no more gas than it loses in this many frames is vanishing, not merging


def _ends(
    table: pd.DataFrame, frame: np.ndarray, tracks: Tracks, merge: str
) -> Iterator[tuple[int, int, str, str]]:
    """(frame before, row, event, other track) for tracks that end or start other than at the border."""
    track, area = table["track"].to_numpy(), table["area"].to_numpy()
    fate, earlier = fates(table), earlier_rows(table)
    for row in np.flatnonzero(fate != Fate.GOES_ON).tolist():
        # One that was shrinking this fast gave its gas to a neighbour through the film.
        collapsing = earlier[row] >= 0 and area[row] <= COLLAPSE * (area[earlier[row]] - area[row])
        if track[row] in tracks.merged_into and not collapsing:
            yield frame[row], row, merge, str(tracks.merged_into[track[row]])
        elif fate[row] != Fate.LEFT:
            yield frame[row], row, "vanish" if fate[row] == Fate.VANISHED else "lost", ""
    for row in np.flatnonzero((earlier < 0) & np.isin(track, list(tracks.split_from))).tolist():
        yield frame[row] - 1, row, "breakup", str(tracks.split_from[track[row]])


def _swaps(pairs: Sequence[np.ndarray]) -> Iterator[tuple[int, int, int, int, int]]:
    """(frame before, a, b, c, d): a and b part, and c and d, which flanked their side, meet."""
    size = max(int(sides.max(initial=0)) for sides in pairs) + 1
    pending: dict[tuple[int, ...], int] = {}
    keys = (sides.min(axis=1) * size + sides.max(axis=1) for sides in pairs)
    for frame, (before, after) in enumerate(itertools.pairwise(keys)):
        lost, gained = np.setdiff1d(before, after, True), set(np.setdiff1d(after, before, True).tolist())
        if not len(lost) or not gained:
            continue
        both_ways = np.sort(np.concatenate([before, before % size * size + before // size]))
        ends = np.column_stack(np.divmod(lost, size))
        spans = np.searchsorted(both_ways, ends[..., None] * size + np.array([0, size]))
        staying = np.isin(ends, pairs[frame + 1]).all(axis=1)
        for (a, b), span in zip(ends[staying].tolist(), spans[staying], strict=True):
            of_a, of_b = (set((both_ways[start:stop] % size).tolist()) for start, stop in span)
            for c, d in itertools.combinations(sorted(of_a & of_b), 2):
                if c * size + d not in gained:
                    continue
                if frame - pending.get((c, d, a, b), -FLICKER - 1) <= FLICKER:
                    del pending[c, d, a, b]
                    continue
                if (a, b, c, d) in pending:
                    yield pending[a, b, c, d], a, b, c, d
                pending[a, b, c, d] = frame
    for (a, b, c, d), frame in pending.items():
        yield frame, a, b, c, d


def find_events(
    table: pd.DataFrame, pairs: Sequence[np.ndarray], tracks: Tracks, merge: str = "rupture"
) -> pd.DataFrame:
    """A row for each event, dated by the first frame that shows it done.

    `table` is a bubbles table without units, in order of frames and tracks. `pairs` holds, for each of its
    frames, the tracks on the two sides of each film, (films, 2), with 0 for the open air.
    `merge` is what a merger is called.
    """
    spans = list(frame_rows(table))
    starts = np.array([span.start for span in spans])
    frame = np.searchsorted(starts, np.arange(len(table)), side="right") - 1
    track, position = table["track"].to_numpy(), table[["x", "y"]].to_numpy()
    found = [
        (before, event, track[row], others, *position[row])
        for before, row, event, others in _ends(table, frame, tracks, merge)
    ]
    for before, a, b, c, d in _swaps(pairs):
        rows = starts[before] + np.searchsorted(
            track[spans[before]], [bubble for bubble in (a, b, c, d) if bubble]
        )
        found.append((before, "swap", b, f"{a} {c} {d}", *position[rows].mean(axis=0)))
    events = pd.DataFrame(found, columns=["before", "event", "track", "others", "x", "y"])
    events = events.astype({"track": int, "x": float, "y": float})
    after = table.filter(["frame", "time"]).iloc[starts[events.pop("before").to_numpy(int) + 1]]
    return (
        after.reset_index(drop=True).join(events).sort_values(["frame", "event", "track"], ignore_index=True)
    )

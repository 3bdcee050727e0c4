"""What happens between frames: bubbles vanish, films rupture, and neighbours swap."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.table.columns import frame_rows

FLICKER = 3  #: a swap that is undone within this many frames is noise at a fourfold vertex


def _endings(
    table: pd.DataFrame, frame: np.ndarray, merged_into: Mapping[int, int]
) -> Iterator[tuple[int, str, str]]:
    """(last row, event, other track) for tracks that end early, other than by leaving the picture."""
    track, area = table["track"].to_numpy(), table["area"].to_numpy()
    usual = table.groupby("frame")["area"].transform("median").to_numpy()
    by_track = table.groupby("track")["area"]
    shrinking = -by_track.diff().fillna(0).to_numpy()
    seen = by_track.transform("size").to_numpy()
    for row in np.flatnonzero(~table["track"].duplicated(keep="last") & (frame < frame[-1])).tolist():
        if track[row] in merged_into and area[row] > 1.5 * shrinking[row]:
            yield row, "rupture", str(merged_into[track[row]])
        elif not table["border"].iat[row]:
            small = area[row] < max(0.15 * usual[row], 2 * shrinking[row])
            yield row, "vanish" if small and (seen[row] > 1 or frame[row] == 0) else "lost", ""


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
    table: pd.DataFrame, pairs: Sequence[np.ndarray], merged_into: Mapping[int, int]
) -> pd.DataFrame:
    """A row for each event, dated by the first frame that shows it done.

    `table` is a bubbles table without units, in order of frames and tracks. `pairs` holds, for each of its
    frames, the tracks on the two sides of each film, (films, 2), with 0 for the open air.
    """
    spans = list(frame_rows(table))
    starts = np.array([span.start for span in spans])
    frame = np.searchsorted(starts, np.arange(len(table)), side="right") - 1
    track, position = table["track"].to_numpy(), table[["x", "y"]].to_numpy()
    found = [
        (frame[row], event, track[row], others, *position[row])
        for row, event, others in _endings(table, frame, merged_into)
    ]
    for before, a, b, c, d in _swaps(pairs):
        rows = starts[before] + np.searchsorted(
            track[spans[before]], [bubble for bubble in (a, b, c, d) if bubble]
        )
        found.append((before, "swap", b, f"{a} {c} {d}", *position[rows].mean(axis=0)))
    events = pd.DataFrame(found, columns=["before", "event", "track", "others", "x", "y"])
    after = (
        table[["frame", "time"]].iloc[starts[events.pop("before").to_numpy(int) + 1]].reset_index(drop=True)
    )
    return after.join(events).sort_values(["frame", "event", "track"], ignore_index=True)

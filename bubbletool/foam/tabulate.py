"""From each frame's measures to the three tables: bubbles, frames and events."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.measures.measure import Measured
from bubbletool.foam.table import header
from bubbletool.foam.table.columns import FIRST, SOUND, frame_rows, with_empty_frames, with_units
from bubbletool.foam.table.doubts import judge, outline_doubts, with_link_doubts
from bubbletool.foam.table.events import find_events
from bubbletool.foam.table.motion import velocities
from bubbletool.foam.table.outlines import TableOutlines
from bubbletool.foam.table.scene import bubble_count, is_foam
from bubbletool.foam.tracking.linking import follow
from bubbletool.foam.tracking.numbering import KNOWN_TRACK, REPAINTED, Tracks, renumbered
from bubbletool.verdict import Verdict

#: The columns of the first release keep their places, and any others follow.
LEADING: tuple[str, ...] = (*FIRST, "border", "neighbours", "circularity", "border_radius", "label")
_POWERS = {"{}": 1, "{}_s": 1, "{}2": 2, "{}3": 3}


@dataclasses.dataclass(frozen=True)
class Tables:
    bubbles: pd.DataFrame  #: a row for each bubble and frame
    frames: pd.DataFrame  #: a row for each frame
    events: pd.DataFrame  #: a row for each vanishing, merger, break-up, neighbour swap and lost track
    drawings: TableOutlines  #: the outlines, in the order in which the bubbles were measured
    verdict: Verdict
    is_foam: bool
    bubble_count: int  #: how many there were, as `measure` counts them


def _neighbours(pairs: np.ndarray, tracks: np.ndarray) -> list[str]:
    """For each of `tracks`, those that `pairs` joins it to, as text."""
    pairs = pairs[pairs.all(axis=1)]
    own, other = np.concatenate([pairs, pairs[:, ::-1]]).T
    order = np.lexsort((other, own))
    words = list(map(str, other[order].tolist()))
    starts, stops = (np.searchsorted(own[order], tracks, side).tolist() for side in ("left", "right"))
    return [" ".join(words[start:stop]) for start, stop in zip(starts, stops, strict=True)]


def _as_text(name: str) -> str:
    """A name that a spreadsheet will not take for a formula."""
    return f"./{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _per_frame(table: pd.DataFrame, unit: str) -> dict[str, pd.Series]:
    """Areas are of whole bubbles; sides are of those with bubbles all round."""
    whole = table[~table["border"]]
    sides = whole[~whole["rim"]].groupby("frame")["sides"]
    sums = table.groupby("frame")[["area", "cell_area"]].sum()
    return {
        f"mean_area_{unit}2": whole.groupby("frame")["area"].mean(),
        "liquid_fraction": (1 - sums["area"] / sums["cell_area"]).clip(lower=0),
        "mean_sides": sides.mean(),
        "sides_second_moment": sides.var(ddof=0),
    }


def tabulate(
    numbers: Sequence[int],
    times: np.ndarray | None,
    measured: Sequence[Measured],
    *,
    pixel_size: float | None = None,
    memory: int = 2,
    unrelated: bool = False,
    period: Sequence[float] = (0.0, 0.0),
    files: Sequence[str] | None = None,
    exact: bool = False,
) -> Tables:
    """Track the bubbles of the frames with these `numbers`, and judge the result. There must be a bubble.

    Every measured column is kept, with its lengths times `pixel_size` (mm) if that is given. `period` and
    `exact` are as for `follow`.
    """
    count = pd.Series([result.count for result in measured], pd.Index(numbers, name="frame"))
    filled = [result for result in measured if result.count]
    table = pd.concat([pd.DataFrame(result.columns) for result in filled], ignore_index=True)
    clock = {} if times is None else {"time": np.asarray(times, float)}
    table = table.assign(**{k: np.repeat(v, count) for k, v in {"frame": np.array(numbers), **clock}.items()})
    tracks = Tracks(np.arange(len(table)) + 1) if unrelated else follow(table, memory, period, exact)
    if KNOWN_TRACK in table and not unrelated:
        tracks = renumbered(tracks, table)
    drawings = TableOutlines.of(table["frame"].to_numpy(), tracks.track, [result.shapes for result in filled])
    pairs, neighbours = [], []
    for rows, result in zip(frame_rows(table), filled, strict=True):
        pairs.append(np.concatenate([[0], tracks.track[rows]])[result.pairs])
        neighbours += _neighbours(pairs[-1], tracks.track[rows])
    table = table.assign(track=tracks.track, neighbours=neighbours).drop(
        columns=[KNOWN_TRACK, REPAINTED], errors="ignore"
    )
    table = table.sort_values(["frame", "track"], ignore_index=True)
    for role in table.columns.intersection(list(header.UNITS)):
        table[role] *= (pixel_size or 1.0) ** _POWERS.get(header.UNITS[role], 0)
    if "hidden" in table:
        table["hidden"] = table["hidden"].eq(True)  # frames from label images may not say
    if clock and not unrelated and "vx" not in table:
        table = table.assign(**velocities(table))

    related = table[table["frame"] == table["frame"].iat[0]] if unrelated else table
    events = find_events(
        related, pairs[: related["frame"].nunique()], tracks, "merge" if exact else "rupture"
    )
    unexplained = np.array([result.unexplained for result in measured])
    foam = is_foam(table)
    ratios = outline_doubts(count, unexplained, table, foam, series=not unrelated)
    if exact:
        ratios[:] = 0.0
    if not unrelated:
        ratios = with_link_doubts(ratios, count, table, events, exact)
    verdict, causes = judge(ratios)
    unit = "mm" if pixel_size else "px"
    names = {} if files is None else {"file": list(map(_as_text, files))}
    columns = {**clock, "count": count, **_per_frame(table, unit), **names, "verdict": causes}
    frames = pd.DataFrame(columns, count.index)
    table["verdict"] = table["frame"].map(frames["verdict"])
    table = table[sorted(table.columns, key=lambda role: (*LEADING, role).index(role))]
    rowless = causes[count == 0]
    table = with_empty_frames(table, rowless.index[rowless == SOUND], rowless.index[rowless != SOUND])
    frames = frames.reset_index().rename(columns={"time": "time_s"})
    return Tables(
        with_units(table, unit),
        frames,
        with_units(events, unit),
        drawings,
        verdict,
        foam,
        bubble_count(table),
    )

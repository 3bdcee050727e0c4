"""From each frame's measures to the three tables: bubbles, frames and events."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.measures.measure import Measured
from bubbletool.foam.table import header
from bubbletool.foam.table.columns import FIRST, SOUND, frame_rows, with_empty_frames, with_units
from bubbletool.foam.table.doubts import judge, link_doubts, outline_doubts
from bubbletool.foam.table.events import find_events
from bubbletool.foam.table.motion import still_rows, velocities
from bubbletool.foam.table.outlines import TableOutlines
from bubbletool.foam.table.scene import bubble_count, is_foam
from bubbletool.foam.tracking.linking import follow
from bubbletool.foam.tracking.numbering import KNOWN_TRACK, REPAINTED, Tracks, renumbered
from bubbletool.foam.tracking.survey import StepLimits
from bubbletool.spreadsheets import as_text
from bubbletool.verdict import Doubt, Verdict

#: The columns of the first release keep their places, and any others follow.
LEADING: tuple[str, ...] = (*FIRST, "border", "neighbours", "circularity", "border_radius", "label")


@dataclasses.dataclass(frozen=True)
class Tables:
    bubbles: pd.DataFrame  #: a row for each bubble and frame
    frames: pd.DataFrame  #: a row for each frame
    events: pd.DataFrame  #: a row for each vanishing, merger, break-up, departure, swap and lost track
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
    starts = np.searchsorted(own[order], tracks, "left").tolist()
    stops = np.searchsorted(own[order], tracks, "right").tolist()
    return [" ".join(words[start:stop]) for start, stop in zip(starts, stops, strict=True)]


def _with_tracks(
    table: pd.DataFrame, track: np.ndarray, filled: Sequence[Measured]
) -> tuple[pd.DataFrame, list[np.ndarray]]:
    """The table in order of frames and tracks; and for each frame, the tracks on the sides of its films."""
    pairs, neighbours = [], []
    for rows, result in zip(frame_rows(table), filled, strict=True):
        track_of_label = np.concatenate([[0], track[rows]])
        pairs.append(track_of_label[result.pairs])
        neighbours += _neighbours(pairs[-1], track[rows])
    table = table.drop(columns=[KNOWN_TRACK, REPAINTED], errors="ignore")
    table = table.assign(track=track, neighbours=neighbours)
    return table.sort_values(["frame", "track"], ignore_index=True), pairs


def _speeds(table: pd.DataFrame, frames: pd.DataFrame, repeated: Sequence[int]) -> pd.DataFrame:
    """Where a film was padded with copies of frames, the others were taken evenly over its length."""
    if not repeated:
        return pd.DataFrame(velocities(table))
    distinct = frames[~frames["frame"].isin(repeated)]
    order = np.arange(len(distinct))
    even_times = pd.Series(np.polyval(np.polyfit(order, distinct["time"], 1), order), distinct["frame"])
    rows = table[~table["frame"].isin(repeated)]
    speeds = velocities(rows.assign(time=rows["frame"].map(even_times)))
    return pd.DataFrame(speeds, rows.index).reindex(table.index)


def _per_frame(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """Areas are of whole bubbles; sides are of those with bubbles all round."""
    whole = table[~table["border"]]
    sides = whole[~whole["rim"]].groupby("frame")["sides"]
    sums = table.groupby("frame")[["area", "cell_area"]].sum()
    columns = {
        f"mean_area_{unit}2": whole.groupby("frame")["area"].mean(),
        "liquid_fraction": (1 - sums["area"] / sums["cell_area"]).clip(lower=0),
        "mean_sides": sides.mean(),
        "sides_second_moment": sides.var(ddof=0),
    }
    return pd.DataFrame(columns)


def tabulate(
    numbers: Sequence[int],
    times: np.ndarray | None,
    measured: Sequence[Measured],
    *,
    pixel_size: float | None = None,
    memory: int | None = None,
    direction: str | None = None,
    max_step: float | None = None,
    unrelated: bool = False,
    period: Sequence[float] = (0.0, 0.0),
    files: Sequence[str] | None = None,
    exact: bool = False,
    inherited: Sequence[Doubt] = (),
) -> Tables:
    """Track the bubbles of the frames with these `numbers`, and judge the result. There must be a bubble.

    Every measured column is kept, with its lengths times `pixel_size` (mm) if that is given. `memory`,
    `period` and `exact` are as for `follow`, and `direction` and `max_step` (pixels) are its limits.
    `inherited` doubts are those of the segmenter.
    """
    frames = pd.DataFrame({"frame": np.array(numbers)})
    if times is not None:
        frames["time"] = np.asarray(times, float)
    count = pd.Series([result.count for result in measured], frames["frame"])
    filled = [result for result in measured if result.count]
    table = pd.concat([pd.DataFrame(result.columns) for result in filled], ignore_index=True)
    for name in frames:
        table[name] = np.repeat(frames[name].to_numpy(), count)
    if "hidden" in table:
        table["hidden"] = table["hidden"].eq(True)  # frames from label images may not say

    if unrelated:
        tracks = Tracks(np.arange(len(table)) + 1)
    else:
        tracks = follow(table, memory, period, exact, frames=numbers, limits=StepLimits(direction, max_step))
        if KNOWN_TRACK in table:
            tracks = renumbered(tracks, table)
    drawings = TableOutlines.of(table["frame"].to_numpy(), tracks.track, [result.shapes for result in filled])
    table, pairs = _with_tracks(table, tracks.track, filled)
    unit = "mm" if pixel_size else "px"
    for role in table.columns.intersection(list(header.UNITS)):
        table[role] *= (pixel_size or 1.0) ** header.power(role)

    foam = is_foam(table)
    if times is not None and not unrelated and "vx" not in table:
        table = table.join(_speeds(table, frames, tracks.repeated))
    if not (exact or unrelated):
        table["still"] = False if foam else still_rows(table)

    unexplained = np.array([result.unexplained for result in measured])
    if exact:  # a solver's outlines miss no bubble
        ratios = pd.DataFrame(index=count.index)
    else:
        ratios = outline_doubts(count, unexplained, table, foam, series=not unrelated)
    if unrelated:
        events = find_events(table[:1], [], tracks, frames=frames[:1])  # none, with their columns
    else:
        events = find_events(table, pairs, tracks, exact, frames)
        ratios = ratios.join(link_doubts(ratios, count, table, events, tracks, exact))
    verdict, causes = judge(ratios, tracks, inherited, exact)

    table["verdict"] = table["frame"].map(causes)
    table = table[
        [*(role for role in LEADING if role in table), *table.columns.drop(list(LEADING), errors="ignore")]
    ]
    rowless = causes[count == 0]
    table = with_empty_frames(table, rowless.index[rowless == SOUND], rowless.index[rowless != SOUND])
    frames = frames.assign(count=count.to_numpy()).join(_per_frame(table, unit), on="frame")
    if files is not None:
        frames["file"] = as_text(pd.Series(files), prefix="./")
    frames = frames.assign(verdict=causes.to_numpy()).rename(columns={"time": "time_s"})
    bubbles = with_units(table, unit)
    return Tables(bubbles, frames, with_units(events, unit), drawings, verdict, foam, bubble_count(table))

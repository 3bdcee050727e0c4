"""From each frame's measures to the three tables: bubbles, frames and events."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.segment.measure import Measured
from bubbletool.foam.table.columns import FIRST, frame_rows, with_units
from bubbletool.foam.table.events import find_events
from bubbletool.foam.table.tracking import Tracks, follow

log = logging.getLogger(__name__)

COLUMNS = [*FIRST, "border", "neighbours", "circularity", "border_radius", "label"]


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


def _per_frame(
    table: pd.DataFrame, frames: Sequence[Frame], times: np.ndarray, measured: Sequence[Measured], unit: str
) -> pd.DataFrame:
    """Areas are of whole bubbles; sides are of those with bubbles all round."""
    numbers = [frame.number for frame in frames]
    whole = table[~table["border"]]
    sides = whole[~whole["rim"]].groupby("frame")["sides"]
    columns = {
        "time_s": times,
        "count": [result.count for result in measured],
        f"mean_area_{unit}2": whole.groupby("frame")["area"].mean(),
        "liquid_fraction": [result.liquid_fraction for result in measured],
        "mean_sides": sides.mean(),
        "sides_second_moment": sides.var(ddof=0),
        "file": [_as_text(frame.path.name) for frame in frames],
    }
    return pd.DataFrame(columns, index=pd.Index(numbers, name="frame")).reset_index()


def tabulate(
    frames: Sequence[Frame], times: np.ndarray, measured: Sequence[Measured], settings: ExtractSettings
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Track the bubbles, and give the tables of bubbles, frames and events. Some frame must hold a bubble."""
    counts = [result.count for result in measured]
    filled = [result for result in measured if result.count]
    table = pd.DataFrame(
        {name: np.concatenate([one.columns[name] for one in filled]) for name in filled[0].columns}
    )
    table["frame"], table["time"] = (
        np.repeat([frame.number for frame in frames], counts),
        np.repeat(times, counts),
    )
    tracks = Tracks(np.arange(len(table)) + 1, {}) if settings.unrelated else follow(table, settings.memory)
    later = np.count_nonzero(table["frame"] > table["frame"].iat[0])
    if not settings.unrelated and len(table) - tracks.track.max() < later / 2:
        log.warning(
            "Most bubbles have no match in the frame before, so tracks are doubtful. See --unrelated."
        )
    pairs, neighbours = [], []
    for rows, result in zip(frame_rows(table), filled, strict=True):
        pairs.append(np.concatenate([[0], tracks.track[rows]])[result.pairs])
        neighbours += _neighbours(pairs[-1], tracks.track[rows])
    table = table.assign(track=tracks.track, neighbours=neighbours)[COLUMNS]
    table = table.sort_values(["frame", "track"], ignore_index=True)
    size, unit = (settings.pixel_size, "mm") if settings.pixel_size else (1.0, "px")
    table[["x", "y", "perimeter", "border_radius"]] *= size
    table["area"] *= size**2
    related = table[table["frame"] == table["frame"].iat[0]] if settings.unrelated else table
    events = find_events(related, pairs[: related["frame"].nunique()], tracks.merged_into)
    return with_units(table, unit), _per_frame(table, frames, times, measured, unit), with_units(events, unit)

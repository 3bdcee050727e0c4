"""A bubbles table made ready for statistics: sizes, weights, and which rows are one bubble."""

import dataclasses
import logging
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.errors import InputError
from bubbletool.foam.statistics.intervals import Interval, Sample, unseen_repeats
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.view import border_weights
from bubbletool.foam.table.columns import frame_rows, length_unit, source_name, without_units
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.tracking.linking import follow

log = logging.getLogger(__name__)

#: In a foam the third nearest neighbour is within this many times the sum of the radii, for most bubbles.
#: That is so of random discs that cover over half of the view.
PACKED = 1.2
CROP_MARGIN = 2.0  #: bubbles' widths from a crop's edge within which a neighbour may be missing
CORRECTED, NONE_CUT = "corrected for", "none cut"
TRIAL_ROWS = 3000  #: linking is tried on about this many rows, or two frames, before all are linked


@dataclasses.dataclass(frozen=True)
class Sightings:
    rows: pd.DataFrame  #: in order of frames, without units in its names. `weight` is 0 for those left out
    name: str
    unit: str
    settings: StatisticsSettings
    border: str  #: what was done about it, in words
    empty_frames: int = 0  #: that had no bubble, and so have no row
    repeats: float | None = None  #: as for `Sample`, if `track` is known to tell the other bubbles apart

    @cached_property
    def diameter(self) -> np.ndarray:
        """Of the sphere of the same volume if that is known, and else of the circle of the same area."""
        circle = 2 * np.sqrt(self.rows["area"].to_numpy() / np.pi)
        if "volume" not in self.rows:
            return circle
        return np.where(self.rows["volume"] > 0, np.cbrt(6 / np.pi * self.rows["volume"]), circle)

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The `frame` and, if known, the `time` of each."""
        starts = [rows.start for rows in frame_rows(self.rows)]
        return self.rows.filter(["frame", "time"]).iloc[starts].reset_index(drop=True)

    @cached_property
    def by_frame(self) -> Sample:
        return Sample(self.rows["weight"].to_numpy(), pd.factorize(self.rows["frame"])[0], len(self.frames))

    @cached_property
    def pooled(self) -> Sample:
        weight, frame = self.by_frame.weight, self.by_frame.group
        bubble = pd.factorize(self.rows["track"])[0] if "track" in self.rows else None
        if self.repeats or (bubble is not None and _mostly_linked(bubble, frame)):
            return Sample(weight, 0 * frame, 1, bubble, self.repeats or 1.0)
        repeats = unseen_repeats(self.diameter, frame) if len(self.frames) > 1 else 1.0
        return Sample(weight, 0 * frame, 1, bubble if repeats == 1 else None, repeats)

    @cached_property
    def tracked(self) -> bool:
        return "track" in self.rows and bool(self.rows["track"].duplicated().any())

    @property
    def timed(self) -> bool:
        return "time" in self.rows and len(self.frames) > 1

    @property
    def placed(self) -> bool:
        return "x" in self.rows and "y" in self.rows

    @cached_property
    def unrelated(self) -> bool:
        """Whether the frames are pictures of different things. Version 0.1.0 gave their numbers as times."""
        numbered = "time" not in self.rows or bool((self.frames["time"] == self.frames["frame"]).all())
        linked = self.tracked and _mostly_linked(self.rows["track"].to_numpy(), self.by_frame.group)
        return len(self.frames) > 1 and numbered and not linked and self.placed

    @cached_property
    def is_foam(self) -> bool:
        if self.settings.kind or not self.placed:
            return self.settings.kind == "foam" if self.settings.kind else "sides" in self.rows
        spans, packed = list(frame_rows(self.rows)), []
        for index in {0, len(spans) // 2, len(spans) - 1}:
            frame = self.rows.iloc[spans[index]]
            position, radius = frame[["x", "y"]].to_numpy(), np.sqrt(frame["area"].to_numpy() / np.pi)
            some = np.s_[:: len(frame) // 500 + 1]
            distance, near = KDTree(position, balanced_tree=False).query(position[some], range(2, 14))
            gaps = np.sort(distance / (radius[some, None] + radius.take(near, mode="clip")), axis=1)
            packed.append(np.average(gaps[:, 2] < PACKED, weights=radius[some]))
        return bool(np.mean(packed) > 0.5)

    def record(
        self, result: Statistics, name: str, find: Callable[[Sample], Interval], unit: str = "1"
    ) -> None:
        """Add a statistic to `result`, pooled and for each frame."""
        result.add(name, find(self.pooled), unit)
        if name in result.values:
            place = pd.Index(self.frames["frame"]).get_indexer(result.tables["times"]["frame"])
            each = Interval(*(np.append(part, np.nan)[place] for part in find(self.by_frame)))
            result.add_columns("times", {name: each}, **{name: unit})

    def runs(self, most_rows: int) -> list[pd.DataFrame]:
        """The rows or, if there are more, about so many in up to five evenly spaced runs of frames."""
        if len(self.rows) <= most_rows:
            return [self.rows]
        affordable = min(max(len(self.frames) * most_rows // len(self.rows), 2), len(self.frames))
        count = int(np.clip(affordable // 2, 1, 5))
        starts = np.linspace(0, len(self.frames) - affordable // count, count).astype(int)
        edges = np.searchsorted(self.by_frame.group, np.column_stack([starts, starts + affordable // count]))
        return [middle(self.rows.iloc[start:stop], most_rows).reset_index(drop=True) for start, stop in edges]


def middle(rows: pd.DataFrame, most_rows: int) -> pd.DataFrame:
    """Of more rows, those in a square at the centre, as if the view were that."""
    if len(rows) <= most_rows:
        return rows
    away = (rows[["x", "y"]] - rows[["x", "y"]].median()).abs().max(axis=1)
    reach = away.quantile(most_rows / len(rows))
    edge = away > reach - CROP_MARGIN * np.sqrt(rows["area"].mean())
    return rows.assign(border=is_cut(rows) | edge)[away <= reach]


def _mostly_linked(track: np.ndarray, frame: np.ndarray) -> bool:
    """Whether most bubbles after the first frame were seen before."""
    later = int(np.count_nonzero(frame > frame[0]))
    return later > 0 and len(track) - len(pd.unique(track)) > later / 2


def _with_tracks(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without tracks, bubbles are linked, unless a trial shows that the frames are not of the same ones."""
    frame = rows["frame"].to_numpy()
    if "track" in rows:
        loose = rows["track"].isna().to_numpy()
        return rows.assign(
            track=np.where(loose, rows["track"].max() + np.cumsum(loose), rows["track"]).astype(int)
        )
    if "x" not in rows or "y" not in rows or frame[0] == frame[-1]:
        return rows
    trial = frame <= max(frame[min(TRIAL_ROWS, len(frame) - 1)], frame[frame > frame[0]][0])
    track = follow(rows[trial], memory=0).track
    if not _mostly_linked(track, frame[trial]):
        return rows
    log.info("%s has no tracks, so bubbles are linked by position and size.", name)
    return rows.assign(track=follow(rows).track).drop(columns="neighbours", errors="ignore")


def given_view(text: str | None) -> np.ndarray | None:
    if text is None:
        return None
    sizes = pd.to_numeric(text.lower().replace("x", ",").split(","), errors="coerce").astype(float)
    if len(sizes) != 2 or not (np.isfinite(sizes) & (sizes > 0)).all():
        raise InputError(f"--view is {text!r}. Write it as WIDTH,HEIGHT, such as 12.8,9.6.")
    return sizes


def _weights(rows: pd.DataFrame, settings: StatisticsSettings, name: str) -> tuple[np.ndarray, str]:
    cut, view = is_cut(rows), given_view(settings.view)
    if settings.border == "keep" or not (cut.any() or settings.view):
        return np.ones(len(rows)), "kept" if cut.any() else NONE_CUT
    if settings.border == "drop" or cut.all():
        return 1.0 - cut, "left out"
    if view is None and not {"x", "y"} <= set(rows):
        log.warning(
            "%s has no positions, so cut bubbles are only left out. Give --view to correct for them.", name
        )
        return 1.0 - cut, "left out"
    if view is not None and np.pi * view.min() ** 2 < 4 * rows["area"].median():
        raise InputError(
            f"--view {settings.view} is smaller than the bubbles of {name}. Give it in their unit."
        )
    return border_weights(rows, view), CORRECTED


def sightings(table: pd.DataFrame, settings: StatisticsSettings) -> Sightings:
    """`table` is as `read_tables` gives it without estimates, and has a bubble of some size."""
    name, rows = source_name(table), without_units(table)
    if not (rows["area"] > 0).all():  # a forecast keeps the rows of bubbles that have vanished
        rows = rows[rows["area"] > 0]
    rows = _with_tracks(rows.reset_index(drop=True), name)
    weight, border = _weights(rows, settings, name)
    return Sightings(rows.assign(weight=weight), name, length_unit(table), settings, border)

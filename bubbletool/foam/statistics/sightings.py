"""A bubbles table made ready for statistics: sizes, weights, motion, and which rows are one bubble."""

import dataclasses
import logging
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.statistics import bodies, classes, headings
from bubbletool.foam.statistics.intervals import Sample, unseen_repeats
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.view import border_weights, extents, followed_weights, without_still
from bubbletool.foam.statistics.watch import Watch, evidently_empty
from bubbletool.foam.table import scene
from bubbletool.foam.table.columns import (
    empty_frames,
    frame_rows,
    length_unit,
    source_name,
    table_verdict,
    without_units,
)
from bubbletool.foam.table.departures import departure_rows
from bubbletool.foam.table.fates import is_cut
from bubbletool.foam.table.motion import still_rows, velocities
from bubbletool.foam.tracking.linking import follow
from bubbletool.quantity import Quantity
from bubbletool.verdict import Verdict

log = logging.getLogger(__name__)

CROP_MARGIN = 2.0  #: bubbles' widths from a crop's edge within which a neighbour may be missing
CORRECTED, NONE_CUT = "corrected for", "none cut"
TRIAL_ROWS = 3000  #: linking is tried on about this many rows, or two frames, before all are linked
MOST_RUNS = 5
MOVING_SHARE = 0.25  #: if fewer of the sightings move, what moves is a wrong link or a stray


@dataclasses.dataclass(frozen=True)
class Sightings:
    rows: pd.DataFrame  #: in order of frames, without units in its names. `weight` is 0 for those left out
    name: str
    unit: str
    settings: StatisticsSettings
    border: str  #: what was done about it, in words
    empty_frames: tuple[int, ...] = ()  #: that had no bubble, and so have no row
    doubted_frames: tuple[int, ...] = ()  #: left out, unless they have rows
    still: int = 0  #: bubbles that were left out because they stand still
    repeats: float | None = None  #: as for `Sample`, if `track` is known to tell the other bubbles apart
    ignored_verdict: Verdict | None = None  #: the table's, if what it doubts was kept

    @cached_property
    def frames(self) -> pd.DataFrame:
        """The `frame` and, if known, the `time` of each that has rows."""
        starts = [rows.start for rows in frame_rows(self.rows)]
        return self.rows.filter(["frame", "time"]).iloc[starts].reset_index(drop=True)

    @cached_property
    def by_frame(self) -> Sample:
        frame = pd.factorize(self.rows["frame"])[0]
        repeats = self.repeats if self.repeats and self.has_classes else 1.0
        return Sample(self.rows["weight"].to_numpy(), frame, len(self.frames), repeats=repeats)

    @property
    def has_classes(self) -> bool:
        return classes.has_classes(self.rows)

    @property
    def stands_for(self) -> np.ndarray:
        """How many bubbles each row is. NaN for shares of classes."""
        if not self.has_classes:
            return np.ones(len(self.rows))
        return self.pooled.weight if self.bubbles else np.full(len(self.rows), np.nan)

    @cached_property
    def pooled(self) -> Sample:
        weight, frame = self.by_frame.weight, self.by_frame.group
        one_group = np.zeros_like(frame)
        bubble = pd.factorize(self.rows["track"])[0] if "track" in self.rows else None
        if self.repeats or (bubble is not None and _mostly_linked(bubble, frame)):
            return Sample(weight, one_group, 1, bubble, self.repeats or 1.0)
        repeats = unseen_repeats(self.diameter, frame) if len(self.frames) > 1 else 1.0
        return Sample(weight, one_group, 1, bubble if repeats == 1 else None, repeats)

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
        """Whether the frames are pictures of different things."""
        if len(self.frames) == 1 or "time" in self.rows or not self.placed:
            return False
        return not (self.tracked and _mostly_linked(self.rows["track"].to_numpy(), self.by_frame.group))

    @property
    def is_film(self) -> bool:
        """Whether the bubbles can be followed from place to place."""
        return self.tracked and self.placed and not self.unrelated

    @cached_property
    def is_foam(self) -> bool:
        if self.settings.kind:
            return self.settings.kind == "foam"
        return scene.is_foam(self.rows) if self.placed else "sides" in self.rows

    @cached_property
    def is_planar(self) -> bool:
        """Whether the bubbles are those of a solver in two dimensions, and so have no volume."""
        return "planar" in self.rows and bool(self.rows["planar"].any())

    @property
    def is_simulated(self) -> bool:
        return "vx" in self.rows and "vy" in self.rows and (self.is_planar or "volume" in self.rows)

    @cached_property
    def clock(self) -> np.ndarray:
        """Each row's time or, in a table without times, its frame."""
        return self.rows["time" if self.timed else "frame"].to_numpy(float)

    @cached_property
    def watch(self) -> Watch:
        return Watch.of(self.rows.assign(time=self.clock), self.empty_frames, self.doubted_frames)

    @cached_property
    def box(self) -> np.ndarray:
        """(low and high, x and y) round all that was seen of the bubbles."""
        centre, reach = self.rows[["x", "y"]].to_numpy(), extents(self.rows) / 2
        return np.array([(centre - reach).min(axis=0), (centre + reach).max(axis=0)])

    @cached_property
    def velocity(self) -> np.ndarray | None:
        """(rows, 2) for each second or, in a film without times, for each frame."""
        if "vx" in self.rows and "vy" in self.rows and (self.timed or not self.is_film):
            return self.rows[["vx", "vy"]].to_numpy()
        if not self.is_film:
            return None
        found = velocities(self.rows.assign(time=self.clock))
        return np.column_stack([found["vx"], found["vy"]])

    @cached_property
    def departures(self) -> np.ndarray:
        """The last row of each bubble before it left the place where it grew."""
        if self.is_foam or not self.is_film:
            return np.empty(0, int)
        return np.sort(departure_rows(self.rows, int(self.watch.frames[-1])))

    @cached_property
    def attached(self) -> np.ndarray:
        """Whether each row is of a bubble that has yet to depart."""
        if not len(self.departures):
            return np.zeros(len(self.rows), bool)
        track = self.rows["track"]
        last_attached = pd.Series(self.departures).groupby(track.to_numpy()[self.departures]).max()
        return np.arange(len(track)) <= track.map(last_attached).fillna(-1).to_numpy()

    @cached_property
    def heading(self) -> np.ndarray:
        """(rows, 2) unit vectors of the way that each bubble goes. NaN where it does not move."""
        if self.is_film and not self.is_simulated:
            return headings.track_headings(self.rows)
        if self.velocity is None:
            return np.full((len(self.rows), 2), np.nan)
        return headings.unit_vectors(self.velocity)

    @cached_property
    def free(self) -> np.ndarray:
        """Whether each row counts for the speeds. None does in a scene at rest, nor one on a wall."""
        moving, whole = ~np.isnan(self.heading[:, 0]), ~is_cut(self.rows)
        if len(self.departures):
            free = moving & ~self.attached
            leavers = self.rows["track"][free].nunique()
            return free & (leavers >= MOVING_SHARE * len(self.departures))
        moves = self.settings.up is not None or moving.sum() >= max(MOVING_SHARE * whole.sum(), 1)
        return np.full(len(moving), moves)

    @cached_property
    def up(self) -> np.ndarray | None:
        """The unit vector of the way that the bubbles rise, if they do."""
        if self.settings.up:
            return np.array(headings.AXES[self.settings.up])
        moving = self.free & ~np.isnan(self.heading[:, 0])
        return headings.common_way(self.heading[moving]) if moving.any() else None

    @cached_property
    def way(self) -> np.ndarray:
        """(rows, 2) each bubble's own heading or, where it shows none, that of the others."""
        if self.up is None:
            return self.heading
        return np.where(np.isnan(self.heading), self.up, self.heading)

    @cached_property
    def volume(self) -> np.ndarray | None:
        """None for a foam, a planar solver's bubbles, and sizes that say nothing of the shape."""
        if "volume" in self.rows:
            spheres = 4 / 3 * self.rows["area"].to_numpy() ** 1.5 / np.sqrt(np.pi)
            return np.where(self.rows["volume"] > 0, self.rows["volume"], spheres)
        shaped = self.placed and "major" in self.rows and "minor" in self.rows
        if not (shaped or self.settings.depth) or self.is_planar or self.is_foam:
            return None
        volume = bodies.volumes(self.rows, self.way, self.settings.depth)
        if self.is_film and "hidden" in self.rows and self.rows["hidden"].any():
            return bodies.steadied(self.rows, volume)
        return volume

    @cached_property
    def diameter(self) -> np.ndarray:
        """Of the sphere of the same volume if there is one, and else of the circle of the same area."""
        if self.volume is None:
            return 2 * np.sqrt(self.rows["area"].to_numpy() / np.pi)
        return np.cbrt(6 / np.pi * self.volume)

    @cached_property
    def counted_tracks(self) -> np.ndarray:
        """The tracks that count as bubbles."""
        rows = self.rows.drop(columns="verdict", errors="ignore") if self.ignored_verdict else self.rows
        return scene.counted_tracks(rows.assign(border=False) if self.settings.border == "keep" else rows)

    @property
    def bubbles(self) -> int | None:
        """How many there are. Shares of classes do not say."""
        if self.has_classes:
            return None if np.isnan(self.pooled.repeats) else round(self.pooled.weight.sum())
        if "track" in self.rows:
            return len(self.counted_tracks)
        return int(np.count_nonzero(self.pooled.weight))

    def record(
        self, result: Statistics, name: str, find: Callable[[Sample], Quantity], unit: str = "1"
    ) -> None:
        """Add a statistic to `result`, pooled and for each frame."""
        result.add(name, find(self.pooled), unit)
        if name in result.values:
            # These rows may be of only some of the frames. The others have the place -1, and get the NaN.
            place = pd.Index(self.frames["frame"]).get_indexer(result.tables["times"]["frame"])
            each = find(self.by_frame).mapped(lambda part: np.append(part, np.nan)[place])
            result.add_columns("times", {name: each}, **{name: unit})

    def runs(self, most_rows: int) -> list[pd.DataFrame]:
        """The rows or, if there are more, about so many in a few evenly spaced runs of frames."""
        if len(self.rows) <= most_rows:
            return [self.rows]
        frames = len(self.frames)
        affordable = min(max(frames * most_rows // len(self.rows), 2), frames)
        count = int(np.clip(affordable // 2, 1, MOST_RUNS))
        length = affordable // count
        starts = np.linspace(0, frames - length, count).astype(int)
        edges = np.searchsorted(self.by_frame.group, np.column_stack([starts, starts + length]))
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
    seen_before = len(track) - len(pd.unique(track))
    return later > 0 and seen_before > later / 2


def _with_tracks(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    """Without tracks, bubbles are linked, unless a trial shows that the frames are not of the same ones."""
    frame = rows["frame"].to_numpy()
    if "track" in rows:
        loose = rows["track"].isna().to_numpy()
        track = np.where(loose, rows["track"].max() + np.cumsum(loose), rows["track"])
        return rows.assign(track=track.astype(int))
    if "x" not in rows or "y" not in rows or frame[0] == frame[-1]:
        return rows
    second_frame = frame[frame > frame[0]][0]
    trial = frame <= max(frame[:TRIAL_ROWS][-1], second_frame)
    if not _mostly_linked(follow(rows[trial], memory=0).track, frame[trial]):
        return rows
    log.info("%s has no tracks, so bubbles are linked by position and size.", name)
    return rows.assign(track=follow(rows).track).drop(columns="neighbours", errors="ignore")


def _are_free_and_followed(rows: pd.DataFrame, settings: StatisticsSettings) -> bool:
    if not {"track", "x", "y"} <= set(rows) or not rows["track"].duplicated().any():
        return False
    return settings.kind == "dispersed" if settings.kind else not scene.is_foam(rows)


def _with_still(rows: pd.DataFrame, settings: StatisticsSettings) -> pd.DataFrame:
    """Another tool's tracks are judged as `extract` judges its own."""
    if "still" in rows or not _are_free_and_followed(rows, settings):
        return rows
    return rows.assign(still=still_rows(rows))


def _weights(rows: pd.DataFrame, settings: StatisticsSettings, name: str) -> tuple[np.ndarray, str]:
    """Each row's weight, and in words what they do about the border."""
    cut, view = is_cut(rows), settings.view_size()
    whole_only = np.where(cut, 0.0, 1.0)
    if view is None and not cut.any():
        return whole_only, NONE_CUT
    if settings.border == "keep":
        return np.ones(len(rows)), "kept" if cut.any() else NONE_CUT
    if settings.border == "drop" or cut.all():
        return whole_only, "left out"
    if view is None and not {"x", "y"} <= set(rows):
        raise InputError(
            f"{name} marks cut bubbles and has no positions. Leaving those out would make the sizes too "
            "small: give --view WIDTH,HEIGHT to correct for them, or --border drop to do without."
        )
    if view is not None and np.pi / 4 * min(view) ** 2 < rows["area"].median():
        raise InputError(
            f"--view {settings.view} is smaller than the bubbles of {name}. Give it in their unit."
        )
    weights = border_weights(rows, None if view is None else np.array(view))
    if cut.any() and _are_free_and_followed(rows, settings):
        weights = followed_weights(rows, weights)
    return weights, CORRECTED


def check_measurable(table: pd.DataFrame, settings: StatisticsSettings) -> None:
    """Refuse a table of which the `settings` leave nothing."""
    name, rows = source_name(table), without_units(table)
    frame = rows["frame"].to_numpy()
    chosen = settings.is_chosen(frame)
    if not chosen.any():
        raise InputError(f"{name} has frames {frame.min()} to {frame.max()}. Choose among those.")
    sized = chosen & (rows["area"] > 0).to_numpy()
    if not sized.any():
        raise InputError(f"{name} has no bubble with a size above 0. Check the export.")
    if settings.border != "keep" and is_cut(rows)[sized].all():
        raise InputError(
            f"The border cuts every bubble of {name}. Give --border keep to measure the parts in view."
        )


def sightings(table: pd.DataFrame, settings: StatisticsSettings) -> Sightings:
    """`table` is as `read_tables` gives it without estimates, and has a bubble of some size."""
    name, unit, verdict = source_name(table), length_unit(table), table_verdict(table)
    rows = without_units(table)
    rows.attrs = {}  # pandas would copy them at every step
    # A forecast keeps the rows of bubbles that have vanished.
    wanted = settings.is_chosen(rows["frame"].to_numpy()) & (rows["area"] > 0).to_numpy()
    rows = (rows if wanted.all() else rows[wanted]).reset_index(drop=True)
    if classes.has_classes(rows):
        rows, repeats = classes.dealt_out(rows, name)
        return Sightings(rows, name, unit, settings, NONE_CUT, repeats=repeats)

    filled = rows["frame"].unique()
    rows, still = without_still(_with_still(_with_tracks(rows, name), settings))
    doubted = np.array(verdict.doubted_frames, int)
    listed = empty_frames(table)
    only_still = np.setdiff1d(filled, rows["frame"].unique())
    unlisted = evidently_empty(rows, np.concatenate([table["frame"].unique(), listed, doubted]))
    empty = np.unique(np.concatenate([listed, only_still, unlisted]))
    ignored = verdict.unusable or np.isin(doubted, filled).any()
    weight, border = _weights(rows, settings, name)
    return Sightings(
        rows.assign(weight=weight),
        name,
        unit,
        settings,
        border,
        empty_frames=tuple(empty[settings.is_chosen(empty)].tolist()),
        doubted_frames=tuple(doubted[settings.is_chosen(doubted)].tolist()),
        still=still,
        ignored_verdict=verdict if ignored else None,
    )

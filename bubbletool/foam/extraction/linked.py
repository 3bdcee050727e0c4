"""A series whose bubbles have all been found and linked."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.extraction.levelling import Levelling
from bubbletool.foam.extraction.series import Series
from bubbletool.foam.labels.label_folder import MOST_LABELS
from bubbletool.foam.measures.measure import of_one_kind
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.tabulate import Tables, tabulate
from bubbletool.outputs import readable
from bubbletool.verdict import Verdict


@dataclasses.dataclass(frozen=True)
class LinkedSeries:
    series: Series
    tables: Tables
    tracks: list[np.ndarray]  #: for each frame, those of its bubbles in the order of their outlines
    labels_are_tracks: bool  #: whether a bubble's `label`, its value in a label image, is its track
    chosen: list[dict[str, Any]]  #: the settings that were worked out: once, or for each unrelated picture

    @property
    def frames(self) -> list[Frame]:
        return self.series.footage.frames

    def levelling(self, place: int = 0) -> Levelling:
        return Levelling(self.series.footage.rotation, self.frames[place].shape)

    def pictures(self, places: Sequence[int]) -> Iterator[Callable[[], np.ndarray]]:
        """Loaders of what outlines are drawn on: the photographs of label images, if they are known."""
        photographs = self.series.footage.photographs
        if photographs:
            return loaders([photographs[place] for place in places])
        return loaders([self.frames[place] for place in places], self.series.drawn)


def link(series: Series, writes_labels: bool = False) -> LinkedSeries:
    """Find the bubbles of every frame that has no kept result, and track them all.

    Label images keep their own values in the table, unless new ones are written.
    """
    footage, settings = series.footage, series.settings
    frames = footage.frames
    series.find(range(len(frames)))
    measured, chosen = [], []
    for place, frame in enumerate(frames):
        result = series.result(place)
        measured.append(Levelling(footage.rotation, frame.shape).measured(result.measured))
        if footage.unrelated or place == 0:
            chosen.append(result.chosen)
    counts = [each.count for each in measured]
    if not any(counts):
        series.kept.discard_own()
        where = f"{frames[0]} or the frames after it" if len(frames) > 1 else frames[0]
        raise InputError(
            f"Found no bubbles in {where}. "
            "If there are some, check --min-area and --max-area, or --crop to them."
        )
    tables = tabulate(
        [frame.number for frame in frames],
        footage.times,
        measured if footage.unrelated else of_one_kind(measured),
        pixel_size=footage.pixel_size,
        memory=settings.memory,
        direction=settings.direction,
        max_step=settings.max_step,
        unrelated=footage.unrelated,
        inherited=Verdict.restored(chosen[0].get("model_verdict")).doubts,
        files=[readable(frame.path.name) for frame in frames],
    )
    tracks = tables.drawings.track
    own_values = footage.unrelated or (series.drawn and not writes_labels)
    labels_are_tracks = not own_values and tracks.max() <= MOST_LABELS
    if labels_are_tracks:
        tables.bubbles["label"] = tables.bubbles["track"]
    return LinkedSeries(
        series, tables, np.split(tracks, np.cumsum(counts)[:-1]), bool(labels_are_tracks), chosen
    )

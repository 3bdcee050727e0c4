"""Finding the bubbles of one frame, in a way that was worked out from a sample of the series."""

import dataclasses
import logging
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.extraction import background, painted_edge
from bubbletool.foam.extraction.frame_result import FrameResult
from bubbletool.foam.extraction.used_area import UsedArea
from bubbletool.foam.labels import label_folder, label_images
from bubbletool.foam.labels.label_images import Kind
from bubbletool.foam.measures.contacts import pixel_counts
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.segment.methods import make_plan, segment
from bubbletool.foam.segmentation import Segmentation
from bubbletool.foam.tracking.numbering import KNOWN_TRACK, REPAINTED
from bubbletool.subsets import even_subset

Item = TypeVar("Item")

log = logging.getLogger(__name__)

PAINTED = "The pictures were cropped before, so the bubbles that reach the edge of that crop count as cut."
ROUNDING = 1e-6  #: square pixels: keeps a region of exactly --min-area pixels


def few_of(samples: Sequence[Item]) -> list[Item]:
    """The first, the middle and the last, which are enough to choose a method by."""
    return [samples[index] for index in even_subset(len(samples), 3)]


def _within(found: Segmentation, area: UsedArea, settings: ExtractSettings) -> Segmentation:
    """The bubbles that are in the mask, and within the limits on size."""
    if area.mask is not None:
        found = label_images.within_mask(found, area.mask)
    sizes = found.outlines.moments()[0] + ROUNDING
    return found.select((sizes >= settings.min_area) & (sizes <= (settings.max_area or np.inf)))


def _cropped(found: Segmentation, area: UsedArea) -> Segmentation:
    """Bubbles of the whole frame, in the area's window. Those that the window cuts are outlined anew."""
    labels = area.cut(found.labels)
    if labels.shape == area.shape:
        return found
    count = len(found.outlines)
    inside, total = pixel_counts(labels, count), pixel_counts(found.labels, count)
    air = None if found.air is None else area.cut(found.air)
    outlines = found.outlines.moved(found.outlines.points - area.corner)
    found = dataclasses.replace(found, outlines=outlines, labels=labels, air=air)
    return label_images.outlined_anew(found, inside == total, (inside < total) & (inside > 0))


class InLabels:
    """Finds the bubbles of label images or masks."""

    def __init__(
        self,
        frames: Sequence[Frame],
        samples: Sequence[np.ndarray],
        seen: np.ndarray | None,
        settings: ExtractSettings,
    ) -> None:
        self.settings = settings
        self.area = UsedArea.of(frames[0].shape, settings)
        #: What was seen of an image that has no record of its own.
        self.seen = seen
        self.has_records = seen is not None
        if not self.has_records:
            self.seen = self._earlier_crop(few_of(frames), few_of(samples))

    def _earlier_crop(self, frames: Sequence[Frame], samples: Sequence[np.ndarray]) -> np.ndarray | None:
        labels = [self._labels(*pair)[0] for pair in zip(frames, samples, strict=True)]
        seen = None
        if frames[0].picture.note:  # the first releases kept the record only in a hidden file
            log.warning(
                "The hidden files of these label images, such as %s, are missing, so bubbles are measured "
                "from their pixels. Copy those too, or give again any --crop or --mask that they had.",
                label_folder.record_path(frames[0]).name,
            )
            seen = painted_edge.window_of_labels(labels)
        if seen is None:
            seen = painted_edge.crop_of_labels(labels)
        if seen is not None:
            log.info(PAINTED)
        return seen

    def __str__(self) -> str:
        return "--method labels"

    def _labels(self, frame: Frame, values: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The bubbles numbered from 1, and the columns that their values give."""
        kind = label_images.drawn_kind(values, frame, "Remove it, or leave out --method.")
        if frame.picture.note:  # one bubble of ours looks like a mask, and its value is still its label
            kind = Kind.PATCHES
        labels, own = label_images.to_labels(values, kind, self.settings.polarity)
        numbered = kind in (Kind.LABELS, Kind.PATCHES) or (self.has_records and len(own) == 1)
        may_be_tracks = numbered and values.max() <= label_folder.MOST_LABELS
        columns = {"label": own, KNOWN_TRACK: own if may_be_tracks else np.zeros_like(own)}
        if self.has_records:  # an editor has dropped this one's, so any of its values may be a correction
            columns[REPAINTED] = np.ones(len(own), bool)
        return labels, columns

    def _from_pixels(self, frame: Frame, values: np.ndarray) -> Segmentation:
        labels, columns = self._labels(frame, values)
        return dataclasses.replace(label_images.from_labels(labels), columns=columns)

    def find(self, frame: Frame, values: np.ndarray) -> FrameResult:
        restored = label_folder.restore(frame, values)
        found, seen = restored or (self._from_pixels(frame, values), self.seen)
        area = self.area if seen is None else self.area.within(seen | (found.labels > 0))
        found = _within(_cropped(found, area), area, self.settings)
        return FrameResult.of(found, area, {"method": "labels"})


class InPhotographs:
    """Finds the bubbles of photographs, all by one plan and against one background."""

    def __init__(self, samples: Sequence[np.ndarray], settings: ExtractSettings) -> None:
        self.settings = settings
        self.area = UsedArea.of(samples[0].shape, settings)
        samples = [self.area.cut(grey) for grey in samples]
        self.paint: np.ndarray | None = None  #: the pixels outside an earlier crop
        self._notice_crop(few_of(samples))
        samples = [self._softened(grey) for grey in samples]
        few = few_of(samples)
        self.plan = make_plan(few, self.area.mask, settings, settings.threads)
        self.background = None
        if self.plan.method == "network" and len(samples) >= background.FEWEST_FRAMES:
            searched = [(grey, self._segment(grey)) for grey in few]
            self.background = background.background_of(samples, searched, self._segment)

    def __str__(self) -> str:
        return str(self.plan)

    def _notice_crop(self, samples: Sequence[np.ndarray]) -> None:
        shown = painted_edge.unpainted(samples)
        if shown is None:
            return
        first = painted_edge.softened(samples[0], ~shown)
        plan = make_plan([first], self.area.mask, self.settings, self.settings.threads)
        seen = painted_edge.crop_of_photographs(
            shown, segment(first, self.area.mask, plan, self.settings).labels
        )
        if seen is not None:
            log.info(PAINTED)
            self.area, self.paint = self.area.masked(seen), ~shown & ~seen

    def _softened(self, grey: np.ndarray) -> np.ndarray:
        return grey if self.paint is None else painted_edge.softened(grey, self.paint)

    def _segment(self, grey: np.ndarray) -> Segmentation:
        mask = self.area.mask
        if mask is not None and mask.shape != grey.shape:  # the background has cut out what has changed
            mask = None
        return segment(grey, mask, self.plan, self.settings)

    def find(self, frame: Frame, grey: np.ndarray) -> FrameResult:
        grey = self._softened(self.area.cut(grey))
        found = self.background.find(grey, self._segment) if self.background else self._segment(grey)
        chosen = self.plan.record() | {"background": self.background is not None}
        if not self.plan.verdict.sound:
            chosen["model_verdict"] = self.plan.verdict.stored()
        return FrameResult.of(_within(found, self.area, self.settings), self.area, chosen)

"""Segmenting and measuring a series of frames, a few at a time on each core."""

import contextlib
import dataclasses
import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.footage import Footage
from bubbletool.foam.labels import label_folder, label_images
from bubbletool.foam.labels.label_folder import FINE, MOST_LABELS, Origin
from bubbletool.foam.labels.label_images import Kind
from bubbletool.foam.measures.contacts import pixel_counts
from bubbletool.foam.measures.measure import Measured, measure
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.overlay import draw_overlay
from bubbletool.foam.segment.methods import Plan, make_plan, segment
from bubbletool.foam.segmentation import Segmentation
from bubbletool.foam.tracking.numbering import KNOWN_TRACK
from bubbletool.foam.used_area import UsedArea
from bubbletool.geometry.outlines import Outlines
from bubbletool.runtime import cpu_allowance
from bubbletool.threads import bounded_map

log = logging.getLogger(__name__)

PIXELS_AT_ONCE = 64e6  #: in the frames that are being worked on; each pixel takes about 20 bytes
PREVIEW = 1000  #: the longer side of the overlay in the summary figure, in pixels

Load = Callable[[], np.ndarray]


@dataclasses.dataclass(frozen=True)
class Wanted:
    """What is kept of each frame besides its measures."""

    labels: Path | None = None  #: a folder for label images, whose `origins` are those of the frames
    origins: Sequence[Origin] = ()
    overlay: Path | None = None  #: a folder for overlays
    outlines: bool = False
    preview: int | None = None  #: the place of the frame whose overlay is kept, reduced


@dataclasses.dataclass(frozen=True)
class FrameResult:
    measured: Measured  #: in pixels of the whole frame, as `outlines` are
    chosen: dict[str, Any]  #: the settings that were worked out for it
    outlines: Outlines | None
    preview: np.ndarray | None


def _samples(frames: Sequence[Frame]) -> list[Frame]:
    return [frames[index] for index in sorted({0, len(frames) // 2, len(frames) - 1})]


def _are_labels(footage: Footage, settings: ExtractSettings) -> bool:
    if settings.method != "auto" or footage.frames[0].in_video:
        return settings.method == "labels"
    kinds = (label_images.kind_of(load()) for load in loaders(_samples(footage.frames), labels=True))
    # A blank frame says nothing.
    return (
        footage.ours or next((kind for kind in kinds if kind is not Kind.PATCHES), Kind.PATCHES).surely_drawn
    )


def _cropped(found: Segmentation, region: UsedArea) -> Segmentation:
    """Bubbles of the whole frame, in the region's window. Those that the window cuts are outlined anew."""
    if region.cut(found.labels).shape == region.shape:
        return found
    inside, whole = (
        pixel_counts(one, len(found.outlines)) for one in (region.cut(found.labels), found.labels)
    )
    air = None if found.air is None else region.cut(found.air)
    outlines = found.outlines.moved(found.outlines.points - region.corner)
    found = dataclasses.replace(found, outlines=outlines, labels=region.cut(found.labels), air=air)
    across = found.select((inside < whole) & (inside > 0))
    remains = dataclasses.replace(label_images.from_labels(across.labels), columns=across.columns)
    return found.select(inside == whole).plus(remains)


class Series:
    """How the bubbles of some footage are found: in label images, or by one plan for all its photographs."""

    def __init__(self, footage: Footage, settings: ExtractSettings) -> None:
        frames = footage.frames
        self.footage, self.settings = footage, settings
        self.regions = {shape: UsedArea.of(shape, settings) for shape in {frame.shape for frame in frames}}
        self.cores = settings.threads or cpu_allowance()
        fitting = int(PIXELS_AT_ONCE / max(map(math.prod, self.regions)))
        self.threads = max(1, min(self.cores, len(frames), fitting))
        self.drawn, self.plan = _are_labels(footage, settings), None
        if settings.photographs and not self.drawn:
            raise InputError(f"--photographs is for label images, and {frames[0]} is none. Leave it out.")
        if self.drawn:
            log.info("Chose --method labels.")
        elif not footage.unrelated:
            region = self.regions[frames[0].shape]
            samples = [region.cut(load()) for load in loaders(_samples(frames))]
            self.plan = make_plan(samples, region.mask, settings, settings.threads)
            log.info("Chose %s.", self.plan)

    def _in_labels(self, frame: Frame, values: np.ndarray, region: UsedArea) -> tuple[Segmentation, UsedArea]:
        if restored := label_folder.restore(frame, values):
            found, region = restored[0], region.within(restored[1])
        else:
            kind = label_images.drawn_kind(values, frame, "Remove it, or leave out --method.")
            # One bubble of ours looks like a mask, and its value is still its label.
            kind = Kind.PATCHES if frame.picture.note else kind
            labels, own = label_images.to_labels(values, kind, self.settings.polarity)
            numbered = kind in (Kind.LABELS, Kind.PATCHES) and values.max() <= MOST_LABELS
            columns = {"label": own, KNOWN_TRACK: own * numbered}
            found = dataclasses.replace(label_images.from_labels(labels), columns=columns)
        found = _cropped(found, region)
        if region.mask is not None:
            found = label_images.within_mask(found, region.mask)
        areas = found.outlines.moments()[0] + 1e-6
        keep = (areas >= self.settings.min_area) & (areas <= (self.settings.max_area or np.inf))
        return found.select(keep), region

    def _find(self, frame: Frame, pixels: np.ndarray) -> tuple[Segmentation, UsedArea, dict[str, Any]]:
        region = self.regions[frame.shape]
        if self.drawn:
            return *self._in_labels(frame, pixels, region), {"method": "labels"}
        plan: Plan = self.plan or make_plan(
            [region.cut(pixels)], region.mask, self.settings, self.settings.threads
        )
        found = segment(region.cut(pixels), region.mask, plan, self.settings)
        if region.mask is not None:
            found = label_images.within_mask(found, region.mask)
        return found, region, plan.record()

    def _work(self, wanted: Wanted, index: int, load: Load, load_photograph: Load | None) -> FrameResult:
        frame, pixels = self.footage.frames[index], load()
        found, region, chosen = self._find(frame, pixels)
        points = np.round(found.outlines.points * FINE) / FINE
        result = measure(dataclasses.replace(found, outlines=found.outlines.moved(points)), region.mask)
        if result.count:
            result.columns["x"] += region.corner[0]
            result.columns["y"] += region.corner[1]
        outlines = found.outlines.moved(points + region.corner)
        if wanted.labels:
            air = None if found.air is None else region.uncut(found.air)
            whole = dataclasses.replace(found, outlines=outlines, labels=region.uncut(found.labels), air=air)
            label_folder.begin(wanted.labels, frame, whole, region.seen, wanted.origins[index])
        preview = None
        if wanted.overlay or index == wanted.preview:
            if load_photograph and (photograph := load_photograph()).shape == pixels.shape:
                pixels = photograph
            cut, hidden = (result.columns.get(k, np.zeros(result.count, bool)) for k in ("border", "hidden"))
            if wanted.overlay:
                images.write_image(
                    draw_overlay(pixels, outlines, cut, hidden), wanted.overlay / f"{frame.name}.png"
                )
            if index == wanted.preview:
                preview = draw_overlay(pixels, outlines, cut, hidden, PREVIEW)
        return FrameResult(result, chosen, outlines if wanted.outlines else None, preview)

    def _jobs(self, places: Sequence[int], wanted: Wanted) -> Iterator[tuple[int, Load, Load | None]]:
        photographs = self.footage.photographs
        shown = [place for place in places if wanted.overlay or place == wanted.preview]
        backgrounds = loaders([photographs[place] for place in shown] if photographs else [])
        frames = loaders([self.footage.frames[place] for place in places], self.drawn)
        for place, load in zip(places, frames, strict=True):
            yield place, load, next(backgrounds, None) if wanted.overlay or place == wanted.preview else None

    def measure(self, wanted: Wanted, places: Sequence[int] | None = None) -> list[FrameResult]:
        """The result of each frame, or of those at `places`."""
        places = range(len(self.footage.frames)) if places is None else places
        results = bounded_map(lambda job: self._work(wanted, *job), self._jobs(places, wanted), self.threads)
        done: list[FrameResult] = []
        with contextlib.ExitStack() as stack:
            stack.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(max(1, self.cores // self.threads))
            update = stack.enter_context(progress.task("Frames", len(places)))
            for result in stack.enter_context(contextlib.closing(results)):
                done.append(result)
                update(len(done), f"{result.measured.count} bubbles")
        return done

    def finish_labels(self, wanted: Wanted, measured: Sequence[Measured], tracks: np.ndarray) -> bool:
        """Give the label images their values: each bubble's track if that fits, or else its `label`.

        `tracks` are those of each frame's bubbles in turn. Returns whether they became the values.
        """
        folder, tracked = (
            wanted.labels,
            not (self.drawn or self.footage.unrelated or tracks.max() > MOST_LABELS),
        )
        starts = [0, *itertools.accumulate(result.count for result in measured)]

        def finish(index: int) -> None:
            own = tracks[starts[index] : starts[index + 1]]
            labels = own if tracked else measured[index].columns.get("label", own)
            labels = labels if labels.max(initial=0) <= MOST_LABELS else np.arange(len(own)) + 1
            assert folder
            label_folder.finish(folder, self.footage.frames[index], labels, own, wanted.origins[index])

        for _ in bounded_map(finish, range(len(measured)) if folder else (), self.threads):
            pass
        return tracked

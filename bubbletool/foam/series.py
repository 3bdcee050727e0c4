"""Segmenting and measuring a series of frames, a few at a time on each core."""

import collections
import dataclasses
import logging
import re
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.segment import label_images
from bubbletool.foam.segment.measure import Measured, measure
from bubbletool.foam.segment.outlines import Segmentation
from bubbletool.foam.segment.overlay import draw_overlay
from bubbletool.foam.segment.segmentation import Plan, make_plan, segment
from bubbletool.runtime import cpu_allowance

log = logging.getLogger(__name__)

MOST_LABELS = 65535


@dataclasses.dataclass(frozen=True)
class Region:
    """The part of each frame that is used."""

    window: tuple[slice, slice]
    mask: np.ndarray | None  #: within the window

    @classmethod
    def of(cls, shape: tuple[int, int], settings: ExtractSettings) -> "Region":
        left, top, width, height = 0, 0, shape[1], shape[0]
        if settings.crop is not None:
            if not re.fullmatch(r"\d+(,\d+){3}", crop := settings.crop.replace(" ", "")):
                raise InputError(f"--crop is {settings.crop!r}. Write it as LEFT,TOP,WIDTH,HEIGHT in pixels.")
            left, top, width, height = map(int, crop.split(","))
            if not (0 < width <= shape[1] - left and 0 < height <= shape[0] - top):
                raise InputError(
                    f"--crop {crop} (left, top, width, height) does not fit "
                    f"in frames of {shape[1]}x{shape[0]} pixels."
                )
        window = np.s_[top : top + height, left : left + width]
        if settings.mask is None:
            return cls(window, None)
        mask = np.ascontiguousarray(images.read_mask(settings.mask, shape)[window])
        if not mask.any():
            raise InputError(f"The mask {settings.mask} is black throughout --crop. Change one of them.")
        return cls(window, mask)

    @property
    def corner(self) -> tuple[int, int]:
        return self.window[1].start, self.window[0].start

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(pixels[self.window])


def _samples(frames: Sequence[Frame]) -> list[Frame]:
    return [frames[index] for index in sorted({0, len(frames) // 2, len(frames) - 1})]


def _are_labels(frames: Sequence[Frame], settings: ExtractSettings) -> bool:
    if settings.method != "auto" or frames[0].in_video:
        return settings.method == "labels"
    for frame, load in zip(_samples(frames), loaders(_samples(frames)), strict=True):
        if label_images.is_flat(load()):
            try:
                if label_images.is_drawn(
                    images.read_label_values(frame.path, frame.page or 0), strictly=True
                ):
                    return True
            except InputError:  # its values are not whole numbers
                return False
    return False


def _write_pictures(
    frame: Frame,
    pixels: np.ndarray,
    found: Segmentation,
    result: Measured,
    region: Region,
    labels: Path | None,
    overlay: Path | None,
) -> None:
    if labels:
        if result.count > MOST_LABELS:
            raise InputError(
                f"{frame} has more than the {MOST_LABELS} bubbles that a label image holds. Use --crop."
            )
        whole = np.zeros(frame.shape, np.uint16)
        whole[region.window] = found.labels
        images.write_image(whole, labels / f"{frame.name}.png")
    if overlay:
        outlines = found.outlines.moved(found.outlines.points + region.corner)
        cut = result.columns.get("border", np.empty(0, bool))
        images.write_image(draw_overlay(pixels, outlines, cut), overlay / f"{frame.name}.png")


def measure_series(
    frames: Sequence[Frame],
    settings: ExtractSettings,
    labels: Path | None = None,
    overlay: Path | None = None,
) -> tuple[list[Measured], list[Plan]]:
    """Each frame's bubbles, in pixels of the uncropped frame, and the plan that found them.

    Label images and overlays are written in the given folders.
    """
    regions = {shape: Region.of(shape, settings) for shape in {frame.shape for frame in frames}}
    drawn = _are_labels(frames, settings)

    def plan_for(samples: Sequence[np.ndarray], region: Region) -> Plan:
        if drawn:
            return Plan("labels", settings.polarity)
        return make_plan([region.cut(pixels) for pixels in samples], region.mask, settings)

    def work(frame: Frame, load: Callable[[], np.ndarray]) -> tuple[Measured, Plan]:
        pixels, region = load(), regions[frame.shape]
        if drawn and not label_images.is_drawn(pixels):
            raise InputError(
                f"{frame} looks like a photograph, not a label image. Remove it, or leave out --method."
            )
        plan = shared or plan_for([pixels], region)
        found = segment(region.cut(pixels), region.mask, plan, settings)
        result = measure(found, region.mask)
        if result.count:
            result.columns["x"] += region.corner[0]
            result.columns["y"] += region.corner[1]
        _write_pictures(frame, pixels, found, result, region, labels, overlay)
        return result, plan

    threads, opencv_threads = settings.threads or cpu_allowance(), cv2.getNumThreads()
    cv2.setNumThreads(max(1, threads // len(frames)))
    pool = ThreadPoolExecutor(threads)
    done: list[tuple[Measured, Plan]] = []
    waiting: collections.deque[Future[tuple[Measured, Plan]]] = collections.deque()
    try:
        shared = None
        if not settings.unrelated:
            shared = plan_for([load() for load in loaders(_samples(frames), drawn)], regions[frames[0].shape])
            log.info("Chose %s.", shared)
        with progress.task("Frames", len(frames)) as update:
            for frame, load in zip(frames, loaders(frames, drawn), strict=True):
                waiting.append(pool.submit(work, frame, load))
                while len(waiting) > (0 if frame is frames[-1] else 2 * threads):
                    done.append(waiting.popleft().result())
                    update(len(done), f"{done[-1][0].count} bubbles")
                    if not shared:
                        log.info("%s: chose %s.", frames[len(done) - 1].name, done[-1][1])
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
    return [result for result, _ in done], [plan for _, plan in done]

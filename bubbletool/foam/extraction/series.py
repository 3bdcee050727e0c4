"""Working through the frames of a series, a few at a time on each core, and keeping each one's result."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import math
import re
import zlib
from collections.abc import Callable, Generator, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from bubbletool import __version__, progress
from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.extraction.finding import InLabels, InPhotographs, few_of
from bubbletool.foam.extraction.frame_result import FrameResult
from bubbletool.foam.extraction.kept import KeptResults
from bubbletool.foam.extraction.used_area import UsedArea
from bubbletool.foam.footage import Footage
from bubbletool.foam.labels import label_folder, label_images
from bubbletool.foam.media.frames import Frame, loaders
from bubbletool.foam.segment.settings import SegmentSettings
from bubbletool.provenance import digest
from bubbletool.runtime import cpu_allowance
from bubbletool.threads import bounded_map

log = logging.getLogger(__name__)

Item = TypeVar("Item")
Result = TypeVar("Result")

PIXELS_AT_ONCE = 64e6  #: in the frames that are being worked on; each pixel takes about 20 bytes
SAMPLE = 15  #: frames, from which the background comes
SAMPLE_PIXELS = 128e6  #: if they hold more, only a few are read, and there is no background
GOLDEN = (math.sqrt(5) - 1) / 2


def fixed_sample(frames: Sequence[Frame]) -> list[Frame]:
    """Frames from all over the series, in order.

    Their steps are uneven, so that a train of drops is not always caught at the same phase. The choice
    rests on each frame's own number, so leaving out another frame, such as a damaged one, does not change it.
    """
    first = frames[0].number
    chosen = sorted(frames, key=lambda frame: (frame.number - first) * GOLDEN % 1)[:SAMPLE]
    return sorted(chosen, key=lambda frame: frame.number)


def part_of(count: int, part: str) -> range:
    """The places of `--part K/N` among `count` frames."""
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", part.replace(" ", ""))
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--part is {part!r}. Write it as K/N with K from 1 to N, such as 2/8.")
    number, parts = int(match[1]), int(match[2])
    return range(count * (number - 1) // parts, count * number // parts)


class Series:
    """The results of some footage's frames, by their places from 0."""

    def __init__(self, footage: Footage, settings: ExtractSettings, kept: KeptResults) -> None:
        self.footage, self.settings, self.kept = footage, settings, kept
        shapes = {frame.shape for frame in footage.frames}
        self.windows = {shape: UsedArea.of(shape, settings).window for shape in shapes}
        self.cores = settings.threads or cpu_allowance()
        fitting = int(PIXELS_AT_ONCE / max(map(math.prod, shapes)))
        self.threads = max(1, min(self.cores, len(footage.frames), fitting))
        self.sample = fixed_sample(footage.frames)
        self.drawn = self._are_labels()
        if settings.photographs and not self.drawn:
            raise InputError(
                f"--photographs is for label images, and {footage.frames[0]} is none. Leave it out."
            )
        self._digest: Callable[[Path], str] = functools.cache(digest)
        self._job = self._job_text()

    def _are_labels(self) -> bool:
        if self.settings.method != "auto" or self.sample[0].in_video:
            return self.settings.method == "labels"
        few = few_of(self.sample)
        # Label images with a stray photograph among them are still that, and the stray is an error.
        return self.footage.ours or label_images.are_labels(few[:1]) or label_images.are_labels(few)

    def _source_text(self, frame: Frame) -> str:
        """Changes whenever the frame's pixels, or the record of a label image, do."""
        record = label_folder.record_path(frame)
        files = [frame.path, record] if self.drawn and record.is_file() else [frame.path]
        return repr([*map(self._digest, files), frame.picture.plane, frame.picture.sample, frame.shape])

    def _job_text(self) -> str:
        """Changes whenever anything does that decides the results, besides each frame itself."""
        names = [field.name for field in dataclasses.fields(SegmentSettings) if field.name != "device"]
        values = [getattr(self.settings, name) for name in (*names, "crop", "mask")]
        contents = [digest(value) if isinstance(value, Path) else value for value in values]
        sample = [] if self.footage.unrelated else [self._source_text(frame) for frame in self.sample]
        seen = None if self.footage.seen is None else zlib.crc32(self.footage.seen.tobytes())
        return repr([__version__, self.drawn, contents, sample, seen])

    def _key(self, place: int) -> bytes:
        return hashlib.sha256((self._job + self._source_text(self.footage.frames[place])).encode()).digest()

    def result(self, place: int) -> FrameResult:
        """That of a frame that `find` has been through."""
        return FrameResult.from_bytes(self.kept.read(self._key(place)))

    def each(self, work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
        """`map`, on as many threads as the frames' size allows."""
        before = cv2.getNumThreads()
        cv2.setNumThreads(max(1, self.cores // self.threads))
        try:
            yield from bounded_map(work, items, self.threads)
        finally:
            cv2.setNumThreads(before)

    def _way_of_finding(
        self, frames: Sequence[Frame], samples: Sequence[np.ndarray]
    ) -> InLabels | InPhotographs:
        if not self.drawn:
            return InPhotographs(samples, self.settings)
        seen = None if self.footage.unrelated else self.footage.seen
        return InLabels(frames, samples, seen, self.settings)

    def _common_way(self) -> InLabels | InPhotographs | None:
        """None for pictures that are no series, of which each gets its own."""
        if self.footage.unrelated:
            if self.drawn:
                log.info("Chose --method labels.")
            return None
        fits = len(self.sample) * math.prod(self.sample[0].shape) <= SAMPLE_PIXELS
        frames = self.sample if fits else few_of(self.sample)
        way = self._way_of_finding(frames, [load() for load in loaders(frames, self.drawn)])
        log.info("Chose %s.", way)
        return way

    def _missing(self, places: Sequence[int]) -> list[int]:
        self.kept.look_for(map(self._key, places))
        missing = [place for place in places if self._key(place) not in self.kept]
        if len(missing) < len(places):
            done = len(places) - len(missing)
            log.info("%d of the %d frames were already done, in %s.", done, len(places), self.kept.folder)
        elif len(places) == len(self.footage.frames) and self.kept.files():
            log.info("The results in %s are of other settings or frames, and are not used.", self.kept.folder)
        return missing

    def find(self, places: Sequence[int]) -> None:
        """Find and keep the bubbles of those frames at `places` that have no kept result."""
        missing = self._missing(places)
        if not missing:
            return
        common = self._common_way()
        frames = [self.footage.frames[place] for place in missing]

        def work(job: tuple[Frame, Callable[[], np.ndarray]]) -> tuple[int, bytes]:
            frame, load = job
            pixels = load()
            way = common or self._way_of_finding([frame], [pixels])
            result = way.find(frame, pixels)
            return result.measured.count, result.to_bytes()

        results = self.each(work, zip(frames, loaders(frames, self.drawn), strict=True))
        with progress.task("Frames", len(missing)) as update, contextlib.closing(results):
            for index, (count, content) in enumerate(results):
                self.kept.add(self._key(missing[index]), content)
                update(index + 1, f"{count} bubbles")

"""What `extract` was given: which frames, their times and scale, and whether they are a series."""

import dataclasses
import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.labels import label_folder
from bubbletool.foam.media.frames import Frame, Source, chosen, find_frames, paired, selected
from bubbletool.foam.media.picture import Choice
from bubbletool.foam.media.times import frame_times

log = logging.getLogger(__name__)

ALIKE = 0.02  #: sizes that differ by less than this share are one camera's, cut unevenly
MOST = 0.75  #: and if this share of the pictures have one size, they are a series with a stray
EVEN = (
    0.6  #: with uneven times, gaps in the names are missing frames only if this share of the steps has none
)
SQUARE = 0.002  #: calibrations that differ by less than this share are the same


@dataclasses.dataclass(frozen=True)
class Footage:
    frames: list[Frame]
    times: np.ndarray | None  #: seconds, for each frame
    pixel_size: float | None  #: mm
    unrelated: bool
    ours: bool  #: whether they are label images that `extract` wrote
    photographs: list[Frame] | None  #: those of label images, if they are known
    files: list[Path]  #: every file of the source, including those that `--frames` leaves out


def _is_series(frames: Sequence[Frame], timed: bool) -> bool:
    """Pictures of several sizes are none. A series with a frame of another size is an error."""
    (shape, count), *others = Counter(frame.shape for frame in frames).most_common()
    if not others:
        return True
    odd = next(frame for frame in frames if frame.shape != shape)
    if timed or count >= MOST * len(frames) or all(np.allclose(one, shape, ALIKE) for one, _ in others):
        raise InputError(
            f"{odd} is {odd.shape[1]}x{odd.shape[0]} pixels, and other frames are {shape[1]}x{shape[0]}. "
            "Replace or remove it or, if the pictures are no series, add --unrelated."
        )
    log.info("The pictures differ in size, so each is treated alone.")
    return False


def _calibration(frames: Sequence[Frame]) -> float | None:
    sizes = [frame.picture.pixel_size for frame in frames]
    if (first := next(filter(None, sizes), None)) is None:
        return None
    for frame, size in zip(frames, sizes, strict=True):
        if size and not np.isclose(*size, SQUARE, 0):
            raise InputError(
                f"The pixels of {frame} are calibrated as {size[0]:g} by {size[1]:g} mm. "
                "Resample it to square ones or, if that is wrong, give --pixel-size."
            )
        if size is None or not np.isclose(size[0], first[0], SQUARE, 0):
            raise InputError(f"{frame} is not calibrated as the other frames are. Give --pixel-size.")
    log.info("The pixel size is the pictures' own, %.6g mm.", first[0])
    return first[0]


def open_footage(source: Source, settings: ExtractSettings, skip: Sequence[Path] = ()) -> Footage:
    """Files in `skip` are no frames."""
    choice = Choice(settings.channel, settings.z_slice, settings.slices_as_frames)
    before = selected(settings.frames).stop if settings.times in (None, "camera") else None
    every = find_frames(source, skip, choice, before and before + 1, not settings.unrelated)
    files = [*dict.fromkeys(frame.path for frame in every)]
    steps = np.diff([frame.number for frame in every])
    if (settings.times or settings.unrelated) and np.count_nonzero(steps == 1) < EVEN * len(steps):
        every = [dataclasses.replace(frame, number=number) for number, frame in enumerate(every)]
    known: dict[Frame, label_folder.Origin] = {}
    for frame, origin in zip(every, label_folder.origins(every) or (), strict=False):
        size = (origin.pixel_size, origin.pixel_size) if origin.pixel_size else None
        known[Frame(origin.frame, frame.path, dataclasses.replace(frame.picture, pixel_size=size))] = origin
    every = sorted(known or every, key=lambda frame: frame.number)
    frames = chosen(every, settings.frames)
    timed = settings.interval is not None or settings.times is not None
    related = not settings.unrelated and _is_series(frames, timed)

    if known and not timed:
        recorded = [known[frame].time for frame in frames]
        times = None if None in recorded else np.array(recorded)
    elif (times := frame_times(every, settings.interval, settings.times, related)) is not None:
        times = times[np.isin([frame.number for frame in every], [frame.number for frame in frames])]
    if times is None and related and len(frames) > 1:
        hint = "--times camera, if the video plays in real time" if frames[0].in_video else "--times"
        log.info("The table has no times, and so no rates. For those give --interval or %s.", hint)
    gaps = np.flatnonzero(np.diff([frame.number for frame in every]) > 1)
    if len(gaps) and related and not known:
        log.warning("Frames are missing after %s. Later ones keep their numbers and times.", every[gaps[0]])

    photographs = None
    if settings.photographs:
        photographs = paired(
            frames, find_frames(settings.photographs, skip, choice, series=False), "photograph"
        )
    elif known:
        found = list(filter(None, (known[frame].photograph_of(frame) for frame in frames)))
        photographs = found if len(found) == len(frames) else None
        if not photographs:
            log.info("The labels' photographs were not found. For overlays on them, give --photographs.")
    pixel_size = settings.pixel_size or _calibration(frames)
    return Footage(frames, times, pixel_size, not related, bool(known), photographs, files)

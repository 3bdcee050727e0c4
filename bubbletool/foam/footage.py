"""What `extract` was given: which frames, their times and scale, and whether they are a series."""

import dataclasses
import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.labels import label_folder
from bubbletool.foam.labels.label_folder import Origin
from bubbletool.foam.media.frames import Frame, Source, chosen, find_frames, paired, selected
from bubbletool.foam.media.picture import Choice
from bubbletool.foam.media.times import frame_times

log = logging.getLogger(__name__)

ALIKE = 0.02  #: sizes that differ by less than this share are one camera's, cut unevenly
MOST = 0.75  #: and if this share of the pictures have one size, they are a series with a stray
#: With uneven times, gaps in the names are missing frames only if this share of the steps has none.
EVEN = 0.6
SQUARE = 0.002  #: calibrations that differ by less than this share are the same


@dataclasses.dataclass(frozen=True)
class Footage:
    frames: list[Frame]
    times: np.ndarray | None  #: seconds, for each frame
    pixel_size: float | None  #: mm
    unrelated: bool
    rotation: float  #: degrees anticlockwise that level the frames
    ours: bool  #: whether they are label images that `extract` wrote
    seen: np.ndarray | None  #: the pixels in which the bubbles of ours were sought, if that is recorded
    photographs: list[Frame] | None  #: those of label images, if they are known
    partial: bool  #: whether the frames were picked out, rather than being all of a folder, stack or video
    inputs: list[Path]  #: the files that decide the result
    protected: list[Path]  #: all that no output may replace: also frames that are left out, and their folders


def _is_series(frames: Sequence[Frame], timed: bool) -> bool:
    """Pictures of several sizes are none. A series with a frame of another size is an error."""
    (shape, count), *others = Counter(frame.shape for frame in frames).most_common()
    if not others:
        return True
    odd = next(frame for frame in frames if frame.shape != shape)
    if timed or count >= MOST * len(frames) or all(np.allclose(one, shape, rtol=ALIKE) for one, _ in others):
        raise InputError(
            f"{odd} is {odd.shape[1]}x{odd.shape[0]} pixels, and other frames are {shape[1]}x{shape[0]}. "
            "Replace or remove it or, if the pictures are no series, add --unrelated."
        )
    log.info("The pictures differ in size, so each is treated alone.")
    return False


def _calibration(frames: Sequence[Frame]) -> float | None:
    sizes = [frame.picture.pixel_size for frame in frames]
    first = next(filter(None, sizes), None)
    if first is None:
        return None
    for frame, size in zip(frames, sizes, strict=True):
        if size and not np.isclose(size[0], size[1], rtol=SQUARE, atol=0):
            raise InputError(
                f"The pixels of {frame} are calibrated as {size[0]:g} by {size[1]:g} mm. "
                "Resample it to square ones or, if that is wrong, give --pixel-size."
            )
        if size is None or not np.isclose(size[0], first[0], rtol=SQUARE, atol=0):
            raise InputError(f"{frame} is not calibrated as the other frames are. Give --pixel-size.")
    log.info("The pixel size is the pictures' own, %.6g mm.", first[0])
    return first[0]


def _every_frame(
    source: Source, settings: ExtractSettings, skip: Sequence[Path], choice: Choice
) -> list[Frame]:
    """A video is read no further than `--frames` needs, unless every frame has to be given a time."""
    stop = selected(settings.frames).stop
    before = stop + 1 if stop and settings.times in (None, "camera") else None
    every = find_frames(source, skip, choice, before, not settings.unrelated)
    steps = np.diff([frame.number for frame in every])
    if (settings.times or settings.unrelated) and np.count_nonzero(steps == 1) < EVEN * len(steps):
        return [dataclasses.replace(frame, number=number) for number, frame in enumerate(every)]
    return every


def _with_origins(frames: Sequence[Frame]) -> dict[Frame, Origin]:
    """Our own label images under the numbers and scale that they were made with. Empty for other pictures."""
    known = {}
    for frame, origin in zip(frames, label_folder.origins(frames) or (), strict=False):
        size = (origin.pixel_size, origin.pixel_size) if origin.pixel_size else None
        picture = dataclasses.replace(frame.picture, pixel_size=size)
        known[Frame(origin.frame, frame.path, picture)] = origin
    return known


def _times(
    frames: Sequence[Frame], every: Sequence[Frame], settings: ExtractSettings, related: bool
) -> np.ndarray | None:
    """Those of `frames`, which are some of `every`."""
    times = frame_times(every, settings.interval, settings.times, related)
    if times is None:
        return None
    return times[np.isin([frame.number for frame in every], [frame.number for frame in frames])]


def _recorded_photographs(frames: Sequence[Frame], known: dict[Frame, Origin]) -> list[Frame] | None:
    found = list(filter(None, (known[frame].photograph_of(frame) for frame in frames)))
    if len(found) < len(frames):
        log.info("The labels' photographs were not found. For overlays on them, give --photographs.")
        return None
    return found


def open_footage(source: Source, settings: ExtractSettings, skip: Sequence[Path] = ()) -> Footage:
    """Files in `skip` are no frames."""
    named = (settings.mask, settings.model, settings.times)
    extras = [Path(path) for path in named if path and os.path.isfile(path)]  # noqa: PTH113 (may be a long list)
    skip = [*skip, *extras]
    choice = Choice(settings.channel, settings.z_slice, settings.slices_as_frames)
    every = _every_frame(source, settings, skip, choice)
    known = _with_origins(every)
    every = sorted(known or every, key=lambda frame: frame.number)
    frames = chosen(every, settings.frames)
    timed = settings.interval is not None or settings.times is not None
    related = not settings.unrelated and _is_series(frames, timed)

    if known and not timed:
        recorded = [known[frame].time for frame in frames]
        times = None if None in recorded else np.array(recorded)
    else:
        times = _times(frames, every, settings, related)
    if times is None and related and len(frames) > 1:
        hint = "--times camera, if the video plays in real time" if frames[0].in_video else "--times"
        log.info("The table has no times, and so no rates. For those give --interval or %s.", hint)
    gaps = np.flatnonzero(np.diff([frame.number for frame in every]) > 1)
    if len(gaps) and related and not known:
        log.warning("Frames are missing after %s. Later ones keep their numbers and times.", every[gaps[0]])

    photographs = None
    if settings.photographs:
        candidates = find_frames(settings.photographs, skip, choice, series=False)
        photographs = paired(frames, candidates, "photograph")
    elif known:
        photographs = _recorded_photographs(frames, known)
    view = label_folder.remembered_view(every) if known else None
    seen, rotation = view or (None, 0.0)
    pictures = {frame.path for frame in (*every, *(photographs or ()))}
    is_folder = isinstance(source, str | os.PathLike) and Path(source).is_dir()
    is_stack = frames[0].page is not None
    return Footage(
        frames=frames,
        times=times,
        pixel_size=settings.pixel_size or _calibration(frames),
        unrelated=not related,
        rotation=rotation if settings.rotate is None else settings.rotate,
        ours=bool(known),
        seen=seen,
        photographs=photographs,
        partial=settings.frames is not None or not (is_folder or is_stack),
        inputs=[*dict.fromkeys(frame.path for frame in frames), *extras],
        protected=[*extras, *pictures, *{path.parent for path in pictures}],
    )

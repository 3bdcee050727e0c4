"""The time of each frame: from an interval, a list, the file names or the camera."""

import contextlib
import datetime
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tifffile
from PIL import ExifTags

from bubbletool.errors import InputError
from bubbletool.foam.media import images, video
from bubbletool.foam.media.frames import Frame
from bubbletool.settings import seconds

log = logging.getLogger(__name__)

_STAMP = re.compile(
    r"(?<!\d)(\d{4})\D?(\d\d)\D?(\d\d)\D{0,4}(\d\d)\D?(\d\d)\D?(\d\d)(?:\.(\d+)|[-_]?(\d{3})(?!\d))?"
)
_CLOCK = re.compile(r"(?<!\d)(\d+)[-:.h](\d\d)[-:.m](\d\d(?:\.\d+)?)(?!\d)")
_DURATION = re.compile(r"(\d+(?:\.\d+)?)[ _]?(ms|us|µs|s|min|h)(?:ec)?(?![a-z])")


def _time_in(text: str) -> float | None:
    """Seconds in a date and time, a clock time or numbers with units, anywhere in `text`."""
    if stamp := _STAMP.search(text):
        with contextlib.suppress(ValueError):
            year, month, day, hour, minute, second = map(int, stamp.groups()[:6])
            moment = datetime.datetime(year, month, day, hour, minute, second, tzinfo=datetime.UTC)
            return moment.timestamp() + float(f"0.{stamp[7] or stamp[8] or 0}")
    if clock := _CLOCK.search(text):
        return float(np.dot([float(part) for part in clock.groups()], [3600, 60, 1]))
    durations = _DURATION.findall(text.lower())
    return sum(seconds(number + unit) for number, unit in durations) if durations else None


def _counted_from_first(times: list[float], first: str) -> list[float]:
    """Dates and clock times start at 0; durations stay as they are."""
    start = times[0] if _CLOCK.search(first) or times[0] > 1e8 else 0
    return [time - start for time in times]


def _from_names(frames: Sequence[Frame]) -> list[float]:
    times = []
    for frame in frames:
        time, numbers = _time_in(frame.path.stem), re.findall(r"\d+(?:\.\d+)?", frame.path.stem)
        if time is None and not numbers:
            raise InputError(
                f"{frame} has no time in its name, such as 90s or 2024-05-01_12-00-30. Use --interval."
            )
        times.append(float(numbers[-1]) if time is None else time)
    return _counted_from_first(times, frames[0].path.stem)


def _exif_time(frame: Frame) -> float | None:
    with images.opened(frame.path) as image:
        image.seek(frame.page or 0)
        exif = image.getexif()
        details = exif.get_ifd(ExifTags.IFD.Exif)
    stamp = details.get(ExifTags.Base.DateTimeOriginal) or exif.get(ExifTags.Base.DateTime)
    return _time_in(f"{stamp}.{str(details.get(ExifTags.Base.SubsecTimeOriginal, 0)).strip()}")


def _from_camera(frames: Sequence[Frame]) -> list[float]:
    first = frames[0]
    if first.in_video:
        return [time or 0.0 for time, _ in video.scan(first.path)]
    if first.page is not None:
        with tifffile.TiffFile(first.path) as tiff:
            stack = tiff.imagej_metadata or {}
        if stack.get("finterval"):
            unit = {"sec": "s", "msec": "ms", "hr": "h"}.get(stack.get("tunit", "s"), stack.get("tunit", "s"))
            return [frame.number * seconds(f"{stack['finterval']}{unit}") for frame in frames]
    times = []
    for frame in frames:
        if (time := _exif_time(frame)) is None:
            raise InputError(f"{frame} has no timestamp from its camera. Use --interval, or another --times.")
        times.append(time)
    return times


def _entry(text: str) -> float | None:
    with contextlib.suppress(InputError):
        return seconds(text)
    return _time_in(text)


def _from_list(given: str, count: int) -> list[float]:
    if (
        re.fullmatch(r"\s*[\d.][^/\\]*,[^/\\]*", given)
        or _entry(given) is not None
        and not Path(given).is_file()
    ):
        name, entries = "--times", given.split(",")
    elif Path(given).is_file():
        name, lines = given, Path(given).read_text(encoding="utf-8-sig", errors="replace").splitlines()
        entries = [re.sub(r"^(\d+),(\d+)$", r"\1.\2", line.strip(' \t";,')) for line in lines]
        entries = [entry for entry in entries if entry]
        if len(entries) == count + 1 and _entry(entries[0]) is None:
            # The heading may name the unit, as in "time (min)".
            unit = re.search(r"[\s(\[_/](ms|min|h)(?:inutes?|utes?|ours?)?\b", entries.pop(0).lower())
            entries = [
                entry + unit[1] if unit and entry[-1].isdigit() and ":" not in entry else entry
                for entry in entries
            ]
    else:
        raise InputError(f"--times is {given!r}. Give names, camera, a list such as 0,30s,2min, or a file.")
    times = []
    for entry in entries:
        if (time := _entry(entry)) is None:
            raise InputError(
                f"{name}: {entry!r} is not a time. Give one a frame, such as 90, 1.5min or 12:00:30."
            )
        times.append(time)
    if len(times) != count:
        raise InputError(
            f"{name} has {len(times)} times, and there are {count} frames. Give one for each frame."
        )
    return _counted_from_first(times, entries[0])


def _rising(times: Sequence[float], frames: Sequence[Frame]) -> np.ndarray:
    if len(late := np.flatnonzero(np.diff(times) <= 0)):
        raise InputError(
            f"The time of {frames[late[0] + 1]} is not later than the frame's before it. "
            "Correct the times, or use --interval."
        )
    return np.round(np.array(times), 6)


def frame_times(frames: Sequence[Frame], interval: float | None, times: str | None) -> np.ndarray:
    """Seconds for each of all the frames. Dates and cameras' times count from the first frame."""
    if interval is not None and times is not None:
        raise InputError("--interval and --times both set the times. Give only one.")
    if times == "camera":
        stamps = _from_camera(frames)
        return _rising([stamp - stamps[0] for stamp in stamps], frames)
    if times is not None:
        return _rising(_from_names(frames) if times == "names" else _from_list(times, len(frames)), frames)
    if interval is None and len(frames) > 1:
        with contextlib.suppress(InputError):
            stamped = frame_times(frames, None, "camera")
            log.warning(
                "No --interval, so times are the files' own, %.4g s apart. Check that they are true.",
                np.median(np.diff(stamped)),
            )
            return stamped
        log.warning("No --interval or --times, so time_s counts frames. Rates will be per frame.")
    return np.array([frame.number for frame in frames]) * (interval or 1.0)

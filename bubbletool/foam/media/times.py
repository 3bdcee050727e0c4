"""The time of each frame: from an interval, a list, the file names or the camera."""

import logging
import re
from collections.abc import Sequence

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.media import names
from bubbletool.foam.media.frames import Frame
from bubbletool.foam.media.listed_times import listed_times

log = logging.getLogger(__name__)

FAST_STEP = 0.01  #: seconds


def _from_names(frames: Sequence[Frame]) -> np.ndarray:
    stems = [frame.path.stem for frame in frames]
    names.check_dates(stems)
    times = names.times_in(stems)
    if times is not None:
        return times
    numbers = [re.findall(names.NUMBER, stem) for stem in stems]
    timed = [names.times_in([stem]) is not None for stem in stems]
    some_are_timed = any(timed)
    for frame, own_numbers, is_timed in zip(frames, numbers, timed, strict=True):
        if not own_numbers or (some_are_timed and not is_timed):
            raise InputError(
                f"{frame} has no time in its name, such as 90s or 2024-05-01_12-00-30. Use --interval."
            )
    digits = [own_numbers[-1] for own_numbers in numbers]
    # Six digits that start with 00 are a padded number rather than the hour after midnight.
    clocks = None if digits[0].startswith("00") else names.as_clocks(digits)
    return np.array(digits, float) if clocks is None else clocks - clocks[0]


def _own_times(frames: Sequence[Frame], trusting: bool) -> np.ndarray | None:
    """Those that the pictures carry. Only if `trusting` does a video's clock or a file's date count."""
    pictures = [frame.picture for frame in frames]
    choices = [[names.date_in(picture.taken or "") for picture in pictures]]
    if frames[0].path == frames[-1].path and (trusting or not frames[0].in_video):
        choices.insert(0, [picture.clock for picture in pictures])
    if trusting:
        choices.append([names.date_in(str(picture.saved)) for picture in pictures])
    times = next((np.array(times, float) for times in choices if None not in times), None)
    return None if times is None else times - times[0]


def _rising(times: np.ndarray, frames: Sequence[Frame]) -> np.ndarray:
    steps = np.diff(times)
    late = np.flatnonzero(steps <= 0)
    if len(late):
        raise InputError(
            f"The time of {frames[late[0] + 1]} is not later than that of the frame before it. "
            "Correct the times or the files' order, or use --interval."
        )
    # Dates are known to microseconds, and a fast camera's clock more finely.
    return np.round(times, 12 if steps.min(initial=1) <= FAST_STEP else 6)


def _even(frames: Sequence[Frame], interval: float) -> np.ndarray:
    if frames[0].page is None and len(frames) > 1:
        stems = [frame.path.stem for frame in frames]
        names.check_dates(stems)
        if names.are_uneven(stems):
            raise InputError(
                f"The names from {stems[0]} to {stems[-1]} are at uneven steps, so one --interval "
                "may not hold. Give --times names if they are the times, or --times with a file of them."
            )
    return np.array([frame.number for frame in frames]) * interval


def frame_times(
    frames: Sequence[Frame], interval: float | None, times: str | None, related: bool = True
) -> np.ndarray | None:
    """Seconds for each of all the frames, or None if nothing gives them. Dates count from the first frame."""
    if interval is not None and times is not None:
        raise InputError("--interval and --times both set the times. Give only one.")
    if interval is not None:
        return _even(frames, interval)
    if times == "camera":
        stamps = _own_times(frames, trusting=True)
        if stamps is None:
            bare = next(
                (each for each in frames if not (each.picture.taken or each.picture.saved)), frames[0]
            )
            raise InputError(f"{bare} has no timestamp from its camera. Use --interval, or another --times.")
        return _rising(stamps, frames)
    if times == "names":
        return _rising(_from_names(frames), frames)
    if times is not None:
        return _rising(listed_times(times, len(frames)), frames)
    if len(frames) == 1:
        is_lone_picture = frames[0].number == 0 and not frames[0].in_video
        return np.array([0.0]) if is_lone_picture else None
    stamps = _own_times(frames, trusting=False) if related else None
    # Stamps that repeat are too coarse for the series.
    if stamps is None or not np.diff(stamps).all():
        return None
    stamps = _rising(stamps, frames)
    log.info("The times are the pictures' own, %.4g s apart.", np.median(np.diff(stamps)))
    return stamps

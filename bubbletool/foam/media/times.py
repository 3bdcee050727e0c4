"""The time of each frame: from an interval, a list, the file names or the camera."""

import contextlib
import logging
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bubbletool import units
from bubbletool.errors import InputError
from bubbletool.foam.media import names
from bubbletool.foam.media.frames import Frame
from bubbletool.settings import seconds
from bubbletool.table_layout import open_text

log = logging.getLogger(__name__)


def _from_names(frames: Sequence[Frame]) -> np.ndarray:
    stems = [frame.path.stem for frame in frames]
    names.check_dates(stems)
    if (times := names.times_in(stems)) is not None:
        return times
    numbers = [re.findall(r"\d+(?:\.\d+)?", stem)[-1:] for stem in stems]
    timed = any(names.times_in([stem]) is not None for stem in stems)
    for frame, number in zip(frames, numbers, strict=True):
        if not number or (timed and names.times_in([frame.path.stem]) is None):
            raise InputError(
                f"{frame} has no time in its name, such as 90s or 2024-05-01_12-00-30. Use --interval."
            )
    digits = [number[0] for number in numbers]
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


def _entries(given: str, count: int) -> tuple[str, list[str]]:
    """What to call a list of times or a file of them, and its entries."""
    if not os.path.isfile(given):  # noqa: PTH113 (a long list is no error)
        if re.fullmatch(r"\s*[\d.][^/\\]*", given) and not re.search(r"\.[a-z]+$", given):
            return "--times", given.split(",")
        raise InputError(f"--times is {given!r}. Give names, camera, a list such as 0,30s,2min, or a file.")
    with open_text(Path(given)) as text:
        lines = text.read().lstrip("\ufeff").splitlines()
    entries = [re.sub(r"^(\d+),(\d+)$", r"\1.\2", line.strip(' \t";,')) for line in lines]
    entries = [entry for entry in entries if entry]
    if len(entries) == count + 1 and entries[0][0].isalpha():
        unit = units.split_unit(heading := entries.pop(0))[1]
        if unit and not any(":" in entry for entry in entries):
            if units.factor(unit, "s") is None:
                raise InputError(f"{given}: the unit in {heading!r} is not one of time. Write s, min or h.")
            entries = [f"{entry} {unit}" if entry[-1].isdigit() else entry for entry in entries]
    return given, entries


def _from_list(given: str, count: int) -> np.ndarray:
    name, entries = _entries(given, count)
    if len(entries) != count:
        raise InputError(
            f"{name} has {len(entries)} times, and there are {count} frames. Give one for each frame."
        )
    times = []
    for entry in entries:
        with contextlib.suppress(InputError):
            times.append(seconds(entry))
    if len(times) == count:
        return np.array(times)
    names.check_dates(entries)
    spelled = [entry.strip() for entry in entries]
    if (found := names.times_in(["0s" if entry == "0" else entry for entry in spelled])) is None:
        odd = next((e for e in spelled if names.times_in([e]) is None and not e.isdigit()), spelled[-1])
        raise InputError(f"{name}: {odd!r} is not a time. Write all alike, as 90, 1.5min or 12:00:30.")
    return found


def _rising(times: np.ndarray, frames: Sequence[Frame]) -> np.ndarray:
    if len(late := np.flatnonzero(np.diff(times) <= 0)):
        raise InputError(
            f"The time of {frames[late[0] + 1]} is not later than that of the frame before it. "
            "Correct the times or the files' order, or use --interval."
        )
    return np.round(times, 6 if np.diff(times).min(initial=1) > 1e-2 else 12)


def _even(frames: Sequence[Frame], interval: float) -> np.ndarray:
    numbers, stems = np.array([frame.number for frame in frames]), [frame.path.stem for frame in frames]
    if frames[0].page is None and len(frames) > 1:
        names.check_dates(stems)
        if names.counters(stems) and names.places(stems) is None:
            log.warning("The numbers in the names are uneven. Each frame is one --interval after the last.")
    return numbers * interval


def frame_times(
    frames: Sequence[Frame], interval: float | None, times: str | None, related: bool = True
) -> np.ndarray | None:
    """Seconds for each of all the frames, or None if nothing gives them. Dates count from the first frame."""
    if interval is not None and times is not None:
        raise InputError("--interval and --times both set the times. Give only one.")
    if interval is not None:
        return _even(frames, interval)
    if times == "camera":
        if (stamps := _own_times(frames, trusting=True)) is None:
            bare = next((f for f in frames if not (f.picture.taken or f.picture.saved)), frames[0])
            raise InputError(f"{bare} has no timestamp from its camera. Use --interval, or another --times.")
        return _rising(stamps, frames)
    if times is not None:
        return _rising(_from_names(frames) if times == "names" else _from_list(times, len(frames)), frames)
    if len(frames) == 1:
        return np.array([0.0]) if frames[0].number == 0 and not frames[0].in_video else None
    stamps = _own_times(frames, trusting=False) if related else None
    # Stamps that repeat are too coarse for the series.
    if stamps is None or not np.diff(stamps).all():
        return None
    stamps = _rising(stamps, frames)
    log.info("The times are the pictures' own, %.4g s apart.", np.median(np.diff(stamps)))
    return stamps

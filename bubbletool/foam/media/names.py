"""What the names of a series' files say: their order, their times, and which are missing."""

import contextlib
import datetime
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from bubbletool import units
from bubbletool.errors import InputError

log = logging.getLogger(__name__)

DAY = 86400
COMMON = 0.25  #: a step that is one interval makes up at least this share of the steps
JITTER = 0.2  #: a step may miss a whole number of intervals by this share of one
#: A counter has come round if its last and first values are this many times nearer than two neighbours are.
COME_ROUND = 20

_STAMP = re.compile(
    r"(?<!\d)(?P<year>(?:19|2\d)\d\d)(?P<mark>\D?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    r"(?:\D{0,4}(?P<hour>\d\d)(?P<colon>\D?)(?P<minute>\d\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:\.(?P<fraction>\d+)|[-_]?(?P<milli>\d{3}))?)?)?(?!\d)"
    r"(?P<zone>(?<=\d)[-+]\d\d:\d\d$)?"
)
_CLOCK = re.compile(r"(?<!\d)(\d+)[-:.h]([0-5]\d)[-:.m]([0-5]\d(?:\.\d+)?)(?!\d)")
_DURATION = re.compile(
    r"(\d+(?:\.\d+)?)[ _]?([muµ]?s(?:ecs?)?|mins?|m(?=\d+s)|h(?:rs?|ours?)?|d(?:ays?)?)(?![a-z])"
)
_YEAR_LAST = re.compile(r"(?<!\d)\d\d?[-._]\d\d?[-._](?:19|20)\d\d(?!\d)")
_LAYER = re.compile(r"(?<![a-z])(c|ch|channel|z)[-_]?(\d+)", re.IGNORECASE)


def date_in(text: str) -> float | None:
    """Seconds since 1970 of a date, with the year first and perhaps a time, anywhere in `text`."""
    for stamp in _STAMP.finditer(text):
        with contextlib.suppress(ValueError):
            clock = ":".join(stamp[part] or "00" for part in ("hour", "minute", "second"))
            moment = f"{stamp['year']}-{stamp['month']}-{stamp['day']}T{clock}{stamp['zone'] or 'Z'}"
            fraction = float(f"0.{stamp['fraction'] or stamp['milli'] or 0}")
            return datetime.datetime.fromisoformat(moment).timestamp() + fraction
    return None


def _clock_in(text: str) -> float | None:
    clock = _CLOCK.search(text)
    return float(np.dot([float(part) for part in clock.groups()], [3600, 60, 1])) if clock else None


def duration_in(text: str) -> float | None:
    """Seconds in numbers with units, such as `1h30min`."""
    parts = _DURATION.findall(text.lower())
    scales = [units.factor("min" if unit == "m" else unit, "s") or 0.0 for _, unit in parts]
    return float(np.dot([float(number) for number, _ in parts], scales)) if parts else None


def _past_midnight(clocks: np.ndarray) -> np.ndarray:
    return clocks + DAY * np.cumsum(np.diff(clocks, prepend=clocks[0]) < -DAY / 2)


def times_in(texts: Sequence[str]) -> np.ndarray | None:
    """Seconds, if every text has a date, a clock time or a duration. Dates and clocks start at 0."""
    dated = None
    for read in (date_in, _clock_in, duration_in):
        # Within one day, what follows the date tells the time.
        found = [read(text if dated is None else _STAMP.sub("#", text, 1)) for text in texts]
        if None in found:
            continue
        times = np.array(found, float)
        if read is duration_in:
            return times
        if read is date_in and len(texts) > 1 and not np.ptp(times):
            dated = times
            continue
        return _past_midnight(times) - times[0] if read is _clock_in else times - times[0]
    return None


def check_dates(stems: Sequence[str]) -> None:
    """Refuse dates that can be read in two ways."""
    clocks = [_CLOCK.search(stem) for stem in stems if date_in(stem) is None]
    short = [c[0] for c in clocks if c and re.fullmatch(r"(2[4-9]|3\d)[-.](0[1-9]|1[0-2])[-.][0-3]\d", c[0])]
    year_last = {date[0] for stem in stems if (date := _YEAR_LAST.search(stem)) and date_in(stem) is None}
    if len(short) == len(stems) or len(year_last) > 1:
        raise InputError(
            f"The date in {stems[0]} can be read in two ways. "
            "Name the files with the whole year first, as in 2024-05-01."
        )


def counters(stems: Sequence[str]) -> list[str] | None:
    """The last number in each name, if the names differ in nothing else."""
    split = [re.fullmatch(r"(.*?)(\d{1,18})(\D*)", stem) for stem in stems]
    if not all(split) or len({(parts[1], parts[3]) for parts in split if parts}) > 1:
        return None
    return [parts[2] for parts in split if parts]


def as_clocks(digits: Sequence[str]) -> np.ndarray | None:
    """Seconds, if every counter could be a time of day such as 115959."""
    if not all(re.fullmatch(r"([01]\d|2[0-3])[0-5]\d[0-5]\d", text) for text in digits):
        return None
    return _past_midnight(
        np.array([int(t[:2]) * 3600 + int(t[2:4]) * 60 + int(t[4:]) for t in digits], float)
    )


def _padded(number: re.Match[str]) -> str:
    return f"{number[1]}.{(number[2] or '').ljust(12, '0')}"


def _first(stems: Sequence[str]) -> int:
    """Where a sorted series starts: not at 0 if a counter has passed 9999, or a clock midnight."""
    digits, clocks = counters(stems), [_clock_in(stem) for stem in stems if date_in(stem) is None]
    if len(clocks) == len(stems) and None not in clocks:
        values, modulus = np.array(clocks, float), DAY
    elif digits and (times := as_clocks(digits)) is not None:
        values, modulus = times, DAY
    elif digits and len(set(map(len, digits))) == 1 and len(digits[0]) >= 3:
        values, modulus = np.array(digits, float), 10 ** len(digits[0])
    else:
        return 0
    steps, round_the_back = np.diff(values), values[0] + modulus - values[-1]
    return int(steps.argmax()) + 1 if 0 < COME_ROUND * round_the_back < steps.max() > modulus / 2 else 0


def in_order(paths: list[Path]) -> list[Path]:
    """Natural order. 0.25 is a decimal, unless names such as 1.1 and 1.10 show that it is two counters."""
    stems = [re.sub(r"(?<![\d.])(\d+)(?:\.(\d+))?(?![\d.])", _padded, path.stem) for path in paths]
    if len(set(stems)) < len({path.stem for path in paths}):
        stems = [path.stem for path in paths]
    keys = {path: (str(path.parent), stem) for path, stem in zip(paths, stems, strict=True)}
    return natsorted(paths, key=keys.__getitem__, alg=ns.IGNORECASE)


def from_the_start(paths: list[Path]) -> list[Path]:
    """The files of one series, which are in natural order, from the one that was taken first."""
    if len(paths) < 2 or len({path.parent for path in paths}) > 1:
        return paths
    if first := _first([path.stem for path in paths]):
        log.info("The names come round after %s, so %s is the first.", paths[-1].name, paths[first].name)
    return paths[first:] + paths[:first]


def check_layers(paths: Sequence[Path]) -> None:
    """Refuse files such as `t001_c1` and `t001_c2`, which are channels or slices of the same frames."""
    frames: dict[tuple[Path, str], list[Path]] = {}
    for path in paths:
        frames.setdefault((path.parent, _LAYER.sub("", path.stem)), []).append(path)
    if len(frames) > 1 and all(len(layers) > 1 for layers in frames.values()):
        one, other = next(iter(frames.values()))[:2]
        tokens = "*".join(token[0] for token in _LAYER.finditer(one.stem))
        raise InputError(
            f"{one} and {other.name} are channels or slices of one frame. "
            f'Choose with a glob, such as "{one.parent / f"*{tokens}[._-]*"}".'
        )


def intervals(values: np.ndarray) -> np.ndarray | None:
    """How many common steps each of the rising `values` is after the first; None if there is no such step."""
    steps = np.diff(values)
    if not len(steps) or steps.min() <= 0:
        return None
    # The median step, unless so many frames are missing that it is two or more.
    for step in (np.sort(steps)[(len(steps) - 1) // 2], steps.min()):
        common = steps[np.abs(steps / step - 1) <= JITTER]
        counts = np.round(steps / common.mean())
        even = np.abs(steps / common.mean() - counts).max() <= JITTER and counts.min() == 1
        # A step that is seen once measures no long gap.
        if even and len(common) >= COMMON * len(steps) and (len(common) > 1 or counts.max() <= 3):
            return np.append(0, np.cumsum(counts)).astype(int)
    return None


def places(stems: Sequence[str]) -> np.ndarray | None:
    """Each file's place in the series, which skips where files are missing; None if the names do not say."""
    readings = [times_in(stems)]
    if digits := counters(stems):
        values = np.array(digits, np.int64)
        # After 9999 a camera's counter goes on from 0001, unless a file is numbered 0000.
        turn = 10 ** len(digits[0]) - bool(values.all())
        readings += [values + turn * np.cumsum(np.diff(values, prepend=0) < 0), as_clocks(digits)]
    found = [counts for one in readings if one is not None and (counts := intervals(one)) is not None]
    # 120000 follows 115959 with nothing missing: the reading that misses least is the likeliest.
    return min(found, key=lambda counts: counts[-1], default=None)

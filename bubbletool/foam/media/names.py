"""What the names of a series' files say: their order, their times, and which are missing."""

import contextlib
import datetime
import logging
import re
from collections.abc import Callable, Sequence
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
LONGEST_GUESSED_GAP = 3  #: a step that is seen only once measures no gap of more intervals than this

_STAMP = re.compile(
    r"(?<!\d)(?P<year>(?:19|2\d)\d\d)(?P<mark>\D?)(?P<month>\d\d)(?P=mark)(?P<day>\d\d)"
    r"(?:\D{0,4}(?P<hour>\d\d)(?P<colon>\D?)(?P<minute>\d\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:\.(?P<fraction>\d+)|[-_]?(?P<milli>\d{3}))?)?)?(?!\d)"
    r"(?P<zone>(?<=\d)[-+]\d\d:\d\d$)?"
)
_CLOCK = re.compile(r"(?<!\d)(\d+)[-:.h]([0-5]\d)[-:.m]([0-5]\d(?:\.\d+)?)(?!\d)")
NUMBER = r"\d+(?:\.\d+)?"
DURATION = re.compile(
    r"(\d+(?:\.\d+)?)[ _]?([muµ]?s(?:ecs?)?|mins?|m(?=\d+s)|h(?:rs?|ours?)?|d(?:ays?)?)(?![a-z])"
)
_SHORT_DATE = re.compile(r"(2[4-9]|3\d)[-.](0[1-9]|1[0-2])[-.][0-3]\d")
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


def _in_seconds(hours: str, minutes: str, seconds: str) -> float:
    return 3600 * float(hours) + 60 * float(minutes) + float(seconds)


def _clock_in(text: str) -> float | None:
    clock = _CLOCK.search(text)
    return _in_seconds(*clock.groups()) if clock else None


def duration_in(text: str) -> float | None:
    """Seconds in numbers with units, such as `1h30min`."""
    parts = DURATION.findall(text.lower())
    scales = [units.factor("min" if unit == "m" else unit, "s") or 0.0 for _, unit in parts]
    return float(np.dot([float(number) for number, _ in parts], scales)) if parts else None


def past_midnight(clocks: np.ndarray) -> np.ndarray:
    """A clock that goes back by over half a day has passed midnight."""
    return clocks + DAY * np.cumsum(np.diff(clocks, prepend=clocks[0]) < -DAY / 2)


def _in_each(read: Callable[[str], float | None], texts: Sequence[str]) -> np.ndarray | None:
    found = [read(text) for text in texts]
    return None if None in found else np.array(found, float)


def times_in(texts: Sequence[str]) -> np.ndarray | None:
    """Seconds, if every text has a date, a clock time or a duration. Dates and clocks start at 0."""
    dates = _in_each(date_in, texts)
    if dates is not None:
        if len(texts) == 1 or np.ptp(dates):
            return dates - dates[0]
        texts = [
            _STAMP.sub("#", text, count=1) for text in texts
        ]  # within a day, what follows tells the time
    clocks = _in_each(_clock_in, texts)
    if clocks is not None:
        return past_midnight(clocks) - clocks[0]
    return _in_each(duration_in, texts)


def _two_ways(text: str) -> InputError:
    return InputError(
        f"The date in {text} can be read in two ways. Write it with the whole year first, as in 2024-05-01."
    )


def check_short_dates(texts: Sequence[str]) -> None:
    """Refuse texts such as 24-05-01, which would pass for clock times."""
    clocks = [_CLOCK.search(text) for text in texts if date_in(text) is None]
    if len(clocks) == len(texts) and all(clock and _SHORT_DATE.fullmatch(clock[0]) for clock in clocks):
        raise _two_ways(texts[0])


def check_dates(stems: Sequence[str]) -> None:
    """Refuse dates that can be read in two ways."""
    check_short_dates(stems)
    year_last = [_YEAR_LAST.search(stem) for stem in stems if date_in(stem) is None]
    if len({date[0] for date in year_last if date}) > 1:
        raise _two_ways(stems[0])


def _last_numbers(stems: Sequence[str], number: str) -> list[str] | None:
    """What the pattern `number` matches last in each name, if the names differ in nothing else."""
    matches = [re.fullmatch(rf"(.*?)({number})(\D*)", stem) for stem in stems]
    parts = [match.groups() for match in matches if match]
    if len(parts) < len(stems) or len({(before, after) for before, _, after in parts}) > 1:
        return None
    return [digits for _, digits, _ in parts]


def _counters(stems: Sequence[str]) -> list[str] | None:
    return _last_numbers(stems, r"\d{1,18}")  # more digits would overflow


def as_clocks(digits: Sequence[str]) -> np.ndarray | None:
    """Seconds, if every counter could be a time of day such as 115959."""
    if not all(re.fullmatch(r"([01]\d|2[0-3])[0-5]\d[0-5]\d", text) for text in digits):
        return None
    return past_midnight(np.array([_in_seconds(text[:2], text[2:4], text[4:]) for text in digits]))


def _padded(number: re.Match[str]) -> str:
    """With twelve decimals, so that those of two numbers compare as whole numbers do."""
    return f"{number[1]}.{(number[2] or '').ljust(12, '0')}"


def _cyclic_values(stems: Sequence[str]) -> tuple[np.ndarray, int] | None:
    """The clocks or the counters of a fixed width in the names, and the value at which they come round."""
    clocks = None if any(map(date_in, stems)) else _in_each(_clock_in, stems)
    digits = _counters(stems)
    if clocks is None and digits:
        clocks = as_clocks(digits)
    if clocks is not None:
        return clocks, DAY
    if digits and len(set(map(len, digits))) == 1 and len(digits[0]) >= 3:
        return np.array(digits, float), 10 ** len(digits[0])
    return None


def _first(stems: Sequence[str]) -> int:
    """Where a sorted series starts: not at 0 if a counter has passed 9999, or a clock midnight."""
    cyclic = _cyclic_values(stems)
    if cyclic is None:
        return 0
    values, modulus = cyclic
    steps = np.diff(values)
    round_the_back = values[0] + modulus - values[-1]
    has_come_round = steps.max() > modulus / 2 and 0 < COME_ROUND * round_the_back < steps.max()
    return int(steps.argmax()) + 1 if has_come_round else 0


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
        in_intervals = steps / common.mean()
        counts = np.round(in_intervals)
        are_whole = np.abs(in_intervals - counts).max() <= JITTER and counts.min() == 1
        is_common = len(common) >= COMMON * len(steps)
        if are_whole and is_common and (len(common) > 1 or counts.max() <= LONGEST_GUESSED_GAP):
            return np.append(0, np.cumsum(counts)).astype(int)
    return None


def _readings(stems: Sequence[str]) -> list[np.ndarray]:
    """Each way in which the names may give a time or a count."""
    readings = [times_in(stems)]
    if digits := _counters(stems):
        values = np.array(digits, np.int64)
        turn = 10 ** len(digits[0])
        if values.all():
            turn -= 1  # after 9999 a camera's counter goes on from 0001, unless a file is numbered 0000
        turns = np.cumsum(np.diff(values, prepend=0) < 0)
        readings += [values + turn * turns, as_clocks(digits)]
    return [reading for reading in readings if reading is not None]


def places(stems: Sequence[str]) -> np.ndarray | None:
    """Each file's place in the series, which skips where files are missing; None if the names do not say."""
    found = [counts for counts in map(intervals, _readings(stems)) if counts is not None]
    # 120000 follows 115959 with nothing missing: the reading that misses least is the likeliest.
    return min(found, key=lambda counts: counts[-1], default=None)


def _is_even(values: np.ndarray) -> bool:
    """But for jitter, or for rounding to whole numbers, as of steps of 2.5."""
    line, step = np.linspace(values[0], values[-1], len(values), retstep=True)
    rounding = min(1, step / 2) if (values % 1 == 0).all() else 0
    return bool(np.abs(values - line).max() <= max(JITTER * step, rounding))


def are_uneven(stems: Sequence[str]) -> bool:
    """Whether the names hold rising times or numbers that neither keep one step nor skip whole ones."""
    if places(stems) is not None:
        return False
    readings = _readings(stems)
    if decimals := _last_numbers(stems, NUMBER):
        readings.append(np.array(decimals, float))
    rising = [values for values in readings if (np.diff(values) > 0).all()]
    return bool(rising) and not any(map(_is_even, rising))

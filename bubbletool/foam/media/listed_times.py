"""Times that the user lists, in the option or in a table. What is not wholly understood is an error."""

import datetime
import os
import re
from pathlib import Path

import numpy as np

from bubbletool import table_layout, tables, units
from bubbletool.errors import InputError
from bubbletool.foam.media import names
from bubbletool.settings import seconds
from bubbletool.table_layout import Layout

_TIME_HEADING = r"(?i)t|(elapsed[ _]?)?times?([ _]?stamps?|[ _]elapsed)?|elapsed|clock|date[ _/]?time"
_DATE_HEADING = r"(?i)dates?"
#: Columns in a unit of time that hold something else.
_OTHER_HEADING = r"(?i)(frame|index|file|image|interval|delta|dt|Δ|step|exposure|shutter)"
#: How a heading may spell out the form of a clock, and the seconds in its last part.
_CLOCK_FORMS = {"hh:mm:ss": 1, "h:mm:ss": 1, "hh:mm": 60, "h:mm": 60, "mm:ss": 1, "m:ss": 1, "min:s": 1}
#: A spreadsheet counts days from 1900, which gives these for 1995 and 2064.
SERIAL_DATES, YEAR = (35_000, 60_000), 366

_CLOCK = (
    r"(?P<first>\d+)[-:.h](?P<second>[0-5]\d)(?:[-:.m](?P<third>[0-5]\d))?(?:[.,](?P<fraction>\d+))?s?"
    r"\s*(?:(?P<half>[ap])\.?m\.?)?"
)
_YEAR_FIRST = r"(?P<year>\d{4})[-/.:]?(?P<one>\d\d?)[-/.:]?(?P<other>\d\d?)"
_YEAR_LAST = r"(?P<one>\d\d?)(?P<mark>[-/.])(?P<other>\d\d?)(?P=mark)(?P<year>\d{4})"
_AFTER_DATE = r"(?:[T_,\s]+(?P<clock>.+?)\s*(?:Z|UTC|(?P<zone>[-+]\d\d:\d\d|[-+]\d{4}|\+\d\d))?)?"


def _heading_scale(heading: str) -> float | None:
    """The seconds in a number under a heading; None for a heading that is not one of times."""
    name, unit = units.split_unit(heading)
    if re.match(_OTHER_HEADING, name) or heading[:1].isdigit():
        return None
    if re.fullmatch(_TIME_HEADING, name) and (not unit or unit.lower() in _CLOCK_FORMS):
        return 1.0
    if re.fullmatch(_DATE_HEADING, heading) or heading.lower() in _CLOCK_FORMS:
        return 1.0
    return units.factor(unit or heading.strip("[]()"), "s")


def _is_header(cells: list[str]) -> bool:
    return any(map(_heading_scale, cells)) and not any(cell[:1].isdigit() for cell in cells)


def _layout(path: Path) -> Layout:
    layout = table_layout.find_layout(path, _is_header)
    if layout:
        return layout
    lines, sheet = table_layout.tops(path)[0]
    pairs = [re.fullmatch(r"(\d+),\d+", line.strip()) for line in lines if line.strip()]
    counts = [int(pair[1]) for pair in pairs if pair]
    if len(counts) == len(pairs) > 2 and (np.diff(counts) == 1).all():
        raise InputError(
            f"{path}: {lines[1]} may be one number or two. Add a header, such as time (s) or frame,time (s)."
        )
    # A heading that is not understood then passes for a row of units, and is refused as that.
    return table_layout.layout_below(path, lines, 0, ["time"], "\t", sheet)


def _in_table(path: Path) -> tuple[list[str], str]:
    """The entries of the column of times, and its heading."""
    layout = _layout(path)
    found = [name for name in layout.names if _heading_scale(name)]
    dates = [name for name in found if re.fullmatch(_DATE_HEADING, name)]
    found = [name for name in found if name not in dates] or dates
    found = [name for name in found if re.fullmatch(_TIME_HEADING, units.split_unit(name)[0])] or found
    if len(found) > 1:
        raise InputError(f"{path} has times in both {found[0]} and {found[1]}. Keep one of them.")
    (heading,) = found
    rows = tables.read_rows(layout)
    if rows[heading].isna().any():
        raise InputError(f"{path} has a row with no {heading}. Give a time for each frame.")
    entries = rows[heading].astype(str).str.rstrip(",; ")
    if dates and heading not in dates and entries.str.contains(":").all():
        entries = rows[dates[0]].astype(str) + " " + entries
    if unit := layout.units[layout.names.index(heading)]:
        if not _heading_scale(unit):
            raise InputError(
                f"{path}: the heading {unit!r} is not understood. Write it as time (s) or time (min)."
            )
        heading = unit
    return entries.tolist(), heading


def _duration(entry: str, scale: float) -> float | None:
    """`90`, which is in the heading's unit, `1.5 min` or `1h30min`."""
    entry = entry.replace(",", ".")
    if re.fullmatch(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", entry):
        return float(entry) * scale
    try:
        return seconds(entry)
    except InputError:
        only_durations = not names.DURATION.sub("", entry.lower()).strip()
        return names.duration_in(entry) if only_durations else None


def _clock(entry: str, last_part: int | None) -> float | None:
    """Seconds since midnight. `last_part` is the seconds in the 30 of `12:30`, where that is known."""
    clock = re.fullmatch(_CLOCK, entry, re.IGNORECASE)
    if not clock:
        return None
    first, second = int(clock["first"]), int(clock["second"])
    fraction = float(f"0.{clock['fraction'] or 0}")
    if clock["half"]:
        if not 1 <= first <= 12:
            return None
        first = first % 12 + (12 if clock["half"].lower() == "p" else 0)
        last_part = 60
    if clock["third"]:
        return 3600 * first + 60 * second + int(clock["third"]) + fraction
    return (60 * first + second + fraction) * last_part if last_part else None


def _moment(entry: str, day_first: bool) -> float | None:
    """Seconds since 1970 of a date, perhaps with a time. `day_first` is for a date whose year is last."""
    year_first = re.fullmatch(_YEAR_FIRST + _AFTER_DATE, entry)
    date = year_first or re.fullmatch(_YEAR_LAST + _AFTER_DATE, entry)
    if not date:
        return None
    month, day = int(date["one"]), int(date["other"])
    if not year_first and (day_first or date["mark"] == "."):  # nobody puts the month first between points
        month, day = day, month
    without_colons = re.sub(r"^(\d\d)(\d\d)(\d\d)\b", r"\1:\2:\3", date["clock"] or "00:00")
    clock = _clock(without_colons, last_part=60)
    try:
        midnight = datetime.datetime.fromisoformat(
            f"{date['year']}-{month:02}-{day:02}T00:00{date['zone'] or 'Z'}"
        )
    except ValueError:
        return None
    return None if clock is None else midnight.timestamp() + clock


def _as_seconds(entries: list[str], heading: str, name: str) -> np.ndarray:
    """Clock times and dates count from the first."""
    scale = _heading_scale(heading) or 1.0
    last_part = _CLOCK_FORMS.get((units.split_unit(heading)[1] or heading).lower())
    durations = [_duration(entry, scale) for entry in entries]
    if None not in durations:
        times = np.array(durations)
        has_unit = units.factor(units.split_unit(heading)[1] or heading, "s") or entries[0][-1].isalpha()
        like_dates = SERIAL_DATES[0] < times[0] < SERIAL_DATES[1] and np.ptp(times) < YEAR
        if like_dates and not has_unit:
            raise InputError(
                f"{name}: {entries[0]} may be seconds, or a spreadsheet's date in days. "
                "Head the column time (s) or time (days)."
            )
        return times
    names.check_short_dates(entries)
    clocks = [_clock(entry, last_part) for entry in entries]
    if None not in clocks:
        times = names.past_midnight(np.array(clocks))
        return times - times[0]
    by_order = [[_moment(entry, day_first) for entry in entries] for day_first in (True, False)]
    readings = [np.array(moments) - moments[0] for moments in by_order if None not in moments]
    if readings and not np.allclose(readings[0], readings[-1], rtol=0):
        raise InputError(
            f"{name}: the date in {entries[-1]!r} can be read in two ways. "
            "Write the dates with the year first, as in 2024-05-01."
        )
    if readings:
        return readings[0]

    likeliest = min((durations, clocks, *by_order), key=lambda values: values.count(None))
    odd = entries[likeliest.index(None)]
    if re.fullmatch(r"\d+:\d\d([.,]\d+)?", odd):
        raise InputError(
            f"{name}: {odd} may be hours and minutes, or minutes and seconds. Write all three, as in 0:12:30."
        )
    raise InputError(f"{name}: {odd!r} is not a time. Write all alike, as 90, 1.5min or 12:00:30.")


def listed_times(given: str, count: int) -> np.ndarray:
    """Seconds for each of `count` frames, from a list with commas or from the file that `given` names."""
    if os.path.isfile(given):  # noqa: PTH113 (a long list is no error)
        name = given
        entries, heading = _in_table(Path(given))
    elif re.fullmatch(r"\s*[\d.][^/\\]*", given) and not re.search(r"\.[a-z]+$", given):
        name, heading = "--times", "time"
        entries = [entry.strip() for entry in given.split(",")]
    else:
        raise InputError(f"--times is {given!r}. Give names, camera, a list such as 0,30s,2min, or a file.")
    times = _as_seconds(entries, heading, name)
    if len(times) != count:
        raise InputError(
            f"{name} has {len(times)} times, and there are {count} frames. Give one for each frame."
        )
    return times

"""Reading a bubbles table: a row per bubble and frame, as this tool or another one wrote it."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bubbletool import table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS
from bubbletool.foam.table import handmade, header
from bubbletool.foam.table.columns import (
    Unit,
    empty_frames,
    in_order,
    require_times,
    source_name,
    verdict_in_columns,
    with_empty_frames,
    with_units,
)
from bubbletool.foam.table.joined import with_separate_tracks
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.roles import check_named, columns_by_role, values_by_role
from bubbletool.foam.table.timeline import INSTANT, duration_text
from bubbletool.outputs import PathLike
from bubbletool.settings import flag, resolve
from bubbletool.table_layout import Layout
from bubbletool.verdict import Verdict

log = logging.getLogger(__name__)

Source: TypeAlias = PathLike | pd.DataFrame

#: Why an option does not apply to a table.
NEEDLESS = {
    "pixel_size": "no length is in pixels. Leave it out",
    "length_unit": "the columns name another unit. Leave it out",
    "interval": "there are times already, which differ. Leave it out, or if they count frames, "
    "give their column with --column frame=NAME",
}
#: Share of the span by which a table's own times may differ from `--interval`, as a camera's do.
CLOCK_TOLERANCE = 0.01
#: The radius of a round bubble, from each size but the area.
RADIUS_FROM = {
    "diameter": lambda diameter: diameter / 2,
    "radius": lambda radius: radius,
    "perimeter": lambda perimeter: perimeter / (2 * np.pi),
    "volume": lambda volume: np.cbrt(3 * volume / (4 * np.pi)),
}
#: A table of fields may have areas, and one of bubbles velocities. Only the latter has these.
ONLY_OF_BUBBLES = ("track", "perimeter", "diameter", "sides")


def holds_bubbles(path: Path, named: bool = False) -> bool:
    """Whether a file is a table of bubbles, to read or to say why not, rather than one of fields.

    Any table is, if the user has `named` a column of it.
    """
    from bubbletool.flow.readers.names import USUAL, matching

    if path.suffix.lower() not in tables.SUFFIXES:
        return False
    if named:
        return True
    cells = table_layout.column_names(path, header.is_sizes_header)
    if cells and header.candidates(cells).keys() & ONLY_OF_BUBBLES:
        return True
    if not cells:
        try:
            top = table_layout.first_values(path, fewest_numbers=1, rows=table_layout.TOP_LINES)
        except InputError:  # it may be no table at all, but Tecplot's blocks of numbers
            return False
        if not top:
            return False
        layout, cells = top
        too_narrow_for_fields = len(layout.names) < 3
        if not too_narrow_for_fields and not any(map(header.may_be_a_size, cells)):
            return False
    return not any(matching(cells, USUAL[name]) for name in FIELDS)


def read_bubbles(source: Source, *, until: float | None = None, **options: Any) -> pd.DataFrame:
    """A table with the standard columns, in order of frame and track, in mm if possible and else in pixels.

    `options` are the fields of `TableOptions`. Tracks, sides, rim contact and area or perimeter are
    estimated where the table lacks them. There is no `time_s` unless the table or `interval` gives times.
    Columns that have no role are left out, and so are rows after the time `until` (s), before anything is
    estimated. So are the frames that `extract` doubted, unless `despite_verdict`.
    """
    (table,) = read_tables([source], estimate=False, **options)
    return _with_estimates(table if until is None else _seen_until(table, until))


def read_tables(sources: Sequence[Source], *, estimate: bool = True, **options: Any) -> list[pd.DataFrame]:
    """The tables of one command, as `read_bubbles` gives them. Each option must apply to one at least.

    Without `estimate`, a table has `frame`, its area and only those other columns that its source has, so
    that sizes without positions are enough.
    """
    settings = resolve(TableOptions, options)
    chosen = header.chosen_names(settings.column)
    unused = {name for name in NEEDLESS if getattr(settings, name) != getattr(TableOptions, name)}
    found = [_read(source, settings, chosen, unused) for source in sources]
    if unused:
        names, option = " and ".join(map(source_name, sources)), min(unused)
        raise InputError(f"{flag(option)} does not apply to {names}: {NEEDLESS[option]}.")
    if not estimate:
        return found
    return [_with_estimates(table) for table in found]


def _with_estimates(table: pd.DataFrame) -> pd.DataFrame:
    from bubbletool.foam.table.estimates import completed

    whole = completed(table)
    whole.attrs = table.attrs
    return whole


def _layout(path: Path, chosen: dict[str, str]) -> tuple[Layout, dict[str, str]]:
    """Also `chosen`, with names for the columns that it gives by their numbers."""
    by_number = any(name.isdecimal() for name in chosen.values())
    is_header = functools.partial(header.is_sizes_header, chosen=chosen)
    layout = None if by_number else table_layout.find_layout(path, is_header)
    if layout:
        return layout, chosen
    top = table_layout.first_values(path, fewest_numbers=1)
    if not top:
        raise InputError(
            f"{path} has no column of area, diameter, radius, volume or perimeter. Export one, or name it "
            "as in --column area=Size."
        )
    layout, cells = top
    numbers = [str(place + 1) for place in range(len(layout.names))]
    if not cells and not by_number:
        raise InputError(
            f"{path} has no header. Give the number of the column that holds the size, and its unit, "
            f"as in --column diameter={numbers[-1]} --length-unit mm."
        )
    names = [cell or number for cell, number in zip(cells or numbers, numbers, strict=True)]
    name_of_number = dict(zip(numbers, names, strict=True))
    chosen = {
        role: name if name in names else name_of_number.get(name, name) for role, name in chosen.items()
    }
    check_named([cell for cell in cells or names if cell], chosen, str(path))
    return dataclasses.replace(layout, names=names), chosen


def _without_repeated_rows(table: pd.DataFrame, name: str) -> pd.DataFrame:
    if not {"x", "y"} <= set(table):
        return table
    hashes = pd.util.hash_pandas_object(table[["frame", "x", "y", "area"]], index=False)
    repeated = hashes.duplicated() & (table["area"] > 0)
    if not repeated.any():
        return table
    log.info("%s: %d rows repeat others, and count once.", name, repeated.sum())
    return table[~repeated]


def _read(source: Source, settings: TableOptions, chosen: dict[str, str], unused: set[str]) -> pd.DataFrame:
    """One table. The options that apply to it are taken out of `unused`."""
    name, layout = source_name(source), None
    if isinstance(source, pd.DataFrame):
        raw = source.reset_index(drop=True)
    else:
        layout, chosen = _layout(Path(source), chosen)
        raw = tables.read_rows(layout)
    raw, columns = columns_by_role(raw, layout, chosen, name)
    raw = handmade.without_summaries(raw, columns, layout, name)
    columns = handmade.with_class_weights(raw, columns, chosen, layout, name)
    table = values_by_role(raw, columns, layout, name)
    has_labels = "label" in raw
    del raw  # so that a column's memory is freed when it is converted

    if has_labels and "verdict" not in table:
        _drop_numbers_for_times(table)
    unit = _convert_units(table, columns, settings, name, unused)
    _add_area(table, name)
    has_frames = "frame" in table or "time" in table
    _add_times(table, settings.interval, name, unused, ours=has_labels or "verdict" in table)
    table = _without_repeated_rows(table, name)
    if not has_frames:
        handmade.check_one_frame(table, name)
    if not table["frame"].is_monotonic_increasing:
        table = table.sort_values("frame", kind="stable")
    table = with_separate_tracks(table, name)
    table.attrs = {"source": name}
    verdict = verdict_in_columns(table)
    if not settings.despite_verdict:
        table = _without_doubted_frames(table, verdict, name)
    table = with_units(in_order(table).reset_index(drop=True), unit)
    table.attrs = {"source": name, "verdict": verdict.stored()}
    return table


def _drop_numbers_for_times(table: pd.DataFrame) -> None:
    """Where it had no times, the first release wrote the frames' numbers in their place.

    Its tables have labels and no verdict.
    """
    if {"frame", "time"} <= set(table) and (table["time"] == table["frame"]).all():
        del table["time"]


def _without_doubted_frames(table: pd.DataFrame, verdict: Verdict, name: str) -> pd.DataFrame:
    verdict.refuse_if_unusable(name)
    if verdict.sound:
        return table
    log.warning(
        "%s: left out %d of %d frames, which extract doubts. %s",
        name,
        len(verdict.doubted_frames),
        verdict.frame_count,
        verdict.reasons,
    )
    kept = table[~table["frame"].isin(verdict.doubted_frames)]
    return with_empty_frames(kept, empty_frames(table), failed=verdict.doubted_frames)


def _seen_until(table: pd.DataFrame, until: float) -> pd.DataFrame:
    """A time past the last frame is that frame's for as long as no next one was due."""
    times, name = require_times(table)["time_s"].unique(), source_name(table)
    if until < times[0] - INSTANT:
        raise InputError(
            f"{name} starts at {duration_text(times[0])}, after --seen-until. Give a later time."
        )
    last_step = times[-1] - times[-2] if len(times) > 1 else 0.0
    if until > times[-1] + max(last_step - INSTANT, INSTANT):
        raise InputError(
            f"{name} ends at {duration_text(times[-1])}, before --seen-until {duration_text(until)}. "
            "Give an earlier time, or leave it out to forecast from the last frame."
        )
    return table[table["time_s"] <= until + INSTANT]


def _scales(
    table: pd.DataFrame, columns: dict[str, header.Column], details: set[str], length_unit: str, name: str
) -> dict[str, tuple[float, str]]:
    """`header.scale` of each role that has a unit. A column that can be spared is dropped if it has none."""
    scales = {}
    for role in table.columns.intersection(list(header.UNITS)):
        is_length = header.power(role) > 0
        unit = columns[role].unit or (length_unit if is_length else "s")
        # TrackMate gives the time of an uncalibrated stack in frames.
        counts_frames = role == "time" and "frame" in table and "frame" in unit
        if found := header.scale(role, unit):
            scales[role] = found
        elif role in details or counts_frames:
            del table[role]
        else:
            wanted = "px, um, mm, cm or m" if is_length else "ms, s, min or h"
            raise InputError(f"{name}: the unit of {columns[role].name} is unknown. Use {wanted}.")
    return scales


def _convert_units(
    table: pd.DataFrame,
    columns: dict[str, header.Column],
    settings: TableOptions,
    name: str,
    unused: set[str],
) -> Unit:
    """Bring the table to mm if that is possible, and else to pixels; and to seconds."""
    details = {*header.DETAILS, "diameter", "radius"} - {header.size_role(table)}
    scales = _scales(table, columns, details, settings.length_unit, name)
    lengths = {role: unit for role, (_, unit) in scales.items() if header.power(role) and role not in details}
    in_pixels = set(lengths.values()) == {"px"} and not settings.pixel_size
    stated_units = {columns[role].unit for role in lengths}
    if in_pixels and None in stated_units:
        log.info("%s names no unit, so lengths are in pixels. See --pixel-size and --length-unit.", name)
    if "px" in lengths.values():
        unused.discard("pixel_size")
    if {None, settings.length_unit} & stated_units:
        unused.discard("length_unit")

    to_result = {"px": 1.0} if in_pixels else {"mm": 1.0, "px": settings.pixel_size}
    for role, (ratio, unit) in scales.items():
        power = header.power(role)
        length_scale = to_result.get(unit) if power else 1.0
        if length_scale:
            multiple = ratio * length_scale**power
            if multiple != 1:
                table[role] = table[role] * multiple
        elif role in details:
            del table[role]
        else:
            raise InputError(
                f"{name}: {columns[role].name} has pixels or no unit, unlike other columns. "
                "Give --pixel-size or --length-unit."
            )
    return "px" if in_pixels else "mm"


def _add_area(table: pd.DataFrame, name: str) -> None:
    size = header.size_role(table)
    if size != "area":
        table["area"] = np.pi * RADIUS_FROM[size](table[size]) ** 2
        log.info("%s has no areas, so they are those of round bubbles of its %s.", name, size)
    foreign = [role for role, beside in header.ONLY_BESIDE.items() if beside not in table]
    for role in table.columns.intersection(["radius", *foreign]):
        del table[role]


def _add_times(table: pd.DataFrame, interval: float | None, name: str, unused: set[str], ours: bool) -> None:
    """Frames from times, or times from frames. In tables of `ours`, time starts at frame 0."""
    if "frame" not in table:
        table["frame"] = table["time"].rank(method="dense") - 1 if "time" in table else 0
    table["frame"] = table["frame"].astype(int)
    if "time" not in table:
        if interval or table["frame"].nunique() == 1:
            first_frame = 0 if ours else table["frame"].min()
            table["time"] = (table["frame"] - first_frame) * (interval or 0.0)
        unused.discard("interval")
        return
    times = table.groupby("frame")["time"].agg(["min", "max"])
    wrong = (times["min"] != times["max"]) | (times["min"].diff() <= 0)
    if wrong.any():
        raise InputError(
            f"{name}: frame {wrong.idxmax()} has several times, or is no later than the one before. "
            "Keep one experiment in a file."
        )
    if interval and np.isclose(np.ptp(times["min"]), np.ptp(times.index) * interval, CLOCK_TOLERANCE, 0):
        unused.discard("interval")

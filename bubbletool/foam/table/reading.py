"""Reading a bubbles table: a row per bubble and frame, as this tool or another one wrote it."""

import functools
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.foam.table import header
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
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.roles import columns_by_role, values_by_role
from bubbletool.foam.table.timeline import INSTANT, duration_text
from bubbletool.outputs import PathLike
from bubbletool.settings import flag, resolve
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


def _read(source: Source, settings: TableOptions, chosen: dict[str, str], unused: set[str]) -> pd.DataFrame:
    """One table. The options that apply to it are taken out of `unused`."""
    name, layout = source_name(source), None
    if isinstance(source, pd.DataFrame):
        raw = source.reset_index(drop=True)
    else:
        wanted = functools.partial(header.is_sizes_header, chosen=chosen)
        layout = tables.find_layout(Path(source), wanted)
        raw = tables.read_table(Path(source), wanted) if layout else pd.DataFrame()
    raw, columns = columns_by_role(raw, layout, chosen, name)
    table, ours = values_by_role(raw, columns, layout, name), "label" in raw or "verdict" in columns
    del raw  # so that a column's memory is freed when it is converted
    unit = _convert_units(table, columns, settings, name, unused)
    _add_area(table, name)
    _add_times(table, settings.interval, name, unused, ours)
    if {"x", "y"} <= set(table):
        repeated = pd.util.hash_pandas_object(
            table[["frame", "x", "y", "area"]], index=False
        ).duplicated() & (table["area"] > 0)
        if repeated.any():
            log.info("%s: %d rows repeat others, and count once.", name, repeated.sum())
            table = table[~repeated]
    if not table["frame"].is_monotonic_increasing:
        table = table.sort_values("frame", kind="stable")
    table.attrs = {"source": name}
    verdict = verdict_in_columns(table)
    if not settings.despite_verdict:
        table = _without_doubted_frames(table, verdict, name)
    table = with_units(in_order(table).reset_index(drop=True), unit)
    table.attrs = {"source": name, "verdict": verdict.stored()}
    return table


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
    if until > times[-1] + max(np.diff(times[-2:]).sum() - INSTANT, INSTANT):
        raise InputError(
            f"{name} ends at {duration_text(times[-1])}, before --seen-until {duration_text(until)}. "
            "Give an earlier time, or leave it out to forecast from the last frame."
        )
    return table[table["time_s"] <= until + INSTANT]


def _convert_units(
    table: pd.DataFrame,
    columns: dict[str, header.Column],
    settings: TableOptions,
    name: str,
    unused: set[str],
) -> Unit:
    size = header.size_role(table)
    details = {*header.DETAILS, "diameter", "radius"} - {size}
    scales = {
        role: header.scale(role, columns[role].unit or (settings.length_unit if header.power(role) else "s"))
        for role in table
        if role in header.UNITS
    }
    for role in [role for role in scales if scales[role] is None]:
        # TrackMate gives the time of an uncalibrated stack in frames.
        if role not in details and not (
            role == "time" and "frame" in table and "frame" in str(columns[role].unit)
        ):
            wanted = "px, um, mm, cm or m" if header.power(role) else "ms, s, min or h"
            raise InputError(f"{name}: the unit of {columns[role].name} is unknown. Use {wanted}.")
        del table[role]
    known = {role: found for role, found in scales.items() if found}
    lengths = {role: unit for role, (_, unit) in known.items() if header.power(role) and role not in details}
    in_pixels = set(lengths.values()) == {"px"} and not settings.pixel_size
    stated = {columns[role].unit for role in lengths}
    if in_pixels and None in stated:
        log.info("%s names no unit, so lengths are in pixels. See --pixel-size and --length-unit.", name)
    if "px" in lengths.values():
        unused.discard("pixel_size")
    if {None, settings.length_unit} & stated:
        unused.discard("length_unit")
    to_result = {"px": 1.0} if in_pixels else {"mm": 1.0, "px": settings.pixel_size}
    for role, (ratio, unit) in known.items():
        if step := to_result.get(unit) if header.power(role) else 1.0:
            if (multiple := ratio * step ** header.power(role)) != 1:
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
        values = table[size]
        radius = {"diameter": values / 2, "radius": values, "perimeter": values / (2 * np.pi)}
        table["area"] = np.pi * radius.get(size, np.cbrt(values * 3 / (4 * np.pi))) ** 2
        log.info("%s has no areas, so they are those of round bubbles of its %s.", name, size)
    foreign = [role for role, beside in header.ONLY_BESIDE.items() if beside not in table]
    for role in table.columns.intersection(["radius", *foreign]):
        del table[role]


def _add_times(table: pd.DataFrame, interval: float | None, name: str, unused: set[str], ours: bool) -> None:
    """Frames from times, or times from frames. In tables of `ours`, time starts at frame 0."""
    if "frame" not in table:
        table["frame"] = table["time"].rank(method="dense") - 1 if "time" in table else 0
    table["frame"] = table["frame"].astype(int)
    # Where it had no times, version 0.1.0 wrote the frames' numbers in their place.
    if "time" not in table or (ours and interval and (table["time"] == table["frame"]).all()):
        if interval or table["frame"].nunique() == 1:
            table["time"] = (table["frame"] - (0 if ours else table["frame"].min())) * (interval or 0.0)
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

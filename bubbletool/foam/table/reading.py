"""Reading a bubbles table: a row per bubble and frame, as this tool or another one wrote it."""

import functools
import logging
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.foam.table.columns import FIRST, Unit, frame_rows, source_name, with_units, without_units
from bubbletool.foam.table.header import is_bubbles_header
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.timeline import INSTANT, duration_text
from bubbletool.foam.table.tracking import link
from bubbletool.outputs import PathLike
from bubbletool.settings import SECONDS, resolve

log = logging.getLogger(__name__)

TRUTHS = {
    "true": True,
    "yes": True,
    "1": True,
    "1.0": True,
    "false": False,
    "no": False,
    "0": False,
    "0.0": False,
}


def read_bubbles(
    source: PathLike | pd.DataFrame, *, until: float | None = None, **options: Any
) -> pd.DataFrame:
    """A table with the standard columns, in order of time and track, in mm if possible and else in pixels.

    `options` are the fields of `TableOptions`. Tracks, sides, rim contact and area or perimeter are
    estimated where the table lacks them. Columns that have no role are left out, and so are rows after
    the time `until` (s), before anything is estimated.
    """
    settings, name = resolve(TableOptions, options), source_name(source)
    chosen = header.chosen_names(settings.column)
    layout = None
    if isinstance(source, pd.DataFrame):
        raw = source.reset_index(drop=True)
    else:
        wanted = functools.partial(is_bubbles_header, chosen=chosen)
        if (layout := tables.find_layout(Path(source), wanted)) is None:
            raise _not_bubbles(name)
        raw = tables.read_table(Path(source), wanted)
    columns = _columns(
        raw, dict(zip(layout.names, layout.units, strict=True)) if layout else {}, chosen, name
    )
    raw = raw.dropna(how="all", subset=[column.name for column in columns.values()])
    if raw.empty:
        raise InputError(f"{name} has a header and no bubbles. Check the export.")
    table = pd.DataFrame(
        {role: _values(raw[column.name], role, layout, name) for role, column in columns.items()}
    )
    unit = _convert_units(table, columns, settings, name)
    _complete_sizes(table, name)
    _complete_times(table, settings, name)
    if until is not None:
        if until < table["time"].min() - INSTANT:
            start = duration_text(table["time"].min())
            raise InputError(f"{name} starts at {start}, after --seen-until. Give a later time.")
        table = table[table["time"] <= until + INSTANT].copy()
    table = _complete_tracks(table, unit, name).sort_values(["frame", "track"], ignore_index=True)
    _complete_contacts(table, name)
    table = with_units(table[[*FIRST, *(role for role in table if role not in FIRST)]], unit)
    table.attrs["source"] = name
    return table


def _not_bubbles(name: str) -> InputError:
    return InputError(
        f"{name} has no columns x, y and area (or perimeter). Export those, or name them "
        "as in --column area=Size."
    )


def _columns(
    raw: pd.DataFrame, units: dict[str, str], chosen: dict[str, str], name: str
) -> dict[str, header.Column]:
    """One column, not empty, for each role that the table has. `units` are from a row under the header."""
    filled = [cell for cell in raw if raw.empty or np.any(raw[cell].notna())]
    found = header.candidates(filled, chosen)
    if missing := [role for role in chosen if role not in found]:
        raise InputError(
            f"{name} has no column {chosen[missing[0]]!r}. It has {', '.join(map(str, filled))}."
        )
    if not is_bubbles_header(filled, chosen):
        raise _not_bubbles(name)
    columns = {}
    for role, group in found.items():
        group = [column for column in group if column.unit not in ("px", None)] or group
        if len(group) > 1 or list(raw).count(group[0].name) > 1:
            raise InputError(
                f"{name} has two columns for {role}. Remove one, or choose with --column {role}=NAME."
            )
        columns[role] = group[0]
        if group[0].unit is None and units.get(group[0].name):
            columns[role] = header.Column(
                group[0].name, header.name_and_unit(f"{role} ({units[group[0].name]})")[1]
            )
    # Fiji writes both for a stack, and may count time in either.
    slices = header.candidates([cell for cell in filled if str(cell).lower() == "slice"])
    if slices and "frame" not in chosen and raw[columns["frame"].name].nunique() == 1:
        columns["frame"] = slices["frame"][0]
    if renamed := [f"{c.name} as {role}" for role, c in columns.items() if role not in str(c.name).lower()]:
        log.info("%s: took %s.", name, ", ".join(renamed))
    return columns


def _values(column: pd.Series, role: str, layout: tables.Layout | None, name: str) -> pd.Series:
    if role == "neighbours":
        return (
            column.astype("Int64" if column.dtype.kind == "f" else object)
            .astype("string")
            .fillna("")
            .astype(str)
        )
    if role in ("rim", "border"):
        values = column if column.dtype == bool else column.astype(str).str.strip().str.lower().map(TRUTHS)
        bad, wanted = values.isna(), "True or False"
    else:
        values = pd.to_numeric(column, errors="coerce").astype(float)
        if role == "track" and values.isna().all():  # names such as Track_7
            return pd.Series(pd.factorize(column, sort=True)[0] + 1.0, column.index).where(column.notna())
        if layout:
            values = column = tables.numbers(column, layout, str(column.name)).astype(float)
        needed = role in ("frame", "time", "x", "y", "area")
        bad, wanted = np.isinf(values) | (values.isna() & (needed | column.notna())), "a number"
        if role in (*header.SIZES, "sides"):
            bad, wanted = bad | (values < 0), "a number, 0 or more"
        if role in ("frame", "track"):
            bad, wanted = bad | (values % 1 > 0) | (values.abs() > 2**53), "a whole number"
    if bad.any():
        row = bad.idxmax()
        cell = "empty" if pd.isna(column[row]) else repr(str(column[row])[:40])
        raise InputError(
            f"{name}, row {row + 1} under the header: {column.name} is {cell}. It must be {wanted}."
        )
    return values.astype(bool) if role in ("rim", "border") else values


def _convert_units(
    table: pd.DataFrame, columns: dict[str, header.Column], settings: TableOptions, name: str
) -> Unit:
    lengths = {role: columns[role].unit for role in table if role in header.AREAS + header.LENGTHS}
    units = {role: unit or settings.length_unit for role, unit in lengths.items()}
    in_pixels = set(units.values()) == {"px"} and not settings.pixel_size
    if in_pixels and None in lengths.values():
        log.info("%s names no unit, so lengths are in pixels. See --pixel-size and --length-unit.", name)
    factors = {**header.MILLIMETRES, "px": 1.0 if in_pixels else settings.pixel_size}
    units.update({role: columns[role].unit or "s" for role in header.TIMES if role in table})
    for role, unit in units.items():
        factor = SECONDS.get(unit) if role in header.TIMES else factors.get(unit)
        if factor is None and unit == "px":
            raise InputError(
                f"{name}: {columns[role].name} has pixels or no unit, unlike other columns. "
                "Give --pixel-size or --length-unit."
            )
        if factor is None and role == "time" and "frame" in table:  # TrackMate's uncalibrated "(frame)"
            del table[role]
        elif factor is None:
            raise InputError(
                f"{name}: the unit of {columns[role].name} is unknown. Use px, um, mm, cm or m; s, min or h."
            )
        elif factor != 1:
            table[role] *= factor**2 if role in header.AREAS else factor
    return "px" if in_pixels else "mm"


def _complete_sizes(table: pd.DataFrame, name: str) -> None:
    if "area" not in table:
        size = next(role for role in ("radius", "diameter", "perimeter") if role in table)
        if table[size].isna().any():
            raise InputError(
                f"{name}: {size} is empty in data row {table[size].isna().argmax() + 1}. Fill or remove it."
            )
        table["area"] = (
            np.pi * (table[size] / {"radius": 1, "diameter": 2, "perimeter": 2 * np.pi}[size]) ** 2
        )
        log.info("%s has no areas, so they are those of circles of its %s.", name, size)
    circle = 2 * np.sqrt(np.pi * table["area"])
    table["perimeter"] = table["perimeter"].fillna(circle) if "perimeter" in table else circle
    # Without a border radius beside it, "circularity" is other tools' 4πA/P², not the C of the wet law.
    unused = ["radius", "diameter", *(["circularity"] if "border_radius" not in table else [])]
    for role in table.columns.intersection(unused):
        del table[role]


def _overlap(table: pd.DataFrame) -> bool:
    """Whether most bubbles have another's centre within half their radius, as when frames are mixed."""
    from scipy.spatial import KDTree

    position = table[["x", "y"]].to_numpy()
    return bool(
        (4 * np.pi * KDTree(position).query(position, k=2)[0][:, 1] ** 2 < table["area"]).mean() > 0.5
    )


def _complete_times(table: pd.DataFrame, settings: TableOptions, name: str) -> None:
    if "frame" not in table and "time" not in table and _overlap(table):
        raise InputError(
            f"{name} has bubbles on top of one another, and no column of frames or times. "
            "Export one (in Fiji, Stack position), or name it with --column frame=NAME."
        )
    if "frame" not in table:
        table["frame"] = table["time"].rank(method="dense") - 1 if "time" in table else 0
    table["frame"] = table["frame"].astype(int)
    if "time" not in table:
        if settings.interval is None and table["frame"].nunique() > 1:
            raise InputError(
                f"{name} has frames and no times. Give the time between frames, as in --interval 30s."
            )
        table["time"] = (table["frame"] - table["frame"].min()) * (settings.interval or 0.0)
    elif settings.interval is not None:
        log.info("%s has its own times, so --interval does not apply to it.", name)
    times = table.groupby("frame")["time"].agg(["min", "max"])
    wrong = (times["min"] != times["max"]) | (times["min"].diff() <= 0)
    if wrong.any():
        raise InputError(
            f"{name}: frame {wrong.idxmax()} has several times, or is no later than the one before. "
            "Keep one experiment in a file."
        )


def _complete_tracks(table: pd.DataFrame, unit: Unit, name: str) -> pd.DataFrame:
    if "track" not in table:
        log.info("%s has no tracks, so bubbles are linked by position and size.", name)
        table = table.drop(columns="neighbours", errors="ignore").sort_values(
            "frame", kind="stable", ignore_index=True
        )
        return without_units(link(with_units(table, unit)))
    loose = table["track"].isna()
    table.loc[loose, "track"] = table["track"].max() + 1 + np.arange(loose.sum())
    table["track"] = table["track"].astype(int)
    if (twice := table.duplicated(["frame", "track"])).any():
        frame, track = table.loc[twice.idxmax(), ["frame", "track"]]
        raise InputError(
            f"{name}: track {track} is twice in frame {frame}. "
            "Remove one row, or the track column to link afresh."
        )
    return table


def _complete_contacts(table: pd.DataFrame, name: str) -> None:
    if "sides" not in table or "rim" not in table or table["sides"].isna().any():
        from bubbletool.foam.table.power_diagram import contacts

        log.info("%s: missing sides and rim contact are estimated from positions and sizes.", name)
        position, area = table[["x", "y"]].to_numpy(), table["area"].to_numpy()
        sides, rim = np.zeros(len(table)), np.zeros(len(table), bool)
        for frame in frame_rows(table):
            rows = frame.start + np.flatnonzero(area[frame] > 0)
            found = contacts(position[rows], area[rows])
            sides[rows], rim[rows] = found.sides, found.rim
        table["sides"] = table["sides"].where(table["sides"].notna(), sides) if "sides" in table else sides
        table["rim"] = table.get("rim", rim)
    table["sides"] = table["sides"].round().astype(int)

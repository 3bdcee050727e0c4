"""What gives fields their meaning, in the formats that have no attributes: units, domain and verdict.

A .mat or .pvd file holds it as one JSON text. A table holds it in columns after the fields, so that it stays
with any choice of rows. Only the patches are too large for that: they are in the side file, whose digest the
table holds.
"""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import FORMAT_VERSION, domain_of, units_of, verdict_of
from bubbletool.provenance import check_format_version
from bubbletool.verdict import Doubt, Verdict

#: The attributes that hold the two ends of a period, and their columns in a table.
PERIODS = {
    "periodic_x": ("periodic_x_from", "periodic_x_to"),
    "periodic_y": ("periodic_y_from", "periodic_y_to"),
}
#: The attributes that are numbers. Each has a column of its name.
NUMBERS = ("axisymmetric", "photographed", "liquid_density", "gravity")
WORDS = ("nodes_are",)  #: and those that are text
#: A variable has no column for its unit where that is the same as this other's.
SAME_UNIT = {"y": "x", "v": "u", "w": "u", "vv": "uu", "uv": "uu"}
NUMBER_COLUMNS = (*NUMBERS, *PERIODS["periodic_x"], *PERIODS["periodic_y"])
UNIT_ENDING = "_unit"
VERDICT, REASON, PATCHES = "verdict", "verdict_reason", "patches_digest"
#: The cells of the column `verdict`. The last is followed by the names of the fields.
SOUND_ROW, FAILED_ROW, DOUBTED_TIME, FAILED_FOR = "ok", "failed", "doubted time", "failed for "


def record_of(fields: xr.Dataset) -> dict[str, Any]:
    """Of fields that have their `format_version` and `provenance`."""
    domain = domain_of(fields).attrs()
    others = [name for name in (*NUMBERS, *WORDS, "verdict") if name in fields.attrs and name not in domain]
    return {
        "format_version": fields.attrs["format_version"],
        "provenance": json.loads(fields.attrs["provenance"]),
        "units": units_of(fields),
        "domain": domain,
        "attributes": {name: np.asarray(fields.attrs[name]).tolist() for name in others},
    }


def attrs_in_record(record: Mapping[str, Any], path: Path) -> dict[str, Any]:
    check_format_version(record["format_version"], FORMAT_VERSION, path)
    return {"format_version": FORMAT_VERSION, **record.get("domain", {}), **record.get("attributes", {})}


def patches_digest(attrs: Mapping[Any, Any]) -> str:
    """It starts with a letter, so that no program takes it for a number."""
    return "h" + hashlib.sha256(attrs.get("patches", "").encode()).hexdigest()[:7]


def constant_columns(fields: xr.Dataset, names: list[str]) -> dict[str, str]:
    """The cell of each column that is the same in all rows, for a table of the variables `names`."""
    units = units_of(fields)
    units["t"] = units.pop("time", "")
    columns = {}
    for name in names:
        unit, leader = units.get(name), SAME_UNIT.get(name)
        if unit and not (leader in names and units.get(leader or "") == unit):
            columns[name + UNIT_ENDING] = unit
    for name in (*NUMBERS, *WORDS):
        if name in fields.attrs:
            columns[name] = str(fields.attrs[name])
    for period, ends in PERIODS.items():
        if period in fields.attrs:
            columns |= {name: str(end) for name, end in zip(ends, fields.attrs[period], strict=True)}
    if "patches" in fields.attrs:
        columns[PATCHES] = patches_digest(fields.attrs)
    return columns


def units_in_columns(columns: Mapping[str, Any]) -> dict[str, str]:
    stated = {name: cell for name, cell in columns.items() if name.endswith(UNIT_ENDING)}
    units = {name.removesuffix(UNIT_ENDING): str(cell).removesuffix(".0") for name, cell in stated.items()}
    return {name: units[leader] for name, leader in SAME_UNIT.items() if leader in units} | units


def attrs_in_columns(columns: Mapping[str, Any]) -> dict[str, Any]:
    attrs: dict[str, Any] = {"format_version": FORMAT_VERSION}
    attrs |= {name: str(columns[name]) for name in WORDS if name in columns}
    for name in columns.keys() & NUMBER_COLUMNS:
        attrs[name] = float(str(columns[name]).replace(",", "."))
    for period, (start, end) in PERIODS.items():
        if start in attrs:
            attrs[period] = [attrs.pop(start), attrs.pop(end)]
    return attrs


def verdict_cells(fields: xr.Dataset) -> tuple[list[str], str]:
    """The cell of the column `verdict` at each time, and the reasons. Sound fields have no such column."""
    verdict, time_count = verdict_of(fields), fields.sizes["time"]
    if verdict.sound:
        return [], ""
    texts = [text for doubt in verdict.doubts for text in (doubt.cause, doubt.remedy)]
    reasons = " ".join(" ".join(texts).split())
    if verdict.unusable or (verdict.doubted_frames and verdict.frame_count != time_count):
        return [FAILED_ROW] * time_count, reasons
    usual = FAILED_FOR + " ".join(verdict.doubted_fields) if verdict.doubted_fields else SOUND_ROW
    doubted = set(verdict.doubted_frames)
    return [DOUBTED_TIME if index in doubted else usual for index in range(time_count)], reasons


def verdict_in_cells(cells: list[set[str]], reasons: str) -> Verdict:
    """The inverse of `verdict_cells`, given the distinct cells at each time."""
    cause = reasons or "The table's column verdict says so."
    every = set().union(*cells)
    if FAILED_ROW in every:
        return Verdict((Doubt(cause),))
    lists = [cell.removeprefix(FAILED_FOR) for cell in sorted(every) if cell.startswith(FAILED_FOR)]
    fields = tuple(dict.fromkeys(" ".join(lists).split()))
    frames = tuple(index for index, found in enumerate(cells) if DOUBTED_TIME in found)
    doubts = []
    if fields:
        doubts.append(Doubt(cause, fields=fields))
    if frames:
        doubts.append(Doubt(cause, frames=frames))
    return Verdict(tuple(doubts), len(cells) if frames else 0)

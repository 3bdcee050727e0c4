"""The cells of a bubbles table as checked values: one column for each role."""

import logging

import numpy as np
import pandas as pd

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.foam.table.columns import SOUND

log = logging.getLogger(__name__)

TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0"), False),
}


def _without_repeats(raw: pd.DataFrame) -> pd.DataFrame:
    """trackpy writes `frame` twice, with the same values."""
    first = [list(raw).index(name) for name in raw]
    return raw.iloc[:, [k == j or not raw.iloc[:, k].equals(raw.iloc[:, j]) for k, j in enumerate(first)]]


def columns_by_role(
    raw: pd.DataFrame, layout: tables.Layout | None, chosen: dict[str, str], name: str
) -> tuple[pd.DataFrame, dict[str, header.Column]]:
    """The rows that are not empty, and one column, not empty, for each role that the table has."""
    raw = _without_repeats(raw)
    filled = [cell for cell in raw if raw.empty or np.any(raw[cell].notna())]
    found = header.candidates(filled, chosen)
    if filled and (missing := [role for role in chosen if role not in found]):
        raise InputError(
            f"{name} has no column {chosen[missing[0]]!r}. It has {', '.join(map(str, filled))}."
        )
    if found.keys().isdisjoint(header.SIZES):
        raise InputError(
            f"{name} has no column of area, diameter, radius, volume or perimeter. Export one, or name it "
            "as in --column area=Size."
        )
    units = dict(zip(layout.names, layout.units, strict=True)) if layout else {}
    columns = {}
    for role, group in found.items():
        group = [column for column in group if not (column.unit or "px").startswith(header.PIXELS)] or group
        column = group[0]
        if len(group) > 1 or list(raw).count(column.name) > 1:
            if role in header.DETAILS and role != header.size_role(found):
                continue
            advice = f", or choose with --column {role}=NAME" * (len({each.name for each in group}) > 1)
            raise InputError(f"{name} has two columns for {role}, which differ. Remove one{advice}.")
        if column.unit is None and units.get(column.name):  # from a row under the header
            column = header.Column(column.name, header.name_and_unit(f"{role} ({units[column.name]})")[1])
        columns[role] = column
    # Fiji writes both for a stack, and may count time in either.
    slices = header.candidates([cell for cell in filled if str(cell).lower() == "slice"])
    if slices and "frame" not in chosen and raw[columns["frame"].name].nunique() == 1:
        columns["frame"] = slices["frame"][0]
    if renamed := [f"{c.name} as {role}" for role, c in columns.items() if role not in str(c.name).lower()]:
        log.info("%s: took %s.", name, ", ".join(renamed))
    raw = raw.dropna(how="all", subset=[column.name for column in columns.values()])
    if raw.empty:
        raise InputError(f"{name} has a header and no bubbles. Check the export.")
    return raw, columns


def values_by_role(
    raw: pd.DataFrame, columns: dict[str, header.Column], layout: tables.Layout | None, name: str
) -> pd.DataFrame:
    """The columns under their roles' names, in the units of the source."""
    needed = ("frame", "time", "x", "y", header.size_role(columns))
    values = {}
    for role, column in columns.items():
        try:
            values[role] = _values(raw[column.name], role, role in needed, layout, name)
        except InputError:
            if role in needed or role not in header.DETAILS:
                raise
            log.warning("%s: left out %s, which does not read as a bubble's %s.", name, column.name, role)
    return pd.DataFrame(values, copy=layout is None)  # a caller's own table is never shared


def _values(column: pd.Series, role: str, needed: bool, layout: tables.Layout | None, name: str) -> pd.Series:
    if role in ("neighbours", "empty_frames", "failed_frames"):
        return (
            (column.astype("Int64") if column.dtype.kind == "f" else column)
            .astype("string")
            .fillna("")
            .astype(str)
        )
    if role == "verdict":
        causes = column.astype("string").fillna("").astype(str).str.strip()
        return causes.mask(causes.str.lower().isin(["", SOUND]), SOUND)
    if role in header.FLAGS:
        values = column if column.dtype == bool else column.astype(str).str.strip().str.lower().map(TRUTHS)
        bad, wanted = values.isna(), "True or False"
    else:
        values = pd.to_numeric(column, errors="coerce").astype(float)
        if role == "track" and values.isna().all():  # names such as Track_7
            return pd.Series(pd.factorize(column, sort=True)[0] + 1.0, column.index).where(column.notna())
        if layout:
            values = column = tables.numbers(column, layout, str(column.name)).astype(float)
        bad, wanted = np.isinf(values) | (values.isna() & (needed | column.notna())), "a number"
        if role in (*header.SIZES, "sides"):
            bad, wanted = bad | (values < 0), "a number, 0 or more"
        if role in ("frame", "track"):
            bad, wanted = bad | (values > np.floor(values)) | (values.abs() > 2**53), "a whole number"
    if bad.any():
        row = bad.idxmax()
        cell = "empty" if pd.isna(column[row]) else repr(str(column[row])[:40])
        raise InputError(
            f"{name}, row {row + 1} under the header: {column.name} is {cell}. It must be {wanted}."
        )
    return values.astype(bool) if role in header.FLAGS else values

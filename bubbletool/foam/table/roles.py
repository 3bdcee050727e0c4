"""The cells of a bubbles table as checked values: one column for each role."""

import logging
import shlex

import numpy as np
import pandas as pd

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.foam.table.columns import EMPTY_FRAMES, FAILED_FRAMES, SOUND
from bubbletool.foam.table.header import Column
from bubbletool.table_layout import Layout

log = logging.getLogger(__name__)

TRUTHS = {
    **dict.fromkeys(("true", "yes", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "0", "0.0"), False),
}
LISTS = ("neighbours", EMPTY_FRAMES, FAILED_FRAMES)  #: the roles whose cells are lists of numbers
LARGEST_WHOLE = 2**53  #: a float holds every whole number up to this


def _without_repeats(raw: pd.DataFrame) -> pd.DataFrame:
    """trackpy writes `frame` twice, with the same values."""
    names, kept = list(raw), []
    for place, name in enumerate(names):
        first = names.index(name)
        if place == first or not raw.iloc[:, place].equals(raw.iloc[:, first]):
            kept.append(place)
    return raw.iloc[:, kept]


def check_named(cells: list[str], chosen: dict[str, str], name: str) -> None:
    """Refuse a header that lacks a column which the user chose, or that names no size."""
    found = header.candidates(cells, chosen)
    listed = ", ".join(map(str, cells))
    for role, wanted in chosen.items():
        if role not in found and wanted != header.NONE:
            raise InputError(f"{name} has no column {wanted!r}. It has {listed}.")
    if found.keys().isdisjoint(header.SIZES):
        example = next(filter(header.may_be_a_size, cells), "NAME")
        raise InputError(
            f"{name} has no column of area, diameter, radius, volume or perimeter among {listed}. "
            f"Export one, or name it as in --column {shlex.quote(f'diameter={example}')}."
        )


def _preferred(group: list[Column]) -> list[Column]:
    """Of columns that bear one name, those in a unit of length before those in pixels or in none."""
    calibrated = [column for column in group if column.unit and not column.unit.startswith(header.PIXELS)]
    return calibrated or group


def columns_by_role(
    raw: pd.DataFrame, layout: Layout | None, chosen: dict[str, str], name: str
) -> tuple[pd.DataFrame, dict[str, Column]]:
    """The rows that are not empty, and one column, not empty, for each role that the table has."""
    raw = _without_repeats(raw)
    filled = [cell for cell in raw if raw.empty or np.any(raw[cell].notna())]
    check_named(filled, chosen, name)
    row_of_units = dict(zip(layout.names, layout.units, strict=True)) if layout else {}
    found = header.candidates(filled, chosen, row_of_units)
    columns = {}
    for role, group in found.items():
        group = _preferred(group)
        if len(group) == 1 and list(raw).count(group[0].name) == 1:
            columns[role] = group[0]
        elif role not in header.DETAILS or role == header.size_role(found):
            remedy = "Remove one"
            if len({column.name for column in group}) > 1:
                remedy += f", or choose with --column {role}=NAME"
            raise InputError(f"{name} has two columns for {role}, which differ. {remedy}.")
    # Fiji writes both Frame and Slice for a stack, and may count time in either.
    slices = [cell for cell in filled if str(cell).lower() == "slice"]
    if slices and "frame" not in chosen and raw[columns["frame"].name].nunique() == 1:
        columns["frame"] = Column(slices[0], None)
    raw = raw.dropna(how="all", subset=[column.name for column in columns.values()])
    if raw.empty:
        raise InputError(f"{name} has a header and no bubbles. Check the export.")
    return raw, columns


def values_by_role(
    raw: pd.DataFrame, columns: dict[str, Column], layout: Layout | None, name: str
) -> pd.DataFrame:
    """The columns under their roles' names, in the units of the source."""
    renamed = [f"{c.name} as {role}" for role, c in columns.items() if role not in str(c.name).lower()]
    if renamed:
        log.info("%s: took %s.", name, ", ".join(renamed))
    needed = ("frame", "time", "x", "y", header.size_role(columns), *header.WEIGHTS)
    values = {}
    for role, column in columns.items():
        try:
            values[role] = _values(raw[column.name], role, role in needed, layout, name)
        except InputError:
            if role in needed or role not in header.DETAILS:
                raise
            log.warning("%s: left out %s, which does not read as a bubble's %s.", name, column.name, role)
    return pd.DataFrame(values, copy=layout is None)  # a caller's own table is never shared


def _texts(column: pd.Series) -> pd.Series:
    return column.astype("string").fillna("").astype(str)


def _refuse(bad: pd.Series, column: pd.Series, wanted: str, name: str) -> None:
    if bad.any():
        row = bad.idxmax()
        cell = "empty" if pd.isna(column[row]) else repr(str(column[row])[:40])
        raise InputError(
            f"{name}, row {row + 1} under the header: {column.name} is {cell}. It must be {wanted}."
        )


def _values(column: pd.Series, role: str, needed: bool, layout: Layout | None, name: str) -> pd.Series:
    if role in LISTS:
        # A column of single numbers and blanks has been parsed as floats.
        return _texts(column.astype("Int64") if column.dtype.kind == "f" else column)
    if role == "verdict":
        causes = _texts(column).str.strip()
        return causes.mask(causes.str.lower().isin(["", SOUND]), SOUND)
    if role in header.FLAGS:
        flags = column if column.dtype == bool else column.astype(str).str.strip().str.lower().map(TRUTHS)
        _refuse(flags.isna(), column, "True or False", name)
        return flags.astype(bool)
    return _numbers(column, role, needed, layout, name)


def _numbers(column: pd.Series, role: str, needed: bool, layout: Layout | None, name: str) -> pd.Series:
    if role in header.SHARES and column.dtype.kind == "O":
        column = column.str.rstrip(" %")
    values = pd.to_numeric(column, errors="coerce").astype(float)
    if role == "track" and values.isna().all():  # names such as Track_7
        numbers, _ = pd.factorize(column, sort=True)
        return pd.Series(numbers + 1.0, column.index).where(column.notna())
    if layout:
        column = tables.numbers(column, layout, str(column.name)).astype(float)
        values = column
    lacking = values.isna() if needed else values.isna() & column.notna()
    bad, wanted = np.isinf(values) | lacking, "a number"
    if role in (*header.SIZES, *header.WEIGHTS, "sides"):
        bad, wanted = bad | (values < 0), "a number, 0 or more"
    if role in ("frame", "track"):
        bad, wanted = bad | (values > np.floor(values)) | (values.abs() > LARGEST_WHOLE), "a whole number"
    _refuse(bad, column, wanted, name)
    return values

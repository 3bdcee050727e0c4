"""The bubbles table's columns, with and without their units, and writing it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from bubbletool.foam.table import header
from bubbletool.outputs import PathLike, whole_file

Unit = Literal["mm", "px"]
FIRST = ("frame", "time", "track", "x", "y", "area", "perimeter", "sides", "rim")


def length_unit(table: pd.DataFrame) -> Unit:
    return "mm" if "x_mm" in table else "px"


def _column_name(role: str, unit: str) -> str:
    if role in header.TIMES:
        return f"{role}_s"
    return f"{role}_{unit}2" if role in header.AREAS else f"{role}_{unit}" if role in header.LENGTHS else role


def without_units(table: pd.DataFrame) -> pd.DataFrame:
    """The table with `x` for `x_mm`, `time` for `time_s` and so on."""
    return table.rename(columns={_column_name(role, length_unit(table)): role for role in header.NAMES})


def with_units(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The inverse of `without_units`."""
    return table.rename(columns={role: _column_name(role, unit) for role in header.NAMES})


def frame_rows(table: pd.DataFrame) -> Iterator[slice]:
    """The rows of each frame of a table that is in order of frames."""
    edges = [0, *(np.flatnonzero(np.diff(table["frame"].to_numpy())) + 1), len(table)]
    return map(slice, edges[:-1], edges[1:])


def source_name(source: PathLike | pd.DataFrame) -> str:
    """What messages call a table."""
    return source.attrs.get("source", "The table") if isinstance(source, pd.DataFrame) else str(source)


def write_bubbles(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, whole or not at all. Times keep every digit and other numbers seven."""
    times = {name: table[name].map("{:.15g}".format) for name in ("time_s", "seen_time_s") if name in table}
    with whole_file(path) as draft:
        table.assign(**times).to_csv(draft, index=False, float_format="%.7g")

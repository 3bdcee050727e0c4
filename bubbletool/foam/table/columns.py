"""The bubbles table's columns, with and without their units, and writing it."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.outputs import PathLike, whole_file

Unit = Literal["mm", "px"]
FIRST: tuple[str, ...] = ("frame", "time", "track", "x", "y", "area", "perimeter", "sides", "rim")
#: The `verdict` of a frame that gave `extract` no cause for doubt. That of any other frame is the cause.
SOUND = "ok"


def length_unit(table: pd.DataFrame) -> Unit:
    return "mm" if "x_mm" in table or "area_mm2" in table else "px"


def _column_names(unit: str) -> dict[str, str]:
    return {role: f"{role}_{pattern.format(unit)}" for role, pattern in header.UNITS.items()}


def without_units(table: pd.DataFrame) -> pd.DataFrame:
    """The table with `x` for `x_mm`, `time` for `time_s` and so on."""
    return table.rename(columns={name: role for role, name in _column_names(length_unit(table)).items()})


def with_units(table: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The inverse of `without_units`."""
    return table.rename(columns=_column_names(unit))


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """A table without units, with those of `FIRST` that it has before its other columns."""
    return table[[*(role for role in FIRST if role in table), *(role for role in table if role not in FIRST)]]


def frame_rows(table: pd.DataFrame) -> Iterator[slice]:
    """The rows of each frame of a table that is in order of frames."""
    edges = [0, *(np.flatnonzero(np.diff(table["frame"].to_numpy())) + 1), len(table)]
    return map(slice, edges[:-1], edges[1:])


def source_name(source: PathLike | pd.DataFrame) -> str:
    """What messages call a table."""
    return source.attrs.get("source", "The table") if isinstance(source, pd.DataFrame) else str(source)


def require_times(table: pd.DataFrame) -> pd.DataFrame:
    """The table itself, with or without units, if it has times. Whatever needs a rate calls this."""
    if "time" not in table and "time_s" not in table:
        raise InputError(
            f"{source_name(table)} has frames and no times. "
            "Give the time between frames, as in --interval 30s."
        )
    return table


def write_bubbles(table: pd.DataFrame, path: PathLike) -> None:
    """Write CSV, whole or not at all. Times keep every digit and other numbers seven."""
    times = {name: table[name].map("{:.15g}".format) for name in ("time_s", "seen_time_s") if name in table}
    with whole_file(path) as draft:
        table.assign(**times).to_csv(draft, index=False, float_format="%.7g")

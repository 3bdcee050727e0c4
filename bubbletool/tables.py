"""Tables as programs and people save them, for the fields table and the bubbles table alike.

`table_layout` finds the table, and PyArrow parses it here, a block of lines at a time.
"""

import functools
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from bubbletool.errors import InputError
from bubbletool.runtime import cpu_allowance
from bubbletool.table_layout import (
    COMMENT,
    MISSING,
    TEXT_SUFFIXES,
    WORKBOOK_SUFFIXES,
    IsHeader,
    Layout,
    column_names,
    filled,
    find_layout,
    grouped,
    is_blank,
    split,
)
from bubbletool.threads import bounded_map

__all__ = ["SUFFIXES", "IsHeader", "Layout", "chunks", "column_names", "find_layout", "numbers", "read_table"]

SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES
BLOCK_BYTES = 2**21
MAX_THREADS = 4
MARK = chr(ord(" ") - 1)  #: ASCII's unit separator, between cells that have been told apart here


class _UnevenRow(Exception):
    """Its arguments are the row's number in its block, and its fault."""


def _as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is empty or is no number."""
    group = "," if decimal == "." else "."
    text = column.astype(str).str.strip().str.replace("−", "-").str.replace("[\u00a0\u202f']", "", regex=True)
    text = text.str.replace(r"^([-+\d.]+)[dD]([-+]?\d+)$", r"\1e\2", regex=True)  # Fortran's exponent
    marked = text[text.str.contains(group, regex=False, na=False)]
    if marked.str.fullmatch(grouped(group)).all():
        text = text.str.replace(group, "")
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce")


def _is_empty(column: pd.Series) -> pd.Series:
    return column.isna() | column.astype(str).str.strip().isin(["", *MISSING])


def numbers(column: pd.Series, layout: Layout, name: str) -> pd.Series:
    """A column of `chunks` as numbers, NaN where a cell is empty. Any other cell is an error."""
    if column.dtype.kind in "fiu":
        return column
    values = _as_numbers(column, layout.decimal)
    if len(wrong := column[values.isna() & ~_is_empty(column)]):
        cell = str(wrong.iloc[0])
        if re.fullmatch(r".*\d[ij]", cell):
            raise InputError(f"{layout.path}: {name} is complex ({cell[:60]}). Export its real part.")
        raise InputError(
            f"{layout.path}, row {wrong.index[0] + 1} under the header: {name} is {cell[:40]!r}, "
            "which is not a number. Mend that cell."
        )
    return values


def _marked(text: bytes) -> np.ndarray:
    """Cells between white space, each with a mark after it. PyArrow skips the padding that is left."""
    text = text.replace(b"\t", b" ").replace(b"\n", b" \n") + b" " * (not text.endswith(b"\n"))
    codes = np.frombuffer(text, np.uint8)
    ends = codes == ord(" ")
    ends[0], ends[1:] = False, ends[1:] & (codes[:-1] > ord(" "))
    return codes - ends.view(np.uint8)


def _evened(layout: Layout, block: str) -> bytes:
    """Line by line: the header's count of cells with marks between, and comments as empty rows."""
    count, separator, rows = len(layout.names), layout.separator, []
    for number, line in enumerate(block.removesuffix("\n").split("\n")):
        cells = split(line, separator) if '"' in line else line.split(separator.strip(" ") or None)
        if len(cells) != count:
            cells = split(line, separator)
            found = len(cells) if len(cells) < count else max(count, len(filled(cells)))
            if is_blank(line) or re.match(COMMENT, line) or filled(cells) == layout.names:
                cells = [""] * count
            elif found < count and number == block.count("\n"):
                raise _UnevenRow(
                    number, "ends in the middle of a row, so the file is cut short. Export it again"
                )
            elif found != count:
                commas = separator == "," and found > count + 1 and "." not in line
                remedy = "With decimal commas, save it with semicolons" if commas else "Mend that line"
                raise _UnevenRow(
                    number, f"has {found} cell{'s' * (found != 1)} for {count} columns. {remedy}"
                )
        rows.append(MARK.join(cells[:count]) + "\n")
    return "".join(rows).encode()


def _arrow(text: bytes | np.ndarray, separator: str, decimal: str) -> pyarrow.Table:
    """A row for each line. Rows of unlike lengths raise ArrowInvalid."""
    return pyarrow.csv.read_csv(
        pyarrow.py_buffer(text),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, autogenerate_column_names=True),
        pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=separator != MARK and '"', ignore_empty_lines=False
        ),
        pyarrow.csv.ConvertOptions(
            null_values=["", *MISSING], strings_can_be_null=True, decimal_point=decimal
        ),
    )


def _at_once(layout: Layout, text: bytes) -> pyarrow.Table | None:
    """The rows, unless some line needs a closer look."""
    count, spaced = len(layout.names), layout.separator == " "
    if b'"' in text and (spaced or text.count(b'"') % 2 or b' "' in text):
        return None
    try:
        table = _arrow(
            _marked(text) if spaced else text, MARK if spaced else layout.separator, layout.decimal
        )
    except pyarrow.ArrowInvalid:
        return None
    if spaced:
        return table if table.num_columns == count + 1 else None
    padded = all(column.null_count == len(column) for column in table.columns[count:])
    return table if table.num_columns >= count and padded else None


def _parse(layout: Layout, block: str) -> tuple[pd.DataFrame, int]:
    count, block = len(layout.names), block.removeprefix("\ufeff")
    table = _at_once(layout, block.encode()) or _arrow(_evened(layout, block), MARK, layout.decimal)
    columns = [
        column.cast("float64" if column.type == "null" else "string")
        if column.type == "null" or pyarrow.types.is_temporal(column.type)
        else column
        for column in table.columns[:count]
    ]
    rows = pyarrow.table(columns, table.column_names[:count]).to_pandas(use_threads=False)
    return rows.set_axis(range(count), axis=1), len(block)


def _tidy(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Without blank rows, comments and repeats of the header."""
    for place in rows.columns[[dtype.kind == "O" for dtype in rows.dtypes]]:
        rows[place] = rows[place].astype(str).str.strip().mask(_is_empty(rows[place]))
    if rows[0].dtype.kind == "O":
        heading = (rows.iloc[:, :2] == layout.names[:2]).all(axis=1)
        rows = rows[~(heading | rows[0].astype(str).str.match(rf"{COMMENT}|\x1a", na=False))]
    return rows.dropna(how="all") if rows[0].hasnans else rows


def chunks(layout: Layout) -> Iterator[tuple[pd.DataFrame, int]]:
    """The rows, some megabytes at a time and with numbers for column names, and the characters read so far.

    A row with more or fewer cells than the header is an error.
    """
    size = BLOCK_BYTES * min(4, 1 + len(layout.names) // 64)  # each column of each block has its cost
    count = done = 0
    with layout.open() as text:
        for _ in range(layout.skipped):
            text.readline()
        blocks = iter(lambda: text.read(size) + text.readline(), "")
        threads = min(MAX_THREADS, cpu_allowance())
        try:
            for rows, length in bounded_map(functools.partial(_parse, layout), blocks, threads):
                rows.index += count
                count, done = count + len(rows), done + length
                yield _tidy(rows, layout), done
        except _UnevenRow as error:
            number, fault = error.args
            raise InputError(f"{layout.path}, line {layout.skipped + count + number + 1}, {fault}.") from None


def read_table(path: Path, is_header: IsHeader) -> pd.DataFrame:
    """The rows under the header, with its cells as column names. Columns of numbers are numeric."""
    layout = find_layout(path, is_header)
    if layout is None:
        raise InputError(f"{path} has no header row near its top. Put the columns' names above the values.")
    table = pd.concat([chunk for chunk, _ in chunks(layout)], ignore_index=True)
    for index, column in table.select_dtypes(exclude=["number", "bool"]).items():
        # Text shows itself early, and spares the work on the rest.
        if all(
            _as_numbers(part, layout.decimal).notna().all()
            for part in (column.dropna()[:1000], column.dropna())
        ):
            table[index] = _as_numbers(column, layout.decimal)
    return table.set_axis(layout.names, axis=1).loc[:, [bool(name) for name in layout.names]]

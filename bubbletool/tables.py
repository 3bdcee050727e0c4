"""Tables as programs and people save them, for the fields table and the bubbles table alike.

`table_layout` finds the table, and PyArrow parses it here, a block of lines at a time.
"""

import functools
import re
from collections.abc import Iterator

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
    Layout,
    filled,
    grouped,
    is_blank,
    split,
)
from bubbletool.threads import bounded_map
from bubbletool.wording import counted

SUFFIXES = TEXT_SUFFIXES + WORKBOOK_SUFFIXES
BLOCK_BYTES = 2**21
#: Each column of each block has its cost, so blocks grow with every so many columns, up to this factor.
WIDE_COLUMNS, MOST_BLOCK_GROWTH = 64, 4
MAX_THREADS = 4
#: ASCII's unit separator, between cells that have been told apart here. Its code is one under a space's.
MARK = "\x1f"
#: Fortran writes 1.2D-02, and leaves the letter out of a three-digit exponent: 1.2-102.
FORTRAN_EXPONENT = r"(\d\.\d*|\.\d+)([-+]\d{3})\b"


class _UnevenRow(Exception):
    """Its arguments are the row's number in its block, and its fault."""


def as_numbers(column: pd.Series, decimal: str) -> pd.Series:
    """NaN where a cell is empty or is no number."""
    text = column.astype(str).str.strip().str.replace("−", "-")
    text = text.str.replace("[\u00a0\u202f']", "", regex=True)  # these only ever group thousands
    text = text.str.replace(r"(\d) (\d{3})\b", r"\1\2", regex=True)
    text = text.str.replace(r"^([-+\d.]+)[dD]([-+]?\d+)$", r"\1e\2", regex=True)
    text = text.str.replace(FORTRAN_EXPONENT, r"\1e\2", regex=True)
    other_mark = "," if decimal == "." else "."
    marked = text[text.str.contains(other_mark, regex=False, na=False)]
    if marked.str.fullmatch(grouped(other_mark)).all():
        text = text.str.replace(other_mark, "")
    return pd.to_numeric(text.str.replace(",", "."), errors="coerce")


def _is_empty(column: pd.Series) -> pd.Series:
    return column.isna() | column.astype(str).str.strip().isin(["", *MISSING])


def numbers(column: pd.Series, layout: Layout, name: str) -> pd.Series:
    """A column of `chunks` as numbers, NaN where a cell is empty. Any other cell is an error."""
    if column.dtype.kind in "fiu":
        return column
    values = as_numbers(column, layout.decimal)
    wrong = column[values.isna() & ~_is_empty(column)]
    if len(wrong):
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
    text = text.replace(b"\t", b" ").replace(b"\n", b" \n")
    if not text.endswith(b"\n"):
        text += b" "
    codes = np.frombuffer(text, np.uint8)
    ends_a_cell = codes == ord(" ")
    ends_a_cell[0] = False
    ends_a_cell[1:] &= codes[:-1] > ord(" ")
    return codes - ends_a_cell.view(np.uint8)  # each such space becomes MARK


def _fault_of_row(layout: Layout, line: str, found: int, is_unended: bool) -> str:
    count = len(layout.names)
    if found < count and is_unended:
        return "ends in the middle of a row, so the file is cut short. Export it again"
    has_decimal_commas = layout.separator == "," and found > count + 1 and "." not in line
    remedy = "With decimal commas, save it with semicolons" if has_decimal_commas else "Mend that line"
    return f"has {counted(found, 'cell')} for {count} columns. {remedy}"


def _evened(layout: Layout, block: str) -> bytes:
    """Line by line: the header's count of cells with marks between, and comments as empty rows."""
    count, rows = len(layout.names), []
    plain_separator = None if layout.separator == " " else layout.separator
    for number, line in enumerate(block.removesuffix("\n").split("\n")):
        cells = line.split(plain_separator)
        if '"' in line or len(cells) != count:
            cells = split(line, layout.separator)  # which is slower
        if len(cells) != count:
            found = len(cells) if len(cells) < count else max(count, len(filled(cells)))
            if is_blank(line) or re.match(COMMENT, line) or filled(cells) == layout.names:
                cells = [""] * count
            elif found != count:
                is_unended = number == block.count("\n")
                raise _UnevenRow(number, _fault_of_row(layout, line, found, is_unended))
        rows.append(MARK.join(cells[:count]) + "\n")
    return "".join(rows).encode()


def _arrow(text: bytes | np.ndarray, separator: str, decimal: str) -> pyarrow.Table:
    """A row for each line. Rows of unlike lengths raise ArrowInvalid."""
    quote = False if separator == MARK else '"'
    read = functools.partial(
        pyarrow.csv.read_csv,
        read_options=pyarrow.csv.ReadOptions(
            use_threads=False, block_size=len(text) + 1, autogenerate_column_names=True
        ),
        parse_options=pyarrow.csv.ParseOptions(
            delimiter=separator, quote_char=quote, ignore_empty_lines=False
        ),
    )
    converting = pyarrow.csv.ConvertOptions(
        null_values=["", *MISSING], strings_can_be_null=True, decimal_point=decimal
    )
    table = read(pyarrow.py_buffer(text), convert_options=converting)
    # Dates and clock times stay as they are typed: PyArrow would take 12:30 for hours and minutes.
    as_text = {
        field.name: pyarrow.string() for field in table.schema if pyarrow.types.is_temporal(field.type)
    }
    if not as_text:
        return table
    converting.column_types = as_text
    return read(pyarrow.py_buffer(text), convert_options=converting)


def _at_once(layout: Layout, text: bytes) -> pyarrow.Table | None:
    """The rows, unless some line needs a closer look."""
    count, spaced = len(layout.names), layout.separator == " "
    if b'"' in text and (spaced or text.count(b'"') % 2 or b' "' in text):
        return None
    try:
        if spaced:
            table = _arrow(_marked(text), MARK, layout.decimal)
            return table if table.num_columns == count + 1 else None  # the last cell has a mark too
        table = _arrow(text, layout.separator, layout.decimal)
    except pyarrow.ArrowInvalid:
        return None
    only_padded = all(column.null_count == len(column) for column in table.columns[count:])
    return table if table.num_columns >= count and only_padded else None


def _parse(layout: Layout, block: str) -> tuple[pd.DataFrame, int]:
    count, block = len(layout.names), block.removeprefix("\ufeff")
    table = _at_once(layout, block.encode()) or _arrow(_evened(layout, block), MARK, layout.decimal)
    columns = [
        column.cast("float64") if column.type == "null" else column for column in table.columns[:count]
    ]
    rows = pyarrow.table(columns, table.column_names[:count]).to_pandas(use_threads=False)
    return rows.set_axis(range(count), axis=1), len(block)


def _tidy(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Without padding, blank rows, comments and repeats of the header."""
    for place, column in list(rows.items()):
        if column.dtype.kind == "O":
            text = column.astype(str).str.strip()
            rows[place] = text.mask(column.isna() | text.isin(["", *MISSING]))
    if rows[0].dtype.kind == "O":
        is_header = (rows.iloc[:, :2] == layout.names[:2]).all(axis=1)
        is_comment = rows[0].astype(str).str.match(rf"{COMMENT}|\x1a", na=False)  # DOS ends a file with 1A
        rows = rows[~(is_header | is_comment)]
    return rows.dropna(how="all") if rows[0].hasnans else rows


def chunks(layout: Layout) -> Iterator[tuple[pd.DataFrame, int]]:
    """The rows, some megabytes at a time and with numbers for column names, and the characters read so far.

    A row with more or fewer cells than the header is an error.
    """
    size = BLOCK_BYTES * min(MOST_BLOCK_GROWTH, 1 + len(layout.names) // WIDE_COLUMNS)
    row_count = characters = 0
    with layout.open() as text:
        for _ in range(layout.skipped):
            text.readline()
        blocks = iter(lambda: text.read(size) + text.readline(), "")
        threads = min(MAX_THREADS, cpu_allowance())
        try:
            for rows, length in bounded_map(functools.partial(_parse, layout), blocks, threads):
                rows.index += row_count
                row_count += len(rows)
                characters += length
                yield _tidy(rows, layout), characters
        except _UnevenRow as error:
            number, fault = error.args
            line = layout.skipped + row_count + number + 1
            raise InputError(f"{layout.path}, line {line}, {fault}.") from None


def read_rows(layout: Layout) -> pd.DataFrame:
    """All rows, under the names of the header. Columns of numbers are numeric.

    A column without a name is named by its number from 1, unless it is empty.
    """
    table = pd.concat([chunk for chunk, _ in chunks(layout)], ignore_index=True)
    for place, column in table.select_dtypes(exclude=["number", "bool"]).items():
        cells = column.dropna()
        # Text shows itself early, and spares the work on the rest.
        if as_numbers(cells[:1000], layout.decimal).notna().all():
            values = as_numbers(column, layout.decimal)
            if values.count() == len(cells):
                table[place] = values
    kept = [place for place, name in enumerate(layout.names) if name or table[place].notna().any()]
    return table[kept].set_axis([layout.names[place] or str(place + 1) for place in kept], axis=1)

"""Where a table lies in a file and how it is spelled, worked out from the top of the file.

That is the separator, the decimal mark, title rows and a row of units. A workbook's sheet is read as the
text that it would save.
"""

import csv
import dataclasses
import io
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import pandas as pd

from bubbletool.errors import InputError

#: Says whether a row's cells are the header of the wanted table.
IsHeader = Callable[[list[str]], bool]

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".dat", ".vec")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_WORKBOOK_BYTES = 200 * 2**20
ENCODINGS = ["utf_8", "cp1252", "utf_16"]  #: the first that fits

SEPARATORS = ("\t", ";", ",", "|", " ")  #: a space stands for any run of white space
TOP_LINES, TOP_CHARACTERS = 300, 2**23  #: how far down the header is looked for
MISSING = ("NaN", "nan", "NAN", "-nan", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None", "-")

NUMBER = re.compile(r"[-+−]?([.,]?\d[\d.,]*([ed][-+−]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
COMMENT = r"\s*(?:%|#(?!N/A|[A-Z/0]+[!?]|##))"  # but not a spreadsheet's #DIV/0!


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a table lies in its file, and how it is spelled."""

    path: Path
    names: list[str]
    units: list[str]  #: from a row of units under the header; empty texts without one
    skipped: int  #: lines above the first row of values
    separator: str
    decimal: str
    sheet: str | None = None  #: the text of a workbook's sheet

    def open(self) -> TextIO:
        return open_text(self.path) if self.sheet is None else io.StringIO(self.sheet, newline=None)


def open_text(path: Path) -> TextIO:
    with path.open("rb") as stream:
        top = stream.read(2**14).rstrip(bytes(range(128, 256)))  # so as not to end inside a character
    fits = [
        fit.encoding for fit in charset_normalizer.from_bytes(top, cp_isolation=ENCODINGS, threshold=math.inf)
    ]
    return path.open(encoding=min(fits, key=ENCODINGS.index, default="utf_8"), errors="replace")


def _lines(text: TextIO, count: int = TOP_LINES) -> list[str]:
    lines: list[str] = []
    left = TOP_CHARACTERS
    with text:
        while len(lines) < count and (line := text.readline(left)) and len(line) < left:
            lines.append(line.rstrip("\n").lstrip("\ufeff"))
            left -= len(line)
    return lines


def top_lines(path: Path, count: int = TOP_LINES) -> list[str]:
    """The first lines of a text file."""
    return _lines(open_text(path), count)


def is_workbook(path: Path) -> bool:
    """Fiji's .xls is tab-separated text."""
    with path.open("rb") as stream:
        text = path.suffix.lower() == ".xls" and stream.read(2) not in (b"\xd0\xcf", b"PK")
    return path.suffix.lower() in WORKBOOK_SUFFIXES and not text


def _sheets(path: Path, rows: int | None) -> list[str]:
    if path.stat().st_size > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} is past the limit of 200 MB for a workbook. Save it as CSV.")
    try:
        book = pd.read_excel(path, sheet_name=None, header=None, dtype=object, nrows=rows, engine="calamine")
    except Exception as error:
        raise InputError(f"{path} is not a whole workbook ({error}). Save it again.") from error
    return [sheet.to_csv(sep="\t", header=False, index=False) for sheet in book.values()]


def split(line: str, separator: str) -> list[str]:
    """The cells of a line, without quotes or padding. Under white space, `x [mm]` is one cell."""
    if separator == " ":
        cells = re.findall(r'"[^"]*"|\S+(?: ?[(\[][^\s()\[\]]*[)\]](?!\S))?', line)
        return [cell.strip('"') for cell in cells]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:
        return [line]


def filled(cells: list[str]) -> list[str]:
    """Without the empty cells at the end."""
    return cells[: max((index + 1 for index, cell in enumerate(cells) if cell), default=0)]


def count_numbers(cells: list[str]) -> int:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def is_blank(line: str) -> bool:
    return not line.strip(' \t;,|"\x1a')


def _holds_values(cells: list[str]) -> bool:
    """Whether a third of a row are numbers, or it starts with three as a row of fields does."""
    return count_numbers(cells) > max(1, len(cells) / 3) or count_numbers(cells[:3]) == 3


def _find_header(lines: list[str], is_header: IsHeader) -> tuple[int, list[str], str] | None:
    """The number, cells and separator of the last header above the values: a title may pass for one."""
    found = None
    for number, line in enumerate(lines):
        line = re.sub(r'^\s*("?)[#%]+ *|^.*?VARIABLES\s*=\s*', r"\1", line)
        splits = {separator: filled(split(line, separator)) for separator in SEPARATORS}
        if found and any(map(_holds_values, splits.values())):
            break
        found = next(((number, cells, sep) for sep, cells in splits.items() if is_header(cells)), found)
    return found


def grouped(mark: str) -> str:
    """The pattern of a number in which `mark` may group thousands, such as 1,234 or 1.234,5."""
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{'.,'.replace(mark, '')}]\d*)?"


def _decimal_mark(path: Path, cells: list[str], separator: str) -> str:
    if not any("," in cell for cell in cells):
        return "."
    numbers = [cell for cell in cells if NUMBER.fullmatch(cell)]
    votes = {
        mark: sum(mark in cell and not re.fullmatch(grouped(mark), cell) for cell in numbers) for mark in ".,"
    }
    if any(votes.values()):
        return "," if votes[","] > votes["."] else "."
    doubtful = next((cell for cell in numbers if "," in cell), None)
    if doubtful and (separator != ";" or any("." in cell for cell in numbers)):
        raise InputError(
            f"{path}: the comma in {doubtful} may be a decimal mark or may group thousands. "
            "Save the table with decimal points and no thousands separators."
        )
    return "," if doubtful else "."


def _fit(cells: list[str], count: int) -> tuple[bool, int, bool]:
    """How well a way to split a row fits a header of `count` names."""
    surplus = max(0, len(filled(cells)) - count)
    return len(cells) > 1 or count == 1, min(count_numbers(cells), count) - surplus, len(cells) == count


def _holds_units(cells: list[str]) -> bool:
    """Whether a row has words and no numbers but the 1 of a quantity without dimension."""
    return not any(map(NUMBER.fullmatch, set(cells) - {"1"})) and bool(
        set(cells) - {"1", "", *MISSING} or "-" in cells
    )


def layout_below(
    path: Path,
    lines: list[str],
    start: int,
    names: list[str],
    separator: str = ",",
    sheet: str | None = None,
) -> Layout:
    """The layout of the rows from line `start` on. They need not have the `separator` of their header."""
    units = [""] * len(names)
    for number, line in enumerate(lines[start:], start):
        if is_blank(line) or re.match(rf"{COMMENT}|\s*ZONE\b|[-=+\s,;|]*$", line):
            continue
        splits = {each: split(line, each) for each in (separator, *SEPARATORS)}
        best = max(splits, key=lambda each: _fit(splits[each], len(names)))
        if _holds_units(cells := splits[best]):
            units = [cell.strip("[]()") for cell in [*cells, *units[len(cells) :]][: len(names)]]
            continue
        rows = [split(row, best) for row in lines[number : number + 1 + 5000 // len(names)]]
        decimal = _decimal_mark(path, [cell for row in rows for cell in row], best)
        return Layout(path, names, units, number, best, decimal, sheet)
    raise InputError(f"{path} has no rows of numbers under its header. Export it again.")


def tops(path: Path, rows: int | None = None) -> list[tuple[list[str], str | None]]:
    """The first lines and the text of each sheet of a workbook; for a text file, its first lines and None."""
    if not is_workbook(path):
        return [(top_lines(path), None)]
    return [(_lines(io.StringIO(sheet, newline=None)), sheet) for sheet in _sheets(path, rows)]


def first_values(path: Path, fewest_numbers: int) -> tuple[Layout, list[str]] | None:
    """The layout from the first row that is mostly numbers on, without names; and any header above it."""
    lines, sheet = tops(path)[0]
    for number, line in enumerate(lines):
        separator = max(SEPARATORS, key=lambda each: count_numbers(split(line, each)))
        cells = [cell for cell in split(line, separator) if cell not in ("", *MISSING)]
        numbers = count_numbers(cells)
        if numbers < fewest_numbers or numbers <= len(cells) / 2 or re.match(COMMENT, line):
            continue
        rows = [filled(split(row, separator)) for row in lines[number:] if not re.match(COMMENT, row)]
        count = min(max(map(len, rows)), len(split(line, separator)))
        # Above the values may stand a header, and then a row of units.
        above = [each.lstrip("#% ") for each in lines[:number] if not is_blank(each)][-2:]
        headers = [filled(split(each, separator)) for each in above]
        header = next((row for row in headers if len(row) == count), [])
        return layout_below(path, lines, number, [""] * count, separator, sheet), header
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is a binary file, not a table. Export the result as text.")
    return None


def _headers(path: Path, is_header: IsHeader, rows: int | None) -> list[tuple[Any, ...]]:
    """The arguments of `layout_below` for each sheet, or for the text file, that has the header."""
    return [
        (path, lines, header[0] + 1, header[1], header[2], sheet)
        for lines, sheet in tops(path, rows)
        if (header := _find_header(lines, is_header))
    ]


def column_names(path: Path, is_header: IsHeader) -> list[str] | None:
    """The header's cells, or None if no row near the top is one. Reads only the start of a text file."""
    found = _headers(path, is_header, TOP_LINES)
    return found[0][3] if found else None


def find_layout(path: Path, is_header: IsHeader) -> Layout | None:
    """The layout of the table, or None if no row near the top is its header."""
    found = _headers(path, is_header, None)
    if len(found) > 1:
        raise InputError(f"{path} has the table on {len(found)} sheets. Put all rows on one, or keep one.")
    return layout_below(*found[0]) if found else None

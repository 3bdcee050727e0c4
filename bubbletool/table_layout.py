"""Where a table lies in a file and how it is spelled, worked out from the top of the file.

That is the separator, the decimal mark, title rows and a row of units. A workbook's sheet is read as the
text that it would save.
"""

import csv
import dataclasses
import io
import itertools
import math
import re
import statistics
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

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
RULE = r"[-=+\s,;|]*$"  #: a line drawn under the header
#: In a cell that holds a value: a spreadsheet's error, or a digit that is neither a power nor the 1 of 1/s.
SIGN_OF_A_VALUE = r"^#[A-Z]|(?<![\w^*-])(?!1/)\d|^-\d"
#: A comment's mark, which may be within the first cell's quotes, or Tecplot's keyword.
BEFORE_HEADER = r'^\s*("?)[#%]+ *|^.*?VARIABLES\s*=\s*'
SAMPLE_CELLS = 5000  #: the decimal mark is told from this many
THOUSANDS_GAP = 20  #: see `_check_not_thousands`
ENCODING_BYTES = 2**14  #: and the encoding from this many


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
        top = stream.read(ENCODING_BYTES).rstrip(
            bytes(range(128, 256))
        )  # so as not to end inside a character
    fits = charset_normalizer.from_bytes(top, cp_isolation=ENCODINGS, threshold=math.inf)
    encoding = min((fit.encoding for fit in fits), key=ENCODINGS.index, default="utf_8")
    return path.open(encoding=encoding, errors="replace")


def _lines(text: TextIO, count: int = TOP_LINES) -> list[str]:
    lines: list[str] = []
    left = TOP_CHARACTERS
    with text:
        while len(lines) < count:
            line = text.readline(left)
            if not line or len(line) == left:  # the end of the file, or of what may be read of it
                break
            lines.append(line.rstrip("\n").lstrip("\ufeff"))
            left -= len(line)
    return lines


def top_lines(path: Path, count: int = TOP_LINES) -> list[str]:
    """The first lines of a text file."""
    return _lines(open_text(path), count)


def is_workbook(path: Path) -> bool:
    """Fiji's .xls is tab-separated text."""
    if path.suffix.lower() != ".xls":
        return path.suffix.lower() in WORKBOOK_SUFFIXES
    with path.open("rb") as stream:
        return stream.read(2) in (b"\xd0\xcf", b"PK")  # the old binary format, or a zip file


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
        line = re.sub(BEFORE_HEADER, r"\1", line)
        splits = {separator: filled(split(line, separator)) for separator in SEPARATORS}
        if found and any(map(_holds_values, splits.values())):
            break
        fitting = [separator for separator, cells in splits.items() if is_header(cells)]
        if fitting:
            # `Diameter (um),Volume (%)` passes for one name too.
            separator = next((each for each in fitting if len(splits[each]) > 1 and each != " "), fitting[0])
            found = number, splits[separator], separator
    return found


def grouped(mark: str) -> str:
    """The pattern of a number in which `mark` may group thousands, such as 1,234 or 1.234,5."""
    decimal = "," if mark == "." else "."
    return rf"[-+]?[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[{decimal}]\d*)?"


def _ambiguous(path: Path, cell: str, mark: str) -> InputError:
    return InputError(
        f"{path}: the {'comma' if mark == ',' else 'point'} in {cell} may be a decimal mark or may group "
        "thousands. Save the table with decimal points and no thousands separators."
    )


def _check_not_thousands(path: Path, column: list[str], mark: str) -> None:
    """Refuse a column such as 1.110, 680, 1.280: with decimals, its whole numbers would stand far out."""
    marked = [cell for cell in column if mark in cell]
    whole = [int(cell) for cell in column if re.fullmatch(r"\d{1,9}", cell)]
    if not marked or not whole or not all(re.fullmatch(rf"[1-9]\d?[{mark}]\d{{3}}", cell) for cell in marked):
        return
    as_decimals = [float(cell.replace(",", ".")) for cell in marked]
    if max(whole) < 1000 and statistics.median(whole) > THOUSANDS_GAP * statistics.median(as_decimals):
        raise _ambiguous(path, marked[0], mark)


def _decimal_mark(path: Path, rows: list[list[str]], separator: str) -> str:
    numbers = [cell for row in rows for cell in row if NUMBER.fullmatch(cell)]
    # A mark that cannot group thousands is a decimal one.
    sure = {
        mark: sum(mark in cell and not re.fullmatch(grouped(mark), cell) for cell in numbers) for mark in ".,"
    }
    if any(sure.values()):
        return "," if sure[","] > sure["."] else "."
    with_comma = next((cell for cell in numbers if "," in cell), None)
    if with_comma and (separator != ";" or any("." in cell for cell in numbers)):
        raise _ambiguous(path, with_comma, ",")
    mark = "," if with_comma else "."
    for column in itertools.zip_longest(*rows, fillvalue=""):
        _check_not_thousands(path, list(column), mark)
    return mark


def _fit(cells: list[str], count: int) -> tuple[bool, int, bool]:
    """How well a way to split a row fits a header of `count` names."""
    splits_at_all = len(cells) > 1 or count == 1
    surplus = max(0, len(filled(cells)) - count)
    return splits_at_all, min(count_numbers(cells), count) - surplus, len(cells) == count


def _holds_units(cells: list[str]) -> bool:
    """Whether a row has words and no numbers but the 1 of a quantity without dimension."""
    others = {cell.strip("[]()") for cell in cells} - {"1"}
    words = others - {"", *MISSING}
    if any(NUMBER.fullmatch(cell) for cell in others) or any(
        re.search(SIGN_OF_A_VALUE, cell) for cell in words
    ):
        return False
    return bool(words) or "-" in cells


def layout_below(
    path: Path,
    lines: list[str],
    start: int,
    names: list[str],
    separator: str = ",",
    sheet: str | None = None,
) -> Layout:
    """The layout of the rows from line `start` on. They need not have the `separator` of their header."""
    count = len(names)
    units = [""] * count
    for number, line in enumerate(lines[start:], start):
        if is_blank(line) or re.match(rf"{COMMENT}|\s*ZONE\b|{RULE}", line):
            continue
        splits = {each: split(line, each) for each in (separator, *SEPARATORS)}
        best = max(splits, key=lambda each: _fit(splits[each], count))
        if _holds_units(splits[best]):
            stated = [cell.strip("[]()") for cell in splits[best][:count]]
            units = stated + units[len(stated) :]
            continue
        sample = [split(row, best) for row in lines[number : number + 1 + SAMPLE_CELLS // count]]
        return Layout(path, names, units, number, best, _decimal_mark(path, sample, best), sheet)
    raise InputError(f"{path} has no rows of numbers under its header. Export it again.")


def tops(path: Path, rows: int | None = None) -> list[tuple[list[str], str | None]]:
    """The first lines and the text of each sheet of a workbook; for a text file, its first lines and None."""
    if not is_workbook(path):
        return [(top_lines(path), None)]
    return [(_lines(io.StringIO(sheet, newline=None)), sheet) for sheet in _sheets(path, rows)]


def first_values(path: Path, fewest_numbers: int, rows: int | None = None) -> tuple[Layout, list[str]] | None:
    """The layout from the first row that is mostly numbers on, without names; and any header above it.

    Of a workbook's first sheet, only so many `rows` are read.
    """
    lines, sheet = tops(path, rows)[0]
    for number, line in enumerate(lines):
        separator = max(SEPARATORS, key=lambda each: count_numbers(split(line, each)))
        cells = [cell for cell in split(line, separator) if cell not in ("", *MISSING)]
        numbers = count_numbers(cells)
        if numbers < fewest_numbers or numbers < len(cells) / 2 or re.match(COMMENT, line):
            continue
        below = [filled(split(row, separator)) for row in lines[number:] if not re.match(COMMENT, row)]
        count = min(max(map(len, below)), len(split(line, separator)))
        # Above the values may stand a header, and then a row of units.
        above = [re.sub(BEFORE_HEADER, r"\1", each) for each in lines[:number] if not is_blank(each)][-2:]
        headers = [filled(split(each, separator)) for each in above]
        header = next((row for row in headers if len(row) == count), [])
        return layout_below(path, lines, number, [""] * count, separator, sheet), header
    if any("\0" in line for line in lines):
        raise InputError(f"{path} is a binary file, not a table. Export the result as text.")
    return None


def column_names(path: Path, is_header: IsHeader) -> list[str] | None:
    """The header's cells, or None if no row near the top is one. Reads only the start of a text file."""
    for lines, _ in tops(path, TOP_LINES):
        if header := _find_header(lines, is_header):
            _, names, _ = header
            return names
    return None


def find_layout(path: Path, is_header: IsHeader) -> Layout | None:
    """The layout of the table, or None if no row near the top is its header."""
    headers = [(_find_header(lines, is_header), lines, sheet) for lines, sheet in tops(path)]
    found = [(header, lines, sheet) for header, lines, sheet in headers if header]
    if not found:
        return None
    if len(found) > 1:
        raise InputError(f"{path} has the table on {len(found)} sheets. Put all rows on one, or keep one.")
    (number, names, separator), lines, sheet = found[0]
    return layout_below(path, lines, number + 1, names, separator, sheet)

"""Writing a table that a spreadsheet can open safely."""

from pathlib import Path

import pandas as pd

#: A spreadsheet runs a cell that starts so as a formula.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"


def as_text(cells: pd.Series, prefix: str = "'") -> pd.Series:
    """The cells, with `prefix` before each text that a spreadsheet would take for a formula."""
    return cells.replace(FORMULA_START, prefix + r"\1", regex=True)


def write_table(table: pd.DataFrame, path: Path, float_format: str | None = None) -> None:
    """Write CSV in which users' text stays text."""
    texts = {name: as_text(table[name]) for name in table if not pd.api.types.is_numeric_dtype(table[name])}
    table.assign(**texts).to_csv(path, index=False, float_format=float_format)

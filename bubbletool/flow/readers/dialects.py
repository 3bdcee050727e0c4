"""Programs whose text tables have a header, units or a meaning of their own."""

import re
from pathlib import Path

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, VELOCITY, Naming
from bubbletool.table_layout import Layout

TOP = 10  #: how many lines down a program's header is looked for
OPENPIV = r'"?# x\W+y\W+u\W+v\W+((flags|sig2noise)\W+)?mask\W*$'
BASILISK = r"#\s*1:\S+\s+2:"
#: PIVlab's header, where it has spaces both within the names and between them.
PIVLAB_SPACED = r"x \[\w+\] y \[.* Vector type"
DAVIS_8 = r"(?i:#\s?DaVis[ _]\d)"
DAVIS_10 = r'(?i:"?x \[(mm|pixel)\]\W+y \[.*(Velocity|Displacement) u \[)'
#: The columns of DaVis 8's text, by their count.
DAVIS_COLUMNS = {4: "xyuv", 5: "xyuvw", 6: "xyzuvw"}
#: Fluent exports in SI, whatever units its windows show.
FLUENT_UNITS = dict.fromkeys(AXES, "m") | dict.fromkeys(VELOCITY, "m/s") | {"p": "Pa"}


def _davis_names(path: Path, lines: list[str]) -> list[str]:
    """`#DaVis 8.1.6 2D-vector 32 64 64 "position" "mm" "position" "mm" "velocity" "m/s"`"""
    header, *below = lines
    units = re.findall(r'"([^"]*)"', header)[1::2] or [""]
    row = next((line for line in below if re.match(r"\s*-?\d", line)), "")
    separator = r"[\s;]+" if re.search(r"\d[\s;]+\S", row) else ","
    names = DAVIS_COLUMNS.get(len(re.split(separator, row.strip(" \t;"))))
    if "vector" not in header.lower() or not names:
        raise InputError(
            f"{path} is from DaVis, and has no vectors in 4 to 6 columns. Export the vector field."
        )
    length, velocity = units[0], units[-1]
    return [f"{name} [{length if name in AXES else velocity}]" for name in names]


def layout(path: Path) -> Layout | None:
    """The layout, if the header is one that a table's usual rules would not find."""
    if table_layout.is_workbook(path):
        return None
    lines = table_layout.top_lines(path)
    for number, line in enumerate(lines[:TOP]):
        if re.match(DAVIS_8, line):
            names = _davis_names(path, lines[number:])
        elif re.match(BASILISK, line):
            names = re.findall(r"\d+:(\S+)", line)
        elif re.match(PIVLAB_SPACED, line):
            names = re.findall(r"\s*(.+?\])", line)
        else:
            continue
        return table_layout.layout_below(path, lines, number + 1, names, " ")
    return None


def top_of(table: Layout) -> list[str]:
    """The lines in which a program names itself."""
    if table.sheet:
        return [table.sheet.partition("\n")[0]]
    return table_layout.top_lines(table.path, TOP)


def masks_as_zero(top: list[str]) -> bool:
    """DaVis writes a vector that it lacks as 0, 0."""
    return any(re.match(f"{DAVIS_8}|{DAVIS_10}", line) for line in top)


def pivlab_units(units: dict[str, str], top: list[str]) -> dict[str, str]:
    """PIVlab labels calibrated velocities m/frame, though its header gives their factor to m/s."""
    if not any(re.search(r"conversion factor uv \(px/frame -> m/s\)", line) for line in top):
        return units
    return {name: "m/s" if unit == "m/frame" else unit for name, unit in units.items()}


def adjust(naming: Naming, table: Layout, top: list[str]) -> None:
    """Add what the program's conventions say of the columns."""
    if table.names[0] in ("cellnumber", "nodenumber"):
        naming.units = FLUENT_UNITS | naming.units
    if "mask" in naming.labels and any(re.match(OPENPIV, line) for line in top):
        naming.labels["rejected"] = naming.labels.pop("mask")  # in OpenPIV's, 1 is never a measurement
    naming.units = pivlab_units(naming.units, top)

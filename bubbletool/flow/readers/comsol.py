"""COMSOL's spreadsheet exports: a row per node, and a column per expression, time and parameter value."""

import itertools
import math
import re
from pathlib import Path

from bubbletool import table_layout, tables
from bubbletool.errors import InputError
from bubbletool.flow.readers import wide
from bubbletool.flow.readers.names import AXES, Naming, listing
from bubbletool.flow.readers.source import Request, Source
from bubbletool.flow.readers.wide import WideColumn, number
from bubbletool.units import split_unit

_COMMENT = re.compile(r'\s*"?%\s*')
SUFFIXES = tables.SUFFIXES
TOP = 30  #: the lines within which the header ends
DIMENSIONS = {"2": 2, "3": 3}


def can_open(path: Path) -> bool:
    lines, _ = table_layout.tops(path, TOP)[0]
    comments = [line for line in lines[:TOP] if _COMMENT.match(line) and "\0" not in line]
    return any(re.search(r"(?i)%\s*dimension\W+\d| @ \w+=", line) for line in comments)


def _names_among_words(words: list[str]) -> list[str]:
    """Of a header whose names hold spaces, as do the gaps between them."""
    names: list[str] = []
    for word, following in itertools.pairwise([*words, ""]):
        last = names[-1] if names else ""
        # In `u @ U0=2 m/s v @ ...` the v starts a name, since `@` follows it, and the m/s does not.
        is_unit_of_value = "@" in last and not following.startswith(("(", "@"))
        continues = word.startswith(("(", "@")) or last.endswith(("@", ",", ";", ":")) or is_unit_of_value
        if names and continues:
            names[-1] += " " + word
        else:
            names.append(word)
    return names


def split_header(line: str) -> list[str]:
    """Column names, which may hold the separator itself: `x,y,u (m/s) @ t=0, U0=2,v (m/s) @ t=0, U0=2`."""
    line = _COMMENT.sub("", line, count=1).replace('"', "")
    for separator in "\t;|,":
        # A separator that comes before `name=`, or within brackets, belongs to the name.
        mark = re.escape(separator)
        cells = re.split(rf"{mark}(?! *[\w.]+=)(?![^()]{{0,40}}\))", line.rstrip(separator + " "))
        if len(cells) > 1 and " @ " not in cells[0]:
            return [re.sub(rf"{mark}(?= *[\w.]+=)", ", ", cell).strip() for cell in cells]
    return _names_among_words(line.split())


def _column(name: str) -> WideColumn:
    label, _, after_label = name.partition(" @ ")
    pairs = re.findall(r"([\w.]+)=(.*?)[,;\s]*(?=[,;]\s+[\w.]+=|$)", after_label)
    settings = {"t" if key.lower() in ("t", "time") else key: value for key, value in pairs}
    return WideColumn(label.strip(), settings)


def _choose_from_sweep(columns: dict[int, WideColumn], request: Request) -> dict[int, WideColumn]:
    def values(name: str) -> list[str]:
        return list(dict.fromkeys(item.settings[name] for item in columns.values() if name in item.settings))

    names = list(dict.fromkeys(name for item in columns.values() for name in item.settings if name != "t"))
    for name, wanted in request.options.pairs("parameter").items():
        if name not in names:
            raise InputError(f"{request.path} has no parameter {name}. It has {listing(names) or 'none'}.")
        matches = [
            text for text in values(name) if text == wanted or math.isclose(number(text), number(wanted))
        ]
        if not matches:
            raise InputError(f"{request.path} has no {name}={wanted}. Choose from {listing(values(name))}.")
        columns = {
            place: column
            for place, column in columns.items()
            if name not in column.settings or column.settings[name] in matches
        }
    swept = [name for name in names if len(values(name)) > 1]
    if swept:
        choices = "; ".join(f"{name} = {listing(values(name))}" for name in swept)
        example = " ".join(f"--parameter {name}={values(name)[0].split()[0]}" for name in swept)
        raise InputError(f"{request.path} is a parameter sweep: {choices}. Choose one, such as {example}.")
    return columns


def _header(request: Request) -> tuple[table_layout.Layout, dict[str, str]]:
    """The layout of the rows, and the `% Key: value` lines above them."""
    path = request.path
    if path.is_dir():
        raise InputError(f"{path} holds COMSOL's exports, which are read one at a time. Name one.")
    lines, sheet = table_layout.tops(path)[0]
    comments = [line for line in lines if _COMMENT.match(line)]
    keys = (
        re.match(r'\s*"?%\s*([a-z ]+?)"?[:,;|\t][\s"]*([^,;|\t"]*)', line, re.IGNORECASE)
        for line in comments[:-1]
    )
    about = {match[1].lower(): match[2].strip() for match in keys if match}
    if about.get("dimension") in ("0", "1"):
        raise InputError(
            f"{path} is a {about['dimension']}D result, and the model is 2D. Export a 2D data set."
        )
    if any(re.fullmatch(r"\s*%\s*(Coordinates|Grid)\W*", line) for line in comments):
        raise InputError(f"{path} is in COMSOL's sectionwise or grid format. Export it as Spreadsheet.")
    start = lines.index(comments[-1]) + 1
    layout = table_layout.layout_below(path, lines, start, split_header(comments[-1]), sheet=sheet)
    if re.search(r"\d[ij]\b", "".join(lines[layout.skipped :][:20])):
        raise InputError(
            f"{path} holds complex numbers, as a frequency study gives. Export a real flow field."
        )
    return layout, about


def _naming(columns: dict[int, WideColumn], about: dict[str, str], request: Request) -> Naming:
    """Roles for the columns. The leading ones are the coordinates, unless x and y were exported per time."""
    labels = {column.label: "" for column in columns.values()}
    timed_names = {split_unit(column.label)[0] for column in columns.values() if column.settings}
    dimension = DIMENSIONS.get(about.get("dimension", ""), 0)
    for axis, column in zip(AXES[:dimension], columns.values(), strict=False):
        if column.label.lower() in timed_names:
            labels.pop(column.label)
            column.label = ""
            continue
        if column.label.lower() not in (*AXES, "r"):  # such as cpl1x, on a cut plane
            labels.pop(column.label)
            column.label = axis
        labels[column.label] = about.get("length unit", "")
    return request.choose(labels)


def read(request: Request) -> Source:
    layout, about = _header(request)
    nodes = int(about["nodes"]) if about.get("nodes", "").isdigit() else None
    request.check_size(nodes=nodes or 0)
    columns = _choose_from_sweep(dict(enumerate(map(_column, layout.names))), request)
    source, rows = wide.read(layout, columns, _naming(columns, about, request), request)
    if nodes is not None and rows < nodes:
        raise InputError(
            f"{request.path} has {rows:,} of its {nodes:,} nodes, so it is cut short. Export it again."
        )
    return source

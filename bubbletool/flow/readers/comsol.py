"""COMSOL's spreadsheet exports: a row per node, and a column per expression, time and parameter value."""

import math
import re

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers import wide
from bubbletool.flow.readers.names import AXES, Naming, listing
from bubbletool.flow.readers.source import Request, Source
from bubbletool.flow.readers.wide import WideColumn, number
from bubbletool.units import split_unit

_COMMENT = re.compile(r'\s*"?%\s*')


def is_export(lines: list[str]) -> bool:
    return any(
        _COMMENT.match(line) and re.search(r"(?i)%\s*dimension\W+\d| @ \w+=", line) for line in lines[:30]
    )


def split_header(line: str) -> list[str]:
    """Column names, which may hold the separator itself: `x,y,u (m/s) @ t=0, U0=2,v (m/s) @ t=0, U0=2`."""
    line = _COMMENT.sub("", line, count=1).replace('"', "")
    for separator in "\t;|,":
        # A separator that comes before `name=`, or within brackets, belongs to the name.
        mark = re.escape(separator)
        cells = re.split(rf"{mark}(?! *[\w.]+=)(?![^()]{{0,40}}\))", line.rstrip(separator + " "))
        if len(cells) > 1 and " @ " not in cells[0]:
            return [re.sub(rf"{mark}(?= *[\w.]+=)", ", ", cell).strip() for cell in cells]
    words = line.split()
    names: list[str] = []
    for index, word in enumerate(words):
        following = words[index + 1 : index + 2] or [""]
        unit_of_value = names and "@" in names[-1] and not following[0].startswith(("(", "@"))
        if names and (word[0] in "(@" or names[-1].endswith(("@", ",", ";", ":")) or unit_of_value):
            names[-1] += " " + word
        else:
            names.append(word)
    return names


def _column(name: str) -> WideColumn:
    label, _, settings = name.partition(" @ ")
    pairs = re.findall(r"([\w.]+)=(.*?)[,;\s]*(?=[,;]\s+[\w.]+=|$)", settings)
    return WideColumn(
        label.strip(), {"t" if key.lower() in ("t", "time") else key: value for key, value in pairs}
    )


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
            place: item for place, item in columns.items() if item.settings.get(name, matches[0]) in matches
        }
    if swept := [name for name in names if len(values(name)) > 1]:
        choices = "; ".join(f"{name} = {listing(values(name))}" for name in swept)
        example = " ".join(f"--parameter {name}={values(name)[0].split()[0]}" for name in swept)
        raise InputError(f"{request.path} is a parameter sweep: {choices}. Choose one, such as {example}.")
    return columns


def _header(request: Request) -> tuple[table_layout.Layout, dict[str, str]]:
    """The layout of the rows, and the `% Key: value` lines above them."""
    path, (lines, sheet) = request.path, table_layout.tops(request.path)[0]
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
    names = {split_unit(column.label)[0] for column in columns.values() if column.settings}
    leading = list(columns.values())[: {"2": 2, "3": 3}.get(about.get("dimension", ""), 0)]
    for axis, column in zip(AXES, leading, strict=False):
        if column.label.lower() in names:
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

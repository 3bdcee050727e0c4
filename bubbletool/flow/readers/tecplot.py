"""Tecplot's ASCII format, which Insight, PIVlab and DaVis write too: from zones to times."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers import numbered
from bubbletool.flow.readers.names import AXES, FLAGS, Naming
from bubbletool.flow.readers.plane import outline_of_cells
from bubbletool.flow.readers.source import Part, Request, Source, Spill, by_time, parsing
from bubbletool.flow.readers.tecplot_zones import Zone, read_zones

_START = re.compile(r"(?i)\s*((title|variables|filetype)\s*=|zone\b.*=|zone\s*$)")
_TIME_IN_TITLE = re.compile(
    r"(?i)\b(?:t\s*[=:]|(?:time|frame|step)\s*[=:_]?)\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)"
)


def is_tecplot(lines: list[str]) -> bool:
    text = "\n".join(line for line in lines if not line.lstrip().startswith("#")).strip()
    return bool(_START.match(text.partition("\n")[0]) and re.search(r"(?i)\bvariables\s*=|\bzone\b", text))


def _variables(path: Path, first: Zone, request: Request) -> dict[str, str]:
    """The unit of each. PIVlab gives those in a comment."""
    comments = "\n".join(line for line in table_layout.top_lines(path)[:5] if line.startswith("# x ["))
    units = dict(re.findall(r"(\w+) \[(.*?)\]", comments))
    # On a mesh, whose nodes are of one time, T is the temperature.
    hidden = "T" if first.dimension > 1 and "t" not in request.options.pairs("field") else None
    return {name: units.get(name, "") for name in first.names if name != hidden}


def _flat_cells(zone: Zone, points: np.ndarray) -> np.ndarray | None:
    """The cells, unless they fold over, as they do where a program has written I for J."""
    cells = zone.cells()
    if cells is None or zone.dimension != 2:
        return None
    if zone.ordered:
        normals = np.cross(*(points[cells[:, corner + 2]] - points[cells[:, corner]] for corner in (0, 1)))
        sides = normals @ normals.sum(axis=0)
        if not (sides >= 0).all() or not sides.any():
            return None
    return cells


def _part(zone: Zone, naming: Naming) -> Part:
    if lacking := [label for label in naming.labels.values() if label not in zone.names]:
        raise InputError(
            f"{zone.path} has no variable {lacking[0]}, which the first file has. Export it again."
        )
    places = {role: zone.names.index(label) for role, label in naming.labels.items() if role != "t"}
    values = {
        role: zone.values(place) for role, place in places.items() if place in zone.stored or role in AXES
    }
    points = np.column_stack([values.get(axis, np.zeros(zone.nodes)) for axis in AXES])
    centred = {role for role in values if places[role] in zone.centred}
    if not centred:
        return Part(values, _flat_cells(zone, points))
    with parsing(zone.path, "a Tecplot file"):
        cell, node = zone.corners()
    for role in values.keys() - centred:
        values[role] = np.bincount(cell, values[role][node]) / np.bincount(cell)
    return Part(values, outline=functools.partial(outline_of_cells, cell, points[node]))


def _stated_time(zone: Zone) -> float | None:
    in_title = _TIME_IN_TITLE.search(zone.settings.get("T", ""))
    texts = [zone.settings.get("SOLUTIONTIME"), zone.settings.get("COMMON.TIME"), in_title and in_title[1]]
    return next((zone.number(text) for text in texts if text), None)


def _frames(zones: list[Zone], naming: Naming) -> list[float]:
    """A number for each zone. One that repeats the nodes of another starts a frame; the rest are blocks."""
    frames: list[float] = []
    seen: set[int] = set()
    for zone in zones:
        places = [zone.names.index(naming.labels[axis]) for axis in AXES if axis in naming.labels]
        key = hash(b"".join(zone.values(place).tobytes() for place in places))
        frames.append((frames[-1] if frames else 0.0) + (key in seen))
        seen = {key} if key in seen else seen | {key}
    return frames


def _timed_by_variable(zones: Iterable[Zone], naming: Naming) -> list:
    def rows(zone: Zone, where: slice | np.ndarray) -> Part:
        return Part({role: values[where] for role, values in _part(zone, naming).values.items()})

    parts = []
    for zone in zones:
        groups = list(by_time(zone.values(zone.names.index(naming.labels["t"]))))
        for time, where in groups:
            load = (
                functools.partial(rows, zone, where) if groups[1:] else functools.partial(_part, zone, naming)
            )
            parts.append((time, load))
    return parts


def read(request: Request) -> Source:
    files, spill = numbered.files_of(request.path), Spill(request.cleanup)
    by_file = []
    for file in files:
        zones = read_zones(file, spill, request)
        highest = max(zone.dimension for zone in zones)  # the others are boundaries
        by_file.append([zone for zone in zones if zone.dimension == highest])
    zones = [zone for each in by_file for zone in each]
    naming = request.choose(_variables(files[0], zones[0], request))
    davis = re.fullmatch(r"Frame \d+", zones[0].settings.get("T", "")) and naming.labels.get("u") == "Vx"
    source = Source(naming, [], masked_as_zero=bool(davis) and not naming.labels.keys() & FLAGS)
    if "t" in naming.labels:
        source.parts = _timed_by_variable(zones, naming)
        return source
    # Tecplot writes a time of 0 for every zone that has none.
    stated = [time for zone in zones if (time := _stated_time(zone)) is not None]
    if len(set(stated)) > 1:  # a zone with no time is then scenery, such as a wall
        times, zones = stated, [zone for zone in zones if _stated_time(zone) is not None]
    elif len(files) > 1 or (request.path.is_dir() and not stated):
        times = [
            time
            for time, each in zip(numbered.times_in_names(files, request), by_file, strict=True)
            for _ in each
        ]
    elif (times := _frames(zones, naming))[-1]:
        request.say_frames_are_numbered(len(set(times)))
    else:
        times, source.timeless = [stated[0] if stated else 0.0] * len(zones), not any(stated)
    source.parts = [
        (time, functools.partial(_part, zone, naming)) for time, zone in zip(times, zones, strict=True)
    ]
    return source

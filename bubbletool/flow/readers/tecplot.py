"""Tecplot's ASCII format, which Insight, PIVlab and DaVis write too: from zones to times."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers import dialects, numbered
from bubbletool.flow.readers.names import AXES, FLAGS, Naming
from bubbletool.flow.readers.plane import outline_of_cells
from bubbletool.flow.readers.source import Part, Request, Source, Spill, by_time, parsing
from bubbletool.flow.readers.tecplot_zones import Zone, read_zones
from bubbletool.units import split_unit

_START = re.compile(r"(?i)\s*((title|variables|filetype)\s*=|zone\b.*=|zone\s*$)")
_NUMBER = r"\s*([-+]?\d*\.?\d+(?:[ed][-+]?\d+)?)"
#: In a zone's title. A time comes before a count, as in "step 100, time = 0.01".
_IN_TITLE = (rf"(?i)\b(?:t\s*[=:]|time\s*[=:_]?){_NUMBER}", rf"(?i)\b(?:frame|step)\s*[=:_]?{_NUMBER}")
SUFFIXES = (".tec", ".plt", ".tp", ".v3d")


def can_open(path: Path) -> bool:
    """Tecplot's text goes by many endings."""
    if table_layout.is_workbook(path):
        return False
    lines = [line for line in table_layout.top_lines(path) if not line.lstrip().startswith("#")]
    text = "\n".join(lines).strip()
    first_line = text.partition("\n")[0]
    return bool(_START.match(first_line) and re.search(r"(?i)\bvariables\s*=|\bzone\b", text))


def _variables(first: Zone, request: Request) -> dict[str, str]:
    """The unit of each. PIVlab gives those in a comment."""
    top = table_layout.top_lines(first.path, dialects.TOP)
    comments = "\n".join(line for line in top if line.startswith("# x ["))
    units = dialects.pivlab_units(dict(re.findall(r"(\w+) \[(.*?)\]", comments)), top)
    variables = {name: units.get(name, "") for name in first.names}
    # On a mesh, whose nodes are of one time, T is the temperature.
    if first.dimension > 1 and "t" not in request.options.pairs("field"):
        variables.pop("T", None)
    return variables


def _masks_as_zero(first: Zone, naming: Naming) -> bool:
    """DaVis writes a vector that it lacks as 0, 0. Its zones and its velocities have names of their own."""
    is_frame = re.fullmatch(r"Frame \d+", first.settings.get("T", ""))
    velocity = split_unit(naming.labels.get("u", ""))[0]
    is_davis = bool(is_frame) and velocity in ("Vx", "Velocity u", "Displacement u")
    return is_davis and not naming.labels.keys() & FLAGS


def _flat_cells(zone: Zone, points: np.ndarray) -> np.ndarray | None:
    """The cells, unless they fold over, as they do where a program has written I for J."""
    cells = zone.cells()
    if cells is None or zone.dimension != 2:
        return None
    if zone.ordered:
        corners = points[cells]
        normals = np.cross(corners[:, 2] - corners[:, 0], corners[:, 3] - corners[:, 1])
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
    texts = [zone.settings.get("SOLUTIONTIME"), zone.settings.get("COMMON.TIME")]
    for pattern in _IN_TITLE:
        texts += re.findall(pattern, zone.settings.get("T", ""))
    return next((zone.number(text) for text in texts if text), None)


def _frame_numbers(zones: list[Zone], naming: Naming) -> list[float]:
    """A zone that repeats the nodes of another starts a frame. The others are blocks of one frame."""
    numbers: list[float] = []
    meshes_in_frame: set[int] = set()
    frame = 0.0
    for zone in zones:
        places = [zone.names.index(naming.labels[axis]) for axis in AXES if axis in naming.labels]
        mesh = hash(b"".join(zone.values(place).tobytes() for place in places))
        if mesh in meshes_in_frame:
            frame += 1
            meshes_in_frame.clear()
        meshes_in_frame.add(mesh)
        numbers.append(frame)
    return numbers


def _timed_by_variable(zones: Iterable[Zone], naming: Naming) -> list:
    def some_rows(zone: Zone, rows: slice | np.ndarray) -> Part:
        return Part({role: values[rows] for role, values in _part(zone, naming).values.items()})

    parts = []
    for zone in zones:
        groups = list(by_time(zone.values(zone.names.index(naming.labels["t"]))))
        for time, rows in groups:
            if len(groups) == 1:
                parts.append((time, functools.partial(_part, zone, naming)))
            else:
                parts.append((time, functools.partial(some_rows, zone, rows)))
    return parts


def _without_boundaries(zones: list[Zone]) -> list[Zone]:
    highest = max(zone.dimension for zone in zones)
    return [zone for zone in zones if zone.dimension == highest]


def read(request: Request) -> Source:
    spill = Spill(request.cleanup)
    zones = [zone for file in request.files for zone in _without_boundaries(read_zones(file, spill, request))]
    naming = request.choose(_variables(zones[0], request))
    source = Source(naming, [], masked_as_zero=_masks_as_zero(zones[0], naming))
    if "t" in naming.labels:
        source.parts = _timed_by_variable(zones, naming)
        return source
    stated = [time for time in map(_stated_time, zones) if time is not None]
    # Tecplot writes a time of 0 for every zone that has none, so only times that differ are sure.
    if len(set(stated)) > 1:
        times = stated
        zones = [zone for zone in zones if _stated_time(zone) is not None]  # the others are walls or the like
    elif len(request.files) > 1 or (request.path.is_dir() and not stated):
        time_of_file = dict(zip(request.files, numbered.times_in_names(request), strict=True))
        times = [time_of_file[zone.path] for zone in zones]
    else:
        times = _frame_numbers(zones, naming)
        if len(set(times)) > 1:
            request.say_frames_are_numbered(len(set(times)))
        else:
            times = [stated[0] if stated else 0.0 for _ in zones]
            source.timeless = not any(stated)
    source.parts = [
        (time, functools.partial(_part, zone, naming)) for time, zone in zip(times, zones, strict=True)
    ]
    return source

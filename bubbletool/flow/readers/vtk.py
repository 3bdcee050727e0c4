"""VTK files, alone, numbered in a folder or listed in a .pvd. PyVista parses them."""

import contextlib
import functools
import json
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.paraview import MARK, RECORD, VTK_TRIANGLE
from bubbletool.flow.readers import numbered
from bubbletool.flow.readers.names import AXES, FLAGS, Naming
from bubbletool.flow.readers.plane import outline_of_cells
from bubbletool.flow.readers.source import Part, Request, Source, as_decimals, parsing
from bubbletool.flow.record import attrs_in_record

PIECE_SUFFIXES = (".vtu", ".vtk", ".vtp", ".vti", ".vtr", ".vts", ".vtm", ".pvtu")
SUFFIXES = (".pvd", *PIECE_SUFFIXES)
GHOSTS = "vtkGhostType"
GHOST_CELL = 1 | 8 | 32  #: its bits for a cell that is repeated, replaced by finer ones or hidden
HIDDEN_POINT = 2
HEADER_BYTES = 600  #: a legacy file says within these whether it is text


def can_open(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _blocks(mesh: Any) -> Iterator[Any]:
    if hasattr(mesh, "n_blocks"):
        for block in mesh:
            if block is not None:
                yield from _blocks(block)
    elif mesh.n_points:
        yield mesh


@contextlib.contextmanager
def _raising_complaints() -> Iterator[None]:
    """VTK only logs that a file is short, and hands back arrays that end in whatever was in memory."""
    from vtkmodules.vtkCommonCore import vtkOutputWindow, vtkStringOutputWindow

    usual, window = vtkOutputWindow.GetInstance(), vtkStringOutputWindow()
    vtkOutputWindow.SetInstance(window)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "The VTK reader")
            yield
    finally:
        vtkOutputWindow.SetInstance(usual)
    if re.search("(?i)error|mismatch", window.GetOutput()):
        raise ValueError("VTK could not read all of it")


def _check_last_array(file: Path, mesh: Any) -> None:
    """Count the numbers that end a legacy text file: VTK does not even log that they are too few."""
    content = file.read_bytes()
    if not re.search(rb"\nASCII\s", content[:HEADER_BYTES]):
        return
    last_heading = re.match(rb"(?s:.*)\n(?!nan|inf)([A-Za-z][^\n]*)", content)
    if not last_heading:
        return
    match last_heading[1].split():
        case [_, components, tuples, _] if components.isdigit() and tuples.isdigit():
            allowed = [int(components) * int(tuples)]
        case [b"LOOKUP_TABLE", _] | [b"VECTORS", _, _]:
            allowed = [size * width for size in (mesh.n_points, mesh.n_cells) for width in (1, 2, 3, 4)]
        case _:
            return
    if len(content[last_heading.end() :].split()) not in allowed:
        raise ValueError("its last array is short")


def _cell_of_each_corner(grid: Any) -> np.ndarray:
    return np.arange(grid.n_cells).repeat(np.diff(grid.cell_offsets))


def _without_ghosts(block: Any) -> Any:
    """As an unstructured grid, without hidden points, and cells that are hidden, repeated or replaced."""
    block = block.copy(deep=False)
    cell_marks = np.asarray(block.cell_data.pop(GHOSTS, 0))
    point_marks = np.asarray(block.point_data.pop(GHOSTS, 0))
    grid = block.cast_to_unstructured_grid()
    if "vtkValidPointMask" in grid.point_data:  # a resampled grid keeps its points, as not observed
        return grid
    kept = np.broadcast_to((cell_marks & GHOST_CELL) == 0, grid.n_cells).copy()
    hidden = (point_marks & HIDDEN_POINT) > 0
    if hidden.any():
        hidden_corners = hidden[grid.cell_connectivity]
        kept[_cell_of_each_corner(grid)[hidden_corners]] = False
    if kept.all():
        return grid
    return grid.extract_cells(np.flatnonzero(kept), pass_cell_ids=False, pass_point_ids=False)


def _dimension(block: Any) -> int:
    return block.get_cell(0).dimension if block.n_cells else 0


def _open(file: Path) -> Any:
    """The file as one unstructured grid. Of several blocks, those of lower dimension are boundaries."""
    try:
        import pyvista
    except ImportError:
        raise InputError(
            f"Reading {file} needs VTK. Install it with: pip install pyvista (the vtk extra)"
        ) from None
    file.stat()  # for the usual error if a .pvd lists a file that is not there
    with parsing(file, "a VTK file"), pyvista.vtk_verbosity("off"), _raising_complaints():
        whole = pyvista.read(file)
        blocks = [grid for grid in map(_without_ghosts, _blocks(whole)) if grid.n_points]
        if not blocks:
            raise ValueError("it has no points")
        if file.suffix.lower() == ".vtk":
            _check_last_array(file, whole)
        highest = max(map(_dimension, blocks))
        blocks = [block for block in blocks if _dimension(block) == highest]
        mesh = blocks[0] if len(blocks) == 1 else pyvista.merge(blocks, merge_points=False)
        mesh.field_data.update(whole.field_data)
    if MARK in mesh.field_data:
        mesh.point_data.pop("velocity", None)
    return mesh


def _arrays(data: Any) -> dict[str, np.ndarray]:
    """The numeric arrays. A vector's components are named as ParaView does: U:0, U:1."""
    found = {}
    for name in data.keys():  # noqa: SIM118
        array = np.asarray(data[name])
        if array.dtype.kind in "fiub" and array.ndim == 1:
            found[name] = array
        elif array.dtype.kind in "fiub" and array.shape[1] <= 3:
            found |= {f"{name}:{index}": column for index, column in enumerate(array.T)}
    return found


def _outline(mesh: Any, axis: int) -> tuple[np.ndarray, np.ndarray]:
    return outline_of_cells(_cell_of_each_corner(mesh), np.asarray(mesh.points)[mesh.cell_connectivity], axis)


def _triangles(mesh: Any) -> np.ndarray | None:
    """(triangle, 3) point numbers of a flat mesh, or of the surface of a solid one."""
    bare = mesh.copy(deep=False)
    bare.clear_data()
    surface = bare.extract_surface(algorithm="dataset_surface").triangulate()
    faces = surface.cast_to_unstructured_grid().cells_dict if surface.n_points else {}
    if VTK_TRIANGLE not in faces:
        return None
    return np.asarray(surface.point_data["vtkOriginalPointIds"])[faces[VTK_TRIANGLE]]


def _part(mesh: Any, naming: Naming) -> Part:
    wanted = {role: label for role, label in naming.labels.items() if role not in (*AXES, "t", "area")}
    fields = [label for role, label in wanted.items() if role not in FLAGS]
    on_cells, on_points = _arrays(mesh.cell_data), _arrays(mesh.point_data)
    # A finite-volume solver's own values are those of the cells; the points' are interpolated from them.
    only_on_points = [label for label in fields if label in on_points and label not in on_cells]
    if on_cells and fields and not only_on_points:
        points, found = np.asarray(mesh.cell_centers().points), on_cells
        part = Part({}, outline=functools.partial(_outline, mesh))
    else:
        if any(label in on_cells and label not in on_points for label in fields):
            on_points = _arrays(mesh.cell_data_to_point_data().point_data) | on_points
        points, found = np.asarray(mesh.points), on_points
        part = Part({}, cells=_triangles(mesh))
    part.values = dict(zip(AXES, points.T, strict=True))
    part.values |= {role: found[label] for role, label in wanted.items() if label in found}
    return part


def _time_of(mesh: Any) -> float | None:
    for name in ("TimeValue", "TIME", "Time", "time"):
        if name in mesh.field_data:
            return float(as_decimals(np.ravel(mesh.field_data[name]))[0])
    return None


def _collection(path: Path) -> tuple[list[float], list[Path], dict[str, Any]]:
    """The time and the file of each entry of a .pvd, and the record if bubbletool wrote it."""
    with parsing(path, "a .pvd file"):
        root = ElementTree.parse(path).getroot()
        entries = [entry.attrib for entry in root.iter("DataSet")]
        files = [path.parent / entry["file"].replace("\\", "/") for entry in entries]
        if not files or any(file.suffix.lower() not in PIECE_SUFFIXES for file in files):
            raise ValueError("it must list VTK files")
        times = [float(entry.get("timestep", 0)) for entry in entries]
        return times, files, json.loads(root.get("bubbletool", "{}"))


def _record_in(mesh: Any, file: Path) -> dict[str, Any]:
    """Each of our pieces repeats the record of its .pvd file, without which it may be read."""
    if RECORD not in mesh.field_data:
        return {}
    with parsing(file, "as bubbletool wrote it"):
        return json.loads(np.asarray(mesh.field_data[RECORD], np.uint8).tobytes())


def _own_times(files: list[Path], opened: Callable[[Path], Any]) -> list[float] | None:
    """None unless every file states its time."""
    times = []
    for file in files:
        time = _time_of(opened(file))
        if time is None:
            return None
        times.append(time)
    return times


def _pivlab_units(file: Path) -> dict[str, str]:
    """PIVlab gives the velocity's unit in the title."""
    with file.open("rb") as stream:
        found = re.search(r"VTK from PIVlab \[((\w+)/\w+)\]", stream.read(HEADER_BYTES).decode("latin-1"))
    if not found:
        return {}
    velocity, length = found.groups()
    return {"x": length} | {f"velocity_vectors:{axis}": velocity for axis in range(3)}


def read(request: Request) -> Source:
    opened = functools.lru_cache(1)(_open)
    times: list[float] | None
    if request.path.suffix.lower() == ".pvd":
        times, files, record = _collection(request.path)
    else:
        files = request.files
        record = _record_in(opened(files[0]), files[0])
        times = _own_times(files, opened)
    if times is None and request.path.is_dir():
        times = numbered.times_in_names(request)
    with parsing(request.path, "as bubbletool wrote it"):
        attrs = attrs_in_record(record, request.path) if record else {}

    units = record.get("units") or _pivlab_units(files[0])
    variables = dict.fromkeys(AXES, units.get("x", ""))
    for file in (files[-1], files[0]):  # the first time often lacks a field, as an OpenFOAM case lacks p
        mesh = opened(file)
        request.check_size(nodes=mesh.n_points)
        for label in (*_arrays(mesh.point_data), *_arrays(mesh.cell_data)):
            if label.lower() not in (*AXES, "t", "time"):
                variables[label] = units.get(label, "")
    naming = request.choose(variables)
    naming.units.setdefault("t", units.get("time", ""))

    def load(file: Path) -> Part:
        return _part(opened(file), naming)

    parts = [(time, functools.partial(load, file)) for time, file in zip(times or [0.0], files, strict=True)]
    return Source(naming, list(parts), timeless=times is None, ours=MARK in mesh.field_data, attrs=attrs)

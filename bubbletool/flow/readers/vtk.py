"""VTK files, alone, numbered in a folder or listed in a .pvd. PyVista parses them."""

import contextlib
import functools
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FORMAT_VERSION
from bubbletool.flow.paraview import MARK, VTK_TRIANGLE
from bubbletool.flow.readers import numbered
from bubbletool.flow.readers.names import AXES, FLAGS, Naming
from bubbletool.flow.readers.plane import outline_of_cells
from bubbletool.flow.readers.source import Part, Request, Source, parsing
from bubbletool.provenance import check_format_version

GHOSTS, GHOST_CELL, HIDDEN_POINT = "vtkGhostType", 1 | 8 | 32, 2


def _blocks(mesh: Any) -> Iterator[Any]:
    if hasattr(mesh, "n_blocks"):
        for block in mesh:
            yield from _blocks(block) if block is not None else ()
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
    if not re.search(rb"\nASCII\s", content[:600]):
        return
    heading = re.match(rb"(?s:.*)\n(?!nan|inf)([A-Za-z][^\n]*)", content)
    words, count = (heading[1].split(), len(content[heading.end() :].split())) if heading else ([b""], 0)
    if len(words) == 4 and words[1].isdigit() and words[2].isdigit():
        allowed = [int(words[1]) * int(words[2])]
    elif words[0] in (b"LOOKUP_TABLE", b"VECTORS") and len(words) == 2 + (words[0] == b"VECTORS"):
        allowed = [size * width for size in (mesh.n_points, mesh.n_cells) for width in (1, 2, 3, 4)]
    else:
        return
    if count not in allowed:
        raise ValueError("its last array is short")


def _without_ghosts(block: Any) -> Any:
    """As an unstructured grid, without hidden points, and cells that are hidden, repeated or replaced."""
    block = block.copy(deep=False)
    cells, points = (np.asarray(data.pop(GHOSTS, 0)) for data in (block.cell_data, block.point_data))
    grid = block.cast_to_unstructured_grid()
    if "vtkValidPointMask" in grid.point_data:  # a resampled grid keeps its points, as not observed
        return grid
    kept = np.broadcast_to(cells & GHOST_CELL == 0, grid.n_cells).copy()
    if (hidden := points & HIDDEN_POINT > 0).any():
        kept[np.arange(grid.n_cells).repeat(np.diff(grid.cell_offsets))[hidden[grid.cell_connectivity]]] = (
            False
        )
    return (
        grid
        if kept.all()
        else grid.extract_cells(np.flatnonzero(kept), pass_cell_ids=False, pass_point_ids=False)
    )


def _open(file: Path) -> Any:
    """The file as one unstructured grid. Of several blocks, those of lower dimension are boundaries."""
    try:
        import pyvista
    except ImportError:
        raise InputError(
            f"Reading {file} needs VTK. Install it with: pip install pyvista (the vtk extra)"
        ) from None
    file.stat()
    with parsing(file, "a VTK file"), pyvista.vtk_verbosity("off"), _raising_complaints():
        whole = pyvista.read(file)
        blocks = [grid for block in _blocks(whole) if (grid := _without_ghosts(block)).n_points]
        if not blocks:
            raise ValueError("it has no points")
        if file.suffix.lower() == ".vtk":
            _check_last_array(file, whole)
        if len(blocks) > 1:
            dimensions = [block.get_cell(0).dimension if block.n_cells else 0 for block in blocks]
            blocks = [
                block for block, each in zip(blocks, dimensions, strict=True) if each == max(dimensions)
            ]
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
    cell = np.arange(mesh.n_cells).repeat(np.diff(mesh.cell_offsets))
    return outline_of_cells(cell, np.asarray(mesh.points)[mesh.cell_connectivity], axis)


def _triangles(mesh: Any) -> np.ndarray | None:
    """(triangle, 3) point numbers of a flat mesh, or of the surface of a solid one."""
    bare = mesh.copy(deep=False)
    bare.clear_data()
    surface = bare.extract_surface(algorithm="dataset_surface").triangulate()
    if not surface.n_points or not (faces := surface.cast_to_unstructured_grid().cells_dict).keys() & {
        VTK_TRIANGLE
    }:
        return None
    return np.asarray(surface.point_data["vtkOriginalPointIds"])[faces[VTK_TRIANGLE]]


def _part(mesh: Any, naming: Naming) -> Part:
    wanted = {role: label for role, label in naming.labels.items() if role not in (*AXES, "t", "area")}
    fields = [label for role, label in wanted.items() if role not in FLAGS]
    on_cells, on_points = _arrays(mesh.cell_data), _arrays(mesh.point_data)
    # A finite-volume solver's own values are those of the cells; the points' are interpolated from them.
    if on_cells and all(label in on_cells or label not in on_points for label in fields) and fields:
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
    stated = [
        mesh.field_data[name] for name in ("TimeValue", "TIME", "Time", "time") if name in mesh.field_data
    ]
    return float(str(stated[0][0])) if stated else None  # as text, so that single precision's 0.1 stays 0.1


def _collection(path: Path) -> tuple[list[float], list[Path], dict[str, Any]]:
    """The time and the file of each entry of a .pvd, and the record if bubbletool wrote it."""
    with parsing(path, "a .pvd file"):
        root = ElementTree.parse(path).getroot()
        entries = [entry.attrib for entry in root.iter("DataSet")]
        about = json.loads(root.get("bubbletool", "{}"))
        check_format_version(about.get("format_version", 1), FORMAT_VERSION, path)
        files = [path.parent / entry["file"].replace("\\", "/") for entry in entries]
        if not files or any(file.suffix.lower() not in numbered.VTK_SUFFIXES for file in files):
            raise ValueError("it must list VTK files")
        return [float(entry.get("timestep", 0)) for entry in entries], files, about


def _pivlab_units(file: Path) -> dict[str, str]:
    """PIVlab gives the velocity's unit in the title."""
    with file.open("rb") as stream:
        found = re.search(r"VTK from PIVlab \[((\w+)/\w+)\]", stream.read(100).decode("latin-1"))
    return {"x": found[2]} | {f"velocity_vectors:{axis}": found[1] for axis in range(3)} if found else {}


def read(request: Request) -> Source:
    opened = functools.lru_cache(1)(_open)
    about: dict[str, Any] = {}
    stated: list[Any]
    if request.path.suffix.lower() == ".pvd":
        stated, files, about = _collection(request.path)
    else:
        files = numbered.files_of(request.path)
        stated = [None] if _time_of(opened(files[0])) is None else [_time_of(opened(file)) for file in files]
    from_names = None in stated and request.path.is_dir()
    times = numbered.times_in_names(files, request) if from_names else [time or 0.0 for time in stated]

    # The first time often lacks a field, as an OpenFOAM case lacks p.
    units = about.get("units") or _pivlab_units(files[0])
    variables = {axis: units.get("x", "") for axis in AXES}
    for file in (files[-1], files[0]):
        mesh = opened(file)
        request.check_size(nodes=mesh.n_points)
        labels = [*_arrays(mesh.point_data), *_arrays(mesh.cell_data)]
        variables |= {
            label: units.get(label, "") for label in labels if label.lower() not in (*AXES, "t", "time")
        }
    naming = request.choose(variables)
    naming.units.setdefault("t", units.get("time", ""))

    def load(file: Path) -> Part:
        return _part(opened(file), naming)

    parts = [(time, functools.partial(load, file)) for time, file in zip(times, files, strict=True)]
    return Source(
        naming,
        list(parts),
        timeless=None in stated and not from_names,
        ours=MARK in mesh.field_data,
        attrs=about.get("domain", {}),
    )

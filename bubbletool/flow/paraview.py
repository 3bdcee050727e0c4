"""A .pvd series for ParaView, written as VTK's XML so that it needs no VTK."""

import base64
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import xarray as xr

from bubbletool.flow.dataset import FORMAT_VERSION, field_names, mesh_moves, positions
from bubbletool.flow.mesh import triangles

VTK_VERTEX, VTK_TRIANGLE = 1, 5
#: The field data that marks a .vtu as ours, in which `velocity` repeats u and v for ParaView's glyphs.
MARK = "bubbletool_format_version"
RECORD = "bubbletool_record"  #: and the field data that holds the bytes of its record


def node_variables(fields: xr.Dataset) -> list[str]:
    """The fields in their usual order, and then whatever else has a value at each time and node."""
    others = (str(name) for name in fields if fields[name].dims == ("time", "node"))
    return list(dict.fromkeys([*field_names(fields), *others]))


def _add_array(parent: Element, name: str, array: np.ndarray) -> None:
    kind = {"f": "Float", "i": "Int", "u": "UInt"}[array.dtype.kind] + str(8 * array.itemsize)
    content = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    shape = {"NumberOfTuples": str(len(array)), "NumberOfComponents": str(array.size // len(array))}
    element = SubElement(parent, "DataArray", shape, type=kind, Name=name, format="binary")
    element.text = base64.b64encode(len(content).to_bytes(8, "little") + content).decode()


def _grid(fields: xr.Dataset, index: int, cells: np.ndarray, record: str) -> Element:
    points = positions(fields, index)
    present = np.isfinite(points[:, 0])
    count = int(present.sum())
    new_numbers = np.cumsum(present) - 1
    # Nodes on a line have no triangles, and each is then a cell of its own.
    cells = new_numbers[cells] if len(cells) else np.arange(count)[:, None]
    values = {name: fields[name].values[index][present] for name in node_variables(fields)}
    if "u" in values and "v" in values:
        values["velocity"] = np.column_stack([values["u"], values["v"], np.zeros_like(values["u"])])

    root = Element(
        "VTKFile", type="UnstructuredGrid", version="1.0", byte_order="LittleEndian", header_type="UInt64"
    )
    grid = SubElement(root, "UnstructuredGrid")
    about = SubElement(grid, "FieldData")
    _add_array(about, "TimeValue", fields["time"].values[[index]])
    _add_array(about, MARK, np.array([FORMAT_VERSION]))
    _add_array(about, RECORD, np.frombuffer(record.encode(), np.uint8))
    piece = SubElement(grid, "Piece", NumberOfPoints=str(count), NumberOfCells=str(len(cells)))
    _add_array(SubElement(piece, "Points"), "Points", np.column_stack([points[present], np.zeros(count)]))
    topology, corners = SubElement(piece, "Cells"), cells.shape[1]
    _add_array(topology, "connectivity", cells.ravel())
    _add_array(topology, "offsets", corners * np.arange(1, len(cells) + 1))
    _add_array(topology, "types", np.full(len(cells), VTK_TRIANGLE if corners == 3 else VTK_VERTEX, np.uint8))
    point_data = SubElement(piece, "PointData")
    for name, array in values.items():
        _add_array(point_data, name, array)
    return root


def step_name(index: int) -> str:
    return f"step_{index:05d}.vtu"


def write_series(fields: xr.Dataset, path: Path, pieces: Path, folder: str, record: str) -> None:
    """Write a .vtu per time in `pieces`, and in `path` their list, which expects them in `folder`."""
    root = Element("VTKFile", type="Collection", version="0.1", bubbletool=record)
    collection = SubElement(root, "Collection")
    for index, time in enumerate(fields["time"].values):
        if index == 0 or mesh_moves(fields):
            cells = triangles(fields, index)
        name = step_name(index)
        ElementTree(_grid(fields, index, cells, record)).write(pieces / name, "utf-8", xml_declaration=True)
        SubElement(collection, "DataSet", timestep=repr(float(time)), file=f"{folder}/{name}")
    ElementTree(root).write(path, "utf-8", xml_declaration=True)

"""Writing fields: NetCDF, the long table, the BubbleNet authors' .mat layout and a series for ParaView."""

import io
import itertools
import json
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow import record
from bubbletool.flow.dataset import FORMAT_VERSION, UNITS_FILE, mesh_moves, positions
from bubbletool.flow.paraview import node_variables, step_name, write_series
from bubbletool.outputs import Outputs, PathLike, beside, write_json
from bubbletool.provenance import provenance, readable
from bubbletool.spreadsheets import FORMULA_START

MAT_VARIABLE_BYTES = 2**31  #: the most that MATLAB reads from one variable of a v5 file


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself until HDF5 has closed the file: told at once, HDF5 crashes at exit."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        whole = memoryview(data).cast("B")
        written = 0
        try:
            while written < len(whole) and not self.failure:
                written += super().write(whole[written:])
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        return 0 if self.failure else super().truncate(size)


def _write_netcdf(fields: xr.Dataset, path: Path) -> None:
    with _PatientFile(path, "w+") as stream:
        try:
            fields.drop_encoding().to_netcdf(stream, engine="h5netcdf")
        finally:
            if stream.failure:
                raise stream.failure


def _cells(values: np.ndarray) -> list[str]:
    """Each number in the fewest digits that give it back; an empty cell where there is none."""
    return np.where(np.isnan(values), "", values.astype(str)).tolist()


def _text_cell(text: str) -> str:
    safe = re.sub(FORMULA_START, r"'\1", text).replace('"', "'")
    return f'"{safe}"' if "," in safe else safe


def _write_table(fields: xr.Dataset, path: Path) -> None:
    names = node_variables(fields)
    constants = record.constant_columns(fields, ["x", "y", "t", *names])
    verdicts, reasons = record.verdict_cells(fields)
    header = ["x", "y", "t", *names, *constants]
    if verdicts:
        header += [record.VERDICT, record.REASON]
    constant_cells = [
        cell if name in record.NUMBER_COLUMNS else _text_cell(cell) for name, cell in constants.items()
    ]
    with path.open("w", newline="", encoding="utf-8") as stream:
        stream.write(",".join(header) + "\n")
        for index, time in enumerate(fields["time"].values):
            # Turning numbers into text is the slow part, so a fixed mesh's is done once.
            if index == 0 or mesh_moves(fields):
                points = positions(fields, index)
                present = np.isfinite(points[:, 0])
                places = [_cells(axis) for axis in points[present].T]
            columns: list[Iterable[str]] = [*places, itertools.repeat(str(time))]
            columns += [_cells(fields[name].values[index][present]) for name in names]
            if constants:
                columns.append(itertools.repeat(",".join(constant_cells)))
            if verdicts:
                first_row = _text_cell(reasons) if index == 0 else ""
                columns.append(itertools.repeat(_text_cell(verdicts[index])))
                columns.append(itertools.chain([first_row], itertools.repeat("")))
            stream.writelines(",".join(row) + "\n" for row in zip(*columns, strict=False))
    if constants:
        write_json(record.record_of(fields), beside(path, UNITS_FILE))


def _write_matlab(fields: xr.Dataset, path: Path) -> None:
    from scipy.io import savemat

    points = np.stack([fields["x"].values.T, fields["y"].values.T], axis=1)
    arrays = {"X": points, "t": fields["time"].values[:, None]}
    arrays |= {"phil" if name == "phi" else name: fields[name].values.T for name in node_variables(fields)}
    if "area" in fields.coords and not mesh_moves(fields):
        arrays["area"] = fields["area"].values[:, None]
    if max(array.nbytes for array in arrays.values()) >= MAT_VARIABLE_BYTES:
        raise InputError(f"{path.name}: a .mat file holds at most 2 GB a field. Write a .nc file.")
    savemat(path, {**arrays, "bubbletool": json.dumps(record.record_of(fields))}, appendmat=False)


WRITERS = {".nc": _write_netcdf, ".csv": _write_table, ".mat": _write_matlab}
SUFFIXES = (*WRITERS, ".pvd")


def claim_fields(
    outputs: Outputs, path: PathLike | None, inputs: Iterable[Any] = ()
) -> Callable[[xr.Dataset], None]:
    """Claim `path` for fields, and return the function that writes them. With no path, it does nothing.

    `inputs` (paths or datasets) are recorded in the file's provenance, and are never overwritten.
    """
    from bubbletool.flow.readers import member_files

    if path is None:
        return lambda fields: None
    suffix, inputs = Path(path).suffix.lower(), list(inputs)
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: fields are written as {', '.join(SUFFIXES)}. Use one of these endings.")
    if suffix == ".pvd" and readable(Path(path).name) != Path(path).name:
        raise InputError(
            f"{path}: a .pvd file lists its pieces in UTF-8, which this name is not. Choose another."
        )
    for source in [Path(item) for item in inputs if isinstance(item, str | os.PathLike)]:
        outputs.protect([source, *member_files(source)])
    draft = outputs.file(path, "fields", [UNITS_FILE] if suffix == ".csv" else [])
    folder = beside(path, "vtu")
    pieces = outputs.folder(folder, "fields", [step_name(0)]) if suffix == ".pvd" else None

    def write(fields: xr.Dataset) -> None:
        stamped = fields.assign_attrs(
            format_version=FORMAT_VERSION, provenance=json.dumps(provenance(inputs))
        )
        stamped = stamped.transpose("time", "node", ...)
        if pieces:
            write_series(stamped, draft, pieces, folder.name, json.dumps(record.record_of(stamped)))
        else:
            WRITERS[suffix](stamped, draft)

    return write


def write_fields(
    fields: xr.Dataset, path: PathLike, inputs: Iterable[Any] = (), *, overwrite: bool = False
) -> Path:
    """Write `fields`, whole or not at all, in the format that the ending of `path` names.

    `inputs` (paths or datasets) are recorded in the file's provenance, and are never overwritten.
    `overwrite` replaces another kind of result, and side files that someone else wrote or changed.
    """
    with Outputs(overwrite=overwrite) as outputs:
        claim_fields(outputs, path, inputs)(fields)
    return Path(path)

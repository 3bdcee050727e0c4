"""MATLAB files, v5 and v7.3, with their structures and cell arrays; and PIVlab's among them."""

import dataclasses
import functools
import itertools
import json
import re
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.readers import arrays, hdf5
from bubbletool.flow.readers.source import Request, Source, Spill, parsing
from bubbletool.flow.readers.variables import Variable
from bubbletool.flow.record import attrs_in_record

SUFFIXES = (".mat",)
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
NUMERIC = ("double", "single", "logical", *INTEGERS)
PIVLAB_STAGES = ("_smoothed", "_filtered", "_original", "")  #: the last one first
#: Our variables that have other names in the BubbleNet authors' layout.
AUTHORS_NAMES = {"x": "X", "time": "t", "phi": "phil"}


def can_open(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def _tree(value: Any) -> Any:
    """What `loadmat` gives, in the form of `hdf5.tree`."""
    if not isinstance(value, np.ndarray):
        return None
    if value.dtype.names:
        return [{name: _tree(item[name]) for name in value.dtype.names} for item in value.ravel("F")]
    if value.dtype.kind == "O":
        return [_tree(item) for item in value.ravel("F")]
    return Variable.of(value) if value.dtype.kind in "fiubc" else "".join(map(str, value.ravel()))


def _version_5(request: Request) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    @functools.lru_cache(1)
    def load(name: str) -> np.ndarray:
        load.cache_clear()  # so that two variables are never in memory at once
        with parsing(request.path, "a MATLAB file"):
            return loadmat(request.path, variable_names=[name], appendmat=False)[name]

    def read(name: str, where: tuple[Any, ...]) -> np.ndarray:
        return np.array(load(name)[where])

    request.cleanup.callback(load.cache_clear)
    with parsing(request.path, "a MATLAB file"):
        listed = whosmat(request.path, appendmat=False)
    # The listing of a file that is cut short just lacks the later variables.
    for name, _, kind in listed[-1:]:
        if kind in NUMERIC:
            load(name)
    return {
        name: Variable(shape, functools.partial(read, name)) if kind in NUMERIC else _tree(load(name))
        for name, shape, kind in listed
        if kind in (*NUMERIC, "cell", "struct", "char")
    }


def _last_stages(found: dict[str, Any], name: str, unit: str) -> list[Variable | None]:
    """For each frame, a variable of PIVlab's at the last stage that the frame has."""
    stored = [found.get(name + ending) for ending in PIVLAB_STAGES]
    stages = [stage if isinstance(stage, list) else [stage] for stage in stored]
    frames = []
    for versions in itertools.zip_longest(*stages):
        made = [version for version in versions if version and 0 not in version.shape]
        frames.append(dataclasses.replace(made[0], unit=unit) if made else None)
    return frames


def _from_pivlab(found: dict[str, Any]) -> dict[str, Any]:
    """With u, v and typevector at their last stage, as PIVlab's other exports are."""
    stated = re.findall(r"\[(.*?)\]", str(found.get("units"))) or [""]
    length, velocity = stated[0], stated[-1]
    units = {"x": length, "y": length, "u": velocity, "v": velocity, "typevector": ""}
    found |= {name: _last_stages(found, name, unit) for name, unit in units.items()}
    return {name: item for name, item in found.items() if name not in ("u_component", "v_component")}


def _our_attrs(found: dict[str, Any], request: Request) -> dict[str, Any]:
    """Those in the record of a file that bubbletool wrote. The variables get their units from it."""
    with parsing(request.path, "as bubbletool wrote it"):
        record = json.loads(found["bubbletool"])
        attrs = attrs_in_record(record, request.path)
        for name, unit in record["units"].items():
            if variable := found.get(AUTHORS_NAMES.get(name, name)):
                variable.unit = unit
    return attrs


def read(request: Request) -> Source:
    if h5py.is_hdf5(request.path):
        with parsing(request.path, "a MATLAB file"):
            found = hdf5.tree(hdf5.open_file(request), request, matlab=True)
        spill = None
    else:
        found = _version_5(request)
        spill = Spill(request.cleanup)  # such a file gives a variable only whole
    if "resultslist" in found:
        raise InputError(
            f"{request.path} is a PIVlab session. Open it there, and choose File > Export > MAT file."
        )
    if "u_original" in found:
        found = _from_pivlab(found)
    ours, attrs = "bubbletool" in found, {}
    if ours:
        attrs = _our_attrs(found, request)
        request.options = dataclasses.replace(request.options, axes="node,time")
    source = arrays.source(found, request, "y,x,time", spill)
    return dataclasses.replace(source, ours=ours, attrs=attrs)

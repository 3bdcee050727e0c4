"""OpenFOAM cases, whole or decomposed, at the centres of their cells. foamlib parses the files."""

import functools
import gzip
import re
from pathlib import Path
from typing import Any

import numpy as np
from foamlib import FoamFile

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain
from bubbletool.flow.readers import foam_boundary
from bubbletool.flow.readers.names import AXES, Naming
from bubbletool.flow.readers.polymesh import PolyMesh
from bubbletool.flow.readers.source import Part, Request, Source, parsing

#: By the powers of mass, length and time. The last is the pressure over density of incompressible solvers.
UNITS: dict[tuple[int, ...], str] = {
    (0, 0, 0): "1",
    (0, 1, -1): "m/s",
    (1, -1, -2): "Pa",
    (0, 2, -2): "m^2/s^2",
}


#: Templates, backups, earlier time levels and the volumes of the cells.
NO_RESULT = r"\.(orig|org|bak)$|~$|_0$|^\.|^V$"


def _stored(path: Path) -> Path | None:
    return next((file for file in (path, path.with_name(f"{path.name}.gz")) if file.is_file()), None)


def _entry(file: Path, key: str | None) -> Any:
    with parsing(file, "an OpenFOAM file"):
        return FoamFile(file)[key]


def _head(file: Path) -> str:
    with (
        parsing(file, "an OpenFOAM file"),
        (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream,
    ):
        return stream.read(4096).decode(errors="replace")


def _time_folders(root: Path) -> dict[float, Path]:
    folders = [item for item in root.iterdir() if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", item.name)]
    return dict(sorted((float(folder.name), folder) for folder in folders if folder.is_dir()))


def _variables(folders: list[Path]) -> dict[str, str]:
    """The unit of each field of cells, by label. Those of faces, such as the flux phi, are left out."""
    files = {file.name.removesuffix(".gz"): file for folder in folders for file in sorted(folder.iterdir())}
    variables: dict[str, str] = {}
    for name, file in files.items():
        if not file.is_file() or re.search(NO_RESULT, name):
            continue
        head = _head(file)
        if kind := re.search(r"class\s+vol(Scalar|Vector)Field\s*;", head):
            powers = re.search(r"dimensions\s*\[([-\d\s]*)\]", head)
            unit = UNITS.get(tuple([*map(int, powers[1].split()), 0, 0, 0][:3]), "") if powers else ""
            variables |= dict.fromkeys(
                [name] if kind[1] == "Scalar" else [f"{name}:{i}" for i in range(3)], unit
            )
        elif name in ("U", "p") or name.startswith("alpha."):
            raise InputError(
                f"{file} is empty or is not a field of cells. Write that time again, or remove it."
            )
    return variables


class _Region:
    """A case, or one processor's share of it."""

    def __init__(self, root: Path, request: Request) -> None:
        self.root, self.request = root, request
        self.times = _time_folders(root)
        self._meshes = {time: folder for time, folder in self.times.items() if (folder / "polyMesh").is_dir()}
        self._files: list[Path] = []
        self._mesh: PolyMesh

    def _mesh_file(self, name: str, time: float) -> Path:
        """The latest at or before `time`: a mesh that moves or is refined is written with the fields."""
        earlier = [folder for when, folder in self._meshes.items() if when <= time]
        for folder in [*earlier[::-1], self.root / "constant"]:
            if file := _stored(folder / "polyMesh" / name):
                return file
        raise InputError(f"{self.root} has no constant/polyMesh/{name}. Run blockMesh, or copy the mesh too.")

    def mesh(self, time: float) -> PolyMesh:
        files = [self._mesh_file(name, time) for name in ("points", "faces", "owner", "neighbour")]
        if files != self._files:
            if note := re.search(r"nCells:\s*(\d+)", _head(files[2])):
                self.request.check_size(nodes=int(note[1]))
            points, faces, owner, neighbour = (_entry(file, None) for file in files)
            with parsing(files[1].parent, "a whole mesh"):
                if not isinstance(faces, tuple):
                    faces = np.cumsum([0, *map(len, faces)]), np.concatenate(faces)
                starts, corners, owner, neighbour = (
                    np.asarray(each, np.int32) for each in (*faces, owner, neighbour)
                )
                self._mesh = PolyMesh(np.asarray(points, float), starts, corners, owner, neighbour)
            self._files = files
        return self._mesh

    def boundary(self, time: float) -> dict[str, dict[str, Any]]:
        """The entry of each patch in the mesh. There are none if the file was not copied."""
        if not _stored(self.root / "constant/polyMesh/boundary"):
            return {}
        return dict(_entry(self._mesh_file("boundary", time), None))

    def conditions(self) -> dict[str, Any]:
        """The boundary conditions of the last velocity, in which the solver has expanded any macros."""
        file = next(filter(None, (_stored(folder / "U") for folder in reversed(self.times.values()))), None)
        with parsing(file or self.root, "an OpenFOAM file"):
            return dict(FoamFile(file).as_dict().get("boundaryField", {})) if file else {}

    def load(self, time: float, naming: Naming) -> Part:
        mesh = self.mesh(time)
        values = dict(zip(AXES, mesh.centres.T, strict=True))
        internal = functools.cache(lambda file: _internal_field(file, mesh.count))
        for role, label in naming.labels.items():
            name, _, component = label.partition(":")
            if role not in AXES and (file := _stored(self.times[time] / name)):
                values[role] = internal(file)[:, int(component or 0)]
        return Part(values, outline=mesh.outline)


def _internal_field(file: Path, count: int) -> np.ndarray:
    """(cell, component)"""
    content = _entry(file, "internalField")
    if isinstance(content, str) or (isinstance(content, tuple) and isinstance(content[0], str)):
        return np.full(
            (count, 3), np.nan
        )  # an initial value given by a macro, which only OpenFOAM can expand
    values = np.asarray(content, float)
    vector = "volVectorField" in _head(file)
    if values.ndim == vector:
        return np.tile(values, (count, 1))
    if len(values) != count:
        raise InputError(
            f"{file} has {len(values):,} values for {count:,} cells. Remove times from another mesh."
        )
    return values.reshape(count, -1)


def read(request: Request) -> Source:
    case = request.path if request.path.is_dir() else request.path.parent
    whole = _Region(case, request)
    folders = [folder for folder in case.iterdir() if re.fullmatch(r"processor\d+", folder.name)]
    shares = [_Region(folder, request) for folder in sorted(folders, key=lambda item: int(item.name[9:]))]
    if not shares and len(whole.times) < 2 and any(case.glob("processors[0-9]*")):
        raise InputError(f"{case} is decomposed in the collated format. Run reconstructPar first.")
    # Cells are numbered differently in the two, so take all times from one where it has them.
    regions = {time: [whole] for time in whole.times}
    if shares and set(shares[0].times) - set(whole.times):
        regions |= dict.fromkeys(shares[0].times, shares)
        if lacking := [
            (share, time) for share in shares for time in shares[0].times if time not in share.times
        ]:
            share, time = lacking[0]
            raise InputError(
                f"{share.root} lacks the time {time:g}. Remove it from the other processors too."
            )
        if int(shares[-1].root.name[9:]) != len(shares) - 1:
            raise InputError(f"{case} lacks some of its processor folders. Copy them all.")
    if not regions:
        raise InputError(f"{case} has no time folders. Run the solver first.")
    variables = _variables([regions[time][0].times[time] for time in sorted(regions)])
    naming = request.choose(variables | dict.fromkeys(AXES, "m"))
    naming.units.setdefault("t", "s")
    parts = [(time, functools.partial(part.load, time, naming)) for time in regions for part in regions[time]]
    start = min(regions)
    boundaries = [(part.mesh(start), part.boundary(start)) for part in regions[start]]
    naming.radial = foam_boundary.radial_axis(*boundaries[0])

    def domain(axes: tuple[int, ...], height: float) -> Domain:
        conditions = regions[max(regions)][0].conditions()
        return foam_boundary.domain(boundaries, conditions, axes, height, naming.radial is not None)

    return Source(naming, list(parts), domain=domain)

"""OpenFOAM cases, whole, decomposed or collated, at the centres of their cells."""

import functools
import re
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain
from bubbletool.flow.readers import foam_boundary
from bubbletool.flow.readers.foam_files import CaseFile, stored
from bubbletool.flow.readers.names import AXES, Naming
from bubbletool.flow.readers.polymesh import PolyMesh
from bubbletool.flow.readers.source import Part, Request, Source, parsing

SUFFIXES = (".foam", ".openfoam")
SIGNS_OF_A_CASE = ("constant", "system/controlDict", "processor0", "processors[1-9]*")
#: By the powers of mass, length and time. The last is the pressure over density of single-phase solvers.
UNITS: dict[tuple[int, ...], str] = {
    (0, 0, 0): "1",
    (0, 1, -1): "m/s",
    (1, -1, -2): "Pa",
    (0, 2, -2): "m^2/s^2",
}

#: Templates, backups, earlier time levels and the volumes of the cells.
NO_RESULT = r"\.(orig|org|bak|old|in|template|m4)$|~$|_0$|^\.|^V$"


def can_open(path: Path) -> bool:
    """A case's folder, or the empty file in it that ParaView opens."""
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in SIGNS_OF_A_CASE)
    return path.suffix.lower() in SUFFIXES


def _time_folders(root: Path) -> dict[float, Path]:
    folders = [item for item in root.iterdir() if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", item.name)]
    return dict(sorted((float(folder.name), folder) for folder in folders if folder.is_dir()))


def _variables(folders: list[tuple[Path, int | None]]) -> dict[str, str]:
    """The unit of each field of cells, by label. Those of faces, such as the flux phi, are left out."""
    files = {
        file.name.removesuffix(".gz"): (file, block)
        for folder, block in folders
        for file in sorted(folder.iterdir())
    }
    variables: dict[str, str] = {}
    for name, (file, block) in files.items():
        if not file.is_file() or re.search(NO_RESULT, name):
            continue
        head = CaseFile(file, block).head()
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

    def __init__(self, root: Path, request: Request, block: int | None = None) -> None:
        self.root, self.request, self.block = root, request, block
        self.times = _time_folders(root)
        self.meshes = {time: folder for time, folder in self.times.items() if (folder / "polyMesh").is_dir()}
        self._files: list[CaseFile] = []
        self._origin = np.zeros(3)
        self._mesh: PolyMesh

    def move_origin(self, origin: np.ndarray) -> None:
        self._origin, self._files = origin, []

    def _mesh_file(self, name: str, time: float) -> CaseFile:
        """The latest at or before `time`: a mesh that moves or is refined is written with the fields."""
        earlier = [folder for when, folder in self.meshes.items() if when <= time]
        for folder in [*earlier[::-1], self.root / "constant"]:
            if file := stored(folder / "polyMesh" / name, self.block):
                return file
        raise InputError(f"{self.root} has no constant/polyMesh/{name}. Run blockMesh, or copy the mesh too.")

    def mesh(self, time: float) -> PolyMesh:
        files = [self._mesh_file(name, time) for name in ("points", "faces", "owner", "neighbour")]
        if files != self._files:
            if note := re.search(r"nCells:\s*(\d+)", files[2].head()):
                self.request.check_size(nodes=int(note[1]))
            points, faces, owner, neighbour = (file.entry(None) for file in files)
            with parsing(files[1].path.parent, "a whole mesh"):
                if not isinstance(faces, tuple):
                    faces = np.cumsum([0, *map(len, faces)]), np.concatenate(faces)
                starts, corners, owner, neighbour = (
                    np.asarray(each, np.int32) for each in (*faces, owner, neighbour)
                )
                self._mesh = PolyMesh(
                    np.asarray(points, float) - self._origin, starts, corners, owner, neighbour
                )
            self._files = files
        return self._mesh

    def boundary(self, time: float) -> dict[str, dict[str, Any]]:
        """The entry of each patch in the mesh. There are none if the file was not copied."""
        if not stored(self.root / "constant/polyMesh/boundary", self.block):
            return {}
        return dict(self._mesh_file("boundary", time).entry(None))

    def conditions(self) -> dict[str, Any]:
        """The boundary conditions of the last velocity, in which the solver has expanded any macros."""
        file = next(
            filter(None, (stored(folder / "U", self.block) for folder in reversed(self.times.values()))), None
        )
        return dict(file.entry("boundaryField", {})) if file else {}

    def load(self, time: float, naming: Naming) -> Part:
        mesh = self.mesh(time)
        values = dict(zip(AXES, mesh.centres.T, strict=True))
        internal = functools.cache(lambda file: _internal_field(file, mesh.count))
        for role, label in naming.labels.items():
            name, _, component = label.partition(":")
            if role not in AXES and (file := stored(self.times[time] / name, self.block)):
                values[role] = internal(file)[:, int(component or 0)]
        return Part(values, outline=mesh.outline)


def _internal_field(file: CaseFile, count: int) -> np.ndarray:
    """(cell, component)"""
    content = file.entry("internalField")
    if isinstance(content, str) or (isinstance(content, tuple) and isinstance(content[0], str)):
        return np.full(
            (count, 3), np.nan
        )  # an initial value given by a macro, which only OpenFOAM can expand
    values = np.asarray(content, float)
    vector = "volVectorField" in file.head()
    if values.ndim == vector:
        return np.tile(values, (count, 1))
    if len(values) != count:
        raise InputError(
            f"{file.path} has {len(values):,} values for {count:,} cells. Remove times from another mesh."
        )
    return values.reshape(count, -1)


def _shares(case: Path, request: Request) -> list[_Region]:
    """A region for each processor. Collated ones share `processors4`, or `processors4_0-1` and others."""
    found = [
        match
        for item in case.iterdir()
        if (match := re.fullmatch(r"processor(s?)(\d+)(?:_(\d+)-(\d+))?", item.name))
    ]
    shares: dict[int, _Region] = {}
    counts = {match[2] if match[1] else "" for match in found if _time_folders(case / match[0])}
    if len(counts) > 1:
        raise InputError(
            f"{case} is decomposed in more than one way. Run reconstructPar on each, and move them away."
        )
    for match in (match for match in found if (match[2] if match[1] else "") in counts):
        first, last = (
            (int(match[3] or 0), int(match[4] or int(match[2]) - 1)) if match[1] else (int(match[2]),) * 2
        )
        for rank in range(first, last + 1):
            shares[rank] = _Region(case / match[0], request, rank - first if match[1] else None)
    if shares and len(shares) < max(int(min(counts) or 0), max(shares) + 1):
        raise InputError(f"{case} lacks some of its processor folders. Copy them all.")
    return [shares[rank] for rank in sorted(shares)]


def read(request: Request) -> Source:
    case = request.path if request.path.is_dir() else request.path.parent
    whole, shares = _Region(case, request), _shares(case, request)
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
    if not regions:
        raise InputError(f"{case} has no time folders. Run the solver first.")
    variables = _variables(
        [(regions[time][0].times[time], regions[time][0].block) for time in sorted(regions)]
    )
    naming = request.choose(variables | dict.fromkeys(AXES, "m"))
    naming.units.setdefault("t", "s")
    parts = [(time, functools.partial(part.load, time, naming)) for time in regions for part in regions[time]]
    start = min(regions)
    with parsing(case, "a whole case"):
        wedge = foam_boundary.wedge_axis(regions[start][0].mesh(start), regions[start][0].boundary(start))
    if wedge:
        naming.radial = AXES[wedge[0]]
        for region in (whole, *shares) if wedge[1] else ():
            region.move_origin(np.eye(3)[wedge[0]] * wedge[1])

    def domain(axes: tuple[int, ...], height: float) -> Domain:
        boundaries = [(part.mesh(start), part.boundary(start)) for part in regions[start]]
        with parsing(case, "a whole case"):
            return foam_boundary.domain(
                boundaries, regions[max(regions)][0].conditions(), axes, height, bool(wedge)
            )

    return Source(
        naming, list(parts), domain=domain, one_mesh=not any(part.meshes for part in (whole, *shares))
    )

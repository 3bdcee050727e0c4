"""OpenFOAM cases, whole, decomposed or collated, at the centres of their cells."""

import dataclasses
import functools
import gzip
import re
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain
from bubbletool.flow.readers import foam_boundary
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
HEAD_BYTES = 4096  #: a file's header lies within these
_HEADER = re.compile(rb"FoamFile\s*\{[^}]*\}")
_BLOCK = re.compile(rb"\n\s*(\d+)\s*\(")  #: how a block of a collated file starts, with its length in bytes
#: `processor3`; or for collated shares `processors4`, or `processors4_0-1` and others.
_PROCESSORS = re.compile(r"processor(?P<rank>\d+)|processors(?P<count>\d+)(?:_(?P<first>\d+)-(?P<last>\d+))?")


def _block_places(stream: BinaryIO, count: int) -> list[tuple[int, int]]:
    """Where each of the first blocks of a collated file starts, and its length."""
    places: list[tuple[int, int]] = []
    end = 0
    for index in range(count):
        stream.seek(end)
        found = _BLOCK.search(stream.read(HEAD_BYTES))
        if not found:
            raise ValueError(f"it has no block for processor {index}")
        start, length = end + found.end(), int(found[1])
        places.append((start, length))
        end = start + length
    return places


@dataclasses.dataclass(frozen=True)
class CaseFile:
    """One file of a case: plain, gzipped, or a block of a collated one. foamlib parses it."""

    path: Path
    block: int | None

    def _read(self, size: int = -1) -> bytes:
        opener: Any = gzip.open if self.path.suffix == ".gz" else open
        with opener(self.path, "rb") as stream:
            if self.block is None:
                return stream.read(size)
            places = _block_places(stream, self.block + 1)
            start, length = places[-1]
            stream.seek(start)
            content = stream.read(length if size < 0 else min(size, length))
            if _HEADER.search(content[:HEAD_BYTES]):
                return content
            stream.seek(places[0][0])  # only the first block has a header
            header = _HEADER.search(stream.read(HEAD_BYTES))
            return header[0] + b"\n" + content if header else content

    def head(self) -> str:
        with parsing(self.path, "an OpenFOAM file"):
            return self._read(HEAD_BYTES).decode(errors="replace")

    def entry(self, key: str | None, default: Any = None) -> Any:
        from foamlib import FoamFile

        with parsing(self.path, "an OpenFOAM file"):
            entries: Any = FoamFile.loads(self._read(), include_header=True)
            return entries[key] if default is None else entries.get(key, default)


def stored(path: Path, block: int | None) -> CaseFile | None:
    files = (path, path.with_name(f"{path.name}.gz"))
    return next((CaseFile(file, block) for file in files if file.is_file()), None)


def can_open(path: Path) -> bool:
    """A case's folder, or the empty file in it that ParaView opens."""
    if path.is_dir():
        return any(any(path.glob(pattern)) for pattern in SIGNS_OF_A_CASE)
    return path.suffix.lower() in SUFFIXES


def _time_folders(root: Path) -> dict[float, Path]:
    folders = [item for item in root.iterdir() if re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", item.name)]
    return dict(sorted((float(folder.name), folder) for folder in folders if folder.is_dir()))


def _unit(dimensions: str) -> str:
    """Empty dimensions are those of a number."""
    powers = [int(power) for power in dimensions.split()] or [0, 0, 0]
    return UNITS.get(tuple(powers[:3]), "")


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
            labels = [name] if kind[1] == "Scalar" else [f"{name}:{index}" for index in range(3)]
            variables |= dict.fromkeys(labels, _unit(powers[1]) if powers else "")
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
                if not isinstance(faces, tuple):  # a list of faces, rather than their starts and corners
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
        for folder in reversed(self.times.values()):
            if file := stored(folder / "U", self.block):
                return dict(file.entry("boundaryField", {}))
        return {}

    def load(self, time: float, naming: Naming) -> Part:
        mesh = self.mesh(time)
        values = dict(zip(AXES, mesh.centres.T, strict=True))
        internal = functools.cache(lambda file: _internal_field(file, mesh.count))
        for role, label in naming.labels.items():
            name, _, component = label.partition(":")
            file = stored(self.times[time] / name, self.block)
            if file and role not in AXES:
                values[role] = internal(file)[:, int(component or 0)]
        return Part(values, outline=mesh.outline)


def _internal_field(file: CaseFile, count: int) -> np.ndarray:
    """(cell, component)"""
    content = file.entry("internalField")
    # An initial value may be given by a macro, which only OpenFOAM can expand.
    if isinstance(content, str) or (isinstance(content, tuple) and isinstance(content[0], str)):
        return np.full((count, 3), np.nan)
    values = np.asarray(content, float)
    is_uniform = values.ndim == (1 if "volVectorField" in file.head() else 0)
    if is_uniform:
        return np.tile(values, (count, 1))
    if len(values) != count:
        raise InputError(
            f"{file.path} has {len(values):,} values for {count:,} cells. Remove times from another mesh."
        )
    return values.reshape(count, -1)


def _shares(case: Path, request: Request) -> list[_Region]:
    """A region for each processor, in the order of their ranks."""
    folders = [match for match in map(_PROCESSORS.fullmatch, (item.name for item in case.iterdir())) if match]
    # None stands for the decomposition that is not collated.
    counts = {folder["count"] for folder in folders if _time_folders(case / folder[0])}
    if not counts:
        return []
    if len(counts) > 1:
        raise InputError(
            f"{case} is decomposed in more than one way. Run reconstructPar on each, and move them away."
        )
    (count,) = counts
    shares: dict[int, _Region] = {}
    for folder in folders:
        if folder["count"] != count:
            continue
        if count is None:
            shares[int(folder["rank"])] = _Region(case / folder[0], request)
            continue
        first, last = int(folder["first"] or 0), int(folder["last"] or int(count) - 1)
        for rank in range(first, last + 1):
            shares[rank] = _Region(case / folder[0], request, block=rank - first)
    if len(shares) < max(int(count or 0), max(shares, default=0) + 1):
        raise InputError(f"{case} lacks some of its processor folders. Copy them all.")
    return [shares[rank] for rank in sorted(shares)]


def _regions_by_time(whole: _Region, shares: list[_Region]) -> dict[float, list[_Region]]:
    """Cells are numbered differently in the two, so take all times from one where it has them."""
    regions = {time: [whole] for time in whole.times}
    if not shares or set(shares[0].times) <= set(whole.times):
        return regions
    for share in shares:
        lacking = sorted(set(shares[0].times) - set(share.times))
        if lacking:
            raise InputError(
                f"{share.root} lacks the time {lacking[0]:g}. Remove it from the other processors too."
            )
    return regions | dict.fromkeys(shares[0].times, shares)


def read(request: Request) -> Source:
    case = request.path if request.path.is_dir() else request.path.parent
    whole, shares = _Region(case, request), _shares(case, request)
    regions = _regions_by_time(whole, shares)
    if not regions:
        raise InputError(f"{case} has no time folders. Run the solver first.")
    leaders = {time: regions[time][0] for time in sorted(regions)}
    variables = _variables([(region.times[time], region.block) for time, region in leaders.items()])
    naming = request.choose(variables | dict.fromkeys(AXES, "m"))
    naming.units.setdefault("t", "s")
    start, end = min(regions), max(regions)
    with parsing(case, "a whole case"):
        wedge = foam_boundary.wedge_axis(leaders[start].mesh(start), leaders[start].boundary(start))
    if wedge:
        radial, axis_place = wedge
        naming.radial = AXES[radial]
        if axis_place:
            for region in (whole, *shares):
                region.move_origin(np.eye(3)[radial] * axis_place)

    def domain(axes: tuple[int, ...], height: float) -> Domain:
        boundaries = [(region.mesh(start), region.boundary(start)) for region in regions[start]]
        with parsing(case, "a whole case"):
            return foam_boundary.domain(boundaries, leaders[end].conditions(), axes, height, bool(wedge))

    parts = [(time, functools.partial(each.load, time, naming)) for time in regions for each in regions[time]]
    mesh_changes = any(region.meshes for region in (whole, *shares))
    return Source(naming, list(parts), domain=domain, one_mesh=not mesh_changes)

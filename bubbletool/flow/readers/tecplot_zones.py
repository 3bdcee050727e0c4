"""The records and numbers of a Tecplot ASCII file, after the Tecplot 360 Data Format Guide.

VTK's and meshio's readers leave out shared variables and solution times, and meshio's reads only one zone.
"""

import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers.source import MAX_NODES, Request, Spill, parsing
from bubbletool.tables import BLOCK_BYTES

#: The dimension and the corners of an element, by the end of its type's name. With 0, faces give it.
ELEMENTS = {
    "LINESEG": (1, 2),
    "TRIANGLE": (2, 3),
    "QUADRILATERAL": (2, 4),
    "TETRAHEDRON": (3, 4),
    "BRICK": (3, 8),
    "POLYGON": (2, 0),
    "POLYHEDRON": (3, 0),
}
_WORDS = re.compile(r"(?i)\n([ \t,]*(?!nan|inf)[a-z\"'#(\[$][^\n]*)")
_QUOTED = r"\"[^\"\n]*\"|'[^'\n]*'"
_RECORD = re.compile(
    rf"(?i){_QUOTED}|(?<![\w.])(?P<name>(?:title|variables|filetype)(?=\s*=)"
    r"|(?:zone|text|geometry|datasetauxdata|varauxdata|customlabels)(?!\w))"
)
_SETTING = re.compile(rf"([\w.]+)\s*=\s*({_QUOTED}|\([^)]*\)|[^\s,]+)")


@dataclasses.dataclass
class Zone:
    path: Path
    names: list[str]
    settings: dict[str, str]  #: its header, with keys in capitals
    spill: Spill
    stored: dict[int, object] = dataclasses.field(default_factory=dict)  #: each variable's key in the spill
    links: object = None  #: the key of its connectivity

    def __post_init__(self) -> None:
        get = self.settings.get
        form = get("DATAPACKING", get("F", "")).upper()
        element = get("ET", get("ZONETYPE", "TRIANGLE" if form.startswith("FE") else "ORDERED")).upper()
        self.ordered = element == "ORDERED"
        self.centred = set(self.listed("VARLOCATION", "CELLCENTERED"))
        self.by_block = "BLOCK" in form or bool(self.centred)
        self.packing_open = not form and "ZONETYPE" in self.settings
        if self.ordered:
            self.shape = [size for axis in "KJI" if (size := int(get(axis, 1))) > 1]
            self.dimension, self.nodes = max(1, len(self.shape)), math.prod(self.shape)
            self.elements, self.sides = math.prod(size - 1 for size in self.shape), 0
        else:
            self.dimension, self.sides = ELEMENTS[element.removeprefix("FE")]
            self.nodes = int(get("NODES") or get("N") or self.settings["I"])
            self.elements = int(get("ELEMENTS") or get("E") or self.settings["J"])

    def number(self, text: str) -> float:
        with parsing(self.path, "a Tecplot file"):
            return float(text.lower().replace("d", "e"))

    def listed(self, key: str, only: str = "") -> dict[int, str]:
        """The variables, from 0, in a setting such as `([1-2,5]=3, [4])`, and what each is set to."""
        found: dict[int, str] = {}
        for group, value in re.findall(r"(\[[^\]]*\]|\d+)\s*(?:=\s*(\w+))?", self.settings.get(key, "")):
            for first, last in re.findall(r"(\d+)(?:\s*-\s*(\d+))?", group):
                if value.upper().startswith(only):
                    found |= dict.fromkeys(
                        range(int(first) - 1, min(len(self.names), int(last or first))), value
                    )
        return found

    def values(self, place: int) -> np.ndarray:
        """A passive variable is 0."""
        return self.spill.get(self.stored[place]) if place in self.stored else np.zeros(self.nodes)

    def cells(self) -> np.ndarray | None:
        """(cell, corner) node numbers, in order round each flat cell."""
        if not self.ordered:
            return self.spill.get(self.links).reshape(-1, self.sides) if self.sides else None
        if not self.shape:
            return None
        numbers = np.arange(self.nodes).reshape(self.shape)
        windows = np.lib.stride_tricks.sliding_window_view(numbers, [2] * numbers.ndim)
        cells = windows.reshape(self.elements, -1)
        return cells[:, [0, 1, 3, 2]] if self.dimension == 2 else cells

    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the node of each corner."""
        if (cells := self.cells()) is not None:
            cell, node = np.arange(len(cells)).repeat(cells.shape[1]), cells.ravel()
        else:
            cell, node = self.spill.get(self.links)
        return np.divmod(np.unique(cell * self.nodes + node), self.nodes)


def _numbers(text: str) -> np.ndarray:
    if re.match(r"[^.]*?\d,\d+[ \t]+-?\d+,\d", text[:200]) and "." not in text:  # decimal commas
        text = text.replace(",", ".")
    if "*" in text:  # 37*120.5 is that number 37 times
        if sum(map(int, re.findall(r"(\d+)\*", text))) > MAX_NODES:
            raise ValueError(f"it repeats numbers past the limit of {MAX_NODES:,}")
        text = re.sub(r"(\d+)\*([^\s,]+)", lambda match: f"{match[2]} " * int(match[1]), text)
    column = text.encode().translate(bytes.maketrans(b" \t,;dD\x1a", b"\n\n\n\nee\n"))
    table = pyarrow.csv.read_csv(
        pyarrow.py_buffer(column),
        pyarrow.csv.ReadOptions(column_names=["value"]),
        convert_options=pyarrow.csv.ConvertOptions(column_types={"value": "float64"}),
    )
    return table["value"].to_numpy()


def _sections(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Each run of lines of words, without comments, and the numbers that follow it."""
    words, numbers = "", []
    with table_layout.open_text(path) as text:
        while block := text.read(BLOCK_BYTES) + text.readline():
            for index, piece in enumerate(_WORDS.split("\n" + block.lstrip("\ufeff"))):
                if index % 2 == 0 and piece.strip():
                    numbers.append(_numbers(piece))
                elif index % 2 and not piece.lstrip().startswith("#"):
                    if numbers:
                        yield words, np.concatenate(numbers)
                        words, numbers = "", []
                    words += f"{piece}\n"
    yield words, np.concatenate([np.empty(0), *numbers])


def _records(words: str) -> list[tuple[str, str]]:
    starts = [match for match in _RECORD.finditer(words) if match["name"]]
    ends = [match.start() for match in starts[1:]] + [len(words)]
    return [
        (match["name"].upper(), words[match.end() : end]) for match, end in zip(starts, ends, strict=False)
    ]


def _face_corners(zone: Zone, links: np.ndarray) -> np.ndarray:
    """(2, corner) cells and nodes, from the nodes of each face and the cells on its left and its right."""
    faces = int(zone.settings["FACES"])
    sizes, links = (links[:faces] + 1, links[faces:]) if zone.dimension == 3 else (np.full(faces, 2), links)
    nodes, sides = links[: sizes.sum()], links[sizes.sum() :][: 2 * faces].reshape(2, faces)
    pairs = np.stack([sides.repeat(sizes, axis=1).ravel(), np.tile(nodes, 2)])
    return pairs[:, pairs[0] >= 0]


def _fill(zone: Zone, numbers: np.ndarray, earlier: list[Zone]) -> None:
    """Set aside the zone's variables and connectivity, or point to those that it shares."""
    for place, other in (zone.listed("D") | zone.listed("VARSHARELIST")).items():
        zone.stored[place] = earlier[int(other or 0) - 1].stored[place]
    passive = zone.listed("PASSIVEVARLIST")
    own = [place for place in range(len(zone.names)) if place not in zone.stored and place not in passive]
    if zone.ordered and not zone.settings.keys() & set("IJK"):
        zone.nodes = math.ceil(len(numbers) / len(own))
    sizes = [zone.elements if place in zone.centred else zone.nodes for place in own]
    shared = zone.settings.get(
        "CONNECTIVITYSHAREZONE", "0" * ("FECONNECT" in zone.settings.get("D", "").upper())
    )
    wanted = sum(sizes) + (0 if shared else zone.elements * zone.sides)
    more_follow = not (zone.ordered or zone.sides) or int(zone.settings.get("FACENEIGHBORCONNECTIONS", 0))
    if len(numbers) < wanted or (len(numbers) > wanted and not more_follow):
        raise InputError(
            f"{zone.path}: zone {len(earlier) + 1} has {len(numbers):,} numbers, and its header makes it "
            f"{wanted:,}. The file is cut short, or a line of it is wrong. Export it again."
        )
    values, links = np.split(numbers, [sum(sizes)])
    if zone.packing_open:  # the guide's default is by block, which not every writer knows
        jumps = [np.abs(values[lag:] - values[:-lag]).mean() for lag in (1, len(own))]
        zone.by_block |= jumps[0] < jumps[1]
    columns = (
        np.split(values, np.cumsum(sizes)[:-1]) if zone.by_block else values.reshape(zone.nodes, len(own)).T
    )
    for place, column in zip(own, columns, strict=False):
        zone.stored[place] = zone.path, len(earlier), place
        zone.spill.add(zone.stored[place], column)
    if shared:
        zone.links = earlier[int(shared) - 1].links
    elif not zone.ordered:
        links = links.astype(int) - 1
        links = links[: zone.elements * zone.sides] if zone.sides else _face_corners(zone, links)
        if links.min() < 0 or (links if zone.sides else links[1]).max() >= zone.nodes:
            raise ValueError("an element has a node that the zone lacks")
        zone.links = zone.path, len(earlier), "links"
        zone.spill.add(zone.links, links)


def read_zones(path: Path, spill: Spill, request: Request) -> list[Zone]:
    names = table_layout.split(request.options.columns, ",") if request.options.columns else []
    zones: list[Zone] = []
    with parsing(path, "a Tecplot file"):
        for words, numbers in _sections(path):
            records = _records(words)
            if len(numbers) and not zones and not {"ZONE", "GEOMETRY"} & {name for name, _ in records}:
                records.append(("ZONE", ""))
            last = max(
                (i for i, (name, _) in enumerate(records) if name in ("ZONE", "GEOMETRY")), default=None
            )
            if last is None and len(numbers):
                raise ValueError(f"it has {words.strip()[:40]!r} among its numbers")
            for index, (name, text) in enumerate(records):
                if name == "VARIABLES" and not request.options.columns:
                    found = re.findall(rf"{_QUOTED}|[^\s,]+(?: [(\[][^\s,]*[)\]])?", text.partition("=")[2])
                    names = [each.strip("\"'").strip() for each in found]
                elif name == "ZONE":
                    if not names:
                        raise InputError(
                            f"{path} has no VARIABLES. Name them in order, as in --columns x,y,u,v."
                        )
                    settings = {key.upper(): value.strip("\"'") for key, value in _SETTING.findall(text)}
                    zone = Zone(path, names, settings, spill)
                    request.check_size(nodes=zone.nodes)
                    _fill(zone, numbers if index == last else np.empty(0), zones)
                    zones.append(zone)
        if not zones:
            raise ValueError("it has no zone")
    return zones

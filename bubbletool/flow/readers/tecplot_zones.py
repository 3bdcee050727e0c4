"""The records and numbers of a Tecplot ASCII file, after the Tecplot 360 Data Format Guide.

VTK's and meshio's readers leave out shared variables and solution times, and meshio's reads only one zone.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow
import pyarrow.csv

from bubbletool import table_layout
from bubbletool.errors import InputError
from bubbletool.flow.readers.source import MAX_NODES, Request, Spill, parsing
from bubbletool.tables import BLOCK_BYTES, FORTRAN_EXPONENT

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
#: Without a keyword, a line of one number for each variable suggests packing by point, any other by block.
#: That is overruled if the numbers are this many times smoother in the other packing.
SMOOTHER = 1.5
#: A line that starts with a word, a quote or a comment, and not with a number.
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
        usual_element = "TRIANGLE" if form.startswith("FE") else "ORDERED"
        element = (get("ET") or get("ZONETYPE") or usual_element).upper()
        self.ordered = element == "ORDERED"
        self.centred = set(self.listed("VARLOCATION", "CELLCENTERED"))
        self.by_block = "BLOCK" in form or bool(self.centred)
        self.packing_is_stated = bool(form or self.centred)
        if self.ordered:
            sizes = [int(get(axis, 1)) for axis in "KJI"]
            self.shape = [size for size in sizes if size > 1]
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
            if not value.upper().startswith(only):
                continue
            for first, last in re.findall(r"(\d+)(?:\s*-\s*(\d+))?", group):
                end = min(len(self.names), int(last or first))
                found |= dict.fromkeys(range(int(first) - 1, end), value)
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
        cells = self.cells()
        if cells is not None:
            cell, node = np.arange(len(cells)).repeat(cells.shape[1]), cells.ravel()
        else:
            cell, node = self.spill.get(self.links)
        distinct_pairs = np.unique(cell * self.nodes + node)
        return np.divmod(distinct_pairs, self.nodes)


class _Section(NamedTuple):
    words: str  #: a run of lines of words, without comments
    numbers: np.ndarray  #: those that follow it
    per_line: int  #: how many of them the first line has


def _parsed(one_a_line: bytes) -> np.ndarray:
    table = pyarrow.csv.read_csv(
        pyarrow.py_buffer(one_a_line),
        pyarrow.csv.ReadOptions(column_names=["value"]),
        convert_options=pyarrow.csv.ConvertOptions(column_types={"value": "float64"}),
    )
    return table["value"].to_numpy()


def _numbers(text: str) -> np.ndarray:
    has_decimal_commas = re.match(r"[^.]*?\d,\d+[ \t]+-?\d+,\d", text[:200]) and "." not in text
    if has_decimal_commas:
        text = text.replace(",", ".")
    if "*" in text:  # 37*120.5 is that number 37 times
        if sum(map(int, re.findall(r"(\d+)\*", text))) > MAX_NODES:
            raise ValueError(f"it repeats numbers past the limit of {MAX_NODES:,}")
        text = re.sub(r"(\d+)\*([^\s,]+)", lambda match: f"{match[2]} " * int(match[1]), text)
    one_a_line = text.encode().translate(bytes.maketrans(b" \t,;dD\x1a", b"\n\n\n\nee\n"))
    try:
        return _parsed(one_a_line)
    except pyarrow.ArrowInvalid:  # looking for exponents without a letter is slow, and seldom needed
        return _parsed(re.sub(FORTRAN_EXPONENT.encode(), rb"\1e\2", one_a_line))


def _pieces(path: Path) -> Iterator[tuple[bool, str]]:
    """Each line of words but the comments, and the text of numbers between; with whether it is of words."""
    with table_layout.open_text(path) as text:
        while block := text.read(BLOCK_BYTES) + text.readline():
            # Splitting at a pattern with a group gives numbers and words in turn.
            pieces = _WORDS.split("\n" + block.lstrip("\ufeff"))
            for is_words, piece in zip(itertools.cycle((False, True)), pieces, strict=False):
                if piece.strip() and not piece.lstrip().startswith("#"):
                    yield is_words, piece


def _sections(path: Path) -> Iterator[_Section]:
    words, per_line = "", 0
    numbers: list[np.ndarray] = []
    for is_words, piece in _pieces(path):
        if is_words and numbers:
            yield _Section(words, np.concatenate(numbers), per_line)
            words, numbers = "", []
        if is_words:
            words += f"{piece}\n"
            continue
        if not numbers:
            first_line = piece.lstrip().partition("\n")[0]
            per_line = len(re.findall(r"[^\s,;]+", first_line))
        numbers.append(_numbers(piece))
    yield _Section(words, np.concatenate([np.empty(0), *numbers]), per_line)


def _records(words: str) -> list[tuple[str, str]]:
    """The name of each record, such as ZONE, and the text that follows it."""
    starts = [match for match in _RECORD.finditer(words) if match["name"]]
    ends = [match.start() for match in starts[1:]] + [len(words)]
    return [
        (match["name"].upper(), words[match.end() : end]) for match, end in zip(starts, ends, strict=False)
    ]


def _face_corners(zone: Zone, links: np.ndarray) -> np.ndarray:
    """(2, corner) cells and nodes, from the nodes of each face and the cells on its left and its right."""
    faces = int(zone.settings["FACES"])
    sizes = np.full(faces, 2)
    if zone.dimension == 3:  # each face's count of nodes comes first, and has had 1 taken off like the rest
        sizes, links = links[:faces] + 1, links[faces:]
    nodes, rest = np.split(links, [sizes.sum()])
    sides = rest[: 2 * faces].reshape(2, faces)
    pairs = np.stack([sides.repeat(sizes, axis=1).ravel(), np.tile(nodes, 2)])
    return pairs[:, pairs[0] >= 0]


def _is_a_mesh(columns: np.ndarray, shape: list[int]) -> bool:
    """Whether the first two of (variable, node) values are positions of cells that do not fold over."""
    x_along_j, x_along_i = np.gradient(columns[0].reshape(shape))
    y_along_j, y_along_i = np.gradient(columns[1].reshape(shape))
    turns = x_along_i * y_along_j - x_along_j * y_along_i
    return bool((turns > 0).all() or (turns < 0).all())


def _looks_packed_by_block(zone: Zone, values: np.ndarray, variables: int, per_line: int) -> bool:
    """The guide's default is by block, which not every writer knows."""
    if len(values) <= variables:
        return True
    if zone.ordered and zone.dimension == 2 and variables >= 2:
        in_blocks = _is_a_mesh(values.reshape(variables, -1), zone.shape)
        in_points = _is_a_mesh(values.reshape(-1, variables).T, zone.shape)
        if in_blocks != in_points:
            return in_blocks
    by_block = np.nanmean(np.abs(values[1:] - values[:-1]))
    by_point = np.nanmean(np.abs(values[variables:] - values[:-variables]))
    if per_line == variables:
        return bool(SMOOTHER * by_block < by_point)
    return bool(by_block < SMOOTHER * by_point)


def _shared_connectivity(zone: Zone) -> int | None:
    """The index of the earlier zone whose elements this one has. -1 is the one just before."""
    if "CONNECTIVITYSHAREZONE" in zone.settings:
        return int(zone.settings["CONNECTIVITYSHAREZONE"]) - 1
    return -1 if "FECONNECT" in zone.settings.get("D", "").upper() else None


def _set_links(zone: Zone, numbers: np.ndarray, key: object) -> None:
    links = numbers.astype(int) - 1
    if zone.sides:
        nodes = links = links[: zone.elements * zone.sides]
    else:
        links = _face_corners(zone, links)
        _, nodes = links
    if links.min() < 0 or nodes.max() >= zone.nodes:
        raise ValueError("an element has a node that the zone lacks")
    zone.links = key
    zone.spill.add(key, links)


def _fill(zone: Zone, numbers: np.ndarray, per_line: int, earlier: list[Zone]) -> None:
    """Set aside the zone's variables and connectivity, or point to those that it shares."""
    for place, other in (zone.listed("D") | zone.listed("VARSHARELIST")).items():
        owner = earlier[int(other) - 1] if other else earlier[-1]
        zone.stored[place] = owner.stored[place]
    passive = zone.listed("PASSIVEVARLIST")
    own = [place for place in range(len(zone.names)) if place not in zone.stored and place not in passive]
    if zone.ordered and not zone.settings.keys() & set("IJK"):
        zone.nodes = math.ceil(len(numbers) / len(own))
    sizes = [zone.elements if place in zone.centred else zone.nodes for place in own]
    shared = _shared_connectivity(zone)
    wanted = sum(sizes) + (zone.elements * zone.sides if shared is None else 0)
    has_faces = not zone.ordered and not zone.sides
    more_follow = has_faces or int(zone.settings.get("FACENEIGHBORCONNECTIONS", 0))
    if len(numbers) < wanted or (len(numbers) > wanted and not more_follow):
        raise InputError(
            f"{zone.path}: zone {len(earlier) + 1} has {len(numbers):,} numbers, and its header makes it "
            f"{wanted:,}. The file is cut short, or a line of it is wrong. Export it again."
        )
    values, links = np.split(numbers, [sum(sizes)])
    if not zone.packing_is_stated:
        zone.by_block = _looks_packed_by_block(zone, values, len(own), per_line)
    columns = (
        np.split(values, np.cumsum(sizes)[:-1]) if zone.by_block else values.reshape(zone.nodes, len(own)).T
    )
    for place, column in zip(own, columns, strict=False):
        zone.stored[place] = (zone.path, len(earlier), place)
        zone.spill.add(zone.stored[place], column)
    if shared is not None:
        zone.links = earlier[shared].links
    elif not zone.ordered:
        _set_links(zone, links, key=(zone.path, len(earlier), "links"))


def _variable_names(record: str) -> list[str]:
    """Each in quotes, or else a word with perhaps a unit in brackets after it."""
    found = re.findall(rf"{_QUOTED}|[^\s,]+(?: [(\[][^\s,]*[)\]])?", record.partition("=")[2])
    return [each.strip("\"'").strip() for each in found]


def read_zones(path: Path, spill: Spill, request: Request) -> list[Zone]:
    names = table_layout.split(request.options.columns, ",") if request.options.columns else []
    zones: list[Zone] = []
    with parsing(path, "a Tecplot file"):
        for words, numbers, per_line in _sections(path):
            records = _records(words)
            # The numbers belong to the last of these.
            holders = [index for index, (name, _) in enumerate(records) if name in ("ZONE", "GEOMETRY")]
            if len(numbers) and not holders:
                if zones:
                    raise ValueError(f"it has {words.strip()[:40]!r} among its numbers")
                holders = [len(records)]
                records.append(("ZONE", ""))  # a file of one zone may leave its header out
            for index, (name, text) in enumerate(records):
                if name == "VARIABLES" and not request.options.columns:
                    names = _variable_names(text)
                elif name == "ZONE":
                    if not names:
                        raise InputError(
                            f"{path} has no VARIABLES. Name them in order, as in --columns x,y,u,v."
                        )
                    settings = {key.upper(): value.strip("\"'") for key, value in _SETTING.findall(text)}
                    zone = Zone(path, names, settings, spill)
                    request.check_size(nodes=zone.nodes)
                    _fill(zone, numbers if index == holders[-1] else np.empty(0), per_line, zones)
                    zones.append(zone)
        if not zones:
            raise ValueError("it has no zone")
    return zones

"""Which column of a bubbles table is what, and in which unit."""

import dataclasses
import re
from collections.abc import Container, Mapping, Sequence

from bubbletool.errors import InputError
from bubbletool.units import factor, split_unit

#: The names of each role here and in Fiji, TrackMate, trackpy and scikit-image, the preferred one first.
NAMES: dict[str, tuple[str, ...]] = {
    "frame": ("frame", "frame_number", "frame_id", "slice"),
    "time": ("time", "t", "position_t"),
    "track": ("track", "track_id", "particle", "trajectory"),
    "x": ("x", "xm", "position_x", "centroid_x", "x_centroid", "centroid_1"),
    "y": ("y", "ym", "position_y", "centroid_y", "y_centroid", "centroid_0"),
    "area": ("area",),
    "perimeter": ("perimeter", "perim"),
    "radius": ("radius",),
    "diameter": ("diameter", "equivalent_diameter", "equivalent_diameter_area"),
    "volume": ("volume",),
    "sides": ("sides", "n_sides", "number_of_sides"),
    "rim": ("rim",),
    "border": ("border",),
    "neighbours": ("neighbours", "neighbors"),
    "circularity": ("circularity",),
    "border_radius": ("border_radius",),
    "major": ("major", "axis_major_length", "major_axis_length"),
    "minor": ("minor", "axis_minor_length", "minor_axis_length"),
    "count": ("count", "counts", "frequency", "number_of_bubbles", "bubble_count", "n", "number"),
    "number_share": ("number_share", "count_share", "frequency_share"),
    "volume_share": ("volume_share", "vol_share", "volume_in_share", "volume_density_share"),
}
#: The columns that only `extract` writes, and those of forecasts. They have no other names.
OWN_ROLES = (
    *("angle", "roundness", "major_extent", "minor_extent", "vx", "vy", "confidence", "sharpness", "hidden"),
    *("verdict", "cell_area", "view_area", "still", "planar", "empty_frames", "failed_frames"),
)
FORECAST_ROLES = (
    *("area_low", "area_high", "von_neumann_area", "wet_law_area"),
    *("seen_time", "seen_x", "seen_y", "seen_area", "seen_perimeter", "seen_sides"),
)
NAMES |= {role: (role,) for role in (*OWN_ROLES, *FORECAST_ROLES)}

SIZES = ("area", "diameter", "radius", "volume", "perimeter")  #: in the order in which they are trusted
SHARES = ("number_share", "volume_share")
WEIGHTS = ("count", *SHARES)  #: how much each row stands for, in a table of classes of sizes
PIXELS = ("px", "pix")  #: how a unit of pixels starts
NONE = "none"  #: as the name in `--column`, it leaves a role out
FLAGS = ("rim", "border", "hidden", "still", "planar")
#: Another tool's column of one of these names is left out if it does not read as ours, and is not needed.
DETAILS = (
    *("major", "minor", "major_extent", "minor_extent", "angle", "roundness", "vx", "vy"),
    *("volume", "cell_area", "view_area", "confidence", "sharpness", "hidden", "still", "planar"),
)
#: Other tools mean other things by these (4πA/P², say), so each counts only beside another column of ours.
ONLY_BESIDE = {"circularity": "border_radius", "angle": "diameter", "roundness": "diameter"}

_LENGTHS = (
    *("x", "y", "perimeter", "radius", "diameter", "border_radius"),
    *("major", "minor", "major_extent", "minor_extent", "seen_x", "seen_y", "seen_perimeter"),
)
_AREAS = (
    *("area", "cell_area", "view_area"),
    *("area_low", "area_high", "von_neumann_area", "wet_law_area", "seen_area"),
)
#: The unit of each role that has one, with {} for the unit of length.
UNITS = {
    **dict.fromkeys(("time", "seen_time"), "s"),
    **dict.fromkeys(_LENGTHS, "{}"),
    **dict.fromkeys(_AREAS, "{}2"),
    "volume": "{}3",
    **dict.fromkeys(("vx", "vy"), "{}_s"),
}
_SHARE_WORDS = ("percent", "percentage", "pct", "fraction")


@dataclasses.dataclass(frozen=True)
class Column:
    name: str  #: as the file spells it
    unit: str | None


def scale(role: str, unit: str) -> tuple[float, str] | None:
    """What turns a role's values in `unit` into ours, and whether those are in "mm" or "px"; or None.

    An area or a volume may be labelled with its unit of length.
    """
    lengths = ("px", "mm") if unit.startswith(PIXELS) else ("mm",)
    for length in lengths:
        if found := factor(unit, UNITS[role].format(length).replace("_", "/")):
            return found, length
        if power(role) > 1 and (found := factor(unit, length)):
            return found ** power(role), length
    return None


def size_role(roles: Container[str]) -> str:
    """The role that a bubble's area is taken from."""
    return next(role for role in SIZES if role in roles)


def power(role: str) -> int:
    """Of length, in the role's unit."""
    return {"s": 0, "{}2": 2, "{}3": 3}.get(UNITS[role], 1)


def _words(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.replace("^", "")))


def name_and_unit(cell: str) -> tuple[str, str | None]:
    """`Area (mm²)` gives ("area", "mm²"), `area_mm2` ("area", "mm2"), and `Volume (%)` "volume_share"."""
    text = str(cell).lower().replace("%", " percent ")
    words = _words(text).split("_")
    if any(word in _SHARE_WORDS for word in words):
        return "_".join([*(word for word in words if word not in _SHARE_WORDS), "share"]), None
    if bracketed := re.fullmatch(r"(.+?)[(\[]\s*(.*?)\s*[)\]]\s*", text):
        name, unit = bracketed.groups()
        return _words(name), unit if unit.strip("-#") else None
    name, unit = split_unit(_words(text))
    # The `min` of `area_min` is no unit.
    fits = unit and any(name in NAMES[role] and scale(role, unit) for role in UNITS)
    return (name, unit) if fits else (_words(text), None)


def may_be_a_size(cell: str) -> bool:
    """Whether a name that has no role suggests a size, for the user to choose."""
    return bool(re.search(r"feret|diam|size|major|^(d|d_?eq|ecd)$", name_and_unit(cell)[0]))


def may_be_a_share(cell: str) -> bool:
    """Whether a name that has no role suggests how much of a distribution is in a class, or up to it."""
    return bool(
        re.search(r"(^|_)(share|cumulative|passing|undersize|q[03]|pdf)($|_)", name_and_unit(cell)[0])
    )


def chosen_names(column: Sequence[str]) -> dict[str, str]:
    """The roles that `--column role=name` gives."""
    chosen = {}
    for entry in column:
        role, _, name = (part.strip() for part in entry.partition("="))
        if role.lower() not in NAMES or not name:
            roles = ", ".join(role for role in NAMES if role not in (*OWN_ROLES, *FORECAST_ROLES))
            raise InputError(f"--column is {entry!r}. Write ROLE=NAME, with a role among {roles}.")
        chosen[role.lower()] = name
    return chosen


def _chosen_columns(parsed: list[tuple[str, Column]], wanted: str) -> list[Column]:
    """Those that are named as it is typed, or else are so but for their unit."""
    exact = [column for _, column in parsed if str(column.name).strip().casefold() == wanted.casefold()]
    if exact:
        # A name that has no role keeps the unit at its end, as in `feret_um`.
        return [Column(each.name, each.unit or split_unit(str(each.name))[1] or None) for each in exact]
    return [column for bare, column in parsed if column.unit and bare == _words(wanted.lower())]


def candidates(
    cells: Sequence[str], chosen: Mapping[str, str] | None = None, units: Mapping[str, str] | None = None
) -> dict[str, list[Column]]:
    """For each role that the header has, the columns that bear its most preferred name.

    `units` are those of a row under the header.
    """
    chosen, units = chosen or {}, units or {}
    parsed = []
    for cell in cells:
        bare, unit = name_and_unit(cell)
        if unit is None and units.get(cell):
            bare, unit = name_and_unit(f"{bare} ({units[cell]})")
        parsed.append((bare, Column(cell, unit)))
    picked = {role: _chosen_columns(parsed, name) for role, name in chosen.items() if name != NONE}
    taken = {column.name for group in picked.values() for column in group}
    left_out = set(chosen)
    if picked.keys() & {"diameter", "radius"}:  # the user's choice of size goes before those that we trust
        left_out |= {"area", "volume", "diameter"}
    if chosen.keys() & WEIGHTS:
        left_out |= set(WEIGHTS)
    found = {}
    free = [(bare, column) for bare, column in parsed if column.name not in taken]
    for role, names in NAMES.items():
        groups = [picked.get(role, [])]
        if role not in left_out:
            groups = [[column for bare, column in free if bare == name] for name in names]
        if any(groups):
            found[role] = next(group for group in groups if group)
    return found


def is_sizes_header(cells: list[str], chosen: dict[str, str] | None = None) -> bool:
    """Whether a row names a size."""
    return not candidates(cells, chosen).keys().isdisjoint(SIZES)

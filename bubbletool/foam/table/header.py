"""Which column of a bubbles table is what, and in which unit."""

import dataclasses
import re
from collections.abc import Container, Sequence

from bubbletool.errors import InputError
from bubbletool.units import factor, split_unit

#: The names of each role here and in Fiji, TrackMate, trackpy and scikit-image, the preferred one first.
NAMES = {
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
    **{
        name: (name,)
        for name in (
            *("angle", "roundness", "vx", "vy", "confidence", "sharpness", "hidden", "verdict"),
            *("cell_area", "still", "empty_frames", "failed_frames"),
            # Forecasts have these too.
            *("area_low", "area_high", "von_neumann_area", "wet_law_area"),
            *("seen_time", "seen_x", "seen_y", "seen_area", "seen_perimeter", "seen_sides"),
        )
    },
}
SIZES = ("area", "diameter", "radius", "volume", "perimeter")  #: in the order in which they are trusted
PIXELS = ("px", "pix")  #: how a unit of pixels starts
FLAGS = ("rim", "border", "hidden", "still")
#: Another tool's column of one of these names is left out if it does not read as ours, and is not needed.
DETAILS = (
    *("major", "minor", "angle", "roundness", "vx", "vy"),
    *("volume", "cell_area", "confidence", "sharpness", "hidden", "still"),
)
#: Other tools mean other things by these (4πA/P², say), so each counts only beside another column of ours.
ONLY_BESIDE = {"circularity": "border_radius", "angle": "diameter", "roundness": "diameter"}

#: The unit of each role that has one, with {} for the unit of length.
UNITS = {
    **dict.fromkeys(("time", "seen_time"), "s"),
    **dict.fromkeys(("x", "y", "perimeter", "radius", "diameter", "border_radius", "major", "minor"), "{}"),
    **dict.fromkeys(("seen_x", "seen_y", "seen_perimeter"), "{}"),
    "cell_area": "{}2",
    **dict.fromkeys(
        ("area", "area_low", "area_high", "von_neumann_area", "wet_law_area", "seen_area"), "{}2"
    ),
    "volume": "{}3",
    **dict.fromkeys(("vx", "vy"), "{}_s"),
}


@dataclasses.dataclass(frozen=True)
class Column:
    name: str  #: as the file spells it
    unit: str | None


def scale(role: str, unit: str) -> tuple[float, str] | None:
    """What turns a role's values in `unit` into ours, and whether those are in "mm" or "px"; or None.

    An area or a volume may be labelled with its unit of length.
    """
    for length in ("px", "mm") if unit.startswith(PIXELS) else ("mm",):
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


def name_and_unit(cell: str) -> tuple[str, str | None]:
    """`Area (mm²)` gives ("area", "mm²"), and `area_mm2` ("area", "mm2")."""
    text = str(cell).lower().replace("%", "percent ")
    if bracketed := re.fullmatch(r"(.+?)[(\[]\s*(.*?)\s*[)\]]\s*", text):
        return _words(bracketed[1]), bracketed[2] if bracketed[2].strip("-#") else None
    name, unit = split_unit(_words(text))
    # The `min` of `area_min` is no unit.
    fits = unit and any(name in NAMES[role] and scale(role, unit) for role in UNITS)
    return (name, unit) if fits else (_words(text), None)


def _words(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", text.replace("^", "")))


def chosen_names(column: Sequence[str]) -> dict[str, str]:
    """The roles that `--column role=name` gives."""
    chosen = {}
    for entry in column:
        role, _, name = (part.strip() for part in entry.partition("="))
        if role.lower() not in NAMES or not name:
            roles = ", ".join(list(NAMES)[: list(NAMES).index("area_low")])
            raise InputError(f"--column is {entry!r}. Write ROLE=NAME, with a role among {roles}.")
        chosen[role.lower()] = name
    return chosen


def candidates(cells: Sequence[str], chosen: dict[str, str] | None = None) -> dict[str, list[Column]]:
    """For each role that the header has, the columns that bear its most preferred name."""
    parsed = [(cell, *name_and_unit(cell)) for cell in cells]
    taken = {name.casefold() for name in (chosen or {}).values()}
    free, found = [each for each in parsed if str(each[0]).strip().casefold() not in taken], {}
    for role, names in NAMES.items():
        if chosen and role in chosen:
            wanted = chosen[role].casefold()
            groups = [
                [Column(cell, unit) for cell, _, unit in parsed if str(cell).strip().casefold() == wanted]
            ]
        else:
            groups = [[Column(cell, unit) for cell, bare, unit in free if bare == name] for name in names]
        if any(groups):
            found[role] = next(group for group in groups if group)
    return found


def is_sizes_header(cells: list[str], chosen: dict[str, str] | None = None) -> bool:
    """Whether a row names a size."""
    return not candidates(cells, chosen).keys().isdisjoint(SIZES)

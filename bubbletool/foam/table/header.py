"""Which column of a bubbles table is what, and in which unit."""

import dataclasses
import re
from collections.abc import Sequence

from bubbletool.errors import InputError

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
            "cell_area",
            # Forecasts have these too.
            *("area_low", "area_high", "von_neumann_area", "wet_law_area"),
            *("seen_time", "seen_x", "seen_y", "seen_area", "seen_perimeter", "seen_sides"),
        )
    },
}
SIZES = ("area", "diameter", "radius", "volume", "perimeter")  #: in the order in which they are trusted
FLAGS = ("rim", "border", "hidden")
#: Nothing depends on these, so another tool's column of the same name that does not read as ours is left out.
DETAILS = ("major", "minor", "angle", "roundness", "vx", "vy", "confidence", "sharpness", "hidden")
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

MILLIMETRES = {"nm": 1e-6, "um": 1e-3, "mm": 1.0, "cm": 10.0, "m": 1e3}
_SPELLINGS = {
    **dict.fromkeys(("px", "pixel", "pixels", "pix"), "px"),
    **dict.fromkeys(("µm", "μm", "micron", "microns"), "um"),
    **dict.fromkeys(("sec", "second", "seconds"), "s"),
    **dict.fromkeys(("minute", "minutes"), "min"),
    **dict.fromkeys(("hour", "hours"), "h"),
    **{unit: unit for unit in (*MILLIMETRES, "ms", "s", "min", "h")},
}


@dataclasses.dataclass(frozen=True)
class Column:
    name: str  #: as the file spells it
    unit: str | None


def name_and_unit(cell: str) -> tuple[str, str | None]:
    """`Area (mm²)` and `area_mm2` both give ("area", "mm"). A unit in brackets may be an unknown one."""
    text = str(cell).lower().replace("²", "2").replace("³", "3").replace("^", "").replace("%", "percent ")
    text = re.sub(r"(?<=^v[xy])(.+)[_/]s\b", r"\1", text)
    bracketed = re.fullmatch(r"(.+?)[(\[](.+?)[23]?[)\]]\s*", text)
    words = re.findall(r"[^\W_]+", bracketed[1] if bracketed else text)
    if bracketed:
        unit = bracketed[2].strip()
        return "_".join(words), _SPELLINGS.get(unit, unit) if unit.strip("-#") else None
    if len(words) > 1 and words[-1].rstrip("23") in _SPELLINGS:
        return "_".join(words[:-1]), _SPELLINGS[words[-1].rstrip("23")]
    return "_".join(words), None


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
    found = {}
    for role, names in NAMES.items():
        if chosen and role in chosen:
            wanted = chosen[role].casefold()
            groups = [
                [Column(cell, unit) for cell, _, unit in parsed if str(cell).strip().casefold() == wanted]
            ]
        else:
            groups = [[Column(cell, unit) for cell, bare, unit in parsed if bare == name] for name in names]
        if any(groups):
            found[role] = next(group for group in groups if group)
    return found


def is_bubbles_header(cells: list[str], chosen: dict[str, str] | None = None) -> bool:
    """Whether a row names positions and a size."""
    roles = candidates(cells, chosen)
    return {"x", "y"} <= roles.keys() and any(size in roles for size in SIZES)


def is_sizes_header(cells: list[str], chosen: dict[str, str] | None = None) -> bool:
    """Whether a row names a size."""
    return not candidates(cells, chosen).keys().isdisjoint(SIZES)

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
    "sides": ("sides", "n_sides", "number_of_sides"),
    "rim": ("rim",),
    "border": ("border",),
    "neighbours": ("neighbours", "neighbors"),
    "circularity": ("circularity",),
    "border_radius": ("border_radius",),
    # Forecasts have these too.
    **{
        name: (name,)
        for name in (
            *("area_low", "area_high", "von_neumann_area", "wet_law_area"),
            *("seen_time", "seen_x", "seen_y", "seen_area", "seen_perimeter", "seen_sides"),
        )
    },
}
SIZES = ("area", "perimeter", "radius", "diameter")
TIMES = ("time", "seen_time")
AREAS = ("area", "area_low", "area_high", "von_neumann_area", "wet_law_area", "seen_area")
LENGTHS = ("x", "y", "perimeter", "radius", "diameter", "border_radius", "seen_x", "seen_y", "seen_perimeter")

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
    text = str(cell).lower().replace("²", "2").replace("^", "")
    bracketed = re.fullmatch(r"(.+?)[(\[](.+?)2?[)\]]\s*", text)
    words = re.findall(r"[^\W_]+", bracketed[1] if bracketed else text)
    if bracketed:
        unit = bracketed[2].strip()
        return "_".join(words), _SPELLINGS.get(unit, unit) if unit.strip("-#") else None
    if len(words) > 1 and words[-1].removesuffix("2") in _SPELLINGS:
        return "_".join(words[:-1]), _SPELLINGS[words[-1].removesuffix("2")]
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

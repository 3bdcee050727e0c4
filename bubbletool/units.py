"""Units as people spell them, parsed by pint. Importing this loads nothing heavy."""

import functools
import re
from collections.abc import Callable
from typing import Any

PIXEL = r"(?:px|pixels?|pix)"
#: Names with small whole powers, multiplied or divided. Pint would do any other arithmetic that it was given.
_NAME = r"[^\W\d]{1,20}(\^?-?\d)?"
_PLAIN = re.compile(rf"(1|{_NAME})([ */.]{_NAME}){{0,4}}")
#: What pint lacks, or takes for something else: its `px` is 1/96 inch, and its `pa` a petayear.
_SPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    rf"(?i)\b{PIXEL}\b": "pixel",
    r"(?i)\b(frames?|dt|deltat)\b": "frame",
    r"(?i)\b(k?)pa\b": lambda match: f"{match[1].lower()}Pa",
    r"(?i)\b(mins?|mm|ms|nm|cm)\b": lambda match: match[0].lower().replace("mins", "min"),
}
#: What a bare word at the end of a label may measure. Any unit may stand in brackets.
_ENDINGS = (
    r"(?:[ncmuµμ]?m|microns?|px|pix|pixels?)(?:\^?[23²³]|[_/](?:s|min|frame))?"
    r"|[nmuµμ]?s(?:ecs?)?|seconds?|mins?|minutes?|h|hrs?|hours?|k?Pa"
)
_VELOCITIES = r"(?i)[uvw][uvw,'′]*"  #: what the brackets of `Cov(u,v)` hold is no unit
#: A name and its unit: `u [m/s]`, `u (m/s)`, `u(m/s)` and `u_m/s`.
_LABELS = (
    r"(.+?)\s*\[\s*([^\[\]]*?)\s*\]",
    r"(.+?) \((.*)\)",
    r"([\w'′]+)\((\D[^()]*)\)",
    rf"(.+?)(?:_| ?/ ?| )({_ENDINGS})",
)


@functools.cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    registry.define("frame = [frame]")
    return registry


def _spelled(unit: str) -> str | None:
    unit = re.sub(r" ?([*/]) ?", r"\1", unit.strip().replace("**", "^"))
    unit = unit.translate(str.maketrans("²³¹⁻·", "231-*"))
    if not _PLAIN.fullmatch(unit):
        return None
    # NetCDF files write powers as in "m s-1".
    unit = re.sub(r"(?<=[^\W\d])(-?\d)", r"^\1", unit).replace(".", " ")
    for pattern, spelling in _SPELLINGS.items():
        unit = re.sub(pattern, spelling, unit)
    return unit


@functools.lru_cache(256)
def factor(have: str, want: str) -> float | None:
    """How many of `want` make one of `have`; None if either is no unit, or they measure different things.

    Pixels and frames convert only to themselves.
    """
    source, target = _spelled(have), _spelled(want)
    if source is None or target is None:
        return 1.0 if have == want else None
    if source == target:
        return 1.0
    import pint

    for old, new in ((source, target), (source.lower(), target), (source, target.lower())):
        try:
            ratio = _registry().Quantity(1.0, old).to(new).magnitude
        except (pint.PintError, ValueError):
            continue
        return float(f"{ratio:.15g}")  # so that a metre is exactly 1000 mm
    return None


def split_unit(label: str) -> tuple[str, str]:
    """The name and the unit in `u (m/s)`, `u [m/s]`, `x / mm`, `X pixel` or `area_mm2`; else no unit, ""."""
    label = label.strip().replace("\u00a0", " ")
    for pattern in _LABELS:
        match = re.fullmatch(pattern, label, re.IGNORECASE)
        if match and not re.fullmatch(_VELOCITIES, match[2]):
            name, unit = match[1], match[2].replace("_", "/")
            bare_name, same_again = split_unit(name)  # Dantec writes `x (mm)[mm]`
            return (bare_name if same_again == unit else name), unit
    return label, ""

"""Which of a file's variables is which coordinate or field, and in what unit."""

import dataclasses
import re
from collections.abc import Iterable, Mapping
from typing import Literal

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.units import factor, split_unit

AXES, VELOCITY = ("x", "y", "z"), ("u", "v", "w")
QUANTITIES = (*VELOCITY, "p", "phi", "psi", "vorticity")
UNIT_OF = {"length": AXES, "time": ("t",), "velocity": VELOCITY, "pressure": ("p",)}

_GAS, _LIQUID = "(gas|air|(water)?vapou?r|steam|bubbles?)", "(water|liquid|waterliquid)"
_SHARE = "(alpha|vof|(volume)?fraction)"
_EITHER_ORDER = "({1}{0}|{0}{1})".format
_ASSUMED_GAS = "phi|phil|phils|ϕ|φ|(ls|pf)vf2"


def _position(axis: str, index: int) -> str:
    word = "(coord(inate)?s?|pos(ition)?)"
    return rf"{axis}|(points?|{word}|x|xy)(:{index}|{axis})|{axis}{word}"


def _component(letter: str, axis: str, index: int) -> str:
    vector = "(u|v|vel|velocity(vectors?)?|displacement(?=[uvw]))"
    return rf"{letter}|{vector}(:{index}|{axis}|{letter})|[{axis}{letter}](vel|velocity|component)"


#: Usual names, as `_plain` spells them.
USUAL = {
    **{axis: _position(axis, index) for index, axis in enumerate(AXES)},
    **{letter: _component(letter, AXES[index], index) for index, letter in enumerate(VELOCITY)},
    "t": "t|times?|timevalue|(flow|solution|physical)time",
    "p": "p|pres|press|pressure|staticpressure",
    "phi": rf"{_ASSUMED_GAS}|voidfraction|{_EITHER_ORDER(_SHARE, _GAS)}",
    "psi": "psi",
    "vorticity": "vorticity",
    "area": "area|cellarea",
}
#: Taken only where nothing above is found.
FALLBACK = {
    "t": "frame|timestep|step",
}
LEVEL_SET = "levelset(function)?|sdf|signeddist(ance)?(function)?"
#: Taken as phi, in this order, where no gas fraction is found: whether each is highest in the liquid, and
#: how that is known. `dfun` is Flash-X's distance, which is positive in the vapour.
OTHER_PHASES: list[tuple[str, bool, "Basis"]] = [
    (_EITHER_ORDER(_SHARE, _LIQUID), True, "known"),
    ("phipf", False, "assumed"),
    ("dfun", False, "known"),
    (LEVEL_SET, False, "open"),
]
#: Columns that say which values are not observed; `missing` knows how. The first three are of vectors.
FLAGS = {
    "valid": "(is)?valid|vectortype|typevector|chc",
    "flags": r"flags|isnan\??",
    "mask": "mask(ed)?",
    "probed": "vtkvalidpointmask",
    "ghost": "vtkghosttype",
}
RADIUS = "r|radius|(r|radial)(coord(inate)?|pos(ition)?)"
RADIAL, AXIAL = "(u|v|vel|velocity)r|(r|radial)(vel|velocity)", "axial(vel|velocity)"
#: The share of some phase, which may be the gas or the liquid.
EITHER_PHASE = r".*vof.*|alpha(?!t$|eff|phi).*|.*(volume|phase)fraction.*|(ls|pf)vf1|phase(field)?"

#: How the gas's side of phi is known: for sure, as the user chose the variable, by a convention, or not.
Basis = Literal["known", "chosen", "assumed", "open"]


def _plain(label: str) -> str:
    name = re.sub(r"_star\b", "", split_unit(label)[0].lower())
    return re.sub(r"[\s._-]", "", re.sub(r"_([012])$", r":\1", name))


def matching(labels: Mapping[str, str], pattern: str | None) -> list[str]:
    return [label for label in labels if pattern and re.fullmatch(pattern, _plain(label))]


def has_positions(labels: list[str]) -> bool:
    plain = [_plain(label) for label in labels]
    patterns = (RADIUS, *(USUAL[axis] for axis in AXES))
    return sum(any(re.fullmatch(pattern, name) for name in plain) for pattern in patterns) >= 2


def listing(labels: Iterable[object], most: int = 12) -> str:
    items = [str(label) for label in labels]
    return ", ".join(items[:most]) + (f" and {len(items) - most} more" if len(items) > most else "")


@dataclasses.dataclass
class Naming:
    """A role is x, y, z, t, area, or one of QUANTITIES or FLAGS; a label is a variable's name in the file."""

    labels: dict[str, str]  #: by role
    units: dict[str, str]  #: by role
    stated: set[str]  #: the roles that the user chose
    unused: list[str]
    liquid: bool  #: phi's variable is highest in the liquid
    phase_basis: Basis
    radial: str | None = None  #: the role of the radius, in an axisymmetric flow
    remark: str = ""  #: what else the user is told


def _candidates(role: str, free: Mapping[str, str]) -> list[str]:
    found = matching(free, USUAL[role])
    # Beside u, x or t, the capital letter is another thing: a speed, a material position, a temperature.
    names = {label: split_unit(label)[0] for label in found}
    if role in names.values() and len(role) == 1:
        found = [label for label in found if names[label] != role.upper()]
    if role == "t":
        capitals = not any(split_unit(label)[0] == "x" or ":" in label for label in free)
        alone = len(found) == 1 and capitals and not free[found[0]]
        found = [label for label in found if names[label] != "T" or alone or factor(free[label], "s")]
    return found or matching(free, FALLBACK.get(role))


def _stated(source: str, labels: Mapping[str, str], role: str, wanted: str) -> str:
    for spell in (str, lambda label: split_unit(label)[0], _plain):
        if len(found := [label for label in labels if spell(label) == spell(wanted)]) == 1:
            return found[0]
    raise InputError(f"{source} has no variable {wanted!r} for {role}. Choose from {listing(labels, 30)}.")


def _one(source: str, role: str, found: list[str]) -> str:
    if len(found) > 1:
        sign = "1-" if matching({found[0]: ""}, OTHER_PHASES[0][0]) else ""
        raise InputError(
            f"{source}: {' and '.join(found)} could each be {role}. "
            f"Choose one, such as --field '{role}={sign}{split_unit(found[0])[0]}'."
        )
    return found[0]


def _phase(source: str, free: Mapping[str, str]) -> tuple[str | None, bool, Basis]:
    """The label of phi, whether that is highest in the liquid, and how it is known."""
    if found := _candidates("phi", free):
        assumed = matching(dict.fromkeys(found, ""), _ASSUMED_GAS)
        return _one(source, "phi", found), False, "assumed" if assumed else "known"
    basilisk: list[tuple[str, bool, Basis]] = [("f", True, "assumed")] if "u.x" in free else []
    others = ((matching(free, pattern), liquid, basis) for pattern, liquid, basis in OTHER_PHASES + basilisk)
    found, liquid, basis = next((other for other in others if other[0]), ([], False, "known"))
    # A liquid's share makes the rest gas only if there is no third phase.
    doubtful = [
        other for other in matching(free, EITHER_PHASE) if not other.endswith(("_0", "Mean", ".orig", ".org"))
    ]
    if doubtful and doubtful != found and (basis != "assumed" or not found):
        name = split_unit(next((label for label in doubtful if label not in found), doubtful[0]))[0]
        raise InputError(
            f"{source}: phi is 1 in the gas, and the name of {listing(doubtful)} does not say which that is. "
            f"Give --field 'phi={name}' if that is the gas, --field 'phi=1-{name}' if the liquid, "
            "or --field phi=none."
        )
    return _one(source, "phi", found) if found else None, liquid, basis


def _units(
    source: str, labels: dict[str, str], found: Mapping[str, str], options: ReadOptions
) -> dict[str, str]:
    units = {role: found[label] for role, label in labels.items()}
    for quantity, unit in options.pairs("unit", tuple(UNIT_OF)).items():
        for own in {units.get(role, "") for role in UNIT_OF[quantity]} - {"", "-", "1"}:
            if "\ufffd" not in own and factor(own, unit) != 1:
                raise InputError(
                    f"{source} gives its {quantity} in {own}. --unit converts nothing; leave it out."
                )
        units |= dict.fromkeys(UNIT_OF[quantity], unit)
    for role in VELOCITY:  # PIV's displacement between two pictures
        units |= (
            {role: f"{units[role]}/frame"} if re.fullmatch("px|pix|pixels?|mm", units.get(role, "")) else {}
        )
    # A unit in an encoding that is not read is unknown: "?m" is no more metres than it is micrometres.
    return {role: unit for role, unit in units.items() if unit not in ("", "-") and "\ufffd" not in unit}


def _about_an_axis(labels: dict[str, str], free: Mapping[str, str], wishes: Mapping[str, str]) -> str | None:
    """Give roles to a radius and to the velocity along and from an axis. Returns the radius's role."""
    radii = [label for label in matching(free, RADIUS) if label not in labels.values()]
    if radii and sum(axis in labels for axis in AXES) == 1:
        labels["y" if "x" in labels else "x"] = radii[0]
    axes = [axis for axis in AXES if axis in labels]
    radial = next((axis for axis in axes if matching({labels[axis]: ""}, RADIUS)), None)
    outward, along = matching(free, RADIAL), matching(free, AXIAL)
    if (
        not radial
        and outward
        and along
        and axes == ["x", "y"]
        and (labels["x"] == "x-coordinate" or not {"u", "v"} <= set(labels) - set(wishes))
    ):
        radial = "y"  # Fluent's axis is x
    for axis in axes if radial else ():
        role, found = VELOCITY[AXES.index(axis)], outward if axis == radial else along
        if found and role not in wishes:
            labels.setdefault(role, found[0])
    return radial if len(axes) == 2 else None


def choose(source: str, variables: Mapping[str, str], options: ReadOptions, positions_only: bool) -> Naming:
    """Give roles to `variables`, which maps each label to its unit if the label does not hold that."""
    variables = {label: split_unit(label)[1] or unit for label, unit in variables.items()}
    wishes = options.pairs("field", (*AXES, "t", "u", "v", "p", "phi", "valid", "flags", "mask"))
    basis: Basis = "chosen"
    liquid = False
    if signed := re.fullmatch(r"(1\s*-|[-+])\s*(.+)", wishes.get("phi", "")):
        wishes["phi"], liquid, basis = signed[2], "-" in signed[1], "known"
    roles = (*AXES, "t", *(() if positions_only else (*QUANTITIES, "area", *FLAGS)))
    labels = {
        role: _stated(source, variables, role, wanted)
        for role, wanted in wishes.items()
        if wanted != "none" and role in roles
    }
    free = {label: unit for label, unit in variables.items() if label not in labels.values()}
    for role in (role for role in roles if role not in wishes):
        if role == "phi":
            label, liquid, basis = _phase(source, free)
            found = [label] if label else []
        elif role in FLAGS:
            applies = role in ("probed", "ghost") or labels.keys() & VELOCITY
            found = matching(free, FLAGS[role])[:1] if applies else []
        else:
            found = _candidates(role, free)
        if found and not (len(found) > 1 and role in ("w", "psi", "vorticity", "area")):
            labels[role] = _one(source, role, found)

    radial = _about_an_axis(labels, variables, wishes)
    if positions_only:
        labels = {role: label for role, label in labels.items() if role in roles}
    if sum(axis in labels for axis in AXES) < 2:
        raise InputError(
            f"{source} has no two coordinates among {listing(variables)}. A 1D result cannot be used; "
            "otherwise name them with --field x=NAME --field y=NAME."
        )
    unused = [label for label in variables if label not in labels.values()]
    if not positions_only and not set(labels) & set(QUANTITIES):
        example = split_unit(unused[-1])[0] if unused else "NAME"
        raise InputError(
            f"{source} has none of u, v, p and phi among {listing(variables)}. "
            f"Say which is which, as in --field 'p={example}'."
        )
    return Naming(
        labels, _units(source, labels, variables, options), set(wishes), unused, liquid, basis, radial
    )

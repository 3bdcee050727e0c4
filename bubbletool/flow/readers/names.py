"""Which of a file's variables is which coordinate or field, and in what unit."""

import dataclasses
import re
from collections.abc import Iterable, Mapping

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.units import factor, split_unit

AXES, VELOCITY = ("x", "y", "z"), ("u", "v", "w")
QUANTITIES = (*VELOCITY, "p", "phi", "psi", "vorticity")
UNIT_OF = {"length": AXES, "time": ("t",), "velocity": VELOCITY, "pressure": ("p",)}

_GAS, _LIQUID = "(gas|air|vapou?r|steam|bubbles?)", "(water|liquid)"
_SHARE = "(alpha|vof|(volume)?fraction)"
_EITHER_ORDER = "({1}{0}|{0}{1})".format


def _position(axis: str, index: int) -> str:
    word = "(coord(inate)?s?|pos(ition)?)"
    return rf"{axis}|(points?|{word}|x|xy)(:{index}|{axis})|{axis}{word}"


def _component(letter: str, axis: str, index: int) -> str:
    vector = "(u|v|vel|velocity)"
    return rf"{letter}|{vector}(:{index}|{axis}|{letter})|[{axis}{letter}](vel|velocity|component)"


#: Usual names, as `_plain` spells them.
USUAL = {
    **{axis: _position(axis, index) for index, axis in enumerate(AXES)},
    **{letter: _component(letter, AXES[index], index) for index, letter in enumerate(VELOCITY)},
    "t": "t|times?|timevalue|(flow|solution|physical)time",
    "p": "p|pres|press|pressure|staticpressure",
    "phi": rf"phi|phil|phils|ϕ|φ|voidfraction|(ls|pf)vf2|{_EITHER_ORDER(_SHARE, _GAS)}",
    "psi": "psi",
    "vorticity": "vorticity",
    "area": "area|cellarea",
}
#: Taken only where nothing above is found.
FALLBACK = {"t": "frame|timestep|step", "phi": _EITHER_ORDER(_SHARE, _LIQUID)}
RADIUS = "r|radius|(r|radial)(coord(inate)?|pos(ition)?)"
RADIAL, AXIAL = "(u|v|vel|velocity)r|(r|radial)(vel|velocity)", "axial(vel|velocity)"
#: The share of some phase, which may be the gas or the liquid.
EITHER_PHASE = (
    r".*vof.*|alpha(?!t$|eff|phi).*|.*(volume|phase)fraction.*|(ls|pf)vf1|phipf|phase(field)?|levelset"
)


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
    """A role is x, y, z, t, area or one of QUANTITIES; a label is a variable's name in the file."""

    labels: dict[str, str]  #: by role
    units: dict[str, str]  #: by role
    stated: set[str]  #: the roles that the user chose
    liquid: bool  #: phi is one minus its variable
    unused: list[str]
    radial: str | None = None  #: the role of the radius, in an axisymmetric flow


def _candidates(role: str, free: Mapping[str, str]) -> list[str]:
    found = matching(free, USUAL[role])
    # Beside u, x or t, the capital letter is another thing: a speed, a material position, a temperature.
    names = {label: split_unit(label)[0] for label in found}
    if role in names.values() and len(role) == 1:
        found = [label for label in found if names[label] != role.upper()]
    if role == "t":
        capitals = not any(split_unit(label)[0] == "x" or ":" in label for label in free)
        timed = {label: bool(re.fullmatch(r".?s|min|h", free[label], re.IGNORECASE)) for label in found}
        alone = len(found) == 1 and capitals and not free[found[0]]
        found = [label for label in found if names[label] != "T" or timed[label] or alone]
    return found or matching(free, FALLBACK.get(role))


def _stated(source: str, labels: Mapping[str, str], role: str, wanted: str) -> str:
    for spell in (str, lambda label: split_unit(label)[0], _plain):
        if len(found := [label for label in labels if spell(label) == spell(wanted)]) == 1:
            return found[0]
    raise InputError(f"{source} has no variable {wanted!r} for {role}. Choose from {listing(labels, 30)}.")


def _check_phase(source: str, free: Mapping[str, str], label: str | None) -> None:
    """Refuse a fraction that is not known to be the gas's, or the whole of the liquid's."""
    doubtful = [other for other in matching(free, EITHER_PHASE) if not other.endswith(("_0", "Mean"))]
    if doubtful and (label is None or (doubtful != [label] and matching({label: ""}, FALLBACK["phi"]))):
        name = split_unit(doubtful[0])[0]
        raise InputError(
            f"{source}: phi is 1 in the gas, and the name of {listing(doubtful)} does not say which that is. "
            f"Give --field phi={name} if that is the gas, phi=1-{name} if the liquid, or phi=none."
        )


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
    # A unit that was not saved as UTF-8 is unknown: "?m" is no more metres than it is micrometres.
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
        and not {"u", "v"} <= set(labels) - set(wishes)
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
    wishes = options.pairs("field", (*AXES, "t", "u", "v", "p", "phi"))
    liquid = bool(re.match(r"1\s*-", wishes.get("phi", "")))
    if liquid:
        wishes["phi"] = wishes["phi"].partition("-")[2].strip()
    roles = (*AXES, "t", *(() if positions_only else (*QUANTITIES, "area")))
    labels = {
        role: _stated(source, variables, role, wanted)
        for role, wanted in wishes.items()
        if wanted != "none" and role in roles
    }
    free = {label: unit for label, unit in variables.items() if label not in labels.values()}
    for role in (role for role in roles if role not in wishes):
        found = _candidates(role, free)
        if len(found) > 1 and role in ("w", "psi", "vorticity", "area"):
            continue
        if len(found) > 1:
            raise InputError(
                f"{source}: {' and '.join(found)} could each be {role}. "
                f"Choose one, such as --field '{role}={split_unit(found[0])[0]}'."
            )
        if found:
            labels[role] = found[0]
        if role == "phi":
            _check_phase(source, free, labels.get("phi"))
            liquid = bool(matching(dict.fromkeys(found, ""), FALLBACK["phi"]))

    radial = _about_an_axis(labels, variables, wishes)
    if positions_only:
        labels = {role: label for role, label in labels.items() if role in roles}
    if sum(axis in labels for axis in AXES) < 2:
        raise InputError(
            f"{source} has no two coordinates among {listing(variables)}. A 1D result cannot be used; "
            "otherwise name them with --field x=NAME --field y=NAME."
        )
    if not positions_only and not set(labels) & set(QUANTITIES):
        raise InputError(
            f"{source} has none of u, v, p and phi among {listing(variables)}. "
            "Name one, as in --field p=NAME."
        )
    unused = [label for label in variables if label not in labels.values()]
    return Naming(labels, _units(source, labels, variables, options), set(wishes), liquid, unused, radial)

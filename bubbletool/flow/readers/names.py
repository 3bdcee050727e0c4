"""Which of a file's variables is which coordinate or field."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from typing import Literal

from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.units import PIXEL, factor, split_unit

AXES = ("x", "y", "z")
VELOCITY = ("u", "v", "w")
#: The Reynolds stresses over the density. The two letters of each are in alphabetical order.
STRESS_ROLES = ("uu", "vv", "ww", "uv", "uw", "vw")
SCALARS = ("p", "phi", "psi", "vorticity")
QUANTITIES = (*VELOCITY, *SCALARS, *STRESS_ROLES)
#: Where several variables could have one of these roles, none is read. For other roles that is an error.
DISPENSABLE = ("w", "ww", "uw", "vw", "psi", "vorticity", "area")


def _either_order(first: str, second: str) -> str:
    return f"({first}{second}|{second}{first})"


_SHARE = "(alpha|vof|(volume)?fraction)"
_GAS_SHARE = _either_order(_SHARE, "(gas|air|(water)?vapou?r|steam|bubbles?)")
_LIQUID_SHARE = _either_order(_SHARE, "(water|liquid|waterliquid)")
_ASSUMED_GAS = "phi|phil|phils|ϕ|φ|(ls|pf)vf2"


def _position(index: int) -> str:
    axis, word = AXES[index], "(coord(inate)?s?|pos(ition)?)"
    return rf"{axis}|(points?|{word}|x|xy)(:{index}|{axis})|{axis}{word}"


def _component(index: int) -> str:
    """Two of the letters u, v and w are a stress, and never a component."""
    axis, letter, word = AXES[index], VELOCITY[index], "(vel|velocity(vectors?)?)"
    after_a_name = rf"(u|v|{word})(:{index}|{axis})|({word}|displacement){letter}"
    return rf"{letter}|{after_a_name}|[{axis}{letter}](vel|velocity|component)"


def _root_mean_square(letter: str) -> str:
    return _either_order(f"{letter}'?", "(rms|std(dev)?)")


def _stress(role: str) -> str:
    """Such as uv, u'v', <u'v'>, upvp, Rxy, R12, Cov(u,v), uv-reynolds-stress and Reynolds stress XY."""
    first, second = role[0], role[1]
    indices = [VELOCITY.index(letter) for letter in role]
    axes = "".join(AXES[index] for index in indices)
    digits = "".join(str(index + 1) for index in indices)
    prime = "('|p|prime)?"
    product = f"{first}{prime}{second}{prime}|{second}{prime}{first}{prime}"
    moment = f"cov(ar(iance)?)?{role}"
    if first == second:
        product += f"|{first}('|prime)2"
        moment += "|" + _either_order(first, "var(iance)?")
    mean, stress = "(mean|avg|bar)?", "(r|rs|re|rey|(re|reynolds)(shear|normal)?stress)"
    subscript = f"({product}|{axes}|{digits}|r{axes})"
    return f"{mean}({product}){mean}|{moment}|{_either_order(stress, subscript)}"


#: Usual names, as `_plain` spells them.
USUAL = {
    **{axis: _position(index) for index, axis in enumerate(AXES)},
    **{letter: _component(index) for index, letter in enumerate(VELOCITY)},
    **{role: _stress(role) for role in STRESS_ROLES},
    "t": "t|times?|timevalue|(flow|solution|physical)time",
    "p": "p|pres|press|pressure|staticpressure",
    "phi": rf"{_ASSUMED_GAS}|voidfraction|{_GAS_SHARE}",
    "psi": "psi",
    "vorticity": "vorticity",
    "area": "area|cellarea",
}
#: A normal stress may be given as its root, which is a velocity.
ROOTS = {letter + letter: _root_mean_square(letter) for letter in VELOCITY}
#: Taken only where nothing above is found. Roots count only beside the shear stress.
FALLBACK = {"t": "frame|timestep|step", **ROOTS}
LEVEL_SET = "levelset(function)?|sdf|signeddist(ance)?(function)?"

#: How the gas's side of phi is known: for sure, as the user chose the variable, by a convention, or not.
Basis = Literal["known", "chosen", "assumed", "open"]
#: Taken as phi, in this order, where no gas fraction is found: whether each is highest in the liquid, and
#: how that is known. `dfun` is Flash-X's distance, which is positive in the vapour.
OTHER_PHASES: list[tuple[str, bool, Basis]] = [
    (_LIQUID_SHARE, True, "known"),
    ("phipf", False, "assumed"),
    ("dfun", False, "known"),
    (LEVEL_SET, False, "open"),
]
BASILISK_PHASE: tuple[str, bool, Basis] = ("f", True, "assumed")
#: The share of some phase, which may be the gas or the liquid.
EITHER_PHASE = r".*vof.*|alpha(?!t$|eff|phi).*|.*(volume|phase)fraction.*|(ls|pf)vf1|phase(field)?"
#: How OpenFOAM's earlier time levels, means and backups of a field end.
COPIES = ("_0", "Mean", ".orig", ".org")

#: Columns that say which values are not observed; `missing` knows how. The first three are of vectors.
FLAGS = {
    "valid": "(is)?valid|vectortype|typevector|chc",
    "flags": r"flags|isnan\??",
    "mask": "mask(ed)?",
    "probed": "vtkvalidpointmask",
    "ghost": "vtkghosttype",
}
#: Labels of Dantec's DynamicStudio, whose `Status` is 0 for a measured vector. Other programs' may not be.
DANTEC = r".*\((pix|mm)\) ?\[.*|Length ?\[m/s\]"
RADIUS = "r|radius|(r|radial)(coord(inate)?|pos(ition)?)"
RADIAL = "(u|v|vel|velocity)r|(r|radial)(vel|velocity)"
AXIAL = "axial(vel|velocity)"
#: The roles that `--field` can give.
CHOOSABLE = (*AXES, "t", *VELOCITY, "p", "phi", "uu", "vv", "uv", "valid", "flags", "mask")


def _plain(label: str) -> str:
    """In small letters, without a unit or punctuation, and with `_0` as ParaView's `:0`."""
    name = re.sub(r"_star\b", "", split_unit(label)[0].lower())
    name = re.sub(r"_([012])$", r":\1", name)
    name = name.translate(str.maketrans("′’²", "''2"))
    return re.sub(r"[\s.,_^*<>⟨⟩(){}-]", "", name)


def matching(labels: Iterable[str], pattern: str | None) -> list[str]:
    return [label for label in labels if pattern and re.fullmatch(pattern, _plain(label))]


def has_positions(labels: Iterable[str]) -> bool:
    plain = [_plain(label) for label in labels]
    patterns = (RADIUS, *(USUAL[axis] for axis in AXES))
    return sum(any(re.fullmatch(pattern, name) for name in plain) for pattern in patterns) >= 2


def listing(labels: Iterable[object], most: int = 12) -> str:
    items = [str(label) for label in labels]
    if len(items) > most:
        return f"{', '.join(items[:most])} and {len(items) - most} more"
    return ", ".join(items)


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
    negated: frozenset[str] = frozenset()  #: the axes and velocities whose sign the user changes

    def sign(self, role: str) -> int:
        """A stress has the signs of its two velocities."""
        letters = role if role in STRESS_ROLES else [role]
        return math.prod(-1 if letter in self.negated else 1 for letter in letters)

    def is_root(self, role: str) -> bool:
        """Whether the variable for a stress holds its root."""
        return bool(matching([self.labels[role]], ROOTS.get(role)))


def _best_calibrated(labels: list[str], units: Mapping[str, str]) -> list[str]:
    """Of one quantity in several units: that in lengths, or else that in pixels, rather than an index."""
    with_unit = [label for label in labels if units[label] not in ("", "-")]
    in_lengths = [label for label in with_unit if not re.match(PIXEL, units[label])]
    return in_lengths or with_unit or labels


def _without_temperature(labels: list[str], free: Mapping[str, str]) -> list[str]:
    """`T` is the time only if its unit says so, or if it is the one candidate in a header of capitals."""
    in_capitals = not any(split_unit(label)[0] == "x" or ":" in label for label in free)
    if len(labels) == 1 and in_capitals and not free[labels[0]]:
        return labels
    return [label for label in labels if split_unit(label)[0] != "T" or factor(free[label], "s")]


def _candidates(role: str, free: Mapping[str, str]) -> list[str]:
    """The labels that could have a role, among the `free` ones, which map to their units."""
    found = matching(free, USUAL[role])
    if role in AXES:
        found = _best_calibrated(found, free)
    # Beside u, x or t, the capital letter is another thing: a speed, a material position, a temperature.
    names = {label: split_unit(label)[0] for label in found}
    if len(role) == 1 and role in names.values():
        found = [label for label in found if names[label] != role.upper()]
    if role in (*VELOCITY, *STRESS_ROLES) and all(free[label] for label in found):
        found = _best_calibrated(found, free)
    if role == "t":
        found = _without_temperature(found, free)
    if found or (role in ROOTS and not matching(free, USUAL["uv"])):
        return found
    return matching(free, FALLBACK.get(role))


def _stated(source: str, labels: Mapping[str, str], role: str, wanted: str) -> str:
    """The label that the user means: as it is typed, or else without its unit, or else spelled plainly."""
    for spell in (str, lambda label: split_unit(label)[0], _plain):
        found = [label for label in labels if spell(label) == spell(wanted)]
        if len(found) == 1:
            return found[0]
    raise InputError(f"{source} has no variable {wanted!r} for {role}. Choose from {listing(labels, 30)}.")


def _only(source: str, role: str, found: list[str]) -> str:
    if len(found) == 1:
        return found[0]
    names = [split_unit(label)[0] for label in found]
    example = names[0] if names.count(names[0]) == 1 else found[0]
    if matching(found[:1], _LIQUID_SHARE):
        example = f"1-{example}"
    raise InputError(
        f"{source}: {' and '.join(found)} could each be {role}. "
        f"Choose one, such as --field '{role}={example}'."
    )


def _other_phase(free: Mapping[str, str]) -> tuple[list[str], bool, Basis]:
    phases = [*OTHER_PHASES, BASILISK_PHASE] if "u.x" in free else OTHER_PHASES
    for pattern, liquid, basis in phases:
        if found := matching(free, pattern):
            return found, liquid, basis
    return [], False, "known"


def _phase(source: str, free: Mapping[str, str]) -> tuple[list[str], bool, Basis]:
    """The candidates for phi, whether they are highest in the liquid, and how that is known."""
    if found := _candidates("phi", free):
        return found, False, "assumed" if matching(found, _ASSUMED_GAS) else "known"
    found, liquid, basis = _other_phase(free)
    # A liquid's share makes the rest gas only if there is no third phase.
    shares = [label for label in matching(free, EITHER_PHASE) if not label.endswith(COPIES)]
    if shares and shares != found and basis != "assumed":
        unexplained = [label for label in shares if label not in found] or shares
        name = split_unit(unexplained[0])[0]
        raise InputError(
            f"{source}: phi is 1 in the gas, and the name of {listing(shares)} does not say which that is. "
            f"Give --field 'phi={name}' if that is the gas, --field 'phi=1-{name}' if the liquid, "
            "or --field phi=none."
        )
    return found, liquid, basis


def _flag(role: str, free: Mapping[str, str], has_vectors: bool) -> list[str]:
    if role not in ("probed", "ghost") and not has_vectors:
        return []
    found = matching(free, FLAGS[role])
    if role == "flags" and any(re.fullmatch(DANTEC, label) for label in free):
        found += matching(free, "status")
    return found[:1]


def _about_an_axis(labels: dict[str, str], free: Mapping[str, str], wishes: Mapping[str, str]) -> str | None:
    """Give roles to a radius and to the velocity along and from an axis. Returns the radius's role."""
    radii = [label for label in matching(free, RADIUS) if label not in labels.values()]
    if radii and sum(axis in labels for axis in AXES) == 1:
        labels["y" if "x" in labels else "x"] = radii[0]
    axes = [axis for axis in AXES if axis in labels]
    radial = next((axis for axis in axes if matching([labels[axis]], RADIUS)), None)
    outward, along = matching(free, RADIAL), matching(free, AXIAL)
    if not radial and outward and along and axes == ["x", "y"]:
        has_planar_velocity = all(role in labels and role not in wishes for role in ("u", "v"))
        if labels["x"] == "x-coordinate" or not has_planar_velocity:
            radial = "y"  # Fluent's axis is x
    if not radial:
        return None
    for axis in axes:
        role = VELOCITY[AXES.index(axis)]
        found = outward if axis == radial else along
        if found and role not in wishes:
            labels.setdefault(role, found[0])
    return radial if len(axes) == 2 else None


def _follow_changed_velocities(labels: dict[str, str], stated: set[str], negated: frozenset[str]) -> None:
    """Where the user swaps u and v, so do their stresses. What was derived from the old ones is dropped."""
    swapped = bool(
        matching([labels.get("u", "")], USUAL["v"]) and matching([labels.get("v", "")], USUAL["u"])
    )
    if swapped and {"uu", "vv"} <= labels.keys() - stated:
        labels["uu"], labels["vv"] = labels["vv"], labels["uu"]
    if swapped or negated:
        labels.pop("psi", None)
        labels.pop("vorticity", None)


def choose(source: str, variables: Mapping[str, str], options: ReadOptions, positions_only: bool) -> Naming:
    """Give roles to `variables`, which maps each label to its unit if the label does not hold that."""
    units = {label: split_unit(label)[1] or unit for label, unit in variables.items()}
    wishes = options.pairs("field", CHOOSABLE)
    basis: Basis = "chosen"
    liquid = False
    if signed := re.fullmatch(r"(1\s*-|[-+])\s*(.+)", wishes.get("phi", "")):
        sign, wishes["phi"] = signed.groups()
        liquid, basis = "-" in sign, "known"
    negated = frozenset(role for role in (*AXES, *VELOCITY) if wishes.get(role, "").startswith("-"))
    wishes |= {role: wishes[role].removeprefix("-").strip() for role in negated}
    roles = (*AXES, "t") if positions_only else (*AXES, "t", *QUANTITIES, "area", *FLAGS)
    labels = {
        role: _stated(source, units, role, wanted)
        for role, wanted in wishes.items()
        if wanted != "none" and role in roles
    }
    free = {label: unit for label, unit in units.items() if label not in labels.values()}
    for role in roles:
        if role in wishes:
            continue
        if role == "phi":
            found, liquid, basis = _phase(source, free)
        elif role in FLAGS:
            found = _flag(role, free, has_vectors=bool(labels.keys() & VELOCITY))
        else:
            found = _candidates(role, free)
        if len(found) == 1 or (found and role not in DISPENSABLE):
            labels[role] = _only(source, role, found)

    _follow_changed_velocities(labels, set(wishes), negated)
    radial = _about_an_axis(labels, units, wishes)
    labels = {role: label for role, label in labels.items() if role in roles}
    if sum(axis in labels for axis in AXES) < 2:
        raise InputError(
            f"{source} has no two coordinates among {listing(units)}. A 1D result cannot be used; "
            "otherwise name them with --field x=NAME --field y=NAME."
        )
    unused = [label for label in units if label not in labels.values()]
    if not positions_only and not labels.keys() & {*VELOCITY, *SCALARS}:
        example = split_unit(unused[-1])[0] if unused else "NAME"
        raise InputError(
            f"{source} has none of u, v, p and phi among {listing(units)}. "
            f"Say which is which, as in --field 'p={example}'."
        )
    known = {role: units[label] for role, label in labels.items() if units[label] not in ("", "-")}
    return Naming(labels, known, set(wishes), unused, liquid, basis, radial, negated=negated)

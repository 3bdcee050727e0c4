"""The units of a file's variables, as the options state and calibrate them, and the time between steps."""

import logging
import re

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, STRESS_ROLES, VELOCITY, Naming
from bubbletool.flow.readers.source import Request
from bubbletool.units import PIXEL, factor

log = logging.getLogger(__name__)

#: The roles whose unit each key of `--unit` states.
UNIT_OF = {"length": AXES, "time": ("t",), "velocity": VELOCITY, "pressure": ("p",)}
#: What a variable that states no unit is in, once the user says that it needs calibrating.
RAW_UNITS = dict.fromkeys(AXES, "px") | dict.fromkeys(VELOCITY, "px/frame") | {"vorticity": "1/frame"}
#: A velocity in one of these is PIV's displacement between two pictures.
DISPLACEMENT = rf"{PIXEL}|mm"
UNREADABLE = "\ufffd"  #: what a byte in an unknown encoding is read as


def _squared(unit: str) -> str:
    """`m/s` gives `m^2/s^2`, and `m s-1` gives `m^2 s^-2`."""

    def doubled(match: re.Match[str]) -> str:
        return f"{match[1]}^{2 * int(match[2] or 1)}"

    return re.sub(r"([^\W\d]+)\^?(-?\d)?", doubled, unit)


def _state_units(naming: Naming, request: Request) -> None:
    """The units of `--unit` replace the file's own."""
    # "?m" is no more metres than it is micrometres.
    units = {role: unit for role, unit in naming.units.items() if unit and UNREADABLE not in unit}
    for quantity, stated in request.options.pairs("unit", tuple(UNIT_OF)).items():
        own_units = {units[role] for role in UNIT_OF[quantity] if role in units} - {"1"}
        for own in sorted(own_units):
            if factor(own, stated) != 1:
                log.warning(
                    "%s gives its %s in %s. By --unit its numbers are taken as %s, and are not converted.",
                    request.path,
                    quantity,
                    own,
                    stated,
                )
        units |= dict.fromkeys(UNIT_OF[quantity], stated)
    for role in units.keys() & VELOCITY:
        if re.fullmatch(DISPLACEMENT, units[role]):
            units[role] += "/frame"
    naming.units = units


def _calibrate(naming: Naming, request: Request) -> dict[str, float]:
    scales: dict[str, float] = {}
    for raw, (size, unit) in request.options.calibration().items():
        # A pixel stands before the stroke of a unit such as px/frame, and a frame after it.
        place, scale = (0, size) if raw == "px" else (1, 1 / size)
        applied = False
        for role in RAW_UNITS.keys() & naming.labels:
            parts = naming.units.get(role, RAW_UNITS[role]).split("/")
            if place < len(parts) and factor(parts[place], raw):
                parts[place] = unit
                scales[role] = scales.get(role, 1) * scale
                applied = True
            naming.units[role] = "/".join(parts)
        if not applied:
            raise InputError(f"{request.path} has nothing in {raw}. Leave out --calibrate {raw}.")
    return scales


def _velocity_unit(naming: Naming) -> str:
    return next((naming.units[role] for role in VELOCITY if role in naming.units), "")


def _stresses_like_the_velocity(naming: Naming, file_unit: str) -> list[str]:
    """The stresses whose unit is the square of the velocity's in the file, or is not stated."""
    alike = []
    for role in naming.labels.keys() & STRESS_ROLES:
        unit = naming.units.get(role, "")
        if naming.is_root(role):
            unit = _squared(unit)
        elif in_brackets := re.fullmatch(r"\((.+)\)\^?[2²]", unit):
            unit = _squared(in_brackets[1])
        naming.units[role] = unit
        # As for the velocity, pixels alone are pixels between two pictures.
        spellings = (unit, f"{unit}/frame^2")
        if not unit or any(factor(each, _squared(file_unit)) == 1 for each in spellings):
            alike.append(role)
    return alike


def settle_units(naming: Naming, request: Request) -> dict[str, float]:
    """Give `naming` its final units. Returns the factor for each role that `--calibrate` changes."""
    file_unit = _velocity_unit(naming)
    if re.fullmatch(DISPLACEMENT, file_unit):
        file_unit += "/frame"
    stresses = _stresses_like_the_velocity(naming, file_unit or RAW_UNITS["u"])
    _state_units(naming, request)
    scales = _calibrate(naming, request)
    velocity_scale = next((scales[role] for role in VELOCITY if role in scales), None)
    for role in stresses:
        if _velocity_unit(naming):
            naming.units[role] = _squared(_velocity_unit(naming))
        if velocity_scale:
            scales[role] = velocity_scale**2
    return scales


def time_step(naming: Naming, request: Request) -> float | None:
    """What the file's times are multiplied by, if anything. `naming` gets the unit of the result."""
    if request.options.time_step is None:
        return None
    step, in_seconds = request.options.step()
    unit = naming.units.get("t", "")
    is_a_time = bool(factor(unit, "s"))
    if not is_a_time:
        # Beside velocities without a unit, a bare number may have none either.
        if in_seconds or re.search(r"(?i)/s$| s\^?-1$", _velocity_unit(naming)):
            naming.units["t"] = "s"
        return step
    if not in_seconds:
        return step
    if "time" not in request.options.pairs("unit"):
        raise InputError(f"{request.path} has times of its own, in {unit}. Leave out --time-step.")
    return step * (factor("s", unit) or 1)

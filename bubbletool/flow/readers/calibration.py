"""From PIV's pixels and frames to lengths and times."""

from bubbletool.errors import InputError
from bubbletool.flow.readers.names import AXES, VELOCITY, Naming
from bubbletool.flow.readers.source import Request
from bubbletool.units import factor

#: What a variable that states no unit is in, once the user says that it needs calibrating.
RAW_UNITS = dict.fromkeys(AXES, "px") | dict.fromkeys(VELOCITY, "px/frame") | {"vorticity": "1/frame"}


def calibrate(naming: Naming, request: Request) -> dict[str, float]:
    """The factor for each role that `--calibrate` changes. The units in `naming` become the new ones."""
    scales: dict[str, float] = {}
    for name, (size, unit) in request.options.calibration().items():
        applied = False
        for role in RAW_UNITS.keys() & naming.labels:
            parts = naming.units.get(role, RAW_UNITS[role]).split("/")
            if (place := int(name == "frame")) < len(parts) and factor(parts[place], name):
                parts[place], applied = unit, True
                scales[role] = scales.get(role, 1) * (1 / size if place else size)
            naming.units[role] = "/".join(parts)
        if not applied:
            raise InputError(f"{request.path} has nothing in {name}. Leave out --calibrate {name}.")
    return scales

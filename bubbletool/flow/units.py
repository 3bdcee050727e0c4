"""Bringing fields to other units: those of a reference, or SI."""

import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import STRESSES, domain_of, is_axisymmetric, units_of, with_domain
from bubbletool.units import factor

SI = {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa", "psi": "m^2/s", "vorticity": "1/s"}
SI |= {"w": "m/s"} | dict.fromkeys(STRESSES, "m^2/s^2")
_STATED_AS = {"x": "length", "y": "length", "time": "time", "u": "velocity", "v": "velocity", "p": "pressure"}
#: Coordinates in the unit of x, by its power.
_LENGTHS = {"area": 2, "dropped_x": 1, "dropped_y": 1}


def _scaled(fields: xr.Dataset, variable: str, scale: float, unit: str) -> xr.Dataset:
    old = fields[variable]
    return fields.assign({variable: (old.dims, old.values * scale, old.attrs | {"units": unit})})


def in_units(fields: xr.Dataset, units: dict[str, str], name: str) -> xr.Dataset:
    """`fields` converted to `units`. A variable whose unit either side does not state is left as it is.

    Areas, patches and periods follow x.
    """
    for variable, have in units_of(fields).items():
        want = units.get(variable, have)
        if want == have or variable not in SI:
            continue
        scale = factor(have, want)
        if scale is None:
            raise InputError(
                f"{name} has {variable} in {have}, which does not convert to {want}. Make them agree."
            )
        fields = _scaled(fields, variable, scale, want)
        if variable == "x":
            fields = with_domain(fields, domain_of(fields).scaled(scale))
            for other, power in _LENGTHS.items():
                if other in fields.coords:
                    fields = _scaled(fields, other, scale**power, want if power == 1 else f"{want}^{power}")
    return fields


def in_si(fields: xr.Dataset, name: str, density: float | None = None) -> xr.Dataset:
    """`fields` in m, s, m/s and Pa. A coordinate or field that states no unit is an error.

    A pressure over the density, as single-phase solvers write it, is multiplied by `density` (kg/m^3).
    """
    units = units_of(fields)
    needed = [each for each in _STATED_AS if each in fields.variables]
    if fields.sizes["time"] == 1 and "time" not in units:
        needed.remove("time")
    lacking = {_STATED_AS[each]: SI[each] for each in needed if each not in units}
    if lacking:
        options = " ".join(f"--unit {quantity}={unit}" for quantity, unit in lacking.items())
        message = f"{name} states no unit of {' or '.join(lacking)}. State it, as in {options}."
        if "time" in lacking:
            message += " If its times count frames or steps, give --time-step too."
        raise InputError(message)
    for variable in needed:
        if any(factor(units[variable], unit) for unit in ("px", "px/frame", "px/s", "m/frame")):
            raise InputError(
                f"{name} has {variable} in {units[variable]}, and physics needs lengths and times. "
                "Calibrate it, as in --calibrate px=0.05mm --calibrate frame=2ms."
            )
    over_density = factor(units["p"], "m^2/s^2") if "p" in fields else None
    if density and over_density:
        fields = _scaled(fields, "p", over_density * density, "Pa")
    wanted = SI | {"psi": "m^3/s"} if is_axisymmetric(fields) else SI
    return in_units(fields, wanted, name)


def without_weight(fields: xr.Dataset, density: float | None, gravity: float) -> xr.Dataset:
    """With p + ρ g y in place of p, in p's own unit: what is left once the liquid's weight is taken out.

    `density` and `gravity` are in SI. A pressure over the density needs no density.
    """
    units = units_of(fields)
    metres = factor(units.get("x", ""), "m")
    pascals, over_density = (factor(units.get("p", ""), unit) for unit in ("Pa", "m^2/s^2"))
    if metres and over_density:
        gradient = gravity * metres / over_density
    elif not metres or not pascals:
        raise InputError(
            "the liquid's weight needs the units. State them, as in --unit pressure=Pa --unit length=m."
        )
    elif density is None:
        raise InputError("it does not say how dense its liquid is. Give --liquid-density, in kg/m³.")
    else:
        gradient = density * gravity * metres / pascals
    return fields.assign(p=fields["p"].copy(data=fields["p"].values + gradient * fields["y"].values))

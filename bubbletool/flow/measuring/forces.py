"""The stresses along a wall, and the force of the fluid on it."""

import dataclasses

import numpy as np

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Patch, make_fields
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.samplers import Values
from bubbletool.flow.units import in_si
from bubbletool.units import factor

GAS_AT_WALL = 0.01  #: a lower phi changes the viscosity by less than the mesh's own error
STRESS_UNITS = {"wall_pressure": "Pa", "shear_rate": "1/s", "wall_shear": "Pa"}


@dataclasses.dataclass(frozen=True)
class WallStresses:
    """In SI."""

    along: Values  #: those of STRESS_UNITS that are known, each (time, edge)
    #: "force", "pressure_force" and "viscous_force" on a unit of area, if known: (x and y, time, edge).
    tractions: Values
    metres: float  #: in the source's unit of length


def _factors_to_si(units: dict[str, str], names: list[str], fluids: Fluids) -> dict[str, float]:
    """For x and for each of these fields."""
    if "p" in names and factor(units.get("p", ""), "m^2/s^2"):
        fluids.need("its p is a pressure over the density, so a force", "liquid_density")
    ones = make_fields([1], [1], [1], {name: np.ones((1, 1)) for name in names}, units=units | {"time": "s"})
    converted = in_si(ones, "it", fluids.liquid_density)
    return {name: converted[name].item() for name in ("x", *names)}


def _viscosity(values: Values, fluids: Fluids) -> np.ndarray | float:
    phi = np.nan_to_num(values.get("phi", 0.0))
    if fluids.gas_viscosity is None and np.max(phi) <= GAS_AT_WALL:
        return fluids.need("the wall shear", "liquid_viscosity")[0]
    liquid, gas = fluids.need("gas touches the wall, so the shear", "liquid_viscosity", "gas_viscosity")
    return liquid + phi * (gas - liquid)


def wall_stresses(
    wall: Patch, forward: int, values: Values, units: dict[str, str], fluids: Fluids
) -> WallStresses:
    """The fluid's force on a unit of the wall is p n − μ (∇u + ∇uᵀ) n, with n out of the fluid.

    `values` are as `Sampler.at_wall` gives them. Shear is positive along `forward` times the edges.
    """
    has_velocity = "u" in values and "v" in values
    if "p" not in values and not has_velocity:
        raise InputError("a force needs p, or u and v. Name them, as in --field p=pressure.")
    to_si = _factors_to_si(units, [name for name in ("u", "v", "p") if name in values], fluids)
    normal, tangent = wall.normals.T[:, None], forward * wall.tangents.T[:, None]
    along, tractions = {}, {}
    if "p" in values:
        along["wall_pressure"] = values["p"] * to_si["p"]
        tractions["pressure_force"] = along["wall_pressure"] * normal
    if has_velocity:
        gradient = np.array(
            [[values[f"d{name}_d{axis}"] * to_si[name] / to_si["x"] for axis in "xy"] for name in "uv"]
        )
        strain_rate = -((gradient + gradient.swapaxes(0, 1)) * normal).sum(axis=1)
        if wall.kind == "slip":
            strain_rate = strain_rate - tangent * (strain_rate * tangent).sum(axis=0)
        along["shear_rate"] = (strain_rate * tangent).sum(axis=0)
        if fluids.liquid_viscosity is not None:
            viscosity = _viscosity(values, fluids)
            along["wall_shear"] = viscosity * along["shear_rate"]
            tractions["viscous_force"] = viscosity * strain_rate
    if len(tractions) == 2:
        tractions = {"force": tractions["pressure_force"] + tractions["viscous_force"]} | tractions
    return WallStresses(along, tractions, to_si["x"])

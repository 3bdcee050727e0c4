"""What the user and the file say of a flow beyond its values: its axis, its walls and its liquid."""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import Domain, domain_of, is_axisymmetric, units_of, with_domain
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.observed import reach_of_nodes
from bubbletool.flow.domain.walls import Walls, find_walls
from bubbletool.flow.units import in_si
from bubbletool.pinn.model.start import sudden_start
from bubbletool.pinn.samples import gather, observed
from bubbletool.pinn.settings import TrainSettings
from bubbletool.units import factor

#: A viscosity that is to be learnt starts where the Reynolds number is this, in the middle of those at which
#: a velocity tells it.
FIRST_REYNOLDS = 50.0
#: A field is known in the liquid only if it is observed this many times less often in the gas.
RARELY = 5.0
#: A node with more phi than this may have been masked with the gas.
SOME_GAS = 0.01


@dataclasses.dataclass(frozen=True)
class Liquid:
    """What the momentum equation needs, in SI."""

    density: float
    viscosity: float  #: or the first guess at it
    learns_viscosity: bool
    gravity: float
    steady: bool
    infers_pressure: bool
    metres: float  #: in the data's unit of length; and likewise the next three
    seconds: float
    metres_a_second: float
    pascals: float


@dataclasses.dataclass(frozen=True)
class Flow:
    """A flow to train on."""

    fields: xr.Dataset
    walls: Walls | None
    liquid: Liquid | None
    #: Lengths a time in the unit of velocity, or None if the data does not state all three.
    rate: float | None
    liquid_only: list[str]  #: the fields that were not observed in the gas

    @property
    def infers_pressure(self) -> bool:
        return self.liquid is not None and self.liquid.infers_pressure

    @property
    def units(self) -> dict[str, str]:
        return units_of(self.fields) | ({"p": "Pa"} if self.infers_pressure else {})

    def support(self) -> xr.Dataset:
        """The nodes and times, with each field true where it was observed or can be inferred."""
        masks = observed(self.fields)
        if self.infers_pressure:
            masks["p"] = masks["u"] & masks["v"]
            if start := sudden_start(gather(self.fields.isel(time=slice(4)), ("u", "v")), velocity=True):
                masks["p"][self.fields["time"].values <= start.time] = False
        support = self.fields.drop_vars(list(self.fields)).assign_attrs(liquid_only=self.liquid_only)
        support = support.assign({name: (("time", "node"), mask) for name, mask in masks.items()})
        if self.liquid_only:
            support = support.assign_coords(gas=(("time", "node"), self.fields["phi"].values > SOME_GAS))
        return support.assign_coords(reach=("node", reach_of_nodes(self.fields)))


def about_axis(fields: xr.Dataset, settings: TrainSettings, name: str) -> tuple[xr.Dataset, TrainSettings]:
    """The fields on one side of their axis, if the file or the options say that they have one."""
    if not (settings.about_axis or is_axisymmetric(fields)):
        return fields, settings
    settings = dataclasses.replace(settings, axisymmetric=True)
    if not is_axisymmetric(fields):
        # `coarsen` took that mean as if the flow were planar.
        fields = fields.drop_vars("source_liquid_fraction", errors="ignore")
    radius = fields[settings.radius].values
    crosses = np.nanmin(radius) < -1e-6 * np.nanmax(np.abs(radius))
    if settings.radius == "y":
        if crosses or settings.axis is not None or settings.gravity or is_axisymmetric(fields):
            raise InputError(
                f"{name}: --radius y needs data on one side of y = 0 that does not name its own axis, and "
                "goes with neither --axis nor --gravity. Leave it out, and make x the radius."
            )
        return fields, settings
    if not (crosses or settings.axis):
        return with_domain(fields, dataclasses.replace(domain_of(fields), axisymmetric=True)), settings
    settings = dataclasses.replace(settings, axis=settings.axis or 0.0)
    fields = fields.drop_vars(["dropped_x", "dropped_y"], errors="ignore")
    return with_domain(fold(fields, settings.axis or 0.0), Domain(axisymmetric=True)), settings


def _liquid(fields: xr.Dataset, settings: TrainSettings, name: str) -> Liquid | None:
    if settings.liquid_density is None and settings.liquid_viscosity is None and not settings.gravity:
        return None
    density, viscosity = settings.need("The momentum equation", "liquid_density", "liquid_viscosity")
    if not {"u", "v"} <= set(fields):
        raise InputError(
            f"{name} lacks u or v, and the momentum equation needs both. For phi alone, use infer."
        )
    if (settings.velocity, settings.scaling, settings.sigmoid) != ("stream", "physical", True):
        raise InputError(
            "The momentum equation needs --velocity stream, --scaling physical and --sigmoid, which are the "
            "defaults. Leave out the others and any preset, or else the fluids."
        )
    in_si(fields.isel(time=slice(2), node=[0]), name, density)
    units = {"time": "s", "p": "Pa"} | units_of(fields)
    metres, seconds, speed = (
        factor(units[key], to) or 1 for key, to in (("x", "m"), ("time", "s"), ("u", "m/s"))
    )
    pascals = factor(units["p"], "Pa") or density * (factor(units["p"], "m^2/s^2") or 1)
    spread = speed * np.sqrt(np.mean([np.nanvar(fields[key].values, dtype=float) for key in "uv"]))
    if not spread:
        raise InputError(f"{name} has a uniform velocity, which says nothing of p. Leave out the fluids.")
    if learns := settings.liquid_viscosity == "learn":
        length = metres * np.sqrt(np.prod([fields[axis].max() - fields[axis].min() for axis in "xy"])) / 2
        viscosity = float(density * spread * length / FIRST_REYNOLDS)
    steady = int(observed(fields)["u"].any(axis=1).sum()) == 1
    return Liquid(
        density,
        viscosity,
        learns,
        settings.gravity,
        steady,
        "p" not in fields,
        metres,
        seconds,
        speed,
        pascals,
    )


def _liquid_only(fields: xr.Dataset) -> list[str]:
    if "phi" not in fields:
        return []
    phi, names = fields["phi"].values, []
    for name, seen in observed(fields).items():
        gas, liquid = (seen[seen.any(axis=1, keepdims=True) & phase] for phase in (phi > 0.5, phi < 0.5))
        if gas.size and liquid.size and RARELY * gas.mean() < liquid.mean():
            names.append(name)
    return names


def describe(fields: xr.Dataset, settings: TrainSettings, name: str) -> Flow:
    """`fields` have been through `about_axis`."""
    fields = fields[list(observed(fields))].assign_coords(fields.coords)
    sides = settings.sides(settings.axisymmetric and settings.radius == "x")
    if sides and not {"u", "v"} <= set(fields):
        raise InputError(f"{name} lacks u or v, so it has no use for --boundary. Leave that out.")
    liquid, units = _liquid(fields, settings, name), units_of(fields)
    liquid_only = _liquid_only(fields) if settings.sigmoid else []
    if liquid and liquid.infers_pressure and "phi" in fields:
        liquid_only.append("p")
    rate = factor(f"{units['u']}*{units['time']}", units["x"]) if {"u", "time", "x"} <= set(units) else None
    return Flow(
        fields, find_walls(fields, sides) if settings.wall_weight else None, liquid, rate, liquid_only
    )

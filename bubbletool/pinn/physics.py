"""What the user and the file say of a flow beyond its values: its axis, its walls and its liquid."""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import STRESSES, Patch, is_axisymmetric, mesh_moves, units_of
from bubbletool.flow.divergence import Divergence
from bubbletool.flow.domain.axis import fold
from bubbletool.flow.domain.observed import reach_of_nodes
from bubbletool.flow.domain.rows import node_kind_attrs
from bubbletool.flow.domain.walls import walls_of
from bubbletool.flow.units import in_si, in_units
from bubbletool.geometry.lattice import rounding
from bubbletool.pinn.model.start import FEWEST_TIMES, sudden_start
from bubbletool.pinn.piv.unseen import share_across, unresolved_change
from bubbletool.pinn.piv.windows import WindowNoise, window_noise
from bubbletool.pinn.samples import gather, observed
from bubbletool.pinn.settings import TrainSettings
from bubbletool.units import factor

#: Below this Reynolds number inertia is so weak that p follows the velocity of its own time alone.
CREEPING = 1.0
#: Above this one a flow is seldom steady. A pipe has it at about 2,300 on its mean speed and diameter.
LAMINAR = 500.0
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
    reynolds: float  #: of the velocity's spread and the shorter side of the data


@dataclasses.dataclass(frozen=True)
class Flow:
    """A flow to train on."""

    fields: xr.Dataset  #: those that the model is to give
    walls: list[Patch]
    liquid: Liquid | None
    #: Lengths a time in the unit of velocity, or None if the data does not state all three.
    rate: float | None
    liquid_only: list[str]  #: the fields that were not observed in the gas
    stresses: xr.Dataset | None  #: Reynolds's, in m²/s², if the flow is a mean and has a liquid
    noise: WindowNoise  #: as the data alone shows it
    unresolved: float  #: see `unresolved_change`
    across: float  #: see `share_across`

    @property
    def infers_pressure(self) -> bool:
        return self.liquid is not None and self.liquid.infers_pressure

    @property
    def may_hide_stresses(self) -> bool:
        """Whether it is one field without stresses, and so fast that it is likely to be a turbulent mean."""
        liquid = self.liquid
        return liquid is not None and liquid.steady and self.stresses is None and liquid.reynolds > LAMINAR

    @property
    def units(self) -> dict[str, str]:
        return units_of(self.fields) | ({"p": "Pa"} if self.infers_pressure else {})

    def divergence(self) -> Divergence:
        return Divergence(self.fields, self.noise.covariance if self.noise.is_shared else None)

    def support(self) -> xr.Dataset:
        """The nodes and times, with each field true where it was observed or can be inferred."""
        masks = observed(self.fields)
        if self.infers_pressure:
            masks["p"] = masks["u"] & masks["v"]
            first_times = self.fields.isel(time=slice(FEWEST_TIMES))
            if start := sudden_start(gather(first_times, ("u", "v")), velocity=True):
                masks["p"][self.fields["time"].values <= start.time] = False
        support = self.fields.drop_vars(list(self.fields))
        support = support.assign_attrs(node_kind_attrs(self.fields), liquid_only=self.liquid_only)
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
    radius = fields[settings.radius].values.ravel()
    crosses = np.nanmin(radius) < -rounding(radius)
    if settings.radius == "y":
        if crosses or settings.axis is not None or settings.gravity or is_axisymmetric(fields):
            raise InputError(
                f"{name}: --radius y needs data on one side of y = 0 that does not name its own axis, and "
                "goes with neither --axis nor --gravity. Leave it out, and make x the radius."
            )
        return fields, settings
    if crosses and settings.axis is None:
        settings = dataclasses.replace(settings, axis=0.0)
    return fold(fields, settings.axis or 0.0), settings


def sides_of(fields: xr.Dataset) -> np.ndarray:
    """(2,) the shorter and the longer side of the data's box."""
    return np.sort([float(fields[axis].max() - fields[axis].min()) for axis in "xy"])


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
    in_si(fields.isel(time=slice(2), node=[0]), name, density)  # refuses data that lacks a unit
    units = {"time": "s", "p": "Pa"} | units_of(fields)
    metres = factor(units["x"], "m") or 1
    metres_a_second = factor(units["u"], "m/s") or 1
    spread = metres_a_second * np.sqrt(np.mean([np.nanvar(fields[key].values, dtype=float) for key in "uv"]))
    if not spread:
        raise InputError(f"{name} has a uniform velocity, which says nothing of p. Leave out the fluids.")
    short, long = metres * sides_of(fields)
    learns_viscosity = settings.liquid_viscosity == "learn"
    if learns_viscosity:
        viscosity = float(density * spread * np.sqrt(short * long) / 2 / FIRST_REYNOLDS)
    return Liquid(
        density=density,
        viscosity=viscosity,
        learns_viscosity=learns_viscosity,
        gravity=settings.gravity,
        steady=int(observed(fields)["u"].any(axis=1).sum()) == 1,
        infers_pressure="p" not in fields,
        metres=metres,
        seconds=factor(units["time"], "s") or 1,
        metres_a_second=metres_a_second,
        pascals=factor(units["p"], "Pa") or density * (factor(units["p"], "m^2/s^2") or 1),
        reynolds=float(density * spread * short / viscosity),
    )


def _liquid_only(fields: xr.Dataset) -> list[str]:
    if "phi" not in fields:
        return []
    phi, names = fields["phi"].values, []
    for name, seen in observed(fields).items():
        at_its_times = seen.any(axis=1, keepdims=True)
        in_gas, in_liquid = seen[at_its_times & (phi > 0.5)], seen[at_its_times & (phi < 0.5)]
        if in_gas.size and in_liquid.size and RARELY * in_gas.mean() < in_liquid.mean():
            names.append(name)
    return names


def _stresses(fields: xr.Dataset, name: str) -> xr.Dataset | None:
    """The Reynolds stresses in SI, if there are any. Those without a unit have the velocity's squared."""
    given = [key for key in STRESSES if key in fields and np.isfinite(fields[key].values).any()]
    if not given:
        return None
    if lacking := [key for key in STRESSES if key not in given]:
        raise InputError(
            f"{name} has {' and '.join(given)} but no {' or '.join(lacking)}, and the mean pressure needs "
            f"all three Reynolds stresses. Export them, or name the column, as in --field {lacking[0]}=NAME."
        )
    if mesh_moves(fields):
        raise InputError(f"{name} has Reynolds stresses on nodes that move. Give them on one mesh.")
    if min(np.nanmedian(fields[key].values) for key in ("uu", "vv")) < 0:
        raise InputError(
            f"{name} has a negative uu or vv. Give the means of the fluctuations' products, without a minus."
        )
    speed = fields["u"].attrs["units"]
    stresses = fields[list(STRESSES)]
    for key in STRESSES:
        stresses[key] = stresses[key].assign_attrs(units=stresses[key].attrs.get("units", f"{speed}*{speed}"))
    return in_units(stresses, dict.fromkeys(STRESSES, "m^2/s^2"), name)


def _check_resolved(flow: Flow, name: str) -> None:
    liquid = flow.liquid
    if not (liquid and liquid.infers_pressure and flow.unresolved) or liquid.reynolds < CREEPING:
        return
    raise InputError(
        f"The times of {name} do not resolve the flow: it fluctuates by {flow.unresolved:.0%} of its spread, "
        "and each time says little of the next. So its acceleration is unknown, and with it p. If they are "
        "snapshots of a steady, turbulent flow, add --average for the mean pressure. For the velocity alone, "
        "leave out the fluids."
    )


def describe(source: xr.Dataset, settings: TrainSettings, name: str) -> Flow:
    """`source` has been through `about_axis`."""
    fields = source[list(observed(source))].assign_coords(source.coords)
    has_velocity = {"u", "v"} <= set(fields)
    if settings.sides(settings.axisymmetric and settings.radius == "x") and not has_velocity:
        raise InputError(f"{name} lacks u or v, so it has no use for --boundary. Leave that out.")
    liquid, units = _liquid(fields, settings, name), units_of(fields)
    liquid_only = _liquid_only(fields) if settings.sigmoid else []
    if liquid and liquid.infers_pressure and "phi" in fields:
        liquid_only.append("p")
    rate = factor(f"{units['u']}*{units['time']}", units["x"]) if {"u", "time", "x"} <= set(units) else None
    # Data that has a pressure comes from a solver, not from PIV.
    measured = has_velocity and "p" not in fields
    noise = window_noise(fields) if measured else WindowNoise()
    flow = Flow(
        fields=fields,
        walls=walls_of(fields, settings) if settings.wall_weight and has_velocity else [],
        liquid=liquid,
        rate=rate,
        liquid_only=liquid_only,
        stresses=_stresses(source, name) if liquid else None,
        noise=noise,
        unresolved=unresolved_change(fields, noise) if measured else 0.0,
        across=share_across(source, noise, settings.axisymmetric) if measured else 0.0,
    )
    _check_resolved(flow, name)
    return flow

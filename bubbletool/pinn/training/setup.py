"""From a flow and settings to a problem: its subnets, its terms and its first parameters."""

import dataclasses
import logging

import numpy as np

from bubbletool.flow.dataset import mesh_moves
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.network import initial_weights, wave_count
from bubbletool.pinn.model.parameters import VISCOSITY, WEIGHTS, Parameters
from bubbletool.pinn.model.scaling import Scaling, fit_scaling
from bubbletool.pinn.model.start import sudden_start
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.physics import Flow, Liquid, sides_of
from bubbletool.pinn.samples import Samples, Split, gather, groups
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.data import DataTerm
from bubbletool.pinn.terms.momentum import MomentumTerm
from bubbletool.pinn.terms.no_slip import WallTerm
from bubbletool.pinn.terms.poisson import DataAndPoisson
from bubbletool.pinn.terms.problem import Problem
from bubbletool.pinn.terms.stresses import StressField
from bubbletool.pinn.terms.term import Term
from bubbletool.pinn.terms.transport import Transport
from bubbletool.pinn.training.plan import first_momentum_weight, sized
from bubbletool.pinn.training.steps import Steps

log = logging.getLogger(__name__)

#: The spread of the Fourier features' wave numbers, in scaled coordinates.
WAVE_SIZE = 1.25
#: Waves do not drift if they would cross more than this many half widths between saved times.
FASTEST_DRIFT = 1.0
#: Places that the momentum term draws its points from.
COLLOCATION_POINTS = 65_536
#: Their times are any of these shares of an interval from a saved one.
ANY_TIME = np.linspace(0, 1, 101)
#: The equation divides by the radius, so it keeps this share of the greatest away from the axis.
CORE = 0.01
#: A pressure's spread is about this many times μ U length / width², as in a pipe, ...
VISCOUS_PRESSURE = 5.0
#: ... plus this share of what inertia could build up, as in a wake.
INERTIAL_PRESSURE = 0.3


def _drift(flow: Flow, split: Split) -> np.ndarray:
    """(2,) the velocity at which patterns travel, in lengths a time: the gas's, or else the mean flow's."""
    fields, kept = flow.fields, ~split.held
    if not {"u", "v"} <= set(fields):
        return np.zeros(2)
    velocity = np.stack([fields[name].values[kept] for name in "uv"])
    weight = np.isfinite(velocity).all(axis=0).astype(float)
    if "phi" in fields and "u" not in flow.liquid_only:
        weight *= np.nan_to_num(fields["phi"].values[kept]).clip(0, 1)
    return (flow.rate or 1) * np.nan_to_num(velocity) @ weight / max(weight.sum(), 1)


def _slowed(scaling: Scaling, rate: float) -> Scaling:
    """With a unit of time no shorter than the flow takes to cross a unit of length.

    Shared noise is smooth in space, so only its roughness in time tells it from the flow. A network that
    changes more readily than the flow would follow it, and make false accelerations of it.
    """
    crossing = scaling.length / (rate * scaling.scale[-1, 0])
    return dataclasses.replace(scaling, reach=np.maximum(scaling.reach, [0, 0, crossing]))


def _subnet(
    name: str,
    fields: tuple[str, ...],
    samples: Samples,
    flow: Flow,
    drift: np.ndarray,
    settings: TrainSettings,
) -> tuple[Subnet, Samples]:
    """The subnet, and the samples that it is to learn."""
    radial_axis = "xy".index(settings.radius) if settings.axisymmetric else None
    # A uniform radial velocity is not divergence-free, so that mean stays in.
    centred = np.array([radial_axis is None or field != "uv"[radial_axis] for field in fields])
    sigmoid = name == "phi" and settings.sigmoid
    start = None
    if settings.scaling == "physical" and not sigmoid:
        start = sudden_start(samples, velocity=name == "psi")
    if start:
        log.info("%s: a sudden start from a uniform state at t = %g.", " and ".join(fields), start.time)
        samples = start.removed_from(samples)
    points, values = samples.points[: samples.count], samples.values[: samples.count]
    scaling = fit_scaling(settings.scaling, points, values, unit=sigmoid, centred=centred)
    if name == "psi" and flow.noise.is_shared and flow.liquid and flow.rate:
        scaling = _slowed(scaling, flow.rate)
    count = wave_count(settings.width or 0) if settings.frequency else 0
    waves = np.random.default_rng([settings.seed, 2]).normal(0, WAVE_SIZE * settings.frequency, (3, count))
    # Every other wave travels with the flow. The rest suit what stands still.
    speed = drift * scaling.reach[2] / scaling.reach[:2]
    gaps = np.diff(np.unique(points[:, 2]))
    if len(gaps) and np.hypot(*speed) * np.median(gaps) / scaling.reach[2] < FASTEST_DRIFT:
        # Rounding gives other units the very same waves.
        waves[2, ::2] -= speed.round(2) @ waves[:2, ::2]
    scaling = start.added_to(scaling) if start else scaling
    subnet = Subnet(name, fields, scaling, waves, sigmoid, radial_axis)
    return subnet, samples.balanced() if sigmoid else samples


def _inferred_pressure(stream: Subnet, flow: Flow, liquid: Liquid) -> Subnet:
    """A subnet on the stream function's inputs, scaled by what the equation's terms could build up."""
    scaling, fields = stream.scaling, flow.fields
    length, speed = scaling.length * liquid.metres, scaling.scale[-1, 0] * liquid.metres_a_second
    acceleration = 0.0
    if not (liquid.steady or mesh_moves(fields)):
        changes = np.hypot(*(np.diff(fields[name].values, axis=0) for name in "uv"))
        changes = changes / np.diff(fields["time"].values)[:, None]
        acceleration = np.nanmedian(changes) if np.isfinite(changes).any() else 0.0
    inertia = speed * np.hypot(speed, liquid.metres_a_second * np.hypot(*scaling.offset[-1]))
    inertia += length * acceleration * liquid.metres_a_second / liquid.seconds
    short, long = liquid.metres * sides_of(fields)
    friction = liquid.viscosity * speed * long / short**2
    size = INERTIAL_PRESSURE * liquid.density * inertia + VISCOUS_PRESSURE * friction
    own = dataclasses.replace(
        scaling, times=scaling.times[-1:], offset=np.zeros((1, 1)), scale=np.array([[size]])
    )
    weight = liquid.density * liquid.gravity * liquid.metres
    return Subnet("p", ("p",), own, stream.waves, radial_axis=stream.radial_axis, hydrostatic=-weight)


def _physical_terms(
    flow: Flow,
    coverage: Coverage,
    subnets: list[Subnet],
    data: dict[str, DataTerm],
    settings: TrainSettings,
    gpu: bool,
) -> list[Term]:
    terms: list[Term] = []
    moving = [subnet for subnet in subnets if subnet.name in ("psi", "u", "v")]
    if not {"u", "v"} <= set(flow.fields):
        return terms
    # A sudden start's first state obeys neither the walls nor the equation.
    first = moving[0].scaling.times[-1] if settings.scaling == "physical" else -np.inf
    times = coverage.times[coverage.has["u"]].clip(min=first)
    if flow.walls:
        terms.append(WallTerm(moving, flow.walls, times, settings, gpu))
    phase = data.get("phi")
    if phase and phase.subnet.sigmoid and settings.transport_weight and "u" not in flow.liquid_only:
        time, earliest = phase.samples.points[:, 2], coverage.times[coverage.has["u"]][0]
        shared = phase.samples.subset(np.flatnonzero((earliest <= time) & (time <= times[-1])))
        if len(np.unique(shared.points[: shared.count, 2])) > 1:
            terms.append(Transport(phase.subnet, shared, flow.rate or 1, settings, gpu))
    if flow.liquid:
        points = coverage.scattered("u", COLLOCATION_POINTS, settings.seed, ANY_TIME)
        if settings.axisymmetric:
            radius = points[:, "xy".index(settings.radius)]
            points = points[radius > CORE * radius.max()]
        stresses = None if flow.stresses is None else StressField(flow.stresses, moving[0].radial_axis)
        terms.append(
            MomentumTerm(
                subnets,
                flow.liquid,
                points[points[:, 2] >= first],
                stresses,
                first_momentum_weight(flow.noise),
                settings,
                gpu,
            )
        )
    return terms


def prepare(
    flow: Flow, coverage: Coverage, split: Split, settings: TrainSettings, gpu: bool
) -> tuple[Steps, Parameters]:
    """The compiled steps with every size chosen, and the first parameters."""
    names = groups(flow.fields, settings)
    gathered = {name: gather(flow.fields, own, split) for name, own in names.items()}
    settings = sized(settings, max(own.count for own in gathered.values()), flow.liquid, gpu)
    drift, data = _drift(flow, split), {}
    for name, fields in names.items():
        subnet, samples = _subnet(name, fields, gathered[name], flow, drift, settings)
        two_phase = name == "p" and "phi" in names and "p" not in flow.liquid_only
        subnet = dataclasses.replace(subnet, jumps=settings.jumps and settings.sigmoid and two_phase)
        kind = DataAndPoisson if name == "p" and settings.poisson_weight else DataTerm
        data[name] = kind(subnet, samples, settings, gpu)
    subnets = [term.subnet for term in data.values()]
    if flow.liquid and flow.liquid.infers_pressure:
        subnets.append(_inferred_pressure(data["psi"].subnet, flow, flow.liquid))
    terms = [*data.values(), *_physical_terms(flow, coverage, subnets, data, settings, gpu)]

    random, shape = np.random.default_rng([settings.seed, 3]), (settings.width or 0, settings.depth or 0)
    parameters = {WEIGHTS: np.stack([initial_weights(net.input_count, *shape, random) for net in subnets])}
    if flow.liquid and flow.liquid.learns_viscosity:
        parameters[VISCOSITY] = np.zeros((1, 1, 1))
    parameters = {name: leaf.astype(settings.precision) for name, leaf in parameters.items()}
    return Steps(Problem(subnets, terms), settings, gpu), parameters

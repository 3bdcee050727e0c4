"""What the momentum equation gives: the pressure's level and error, the viscosity, and how well it holds."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from bubbletool.errors import RunError
from bubbletool.flow.dataset import positions
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import VISCOSITY
from bubbletool.pinn.model.uncertainty import ErrorModel, difficulty
from bubbletool.pinn.physics import Flow, Liquid
from bubbletool.pinn.terms.momentum import LIQUID, MEASURED_ROWS, MomentumTerm
from bubbletool.pinn.training.gas_volume import even_grid, ring
from bubbletool.pinn.training.validation import GAUSSIAN_MULTIPLE, Expected, topped_up, unseen_points
from bubbletool.quantity import Quantity
from bubbletool.subsets import even_subset

#: The points and the most times at which the pressure's mean is taken.
LEVEL_POINTS, LEVEL_TIMES = 2048, 100
#: The same for finding separate bodies of liquid, and the least share of the liquid that counts as one.
BODY_POINTS, BODY_TIMES, LEAST_BODY = 16_384, 5, 0.05
#: p is an integral, which smooths errors: it keeps this share of the velocity's relative one.
KEPT_SHARE = 0.5
#: Stresses that were left out may move p by about this share, as those of a wandering vortex do.
HIDDEN_STRESSES = 0.3
#: A flow across the plane moves p by about this share, times its own share of the velocity.
ACROSS_GAIN = 0.5
#: The step of the differences that take the equation's curl, in the stream function's length.
CURL_STEP = 0.02
#: The share of the points that a viscosity is fitted on. The worst, at edges and interfaces, would decide it.
BEST_POINTS = 0.9
#: The velocity tells the viscosity if inertia's curl follows friction's this closely, ...
LEAST_CORRELATION = 0.7
#: ... and friction's curl, over that length, is at least this share of friction. In a pipe it is none.
LEAST_CURL = 0.3
#: The least half width of the viscosity's interval. Solvers' own numerical viscosity is about this.
LEAST_WIDTH = 0.02


class VelocityError(NamedTuple):
    mae: float  #: of one component
    share: float  #: of the velocity's spread


def levelled(model: Model, momentum: MomentumTerm, coverage: Coverage) -> Model:
    """The model with its inferred pressure's mean over the liquid at zero, at each time."""
    pressure = model.subnet("p")
    saved = coverage.times[coverage.has["p"]]
    steps = np.linspace(0, len(saved) - 1, min(2 * len(saved) - 1, LEVEL_TIMES))
    grid = even_grid(coverage, LEVEL_POINTS, np.interp(steps, np.arange(len(saved)), saved))
    weights = coverage.masks(grid)["p"] * ring(positions(grid), momentum.settings)
    if momentum.has_gas:
        weights[model.like(grid, ["phi"])["phi"] >= 0.5] = 0
    totals = weights.sum(axis=1)
    means = (model.like(grid, ["p"])["p"] * weights).sum(axis=1) / np.where(totals > 0, totals, 1)
    scale = pressure.scaling.scale.repeat(len(means), axis=0)
    scaling = dataclasses.replace(
        pressure.scaling, times=grid["time"].values, offset=-means[:, None], scale=scale
    )
    subnets = [dataclasses.replace(net, scaling=scaling) if net is pressure else net for net in model.subnets]
    return dataclasses.replace(model, subnets=subnets)


def liquid_is_split(model: Model, momentum: MomentumTerm, coverage: Coverage) -> bool:
    """Whether, at most times, gas or a mask cuts the region where the equation holds in pieces."""
    saved = coverage.times[coverage.has["p"]]
    grid = even_grid(coverage, BODY_POINTS, saved[even_subset(len(saved), BODY_TIMES)])
    holds = coverage.masks(grid)["p"]
    if momentum.has_gas:
        holds &= model.like(grid, ["phi"])["phi"] <= LIQUID
    columns, bodies = len(np.unique(grid["x"])), []
    for picture in holds.reshape(len(holds), -1, columns):
        sizes = np.bincount(ndimage.label(picture, np.ones((3, 3)))[0].ravel())[1:]
        bodies.append((sizes >= LEAST_BODY * sizes.sum()).sum())
    return bool(np.median(bodies) > 1)


def relative_residual(model: Model, momentum: MomentumTerm) -> float:
    """The mean size of the equation's residual, over that of its terms."""
    balance = momentum.measured(model.parameters, momentum.in_liquid(model, 2 * MEASURED_ROWS))
    return float(np.linalg.norm(balance.residual, axis=1).mean() / balance.size.mean())


def _inertial_error(model: Model, liquid: Liquid, points: np.ndarray, velocity_error: float) -> float:
    """In Pa, what an error of the velocity does through inertia, whose terms may be far larger than p.

    By Bernoulli's equation it is the density, times that error, times the speed. An error that changes over
    the record is a false acceleration too, which builds up over the flow's length.
    """
    speed = liquid.metres_a_second * np.hypot(*model.at(points, "uv").values()).mean()
    if not liquid.steady:
        length, duration = (
            liquid.metres * model.subnet("psi").scaling.length,
            liquid.seconds * np.ptp(points[:, 2]),
        )
        speed = np.hypot(speed, length / duration if duration else 0.0)
    return float(liquid.density * liquid.metres_a_second * velocity_error * speed)


def pressure_error(
    validated: Model, final: Model, flow: Flow, coverage: Coverage, velocity: VelocityError, residual: float
) -> Expected:
    """Nothing tests an inferred pressure. Its error is scaled from those of what it rests on."""
    assert flow.liquid is not None
    points = unseen_points(final, coverage, "p")
    ours, earlier = (model.at(points, ["p"])["p"] for model in (final, validated))
    weightless = ours - final.subnet("p").hydrostatic * points[:, 1]
    sizes = np.abs(weightless - weightless.mean())
    inertial = _inertial_error(final, flow.liquid, points, velocity.mae)
    from_velocity = max(KEPT_SHARE * velocity.share * sizes.mean(), inertial)
    errors = topped_up(ours - earlier, np.hypot(from_velocity, residual * sizes.mean()))

    # What the equation leaves out is greatest where p itself is, and it moves the mean too.
    left_out = np.hypot(HIDDEN_STRESSES if flow.may_hide_stresses else 0.0, ACROSS_GAIN * flow.across)
    errors = np.hypot(errors, left_out * np.sqrt((sizes**2 + sizes.mean() ** 2) / 2))
    model = ErrorModel.fitted(difficulty(final, coverage, ["p"], points)["p"], errors, GAUSSIAN_MULTIPLE)
    return Expected(model, float(errors.mean()), spread=float(sizes.mean()))


def viscosity(model: Model, momentum: MomentumTerm, factors: list[float]) -> Quantity:
    """The estimate and its interval. `factors` are the first guess's multiples that the stages ended with.

    Inertia is regressed on friction and friction on inertia, and with errors in both the truth lies between
    (Frisch's bounds). An unknown pressure is first taken out by the curl.
    """
    points, step = momentum.in_liquid(model, 2 * MEASURED_ROWS), CURL_STEP * momentum.stream.scaling.length

    def sides(shift: np.ndarray) -> np.ndarray:
        balance = momentum.measured(model.parameters, points + shift)
        return np.stack([balance.residual + balance.viscous, balance.viscous])

    inertia, friction = sides(np.zeros(3))
    whole_friction = np.linalg.norm(friction)
    if momentum.liquid.infers_pressure:
        by_x, by_y = ((sides(step * axis) - sides(-step * axis)) / (2 * CURL_STEP) for axis in np.eye(3)[:2])
        inertia, friction = by_x[..., 1:] - by_y[..., :1]
    misfit = np.linalg.norm(inertia - friction, axis=1)
    best = misfit <= np.quantile(misfit, BEST_POINTS)
    inertia, friction = inertia[best].ravel(), friction[best].ravel()
    product, inertia_size, friction_size = (
        inertia @ friction,
        np.linalg.norm(inertia),
        np.linalg.norm(friction),
    )
    follows = product > LEAST_CORRELATION * inertia_size * friction_size
    if not (follows and friction_size > LEAST_CURL * whole_friction):
        raise RunError(
            "This flow does not tell its viscosity: friction is too weak beside inertia, or inertia beside "
            "friction, as in a straight pipe. Give --liquid-viscosity in Pa s, and add --restart."
        )
    factor = float(np.exp(model.parameters[VISCOSITY].item()))
    width = np.hypot(LEAST_WIDTH, 2 * np.abs(np.log(np.divide(factors, factor))).max())
    value = factor * momentum.liquid.viscosity
    low = value * min(product / friction_size**2, 1) * np.exp(-width)
    high = value * max(inertia_size**2 / product, 1) * np.exp(width)
    return Quantity(value, float(low), float(high), "Pa s")

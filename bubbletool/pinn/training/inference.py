"""What the momentum equation gives: the pressure's level and error, the viscosity, and how well it holds."""

import dataclasses
from typing import Any

import numpy as np

from bubbletool.errors import RunError
from bubbletool.flow.dataset import positions
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import VISCOSITY
from bubbletool.pinn.model.uncertainty import ErrorModel, difficulty
from bubbletool.pinn.terms.momentum import MEASURED_ROWS, MomentumTerm
from bubbletool.pinn.training.gas_volume import even_grid, ring
from bubbletool.pinn.training.validation import GAUSSIAN_MULTIPLE, Expected, topped_up, unseen_points

#: The points and the most times at which the pressure's mean is taken.
LEVEL_POINTS, LEVEL_TIMES = 2048, 100
#: An inferred pressure's relative error is about this many times the velocity's. Chosen on the rising
#: bubble's PIV and the wake; on smooth exact flows it is less.
PRESSURE_GAIN = 1.5
#: The step of the differences that take the equation's curl, in the stream function's length.
CURL_STEP = 0.02
#: The velocity tells the viscosity if inertia's curl follows friction's this closely, ...
LEAST_CORRELATION = 0.7
#: ... and friction's curl, over that length, is at least this share of friction. In a pipe it is none.
LEAST_CURL = 0.3
#: The least half width of the viscosity's interval. Solvers' own numerical viscosity is about this.
LEAST_WIDTH = 0.02


def levelled(model: Model, momentum: MomentumTerm, coverage: Coverage) -> Model:
    """The model with its inferred pressure's mean over the liquid at zero, at each time."""
    pressure = model.subnet("p")
    saved = coverage.times[coverage.has["p"]]
    steps = np.linspace(0, len(saved) - 1, min(2 * len(saved) - 1, LEVEL_TIMES))
    grid = even_grid(coverage, LEVEL_POINTS, np.interp(steps, np.arange(len(saved)), saved))
    values = model.like(grid, ["p", *["phi"] * momentum.has_gas])
    weights = (
        coverage.masks(grid)["p"] * (values.get("phi", 0) < 0.5) * ring(positions(grid), momentum.settings)
    )
    means = (values["p"] * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), 1e-300)
    scale = pressure.scaling.scale.repeat(len(means), axis=0)
    scaling = dataclasses.replace(
        pressure.scaling, times=grid["time"].values, offset=-means[:, None], scale=scale
    )
    subnets = [dataclasses.replace(net, scaling=scaling) if net is pressure else net for net in model.subnets]
    return dataclasses.replace(model, subnets=subnets)


def relative_residual(model: Model, momentum: MomentumTerm) -> float:
    """The mean size of the equation's residual, over that of its terms."""
    balance = momentum.measured(model.parameters, momentum.in_liquid(model, 2 * MEASURED_ROWS))
    return float(np.linalg.norm(balance.residual, axis=1).mean() / balance.size.mean())


def pressure_error(
    validated: Model, final: Model, coverage: Coverage, velocity_error: float, residual: float
) -> Expected:
    """Nothing tests an inferred pressure. Its error is scaled from the relative ones of what it rests on."""
    points = unseen_points(final, coverage, "p")
    subnet, (ours, earlier) = final.subnet("p"), (own.at(points, ["p"])["p"] for own in (final, validated))
    moving = ours - subnet.hydrostatic * points[:, 1]
    relative = np.hypot(PRESSURE_GAIN * velocity_error, residual)
    errors = topped_up(ours - earlier, relative * np.abs(moving - moving.mean()).mean())
    model = ErrorModel.fitted(difficulty(final, coverage, ["p"], points)["p"], errors, GAUSSIAN_MULTIPLE)
    return Expected(model, float(errors.mean()))


def viscosity(model: Model, momentum: MomentumTerm, factors: list[float]) -> dict[str, Any]:
    """The estimate and its interval. `factors` are the first guess's multiples that the stages ended with.

    Inertia is regressed on friction and friction on inertia, and with errors in both the truth lies between
    (Frisch's bounds). An unknown pressure is first taken out by the curl.
    """
    points, step = momentum.in_liquid(model, 2 * MEASURED_ROWS), CURL_STEP * momentum.stream.scaling.length

    def sides(shift: np.ndarray) -> np.ndarray:
        balance = momentum.measured(model.parameters, points + shift)
        return np.stack([balance.residual + balance.viscous, balance.viscous])

    inertia, friction = whole = sides(np.zeros(3))
    if momentum.liquid.infers_pressure:
        by_x, by_y = ((sides(step * axis) - sides(-step * axis)) / (2 * CURL_STEP) for axis in np.eye(3)[:2])
        inertia, friction = by_x[..., 1:] - by_y[..., :1]
    # The few worst points, at edges and interfaces, would decide the sums.
    misfit = np.linalg.norm(inertia - friction, axis=1)
    inertia, friction = (side[misfit <= np.quantile(misfit, 0.9)].ravel() for side in (inertia, friction))
    shared, sizes = inertia @ friction, (inertia @ inertia, friction @ friction)
    if not (
        shared > LEAST_CORRELATION * np.sqrt(np.prod(sizes))
        and np.sqrt(sizes[1]) > LEAST_CURL * np.linalg.norm(whole[1])
    ):
        raise RunError(
            "This flow does not tell its viscosity: friction is too weak beside inertia, or inertia beside "
            "friction, as in a straight pipe. Give --liquid-viscosity in Pa s, and add --restart."
        )
    factor = float(np.exp(model.parameters[VISCOSITY].item()))
    width = np.hypot(LEAST_WIDTH, 2 * np.abs(np.log(np.divide(factors, factor))).max())
    value = factor * momentum.liquid.viscosity
    low, high = min(shared / sizes[1], 1) * np.exp(-width), max(sizes[0] / shared, 1) * np.exp(width)
    return {"value": value, "low": float(value * low), "high": float(value * high), "unit": "Pa s"}

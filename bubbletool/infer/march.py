"""Marching the momentum equation while the interface is held to what was observed."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from bubbletool.errors import RunError
from bubbletool.infer.banded import Banded
from bubbletool.infer.history import run_up_inertia
from bubbletool.infer.interface import Arc, Conditions, arcs, conditions, gas_fraction
from bubbletool.infer.motion import Motion, Shape
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.momentum import GROWTH, Mixture, Momentum, crossing_rate
from bubbletool.simulate.two_phase.stokes import Stokes

#: A marker is this many times as stiff as a corner in the liquid. Finite, so that markers may conflict, as
#: they do across a film thinner than a cell.
STIFFNESS = 5.0
#: The most cells that the fluid crosses in a step, unless viscosity damps it, and that an interface does.
COURANT, INTERFACE_COURANT = 0.7, 0.75


@dataclasses.dataclass(frozen=True)
class Setup:
    grid: Grid
    cell: float  #: the size of the even cells, where the bubbles are
    fluids: Mixture
    rigid: bool

    def problem(self, shapes: Sequence[Shape], weight: float, acceleration: Vector) -> tuple[Stokes, Vector]:
        """The implicit step without the interface's force, and the density on the faces.

        Gravity is left out: it only adds to the normal stress on the interface.
        """
        grid, phi = self.grid, gas_fraction(shapes, self.grid)
        density = grid.on_faces(self.fluids.density(phi))
        # Within a rigid surface the gas moves as a solid does, whatever its viscosity.
        viscosity, at_corners = (
            self.fluids.viscosity(share * (not self.rigid))
            for share in (phi, gas_fraction(shapes, grid, True))
        )
        inertia, force = ((density[0] * x, density[1] * y) for x, y in ((weight, weight), acceleration))
        return Stokes(grid, inertia, viscosity, force, at_corners), density


def constrained(problem: Stokes, held: Sequence[Conditions]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The stream function that meets the conditions, and the Lagrange multipliers of each set of them."""
    grid, stream = problem.grid, np.zeros((problem.grid.rows + 1, problem.grid.columns))
    inner = np.s_[1:-1, 1:]

    def response(values: np.ndarray) -> np.ndarray:
        stream[inner] = values
        return problem.response(stream)[inner]

    matrix = Banded(response, (grid.rows - 1, grid.columns - 1), reach=2)
    cell = min(grid.dx.min(), grid.dy.min())
    usual = STIFFNESS * (20 * problem.viscosity.max() / cell**2 + 4 * problem.inertia[0].max())
    floating = [each for each in held if each.floating]
    loads = np.zeros((matrix.numbers.size, 1 + len(floating)), order="F")
    loads[:, 0], sums = matrix.flat(problem.load()[inner]), []
    for each in held:
        rows, columns = each.rows.clip(1, grid.rows - 1), each.columns.clip(1, grid.columns - 1)
        numbers = matrix.numbers[rows - 1, columns - 1]
        weights = each.weights * (rows == each.rows) * (columns == each.columns)  # a side's corners stay at 0
        stiffness = usual / grid.depth(grid.x[columns[:, 4]])
        matrix.add(numbers, weights * np.sqrt(stiffness)[:, None])
        np.add.at(loads[:, 0], numbers, weights * (stiffness * each.targets)[:, None])
        if each.floating:
            np.add.at(loads[:, 1 + floating.index(each)], numbers, weights * stiffness[:, None])
        sums.append((numbers, weights, stiffness))
    solutions = matrix.solve(loads)
    # The multipliers are linear in the floating constants, and must sum to zero round each closed arc.
    multipliers = []
    for each, (numbers, weights, stiffness) in zip(held, sums, strict=True):
        wanted = np.column_stack(
            [each.targets, *(np.full(len(numbers), other is each) for other in floating)]
        )
        multipliers.append(
            stiffness[:, None] * (wanted - np.einsum("mk,mkl->ml", weights, solutions[numbers]))
        )
    totals = np.array(
        [found.sum(axis=0) for each, found in zip(held, multipliers, strict=True) if each.floating]
    )
    mix = np.append(1, np.linalg.solve(totals[:, 1:], -totals[:, 0]) if floating else [])
    stream[inner] = (solutions @ mix)[matrix.numbers]
    return stream, [found @ mix for found in multipliers]


@dataclasses.dataclass(frozen=True)
class Stress:
    """The jumps in stress, in Pa, with which an arc acts on the fluid at each marker."""

    arc: Arc
    normal: np.ndarray  #: inwards, but for a constant, and without the fluids' weight
    shear: np.ndarray  #: along the tangent

    def times(self, factor: float) -> "Stress":
        return Stress(self.arc, factor * self.normal, factor * self.shear)


@dataclasses.dataclass(frozen=True)
class State:
    time: float
    stream: np.ndarray
    stresses: list[Stress]


def shapes_at(motions: Sequence[Motion], time: float) -> list[Shape]:
    return [motion.at(time) for motion in motions if motion.start <= time <= motion.end]


def hold(
    setup: Setup, shapes: Sequence[Shape], problem: Stokes, more: Sequence[Conditions] = ()
) -> tuple[np.ndarray, list[Stress]]:
    """Solve a step with the fluid following `shapes`, and meeting any `more` conditions."""
    grid, cell, rigid = setup.grid, setup.cell, setup.rigid
    parts = [arc for shape in shapes for arc in arcs(shape, grid, cell, rigid)]
    held = [each for arc in parts for each in conditions(arc, grid, cell, rigid)]
    stream, multipliers = constrained(problem, [*held, *more])
    found, stresses = iter(multipliers), []
    for arc in parts:
        jumps = next(found)  # of the normal stress, from one side of a marker to the other
        shear = next(found) * cell / arc.spacing if rigid else np.zeros_like(jumps)
        stresses.append(Stress(arc, jumps.cumsum() - jumps / 2, shear))
    return stream, stresses


def _step_rate(setup: Setup, momentum: Momentum, shapes: Sequence[Shape]) -> float:
    """The fewest steps a second. Explicit convection is also stable in any step under ν / speed²."""
    fluids, crossing = setup.fluids, crossing_rate(momentum.stream, setup.grid)
    diffusivity = min(fluids.liquid_diffusivity, fluids.gas_viscosity / fluids.gas_density)
    speed = max((np.abs(shape.normal_speed()).max() for shape in shapes), default=0.0)
    return max(
        min(crossing / COURANT, (crossing * setup.cell) ** 2 / diffusivity),
        speed / setup.cell / INTERFACE_COURANT,
        1 / (GROWTH * momentum.last_step),
    )


def march(setup: Setup, motions: Sequence[Motion], times: Sequence[float]) -> Iterator[State]:
    """The flow at each of the times, from rest when the first bubble sets off."""
    momentum, now = Momentum(setup.grid), min(times[0], *(motion.start for motion in motions))
    if now < times[0]:
        momentum.last_step = (times[0] - now) / 8
    lightness = run_up_inertia(motions, setup.fluids.liquid_diffusivity)
    shapes: list[Shape] = []
    stresses: list[Stress] = []
    for time in times:
        ahead = shapes_at(motions, time)
        while now < time:
            remaining = max(1, math.ceil((time - now) * _step_rate(setup, momentum, shapes + ahead)))
            step = (time - now) / remaining
            now = time if remaining == 1 else now + step
            shapes = ahead if remaining == 1 else shapes_at(motions, now)
            weight, (along_x, along_y) = momentum.terms(step)
            share = lightness if now < times[0] else 1.0
            problem, _ = setup.problem(shapes, share * weight, (share * along_x, share * along_y))
            stream, stresses = hold(setup, shapes, problem)
            momentum.advance(stream, step)
            if not crossing_rate(stream, setup.grid) * step < 1e3:
                raise RunError(
                    f"The flow became unstable at {now:.4g} s. Check the fluids, or raise --resolution."
                )
        yield State(time, momentum.stream, stresses)

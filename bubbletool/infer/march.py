"""Marching the momentum equation while the interface is held to what was observed."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from bubbletool.errors import RunError
from bubbletool.infer.banded import Banded
from bubbletool.infer.history import run_up_inertia
from bubbletool.infer.imposed import ImposedFlow, Stream, imposed_flow
from bubbletool.infer.interface import Arc, Conditions, arcs, conditions, gas_fraction
from bubbletool.infer.motion import Motion, Shape
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.momentum import GROWTH, Mixture, Momentum, crossing_rate
from bubbletool.simulate.two_phase.stokes import Stokes, curl, velocity

#: A marker is this many times as stiff as a corner in the liquid. Finite, so that markers may conflict, as
#: they do across a film thinner than a cell.
STIFFNESS = 5.0
#: An interface that is known to bear no force is held only in its longest waves, and the shorter ones, which
#: are mostly the outline's noise, are left to the momentum equation. A marker's stiffness against viscosity
#: is then this many times the cube of the cell's share of the radius. Chosen on the BubbleNet authors' run.
SLACK = 4.0
#: The middle weights of the stencils of ∇⁴ and ∇², which give a corner's stiffness.
VISCOUS_DIAGONAL, INERTIAL_DIAGONAL = 20, 4
#: The most cells that the fluid crosses in a step, unless viscosity damps it, and that an interface does.
COURANT, INTERFACE_COURANT = 0.7, 0.75
#: A flow that crosses this many cells in a step has become unstable.
UNSTABLE = 1e3
#: The steps of a run-up grow from this share of it.
FIRST_STEP = 1 / 8
#: Within this many cells of both a no-slip wall and the liquid, gas has this share of its viscosity.
CONTACT_CELLS, WETNESS = 3, 0.1


def _wetting(phi: np.ndarray, grid: Grid) -> np.ndarray:
    """The share of liquid to add round a line of contact.

    The stress there is singular, and the markers would rather stir the thin gas wildly than move the liquid.
    """
    by_wall = np.zeros(phi.shape, bool)
    strips: tuple[Any, ...] = (
        np.s_[:, :CONTACT_CELLS],
        np.s_[:, -CONTACT_CELLS:],
        np.s_[:CONTACT_CELLS],
        np.s_[-CONTACT_CELLS:],
    )
    for strip, grip in zip(strips, grid.grip, strict=True):
        by_wall[strip] |= grip > 0
    if not phi[by_wall].any():
        return np.zeros_like(phi)
    by_liquid = ndimage.minimum_filter(phi, 2 * CONTACT_CELLS + 1) < 0.5
    return np.where(by_wall & by_liquid, WETNESS * phi, 0.0)


@dataclasses.dataclass(frozen=True)
class Setup:
    grid: Grid
    cell: float  #: the size of the even cells, where the bubbles are
    fluids: Mixture
    rigid: bool
    stream: Stream = dataclasses.field(default_factory=Stream)
    outlets: Sequence[str] = ()  #: `Film.outlets`
    stiffness: float = STIFFNESS  #: of a marker, against viscosity

    def imposed(self, shapes: Sequence[Shape]) -> ImposedFlow | None:
        return imposed_flow(self.grid, self.stream, self.outlets, shapes)

    def flow(self, stream_function: np.ndarray, imposed: ImposedFlow | None) -> Vector:
        u, v = velocity(stream_function, self.grid.metric)
        if imposed:
            return u + imposed.flow[0], v + imposed.flow[1]
        return u, v

    def problem(self, shapes: Sequence[Shape], weight: float, acceleration: Vector) -> tuple[Stokes, Vector]:
        """The implicit step without the interface's force, and the density on the faces.

        Gravity is left out: it only adds to the normal stress on the interface.
        """
        grid, phi = self.grid, gas_fraction(shapes, self.grid)
        density = grid.on_faces(self.fluids.density(phi))
        inertia = weight * density[0], weight * density[1]
        force = density[0] * acceleration[0], density[1] * acceleration[1]
        if self.rigid:  # the gas then moves as a solid does, whatever its viscosity
            return Stokes(grid, inertia, self.fluids.viscosity(np.zeros_like(phi)), force), density
        wetting = _wetting(phi, grid)
        at_centres = self.fluids.viscosity(phi - wetting)
        at_corners = self.fluids.viscosity(
            gas_fraction(shapes, grid, corners=True) - grid.on_corners(wetting)
        )
        return Stokes(grid, inertia, at_centres, force, at_corners), density


@dataclasses.dataclass(frozen=True)
class Springs:
    """`Conditions` as stiff springs on the corners of a `Banded` matrix."""

    numbers: np.ndarray  #: (condition, 9)
    weights: np.ndarray
    stiffness: np.ndarray  #: (condition, 1)
    #: (condition, load): the targets, and then a constant for each set of conditions that floats.
    targets: np.ndarray

    def forces(self, solutions: np.ndarray) -> np.ndarray:
        """(condition, load) Lagrange multipliers, from (corner, load) solutions."""
        return self.stiffness * (
            self.targets - np.einsum("mk,mkl->ml", self.weights, solutions[self.numbers])
        )


def _springs(
    problem: Stokes, held: Sequence[Conditions], viscous_stiffness: float, matrix: Banded
) -> list[Springs]:
    grid = problem.grid
    cell = min(grid.dx.min(), grid.dy.min())
    viscous = VISCOUS_DIAGONAL * problem.viscosity.max() / cell**2
    planar_stiffness = viscous_stiffness * viscous + STIFFNESS * INERTIAL_DIAGONAL * problem.inertia[0].max()
    floating = [each for each in held if each.floating]
    found = []
    for each in held:
        rows, columns = each.rows.clip(1, grid.rows - 1), each.columns.clip(1, grid.columns - 1)
        on_side = (rows != each.rows) | (columns != each.columns)  # those corners stay at 0
        middle_columns = columns[:, columns.shape[1] // 2]
        targets = np.zeros((len(rows), 1 + len(floating)))
        targets[:, 0] = each.targets
        if each.floating:
            targets[:, 1 + floating.index(each)] = 1
        stiffness = planar_stiffness / grid.depth(grid.x[middle_columns])
        weights = np.where(on_side, 0.0, each.weights)
        found.append(Springs(matrix.numbers[rows - 1, columns - 1], weights, stiffness[:, None], targets))
    return found


def constrained(
    problem: Stokes, load: np.ndarray, held: Sequence[Conditions], viscous_stiffness: float
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The stream function that meets the conditions, and the Lagrange multipliers of each set of them."""
    grid = problem.grid
    stream_function, inner = np.zeros((grid.rows + 1, grid.columns)), np.s_[1:-1, 1:]

    def response(values: np.ndarray) -> np.ndarray:
        stream_function[inner] = values
        return problem.response(stream_function)[inner]

    matrix = Banded(response, (grid.rows - 1, grid.columns - 1), reach=2)
    springs = _springs(problem, held, viscous_stiffness, matrix)
    floating_count = sum(each.floating for each in held)
    loads = np.zeros((matrix.numbers.size, 1 + floating_count), order="F")
    loads[:, 0] = matrix.flat(load[inner])
    for each in springs:
        matrix.add(each.numbers, each.weights * np.sqrt(each.stiffness))
        np.add.at(loads, each.numbers, each.weights[:, :, None] * (each.stiffness * each.targets)[:, None])
    solutions = matrix.solve(loads)
    multipliers = [each.forces(solutions) for each in springs]
    mix = np.ones(1 + floating_count)
    if floating_count:
        # The multipliers are linear in the floating constants, and must sum to zero round each closed arc.
        totals = np.array(
            [found.sum(axis=0) for each, found in zip(held, multipliers, strict=True) if each.floating]
        )
        mix[1:] = np.linalg.solve(totals[:, 1:], -totals[:, 0])
    stream_function[inner] = (solutions @ mix)[matrix.numbers]
    return stream_function, [found @ mix for found in multipliers]


@dataclasses.dataclass(frozen=True)
class Stress:
    """The jumps in stress, in Pa, with which an arc acts on the fluid at each marker."""

    arc: Arc
    normal: np.ndarray  #: inwards, but for a constant, and without the fluids' weight
    shear: np.ndarray  #: along the tangent
    growth: float  #: of the bubble's radius, in m/s

    def times(self, factor: float) -> "Stress":
        return dataclasses.replace(self, normal=factor * self.normal, shear=factor * self.shear)

    def centred(self) -> "Stress":
        return dataclasses.replace(self, normal=self.normal - self.arc.mean(self.normal))

    def traction(self) -> np.ndarray:
        return self.shear * self.arc.tangents - self.normal * self.arc.normals


@dataclasses.dataclass(frozen=True)
class State:
    time: float
    stream_function: np.ndarray  #: of what the flow adds to the imposed flow
    stresses: list[Stress]


def shapes_at(motions: Sequence[Motion], time: float) -> list[Shape]:
    return [motion.at(time) for motion in motions if motion.start <= time <= motion.end]


def hold(
    setup: Setup,
    shapes: Sequence[Shape],
    problem: Stokes,
    imposed: ImposedFlow | None,
    more: Sequence[Conditions] = (),
) -> tuple[np.ndarray, list[Stress]]:
    """Solve a step with the fluid following `shapes`, and meeting any `more` conditions."""
    grid, cell, rigid = setup.grid, setup.cell, setup.rigid
    load, flow = problem.load(), None
    if imposed:
        flow = imposed.flow
        along_x, along_y = problem.resistance(flow)
        load -= curl(along_x - imposed.force(problem.viscosity, grid), along_y, grid.metric)
    parts = [(arc, shape) for shape in shapes for arc in arcs(shape, grid, cell, rigid, flow)]
    held = [each for arc, _ in parts for each in conditions(arc, grid, cell, rigid)]
    stream_function, multipliers = constrained(problem, load, [*held, *more], setup.stiffness)
    found, stresses = iter(multipliers), []
    for arc, shape in parts:
        jumps = next(found)  # of the normal stress, from one side of a marker to the other
        shear = next(found) * cell / arc.spacing if rigid else np.zeros_like(jumps)
        stresses.append(Stress(arc, jumps.cumsum() - jumps / 2, shear, shape.swelling.speed))
    return stream_function, stresses


def _step_rate(setup: Setup, momentum: Momentum, shapes: Sequence[Shape]) -> float:
    """The fewest steps a second. Explicit convection is also stable in any step under ν / speed²."""
    fluids, crossing = setup.fluids, crossing_rate(momentum.flow, setup.grid)
    diffusivity = min(fluids.liquid_diffusivity, fluids.gas_viscosity / fluids.gas_density)
    for_convection = min(crossing / COURANT, (crossing * setup.cell) ** 2 / diffusivity)
    speed = max((np.abs(shape.normal_speed()).max() for shape in shapes), default=0.0)
    return max(for_convection, speed / setup.cell / INTERFACE_COURANT, 1 / (GROWTH * momentum.last_step))


def march(setup: Setup, motions: Sequence[Motion], times: Sequence[float]) -> Iterator[State]:
    """The flow at each of the times, from the stream alone when the first bubble sets off."""
    grid = setup.grid
    momentum = Momentum(grid, setup.stream.flow(grid))
    now = min(times[0], *(motion.start for motion in motions))
    if now < times[0]:
        momentum.last_step = FIRST_STEP * (times[0] - now)
    early_inertia = run_up_inertia(motions, setup.fluids.liquid_diffusivity)
    stream_function = np.zeros((grid.rows + 1, grid.columns))
    shapes: list[Shape] = []
    stresses: list[Stress] = []
    for time in times:
        ahead = shapes_at(motions, time)
        while now < time:
            remaining = max(1, math.ceil((time - now) * _step_rate(setup, momentum, shapes + ahead)))
            step = (time - now) / remaining
            if remaining == 1:
                now, shapes = time, ahead
            else:
                now += step
                shapes = shapes_at(motions, now)
            weight, (along_x, along_y) = momentum.terms(step)
            share = early_inertia if now < times[0] else 1.0
            problem, _ = setup.problem(shapes, share * weight, (share * along_x, share * along_y))
            imposed = setup.imposed(shapes)
            stream_function, stresses = hold(setup, shapes, problem, imposed)
            momentum.advance(setup.flow(stream_function, imposed), step)
            if not crossing_rate(momentum.flow, grid) * step < UNSTABLE:
                raise RunError(
                    f"The flow became unstable at {now:.4g} s. Check the fluids, or raise --resolution."
                )
        yield State(time, stream_function.astype(np.float32), stresses)

"""A flow from rest, one time step after another."""

import math

import numpy as np

from bubbletool.errors import InputError, RunError
from bubbletool.simulate.two_phase import level_set
from bubbletool.simulate.two_phase.grid import Vector
from bubbletool.simulate.two_phase.momentum import GROWTH, Mixture, Momentum, crossing_rate
from bubbletool.simulate.two_phase.settings import FlowSettings
from bubbletool.simulate.two_phase.start import initial_phase
from bubbletool.simulate.two_phase.stokes import Stokes, velocity
from bubbletool.simulate.two_phase.tank import Tank

#: A flow has at least this many steps, and its first is this many times shorter than it might be.
LEAST_STEPS, FIRST_STEP_MARGIN = 20, 20


class Simulation:
    """The state of BubbleNet's Eq. 1, 3 and 4, in SI units."""

    def __init__(self, settings: FlowSettings, tank: Tank) -> None:
        self.settings, self.tank, self.grid = settings, tank, tank.grid
        self.fluids, self.even = Mixture.of(settings), tank.grid.part(tank.even)
        self.width = settings.interface_width * self.even.dy[0]
        self.phi = np.zeros((self.grid.rows, self.grid.columns))
        self.phi[tank.even] = initial_phase(settings, self.even, self.width)
        self.longest_step = self._longest_step()
        self._check_length()
        self.time, self.iterations = 0.0, 0
        self.momentum = Momentum(self.grid, self.grid.at_rest())
        #: The last two stream functions, from which the next is guessed.
        self.stream = self.earlier = np.zeros((self.grid.rows + 1, self.grid.columns))
        # At rest there is no viscous stress, and the same problem gives the acceleration and its pressure.
        density = self._density()
        self.problem = Stokes(self.grid, density, np.zeros_like(self.phi), self._force(density, (0.0, 0.0)))
        self.solution, _ = self.problem.solve(self.stream, settings.tolerance)
        cells_per_second_squared = crossing_rate(velocity(self.solution, self.grid.metric), self.grid)
        first_crossing = cells_per_second_squared**-0.5 if cells_per_second_squared else math.inf
        self.momentum.last_step = min(self.longest_step, first_crossing) / FIRST_STEP_MARGIN

    @property
    def steps(self) -> int:
        return self.momentum.steps

    def _longest_step(self) -> float:
        """The limit from gravity waves and from capillary waves, which viscosity damps."""
        settings, fluids, cell = self.settings, self.fluids, min(self.even.dx[0], self.even.dy[0])
        limits = [settings.duration / LEAST_STEPS]
        if self.phi.any() and settings.gravity:
            limits.append(math.sqrt(cell / abs(settings.gravity)))
        if self.phi.any() and settings.surface_tension:
            density = (fluids.liquid_density + fluids.gas_density) / 2
            viscous = (fluids.liquid_viscosity + fluids.gas_viscosity) / 2 * cell / settings.surface_tension
            inertial = math.sqrt(density * cell**3 / (math.pi * settings.surface_tension))
            limits.append(viscous + math.hypot(viscous, inertial))
        return min(limits)

    def _check_length(self) -> None:
        """Refuse at once a flow that is sure to pass the limit on steps."""
        settings = self.settings
        gradient = abs(settings.pressure_drop) / settings.length
        poiseuille_speed = gradient * settings.height**2 / (8 * self.fluids.liquid_viscosity)
        frictionless_speed = gradient * settings.duration / (2 * self.fluids.liquid_density)
        speed = min(poiseuille_speed, frictionless_speed)
        needs = {
            "its surface tension or gravity": settings.duration / self.longest_step,
            "its speed": settings.duration * speed / (settings.courant * self.even.dx[0]),
            "--times": settings.times - 1,
        }
        cause = max(needs, key=lambda name: needs[name])
        if needs[cause] > settings.max_steps:
            raise InputError(
                f"Because of {cause}, {settings.duration:g} s of this flow needs about {needs[cause]:.2g} "
                f"steps. Lower --duration or --resolution, or raise --max-steps from {settings.max_steps}."
            )

    def _density(self) -> Vector:
        return self.grid.on_faces(self.fluids.density(self.phi))

    def _force(self, density: Vector, acceleration: tuple[np.ndarray | float, np.ndarray | float]) -> Vector:
        """N/m³ on the faces: the pressure drop, buoyancy, surface tension and density times `acceleration`.

        The liquid's own weight moves nothing; `fields` adds its pressure.
        """
        settings, grid = self.settings, self.grid
        along_x = density[0] * acceleration[0] + settings.pressure_drop / settings.length
        along_y = density[1] * acceleration[1] + (self.fluids.liquid_density - density[1]) * settings.gravity
        if settings.surface_tension:
            curvature = np.zeros_like(self.phi)
            curvature[self.tank.even] = level_set.curvature(self.phi[self.tank.even], self.even)
            bend, slope = grid.on_faces(curvature), grid.gradient(self.phi)
            along_x += settings.surface_tension * bend[0] * slope[0]
            along_y += settings.surface_tension * bend[1] * slope[1]
        return along_x, along_y

    def _move_gas(self, step: float) -> None:
        """With the velocity expected halfway. Gas is lost at the end of the even cells past an open side."""
        u, v = self.momentum.expected(step / 2)
        rows, columns = even = self.tank.even
        u, v = np.ascontiguousarray(u[even]), np.ascontiguousarray(v[rows.start : rows.stop + 1, columns])
        ratio = self.settings.reinitialisation
        phi = level_set.transport(self.phi[even], u, v, step, self.even, self.width, ratio)
        edges = {"left": phi[:, 0], "right": phi[:, -1], "bottom": phi[0], "top": phi[-1]}
        for side, kind in self.settings.kinds.items():
            if kind == "open":
                edges[side][:] = 0
        self.phi[even] = phi

    def _step(self, step: float) -> None:
        """Move phi, then solve Eq. 1 at the end of the step."""
        self._move_gas(step)
        weight, acceleration = self.momentum.terms(step)
        density = self._density()
        inertia = weight * density[0], weight * density[1]
        self.problem = Stokes(
            self.grid, inertia, self.fluids.viscosity(self.phi), self._force(density, acceleration)
        )
        guess = self.stream + self.momentum.ratio(step) * (self.stream - self.earlier)
        self.solution, iterations = self.problem.solve(guess, self.settings.tolerance)
        self.earlier, self.stream = self.stream, self.solution
        self.momentum.advance(velocity(self.stream, self.grid.metric), step)
        self.iterations += iterations

    def step_towards(self, time: float) -> None:
        """Take one of the equal, stable steps that would end exactly at `time`."""
        if self.steps >= self.settings.max_steps:
            raise RunError(
                f"{self.steps} time steps reached only {self.time:.3g} s of {self.settings.duration:g} s. "
                "Lower --duration or --resolution, or raise --max-steps."
            )
        rate = max(
            crossing_rate(self.momentum.flow, self.grid) / self.settings.courant,
            1 / min(self.longest_step, GROWTH * self.momentum.last_step),
        )
        remaining = math.ceil((time - self.time) * rate)
        step = (time - self.time) / remaining
        self._step(step)
        self.time = time if remaining == 1 else self.time + step

    def fields(self) -> dict[str, np.ndarray]:
        """u, v, p and phi at the centres in view, each (rows, columns)."""
        settings, view = self.settings, self.tank.view
        grid, p = self.grid.part(view), self.problem.pressure(self.solution)[view]
        u, v = self.grid.at_centres(*self.momentum.flow)
        if grid.periodic:
            p -= p[:, [0, -1]].mean()
            level = settings.height / 2
        else:
            p -= np.average(p[-1], weights=grid.volumes[-1])
            level = settings.height
        p += self.fluids.liquid_density * settings.gravity * (level - grid.y[:, None])
        way_along = (grid.x - settings.left) / settings.length
        p += settings.reference_pressure + settings.pressure_drop * (1 - way_along)
        return {"u": u[view], "v": v[view], "p": p, "phi": self.phi[view]}

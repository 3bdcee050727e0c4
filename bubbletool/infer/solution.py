"""The flow in a given stream, and what its stresses tell of the forces and the surface tension."""

import dataclasses
from functools import cached_property

import numpy as np

from bubbletool import progress
from bubbletool.infer.balance import NetForces, balanced
from bubbletool.infer.history import set_histories
from bubbletool.infer.imposed import Stream
from bubbletool.infer.layout import boundary_layer, choose_grid
from bubbletool.infer.march import SLACK, Setup, State, Stress, march
from bubbletool.infer.observation import Observation
from bubbletool.infer.settings import InferSettings
from bubbletool.infer.tension import Tension, by_curvature, estimate
from bubbletool.simulate.two_phase.momentum import Mixture

#: A net force on the bubbles of more than this share of their forces is not the solver's error.
MAX_IMBALANCE = 0.12
#: Where that force varies from frame to frame, this share of its interval is added, up to as much again.
EXCUSED_SCATTER = 0.25
#: A stream that upsets the forces by some share changes the surface tension by twice that, as ρU² does.
IMBALANCE_EFFECT = 2.0
#: A gas that is less viscous than this share of the liquid acts on it no differently, and is only stirred
#: more by the markers.
LEAST_VISCOSITY_RATIO = 1e-4
#: The least motion that a film shows, in pixels from its first frame to its last.
LEAST_PIXELS = 0.1


@dataclasses.dataclass(frozen=True)
class Solution:
    seen: Observation
    setup: Setup
    gravity: float
    states: list[State]
    #: If the stream was learnt, the share by which its error may change the surface tension.
    stream_margin: float = 0.0

    @property
    def weight(self) -> float:
        """Gravity times the difference in density."""
        return (self.setup.fluids.liquid_density - self.setup.fluids.gas_density) * self.gravity

    @cached_property
    def stresses(self) -> list[Stress]:
        return [stress for state in self.states for stress in state.stresses]

    @cached_property
    def balance(self) -> NetForces | None:
        film = self.seen.film
        least_speed = LEAST_PIXELS * film.pixel.max() / np.ptp(film.times)
        return NetForces.of(self.stresses, self.weight, self.setup, least_speed)

    @property
    def in_balance(self) -> bool:
        if self.balance is None:
            return True
        excuse = min(EXCUSED_SCATTER * self.balance.scatter, MAX_IMBALANCE)
        return self.balance.imbalance <= MAX_IMBALANCE + excuse

    @property
    def gain(self) -> float:
        """The factor on the flow's stresses and pressure that balances the buoyancy."""
        return self.balance.gain if self.balance and self.in_balance else 1.0

    @cached_property
    def leads(self) -> np.ndarray:
        """`Arc.lead` of each end of a bubble that fills the channel, in each frame that shows it well."""
        arcs = [stress.arc for stress in self.stresses]
        return np.array([arc.lead for arc in arcs if arc.lead is not None and arc.observed])

    @cached_property
    def tension(self) -> Tension | None:
        """The estimate, however poor."""
        imbalance = self.balance.imbalance if self.balance else 0.0
        margins = {"imbalance": IMBALANCE_EFFECT * imbalance, "stream": self.stream_margin}
        stresses = [each.times(self.gain) for each in self.stresses]
        return estimate(stresses, self.weight, self.seen.film.pixel.max(), self.setup.cell, margins)

    @property
    def shown_tension(self) -> Tension | None:
        """The estimate, if it is worth giving."""
        return self.tension if self.tension and self.tension.clear and self.in_balance else None

    def mended(self, stress: Stress) -> Stress:
        """The stress, without the errors that surface tension's own laws reveal. It includes `gain`."""
        stress = stress.times(self.gain)
        if self.shown_tension and not stress.arc.observed:
            stress = by_curvature(stress, self.weight, self.shown_tension.value)
        return balanced(stress, self.weight) if self.in_balance else stress


def solve(seen: Observation, settings: InferSettings, stream: Stream, rough: bool = False) -> Solution:
    """A `rough` solution is on a coarser grid. The motions of `seen` keep the histories of this stream."""
    film, motions, fluids = seen.film, seen.motions, Mixture.of(settings)
    least_viscosity = LEAST_VISCOSITY_RATIO * fluids.liquid_viscosity
    fluids = dataclasses.replace(fluids, gas_viscosity=max(fluids.gas_viscosity, least_viscosity))
    set_histories(motions, film, stream.velocity)
    layer = boundary_layer(motions, fluids.liquid_diffusivity)
    grid, cell = choose_grid(film, motions, layer, stream, settings.resolution, rough)
    setup = Setup(grid, cell, fluids, settings.surface == "rigid", stream, film.outlets)
    if settings.surface_tension == 0 and not settings.gravity and not setup.rigid:
        radius = max(motion.radius for motion in motions)
        setup = dataclasses.replace(setup, stiffness=SLACK * (cell / radius) ** 3)
    states = []
    with progress.task(f"Stream of {stream.speed:.4g} m/s" if rough else "Flow", len(film.times)) as update:
        for state in march(setup, motions, film.times.tolist()):
            states.append(state)
            update(len(states), f"t = {state.time:.4g} s")
    return Solution(seen, setup, settings.gravity, states)

"""BubbleNet's Eq. 1 in time: what a step does alike whether the interface is moved or observed."""

import dataclasses

import numpy as np

from bubbletool.flow.fluids import Fluids
from bubbletool.simulate.two_phase.convection import convection
from bubbletool.simulate.two_phase.grid import Grid, Vector
from bubbletool.simulate.two_phase.stokes import velocity

#: A step is at most this many times the one before, which keeps the two-step formula stable.
GROWTH = 1.5


@dataclasses.dataclass(frozen=True)
class Mixture:
    """The two fluids, in SI units, mixed by BubbleNet's Eq. 3."""

    liquid_density: float
    liquid_viscosity: float
    gas_density: float
    gas_viscosity: float

    @classmethod
    def of(cls, fluids: Fluids) -> "Mixture":
        return cls(*fluids.need("The flow", *(field.name for field in dataclasses.fields(cls))))

    @property
    def liquid_diffusivity(self) -> float:
        """The kinematic viscosity ν."""
        return self.liquid_viscosity / self.liquid_density

    def density(self, phi: np.ndarray) -> np.ndarray:
        return self.liquid_density + np.clip(phi, 0, 1) * (self.gas_density - self.liquid_density)

    def viscosity(self, phi: np.ndarray) -> np.ndarray:
        return self.liquid_viscosity + np.clip(phi, 0, 1) * (self.gas_viscosity - self.liquid_viscosity)


def crossing_rate(stream: np.ndarray, grid: Grid) -> float:
    """The most cells that the fluid crosses in a second."""
    u, v = velocity(stream, grid.metric)
    return float((np.abs(u) / grid.dx + np.abs(v[1:]) / grid.dy[:, None]).max())


class Momentum:
    """The last two stream functions of a flow that starts from rest.

    The time derivative is the second-order backward difference; the first step is Euler's.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid, self.steps, self.last_step = grid, 0, np.inf
        self.stream = self.earlier = np.zeros((grid.rows + 1, grid.columns))

    def _ratio(self, step: float) -> float:
        return step / self.last_step if self.steps else 0.0

    def expected(self, step: float) -> np.ndarray:
        """The stream function, extrapolated by `step` seconds."""
        return self.stream + self._ratio(step) * (self.stream - self.earlier)

    def terms(self, step: float) -> tuple[float, Vector]:
        """The fluid's acceleration after `step` seconds is the number times its velocity, less the vector."""
        ratio, expected = self._ratio(step), self.expected(step)
        weight = (1 + 2 * ratio) / (1 + ratio) / step
        past = weight * self.stream + ratio / (1 + ratio) / step * (expected - self.stream)
        history = velocity(past, self.grid.metric)
        carried = convection(*velocity(expected, self.grid.metric), self.grid)
        return weight, (history[0] - carried[0], history[1] - carried[1])

    def advance(self, stream: np.ndarray, step: float) -> None:
        self.earlier, self.stream, self.last_step = self.stream, stream, step
        self.steps += 1

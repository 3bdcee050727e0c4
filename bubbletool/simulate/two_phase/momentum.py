"""BubbleNet's Eq. 1 in time: what a step does alike whether the interface is moved or observed."""

import dataclasses

import numpy as np

from bubbletool.flow.fluids import Fluids
from bubbletool.simulate.two_phase.grid import Grid, Vector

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


def _upwind(speed: np.ndarray, values: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """`speed` times the third-order upwind derivative along axis 0; `values` has two ghosts at each end."""
    far_back, back, here, ahead, far_ahead = (values[k : k + len(speed)] for k in range(5))
    central = 8 * (ahead - back) + far_back - far_ahead
    damping = 6 * here - 4 * (ahead + back) + far_back + far_ahead
    return (speed * central + np.abs(speed) * damping) / (12 * spacing[:, None])


def convection(u: np.ndarray, v: np.ndarray, grid: Grid) -> Vector:
    """The term (u·∇)u in m/s², on the faces."""
    u_centres, v_centres = grid.at_centres(u, v)
    v_at_u, u_at_v = grid.on_faces(v_centres)[0], grid.on_faces(u_centres)[1]
    # The ghosts beyond a side mirror the velocity along it, reversed if the side grips. The velocity
    # across it is mirrored about its value on the side, which is 0 unless a stream passes through.
    left, right, bottom, top = (-1 if grip else 1 for grip in grid.grip)
    if grid.periodic:
        wide_u = np.hstack([u[:, -2:], u, u[:, :2]])
        wide_v = np.hstack([v[:, -2:], v, v[:, :2]])
    else:
        through = u[:, :1]
        wide_u = np.hstack([2 * through - u[:, [2, 1]], u, 2 * through - u[:, [0, -1]]])
        wide_v = np.hstack([left * v[:, [1, 0]], v, right * v[:, [-1, -2]]])
    tall_u = np.vstack([bottom * u[[1, 0]], u, top * u[[-1, -2]]])
    tall_v = np.vstack([bottom * (2 * v[0] - v[[2, 1]]), v, top * (2 * v[-1] - v[[-2, -3]])])
    return (
        _upwind(u.T, wide_u.T, grid.gap_x).T + _upwind(v_at_u, tall_u, grid.dy),
        _upwind(u_at_v.T, wide_v.T, grid.dx).T + _upwind(v, tall_v, grid.gap_y),
    )


def crossing_rate(flow: Vector, grid: Grid) -> float:
    """The most cells that the fluid crosses in a second."""
    u, v = flow
    return float((np.abs(u) / grid.dx + np.abs(v[1:]) / grid.dy[:, None]).max())


class Momentum:
    """The last two velocities of a flow.

    The time derivative is the second-order backward difference; the first step is Euler's.
    """

    def __init__(self, grid: Grid, start: Vector) -> None:
        self.grid, self.steps, self.last_step = grid, 0, np.inf
        self.flow = self.earlier = start

    def ratio(self, step: float) -> float:
        """The share of the last change that is expected again in `step` seconds."""
        return step / self.last_step if self.steps else 0.0

    def _extrapolated(self, share: float) -> Vector:
        (u, v), (earlier_u, earlier_v) = self.flow, self.earlier
        return u + share * (u - earlier_u), v + share * (v - earlier_v)

    def expected(self, step: float) -> Vector:
        """The velocity, extrapolated by `step` seconds."""
        return self._extrapolated(self.ratio(step))

    def terms(self, step: float) -> tuple[float, Vector]:
        """The fluid's acceleration after `step` seconds is the number times its velocity, less the vector."""
        ratio = self.ratio(step)
        weight = (1 + 2 * ratio) / (1 + ratio) / step
        past_u, past_v = self._extrapolated(ratio**2 / (1 + 2 * ratio))
        carried_u, carried_v = convection(*self.expected(step), self.grid)
        return weight, (weight * past_u - carried_u, weight * past_v - carried_v)

    def advance(self, flow: Vector, step: float) -> None:
        self.earlier, self.flow, self.last_step = self.flow, flow, step
        self.steps += 1

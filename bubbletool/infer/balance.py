"""The net force on each free bubble. Surface tension has none, so the buoyancy and the flow's must cancel."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from bubbletool.infer.march import Setup, Stress

#: The frames are left out in this many runs, one run at a time, for an interval.
BLOCKS = 8
#: A bubble that a stream carries, or that grows, may feel no drag and no buoyancy. Its net force is then
#: set against these shares of the stream's viscous stress and of ρU², and against the growth's stresses.
VISCOUS_SHARE, INERTIAL_SHARE = 0.5, 0.02
#: The flow's stresses are scaled up by at most this factor.
MAX_GAIN = 2.0
TINY = 1e-100


def jackknife(statistic: Callable[[np.ndarray], float | complex], count: int) -> float:
    """Half of the 95% interval of a statistic, which takes (count,) booleans for the items to use."""
    blocks = min(BLOCKS, count)
    if blocks < 2:
        return np.inf
    block = np.arange(count) * blocks // count
    without = [statistic(block != left_out) for left_out in range(blocks)]
    return float(special.stdtrit(blocks - 1, 0.975) * np.std(without) * np.sqrt(blocks - 1))


def net_forces(stress: Stress, weight: float) -> np.ndarray:
    """The buoyancy and the flow's part of the force that the interface needs, as complex numbers.

    `weight` is gravity times the difference in density.
    """
    arc = stress.arc
    flow = stress.centred().traction() @ arc.depth
    buoyancy = -weight * (arc.heights - arc.mean(arc.heights)) * arc.normals @ arc.depth
    forces = np.array([buoyancy, flow]) * arc.spacing
    return forces if arc.closed else 1j * forces.imag  # about an axis, the radial forces cancel


def balanced(stress: Stress, weight: float) -> Stress:
    """The stress without a net force, which comes mostly from the noise in the bubble's acceleration."""
    arc, normal = stress.arc, stress.normal
    if not arc.free:
        return stress
    force = net_forces(stress, weight).sum() / arc.spacing
    for part, facing in ((force.real, arc.normals.real), (force.imag, arc.normals.imag)):
        normal = normal + part * facing / (facing**2 @ arc.depth)
    return dataclasses.replace(stress, normal=normal)


def _ambient_stress(stress: Stress, setup: Setup, least_speed: float) -> float:
    """In Pa: the size of the stresses that pass round a bubble without the interface's help."""
    fluids, stream, growth = setup.fluids, abs(setup.stream.speed), abs(stress.growth)
    viscous = fluids.liquid_viscosity * (VISCOUS_SHARE * stream + growth + least_speed) / stress.arc.radius
    return viscous + fluids.liquid_density * (INERTIAL_SHARE * stream**2 + growth**2 + least_speed**2)


@dataclasses.dataclass(frozen=True)
class NetForces:
    """The arrays have a value for each free bubble in each frame that shows it well."""

    buoyancy: np.ndarray
    flow: np.ndarray
    gross: float  #: the mean force if the normal stress pushed one way; a sphere's drag is 2/3 of it
    ambient: float  #: the same of `_ambient_stress`

    @classmethod
    def of(
        cls, stresses: Sequence[Stress], weight: float, setup: Setup, least_speed: float
    ) -> "NetForces | None":
        """None if no free bubble was seen. `least_speed` is the least that the film could show."""
        free = [each for each in stresses if each.arc.free and each.arc.observed]
        if not free:
            return None
        buoyancy, flow = np.array([net_forces(each, weight) for each in free]).T
        areas = np.array([each.arc.depth.sum() * each.arc.spacing for each in free])
        gross = areas * [each.arc.mean(np.abs(each.centred().normal)) for each in free]
        ambient = areas * [_ambient_stress(each, setup, least_speed) for each in free]
        return cls(buoyancy, flow, float(gross.mean()), float(ambient.mean()))

    @property
    def net(self) -> np.ndarray:
        return self.buoyancy + self.flow

    @property
    def scale(self) -> float:
        """The size of the forces. A bubble that oscillates in one place has stresses and neither force."""
        return max(abs(self.buoyancy.mean()), abs(self.flow.mean()), self.gross / 2, self.ambient, TINY)

    @property
    def imbalance(self) -> float:
        """The mean net force, as a share of the forces."""
        return abs(self.net.mean()) / self.scale

    @property
    def scatter(self) -> float:
        """How much of that could be noise."""
        return jackknife(lambda used: self.net[used].mean(), len(self.net)) / self.scale

    @property
    def excess_buoyancy(self) -> float:
        """The part of the imbalance along the buoyancy, positive if the flow's resistance falls short.

        It is 0 where the buoyancy is too small to tell.
        """
        buoyancy = self.buoyancy.mean()
        if abs(buoyancy) <= self.gross / 4:
            return 0.0
        return float((self.net.mean() / np.sign(buoyancy)).real / self.scale)

    @property
    def gain(self) -> float:
        """What the flow's stress must be multiplied by to hold the buoyancy.

        The buoyancy is known better than the viscosity, or than the drag on a grid.
        """
        excess = self.excess_buoyancy
        if excess > 0:
            return 1 / max(1 - excess, 1 / MAX_GAIN)
        return 1 + excess

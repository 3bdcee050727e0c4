"""The surface tension from the normal stress on the interface, and how well it explains that stress."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, special

from bubbletool.infer.interface import Arc
from bubbletool.infer.march import Stress

#: Stress and curvature are smoothed along the outline over these shares of the radius. The first gives the
#: estimate, since the longest waves are the best known, and the second shows how much that matters.
WIDTHS = (0.5, 0.2)
#: The error of a shape that no number of frames averages out, in pixels.
SHAPE_PIXELS = 0.03
#: The relative error that the solver leaves, over its cell's share of the radius: 1% at 24 cells.
GRID_ERROR = 0.24
#: An estimate whose interval reaches further than this share of it is not given.
WIDEST = 0.5
#: The frames are left out in this many runs, one run at a time, for the interval.
BLOCKS = 8
#: A normal stress that is further than this share from σκ is not explained by it.
MAX_MISFIT = 0.3
TINY = 1e-100


def _mean(values: np.ndarray, arc: Arc) -> np.ndarray:
    return arc.depth @ values / arc.depth.sum()


def capillary_stress(stress: Stress, weight: float) -> np.ndarray:
    """What the mean surface tension times the curvature must be at each marker, but for a constant.

    `weight` is gravity times the difference in density. A rigid surface's shear stress is the slope of its
    surface tension (Marangoni's), so that part is known and is taken away.
    """
    arc = stress.arc
    shear = stress.shear - arc.closed * stress.shear.mean()
    variation = (shear.cumsum() - shear / 2) * arc.spacing
    return stress.normal + weight * arc.heights - (variation - _mean(variation, arc)) * arc.curvature


def net_forces(stress: Stress, weight: float) -> np.ndarray:
    """The buoyancy and the flow's part of the force that the interface needs, as complex numbers.

    Surface tension has no net force on a free bubble, so they should cancel.
    """
    arc = stress.arc
    flow = (
        stress.shear * arc.tangents - (stress.normal - _mean(stress.normal, arc)) * arc.normals
    ) @ arc.depth
    buoyancy = -weight * (arc.heights - _mean(arc.heights, arc)) * arc.normals @ arc.depth
    forces = np.array([buoyancy, flow]) * arc.spacing
    return forces if arc.closed else 1j * forces.imag  # about an axis, the radial forces cancel


def balanced(stress: Stress, weight: float) -> Stress:
    """The stress without a net force, which comes mostly from the noise in the bubble's acceleration."""
    arc, force = stress.arc, net_forces(stress, weight).sum() / stress.arc.spacing
    excess = sum(
        part * along / (along**2 @ arc.depth)
        for part, along in ((force.real, arc.normals.real), (force.imag, arc.normals.imag))
    )
    return dataclasses.replace(stress, normal=stress.normal + arc.free * excess)


def imbalance(stresses: Sequence[Stress], weight: float) -> complex | None:
    """The mean net force on the free bubbles as a share of their forces, or None if none was seen.

    Its real part is along the buoyancy, and positive if the flow's resistance falls short of that. That
    part is 0 where the buoyancy is too small to tell.
    """
    free = [each for each in stresses if each.arc.free and each.arc.observed]
    if not free:
        return None
    buoyancy, flow = np.sum([net_forces(each, weight) for each in free], axis=0)
    # A bubble that oscillates in one place has stresses and neither force. A sphere's drag is 2/3 of this.
    gross = sum(
        np.abs(each.normal - _mean(each.normal, each.arc)) @ each.arc.depth * each.arc.spacing
        for each in free
    )
    direction = np.sign(buoyancy) if abs(buoyancy) > gross / 4 else 1j * np.sign(buoyancy + flow)
    return complex((buoyancy + flow) * np.conj(direction) / (max(abs(buoyancy), abs(flow), gross / 2) + TINY))


def calibration(excess: complex) -> float:
    """What the flow's stress must be multiplied by, given its `imbalance`, to hold the buoyancy.

    The buoyancy is known better than the viscosity, or than the drag on a grid.
    """
    return 1 / max(1 - excess.real, 0.5) if excess.real > 0 else 1 + excess.real


def laplace_jump(stress: Stress, weight: float, tension: float) -> float:
    """The constant that the normal stress lacks."""
    return float(_mean(tension * stress.arc.curvature - capillary_stress(stress, weight), stress.arc))


def _products(stress: Stress, weight: float, width: float) -> np.ndarray:
    """Mean products of the smoothed curvature, capillary stress and flow's stress; and the bubble's radius.

    A constant and a net force are taken out of the first two.
    """
    arc = stress.arc
    radius = len(arc.points) * arc.spacing / (np.pi * (1 + arc.closed))
    columns = [np.ones(len(arc.points)), arc.normals.imag, arc.normals.real * arc.closed]
    columns += [
        arc.curvature * arc.swell,
        capillary_stress(stress, weight),
        stress.normal - _mean(stress.normal, arc),
    ]
    smooth = ndimage.gaussian_filter1d(
        np.array(columns) * arc.depth, width * radius / arc.spacing, mode="wrap" if arc.closed else "reflect"
    )
    weighted = (smooth / smooth[0] * np.sqrt(arc.depth / arc.depth.sum())).T
    bend, load = (
        weighted[:, 3:5] - weighted[:, :3] @ np.linalg.lstsq(weighted[:, :3], weighted[:, 3:5])[0]
    ).T
    return np.array([bend @ bend, bend @ load, load @ load, weighted[:, 5] @ weighted[:, 5], radius])


@dataclasses.dataclass(frozen=True)
class Regression:
    """Of the capillary stress on the curvature. The arrays have a value for each bubble in each frame."""

    bend: np.ndarray
    cross: np.ndarray
    load: np.ndarray
    flow: np.ndarray
    radius: np.ndarray

    @classmethod
    def of(cls, stresses: Sequence[Stress], weight: float, width: float) -> "Regression":
        return cls(*np.array([_products(stress, weight, width) for stress in stresses]).T)

    def residuals(self, tension: float) -> np.ndarray:
        return np.abs(self.load - 2 * tension * self.cross + tension**2 * self.bend)

    def weights(self) -> np.ndarray:
        """Small for the frames that fit far worse than most, as those do in which two bubbles touch."""
        weights = self.radius**4
        for _ in range(5):
            squares = self.residuals(self.slope(weights))
            weights = 1 / (squares + 4 * np.median(squares) + TINY)
            weights /= weights.max()
        return weights

    def slope(self, weights: np.ndarray) -> float:
        return float(weights @ self.cross / (weights @ self.bend + TINY))

    def misfit(self, tension: float, weights: np.ndarray | float = 1.0) -> float:
        """The root mean square of stress − σκ, as a share of the variation of the stresses."""
        scale = np.sum(weights * np.maximum(self.load, self.flow))
        return float(np.sqrt(np.sum(weights * self.residuals(tension)) / (scale + TINY)))


def by_curvature(stress: Stress, weight: float, tension: float) -> Stress:
    """The stress, or σκ in its place if they are far apart, as they are in the instant after a merge."""
    if Regression.of([stress], weight, WIDTHS[1]).misfit(tension) < MAX_MISFIT:
        return stress
    excess = tension * stress.arc.curvature - capillary_stress(stress, weight)
    return dataclasses.replace(stress, normal=stress.normal + excess)


@dataclasses.dataclass(frozen=True)
class Tension:
    value: float
    margin: float  #: half of the 95% interval, as a share of the value
    fit: Regression

    @property
    def shown(self) -> bool:
        return self.value > 0 and self.margin < WIDEST

    @property
    def interval(self) -> tuple[float, float]:
        return self.value * (1 - self.margin), self.value * (1 + self.margin)


def estimate(stresses: Sequence[Stress], weight: float, pixel: float, cell: float) -> Tension | None:
    """None if no bubble was wholly seen."""
    seen = [stress for stress in stresses if stress.arc.observed]
    if not seen:
        return None
    excess = imbalance(seen, weight) or 0j
    seen = [each.times(calibration(excess)) for each in seen]
    wide, narrow = (Regression.of(seen, weight, width) for width in WIDTHS)
    weights = wide.weights()
    value, count = wide.slope(weights), min(BLOCKS, len(seen))
    block = np.arange(len(seen)) * count // len(seen)
    without = [wide.slope(weights * (block != left_out)) for left_out in range(count)]
    scatter = (
        special.stdtrit(count - 1, 0.975) * np.std(without) * np.sqrt(count - 1) if count > 1 else np.inf
    )
    radius = np.average(wide.radius, weights=weights * wide.bend + TINY)
    # An ellipse's curvature varies by three times its outline's distance from the circle, over the radius².
    deformation = np.sqrt(np.average(narrow.bend, weights=weights)) * radius**2 / 3
    # Biases add up, where independent errors would partly cancel.
    margins = [
        (scatter + abs(narrow.slope(weights) - value)) / (abs(value) + TINY),
        SHAPE_PIXELS * pixel / (deformation + TINY),
        GRID_ERROR * cell / radius,
        wide.misfit(value, weights),
        abs(excess) / 2,
    ]
    return Tension(value, float(sum(margins)), narrow)

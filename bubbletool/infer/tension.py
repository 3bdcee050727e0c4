"""The surface tension from the normal stress on the interface, and how well it explains that stress."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from bubbletool.infer.balance import TINY, jackknife
from bubbletool.infer.march import Stress
from bubbletool.quantity import Quantity

#: Stress and curvature are smoothed along the outline over these shares of the radius. The first gives the
#: estimate, since the longest waves are the best known, and the second shows how much that matters.
WIDE, NARROW = 0.5, 0.2
#: The error of a shape that no number of frames averages out, in pixels.
SHAPE_PIXELS = 0.03
#: The relative error that the solver leaves, over its cell's share of the radius: 1% at 24 cells.
GRID_ERROR = 0.24
#: An estimate whose interval reaches further than this share of it is not given.
WIDEST = 0.5
#: A normal stress that is further than this share from σκ is not explained by it.
MAX_MISFIT = 0.3
#: A frame has half of the greatest weight if its squared residual is this many times the median.
ROBUSTNESS, REWEIGHTINGS = 4, 5
#: A bubble is plainly not round if its outline is this share of its radius, and this many pixels, from a
#: circle.
DEFORMED_SHARE, DEFORMED_PIXELS = 0.03, 0.5


def capillary_stress(stress: Stress, weight: float) -> np.ndarray:
    """What the mean surface tension times the curvature must be at each marker, but for a constant.

    `weight` is gravity times the difference in density. A rigid surface's shear stress is the slope of its
    surface tension (Marangoni's), so that part is known and is taken away.
    """
    arc, shear = stress.arc, stress.shear
    if arc.closed:
        shear = shear - shear.mean()
    variation = (shear.cumsum() - shear / 2) * arc.spacing
    return stress.normal + weight * arc.heights - (variation - arc.mean(variation)) * arc.curvature


def laplace_jump(stress: Stress, weight: float, tension: float) -> float:
    """The constant that the normal stress lacks."""
    return float(stress.arc.mean(tension * stress.arc.curvature - capillary_stress(stress, weight)))


def _products(stress: Stress, weight: float, width: float) -> tuple[float, ...]:
    """The fields of a `Regression`, for one arc."""
    arc = stress.arc
    ends = "wrap" if arc.closed else "reflect"

    def smoothed(*columns: np.ndarray) -> np.ndarray:
        """(column, marker), weighted so that a product of two rows is a mean over the surface."""
        with_depth = np.array([np.ones(len(arc.points)), *columns]) * arc.depth
        blurred = ndimage.gaussian_filter1d(with_depth, width * arc.radius / arc.spacing, mode=ends)
        return blurred[1:] / blurred[0] * np.sqrt(arc.depth / arc.depth.sum())

    # A constant and a net force say nothing of the surface tension, so they are taken out.
    idle = [np.ones(len(arc.points)), arc.normals.imag]
    if arc.closed:
        idle.append(arc.normals.real)
    basis = smoothed(*idle).T
    pair = smoothed(arc.curvature * arc.swell, capillary_stress(stress, weight)).T
    bend, load = (pair - basis @ np.linalg.lstsq(basis, pair)[0]).T
    (flow,) = smoothed(stress.centred().normal)
    return bend @ bend, bend @ load, load @ load, flow @ flow, arc.radius


@dataclasses.dataclass(frozen=True)
class Regression:
    """Of the capillary stress on the curvature. The arrays have a value for each bubble in each frame."""

    bend: np.ndarray  #: the mean square of the curvature's variation
    cross: np.ndarray  #: its mean product with that of the capillary stress
    load: np.ndarray  #: the mean square of the latter
    flow: np.ndarray  #: the same of the flow's own normal stress
    radius: np.ndarray

    @classmethod
    def of(cls, stresses: Sequence[Stress], weight: float, width: float) -> "Regression":
        return cls(*np.array([_products(stress, weight, width) for stress in stresses]).T)

    def residuals(self, tension: float) -> np.ndarray:
        return np.abs(self.load - 2 * tension * self.cross + tension**2 * self.bend)

    def weights(self) -> np.ndarray:
        """Small for the frames that fit far worse than most, as those do in which two bubbles touch."""
        weights = self.radius**4
        for _ in range(REWEIGHTINGS):
            squares = self.residuals(self.slope(weights))
            weights = 1 / (squares + ROBUSTNESS * np.median(squares) + TINY)
            weights /= weights.max()
        return weights

    def slope(self, weights: np.ndarray) -> float:
        return float(weights @ self.cross / (weights @ self.bend + TINY))

    def misfit(self, tension: float, weights: np.ndarray | float = 1.0) -> float:
        """The root mean square of stress − σκ as a share of the stresses' variation; 1 if it is more."""
        scale = np.sum(weights * np.maximum(self.load, self.flow))
        return min(1.0, float(np.sqrt(np.sum(weights * self.residuals(tension)) / (scale + TINY))))


def by_curvature(stress: Stress, weight: float, tension: float) -> Stress:
    """The stress, or σκ in its place if they are far apart, as they are in the instant after a merge."""
    if Regression.of([stress], weight, NARROW).misfit(tension) < MAX_MISFIT:
        return stress
    excess = tension * stress.arc.curvature - capillary_stress(stress, weight)
    return dataclasses.replace(stress, normal=stress.normal + excess)


@dataclasses.dataclass(frozen=True)
class Tension:
    value: float
    #: What each cause adds to half of the 95% interval, as a share of the value. They are summed, since
    #: biases add up where independent errors would partly cancel.
    margins: dict[str, float]
    fit: Regression
    #: If the bubbles are plainly not round, the most surface tension that stresses of their size could bend.
    ceiling: float | None

    @property
    def margin(self) -> float:
        return sum(self.margins.values())

    @property
    def clear(self) -> bool:
        return self.value > 0 and self.margin < WIDEST

    def quantity(self, widening: float = 1.0) -> Quantity:
        half = widening * self.margin * self.value
        return Quantity(self.value, self.value - half, self.value + half, "N/m")


def estimate(
    stresses: Sequence[Stress], weight: float, pixel: float, cell: float, margins: dict[str, float]
) -> Tension | None:
    """None if no bubble was wholly seen. `margins` are those of `Tension` that the stresses cannot show."""
    seen = [stress for stress in stresses if stress.arc.observed]
    if not seen:
        return None
    wide, narrow = Regression.of(seen, weight, WIDE), Regression.of(seen, weight, NARROW)
    weights = wide.weights()
    value = wide.slope(weights)
    scatter = jackknife(lambda used: wide.slope(weights * used), len(seen))
    radius = float(np.average(wide.radius, weights=weights * wide.bend + TINY))

    def deformation(fit: Regression) -> float:
        """An ellipse's curvature varies by three times its distance from the circle, over the radius²."""
        return float(np.sqrt(np.average(fit.bend, weights=weights)) * radius**2 / 3)

    margins = margins | {
        "scatter": scatter / (abs(value) + TINY),
        "smoothing": abs(narrow.slope(weights) - value) / (abs(value) + TINY),
        "roundness": SHAPE_PIXELS * pixel / (deformation(narrow) + TINY),
        "grid": GRID_ERROR * cell / radius,
        "misfit": wide.misfit(value, weights),
    }
    ceiling = None
    if deformation(wide) > max(DEFORMED_SHARE * radius, DEFORMED_PIXELS * pixel):
        ceiling = float(np.sqrt(weights @ wide.load / (weights @ wide.bend)))
    return Tension(value, margins, narrow, ceiling)

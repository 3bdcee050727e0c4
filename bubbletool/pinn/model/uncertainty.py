"""How large the error is likely to be at a point: a sum of measures of how hard the point is.

The measures' coefficients are fitted to the errors at held-out nodes and times. Those lie in gaps twice as
wide as the final model's, and the measures grow with the gap, so the fit carries over.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.start import AT_ONCE
from bubbletool.pinn.samples import Split

#: The share of the errors that an interval holds.
CONFIDENCE = 0.9
#: The curvature is taken over a node spacing, but over at most this share of the domain's half width.
LONGEST_STEP = 0.1
#: Beyond this many spacings from a node, a point is no harder.
FARTHEST = 1.5
#: Where the classes of points part, as shares of them from the easiest, and the fewest points in a class.
CLASSES, FEWEST = (0.5, 0.8, 0.95), 40
#: No point is expected to have less than this share of the mean error.
LEAST_SHARE = 0.01
#: The columns of `difficulty` that come from the gaps in time: the field's own, and phi's.
IN_TIME = (3, 6)
ITERATIONS, TINY = 100, 1e-300


def _saved_times_round(times: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The saved time before each wanted one, and that after it."""
    before = times[(np.searchsorted(times, wanted, "right") - 1).clip(0)]
    after = times[np.searchsorted(times, wanted).clip(max=len(times) - 1)]
    # A little later, so that the jump from a uniform first state does not count.
    return before + 2 * AT_ONCE * (after - before), after


def _measures(
    model: Model,
    names: list[str],
    points: np.ndarray,
    spacing: np.ndarray,
    distance: np.ndarray,
    times: np.ndarray,
) -> dict[str, list[np.ndarray]]:
    """Each field's three own measures of `difficulty`, from the model at seven points round each."""
    step = np.minimum(spacing, LONGEST_STEP * model.subnet(names[0]).scaling.reach[:2].mean())[:, None]
    before, after = _saved_times_round(times, points[:, 2])
    share = ((points[:, 2] - before) / np.where(after > before, after - before, 1)).clip(0, 1)
    moved = [points + sign * step * axis for axis in np.eye(3)[:2] for sign in (1, -1)]
    ends = [np.column_stack([points[:, :2], time]) for time in (before, after)]
    measures = {}
    for name, values in model.at(np.vstack([points, *moved, *ends]), names).items():
        here, east, west, north, south, earlier, later = values.reshape(7, -1)
        curvature = np.abs(east + west - 2 * here) + np.abs(north + south - 2 * here)
        departure = np.abs(here - earlier - share * (later - earlier))
        measures[name] = [curvature, curvature * np.minimum(distance / spacing, FARTHEST), departure]
    return measures


def difficulty(
    model: Model, coverage: Coverage, names: Sequence[str], points: np.ndarray, held: Split | None = None
) -> dict[str, np.ndarray]:
    """For each field, (point, measure) for a model that was trained without the `held` nodes and times.

    The measures are 1; the field's curvature; that times the distance from a node; and the field's departure
    from a straight line between the saved times. The last three are taken of phi too, if there is one.
    """
    phase = [net.name for net in model.subnets if net.sigmoid]
    distance = coverage.distance(points[:, :2], held.nodes if held else None)
    # Fields that were observed alike share the work.
    alike = defaultdict(list)
    for name in names:
        alike[coverage.observed[name].sum(), coverage.has[name].tobytes()].append(name)
    found = {}
    for group in alike.values():
        trained = coverage.has[group[0]] & ~held.times if held else coverage.has[group[0]]
        spacing = coverage.spacing(group[0], points[:, :2])
        own = _measures(model, [*group, *phase], points, spacing, distance, coverage.times[trained])
        for name in group:
            of_phi = own["phi"] if phase and name != "phi" else []
            found[name] = np.column_stack([np.ones(len(points)), *own[name], *of_phi])
    return {name: found[name] for name in names}


@dataclasses.dataclass(frozen=True)
class ErrorModel:
    coefficients: list[float]  #: of the measures of difficulty, which add up to the mean absolute error
    levels: list[float]  #: rising values of that mean, ...
    multiples: list[float]  #: ... and the multiple of each that is half an interval's width

    @classmethod
    def fitted(cls, measures: np.ndarray, errors: np.ndarray, least_multiple: float = 0.0) -> "ErrorModel":
        """By Richardson and Lucy's iteration, which keeps the coefficients positive and the mean exact.

        Easy and hard points get their multiples apart, so that the intervals hold at an interface too.
        """
        totals = np.maximum(measures.sum(axis=0), TINY)
        # At first each measure that is not all zero explains an equal part.
        coefficients = np.where(measures.any(axis=0), errors.sum() / len(totals) / totals, 0.0)
        for _ in range(ITERATIONS):
            ratios = errors / np.maximum(measures @ coefficients, TINY)
            coefficients *= ratios @ measures / totals
        coefficients[0] = max(coefficients[0], LEAST_SHARE * errors.mean(), TINY)
        expected = measures @ coefficients
        cuts = [int(share * len(errors)) for share in CLASSES if (1 - share) * len(errors) >= FEWEST]
        classes = np.split(np.argsort(expected), cuts)
        multiples = [
            max(np.quantile((errors / expected)[own], CONFIDENCE), least_multiple) for own in classes
        ]
        return cls(coefficients.tolist(), [np.median(expected[own]) for own in classes], multiples)

    def between_times(self, factor: float) -> "ErrorModel":
        """With the part of the error that comes from the gaps in time multiplied by `factor`."""
        scaled = [own * (factor if index in IN_TIME else 1) for index, own in enumerate(self.coefficients)]
        return dataclasses.replace(self, coefficients=scaled)

    def expected(self, measures: np.ndarray) -> np.ndarray:
        return measures @ self.coefficients

    def half_width(self, measures: np.ndarray) -> np.ndarray:
        expected = self.expected(measures)
        return expected * np.interp(np.log(expected), np.log(self.levels), self.multiples)

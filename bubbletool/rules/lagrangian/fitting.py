"""Fitting the parameters of given terms to examples."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from bubbletool.foam.table.robust import misfit, softness
from bubbletool.rules.lagrangian.terms import GrowthTerm, Values, growth, with_parameters
from bubbletool.rules.settings import RuleSettings

FOLDS = 3
JACKKNIFE_GROUPS = 20  #: of patches
PULL = 0.1  #: towards the start of a fit: a hundredth of one example's weight
DAMPING = (-20.0, 3.0)  #: from a term that wetness makes twenty times as large, to one that it turns over
STEEPEST = 50.0  #: of a linear term, in units of its `rate`: far beyond any fit


@dataclasses.dataclass(frozen=True)
class FittingData:
    values: Values
    rate: np.ndarray  #: the growth to be matched
    floor: np.ndarray  #: the growth at which each bubble vanishes
    patch: np.ndarray  #: the number of the part of the foam that it is in, in a random order

    def __getitem__(self, rows: np.ndarray | slice) -> "FittingData":
        return FittingData(
            {name: each[rows] for name, each in self.values.items()},
            self.rate[rows],
            self.floor[rows],
            self.patch[rows],
        )

    def errors(self, forecast: np.ndarray) -> np.ndarray:
        return np.abs(np.maximum(forecast, self.floor) - self.rate)

    def error(self, forecast: np.ndarray) -> float:
        return float(self.errors(forecast).mean())


@dataclasses.dataclass(frozen=True)
class Prior:
    """What earlier data say of the parameters: their best values, and the curvature of the loss there."""

    terms: list[GrowthTerm]
    precision: np.ndarray

    @functools.cached_property
    def centre(self) -> np.ndarray:
        return parameters(self.terms)

    @functools.cached_property
    def root(self) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.precision)
        return np.sqrt(np.maximum(values, 0.0))[:, None] * vectors.T


def parameters(terms: Sequence[GrowthTerm]) -> np.ndarray:
    return np.array([value for term in terms for value in term.parameters])


def bounds(terms: Sequence[GrowthTerm], settings: RuleSettings) -> np.ndarray:
    """(2, parameters) least and greatest values. A link stays a rising or a falling one."""
    limits, exponent = [], (settings.min_exponent, settings.max_exponent)
    for term in terms:
        if term.is_linear:
            limits.append((-STEEPEST, STEEPEST))
        else:
            is_rising = sum(term.shape[::2]) >= 0
            amplitude = (0.0, settings.max_amplitude) if is_rising else (-settings.max_amplitude, 0.0)
            limits += [amplitude, exponent, amplitude, exponent]
        if term.wetness:
            limits.append(DAMPING)
    return np.array(limits).reshape(-1, 2).T


def refine(
    terms: Sequence[GrowthTerm],
    data: FittingData,
    settings: RuleSettings,
    prior: Prior | None = None,
    evaluations: int = 12,
) -> tuple[list[GrowthTerm], np.ndarray]:
    """The nearest terms of least soft absolute error, and the curvature of that loss."""
    if not terms:
        return [], np.zeros((0, 0))
    inputs = [term.inputs(data.values) for term in terms]
    soft, count = softness(data.rate), len(data.rate)
    start = parameters(terms)
    # Without a prior, a faint pull towards the start holds the parameters that these data say nothing of.
    centre = prior.centre if prior else start
    root = prior.root if prior else PULL * np.eye(len(start))

    def forecast(trial: np.ndarray) -> np.ndarray:
        pairs = zip(with_parameters(terms, trial), inputs, strict=True)
        return np.sum([term.growth(own) for term, own in pairs], axis=0)

    def residuals(trial: np.ndarray) -> np.ndarray:
        of_examples = misfit(forecast(trial), data.rate, data.floor) / soft
        return np.append(of_examples, root @ (trial - centre))

    def jacobian(trial: np.ndarray) -> np.ndarray:
        columns = []
        for term, own in zip(with_parameters(terms, trial), inputs, strict=True):
            columns += term.derivatives(own)
        # A bubble that vanishes, and is forecast to, says nothing of how fast.
        counted = (data.rate > data.floor) | (forecast(trial) > data.floor)
        return np.vstack([(np.array(columns) * (counted / soft)).T, root])

    def loss(squares: np.ndarray) -> np.ndarray:
        """Soft absolute for the examples, and square for the prior; with two derivatives."""
        size = np.sqrt(1 + squares)
        values = np.array([2 * (size - 1), 1 / size, -0.5 / size**3])
        values[0, count:], values[1, count:], values[2, count:] = squares[count:], 1.0, 0.0
        return values

    low, high = bounds(terms, settings)
    fit = least_squares(
        residuals,
        np.clip(start, low, high),
        jacobian,
        (low, high),
        loss=loss,
        ftol=1e-5,
        max_nfev=evaluations,
    )
    return with_parameters(terms, fit.x), fit.jac.T @ fit.jac


def held_out_forecast(terms: Sequence[GrowthTerm], data: FittingData, settings: RuleSettings) -> np.ndarray:
    """Each example's growth by the terms as fitted to the other folds."""
    forecast = np.zeros(len(data.rate))
    for fold in range(FOLDS):
        inside = data.patch % FOLDS == fold
        forecast[inside] = growth(refine(terms, data[~inside], settings)[0], data[inside].values)
    return forecast


def jackknife(
    terms: Sequence[GrowthTerm], data: FittingData, settings: RuleSettings, prior: Prior | None = None
) -> np.ndarray:
    """The covariance of the parameters, from fits that each leave out one group of the foam's patches."""
    group = data.patch % JACKKNIFE_GROUPS
    fits = [
        parameters(refine(terms, data[group != left_out], settings, prior)[0])
        for left_out in np.unique(group)
    ]
    deviations = np.array(fits) - np.mean(fits, axis=0)
    return (len(fits) - 1) / len(fits) * deviations.T @ deviations

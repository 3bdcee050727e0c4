"""Simplifying a rule for as long as that costs nothing on held-out patches of the foam."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from bubbletool.foam.table.robust import softness
from bubbletool.rules.lagrangian.fitting import FittingData, held_out_forecast, parameters, refine
from bubbletool.rules.lagrangian.terms import GrowthTerm, span_of
from bubbletool.rules.settings import RuleSettings

SIGNIFICANCE = 1.5  #: standard errors by which a link or a wetness factor must lower the error
#: A term is the best of many quantities. This is the chance that any of them passes if none matters.
FALSE_TERMS = 0.05
#: A gain of this share of the held-out error is no luck of the choice. It may come from a few patches, which
#: makes its standard error large, so it needs only `SIGNIFICANCE`.
LARGE_GAIN = 0.05
#: A rule counts a bubble's sides in one of two ways, whose difference is `side_change`.
OTHER_SIDES = {"sides": "expected_sides", "expected_sides": "sides"}

#: What was done, and the terms afterwards.
Step = tuple[str, list[GrowthTerm]]


def _replaced(terms: list[GrowthTerm], place: int, *new: GrowthTerm) -> list[GrowthTerm]:
    return [*terms[:place], *new, *terms[place + 1 :]]


def _as_line(term: GrowthTerm, data: FittingData) -> GrowthTerm:
    inputs = term.inputs(data.values)
    line = dataclasses.replace(term, shape=[1.0]).growth(inputs)
    slope = line @ term.growth(inputs) / (line @ line or 1.0)
    return dataclasses.replace(term, shape=[float(slope)])


def _without_wetness(term: GrowthTerm, data: FittingData) -> GrowthTerm:
    """The term at the mean wetness."""
    factor = float(1 - term.damping * term.inputs(data.values)["wet"].mean())
    shape = list(term.shape)
    shape[::2] = [amplitude * factor for amplitude in shape[::2]]
    return dataclasses.replace(term, shape=shape, wetness=None, wetness_span=[], damping=0.0)


class Challenge:
    """Compares other terms with `terms` by their errors on held-out patches."""

    def __init__(self, terms: list[GrowthTerm], data: FittingData, settings: RuleSettings) -> None:
        self.terms, self.data, self.settings = terms, data, settings
        self.errors = data.errors(held_out_forecast(terms, data, settings))

    def cost(self, trial: list[GrowthTerm]) -> tuple[float, float]:
        """How much the held-out error rises, and the standard error of that, patch by patch."""
        rise = self.data.errors(held_out_forecast(trial, self.data, self.settings)) - self.errors
        by_patch = np.bincount(self.data.patch, rise - rise.mean())
        return rise.mean(), float(np.linalg.norm(by_patch) / len(rise))

    def is_as_good(self, trial: list[GrowthTerm], rise: float, by_chance: float) -> bool:
        saved = len(parameters(self.terms)) - len(parameters(trial))
        worth = self.settings.min_gain * saved * (self.errors.mean() + softness(self.data.rate))
        return bool(rise <= max(worth, by_chance))

    def other_sides(self, names: Sequence[str], tried: list[str]) -> Step | None:
        """The other way of counting sides, if it is better. Plain sides win a tie."""
        step = "exchanged sides and expected_sides"
        for place, term in enumerate(self.terms):
            other = OTHER_SIDES.get(term.quantity)
            if other is None or other not in names or step in tried:
                continue
            tried.append(step)
            swapped = dataclasses.replace(term, quantity=other, span=span_of(self.data.values[other]))
            trial = refine(_replaced(self.terms, place, swapped), self.data, self.settings)[0]
            rise, standard_error = self.cost(trial)
            margin = SIGNIFICANCE * standard_error
            if rise < (margin if other == "sides" else -margin):
                return step, trial
        return None

    def _simpler_terms(self) -> Iterator[Step]:
        for place, term in reversed(list(enumerate(self.terms))):
            if not term.is_linear:
                line = _as_line(term, self.data)
                yield f"made {term.quantity} linear", _replaced(self.terms, place, line)
            if term.wetness:
                dry = _without_wetness(term, self.data)
                yield f"dropped the wetness of {term.quantity}", _replaced(self.terms, place, dry)

    def simpler_term(self, tried: list[str]) -> Step | None:
        for step, trial in self._simpler_terms():
            if step not in tried:
                tried.append(step)
                rise, standard_error = self.cost(trial)
                if self.is_as_good(trial, rise, SIGNIFICANCE * standard_error):
                    return step, trial
        return None

    def without_weakest(self, candidates: int) -> Step | None:
        """Drop the term that saves least, of those that chance could give among so many `candidates`."""
        if len(self.terms) == 1:
            return None
        corrected = -ndtri(FALSE_TERMS / candidates)  # Bonferroni's correction
        trials = [_replaced(self.terms, place) for place in range(len(self.terms))]
        costs = [self.cost(trial) for trial in trials]
        too_many = len(self.terms) > self.settings.max_terms
        for place in sorted(range(len(trials)), key=costs.__getitem__):
            rise, standard_error = costs[place]
            significance = SIGNIFICANCE if rise > LARGE_GAIN * self.errors.mean() else corrected
            if too_many or self.is_as_good(trials[place], rise, significance * standard_error):
                return f"dropped {self.terms[place].quantity}", trials[place]
        return None


def simplify(
    terms: list[GrowthTerm], names: Sequence[str], data: FittingData, settings: RuleSettings, tried: list[str]
) -> Step | None:
    """One step of pruning; None if all that is left earns its place.

    The choice of sides, each link and each wetness factor are challenged once, and noted in `tried`;
    then the weakest term is.
    """
    challenge = Challenge(terms, data, settings)
    return (
        challenge.other_sides(names, tried)
        or challenge.simpler_term(tried)
        or challenge.without_weakest(len(names))
    )

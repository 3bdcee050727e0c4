from types import SimpleNamespace

import numpy as np
import pytest

from bubbletool.rules.lagrangian.pruning import Challenge
from bubbletool.rules.lagrangian.terms import GrowthTerm
from bubbletool.rules.settings import RuleSettings


class KnownCosts(Challenge):
    """Of a rule whose error is 1, and whose second term saves `gain` of that."""

    def __init__(self, gain, standard_errors):
        self.terms = [GrowthTerm(name, 1.0, 1.0, [1.0], [-1.0, 1.0]) for name in ("sides", "rim")]
        self.data, self.settings, self.errors = SimpleNamespace(rate=np.ones(9)), RuleSettings(), np.ones(9)
        self.costs = {"sides": (gain, gain / standard_errors), "rim": (2.0, 0.1)}

    def cost(self, trial):
        return self.costs[trial[0].quantity]


@pytest.mark.parametrize(
    ("gain", "standard_errors", "stays"), [(0.03, 2, False), (0.03, 4, True), (0.3, 2, True), (0.3, 1, False)]
)
def test_a_small_gain_must_be_surer_than_a_large_one(gain, standard_errors, stays):
    assert (KnownCosts(gain, standard_errors).without_weakest(candidates=20) is None) == stays

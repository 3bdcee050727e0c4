import numpy as np
import pytest

import bubbletool
from benchmarks import known_rules
from bubbletool.plots.rule import plot_rule

QUICK = {"organisms": 20, "generations": 2, "starts": 4, "horizon": "10min"}
K0 = 4e-4  # mm²/min


@pytest.fixture(scope="module")
def lawful():
    """Cells that obey von Neumann's law with some scatter, of whose growth the gas has nine tenths."""
    foam = known_rules.bubble_foam(minutes=np.arange(0, 21, 2.0))
    first = foam.groupby("track")["area_mm2"].transform("first")
    scatter = np.random.default_rng(0).normal(0, 0.2, foam["track"].max() + 1)[foam["track"]]
    gain = K0 * (foam["sides"] - 6 + scatter) * foam["time_s"] / 60
    return foam.assign(area_mm2=first + 0.9 * gain, cell_area_mm2=1.1 * first + gain)


@pytest.fixture(scope="module")
def lawful_rule(lawful):
    return bubbletool.learn_rules(lawful, without=["recent_growth", "own_growth"], **QUICK)


def test_the_law_gets_one_term_whose_interval_holds_the_truth(lawful_rule):
    ((name, coefficient),) = lawful_rule.coefficients.items()
    assert name == "(n − 6)"
    assert 0.8 * K0 < coefficient.low < 0.9 * K0 < coefficient.high < K0


def test_k0_is_of_the_cells_and_the_baseline_forecasts_the_gas(lawful_rule):
    law = lawful_rule.laws["von_neumann"]
    assert law.rate_constant == pytest.approx(K0, rel=0.04)
    assert law.gas_rate == pytest.approx(0.9 * law.rate_constant, rel=1e-3)


def test_the_law_is_not_enough_where_another_rule_holds(rule):
    assert not rule.law_is_enough


def test_the_figure_sets_forecast_against_real_growth(rule, tmp_path):
    rule.save(tmp_path / "rule.json")
    _, middle, bottom = plot_rule(bubbletool.load_rule(tmp_path / "rule.json")).subfigs
    real, forecast = middle.axes[0].lines[1].get_data()
    assert np.corrcoef(real, forecast)[0, 1] > 0.95
    assert "Forecast less real" in [axes.get_title() for axes in bottom.axes]

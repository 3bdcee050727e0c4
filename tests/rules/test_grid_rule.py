import dataclasses

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import known_rules
from bubbletool import InputError, learn_rules
from bubbletool.api.forecast import forecast
from bubbletool.checkpoints import Checkpoints
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.foam.table.timeline import foam_at
from bubbletool.metrics.perimeter_grid import PerimeterGrid, grid_scores
from bubbletool.rules.engines import NUMPY, xla_engine
from bubbletool.rules.eulerian import model as eulerian
from bubbletool.rules.eulerian.index import convolve_in_space, time_weights
from bubbletool.rules.evolution import Evolution, Population, select
from bubbletool.rules.job import Job
from bubbletool.rules.links import link
from bubbletool.rules.settings import PRESETS, RuleSettings

SETTINGS = RuleSettings(frame="eulerian", gap=0.25, organisms=300)
SMALL = {"preset": "paper", "organisms": 200, "generations": 5, "epochs": 2}


@pytest.fixture(scope="module")
def epoch(foam):
    table = without_units(read_bubbles(foam))
    seen = eulerian.observe(table, 360.0, 1800.0, SETTINGS, PerimeterGrid.around(0.437, table))
    real = seen.grid.perimeters(foam_at(table, 2160.0))
    return seen, real, eulerian.fitness_data(seen, real / 1000, 200)


def test_the_preset_has_the_papers_budget():
    paper = RuleSettings(**PRESETS["paper"])
    assert (paper.organisms, paper.generations, paper.epochs, paper.horizon) == (100_000, 30, 14, 1800)


def test_equation_2_against_its_sum_over_all_pairs():
    local = np.random.default_rng(0).random((5, 6)).round(1)
    cells = 0.4 * np.indices(local.shape).reshape(2, -1).T
    weight = np.exp(-((cells[:, None] - cells) ** 2).sum(-1) / (2 * 0.6**2)) / (0.6 * np.sqrt(2 * np.pi)) ** 3
    sign = np.where(local.ravel() <= local.ravel()[:, None], 1, -1)
    expected = (weight * sign) @ local.ravel() * 0.4**2 * 0.25
    assert convolve_in_space(local, 0.6, 0.4, 0.25).ravel() == pytest.approx(expected)


def test_the_past_is_half_a_gaussian():
    assert time_weights(100.0, 1000, 1.0).sum() == pytest.approx(0.5, abs=0.003)


def test_equation_4_by_hand():
    values = link(np.array([-0.25, 0.0, 0.25]), [2.0, 0.5, 4.0, 1.0])
    assert values == pytest.approx([1 - np.e, 0, np.e - 1])


def test_equation_5_takes_the_time_since_the_first_frame(epoch):
    seen = epoch[0]
    model = eulerian.GridModel(4 * [[1.0, 1.0, 1.0, 1.0]], [2.0, 0.5])
    rate = (np.sign(seen.indices) * np.expm1(np.abs(seen.indices))).sum(axis=0)
    expected = 1000 * np.maximum(seen.indices[0] + np.expm1(2 * np.sqrt(72 / 600)) * rate, 0)
    assert model.perimeters(seen, SETTINGS) == pytest.approx(expected)


def test_fitness_is_the_papers_mae(epoch):
    seen, real, data = epoch
    genes = eulerian.make_evolution(NUMPY, SETTINGS).random_genes()[:20].astype(float)
    expected = [
        grid_scores(eulerian.GridModel.of(each, SETTINGS).perimeters(seen, SETTINGS), real)["paper_mae"]
        for each in genes
    ]
    assert eulerian.population_errors(np, genes, data) == pytest.approx(expected)


def test_the_compiled_engine_agrees_with_numpy_and_improves(epoch):
    settings = dataclasses.replace(SETTINGS, organisms=2000, generations=5)
    evolution = eulerian.make_evolution(xla_engine(), settings)
    genes, ones = evolution.random_genes(), np.ones(2000, np.float32)
    first, second = (
        evolution.run(Population(genes, ones), epoch[2], Job(Checkpoints(None, {}))) for _ in range(2)
    )
    assert np.array_equal(first.genes, second.genes)
    assert first.errors == pytest.approx(
        eulerian.population_errors(np, first.genes.astype(float), epoch[2]), rel=2e-3
    )
    assert first.errors.min() < eulerian.population_errors(np, genes, epoch[2]).min()


@given(st.lists(st.floats(0, 10), min_size=1, max_size=9).filter(lambda values: sum(values) > 0.1))
def test_selection_is_proportional_to_fitness(fitness):
    chosen = select(np, np.array(fitness), (np.arange(2000) + 0.5) / 2000)
    assert np.bincount(chosen, minlength=len(fitness)) / 2000 == pytest.approx(
        np.divide(fitness, sum(fitness)), abs=1e-3
    )


def test_equation_7_weighs_parents_by_new_and_prior_fitness():
    settings = RuleSettings(
        organisms=6000, generations=1, selection_power=1.0, crossover_rate=0, mutation_rate=0
    )
    evolution = Evolution(
        NUMPY, lambda xp, genes, data: genes[:, 0], np.array([1.0]), np.array([2.0]), settings
    )
    genes, prior_errors = np.tile(np.float32([[1], [2]]), (3000, 1)), np.tile(np.float32([6, 1]), 3000)
    children = evolution.run(
        Population(genes, prior_errors), {"log": np.zeros((1, 1))}, Job(Checkpoints(None, {}))
    )
    assert (children.genes == 2).mean() == pytest.approx((1 / 2) / (1 / 2 + 1 / 6), abs=0.02)


def test_a_known_rule_is_recovered():
    table = known_rules.grid_foam()
    ranges = {"spatial_range": 0.437, "temporal_range": "2min"}
    rule = learn_rules(table, **known_rules.GRID_OPTIONS, **ranges, organisms=3000)
    assert known_rules.grid_curve_error(rule, table) < 0.05
    assert rule.test == {}


def test_epochs_are_recorded_and_tested_apart(foam, tmp_path):
    rule = learn_rules(foam, tmp_path / "rule.json", **SMALL)
    assert [each["target_time_s"] for each in rule.history] == [2160, 2280]
    for each in rule.history:
        assert each["best_mae"] <= min(each["mean_mae"], each["empty_mae"]) and 0 < each["ssim"] < 1
        assert each["deviation_mae"] ** 2 == pytest.approx(each["variance_mae"])
    assert rule.test["data"] == "later times" and "empty" in rule.test["scores"]["baselines"]
    further = learn_rules(
        known_rules.bubble_foam(seed=4), prior=tmp_path / "rule.json", generations=1, epochs=1
    )
    assert len(further.history) == 3 and further.history[-1]["best_mae"] < further.history[-1]["empty_mae"]


def test_a_forecast_table_holds_the_grids_perimeters(foam, epoch):
    rule = learn_rules(foam, **SMALL)
    table = without_units(forecast(rule, foam, seen_until="6min"))
    assert epoch[0].grid.perimeters(table) == pytest.approx(rule.model.perimeters(epoch[0], rule.settings))
    with pytest.raises(InputError, match="must see 6 min of the foam, and has 4 min"):
        forecast(rule, foam, seen_until="4min")


def test_zero_growth_from_the_local_index_is_no_change(foam):
    table, settings = without_units(read_bubbles(foam)), dataclasses.replace(SETTINGS, start_from="local")
    later = eulerian.GridModel(4 * [[0.0, 1.0, 0.0, 1.0]], [1.0, 1.0]).forecast(table, 1800.0, settings)
    pd.testing.assert_series_equal(later["area"], table.query("frame == 20")["area"].reset_index(drop=True))


def test_the_short_rule_is_linear_in_time(foam):
    rule = learn_rules(foam, **SMALL | {"preset": "paper-short"})
    assert rule.model.time_link == [] and "Δt V" in rule.formula
    assert rule.history[0]["target_time_s"] == 16 * 60 + 300

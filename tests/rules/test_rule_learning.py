import dataclasses

import numpy as np
import pandas as pd
import pytest

from benchmarks import known_rules
from bubbletool import InputError, learn_rules
from bubbletool.api.forecast import forecast
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.rules.examples import examples
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.lagrangian.terms import GrowthTerm, with_parameters

QUICK = {"organisms": 20, "generations": 3, "max_terms": 2}


def quantities(rule):
    return [term.quantity for term in rule.model.formulas[0].terms]


def test_a_known_rule_is_recovered(rule):
    assert quantities(rule) == ["sides", "rim"]
    assert known_rules.bubble_curve_error(rule) < 0.05
    rim = rule.model.formulas[0].terms[1]
    assert rim.rate * rim.shape[0] / rim.scale == pytest.approx(-known_rules.RIM_LOSS, rel=0.05)


def test_the_report_is_on_held_out_bubbles_beside_the_baselines(rule):
    scores = rule.test["scores"]
    assert rule.test["data"] == "29 held-out bubbles"
    errors = [scores["baselines"][name]["mae"]["area"] for name in ("von_neumann", "no_change")]
    assert 3 * scores["mae"]["area"] < errors[0] < errors[1]
    assert "mm²/min" in rule.formula and "(n − 6)" in rule.formula
    assert rule.latex.count("{") == rule.latex.count("}") and r"\frac{dA}{dt}" in rule.latex


def test_held_out_bubbles_do_not_steer_the_fit(foam):
    """Changing what becomes of them changes the scores and not the rule."""
    settings = {**QUICK, "starts": 1, "memory": "2min"}
    before = learn_rules(foam, **settings)
    order = np.random.default_rng(0).permutation(144)
    held_out = foam["track"].isin(np.flatnonzero(order < 0.2 * 144) + 1) & (foam["time_s"] > 1500)
    after = learn_rules(foam.assign(area_mm2=foam["area_mm2"] * np.where(held_out, 1.01, 1.0)), **settings)
    assert after.model.formulas[0].terms == before.model.formulas[0].terms
    assert after.test["scores"]["mae"] != before.test["scores"]["mae"]


def test_intervals_hold_their_share_on_another_foam(rule):
    other = read_bubbles(known_rules.bubble_foam(across=20, seed=5))
    for horizon in ("30min", "10min"):
        scores = score_bubbles(forecast(rule, other, seen_until="8min", horizon=horizon), other)
        assert 0.8 < scores["coverage"] < 0.98


def test_tracking_errors_and_cut_bubbles_do_not_steer_the_rule(foam):
    late = foam["time_s"] > 1200
    swapped = foam["track"].where(~(late & (foam["track"] <= 8)), 9 - foam["track"])
    cut = foam["track"] % 5 == 0
    spoilt = foam.assign(track=swapped, border=cut, area_mm2=foam["area_mm2"] * np.where(cut & late, 3, 1))
    assert known_rules.bubble_curve_error(learn_rules(spoilt, **QUICK)) < 0.05


def test_a_lost_track_is_not_a_vanished_bubble(foam):
    table = without_units(read_bubbles(foam))
    largest = table.loc[table["area"].idxmax(), "track"]
    cases = examples(table[(table["track"] != largest) | (table["time"] < 600)], [480.0], 1800.0)
    assert largest not in set(cases["track"])
    assert (cases["later_area"] == 0).any()


def test_the_same_seed_gives_the_same_rule(foam):
    first, second, other = (learn_rules(foam, seed=seed, **QUICK) for seed in (1, 1, 2))
    assert first == second
    assert first.model != other.model


def test_several_experiments_and_another_raft(foam):
    others = [known_rules.bubble_foam(across=6, seed=seed) for seed in (3, 6)]
    rule = learn_rules([foam, others[0]], test=others[1], **QUICK)
    assert rule.test["data"] == "another raft" and len(rule.fitted) == 2
    assert known_rules.bubble_curve_error(rule) < 0.05


def test_a_saved_rule_goes_on_learning_without_forgetting(rule, tmp_path):
    rule.save(tmp_path / "rule.json")
    faster = known_rules.bubble_foam(seed=7)
    start = faster.groupby("track")["area_mm2"].transform("first")
    faster["area_mm2"] = (start + 1.02 * (faster["area_mm2"] - start)).clip(lower=1e-4)
    updated = learn_rules(faster, prior=tmp_path / "rule.json")
    assert quantities(updated) == quantities(rule)
    assert updated.history[:-1] == rule.history
    gains = [
        forecast(each, faster, seen_until=240).query("seen_sides == 9")["area_mm2"].mean()
        for each in (rule, updated)
    ]
    assert 0 < gains[1] - gains[0] < 0.02 * 30 * known_rules.growth_by_sides(np.array(9.0))
    assert np.trace(updated.model.formulas[0].precision) > np.trace(rule.model.formulas[0].precision)


def test_a_drying_raft_gets_a_rule_that_shows_its_wetness(raft_rule):
    assert any(term.wetness for term in raft_rule.model.formulas[0].terms)
    assert "wetness" in raft_rule.formula and len(quantities(raft_rule)) <= 6
    scores = raft_rule.test["scores"]
    assert scores["mae"]["area"] < scores["baselines"]["von_neumann"]["mae"]["area"]
    assert "wet_law" in scores["baselines"]


def test_a_rule_that_needs_optional_columns_has_a_second_formula(raft):
    plain = [
        "sides",
        "expected_sides",
        "liquid_fraction",
        "recent_growth",
        "index",
        "relative_size",
        "side_contrast",
    ]
    rule = learn_rules(raft, horizon="15min", starts=4, without=plain, **QUICK)
    assert len(rule.model.formulas) == 2
    bare = forecast(rule, raft.drop(columns=["circularity", "border_radius_mm"]), seen_until="5min")
    assert np.isfinite(bare["area_mm2"]).all() and "wet_law_area_mm2" not in bare


def test_the_shared_rafts_meet_the_target(shared):
    rule = learn_rules(shared / "rafts/elongated_truth.csv")
    circular = read_bubbles(shared / "rafts/circular_truth.csv")
    forecasts = pd.concat(forecast(rule, circular, seen_until=30 * frame) for frame in range(12, 26))
    scores = score_bubbles(forecasts, circular)
    assert scores["baselines"]["no_change"]["mae"]["area"] == pytest.approx(0.0343, abs=1e-4)
    assert scores["baselines"]["von_neumann"]["mae"]["area"] == pytest.approx(0.0074, abs=1e-4)
    assert scores["mae"]["area"] <= 0.0049 and len(quantities(rule)) <= 6
    assert 0.85 < scores["coverage"] < 0.95
    assert scores["mae"]["position"] < 0.7 * scores["baselines"]["no_change"]["mae"]["position"]


def test_two_frames_of_a_foam_that_does_not_change():
    still = pd.concat(known_rules.lattice(6).assign(frame=k, time=1800.0 * k) for k in (0, 1))
    rule = learn_rules(still, length_unit="mm", **QUICK)
    assert rule.test["scores"]["mae"]["area"] == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("shape", [[0.7], [0.8, 1.5, 0.6, 0.7]])
def test_derivatives_of_a_term(shape):
    term = GrowthTerm("sides", 2.0, 0.5, shape, [-3, 3], "border_radius", [0.1, 0.2], 0.4)
    inputs = term.inputs({"sides": np.arange(-3.0, 4.0), "border_radius": np.linspace(0.05, 0.25, 7)})
    for step, derivative in zip(1e-7 * np.eye(len(term.parameters)), term.derivatives(inputs), strict=True):
        moved = with_parameters([term], term.parameters + step)[0]
        assert (moved.growth(inputs) - term.growth(inputs)) / 1e-7 == pytest.approx(derivative, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": "1h"}, "spans 40 min, and a horizon of 60 min needs at least 60 min"),
        ({"preset": "paper", "horizon": "36min"}, "needs at least 42 min"),
        ({"without": "colour"}, "--without is 'colour'"),
        ({"without": list(QUANTITIES)}, "leaves no quantity"),
        ({"output": "rule.csv"}, r"End its name with \.json"),
    ],
)
def test_wrong_calls(foam, options, message):
    with pytest.raises(InputError, match=message):
        learn_rules(foam, **options)


def test_unusable_combinations(foam, rule):
    pixels = foam.rename(columns=lambda name: name.replace("_mm", "_px"))
    other = known_rules.bubble_foam(seed=2)
    for message, table, options in [
        ("is no test", foam, {"test": foam}),
        ("is no test", other, {"test": foam, "prior": rule}),
        ("already learnt", foam, {"prior": rule}),
        ("keeps its --horizon", other, {"prior": rule, "horizon": "5min"}),
        ("in pixels", [foam, pixels], {}),
        ("in pixels", pixels, {"preset": "paper"}),
        ("learning needs 15", foam[foam["track"] < 9], {}),
        ("pixels", other, {"prior": dataclasses.replace(rule, unit="px")}),
    ]:
        with pytest.raises(InputError, match=message):
            learn_rules(table, **options)

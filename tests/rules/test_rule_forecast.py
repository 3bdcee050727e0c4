import dataclasses
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import known_rules
from bubbletool import InputError
from bubbletool.api.forecast import forecast
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.plots.rule import plot_forecast, plot_rule
from bubbletool.rules.rule import load_rule

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_nothing_after_the_time_seen_is_used(raft_rule, raft):
    later = raft["time_s"] > 300
    spoilt = raft.assign(area_mm2=raft["area_mm2"].where(~later, 9.0), x_mm=raft["x_mm"] + later)
    expected = forecast(raft_rule, raft[~later])
    pd.testing.assert_frame_equal(forecast(raft_rule, spoilt, seen_until="310s"), expected)
    assert (expected["time_s"] == 1200).all() and (expected["frame"] == 40).all()


def test_a_forecast_is_a_bubbles_table_in_which_bubbles_vanish(rule, foam, tmp_path):
    table = forecast(rule, foam, tmp_path / "forecast.csv", seen_until="10min")
    saved = read_bubbles(tmp_path / "forecast.csv")
    pd.testing.assert_frame_equal(saved[table.columns], table, check_dtype=False, rtol=1e-6)
    assert list(table)[:9] == list(read_bubbles(foam))
    gone = table[table["area_mm2"] == 0]
    assert len(gone) and (gone["perimeter_mm"] == 0).all()
    assert table["area_mm2"].between(table["area_low_mm2"], table["area_high_mm2"]).all()


def test_uneven_frames_and_another_pixel_size(rule):
    uneven = read_bubbles(known_rules.bubble_foam(seed=9, minutes=np.array([0, 0.3, 4, 4.5, 7, 19, 33, 41])))
    table = forecast(rule, uneven, seen_until="8min")
    scores = score_bubbles(table, uneven)
    assert scores["mae"]["area"] < scores["baselines"]["von_neumann"]["mae"]["area"] / 2
    pixels = uneven.rename(columns=lambda name: name.replace("_mm", "_px"))
    pixels[["x_px", "y_px", "perimeter_px"]] *= 50
    pixels["area_px2"] *= 2500
    pd.testing.assert_frame_equal(forecast(rule, pixels, seen_until="8min", pixel_size=0.02), table)
    with pytest.raises(InputError, match="is in px, and the rule is in mm. Give --pixel-size"):
        forecast(rule, pixels)
    with pytest.raises(InputError, match="the rule is in px"):
        forecast(dataclasses.replace(rule, unit="px"), uneven)


def test_a_table_of_positions_and_areas_alone(raft_rule, raft):
    table = forecast(raft_rule, raft[["time_s", "x_mm", "y_mm", "area_mm2"]], seen_until="6min")
    scores = score_bubbles(table, read_bubbles(raft))
    assert scores["mae"]["area"] < scores["baselines"]["no_change"]["mae"]["area"] / 2


def test_one_frame_is_enough_and_cut_bubbles_stay(rule, foam):
    first = foam.query("frame == 0").assign(border=lambda table: table["track"] <= 12)
    table = forecast(rule, first)
    assert np.array_equal(table["area_mm2"][:12], first["area_mm2"][:12])
    assert table["area_low_mm2"][:12].isna().all()
    assert (table["area_mm2"] != first["area_mm2"])[~first["border"] & (first["sides"] != 6)].all()


def test_wrong_calls(rule, foam, tmp_path):
    with pytest.raises(InputError, match="starts at 2 min, after --seen-until"):
        forecast(rule, foam.query("frame > 0"), seen_until=0)
    with pytest.raises(InputError, match="ends at 40 min, before --seen-until 300 min"):
        forecast(rule, foam, seen_until="5h")
    assert forecast(rule, foam, seen_until="41min")["seen_time_s"].iat[0] == 2400
    with pytest.raises(InputError, match="no times. Give the time between frames"):
        forecast(rule, foam.drop(columns="time_s"))
    for name in ("forecast.xlsx", "other_rule.json"):
        with pytest.raises(InputError, match=r"End its name with \.csv"):
            forecast(rule, foam, tmp_path / name)
    foam.to_csv(tmp_path / "foam.csv")
    with pytest.raises(InputError, match="is an input"):
        forecast(rule, tmp_path / "foam.csv", tmp_path / "foam.csv")


def test_a_rule_survives_its_file(raft_rule, tmp_path):
    raft_rule.save(tmp_path / "rule.json")
    assert load_rule(tmp_path / "rule.json") == raft_rule
    content = json.loads((tmp_path / "rule.json").read_text("utf-8"))
    assert content["formula"] == raft_rule.formula and content["latex"] == raft_rule.latex
    assert len(content["provenance"]["inputs"][0]["sha256"]) == 64


@pytest.mark.parametrize(
    ("name", "total_area"),
    [
        ("rule-v1-lagrangian.json", 30.5699),
        ("rule-v1-eulerian.json", 14.3612),
        ("rule-v2-lagrangian.json", 31.2864),
        ("rule-v3-lagrangian.json", 30.6985),
    ],
)
def test_stored_rules_keep_their_forecasts(name, total_area, foam):
    rule = load_rule(FIXTURES / name)
    assert forecast(rule, foam, seen_until="6min")["area_mm2"].sum() == pytest.approx(total_area, rel=1e-4)
    assert len(plot_rule(rule).subfigs) == 3


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: content.update(format_version=4), "Upgrade bubbletool"),
        (lambda content: content.pop("format"), "not a whole rule file"),
        (lambda content: content.pop("laws"), "damaged: .* `laws`"),
        (lambda content: content["model"]["formulas"][0]["terms"][0].update(rate="2"), "got `str`"),
        (lambda content: content["model"]["formulas"][0]["terms"][0].update(scale=0), "is incomplete"),
        (lambda content: content["model"].update(rate_constant=float("nan")), "not a whole rule file"),
        (lambda content: content["model"].update(formulas=[]), "incomplete"),
        (lambda content: content.update(example=[]), "example"),
        (lambda content: content.update(unit="km"), "unit"),
        (
            lambda content: content["model"]["formulas"][0]["terms"][0].update(quantity="age"),
            "no quantity 'age'",
        ),
    ],
)
def test_damaged_rule_files(spoil, message, tmp_path):
    content = json.loads((FIXTURES / "rule-v1-lagrangian.json").read_bytes())
    spoil(content)
    (tmp_path / "rule.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_rule(tmp_path / "rule.json")


def test_the_figures_show_each_term_and_the_local_ssim(rule, foam):
    links = plot_rule(rule).subfigs[0].axes
    assert [axes.get_title() for axes in links if axes.axison] == ["sides", "rim"]
    x, y = links[0].lines[0].get_data()
    assert y == pytest.approx(known_rules.growth_by_sides(x + 6), abs=3e-4)
    table, truth = forecast(rule, foam, seen_until="6min"), read_bubbles(foam)
    titles = [axes.get_title() for axes in plot_forecast(table, truth).axes]
    assert f"Local SSIM, mean {score_bubbles(table, truth)['ssim']['perimeter']:.3f}" in titles


def test_a_rule_of_format_version_1_keeps_its_films_when_saved_again(tmp_path):
    rule = load_rule(FIXTURES / "rule-v1-lagrangian.json")
    rule.save(tmp_path / "rule.json")
    assert load_rule(tmp_path / "rule.json") == rule
    assert dataclasses.astuple(rule.model.mechanics) == (0.15, 3.3, False)

import numpy as np
import pandas as pd
import pytest

from bubbletool import InputError, learn_rules, read_bubbles
from bubbletool.api.forecast import forecast
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.growth import rate_constant
from bubbletool.metrics.bubbles import score_bubbles

QUICK = {"organisms": 20, "generations": 2, "max_terms": 1, "starts": 2}


def broken(table, share):
    """At each frame, that share of the tracks gets a new number."""
    breaks = pd.Series(np.random.default_rng(0).random(len(table)) < share).groupby(table["track"]).cumsum()
    return table.assign(track=table["track"] + 1000 * breaks)


def test_lost_tracks_leave_the_score_as_it_was(rule, foam):
    later = forecast(rule, foam, seen_until="6min")
    renumbered = foam.assign(track=foam["track"] + 1000 * ((foam["track"] % 10 == 0) & (foam["frame"] > 9)))
    whole, spoilt = (score_bubbles(later, read_bubbles(each)) for each in (foam, renumbered))
    assert spoilt["mae"]["area"] == pytest.approx(whole["mae"]["area"], rel=0.1)
    assert spoilt["vanished"] <= whole["vanished"] + 1 and spoilt["bubbles"] < whole["bubbles"]


def test_the_report_has_the_figures_rate_constant(rule, foam):
    law, estimate = rule.laws["von_neumann"], rate_constant(without_units(read_bubbles(foam)))
    assert (law.rate_constant, law.low) == (60 * estimate.value, 60 * estimate.low)


def test_a_table_too_broken_to_learn_from_is_refused_with_the_count(foam):
    with pytest.raises(InputError, match=r"has \d{3} lost tracks: at each frame, [12]\d%"):
        learn_rules(broken(foam, 0.2), horizon="4min")
    long = pd.concat(foam.assign(time_s=foam["time_s"] + 60 * k, frame=2 * foam["frame"] + k) for k in (0, 1))
    long = broken(long.sort_values("frame", ignore_index=True), 0.08)
    with pytest.raises(InputError, match="are lost within 30 min. Shorten --horizon"):
        learn_rules(long)
    assert learn_rules(long, horizon="4min", **QUICK).test


def test_two_experiments_in_one_table_are_refused(foam):
    other = foam.assign(track=foam["track"] + 1000, x_mm=foam["x_mm"] + 0.27, y_mm=foam["y_mm"] + 0.2)
    with pytest.raises(InputError, match="not one layer"):
        learn_rules(pd.concat([foam, other]))


def test_frames_that_extract_doubts_are_left_out(foam):
    doubted = foam["frame"].isin([3, 18])
    spoilt = foam.assign(area_mm2=foam["area_mm2"] * (1 + doubted), verdict=np.where(doubted, "jump", "ok"))
    assert learn_rules(spoilt, **QUICK).model == learn_rules(foam[~doubted], **QUICK).model


def test_a_table_that_extract_failed_on_is_refused_until_the_user_vouches_for_it(foam):
    failed = foam.assign(verdict="lost tracks")
    with pytest.raises(InputError, match="failed its verdict. Lost tracks.*--despite-verdict"):
        learn_rules(failed)
    assert learn_rules(failed, despite_verdict=True, **QUICK).model == learn_rules(foam, **QUICK).model


def test_learning_asks_for_times(foam):
    with pytest.raises(InputError, match="--interval"):
        learn_rules(foam.drop(columns="time_s"))
    timed = learn_rules(foam.drop(columns="time_s"), interval="2min", **QUICK)
    assert timed.model == learn_rules(foam, **QUICK).model

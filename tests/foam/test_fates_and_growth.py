import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bubbletool import InputError, read_bubbles
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.fates import Fate, fates
from bubbletool.foam.table.growth import rate_constant
from bubbletool.foam.table.timeline import foam_at

BARE = ["time_s", "x_mm", "y_mm", "area_mm2"]


@pytest.fixture(scope="module")
def raft():
    return pd.read_csv(Path(__file__).parents[2] / "data-samples/raft/truth.csv").query("frame % 3 == 0")


def constant(table):
    return rate_constant(without_units(read_bubbles(table)))


def lawful(seed, breaks=0.0):
    """300 bubbles with K₀ = 2, and noise. A track that breaks goes on under a new number."""
    random = np.random.default_rng(seed)
    foam = pd.DataFrame({"time": np.repeat(np.arange(20.0), 300), "track": np.tile(np.arange(300), 20)})
    foam["sides"] = random.integers(4, 9, 300)[foam["track"]]
    foam["area"] = 200 + 2 * (foam["sides"] - 6) * foam["time"] + random.normal(0, 3, len(foam))
    foam["track"] += 300 * pd.Series(random.random(len(foam)) < breaks).groupby(foam["track"]).cumsum()
    return foam


def test_each_fate():
    foam = pd.read_csv(
        io.StringIO(
            "frame,track,area,border\n0,1,10,False\n0,2,2,False\n0,3,10,False\n0,4,10,True\n0,5,10,False\n"
            "1,1,10.5,False\n1,2,1,False\n1,3,9.5,False\n1,4,9,True\n1,6,0.1,False\n2,1,11,False\n2,5,10,False"
        )
    )
    ends = {track: Fate(fate) for track, fate in zip(foam["track"], fates(foam), strict=True) if fate}
    assert ends == {2: Fate.VANISHED, 3: Fate.LOST, 4: Fate.LEFT, 6: Fate.LOST}
    timed = foam.assign(time=foam["frame"], x=0, y=0, perimeter=1)
    assert not foam_at(timed, 1.0)["lost"].any()
    assert foam_at(timed, 2.0).query("lost").index.tolist() == [3, 4, 6]


@pytest.mark.parametrize("step", [1, 8])
def test_the_bubbles_of_a_true_table_vanish_however_far_apart_its_frames(raft, step):
    counts = np.bincount(fates(without_units(raft[raft["frame"] % (3 * step) == 0])), minlength=4)
    assert counts[Fate.VANISHED] > 10 and counts[Fate.LOST] <= 0.1 * counts[Fate.VANISHED]


@settings(max_examples=8)
@given(st.integers(0, 1000), st.floats(0, 0.4))
def test_the_interval_holds_the_truth_when_tracks_break(seed, breaks):
    found = rate_constant(lawful(seed, breaks))
    assert abs(found.value - 2) < found.high - found.low < 0.3


def test_frames_in_which_two_bubbles_are_taken_for_one_do_not_steer_it():
    foam = lawful(0)
    merged = np.random.default_rng(1).random(len(foam)) < 0.1
    foam = foam.assign(area=foam["area"] + 200 * merged, sides=foam["sides"] + 2 * merged)
    assert rate_constant(foam).value == pytest.approx(2, rel=0.1)


def test_it_needs_times_and_bubbles_that_are_not_hexagons():
    assert rate_constant(lawful(0).assign(sides=6)) is None and rate_constant(lawful(0)[:300]) is None
    with pytest.raises(InputError, match="--interval"):
        rate_constant(lawful(0).rename(columns={"time": "frame"}))


def test_the_cut_edge_of_a_view_is_no_rim(raft):
    inside = raft["x_mm"].between(*raft["x_mm"].quantile([0.15, 0.85])) & raft["y_mm"].between(
        *raft["y_mm"].quantile([0.1, 0.9])
    )
    view = read_bubbles(raft.loc[inside, BARE])
    assert view["rim"].mean() < 0.05 and 0.2 < view["border"].mean() < 0.7
    assert constant(view).value == pytest.approx(constant(raft).value, rel=0.1)
    assert "border" not in read_bubbles(raft[BARE])


@pytest.mark.parametrize("digits", [9, 3])
def test_repeated_rows_count_once(raft, digits):
    bare = raft.loc[raft["frame"] < 30, BARE]
    again = read_bubbles(pd.concat([bare, bare.round(digits), bare[::2]]))
    pd.testing.assert_frame_equal(again, read_bubbles(bare))

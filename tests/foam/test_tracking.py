import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.foam.tracking.linking import follow, link


def packed(side, seed=0):
    random = np.random.default_rng(seed)
    x, y = np.indices((side, side)).reshape(2, -1) * 20 + random.uniform(-3, 3, (2, side**2))
    return pd.DataFrame({"x": x, "y": y, "area": random.uniform(100, 400, side**2), "true": range(side**2)})


def series(*frames):
    shuffled = [
        frame.sample(frac=1, random_state=number).assign(frame=number) for number, frame in enumerate(frames)
    ]
    return pd.concat(shuffled, ignore_index=True)


def assert_true_tracks(table):
    linked = link(table)
    assert linked["track"].nunique() == linked["true"].nunique() == len(linked.groupby(["track", "true"]))


@given(st.floats(-70, 70), st.floats(-70, 70))
def test_a_drift_of_several_bubbles_is_followed(right, down):
    first = packed(12)
    assert_true_tracks(series(first, first.assign(x=first["x"] + right, y=first["y"] + down)))


def test_ten_thousand_bubbles_through_shear_and_growth():
    first = packed(100)
    growth = np.random.default_rng(1).uniform(0.9, 1.1, len(first))
    second = first.assign(x=first["x"] + 0.03 * first["y"], area=first["area"] * growth)
    assert_true_tracks(series(first, second))


def test_a_bubble_keeps_its_track_while_unseen_for_as_long_as_the_memory():
    whole = packed(6)
    table = series(whole, whole.drop(14), whole.drop(14), whole)
    assert_true_tracks(table)
    assert link(table, memory=1)["track"].nunique() == len(whole) + 1


@pytest.mark.parametrize("share", [0.5, 0.15])
def test_the_larger_of_two_merging_bubbles_goes_on_and_a_missed_film_is_no_rupture(share):
    apart = packed(6)
    apart.loc[[14, 15], "area"] = 601 * (1 - share), 600 * share
    merged, pair = apart.drop(15), apart.loc[[14, 15]]
    merged.loc[14, ["x", "y"]] = np.average(pair[["x", "y"]], axis=0, weights=pair["area"])
    merged.loc[14, "area"] = 600
    table = series(apart, merged)
    assert_true_tracks(table)
    tracks = follow(table)
    of = dict(zip(table["true"], tracks.track, strict=True))
    assert tracks.merged_into == {of[15]: of[14]}
    assert follow(series(apart, merged, apart)).merged_into == {}


def test_one_bubble_and_none():
    assert link(series(packed(1), packed(1)))["track"].tolist() == [1, 1]
    assert link(series(packed(1)).iloc[:0]).empty


@given(st.floats(-9, 9), st.floats(-9, 9))
def test_bubbles_are_followed_across_periodic_ends(right, down):
    first = packed(6)
    table = series(
        *(first.assign(x=(first["x"] + right * n) % 120 - 50, y=first["y"] + down * n) for n in range(6))
    )
    tracks = follow(table, memory=0, period=(120, 0))
    assert tracks.track.max() == 36 == len(table.groupby([tracks.track, "true"]))


def test_bubbles_that_speed_up_each_in_its_own_way_are_followed():
    speeds = np.array([1.0, -1.0, 0.3, -0.6, 0.8])
    first = pd.DataFrame({"x": np.arange(5) * 40.0, "area": 300.0, "true": range(5)})
    assert_true_tracks(series(*(first.assign(y=speeds * 4 * n**2) for n in range(8))))

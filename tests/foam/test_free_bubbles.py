"""Tracks, events and the verdict for bubbles that move each in its own way."""

import logging

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.drawn_tracks import bubbly_flow, idf1, true_ids
from bubbletool.foam.measures.measure import Measured
from bubbletool.foam.table.columns import table_verdict
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.foam.tabulate import tabulate
from bubbletool.foam.tracking.linking import follow
from bubbletool.geometry.outlines import Outlines

TRIANGLE = np.eye(3, 2)


def path(true, frames, x, y, radius=10.0):
    """One bubble's sightings."""
    return pd.DataFrame({"true": true, "frame": frames, "x": x, "y": y, "area": np.pi * radius**2})


def extracted(*paths, frames=None, noise=0.05, **options):
    rows = pd.concat(paths, ignore_index=True)
    rows[["x", "y"]] += np.random.default_rng(0).normal(0, noise, (len(rows), 2))
    rows = rows.assign(cell_area=rows["area"], sides=1, rim=True, border=rows.get("border", False), label=1)
    rows["border"] = rows["border"].eq(True)
    numbers, measured = range(frames or rows["frame"].max() + 1), []
    for number in numbers:
        own = rows[rows["frame"] == number].drop(columns="frame")
        columns = {name: own[name].to_numpy() for name in own}
        measured.append(Measured(columns, np.empty((0, 2), int), Outlines.of([TRIANGLE] * len(own))))
    return tabulate(numbers, np.array(numbers, float), measured, **options)


def has_true_tracks(tables):
    rows = tables.bubbles
    return rows["track"].nunique() == rows["true"].nunique() == rows.groupby(["track", "true"]).ngroups


def events(tables):
    return tables.events["event"].tolist()


def train(step, spread, count=20, spacing=100.0):
    """Drops in a row, whose sizes and gaps vary by the share `spread`."""
    random, frames, paths = np.random.default_rng(1), np.arange(count), []
    for drop in range(-45, 45):
        x = spacing * (drop + random.normal(0, spread)) + step * frames
        radius = 20 * (1 + random.normal(0, spread) + random.normal(0, 0.001, count))
        paths.append(path(drop, frames, x, 50.0, radius)[(x > 20) & (x < 620)])
    return pd.concat(paths)


def risers(count=20):
    frames = np.arange(count)
    return [path(n, frames, 60.0 * n, 500 - (6 + n) * frames, 8.0 + n) for n in range(5)]


@pytest.mark.parametrize("memory", [None, 2, 100])
def test_three_bubbles_in_turn_from_a_nozzle_are_three_tracks(memory):
    ages = np.arange(12)
    tables = extracted(*(path(n, 22 * n + ages, 50.0, 300 - 25.0 * ages) for n in range(3)), memory=memory)
    assert has_true_tracks(tables) and tables.bubble_count == 3
    assert tables.verdict.sound and not events(tables)


def test_a_drop_that_has_gone_is_not_linked_to_a_speck_far_away():
    ages = np.arange(10)
    tables = extracted(path(1, ages, 200.0, 20.0 * ages), path(2, 19 + ages, 320.0, 180.0, 3.0))
    assert has_true_tracks(tables)


@given(st.floats(-160, 160).filter(lambda step: abs(step) > 3))
@settings(max_examples=4, deadline=None)
def test_the_sizes_of_a_train_tell_its_step(step):
    tables = extracted(train(step, 0.02))
    assert tables.bubbles["vx_px_s"].median() == pytest.approx(step, abs=0.2) and tables.verdict.sound


def test_a_train_of_equal_drops_fails_until_its_step_is_given():
    equal = train(60, 0.0)
    tables = extracted(equal)
    assert tables.verdict.unusable and table_verdict(tables.bubbles).unusable
    assert "40 pixels left" in str(tables.verdict) and "--direction or --max-step" in str(tables.verdict)
    told = extracted(equal, direction="right")
    assert has_true_tracks(told) and told.verdict.sound
    assert extracted(train(40, 0.0), max_step=50).verdict.sound
    slow = extracted(train(10, 0.0))
    assert has_true_tracks(slow) and slow.verdict.sound


def test_a_bubble_is_found_again_after_another_has_hidden_it_and_nothing_happens():
    frames = np.arange(40)
    large, small = path(1, frames, 50.0, 400 - 8.0 * frames, 20.0), path(2, frames, 52.0, 320 - 4.0 * frames)
    behind = (large["y"] - small["y"]).abs() < 18
    large.loc[behind & ((large["y"] - small["y"]).abs() > 10), "area"] *= 1.15  # outlined as one
    tables = extracted(large, small[~behind])
    assert has_true_tracks(tables) and not events(tables)


def test_bubbles_that_keep_each_others_gas_have_merged_and_backwards_it_is_a_break_up():
    early, late = np.arange(12), np.arange(12, 24)
    volume_radius = np.cbrt(15.0**3 + 12.0**3)
    paths = pd.concat(
        [
            path(1, early, 50.0, 400 - 8.0 * early, 15.0),
            path(2, early, 98 - 2.0 * early, 400 - 8.0 * early, 12.0),
            path(1, late, 59.0, 400 - 8.0 * late, volume_radius),
        ]
    )
    merged = extracted(paths)
    assert has_true_tracks(merged) and merged.events[["frame", "event"]].to_numpy().tolist() == [
        [12, "rupture"]
    ]
    broken = extracted(paths.assign(frame=23 - paths["frame"]))
    assert broken.events[["frame", "event"]].to_numpy().tolist() == [[12, "breakup"]]


def test_what_stands_while_others_pass_is_still_unless_it_grows():
    frames = np.arange(20)
    stuck, growing = path(8, frames, 30.0, 400.0, 6.0), path(9, frames, 150.0, 420.0, 6 + 0.1 * frames)
    tables = extracted(*risers(), stuck, growing)
    assert set(tables.bubbles["true"][tables.bubbles["still"]]) == {8} and tables.bubble_count == 6
    assert not extracted(stuck, growing).bubbles["still"].any()


@pytest.mark.parametrize("seen_to_rise", [False, True])
def test_a_bubble_departs_from_where_it_grew(seen_to_rise):
    ages, paths = np.arange(12), []
    for cycle in range(3):
        radius = 6 * np.sqrt(ages + 1.0)
        paths.append(path(cycle, 17 * cycle + ages, 50.0, 300 - radius * seen_to_rise, radius))
        if seen_to_rise:
            paths.append(path(cycle, 17 * cycle + 12 + ages, 50.0, 279 - 14.0 * (ages + 1), radius[-1]))
    tables = extracted(*paths, frames=60)
    assert has_true_tracks(tables) and tables.verdict.sound
    assert tables.events[["frame", "event"]].to_numpy().tolist() == [
        [12 + 17 * n, "depart"] for n in range(3)
    ]


def test_a_site_that_is_refilled_at_once_has_a_track_for_each_bubble():
    ages = np.arange(5)
    tables = extracted(*(path(n, 5 * n + ages, 50.0, 50.0, 9 * np.sqrt(ages + 0.5)) for n in range(6)))
    assert has_true_tracks(tables) and events(tables) == ["depart"] * 5


def test_a_train_is_followed_past_more_specks_of_dirt_than_drops():
    specks = [path(100 + n, np.arange(20), 50.0 * n, 10.0, 2.5) for n in range(12)]
    tables = extracted(train(60, 0.02), *specks)
    assert has_true_tracks(tables) and tables.verdict.sound
    assert set(tables.bubbles["true"][tables.bubbles["still"]]) == set(range(100, 112))


def test_a_frame_in_which_only_a_stuck_bubble_is_left_is_no_copy():
    stuck = path(9, np.arange(23), 30.0, 400.0, 6.0)
    assert extracted(*risers()[:3], stuck, noise=0).verdict.sound


def test_the_copies_in_a_padded_film_are_doubted_and_the_speeds_are_right():
    shown = pd.DataFrame({"frame": np.arange(36) * 25 // 30, "padded": np.arange(36)})
    padded = pd.concat(risers(30)).merge(shown).drop(columns="frame").rename(columns={"padded": "frame"})
    tables = extracted(padded)
    assert has_true_tracks(tables) and tables.verdict.doubted_frames == [1, 7, 13, 19, 25, 31]
    speeds = tables.bubbles.query("true == 0")["vy_px_s"].dropna()
    assert speeds.to_numpy() == pytest.approx(-6 * 25 / 30, rel=0.03)


@pytest.mark.parametrize("count", [1, 5])
def test_a_dropped_frame_puts_the_steps_out_of_line(count):
    rows = pd.concat(risers()[-count:]).query("frame != 9")
    tables = extracted(rows.assign(frame=rows["frame"] - (rows["frame"] > 9)))
    assert has_true_tracks(tables)
    assert tables.frames.query("verdict != 'ok'")[["frame", "verdict"]].to_numpy().tolist() == [
        [9, "steps out of line"]
    ]


def test_a_bubble_that_bounces_keeps_its_track_and_is_not_doubted():
    frames = np.arange(30)
    tables = extracted(path(1, frames, 50.0, 10 + 8.0 * np.abs(frames - 14.3)))
    assert has_true_tracks(tables) and tables.verdict.sound


@pytest.mark.parametrize("flow", [{"speed": 25, "in_view": 30}, {"zigzag": 15, "shake": 2}])
def test_a_bubbly_flow_is_linked_nearly_as_well_as_it_can_be(flow):
    found, truth = bubbly_flow(frames=25, **flow)
    whole = found.assign(track=follow(found).track).query("not border")
    ids = true_ids(whole, truth)
    assert idf1(whole["track"], ids, len(truth)) > 0.96 * idf1(ids, ids, len(truth))


def test_tables_joined_by_hand_are_noticed_and_linked_across_the_seam(caplog):
    rows = pd.concat(risers())
    track = np.where(rows["frame"] < 10, rows["true"], (rows["true"] + 2) % 5) + 1
    with caplog.at_level(logging.WARNING):
        read_bubbles(rows.assign(track=rows["true"] + 1))
        assert not caplog.text
        table = read_bubbles(rows.assign(track=track))
    assert "at frame 10" in caplog.text and "joined by hand" in caplog.text
    assert table.groupby("track")["x_px"].nunique().tolist() == [1] * 5

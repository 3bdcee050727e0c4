import json

import cv2
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubbletool
from bubbletool.geometry.outlines import Outlines
from bubbletool.simulate.raft.coarsening import Raft, film_height
from bubbletool.simulate.raft.settings import RaftSettings

K0 = RaftSettings.rate
TINY = ("--bubbles", 12, "--frames", 3, "--pixel-size", 0.02)


def with_rates(table):
    """The rows whose bubble keeps its sides until the next frame, with dA/dt over that time."""
    ahead = table.groupby("track")[["time_s", "area_mm2", "sides"]].shift(-1)
    rate = (ahead["area_mm2"] - table["area_mm2"]) / (ahead["time_s"] - table["time_s"])
    return table.assign(rate=rate)[ahead["sides"] == table["sides"]]


def fit(law, rate):
    """The constant of rate = constant * law in units of K0, and the share of the variance explained."""
    constant = law @ rate / (law @ law)
    return constant / K0, 1 - np.sum((rate - constant * law) ** 2) / (rate @ rate)


@pytest.fixture(scope="module")
def drying():
    return bubbletool.simulate_raft(bubbles=50, frames=60, interval="40s")


def test_the_dry_limit_is_von_neumanns_law():
    constants = []
    for radius in (0.02, 0.01):
        table = bubbletool.simulate_raft(
            bubbles=19, shape="circular", frames=5, wet_radius=radius, dry_radius=radius, gap=10
        )
        rows = with_rates(table)
        constant, explained = fit(rows["sides"] - 6.0, rows["rate"])
        assert explained > 0.99
        assert rows.loc[rows["sides"] == 6, "rate"].abs().max() < 10 * radius * K0
        constants.append(constant)
    assert constants[0] < constants[1] == pytest.approx(1, abs=0.07)
    assert 2 * constants[1] - constants[0] == pytest.approx(1, abs=0.03)  # extrapolated to no borders


def test_wetness_changes_the_law_as_in_equation_6(drying):
    rows = with_rates(drying)
    sides, radius = rows["sides"], rows["border_radius_mm"]
    wet, dry = rows["frame"] < 10, rows["frame"] >= 50
    assert fit(sides[dry] - 6.0, rows["rate"][dry])[0] > 2.5 * fit(sides[wet] - 6.0, rows["rate"][wet])[0]
    shape = 6 * sides * rows["circularity"] * radius / np.sqrt(3 * np.pi * rows["area_mm2"])
    constant, explained = fit(film_height(radius, RaftSettings()) * (sides - 6 + shape), rows["rate"])
    assert constant == pytest.approx(1, abs=0.08)
    assert explained > 0.95


def test_borders_follow_the_drying_curve(drying):
    radius = drying.groupby("time_s")["border_radius_mm"].median()
    np.testing.assert_allclose(radius, [RaftSettings().border_radius(t) for t in radius.index], rtol=0.1)


def test_gas_only_leaves_and_bubbles_never_return(drying):
    assert (drying.groupby("frame")["area_mm2"].sum().diff().dropna() < 0).all()
    frames = drying.groupby("track")["frame"]
    assert (frames.size() == frames.max() + 1).all()
    assert (frames.max() < 59).any()


def test_neighbours_are_mutual_and_obey_euler(drying):
    for _, rows in drying[drying["frame"] % 10 == 0].groupby("frame"):
        pairs = {(row.track, int(n)) for row in rows.itertuples() for n in row.neighbours.split()}
        assert pairs == {pair[::-1] for pair in pairs}
        assert rows["sides"].sum() == len(pairs) + rows["rim"].sum()
        # Every face, the air too, counts; a fourfold border may hide a side.
        assert 0 <= 6 * (len(rows) + 1) - 12 - rows["sides"].sum() - rows["rim"].sum() <= 6


def test_outlines_hold_the_stated_areas_and_no_gas_moves_without_a_rate():
    raft = Raft(RaftSettings(bubbles=15, rate=0))
    start = raft.area.copy()
    raft.advance(600)
    np.testing.assert_array_equal(raft.area, start)
    np.testing.assert_allclose(raft.rings.moments()[0][1:], start[1:], rtol=1e-3)
    assert start[1:].mean() == pytest.approx(np.pi * 0.25**2)


def test_a_raft_that_empties_ends_early(caplog):
    table = bubbletool.simulate_raft(bubbles=7, frames=40, interval="5min", dry_radius=0.05)
    assert 3 < table["frame"].max() < 39
    assert np.isfinite(table.select_dtypes("number")).all(axis=None)
    assert "last bubble" in caplog.text


def test_shapes_and_seeds():
    first, again, other, round_ = (
        bubbletool.simulate_raft(bubbles=60, frames=1, **options)
        for options in ({}, {}, {"seed": 1}, {"shape": "circular"})
    )
    pd.testing.assert_frame_equal(first, again)
    assert not np.allclose(first["area_mm2"], other["area_mm2"])
    assert first["x_mm"].std() > 2 * first["y_mm"].std()
    assert round_["x_mm"].std() == pytest.approx(round_["y_mm"].std(), rel=0.2)


def test_frames_labels_and_table_agree(cli, tmp_path):
    folder = tmp_path / "râft"
    assert "truth.csv" in cli("simulate", "raft", "-o", folder, *TINY, "--labels").out
    assert json.loads((folder / "settings.json").read_text())["settings"]["bubbles"] == 12
    rows = bubbletool.read_bubbles(folder / "truth.csv").query("frame == 2")
    frame, labels = (
        cv2.imdecode(np.fromfile(folder / name / "frame_0002.png", np.uint8), cv2.IMREAD_UNCHANGED)
        for name in ("frames", "labels")
    )
    assert labels.dtype == np.uint16 and labels.shape == frame.shape
    for row in rows.itertuples():
        y, x = (np.array(np.nonzero(labels == row.track)) + 0.5) * 0.02
        assert len(x) * 0.02**2 == pytest.approx(row.area_mm2, abs=0.2 * 0.02 * row.perimeter_mm)
        assert (x.mean(), y.mean()) == pytest.approx((row.x_mm, row.y_mm), abs=0.006)
        assert frame[int(row.y_mm / 0.02), int(row.x_mm / 0.02)] > 170
    assert np.median(frame[:, 1:][labels[:, 1:] != labels[:, :-1]]) < 130


def test_a_second_run_replaces_the_first(cli, tmp_path):
    cli("simulate", "raft", "-o", tmp_path / "raft", *TINY, "--labels")
    cli("simulate", "raft", "-o", tmp_path / "raft", *TINY, "--frames", 2, "--image-format", "jpg")
    assert sorted(path.name for path in (tmp_path / "raft").glob("*/*")) == [
        "frame_0000.jpg",
        "frame_0001.jpg",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--wet-radius", 0.2], "--wet-radius is 0.2 mm"),
        (["--dry-radius", 0.001], "--dry-radius is 0.001 mm"),
        (["--wet-radius", 0.02], "above --wet-radius"),
        (["--gap", 0.001], "--gap"),
        (["--pixel-size", 1e-4], "megapixels"),
        (["--bubbles", 10_000, "--frames", 1000], "--bubbles times --frames"),
    ],
)
def test_impossible_settings_are_refused(cli, tmp_path, arguments, cause):
    assert cause in cli("simulate", "raft", "-o", tmp_path / "raft", *arguments, status=2).err
    assert not (tmp_path / "raft").exists()


@given(st.integers(24, 60), st.integers(24, 90), st.floats(0.1, 10))
def test_a_resampled_circle_stays_a_circle(before, after, radius):
    turn = np.arange(before) * 2 * np.pi / before
    rings = Outlines(radius * np.column_stack([np.cos(turn), np.sin(turn)]), np.array([before]))
    points = rings.resampled(after, curved=True)
    assert len(points) == after
    np.testing.assert_allclose(np.hypot(*points.T), radius, rtol=1e-3)

"""`measure` on films whose volumes, counts and departures are known."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import known_films
from bubbletool import InputError
from bubbletool.api.measure import measure
from bubbletool.foam.table.columns import with_empty_frames

WATER = {"fluids": "water-air", "gravity": 9.81}


def values(*arguments, **options):
    return {name: found.value for name, found in measure(*arguments, **options).values.items()}


def one_bubble(step, major=4.0, minor=2.0, angle=0.0, frames=6, **more):
    """An ellipse that moves by `step` in each frame of 10 ms."""
    frame = np.arange(frames)
    columns = {"frame": frame, "time_s": 0.01 * frame, "track": 1}
    columns |= {"x_mm": 50 + step[0] * frame, "y_mm": 50 + step[1] * frame}
    columns |= {"area_mm2": np.pi / 4 * major * minor, "diameter_mm": np.sqrt(major * minor)}
    return pd.DataFrame(columns | {"major_mm": major, "minor_mm": minor, "angle": angle, **more})


def passing(starts, frames=40, **more):
    """Round bubbles that are at y = 10 in these frames, and rise by 1 mm in each until y = 0."""
    frame, track = (axis.ravel() for axis in np.mgrid[:frames, : len(starts)])
    y = 10.0 - frame + np.array(starts)[track]
    columns = {"frame": frame, "time_s": 0.01 * frame, "track": track, "x_mm": 5.0, "y_mm": y}
    return pd.DataFrame(columns | {"diameter_mm": 1.0, **more})[(y > 0) & (y <= 10)]


@pytest.fixture(scope="module")
def column():
    return known_films.column(np.random.default_rng(0), frames=40)[0]


def test_a_bubble_is_revolved_about_its_way_or_else_its_minor_axis():
    rising = measure(one_bubble((0, -2)), **WATER)
    assert rising.values["d32"].value == pytest.approx(32 ** (1 / 3))
    assert rising.values["eotvos"].value == pytest.approx(1.354, rel=1e-3)
    assert rising.facts["diameter_of"] == "volume"
    assert values(one_bubble((2, 0)))["d32"] == pytest.approx(16 ** (1 / 3))
    assert values(one_bubble((0, 0)))["d32"] == pytest.approx(32 ** (1 / 3))


def test_foams_planar_bubbles_and_lists_of_sizes_are_not_revolved():
    table = one_bubble((0, -2))
    for found in (
        values(table, kind="foam"),
        values(table.assign(planar=True)),
        values(table[["area_mm2", "major_mm", "minor_mm"]]),
    ):
        assert found["d32"] == pytest.approx(np.sqrt(8))


@settings(max_examples=8, deadline=None)
@given(st.sampled_from([0, 90, 180, 270]) | st.floats(25, 65))
def test_turning_the_camera_changes_no_number(degrees):
    way = np.exp(1j * np.radians(degrees))
    turned = values(one_bubble((2 * way.real, 2 * way.imag), angle=degrees + 90), **WATER)
    assert turned == pytest.approx(values(one_bubble((0, -2)), **WATER), abs=1e-6)
    assert turned["rise_speed"] == pytest.approx(200)


def test_bubbles_that_only_tremble_have_no_speed():
    table = one_bubble((0, 0), frames=30)
    table[["x_mm", "y_mm"]] += np.random.default_rng(0).normal(0, 0.02, (30, 2))
    assert {"rise_speed", "speed", "reynolds"}.isdisjoint(values(table, **WATER))
    assert "rise_speed" in values(table, up="-y")


def test_the_void_fraction_is_of_the_volume_and_a_wide_bubble_is_flattened():
    round_one = one_bubble((0, -2), 4, 4)
    assert values(round_one, depth=10, view="20,30")["void_fraction"] == pytest.approx(np.pi / 6 * 64 / 6000)
    # A disc of radius 1.5 and thickness 1, and by Pappus half a circle of radius 0.5 carried round it.
    pancake = np.pi * 1.5**2 + np.pi / 8 * 2 * np.pi * (1.5 + 2 / (3 * np.pi))
    flat = values(round_one.assign(view_area_mm2=600.0), depth=1)
    assert (flat["void_fraction"], flat["d10"]) == pytest.approx(
        (pancake / 600, np.cbrt(6 / np.pi * pancake))
    )
    with pytest.raises(InputError, match="give --view"):
        measure(round_one, depth=1)
    with pytest.raises(InputError, match="--pixel-size"):
        measure(round_one.rename(columns=lambda name: name.replace("_mm", "_px")), depth=1)


def test_two_bubbles_outlined_as_one_do_not_count_but_growth_does():
    table = one_bubble((0, -2), 2, 2, frames=21, hidden=np.arange(21) == 9)
    merged = table.copy()
    merged.loc[10, ["area_mm2", "major_mm"]] *= 2
    assert values(merged)["d32"] == pytest.approx(2)
    size = np.linspace(1, 3, 21)
    growing = table.assign(major_mm=size, minor_mm=size, area_mm2=np.pi / 4 * size**2)
    assert measure(growing).tables["times"]["d10"].to_numpy() == pytest.approx(size)


def test_a_slug_is_measured_from_tip_to_tip():
    x, y = np.meshgrid(np.linspace(-3, 3, 1201), np.linspace(-1, 1, 401))
    inside = np.hypot(np.maximum(np.abs(x) - 2, 0), y) < 1
    slug = one_bubble((2, 0), 4 * x[inside].std(), 4 * y[inside].std()).assign(area_mm2=inside.sum() / 200**2)
    found = values(slug, line="55,0,55,100")
    assert slug["major_mm"][0] > 6.3 and found["length"] == pytest.approx(6, rel=0.005)
    assert np.pi / 6 * found["d10"] ** 3 == pytest.approx(4 * np.pi + 4 / 3 * np.pi, rel=0.02)
    assert values(slug.assign(major_extent_mm=5.9, minor_extent_mm=2), line="55,0,55,100")["length"] == 5.9


def test_a_short_train_gives_its_frequency_more_closely_than_its_count_would():
    table, truth = known_films.train(np.random.default_rng(0), frames=18)
    found = values(table, line="0.64,0,0.64,0.2")
    assert found["crossings"] in (6, 7)
    del truth["crossings"]
    assert {name: found[name] for name in truth} == pytest.approx(truth, rel=0.025)
    untimed = values(table.drop(columns="time_s"), line="0.64,0,0.64,0.2")
    assert untimed["spacing"] == pytest.approx(found["spacing"]) and "frequency" not in untimed


def test_a_line_counts_the_same_whichever_way_it_is_drawn(column):
    forth, back, half = measure(column, line=["0,12,20,12", "20,12,0,12", "0,12,10,12"]).lines
    tracks = column.groupby("track")["y_mm"]
    crossed = (tracks.first() > 12) & (tracks.last() < 12)
    assert forth.values == back.values and all(one.value > 0 for one in forth.values.values())
    assert forth.values["crossings"].value == crossed.sum()
    assert half.values["crossings"].value == (crossed & (column.groupby("track")["x_mm"].mean() < 10)).sum()


def test_a_bubble_that_dithers_on_a_line_crosses_once_and_a_line_near_the_edge_misses_none():
    dithering = one_bubble((0, 0)).assign(y_mm=[58, 50.1, 49.9, 50.1, 49.9, 42])
    assert values(dithering, line="0,50,100,50")["crossings"] == 1
    assert values(passing([2, 9, 20, 35]), line="0,0.7,10,0.7")["crossings"] == 3


@pytest.mark.parametrize(
    ("line", "message"), [("1,2,3", "X1,Y1,X2,Y2"), ("1,1,1,1", "ends where"), ("0,240,400,240", "its unit")]
)
def test_a_line_that_can_count_nothing_is_refused(column, line, message):
    with pytest.raises(InputError, match=message):
        measure(column, line=line)


def test_empty_frames_count_and_doubted_ones_do_not():
    table = passing([0, 30], frames=60, cell_area_mm2=100.0, verdict="ok")
    empty = np.setdiff1d(np.arange(60), table["frame"])
    whole = values(with_empty_frames(table, empty), line="0,5.5,10,5.5")
    assert (whole["frequency"], whole["gas_fraction"]) == pytest.approx((2 / 0.59, np.pi / 400 / 3))
    failed = values(with_empty_frames(table, empty[:20], failed=empty[20:]), line="0,5.5,10,5.5")
    assert (failed["frequency"], failed["gas_fraction"]) == pytest.approx((2 / 0.39, np.pi / 400 / 2))
    assert values(table)["gas_fraction"] == pytest.approx(np.pi / 400 / 2)  # the gap between them is plain


def test_a_stretch_of_doubted_frames_leaves_the_frequency_as_it_is():
    table = passing(np.arange(-9, 90, 4), frames=80)
    table = table.assign(verdict=np.where(table["frame"].between(30, 45), "blurred", "ok"))
    result = measure(table, line="0,5.5,10,5.5")
    assert (result.values["frequency"].value, result.values["spacing"].value) == pytest.approx((25, 4))
    assert result.facts["doubted_frames"] == 16 and "verdict" not in result.facts
    assert measure(table, despite_verdict=True).facts["verdict"]["sound"] is False


def test_still_bubbles_are_left_out_and_counted():
    moving = passing([0, 3, 6], frames=12, still=False)
    stuck = one_bubble((0, 0), frames=12, track=9, still=True)[moving.columns]
    result = measure(pd.concat([moving, stuck]))
    assert (result.facts["bubbles"], result.facts["still"], len(result.tables["tracks"])) == (3, 1, 3)
    assert (result.values["d32"].value, result.values["rise_speed"].value) == pytest.approx((1, 100))
    assert measure(pd.concat([moving, stuck]).drop(columns="still")).facts["still"] == 1


def test_each_bubble_has_its_row():
    table = passing([-4, 5, 16, 25], frames=30).query("track != 2 or frame < 20")
    tracks = measure(table.assign(diameter_mm=1 + 2 * table["time_s"] * (table["track"] == 1))).table(
        "tracks"
    )
    assert tracks["began"].tolist() == ["present", "entered", "entered", "entered"]
    assert tracks["ended"].tolist() == ["left", "left", "lost", "present"]
    second = tracks.loc[
        1, ["first_time_s", "last_y_mm", "diameter_mm", "rise_speed_mm_s", "growth_rate_mm_s"]
    ]
    assert second.tolist() == pytest.approx([0.05, 1, 1.19, 100, 2])


@pytest.mark.parametrize(("from_side", "exponent"), [(False, 0.5), (True, 1 / 3)])
def test_bubbles_on_a_wall(from_side, exponent):
    table, truth = known_films.wall(np.random.default_rng(0), 6, exponent=exponent, from_side=from_side)
    result = measure(table)
    for name, right in truth.items():
        assert result.values[name].low <= right <= result.values[name].high, name
    assert result.values["sites"].value == 6
    assert result.values["growth_exponent"].value == pytest.approx(exponent, rel=0.03)
    assert "coarsening_exponent" not in result.values
    rise = result.values.get("rise_speed")
    assert rise.value == pytest.approx(80, rel=0.1) if from_side else rise is None


def test_the_command_reports_a_film_with_its_figures(cli, tmp_path):
    known_films.wall(np.random.default_rng(0), 3, 50, from_side=True)[0].to_csv(
        tmp_path / "b.csv", index=False
    )
    options = ["--line", "-1,2.2,3,2.2", "--depth", 2, "--view", "4,3"]
    report = cli("measure", tmp_path / "b.csv", *options, "-o", tmp_path / "s.json", "--dpi", 30).out
    assert "not the void fraction" in report and "sphere of equal volume" in report
    stored = json.loads((tmp_path / "s.json").read_text())
    assert stored["bubbles"] == len(stored["tracks"]) and stored["gas_flow"]["unit"] == "mm^3/s"
    for name in ("tracks", "crossings", "departures", "sites", "growth_law"):
        assert (tmp_path / f"s_{name}.png").exists() and len(pd.read_csv(tmp_path / f"s_{name}.csv"))


def test_a_film_gives_the_sizes_of_the_bubbles_whose_centres_are_in_view():
    frame, track = (axis.ravel() for axis in np.mgrid[:300, :3])
    d = np.array([1.0, 2.0, 4.0])[track]
    y = 13 - 0.055 * frame
    in_view = np.clip(np.minimum(y, 10 - y) / d + 0.5, 0, 1)
    columns = {"frame": frame, "track": track, "x_mm": 6 * track, "y_mm": y, "border": in_view < 1}
    table = pd.DataFrame(columns | {"area_mm2": np.pi / 4 * d**2 * in_view})[in_view > 0]
    assert values(table)["d10"] == pytest.approx(7 / 3, rel=0.005)
    assert values(table, border="drop")["d10"] < 2.2


def test_a_clock_far_from_zero_keeps_its_digits(tmp_path):
    table = passing([0, 3, 6], frames=12)
    result = measure(table.assign(time_s=table["time_s"] + 1.7e9), tmp_path / "s.csv", figures="none")
    assert pd.read_csv(tmp_path / "s_times.csv")["time_s"].is_unique
    assert pd.read_csv(tmp_path / "s_tracks.csv")["first_time_s"].is_unique
    assert result.values["rise_speed"].value == pytest.approx(100, rel=1e-3)


@pytest.mark.parametrize("line", [2.5, 9.5, 10.5, 12.5, 17.5])
def test_a_track_that_breaks_behind_another_bubble_crosses_once(line):
    table = one_bubble((0, -1), 1, 1, frames=21, hidden=True).assign(y_mm=20.0 - np.arange(21))
    broken = table.assign(track=np.where(table["y_mm"] > 10, 1, 2)).query("y_mm != 10")
    beside = table.assign(track=3, x_mm=50.6)
    assert values(pd.concat([broken, beside]), line=f"0,{line},100,{line}")["crossings"] == 2

"""`measure` on bubbles whose statistics are known."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import Delaunay

import bubbletool
from benchmarks.known_measures import TRUTH, coarsening, scattered
from bubbletool.api.measure import measure
from bubbletool.foam.statistics.intervals import Sample, unseen_repeats


def values(*arguments, **options):
    return {name: found.value for name, found in measure(*arguments, **options).values.items()}


def width(result, name="d10"):
    return result.values[name].high - result.values[name].low


@given(st.lists(st.floats(1e-3, 1e3), min_size=1, max_size=30))
def test_sizes_alone_give_plain_sums(sizes):
    d, result = np.array(sizes), measure(pd.DataFrame({"Diameter (µm)": 1000 * np.array(sizes)}))
    plain = {
        "d10": d.mean(),
        "d32": (d**3).sum() / (d**2).sum(),
        "d43": (d**4).sum() / (d**3).sum(),
        "median": np.median(d),
        "polydispersity": d.std() / d.mean(),
    }
    assert {name: result.values[name].value for name in plain} == pytest.approx(plain, abs=1e-9)
    assert not any(
        one.low > one.value + 1e-9 or one.high < one.value - 1e-9 for one in result.values.values()
    )
    assert result.tables["sizes"][["number_share", "volume_share"]].sum().tolist() == pytest.approx([1, 1])
    assert result.values["d32"].unit == "mm" and "gas_fraction" not in result.values


def test_the_border_correction_removes_the_bias():
    table = scattered(np.random.default_rng(0), frames=1, per_frame=100_000, view=(8.0, 6.0))
    assert values(table, border="drop", kind="dispersed")["d32"] < 0.95 * TRUTH["d32"]
    whole = table[~table["border"]].drop(columns=["border", "x_mm", "y_mm"])
    for found in (values(table, kind="dispersed"), values(whole, view="8,6")):
        assert {name: found[name] for name in TRUTH} == pytest.approx(TRUTH, rel=0.02)


def test_walls_cut_nothing():
    """Bubbles that nearly fill a channel's height leave it by its ends alone."""
    d, x = np.tile([1.0, 2.0], 2000), np.linspace(-1, 11, 4000)
    table = pd.DataFrame(
        {"frame": np.arange(4000), "track": np.arange(4000), "x": x, "y": 1.05, "diameter": d}
    )
    table = table.assign(border=abs(x - 5) > 5 - d / 2)[abs(x - 5) < 5 + d / 2]
    assert values(table)["d10"] == pytest.approx(1.5, rel=0.001)


def test_intervals_hold_the_truth():
    random, count = np.random.default_rng(0), 1000
    d = random.lognormal(0, 0.4, 200 * count)
    trials = Sample(np.ones(len(d)), np.arange(len(d)) // 200, count)
    median, span = trials.median_and_span(d, np.lexsort((d, trials.group)))
    found = {"d10": trials.mean(d), "d32": trials.mean(d, d**2), "d43": trials.mean(d, d**3)}
    found |= {"median": median, "span": span, "polydispersity": trials.relative_spread(d)}
    for name, one in found.items():
        assert 0.9 < np.mean((one.low < TRUTH[name]) & (TRUTH[name] < one.high)) < 0.985, name


@pytest.mark.parametrize("dropped", [[], ["track"], ["track", "x_mm", "y_mm"]])
def test_a_bubble_seen_in_many_frames_counts_once(dropped):
    table = scattered(np.random.default_rng(1), frames=20, stay=20).query("~border")
    once, often = (measure(rows.drop(columns=dropped)) for rows in (table.query("frame == 0"), table))
    assert width(often) == pytest.approx(width(once), rel=0.15)
    assert often.tables["times"]["d10_high"].to_numpy() == pytest.approx(once.values["d10"].high)


def test_frames_of_other_bubbles_add_to_what_is_known():
    random = np.random.default_rng(0)
    assert unseen_repeats(random.random(3000), np.arange(3000) // 100) == 1
    table = scattered(random, frames=16).drop(columns="track")
    assert width(measure(table)) == pytest.approx(width(measure(table.query("frame < 4"))) / 2, rel=0.2)


def test_the_gas_fraction_of_a_view():
    table = scattered(np.random.default_rng(0), frames=100)
    found = measure(table).values["gas_fraction"]
    assert found.value == pytest.approx(table["area_mm2"].sum() / (100 * 20 * 14), rel=0.005)
    assert values(table.assign(cell_area_mm2=4 * table["area_mm2"]))["gas_fraction"] == pytest.approx(0.25)


def test_an_outlier_widens_no_bin():
    d = np.random.default_rng(0).lognormal(0, 0.2, 300)
    for sizes in (d, np.append(d, 100)):
        assert (measure(pd.DataFrame({"diameter": sizes})).tables["sizes"]["number_share"] > 0.01).sum() >= 9


@pytest.mark.parametrize(("exponent", "age"), [(0.5, 300.0), (1 / 3, 20.0)])
def test_the_coarsening_exponent_needs_no_time_origin(exponent, age):
    result = measure(coarsening(np.random.default_rng(0), exponent, age))
    found = result.values["coarsening_exponent"]
    assert found.low < exponent < found.high and found.value == pytest.approx(exponent, rel=0.06)
    assert result.facts["scaling_state"] == "yes"


def test_a_widening_distribution_is_no_scaling_state_and_little_growth_fixes_no_exponent():
    random = np.random.default_rng(0)
    widening = coarsening(random, 0.5, spread=lambda time: 0.1 + time / 8000)
    assert measure(widening).facts["scaling_state"] == "no"
    young = measure(coarsening(random, 0.5, age=8000, count=300))
    assert np.isnan(young.values["coarsening_exponent"].value)


@pytest.fixture(scope="module")
def froth():
    """The neighbours of a Poisson-Voronoi froth, with areas that follow the laws of Lewis and von Neumann."""
    points = np.random.default_rng(0).uniform(0, 60, (3600, 2))
    starts, others = Delaunay(points).vertex_neighbor_vertices
    sides = np.diff(starts)
    columns = {"track": np.arange(3600), "x_mm": points[:, 0], "y_mm": points[:, 1], "sides": sides}
    columns["rim"] = np.abs(points - 30).max(axis=1) > 28
    columns["neighbours"] = [" ".join(map(str, one)) for one in np.split(others, starts[1:-1])]
    frames = [
        pd.DataFrame(columns).assign(
            frame=step, time_s=10.0 * step, area_mm2=1 + (0.2 + 0.01 * step) * (sides - 6)
        )
        for step in range(3)
    ]
    return pd.concat(frames, ignore_index=True)


def test_the_laws_of_a_foam(froth):
    """μ₂ = 1.78 and a near 0.59 are the known values of such a froth."""
    result = measure(froth)
    found = {name: one.value for name, one in result.values.items()}
    assert (found["mean_sides"], found["sides_second_moment"]) == pytest.approx((6, 1.78), rel=0.05)
    assert found["aboav_weaire_a"] == pytest.approx(0.59, abs=0.07)
    assert (found["lewis_slope"], found["k0"]) == pytest.approx((0.21, 1e-3), rel=0.01)
    assert result.facts["kind"] == "foam" and "rise_speed" not in found
    assert found["d10"] == pytest.approx(np.sqrt(4 / np.pi * froth["area_mm2"]).mean())  # the rim included


def test_rates_of_events(froth):
    gone = froth.query("frame == 0 and sides == 3 and ~rim")["track"]
    table = froth[~(froth["track"].isin(gone) & (froth["frame"] == 2))].copy()
    table.loc[table["track"].isin(gone) & (table["frame"] == 1), "area_mm2"] = 0.1
    found = values(table)
    assert found["vanishing_rate"] == pytest.approx(len(gone) / (3600 * 20))
    assert found["swap_rate"] == found["rupture_rate"] == 0


def test_rise_speeds_and_dimensionless_numbers():
    frame, track = (axis.ravel() for axis in np.mgrid[:5, :3])
    d = 1.0 + track
    circle = d / 1.25 ** (1 / 3)  # a spheroid of that volume has this silhouette
    table = pd.DataFrame(
        {"frame": frame, "track": track, "x_mm": 20 * track, "y_mm": 90 - d * frame, "diameter_mm": circle}
    )
    table = table.assign(major_mm=1.25 * circle, minor_mm=0.8 * circle)
    result = measure(table, interval="10ms", fluids="water-air", gravity=9.81)
    by_size = result.tables["by_size"]
    assert by_size[["diameter", "rise_speed", "aspect_ratio"]].to_numpy() == pytest.approx(
        np.array([[1, 100, 0.64], [2, 200, 0.64], [3, 300, 0.64]])
    )
    assert by_size.loc[1, ["reynolds", "eotvos", "weber"]].tolist() == pytest.approx(
        [398.5, 0.5374, 1.097], rel=1e-3
    )
    assert result.values["morton"].value == pytest.approx(2.565e-11, rel=1e-3)
    assert values(table, interval="10ms", up="+y")["rise_speed"] == pytest.approx(-200)
    assert "rise_speed" not in values(table)
    with pytest.raises(bubbletool.InputError, match="--pixel-size"):
        measure(table.rename(columns=lambda name: name.replace("_mm", "_px")), fluids="water-air")


def test_tables_side_by_side(cli, tmp_path):
    for name, scale in (("=fine", 1), ("coarse", 2)):
        pd.DataFrame({"diameter_mm": scale * np.arange(1.0, 8)}).to_csv(tmp_path / f"{name}.csv", index=False)
    tables = [tmp_path / "=fine.csv", tmp_path / "coarse.csv"]
    printed = json.loads(cli("measure", *tables, "--json", "-o", tmp_path / "s.json", "--figures", "svg").out)
    assert printed == json.loads((tmp_path / "s.json").read_text())
    assert [one["d10"]["value"] for one in (*printed["groups"].values(), printed)] == pytest.approx([4, 8, 6])
    assert list(printed["d32"]) == ["value", "low", "high", "unit"]
    assert set(pd.read_csv(tmp_path / "s_sizes.csv")["group"]) == {"'=fine", "coarse"}
    assert {path.name for path in tmp_path.glob("*.svg")} == {"s_sizes.svg", "s_groups.svg"}
    assert "does not apply" in cli("measure", *tables, "--probe", "1,1", status=2).err
    assert "is an input" in cli("measure", *tables, "-o", tables[1], status=2).err


def test_unrelated_pictures_are_groups():
    table = scattered(np.random.default_rng(0), frames=3).drop(columns="time_s")
    result = measure(table)
    assert [one.name for one in result.groups] == ["Picture 0", "Picture 1", "Picture 2"]
    assert [one.values["d32"].value for one in result.groups] == pytest.approx(result.tables["times"]["d32"])


def test_each_result_of_a_foam_has_its_figure_and_its_numbers(cli, request, tmp_path):
    truth = request.config.rootpath / "data-samples" / "raft" / "truth.csv"
    assert "of a foam" in cli("measure", truth, "-o", tmp_path / "s.csv", "--dpi", 30).out
    figures = {path.stem for path in tmp_path.glob("s_*.png")}
    assert figures == {path.stem for path in tmp_path.glob("s_*.csv")}
    assert figures >= {
        f"s_{name}" for name in ("sizes", "times", "sides", "lewis", "aboav_weaire", "growth", "rates")
    }
    assert {"time_s", "d32_mm", "d32_low_mm", "mean_sides"} <= set(pd.read_csv(tmp_path / "s_times.csv"))


def test_a_table_of_cut_bubbles_is_refused_unless_they_are_wanted():
    table = pd.DataFrame({"area": [4.0, 9.0], "border": True})
    with pytest.raises(bubbletool.InputError, match="--border keep"):
        measure(table)
    assert values(table, border="keep")["mean_area"] == 6.5


def test_the_names_and_the_empty_pictures_of_extract_count(tmp_path):
    (folder := tmp_path / "labels").mkdir()
    for number, count in enumerate((3, 0, 1)):
        labels = np.zeros((100, 200), np.uint16)
        for bubble in range(count):
            labels[40:60, 20 + 60 * bubble : 40 + 60 * bubble] = bubble + 1
        Image.fromarray(labels).save(folder / f"p{number}.png")
    bubbletool.extract(folder, tmp_path / "b.csv", method="labels", unrelated=True, figure=False)
    result = measure(tmp_path / "b.csv")
    fractions = {one.name: one.values["gas_fraction"].value for one in (*result.groups, result)}
    assert fractions == pytest.approx({"p0.png": 0.06, "p2.png": 0.02, "b": 0.08 / 3}, rel=1e-4)
    assert values(tmp_path / "b.csv", first_frame=2)["gas_fraction"] == pytest.approx(0.02, rel=1e-4)


@settings(max_examples=10, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=4, max_size=4).filter(any))
def test_classes_with_counts_are_the_bubbles_that_they_stand_for(counts):
    sizes = np.array([0.5, 1.0, 1.5, 2.0])
    classes = measure(pd.DataFrame({"diameter_mm": sizes, "count": counts}))
    listed = measure(pd.DataFrame({"diameter_mm": sizes.repeat(counts)}))
    pd.testing.assert_frame_equal(classes.summary(), listed.summary())
    assert classes.facts["bubbles"] == sum(counts)


def test_large_counts_narrow_the_interval_and_shares_give_none():
    sizes, counts = np.array([1.0, 2.0, 4.0]), np.array([6e8, 3e8, 1e8])
    many = measure(pd.DataFrame({"diameter_mm": sizes, "count": counts}))
    assert many.values["d10"].value == pytest.approx(1.6)
    assert width(many) == pytest.approx(2 * 1.96 * np.sqrt(0.84 / 1e9), rel=0.05)
    shares = measure(pd.DataFrame({"diameter_mm": sizes, "volume_share": counts * sizes**3}))
    assert shares.values["d32"].value == pytest.approx(many.values["d32"].value)
    assert many.tables["sizes"]["number_share"].tolist() == pytest.approx([0.6, 0.3, 0.1])
    assert np.isnan(width(shares)) and shares.facts["bubbles"] is None


def test_a_doubted_frame_is_left_out_and_a_failed_table_refused(froth):
    wrong = froth["frame"] == 2
    table = froth.assign(verdict=np.where(wrong, "blurred", "ok"), area_mm2=froth["area_mm2"] * (1 + wrong))
    table = table[table["track"] < 300]
    assert values(table)["d32"] == pytest.approx(values(table.query("frame < 2"))["d32"])
    with pytest.raises(bubbletool.InputError, match="--despite-verdict"):
        measure(table.assign(verdict="linked wrongly"))
    assert measure(table.assign(verdict="linked wrongly"), despite_verdict=True).facts["verdict"]["failed"]


def test_cut_bubbles_that_cannot_be_corrected_for_are_refused():
    table = pd.DataFrame({"area": [4.0, 9.0, 1.0], "border": [True, False, False]})
    with pytest.raises(bubbletool.InputError, match="--border drop"):
        measure(table)
    assert values(table, border="drop")["mean_area"] == 5

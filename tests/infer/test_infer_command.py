"""What `infer` takes, prints and refuses."""

import json

import numpy as np
import pytest

from bubbletool import InputError, read_fields
from bubbletool.flow.dataset import is_axisymmetric, make_fields

TIMES = np.arange(8) * 0.05
GLYCEROL = ("--fluids", "glycerol-air", "--gravity", 9.81, "--axisymmetric", "--resolution", 8)


def rising(time):
    return [(3 + 1j * (3 + 2.9 * time), 1)]


def test_the_command_writes_a_flow_and_reports_in_words_or_json(cli, drawn, tmp_path):
    drawn(rising, TIMES).to_netcdf(source := tmp_path / "phi.nc", engine="h5netcdf")
    out = cli("infer", source, "-o", tmp_path / "flow.nc", *GLYCEROL).out
    assert "Axisymmetric about x = 3;" in out and "volume" in out and "is a guess" in out
    report = json.loads(cli("infer", source, "-o", tmp_path / "flow.nc", *GLYCEROL, "--json").out)
    assert report["checks"]["volume_change"] < 0.002 and "errors" not in report
    flow = read_fields(tmp_path / "flow.nc")
    assert is_axisymmetric(flow) and flow.sizes["node"] == 30 * 80
    np.testing.assert_array_equal(flow["time"], TIMES)
    assert (
        "--gas-density" in cli("infer", source, "-o", tmp_path / "x.nc", "--liquid-density", 1, status=2).err
    )


def test_the_flow_is_the_same_from_either_half_from_scattered_nodes_and_in_other_units(drawn, inferred):
    film = drawn(rising, TIMES)
    nodes = read_fields(film)
    some = nodes.isel(node=np.random.default_rng(0).permutation(4800)[:4700])
    micro = make_fields(
        nodes["x"] * 1e3,
        nodes["y"] * 1e3,
        TIMES * 1e3,
        {"phi": nodes["phi"].values},
        units={"x": "µm", "y": "µm", "time": "ms"},
    )

    def rise(source, **options):
        flow = inferred(source, axisymmetric=True, **options)[0].isel(time=4)
        return float(flow["v"][np.argmin(np.hypot(flow["x"] - 0.05, flow["y"] - 5.55).values)])

    whole = rise(film)
    assert whole == pytest.approx(2.9e-3 / 1.97, rel=0.05)
    for other in (rise(film.sel(x=slice(3, None))), rise(film.sel(x=slice(0, 3))), rise(micro, axis=3000)):
        assert other == pytest.approx(whole, rel=0.005)
    assert rise(film.sel(x=slice(2.6, None)), axis=3) == pytest.approx(whole, rel=0.005)
    assert rise(some) == pytest.approx(whole, rel=0.03)


def test_a_wrong_outline_in_one_frame_is_left_out(drawn, inferred):
    times = np.arange(24) * 0.02
    film = drawn(rising, times)
    right = inferred(film, axisymmetric=True)[0]
    film["phi"][11] = drawn(lambda t: [(3 + 3.9j, 0.85, 0.2)], times[:1])["phi"].values[0]
    found = inferred(film, axisymmetric=True)[0]
    assert np.abs(found["v"] - right["v"]).where(right["phi"] == 0).max() < 0.05 * 2.9e-3


def test_a_bubble_that_is_dropped_at_the_picture_s_edge_goes_on(drawn, inferred):
    times = np.arange(12) * 0.1
    whole, dropped = (
        inferred(drawn(lambda t, end=end: rising(t) * int(t < end), times, height=6), axisymmetric=True)
        for end in (9, 0.65)
    )
    assert dropped[1]["affected_times"]["out_of_view"][0] == pytest.approx([0.7, 1.1])
    assert np.abs(dropped[0]["v"] - whole[0]["v"]).where(whole[0]["phi"] == 0).max() < 0.05 * 2.9e-3


def test_a_bubble_at_rest_moves_nothing(drawn, inferred):
    flow, report = inferred(drawn(lambda t: [(3 + 3j, 1)], TIMES), gravity=0)
    assert np.abs(flow["v"]).max() < 1e-9 and report["constants"] == {}


def test_a_bubble_may_slide_along_a_wall(drawn, inferred):
    flow, _ = inferred(drawn(lambda t: [(1j * (3 + 3 * t), 1)], TIMES), boundary="left=slip")
    mirrored, _ = inferred(drawn(lambda t: [(6 + 1j * (3 + 3 * t), 1)], TIMES, width=12))
    found, whole = flow["v"].values[4].reshape(80, 60), mirrored["v"].values[4].reshape(80, 120)[:, 60:]
    assert np.linalg.norm(found - whole) < 0.05 * np.linalg.norm(whole)


@pytest.mark.parametrize(
    ("bubbles", "options", "cause"),
    [
        (lambda t: [(3 + 0.6 * np.sin(15 * t) + 1j * (3 + 3 * t), 1)], {}, "spirals"),
        (lambda t: [(3 + 1j * (0.8 + 18 * t), 0.6)], {}, "too far apart"),
        (lambda t: [(3 + 4j, 1, 0.2 * np.cos(np.pi * t / 0.05))], {}, "too far apart"),
        (rising, {"liquid_viscosity": 2e-5}, "Raise --resolution to 2[0-9]"),
        (rising, {"liquid_viscosity": 1e-8, "resolution": None}, "boundary layer"),
        (rising, {"axis": 0.003}, "off the axis"),
        (rising, {"axis": 30}, "outside the view"),
        (rising, {"boundary": "left=wall"}, "left side is the axis"),
        (lambda t: [], {}, "0 in the liquid to 1"),
        (lambda t: [(3 + 4j, 0.12)], {}, "no bubble"),
    ],
)
def test_a_film_that_cannot_give_a_flow_is_refused_with_the_reason(drawn, inferred, bubbles, options, cause):
    with pytest.raises(InputError, match=cause):
        inferred(drawn(bubbles, TIMES), axisymmetric=True, **options)


def test_other_sources_that_cannot_give_a_flow(drawn, inferred):
    film = drawn(rising, TIMES)
    for source, cause in (
        (read_fields(film).assign(phi=lambda each: 1 - each["phi"]), "phi=1-phi"),
        (film.isel(time=[0]), "one time"),
        (film.rename(phi="u"), "no phase field"),
        (film.assign_coords(x=film["x"].values, y=film["y"].values), "--unit length"),
    ):
        with pytest.raises(InputError, match=cause):
            inferred(source)


def test_a_failed_flow_is_written_ends_in_status_3_and_is_refused_by_its_readers(cli, drawn, tmp_path):
    drawn(rising, TIMES).to_netcdf(source := tmp_path / "phi.nc", engine="h5netcdf")
    wrong = ("infer", source, "-o", tmp_path / "flow.nc", *GLYCEROL, "--liquid-viscosity", 0.5)
    assert cli(*wrong, status=3).out.startswith("Verdict: failed. Do not use this result. The forces")
    assert json.loads(cli(*wrong, "--json", status=3).out)["verdict"]["failed"]
    with pytest.raises(InputError, match="out of balance"):
        read_fields(tmp_path / "flow.nc")
    assert read_fields(tmp_path / "flow.nc", despite_verdict=True).attrs["gravity"] == 9.81


def test_the_times_at_which_a_bubble_vanishes_are_left_out(drawn, inferred):
    times = np.arange(24) * 0.01
    flow, report = inferred(drawn(lambda t: rising(t) if t < 0.195 else [], times), axisymmetric=True)
    assert not report["verdict"]["failed"] and report["verdict"]["doubts"][0]["frames"] == [
        17,
        18,
        19,
        20,
        21,
    ]
    assert read_fields(flow).sizes["time"] == 19


@pytest.mark.parametrize("mark", [{"photographed": 1}, {"provenance": '{"inputs": [{"name": "a.JPG"}]}'}])
def test_nothing_is_assumed_for_a_photographed_film(drawn, inferred, mark):
    film = read_fields(drawn(rising, TIMES[:3])).assign_attrs(mark)
    with pytest.raises(InputError, match="--axisymmetric for a real bubble, or --planar"):
        inferred(film)
    with pytest.raises(InputError, match="Give --gravity"):
        inferred(film, axisymmetric=True, gravity=None)
    with pytest.raises(InputError, match="not both"):
        inferred(film, axisymmetric=True, planar=True)
    assert inferred(film, planar=True, gravity=0, resolution=5)[1]["axis"] is None

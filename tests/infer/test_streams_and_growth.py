"""`infer` in a stream, and round bubbles whose volume changes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import known_bubbles
from bubbletool import InputError, simulate_flow
from bubbletool.flow.dataset import domain_of
from bubbletool.infer.growth import Growth

TIMES = np.arange(8) * 0.05
#: In mm/s, of a clean 1 mm sphere in glycerol.
RISE = 2.917
TUBE = {"axisymmetric": True, "gravity": 0, "boundary": "right=wall"}


def test_rayleigh_and_plesset_s_sphere(inferred):
    sphere = known_bubbles.rayleigh_plesset(frames=30, pixel=0.1).isel(time=slice(0, 18))
    flow, report = inferred(sphere, fluids="water-air", gravity=0, axisymmetric=True)
    assert report["verdict"]["sound"] and report["growing_bubbles"] == 1
    assert report["errors"]["velocity"] < 0.03 and report["errors"]["p"] < 0.05
    # The gas is adiabatic, and the liquid far away is at 100 kPa.
    frame = flow.isel(time=14)
    radius = np.cbrt(1.5 * float((frame["phi"] * frame["x"] * frame["area"]).sum()))
    corner = frame["p"][0] - sphere["p"][14, 0, 30]
    assert frame["p"][frame["phi"] == 1].mean() - corner == pytest.approx(2e5 / radius**4.2 - 1e5, rel=0.05)


def test_a_sphere_that_grows_as_it_rises(inferred):
    _, report = inferred(
        known_bubbles.rising_and_growing(10, 0.1), axisymmetric=True, fluids=None, **known_bubbles.THICK_OIL
    )
    assert report["verdict"]["sound"] and report["errors"]["velocity"] < 0.02


def test_a_bubble_that_grows_on_a_slip_wall_is_half_of_a_free_one(drawn, inferred):
    film = drawn(lambda t: [(3 + 0j, 1 + t)], TIMES, height=4)
    frame = inferred(film, axisymmetric=True, gravity=0, boundary="bottom=slip")[0].isel(time=4)
    places = frame["x"].values + 1j * frame["y"].values
    error = (frame["u"] + 1j * frame["v"]).values / (1e-3 * 1.2**2 * places / np.abs(places) ** 3) - 1
    assert np.abs(error[np.abs(places) > 1.5]).max() < 0.04


def test_growth_in_a_closed_box_is_doubted(drawn, inferred):
    walls = [f"{side}=wall" for side in ("right", "bottom", "top")]
    _, report = inferred(
        drawn(lambda t: [(3 + 4j, 1 + t)], TIMES), axisymmetric=True, gravity=0, boundary=walls
    )
    assert report["verdict"]["failed"] and "no way out" in report["verdict"]["text"]


@given(st.integers(12, 80), st.floats(0, 0.5), st.integers(0, 1000))
def test_noise_is_no_growth_but_a_trend_under_it_is(count, noise, seed):
    times = np.arange(count, dtype=float)
    radii = 20 + np.random.default_rng(seed).uniform(-noise, noise, count)
    assert not Growth.fitted(times, np.pi * radii**2, times, 1.0, False).real
    assert Growth.fitted(times, np.pi * (radii + 5 * times / count) ** 2, times, 1.0, False).real


def test_a_camera_that_follows_the_bubble_sees_the_same_flow_less_its_own_velocity(drawn, inferred):
    options = {"axisymmetric": True, "resolution": 8}
    still, _ = inferred(drawn(lambda t: [(3 + 1j * (4 + RISE * (t - 0.2)), 1)], TIMES), **options)
    followed, report = inferred(drawn(lambda t: [(3 + 4j, 1)], TIMES), stream="learn", **options)
    stream = report["constants"]["stream"]
    assert report["verdict"]["sound"] and stream["low"] < -1e-3 * RISE < stream["high"] < -0.8e-3 * RISE
    difference = (followed["v"] - stream["value"] - still["v"])[4].where(still["phi"][4] == 0)
    assert np.abs(difference).max() < 0.05e-3 * RISE


def test_a_stream_that_infer_is_not_told_of_fails_the_verdict(drawn, inferred):
    film = drawn(lambda t: [(3 + 1j * (3 + 0.8 * RISE * t), 1)], TIMES)
    verdict = inferred(film, axisymmetric=True)[1]["verdict"]
    assert verdict["failed"] and "a flow against them (--stream learn)" in verdict["text"]


def test_a_tube_has_poiseuille_s_flow_and_pressure_far_from_the_bubble(drawn, inferred):
    film = drawn(lambda t: [(1.5 + 1j * (5 - 3.7 * t), 0.5)], TIMES, width=3, pixel=0.05)
    frame = inferred(film, stream=-2e-3, **TUBE)[0].isel(time=4)
    v, p = (frame[name].values.reshape(160, 30) for name in "vp")
    radii = frame["x"].values[:30]
    np.testing.assert_allclose(v[0], -4e-3 * (1 - (radii / 1.5) ** 2), atol=4e-5)
    assert (p[10, 5] - p[0, 5]) / 0.5e-3 == pytest.approx(8 * 1.412 * 2e-3 / 1.5e-3**2, rel=0.03)


def test_a_plug_gives_the_stream_and_contradicts_another(drawn, inferred):
    film = drawn(lambda t: [(1 + 1j * (3 + 2 * t), 1.6, -0.2)], TIMES[:5], width=2, pixel=0.05)
    stream = inferred(film, stream="learn", **TUBE)[1]["constants"]["stream"]
    assert stream["value"] == pytest.approx(2e-3, rel=0.02)
    assert "fills the channel" in inferred(film, **TUBE)[1]["verdict"]["text"]


def test_a_bubble_may_cross_the_joined_ends_of_a_pumped_channel(inferred):
    bubble = {"radius": 1.5e-6, "centre_x": 13.2e-6, "interface_width": 0.8, "reinitialisation": 2}
    true = simulate_flow("single-bubble", resolution=40, duration="600us", times=9, **bubble)
    flow, report = inferred(true, surface_tension=0, resolution=8)
    assert report["verdict"]["sound"] and report["errors"]["velocity"] < 0.04 and report["errors"]["p"] < 0.1
    assert report["constants"]["stream"]["value"] == pytest.approx(float(true["u"][4].mean()), rel=0.04)
    assert list(domain_of(flow).periodic) == ["x"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"stream": "learn", "gravity": 0}, "cannot tell the stream"),
        ({"stream": 0.001, "boundary": "bottom=wall"}, "a way through"),
        ({"stream": 0.001, "boundary": "left=wall"}, "single wall"),
        ({"stream": "fast"}, "m/s, or learn"),
    ],
)
def test_a_stream_that_cannot_be_known_is_refused(drawn, inferred, options, cause):
    with pytest.raises(InputError, match=cause):
        inferred(drawn(lambda t: [(3 + 4j, 1)], TIMES), **options)

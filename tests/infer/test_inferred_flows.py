"""`infer` against exact solutions and against flows whose truth is known."""

import numpy as np
import pytest
import xarray as xr

from benchmarks import infer as checks
from bubbletool import simulate_flow

DENSITY, VISCOSITY, GRAVITY, RADIUS = 1261, 1.412, 9.81, 1e-3


@pytest.mark.parametrize("ratio", [0.1, 1e-5, None])
def test_the_exact_spheres_are_met_and_more_closely_on_a_finer_grid(ratio):
    coarse, fine = (checks.sphere_error(cells, ratio) for cells in (8, 24))
    assert fine < min(0.003, coarse / 2)


@pytest.mark.parametrize(("surface", "ratio", "drag"), [("clean", 0, 4), ("rigid", None, 6)])
def test_a_millimetre_bubble_in_glycerol_has_the_creeping_flow_and_no_surface_tension(
    drawn, inferred, surface, ratio, drag
):
    speed = 4 / 3 * DENSITY * GRAVITY * RADIUS**2 / (drag * VISCOSITY)
    film = drawn(lambda t: [(2.63 + 1j * (3 + 1e3 * speed * t), 1)], np.arange(8) * 0.05)
    flow, report = inferred(film, axisymmetric=True, surface=surface, resolution=16)
    assert report["axis"] == pytest.approx(2.63, abs=0.002) and flow["x"].units == "mm"
    assert report["constants"] == {} and "too round" in report["notes"][0]
    assert report["checks"]["force_imbalance"] < 0.03

    frame = flow.isel(time=4)
    x, y = frame["x"].values, frame["y"].values - 3 - 1e3 * speed * 0.2
    distance, step = np.hypot(x, y), 1e-5
    v = (
        speed
        * (checks.sphere_stream(x - step, y, ratio) - checks.sphere_stream(x + step, y, ratio))
        / (2 * step * x)
    )
    liquid = distance > 1.1
    assert np.linalg.norm((frame["v"] - v)[liquid]) < 0.01 * np.linalg.norm(v[liquid])
    p = drag / 4 * VISCOSITY * speed / RADIUS * y / distance**3
    found = frame["p"].values + DENSITY * GRAVITY * y * 1e-3
    assert np.std((found - p)[liquid]) < 0.03 * np.std(p[liquid])
    jump = frame["p"].values[distance < 0.5].mean() - (found - p)[liquid].mean()
    assert jump == pytest.approx(2 * 0.0634 / RADIUS, rel=0.01)


@pytest.fixture(scope="module")
def pipe():
    fluids = {"surface_tension": 12, "liquid_viscosity": 7, "gas_density": 10, "gas_viscosity": 0.2}
    sizes = {"length": 0.45, "height": 1.8, "radius": 0.2, "centre_y": 0.35, "duration": 3, "times": 41}
    return simulate_flow(
        "rising-bubble", axisymmetric=True, boundary="right=wall", resolution=180, **sizes, **fluids
    )


def test_a_simulated_flow_and_its_surface_tension_are_recovered(pipe, inferred):
    flow, report = inferred(pipe, resolution=14)
    assert report["sides"] == {"right": "wall", "bottom": "wall", "top": "wall"}
    assert report["errors"]["velocity"] < 0.04 and report["errors"]["p"] < 0.04
    assert all(each["velocity"] > 0.2 for each in report["baseline"].values())
    tension = report["constants"]["surface_tension"]
    assert 9 < tension["low"] < 12 < tension["high"] < 15 and not report["notes"]
    np.testing.assert_allclose(flow["x"], pipe["x"])
    gas = pipe["phi"][20] > 0.99
    assert (flow["p"] - pipe["p"])[20][gas].mean() == pytest.approx(0, abs=0.1 * 2 * 12 / 0.2)


def test_a_bubble_may_enter_and_leave_the_view(pipe, inferred):
    _, report = inferred(pipe.isel(node=((pipe["y"] > 0.6) & (pipe["y"] < 1.15)).values).drop_vars("cells"))
    assert report["sides"] == {"right": "wall", "bottom": "open", "top": "open"}
    assert report["errors"]["velocity"] < 0.08
    (start, _), (_, end) = report["affected_times"]["out_of_view"]
    assert (start, end) == (0, 3)


def test_a_film_may_start_late_and_have_uneven_and_missing_times(pipe, inferred):
    late = pipe.isel(time=[12, 13, 14, 16, 17, 20, 21, 22, 24, 25, 27, 28]).copy(deep=True)
    late["phi"][6] = np.nan
    late["u"][6] = late["v"][6] = late["p"][6] = np.nan
    _, report = inferred(late)
    assert report["errors"]["velocity"] < 0.06
    assert report["affected_times"]["spin_up"][0][0] == pytest.approx(0.9)


def test_wrong_fluids_are_noticed(pipe, inferred):
    early = pipe.isel(time=slice(0, 16))
    flow, report = inferred(early, gravity=0)
    assert "--gravity is 0" in report["verdict"]["text"] and report["constants"] == {}
    assert report["errors"]["velocity"] < 0.05
    assert flow["p"][8][flow["phi"][8] > 0.5].isnull().all()
    _, report = inferred(early, surface_tension=30)
    assert "suggest a surface tension" in report["verdict"]["text"] and report["constants"] == {}
    assert report["verdict"]["doubts"][0]["fields"] == ["p"]


def test_two_bubbles_merge(inferred):
    pair = {"radius": 0.15, "centre_x": (0.5, 0.5), "centre_y": (0.3, 0.68), "surface_tension": 8}
    _, report = inferred(
        simulate_flow("rising-bubble", resolution=96, height=1.5, duration=1.8, times=37, **pair)
    )
    assert report["errors"]["velocity"] < 0.08 and report["errors"]["p"] < 0.1
    assert len(report["affected_times"]["merging"]) == 1


def test_a_weightless_bubble_s_oscillation_gives_its_surface_tension(drawn, inferred):
    frequency = np.sqrt(6 * 0.07 / (1000 * RADIUS**3))  # Rayleigh's, for a cylinder
    times = np.linspace(0, 4 * np.pi / frequency, 41)
    film = drawn(lambda t: [(2 + 2j, 1, 0.06 * np.sin(frequency * t))], times, 4, 4, 0.04)
    _, report = inferred(film, fluids="water-air", gravity=0, resolution=14)
    tension = report["constants"]["surface_tension"]
    assert 0.06 < tension["low"] < 0.07 < tension["high"] < 0.09


def test_hysing_s_bubble_from_another_solver_s_mask(shared, inferred):
    true = xr.load_dataset(shared / "inference" / "box.nc").isel(time=slice(0, 40))
    fluids = checks.HYSING_FLUIDS
    sides = ["left=slip", "right=slip", "top=wall", "bottom=wall"]
    flow, report = inferred(
        (true[["phi"]] > 0.5).astype(float), boundary=sides, resolution=14, fluids=None, **fluids
    )
    errors = checks.errors(flow, true)
    assert errors["velocity"] < 0.025 and errors["p"] < 0.025
    assert report["constants"]["surface_tension"]["value"] == pytest.approx(24.5, rel=0.05)


def test_a_wrong_pixel_size_gives_a_surface_tension_that_the_named_liquid_cannot_have(drawn, inferred):
    frequency = np.sqrt(6 * 0.07 / (1000 * RADIUS**3))
    times = np.linspace(0, 2 * np.pi / frequency, 21)
    film = drawn(lambda t: [(1 + 1j, 0.5, 0.08 * np.sin(frequency * t))], times, 2, 2, 0.02)
    _, report = inferred(film, fluids="water-air", gravity=0, resolution=12)
    assert report["verdict"]["failed"] and report["constants"] == {}
    assert "under a third" in report["verdict"]["text"] and "pixel size" in report["verdict"]["text"]

"""The flow solver against exact solutions and published runs."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import simulate_flow as checks
from bubbletool import read_fields, simulate_flow
from bubbletool.flow.mesh import liquid_fraction
from bubbletool.simulate.two_phase.run import bubble_areas, gas_mean


@pytest.mark.parametrize("slip_length", [0, 1e-6])
def test_poiseuille_flow_is_met_to_second_order(slip_length):
    coarse, fine = (checks.poiseuille_error(rows, slip_length) for rows in (10, 20))
    assert fine < 0.003
    assert coarse / fine == pytest.approx(4, rel=0.1)


def test_channel_flow_starts_as_its_fourier_series_says():
    flow = simulate_flow("bubble-swarm", bubbles=0, resolution=32, duration="300us", times=4, units="si")
    y, odd = flow["y"].values / 50e-6, np.arange(1, 40, 2)[:, None] * np.pi
    growth = 1 - np.exp(-(odd**2) * 1.0093e-3 / 998.2 * 300e-6 / 50e-6**2)
    exact = 1e5 * 50e-6**2 / 1.0093e-3 * (4 / odd**3 * np.sin(odd * y) * growth).sum(axis=0)
    np.testing.assert_allclose(flow["u"][-1], exact, atol=0.003 * exact.max())
    np.testing.assert_allclose(flow["p"][-1], 799.932 + 1e5 * (50e-6 - flow["x"]), atol=1e-3)


def test_a_bubble_at_rest_has_the_laplace_pressure():
    (coarse, _), (fine, stray_speed) = checks.laplace_errors(32), checks.laplace_errors(64)
    assert fine < min(0.015, coarse / 3)
    assert stray_speed < 1e-3


@pytest.mark.parametrize(("ends", "level"), [("slip", 2), ("periodic", 1)])
def test_still_liquid_has_hydrostatic_pressure(ends, level):
    flow = simulate_flow("rising-bubble", bubbles=0, ends=ends, resolution=16, times=2)
    assert not flow["u"].any() and not flow["v"].any()
    np.testing.assert_allclose(flow["p"][-1], 980 * (level - flow["y"]), atol=1e-3)


def test_every_field_converges_to_second_order_while_the_bubble_is_smooth():
    errors = checks.self_convergence((24, 48, 96), radius=1.5e-6, microseconds=400)
    assert (errors.loc[24] > 4 * errors.loc[48]).all()


def test_the_rising_bubble_approaches_hysing_s_figures():
    coarse, fine = (checks.rise(simulate_flow("rising-bubble", resolution=rows)) for rows in (64, 160))
    np.testing.assert_allclose(fine, checks.HYSING, rtol=0.015)
    assert abs(fine[1] - checks.HYSING[1]) < abs(coarse[1] - checks.HYSING[1]) / 3


def test_a_symmetric_bubble_rises_alike_between_walls_and_between_its_own_images():
    options = {"resolution": 40, "duration": 1, "times": 2}
    walled, joined = (simulate_flow("rising-bubble", ends=ends, **options) for ends in ("slip", "periodic"))
    for name in ("u", "v", "phi"):
        np.testing.assert_allclose(walled[name], joined[name], atol=1e-4)
    assert np.ptp((walled["p"] - joined["p"]).values[-1]) < 0.05


def test_the_single_bubble_is_nearer_the_authors_run_than_the_prototype(shared):
    flow = simulate_flow("single-bubble", duration="2000us", times=2, reinitialisation=4)
    errors = checks.errors_against(flow, pd.read_csv(shared / "bubblenet" / "reference_t2000.csv"))
    assert all(errors[name] < limit for name, limit in checks.PROTOTYPE.items()), errors


def test_gas_is_conserved_and_bounded_through_the_joined_ends():
    flow = simulate_flow("single-bubble", resolution=30, interface_width=0.75, reinitialisation=2, times=11)
    np.testing.assert_allclose(liquid_fraction(flow), 1 - np.pi * 4 / 75, atol=1e-8)
    assert flow["phi"].min() > -1e-9 and flow["phi"].max() < 1 + 1e-7
    assert flow["phi"][-1][flow["x"] < 0.5].max() > 0.9


def test_the_flow_does_not_depend_on_where_the_ends_are_joined():
    options = {"resolution": 30, "duration": "400us", "times": 2, "reinitialisation": 2}
    middle, across = (simulate_flow("single-bubble", centre_x=x, **options) for x in (7e-6, 14.5e-6))
    for name, tolerance in (("u", 1e-7), ("v", 1e-7), ("phi", 1e-4)):
        moved = np.roll(middle[name].values[-1].reshape(30, 90), 45, axis=1).ravel()
        np.testing.assert_allclose(across[name][-1], moved, atol=tolerance)
    np.testing.assert_allclose(bubble_areas(across, -1), bubble_areas(middle, -1))


def test_a_fast_bubble_catches_a_slow_one_and_they_merge():
    pair = {"bubbles": 2, "centre_x": (5e-6, 10e-6), "centre_y": (5e-6, 3.5e-6)}
    channel = {"length": 30e-6, "height": 20e-6, "left": 0, "resolution": 64, "interface_width": 1}
    flow = simulate_flow("bubble-swarm", duration="2000us", times=2, **pair, **channel)
    assert (len(bubble_areas(flow, 0)), len(bubble_areas(flow, -1))) == (2, 1)


def test_a_bubble_a_thousand_times_lighter_than_the_liquid_rises_steadily():
    fluids = {"gas_density": 1, "gas_viscosity": 0.1, "surface_tension": 1.96}
    flow = simulate_flow("rising-bubble", resolution=48, times=7, **fluids)
    assert (np.diff(gas_mean(flow, "y")) > 0.05).all()
    assert np.ptp(liquid_fraction(flow)) < 1e-8


def test_a_sphere_at_rest_has_twice_the_laplace_pressure_of_a_circle():
    options = {"gravity": 0, "height": 1, "resolution": 48, "duration": 1, "times": 2}
    flow = simulate_flow("rising-bubble", axisymmetric=True, **options).isel(time=-1)
    distance = np.hypot(flow["x"], flow["y"] - 0.5)
    jump = flow["p"][distance < 0.08].mean() - flow["p"][distance > 0.45].mean()
    assert jump == pytest.approx(2 * 24.5 / 0.25, rel=0.03)
    assert (flow["phi"] * 2 * np.pi * flow["x"] * flow["area"]).sum() == pytest.approx(np.pi / 48, rel=1e-5)


def test_a_small_sphere_between_open_sides_rises_at_hadamard_s_speed():
    coarse, fine = (abs(checks.hadamard_speed(rows) - 1) for rows in (48, 96))
    assert fine < min(0.035, coarse / 1.8)


def test_a_bubble_in_a_tube_rises_as_it_does_in_interfoam(shared):
    flow = simulate_flow("rising-bubble", axisymmetric=True, boundary="right=wall", resolution=128, times=4)
    other = read_fields(shared / "inference" / "tube.nc").assign_attrs(axisymmetric=1)
    assert gas_mean(flow, "y")[-1] == pytest.approx(gas_mean(other, "y")[-1], rel=0.02)


def test_a_bubble_passes_an_open_top_as_if_the_tank_went_on():
    options = {"resolution": 32, "height": 1, "duration": 4, "times": 5}
    short = simulate_flow("rising-bubble", boundary="top=open", **options)
    tall = simulate_flow("rising-bubble", **options | {"height": 3, "resolution": 96})
    assert short["phi"][-1].max() < 0.1
    np.testing.assert_allclose(short["v"], tall["v"][:, : 32 * 32], atol=0.005)

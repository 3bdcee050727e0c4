import numpy as np

import bubbletool
from bubbletool.flow.dataset import make_fields
from bubbletool.flow.interpolation import best_radial_basis, mean_error
from bubbletool.geometry.lattice import grid_points


def drifting(times, start=0.4):
    """A bubble in a uniform stream, with a jump in pressure."""
    x, y = grid_points([0, 0], [3, 1], 45, 15).T
    t = np.asarray(times, float)
    phi = 1 / (1 + np.exp((np.hypot(x - start - t[:, None], y - 0.5) - 0.2) / 0.03))
    return make_fields(x, y, t, {"u": 1 + 0 * phi, "v": 0 * phi, "p": 10 * phi - x, "phi": phi})


def test_a_bubble_that_moves_more_than_its_width_is_carried_between_times(train):
    times = np.arange(5) * 0.5
    run, truth = train(drifting(times), adam_steps=1000, correction=True), drifting(times[1:] - 0.25)
    predicted = bubbletool.predict(run, like=truth)
    assert bubbletool.score(predicted, truth)["iou"]["phi"] > 0.85
    np.testing.assert_allclose(predicted["phi"].sum("node"), truth["phi"].sum("node"), rtol=0.05)
    assert np.abs(predicted["p"] - truth["p"]).mean() < 0.1
    assert run.metrics["gas_volume_drift"]["model"] < 0.05


def test_neither_coarsening_nor_an_outflow_counts_as_the_datas_drift(train):
    coarse = bubbletool.coarsen(drifting(np.linspace(0, 1.6, 17), start=1.5), nodes=200)
    drift = train(coarse).metrics["gas_volume_drift"]
    assert drift["data"] < 0.02 and 0.8 < drift["until"] < 1.4


def test_times_that_crowd_together_do_not_make_the_spline_ring(flow, train):
    times = np.array([0, 1e-4, 2e-4, 4e-4, 1e-3, 0.2, 0.4, 0.6, 0.8, 1])
    x, y = grid_points([0, 0], [2, 1], 30, 15).T

    def fields(times, noise):
        p = np.sin(9 * x) * np.cos(7 * y) * (1 + times[:, None])
        return make_fields(x, y, times, {"p": p + np.random.default_rng(0).normal(0, noise, p.shape)})

    run, truth = train(fields(times, 0.003), adam_steps=100, correction=True), fields(np.array([0.1, 0.3]), 0)
    assert run.metrics["parameters"]["corrections"]
    assert np.abs(bubbletool.predict(run, like=truth)["p"] - truth["p"]).mean() < min(
        0.02, 1.5 * run.metrics["mae"]["p"]
    )


def test_the_baseline_interpolates_the_logit_of_phi():
    truth = drifting([0])
    kernel, values = best_radial_basis(truth.isel(node=slice(None, None, 2)), truth)["phi"]
    assert "logit" in kernel and mean_error(values, truth["phi"].values) < 1e-3


def test_points_that_each_have_their_own_time_are_enough(train):
    x, y, t = np.random.default_rng(0).random((3, 400, 1))
    t = np.sort(t, axis=0)
    run = train(make_fields(x, y, t[:, 0], {"p": x * t + y}))
    found = bubbletool.predict(run, like=make_fields([0.2, 0.9], [0.5, 0.1], [0.5], {}))["p"]
    np.testing.assert_allclose(found, [[0.6, 0.55]], atol=0.02)
    assert run.metrics["scope"] == "unseen times"

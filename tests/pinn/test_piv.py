"""What the data alone decides, without training; and one mean flow."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bubbletool
from benchmarks import exact_flows
from benchmarks.exact_flows import WATER, as_piv, pressure_error, wandering_vortex
from bubbletool.flow.dataset import make_fields, positions, with_verdict
from bubbletool.flow.divergence import SUSPICIOUS
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import open_stack
from bubbletool.pinn.job import TrainingJob
from bubbletool.pinn.piv.averaging import average
from bubbletool.pinn.piv.windows import window_noise
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.stresses import StressField
from bubbletool.pinn.training import judging
from bubbletool.verdict import Doubt, Verdict

SNAPSHOTS, MEAN = wandering_vortex(100, side=33)
ONE = SNAPSHOTS.isel(time=[0])


def job_of(fields, **options):
    return TrainingJob(fields, TrainSettings(**options), "The data")


def averaged(source):
    with open_stack(source, ReadOptions()) as stack:
        return average(stack, "The data")


@settings(max_examples=10)
@given(width=st.sampled_from([1, 2, 4]), deviation=st.floats(0.002, 0.02), seed=st.integers(0, 99))
def test_the_noise_and_the_overlap_are_found_from_the_data_alone(width, deviation, seed):
    found = window_noise(as_piv(SNAPSHOTS.isel(time=slice(3)), deviation, width, seed=seed))
    assert found.width == width and found.deviation == pytest.approx(deviation, rel=0.25)


def test_shared_noise_is_held_out_in_whole_times_or_in_blocks():
    resolved = exact_flows.taylor_green()[0]
    assert job_of(as_piv(resolved, 0.5)).split.nodes.any()
    split = job_of(as_piv(resolved, 0.5, width=4)).split
    assert split.times.any() and not split.nodes.any()
    held = job_of(as_piv(ONE, 0.003, width=4)).split.nodes.reshape(33, 33)
    assert (held[:, 1:] & held[:, :-1]).sum() > 0.7 * held.sum() and not held[[0, -1]].any()


@pytest.mark.parametrize("width", [1, 4])
def test_noise_in_a_parallel_flow_is_no_divergence(width):
    channel = ONE.assign(u=0 * ONE["u"] + 0.1 * (1 - (ONE["y"] / 0.016) ** 2), v=0 * ONE["v"])
    assert job_of(as_piv(channel, 0.005, width)).flow.divergence().relative() < SUSPICIOUS


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize(
    ("u", "v", "sign", "cause"), [("u", "v", -1, "wrong sign for y"), ("v", "u", 1, "are swapped.")]
)
def test_a_misread_velocity_is_named(u, v, sign, cause, width):
    good = as_piv(ONE, 0.002, width)
    job = job_of(good.assign(u=good[u], v=sign * good[v]))
    assert cause in judging.divergence_doubt(job.flow, 0.5, job.settings).cause
    assert judging.divergence_doubt(job_of(good).flow, 0.5, job.settings) is None


def test_snapshots_are_refused_a_pressure_but_a_steady_flow_measured_often_is_not():
    snapshots = as_piv(SNAPSHOTS.isel(time=slice(8)), 0.003, width=2, wild=0.02)
    with pytest.raises(bubbletool.InputError, match="add --average"):
        job_of(snapshots, **WATER)
    assert job_of(snapshots).flow.unresolved
    assert job_of(snapshots, liquid_density=1, liquid_viscosity=1).flow.liquid.reynolds < 1
    steady = SNAPSHOTS.isel(time=[0] * 8).assign_coords(time=snapshots["time"])
    for width in (1, 4):
        assert not job_of(as_piv(steady, 0.01, width, wild=0.02), **WATER).flow.unresolved


def test_a_flow_across_the_plane_fails_p_but_a_uniform_or_noisy_w_does_not():
    def doubts(w):
        flow = job_of(ONE[["u", "v"]].assign(w=w), **WATER).flow
        return [doubt.fields for doubt in judging.pressure_doubts(flow, 0.1, is_split=False)]

    assert doubts(0.6 * ONE["u"]) == [("p",)]
    assert doubts(0 * ONE["u"] + np.random.default_rng(0).normal(0.3, 0.04, ONE["u"].shape)) == []


@settings(max_examples=3)
@given(width=st.sampled_from([1, 2]), seed=st.integers(0, 99))
def test_an_average_leaves_out_wild_vectors_and_noise(width, seed):
    found = averaged(as_piv(SNAPSHOTS, 0.01, width, wild=0.03, seed=seed))
    u, v = (SNAPSHOTS[name] - SNAPSHOTS[name].mean("time") for name in "uv")
    for name, true in {"uu": u * u, "vv": v * v, "uv": u * v}.items():
        true = true.mean("time").values
        assert np.linalg.norm(found[name].values - true) < 0.12 * np.linalg.norm(true)
        assert abs((found[name].values - true).mean()) < 0.5 * 0.01**2
    assert np.abs(found["u"].values - SNAPSHOTS["u"].mean("time").values).mean() < 0.0015


def test_an_average_takes_no_more_memory_for_more_snapshots():
    def peak(count):
        with open_stack(as_piv(SNAPSHOTS.isel(time=slice(count)), 0.01), ReadOptions()) as stack:
            tracemalloc.start()
            average(stack, "The data")
            size = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return size

    assert peak(100) < 1.2 * peak(30)


def test_the_stresses_divergence_about_an_axis():
    r, z = positions(exact_flows.hill(12)[0]).T
    stresses = make_fields(r, z, [0], {"uu": [r**2], "vv": [z**2], "uv": [r * z]})
    np.testing.assert_allclose(
        StressField(stresses, 0).divergence(np.array([[0.3, 0.2, 0]])), [[0.9, 0.8]], 1e-3
    )


@pytest.mark.parametrize(
    ("fields", "options", "message"),
    [
        (ONE, {"average": True}, "at least 10 snapshots"),
        (SNAPSHOTS.assign(uu=SNAPSHOTS["u"].drop_attrs() ** 2), {"average": True}, "a mean already"),
        (ONE.assign(uu=ONE["u"].drop_attrs() ** 2), WATER, "no vv or uv"),
    ],
)
def test_an_unusable_mean_is_refused(fields, options, message):
    with pytest.raises(bubbletool.InputError, match=message):
        bubbletool.train_pinn(fields, **options)


def test_data_that_is_used_despite_its_verdict_passes_it_on():
    doubted = with_verdict(ONE[["u", "v"]], Verdict((Doubt("It is wrong.", fields=("u",)),)))
    job = TrainingJob(doubted, TrainSettings(**WATER), "The data", despite_verdict=True)
    assert Verdict(tuple(job.inherited)).doubted_fields == ["u", "p"]


def test_snapshots_give_the_mean_pressure(train):
    """Without the stresses, it is 20% off."""
    run = train(
        as_piv(SNAPSHOTS, 0.003), average=True, width=31, adam_steps=600, momentum_weight=0.1, **WATER
    )
    assert run.verdict.sound and pressure_error(bubbletool.predict(run)["p"], MEAN) < 0.06

import numpy as np
import pytest

import bubbletool
from benchmarks import exact_flows
from benchmarks.exact_flows import pressure_error
from benchmarks.paper_problem import trainer_of
from bubbletool.flow.dataset import make_fields, positions

SMALL = {"width": 31, "adam_steps": 600, "momentum_weight": 0.1}


@pytest.mark.parametrize("radius", [None, "x", "y"])
def test_the_residual_is_that_of_the_models_own_fields(radius):
    """By finite differences in SI, of untrained networks on data in mm and ms."""
    fields, liquid = exact_flows.taylor_green(6, 3)
    gravity = 0.0 if radius == "y" else 0.3
    about = {"axisymmetric": True, "radius": radius} if radius else {}
    trainer, *_ = trainer_of(
        fields, width=9, depth=2, precision="float64", gravity=gravity, **liquid, **about
    )
    model, momentum = trainer.model(trainer.best), trainer.problem.terms[-1]
    points = np.random.default_rng(0).uniform([1, 1, 20], [3, 2, 80], (6, 3))

    def at(shift=0):
        return np.column_stack(list(model.at(points + shift, "uvp").values())) * [1e-3, 1e-3, 1]

    steps = np.diag([1e-3, 1e-3, 1e-2])
    by = [(at(step) - at(-step)) / (2e-3 * step.sum()) for step in steps]
    laplacian = sum((at(step) - 2 * at() + at(-step)) / 1e-12 for step in steps[:2])
    if radius:
        axis = "xy".index(radius)
        r = 1e-3 * points[:, axis : axis + 1]
        laplacian += by[axis] / r - np.eye(3)[axis] * at() / r**2
    inertia = by[2] + at()[:, :1] * by[0] + at()[:, 1:2] * by[1] + [0, gravity, 0]
    force = liquid["liquid_viscosity"] * laplacian[:, :2] - np.column_stack([by[0][:, 2], by[1][:, 2]])
    expected = inertia[:, :2] - force / liquid["liquid_density"]
    scaling = model.subnet("psi").scaling
    unit = (1e-3 * scaling.scale[0, 0]) ** 2 / (1e-3 * scaling.length)
    found = momentum.measured(trainer.best, points).residual * unit
    np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())


def test_pressure_and_viscosity_come_from_scattered_tracks(train, tmp_path):
    truth, liquid = exact_flows.taylor_green(40)
    chosen = np.random.default_rng(0).random(truth["u"].shape).argsort(axis=1)[:, :120]
    values = {name: np.take_along_axis(truth[name].values, chosen, 1) for name in "uv"}
    units = {"x": "mm", "y": "mm", "time": "ms", "u": "mm/s", "v": "mm/s"}
    tracks = make_fields(*positions(truth)[chosen].transpose(2, 0, 1), truth["time"], values, units=units)
    options = liquid | SMALL | {"liquid_viscosity": "learn", "momentum_weight": None, "adam_steps": 1000}
    metrics = train(tracks, tmp_path / "run", **options).metrics
    predicted = bubbletool.predict(tmp_path / "run", like=truth, error=True)
    assert pressure_error(predicted["p"], truth) < 0.05 and predicted["p"].attrs["units"] == "Pa"
    assert np.abs(predicted["p"].mean("node")).max() < 0.02 * truth["p"].std()
    true = truth["p"] - truth["p"].mean("node")
    assert ((predicted["p_low"] < true) & (true < predicted["p_high"])).mean() > 0.8
    found = metrics["constants"]["liquid_viscosity"]
    assert found["low"] < liquid["liquid_viscosity"] < found["high"] < 1.5 * found["low"]
    assert found["value"] == pytest.approx(liquid["liquid_viscosity"], rel=0.05)
    assert metrics["verdict"]["sound"] and "relative to its mean" in " ".join(metrics["notes"])


def test_a_pipe_seen_on_both_sides_of_its_axis_is_folded_and_gives_its_pressure_drop(train):
    half, liquid = exact_flows.pipe(12)
    r, z = positions(half).T
    values = {"u": np.zeros((1, 2 * len(r))), "v": np.tile(half["v"].values, 2)}
    units = {"x": "um", "y": "um", "u": "m/s", "v": "m/s"}
    both = make_fields(np.r_[300 + r, 300 - r], np.r_[z, z], [0], values, units=units)
    run = train(both, axis=300, boundary=["right=wall"], correction=True, **liquid, **SMALL)
    predicted = bubbletool.predict(run, like=both)
    assert predicted["x"].max() == pytest.approx(50) and predicted.attrs["axisymmetric"]
    assert np.polyfit(predicted["y"], predicted["p"][0], 1)[0] == pytest.approx(
        np.polyfit(z, half["p"][0], 1)[0], rel=0.03
    )
    assert not run.metrics["parameters"]["corrections"] and "steady" in " ".join(run.metrics["notes"])


def test_a_pipe_does_not_tell_its_viscosity(train):
    fields, liquid = exact_flows.pipe(12)
    with pytest.raises(bubbletool.RunError, match="does not tell its viscosity"):
        train(fields[["u", "v"]], **liquid | SMALL | {"liquid_viscosity": "learn"})


def test_a_wrong_viscosity_fails_the_verdict_on_p_and_the_rest_can_be_used(cli, quick_flags, tmp_path):
    data = bubbletool.write_fields(exact_flows.kovasznay(16)[0][["u", "v"]], tmp_path / "piv.nc")
    folder, output = tmp_path / "run", tmp_path / "out.nc"
    options = [*quick_flags, "--liquid-density=800", "--liquid-viscosity=200", "--momentum-weight=0.1"]
    assert cli("train-pinn", data, "-o", folder, *options, status=3).out.startswith("Verdict: failed for p.")
    assert "already holds" in cli("train-pinn", data, "-o", folder, *options, status=3).err
    assert "Left out p" in cli("predict", folder, "-o", output).err
    assert list(bubbletool.read_fields(output)) == ["u", "v"]
    cli("predict", folder, "-o", output, "--despite-verdict")
    assert "p" not in bubbletool.read_fields(output)
    assert bubbletool.read_fields(output, despite_verdict=True).attrs["liquid_density"] == 800
    run = bubbletool.load_run(folder)
    assert run.verdict.doubted_fields == ["p"] and "contradicts the momentum equation" in run.verdict.reasons


def test_a_slice_of_a_3d_flow_contradicts_the_equation(train):
    """Vortices whose fluid leaves the plane."""
    fields, liquid = exact_flows.kovasznay(16)
    x, y = 3 * positions(fields).T
    sliced = fields[["u", "v"]].copy(data={"u": [np.sin(x) * np.cos(y)], "v": [-0.3 * np.cos(x) * np.sin(y)]})
    run = train(sliced, **liquid | SMALL | {"adam_steps": 100})
    assert run.verdict.doubted_fields == ["u", "v", "p"] and "does not look planar" in run.verdict.reasons

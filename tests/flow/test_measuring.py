"""`measure` on flows that are known exactly."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bubbletool
from benchmarks.known_measures import MESHES, SI, nodes
from bubbletool.api.measure import measure
from bubbletool.flow.dataset import Domain, Patch, make_fields
from bubbletool.flow.domain.sides import find_sides
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.measurements import measure_flow
from bubbletool.flow.measuring.samplers import ModelSampler
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.verdict import Doubt, Verdict


def flow(points, times=(1.0,), units=SI, domain=None, **fields):
    x, y = points
    values = {name: np.array([one(x, y, t) + 0 * x for t in times]) for name, one in fields.items()}
    return make_fields(x, y, times, values, units=units, domain=domain)


POISEUILLE = {
    "u": lambda x, y, t: 6 * t * y * (1 - y),
    "v": lambda x, y, t: 0,
    "p": lambda x, y, t: 12 * (2 - x),
}


@pytest.mark.parametrize("kind", MESHES)
def test_poiseuille_flow(kind):
    found = measure(
        flow(nodes(kind, 32), (1, 2), **POISEUILLE),
        probe="0.77,0.3",
        line=["1,-0.5,1,1.5", "0.3,0,1.5,1"],
        force=["bottom", "top", "left"],
        liquid_viscosity=0.5,
    ).tables
    assert found["probes"][["u", "p"]].to_numpy() == pytest.approx(
        np.array([[1.26, 14.76], [2.52, 14.76]]), rel=0.006
    )
    assert found["flux"]["flux"].tolist() == pytest.approx([1, 2, 1, 2], rel=0.004)
    profile = found["profiles"].query("name == 'line 1,-0.5,1,1.5' and time == 1")
    assert profile["u"].notna().tolist() == profile["y"].between(-0.004, 1.004).tolist()
    forces = found["forces"].query("time == 1").set_index("name")
    assert forces.loc[["bottom", "top"], "mean_wall_shear"].tolist() == pytest.approx([3, 3], rel=1e-3)
    assert forces["force_x"].tolist() == pytest.approx([6, 6, -24], rel=1e-3)
    assert forces["force_y"].tolist() == pytest.approx([-24, 24, 0], abs=0.03)


@pytest.mark.parametrize("kind", MESHES)
def test_wall_shear_converges_at_second_order(kind):
    def error(count):
        fields = flow(
            nodes(kind, count), u=lambda x, y, t: np.sin(3 * y) * (1 + x), v=lambda x, y, t: y**2 * x
        )
        shear = measure(fields, force="bottom", liquid_viscosity=1).tables["shear"]
        return np.abs(shear["wall_shear"] / (3 + 3 * shear["x"]) - 1).mean()

    assert np.log2(error(20) / error(80)) / 2 > 1.8


def test_other_units_and_a_pressure_over_the_density():
    units = {"x": "mm", "y": "mm", "time": "ms", "u": "cm/s", "v": "cm/s", "p": "m^2/s^2"}
    fields = flow(nodes("centres", 20), units=units, **POISEUILLE)
    found = measure(fields, force="bottom", line="1,0,1,1", probe="1,0.5", fluids="water-air")
    assert found.tables["forces"]["mean_wall_shear"].item() == pytest.approx(1.002e-3 * 60)
    assert found.tables["forces"]["force_y"].item() == pytest.approx(-24e-3 * 998.2)
    assert found.table("flux")["flux (m^2/s)"].item() == pytest.approx(1e-5, rel=0.005)
    assert found.table("probes")["u (cm/s)"].item() == pytest.approx(1.5, rel=0.005)
    with pytest.raises(bubbletool.InputError, match="--liquid-density"):
        measure(fields, force="bottom")


def test_a_pipe():
    x, y = nodes("centres", 40)
    fields = flow((y, x), u=lambda r, z, t: 0, v=lambda r, z, t: 2 * (1 - r**2), phi=lambda r, z, t: 0.25)
    found = measure(
        fields, axisymmetric=True, line="1,1,0,1", force="right", liquid_viscosity=2, gas_viscosity=1
    )
    assert found.tables["flux"][["flux", "gas_flux"]].to_numpy()[0] == pytest.approx(
        [np.pi, np.pi / 4], rel=0.002
    )
    assert found.table()["viscous_force_y (N)"].iat[-1] == pytest.approx(1.75 * 4 * 2 * np.pi * 2)
    with pytest.raises(bubbletool.InputError, match="gas touches the wall"):
        measure(fields, axisymmetric=True, force="right", liquid_viscosity=2)


def test_stokes_drag_on_a_sphere():
    """A third of 6πμUa is pressure. The nodes are the centres of cells, and the patch is a polygon."""
    radius, angle = np.meshgrid(1.05 ** (np.arange(40) + 0.5), (np.arange(60) + 0.5) * np.pi / 60)
    ends = np.exp(1j * np.linspace(np.pi / 2, -np.pi / 2, 61))
    ends = np.column_stack([ends.real, ends.imag])

    def rod(r, z):
        return np.hypot(r, z)

    fields = flow(
        ((radius * np.sin(angle)).ravel(), (radius * np.cos(angle)).ravel()),
        domain=Domain(True, patches={"Ball": Patch("wall", np.stack([ends[:-1], ends[1:]], axis=1)[::-1])}),
        u=lambda r, z, t: 0.75 * r * z * (rod(r, z) ** -5 - rod(r, z) ** -3),
        v=lambda r, z, t: (
            1
            - 0.75 / rod(r, z) * (1 + z**2 / rod(r, z) ** 2)
            - 0.25 / rod(r, z) ** 3 * (1 - 3 * z**2 / rod(r, z) ** 2)
        ),
        p=lambda r, z, t: -1.5 * z / rod(r, z) ** 3,
    )
    found = measure(fields, force="ball", liquid_viscosity=1).tables
    assert found["forces"][["pressure_force_y", "force_y"]].to_numpy()[0] == pytest.approx(
        [2 * np.pi, 6 * np.pi], rel=0.02
    )
    assert (np.diff(found["shear"]["y"]) > 0).all()
    with pytest.raises(bubbletool.InputError, match="outside the fluid"):
        measure(fields, probe="0.5,0.5")


def test_small_gaps_are_bridged_and_a_large_one_gives_no_flux():
    x, y = nodes("corners", 40)
    fields = flow((x, y), (1, 1.5), **POISEUILLE)
    for name in "uv":
        fields[name][0, np.random.default_rng(0).random(len(x)) < 0.1] = np.nan
        fields[name][1, np.hypot(x - 1, y - 0.5) < 0.3] = np.nan
    flux = measure(fields, line="1,0,1,1").tables["flux"]["flux"]
    assert flux.tolist() == pytest.approx([1, np.nan], rel=0.005, nan_ok=True)


def test_a_mesh_that_moves():
    x, y = np.stack([nodes("unstructured", 12), nodes("stretched", 12)], axis=1)
    fields = make_fields(x, y, [0, 1], {"p": 3 * x - y}, units=SI)
    assert measure(fields, probe="0.9,0.2").tables["probes"]["p"].tolist() == pytest.approx([2.5, 2.5])


@given(st.integers(4, 60), st.sampled_from([1e-5, 0.003, 1, 250]), st.booleans())
def test_the_sides_of_a_grid_are_found(count, size, centres):
    x, y = nodes("centres" if centres else "corners", count)
    fields = flow(
        (size * x, size * y), u=lambda x, y, t: y * (size - y), v=lambda x, y, t: x * (2 * size - x)
    )
    assert find_sides(fields).box / size == pytest.approx(np.array([[0, 2], [0, 1]]), abs=1e-6)


def test_the_command_writes_tables_with_units_and_curves(cli, tmp_path):
    bubbletool.write_fields(
        flow(nodes("centres", 16), (1, 2, 3), **POISEUILLE), source := tmp_path / "flow.nc"
    )
    asked = ["--probe", "1,0.5", "--line", "1,0,1,1", "--force", "bottom=0", "--fluids", "water-air"]
    assert "mean_wall_shear" in cli("measure", source, *asked, "-o", tmp_path / "t.csv", "--dpi", 40).out
    table = pd.read_csv(tmp_path / "t.csv").groupby("name").last()
    assert table.loc["bottom=0", "mean_wall_shear (Pa)"] == pytest.approx(18 * 1.002e-3)
    assert table.loc["probe 1,0.5", "p (Pa)"] == pytest.approx(12)
    figures = {path.stem for path in tmp_path.glob("*.png")}
    assert figures == {f"t_{name}" for name in ("probes", "profiles", "flux", "forces", "shear")}
    printed = json.loads(cli("measure", source, *asked, "--time", 2.2, "--json").out)
    assert printed["flux"]["line 1,0,1,1"] == {"time": [2], "flux": [pytest.approx(2, rel=0.005)]}
    for wrong, cause in [
        ([], "--probe, --line or --force"),
        (["--probe", "1000,500"], "x = 0 to 2"),
        (["--probe", "1;2"], "X,Y"),
        (["--force", "inlet"], "left, right, bottom, top"),
        (["--force", "top=0"], "near y = 1"),
        (["--probe", "1,1", "--time", "9"], "1 to 3"),
        (["--probe", "1,1", "--border", "keep"], "does not apply"),
    ]:
        assert cause in cli("measure", source, *wrong, status=2).err


def test_a_run_is_evaluated_at_the_places_themselves(request):
    run = bubbletool.load_run(request.config.rootpath / "tests" / "fixtures" / "run-v1")
    predicted = bubbletool.predict(run)
    node = int(np.hypot(*(predicted[axis].values - predicted[axis].values.mean() for axis in "xy")).argmin())
    x, y = (predicted[axis].values[node] for axis in "xy")
    history = measure(run, probe=f"{x!s},{y!s}").tables["probes"]
    assert history["u"].to_numpy() == pytest.approx(predicted["u"].values[:, node], rel=1e-4, abs=1e-9)


def test_a_models_wall_shear_and_flux():
    """The model here is the exact flow, and the nodes are too few to show it."""
    fields = flow(nodes("corners", 3), **POISEUILLE)

    def model(places):
        return {name: np.atleast_2d(one(*places.T, 1) + 0 * places[:, 0]) for name, one in POISEUILLE.items()}

    asked = FlowMeasures(line=("1,-1,1,2",), force=("top",))
    found = measure_flow(
        ModelSampler(fields, find_sides(fields), model, bounded=True), asked, Fluids(liquid_viscosity=2)
    ).tables
    assert found["flux"]["flux"].item() == pytest.approx(1, rel=1e-4)
    assert found["forces"][["force_x", "force_y"]].to_numpy()[0] == pytest.approx([24, 24])


def test_the_walls_of_averaged_cells(shared):
    walls = measure(shared / "inference" / "box.nc", force=["bottom", "left"], time=1).tables["shear"]
    assert walls[["x", "y"]].min().tolist() == pytest.approx([0, 0], abs=1e-9)


def test_the_drag_on_an_obstacle(shared):
    found = measure(
        shared / "cfd-exports" / "openfoam-obstacle",
        force="obstacle",
        line="2.25,0,2.25,2",
        probe="2.25,0.7",
        time=4,
    )
    assert found.tables["forces"]["pressure_force_x"].item() == pytest.approx(794, rel=0.03)
    assert found.tables["flux"]["flux"].item() == pytest.approx(2, rel=0.002)  # as much as enters
    assert found.tables["probes"]["u"].item() == pytest.approx(0, abs=1e-6)


def test_a_run_whose_pressure_is_doubted_gives_its_velocity_alone(request):
    run = bubbletool.load_run(request.config.rootpath / "tests" / "fixtures" / "run-v2-inferred")
    run.metrics["verdict"] = Verdict((Doubt("It is off.", fields=("p",)),)).stored()
    x, y = (float(run.support[axis].mean()) for axis in "xy")
    asked = {
        "probe": f"{x},{y}",
        "force": "bottom",
        "time": float(run.support["time"][-1]),
        "extrapolate": True,
    }
    asked["gas_viscosity"] = 1e-5
    found = measure(run, **asked)
    assert found.left_out == ("p",) and "p" not in found.tables["probes"] and "u" in found.tables["probes"]
    assert list(found.tables["forces"]) == ["name", "time", "mean_shear_rate", "mean_wall_shear"]
    despite = measure(run, despite_verdict=True, **asked)
    assert "force_x" in despite.tables["forces"] and despite.verdict.failed

"""Every format that we write keeps the verdict, the units and the domain, and reading heeds them."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bubbletool
from bubbletool import InputError, read_fields, write_fields
from bubbletool.flow.dataset import Domain, Patch, domain_of, units_of, verdict_of, with_domain, with_verdict
from bubbletool.verdict import Doubt, Verdict

NO_PRESSURE = Doubt('The "snapshots" are unrelated, as x and y show.', "Try --average.", fields=("p",))


@pytest.fixture(params=["memory", ".nc", ".csv", ".mat", ".pvd"])
def stored(request, tmp_path):
    """Stores fields, and gives what is left of them when side and hidden files are not copied."""
    if request.param == ".pvd":
        pytest.importorskip("pyvista")

    def store(fields):
        if request.param == "memory":
            return fields
        path = write_fields(fields, tmp_path / f"a{request.param}")
        for lost in [*tmp_path.glob("*.json"), *tmp_path.glob(".*")]:
            lost.unlink()
        return path

    return store


def test_doubted_fields_are_left_out(stored, grid_flow, caplog):
    source = stored(with_verdict(grid_flow.assign(p_error=grid_flow.p), Verdict((NO_PRESSURE,))))
    fields = read_fields(source)
    assert list(fields) == ["u", "v", "phi"] and verdict_of(fields).headline == "failed for p"
    assert "left out p" in caplog.text and "Try --average." in caplog.text
    assert "p" in read_fields(source, despite_verdict=True)
    assert "p" not in bubbletool.coarsen(source, space_stride=1)


def test_doubted_times_are_left_out(stored, grid_flow):
    source = stored(with_verdict(grid_flow, Verdict((Doubt("Blurred.", frames=(1,)),), 3)))
    fields = read_fields(source)
    assert fields.time.values.tolist() == grid_flow.time.values[[0, 2]].tolist() and verdict_of(fields).sound
    np.testing.assert_array_equal(fields.u, grid_flow.u[[0, 2]])
    assert verdict_of(read_fields(source, despite_verdict=True)).doubted_frames == [1]
    assert verdict_of(bubbletool.coarsen(source, space_stride=1, time_stride=2, despite_verdict=True)).sound


def test_a_whole_failure_is_refused(stored, grid_flow):
    source = stored(with_verdict(grid_flow, Verdict((Doubt("It is 100% off."),))))
    with pytest.raises(InputError, match="100% off.*--despite-verdict"):
        read_fields(source)
    assert verdict_of(read_fields(source, despite_verdict=True)).unusable
    assert read_fields(source, positions_only=True).sizes["node"] == 20


def test_nothing_but_doubted_fields_is_refused(grid_flow):
    with pytest.raises(InputError, match="has only p"):
        read_fields(with_verdict(grid_flow[["p"]], Verdict((NO_PRESSURE,))))


@pytest.fixture
def described(grid_flow):
    fields = with_domain(grid_flow, Domain(True, {"y": (-0.5, 3.5)})).assign(uv=grid_flow.u**2, w=grid_flow.v)
    for name, unit in {"x": "µm", "y": "µm", "time": "ms", "uv": "m^2/s^2"}.items():
        fields[name].attrs["units"] = unit
    for name in "uvw":
        fields[name].attrs["units"] = "m/s"
    return fields.assign_attrs(photographed=1, gravity=9.81, nodes_are="centres vertices")


def test_units_and_domain_need_no_side_file(stored, described):
    fields = read_fields(stored(described))
    assert units_of(fields) == units_of(described)
    assert {name: np.asarray(fields.attrs[name]).tolist() for name in described.attrs} == described.attrs
    np.testing.assert_allclose(fields[["uv", "w"]].to_array(), described[["uv", "w"]].to_array())


def test_any_rows_of_a_table_keep_their_meaning(tmp_path, described):
    table = pd.read_csv(write_fields(with_verdict(described, Verdict((NO_PRESSURE,))), tmp_path / "a.csv"))
    table[table["t"] > 0].sort_values("u").to_csv(tmp_path / "b.csv")
    fields = read_fields(tmp_path / "b.csv")
    assert units_of(fields)["y"] == "µm" and domain_of(fields).axisymmetric and "p" not in fields
    pd.concat([table, table.assign(t=table["t"] + 9, x_unit="mm")]).to_csv(tmp_path / "b.csv")
    with pytest.raises(InputError, match="both µm and mm"):
        read_fields(tmp_path / "b.csv")


def test_a_stale_side_file_is_ignored(tmp_path, described, rows):
    path = write_fields(described, tmp_path / "a.csv")
    rows[["x", "y", "t", "u", "v", "p", "phi"]].to_csv(path, index=False)
    fields = read_fields(path)
    assert units_of(fields) == {} and not domain_of(fields).axisymmetric


def test_patches_are_taken_only_from_their_own_side_file(tmp_path, grid_flow, caplog):
    for name, length in (("a", 1.0), ("b", 2.0)):
        wall = Patch("wall", np.array([[[0, 0], [length, 0]]]))
        write_fields(with_domain(grid_flow, Domain(patches={"floor": wall})), tmp_path / f"{name}.csv")
    assert list(domain_of(read_fields(tmp_path / "a.csv")).patches) == ["floor"]
    shutil.copy(tmp_path / "b_units.json", tmp_path / "a_units.json")
    assert not domain_of(read_fields(tmp_path / "a.csv")).patches and "has lost" in caplog.text


def test_a_table_from_before_the_columns_opens_with_its_side_file(tmp_path, rows):
    path, side = tmp_path / "a.csv", tmp_path / "a_units.json"
    units = {"x": "mm", "y": "mm", "time": "s", "p": "Pa"}
    side.write_text(json.dumps({"format_version": 1, "units": units, "domain": {"axisymmetric": 1}}))
    rows[["x", "y", "t", "u", "v", "p"]].to_csv(path, index=False)
    assert units_of(read_fields(path)) == units and domain_of(read_fields(path)).axisymmetric
    rows[["x", "y", "t", "u", "v"]].to_csv(path, index=False)
    assert units_of(read_fields(path)) == {}
    side.unlink()
    (tmp_path / ".a.csv.bubbletool").write_text(json.dumps({"kind": "fields", "files": {side.name: "0"}}))
    with pytest.raises(InputError, match="a_units.json.*missing"):
        read_fields(path)

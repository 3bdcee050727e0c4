import logging

import numpy as np
import pandas as pd
import pytest

from bubbletool import InputError, read_fields, tables
from bubbletool.api.kinds import kind_of
from bubbletool.flow.dataset import is_axisymmetric, mesh_moves, units_of
from bubbletool.flow.readers import source


@pytest.fixture
def read(tmp_path):
    def save_and_read(table, **options):
        table.to_csv(tmp_path / "flow.csv", index=False)
        return read_fields(tmp_path / "flow.csv", **options)

    return save_and_read


def test_rows_are_matched_by_position_and_time(rows, read, grid_flow, same_flow):
    same_flow(read(pd.concat([rows, rows[:7]]).sample(frac=1, random_state=0)), grid_flow)


def test_a_table_larger_than_memory_gives_the_same(rows, read, grid_flow, same_flow, monkeypatch):
    monkeypatch.setattr(source, "SPILL_BYTES", 0)
    monkeypatch.setattr(tables, "BLOCK_BYTES", 5000)
    same_flow(read(pd.concat([rows] * 5).sample(frac=1, random_state=0)), grid_flow)


@pytest.mark.parametrize(
    "header",
    [
        "T,U,V,P,PHI,X,Y",
        "Time,U:0,U:1,p,alpha.air,Points:0,Points:1",
        "Time,Velocity_0,Velocity_1,Pressure,gas fraction,Points_0,Points_1",
        "flow-time,x-velocity,y-velocity,pressure,air-vof,x-coordinate,y-coordinate",
        "t [s],Vx [m/s],Vy [m/s],p (Pa),void fraction,x_mm,y / mm",
    ],
)
def test_usual_names(rows, read, grid_flow, same_flow, header):
    same_flow(read(rows.set_axis(header.split(","), axis=1)), grid_flow)


def test_units_are_kept_or_stated_and_never_converted(rows, read, caplog):
    assert units_of(read(rows)) == {}
    fields = read(rows.rename(columns={"x": "x [mm]", "u": "u (m/s)"}), unit="time=ms")
    assert units_of(fields) == {"x": "mm", "y": "mm", "u": "m/s", "time": "ms"}
    assert fields.x.max() == 2
    overruled = read(rows.rename(columns={"x": "x [mm]"}), unit="length=m")
    assert units_of(overruled)["x"] == "m" and overruled.x.max() == 2 and "are not converted" in caplog.text
    with pytest.raises(InputError, match="m and mm"):
        read(rows.rename(columns={"x": "x [mm]", "y": "y [m]"}))


def test_capitals_beside_small_letters_are_other_things(rows, read, grid_flow, same_flow):
    same_flow(read(rows.assign(T=300.0, U=9.0)), grid_flow)
    assert read(rows[rows.t == 0].drop(columns="t").assign(T=300.0)).attrs["timeless"]


def test_two_candidates_are_never_guessed(rows, read):
    rows["pressure"] = 5.0
    with pytest.raises(InputError, match="p and pressure could each be p"):
        read(rows)
    assert (read(rows, field="p=pressure").p == 5).all()
    with pytest.raises(InputError, match="no variable 'q'"):
        read(rows, field="p=q")


def test_phi_is_the_gas(rows, read, grid_flow, same_flow, caplog):
    liquid = rows.assign(phi=1 - rows.phi)
    with caplog.at_level(logging.INFO):
        same_flow(read(liquid.rename(columns={"phi": "alpha.water"})), grid_flow)
    assert "phi = 1 - alpha.water" in caplog.text
    same_flow(
        read(liquid.rename(columns={"phi": "alpha.water"}).assign(**{"alpha.water.orig": 0})), grid_flow
    )
    unknown = liquid.rename(columns={"phi": "vof"})
    with pytest.raises(InputError, match="phi=1-vof"):
        read(unknown)
    same_flow(read(unknown, field="phi=1-vof"), grid_flow)
    assert "phi" not in read(unknown, field="phi=none")
    same_flow(read(rows.assign(phi=100 * rows.phi).rename(columns={"phi": "phi [%]"})), grid_flow)


def test_absent_rows_and_infinite_values_are_not_observed(rows, read, grid_flow, same_flow):
    rows.loc[30, "u"] = np.inf
    grid_flow["u"][1, 10] = np.nan
    for name in grid_flow.data_vars:
        grid_flow[name][0, 3] = np.nan
    same_flow(read(rows.drop(index=3)), grid_flow)


def test_nodes_that_change_make_a_moving_mesh(rows, read):
    rows["x"] += 0.1 * rows.t
    rows["u"] = rows.x
    fields = read(rows.drop(index=[0, 1]))
    assert mesh_moves(fields)
    assert fields.x.count("node").values.tolist() == [18, 20, 20]
    np.testing.assert_array_equal(fields.u, fields.x)


def test_different_values_at_one_node(rows, read):
    twice = pd.concat([rows, rows[:1].assign(u=10.0)])
    with pytest.raises(InputError, match=r"different values of u at \(0, 0\), t = 0"):
        read(twice)
    assert read(twice, merge_repeats=True).u[0, 0] == 5
    with pytest.raises(InputError, match="--field t=NAME"):
        read(rows.drop(columns="t"))


@pytest.mark.parametrize(
    ("flat", "plane", "along"), [("z", "xy", "uv"), ("y", "xz", "uw"), ("x", "yz", "vw")]
)
@pytest.mark.parametrize("levels", [[0.3], [0.0, 5.0]])
def test_one_cell_thick_is_2d_whichever_axis(rows, read, grid_flow, same_flow, flat, plane, along, levels):
    rows = rows.rename(columns=dict(zip("xyuv", plane + along, strict=True)))
    across = {"uvw"["xyz".index(flat)]: 1e-20}
    same_flow(read(pd.concat([rows.assign(**{flat: level}, **across) for level in levels])), grid_flow)


def test_a_3d_result_needs_a_slice(rows, read, grid_flow, same_flow):
    solid = pd.concat([rows.assign(z=z, p=rows.p + 10 * z) for z in (0, 0.1, 0.4)])
    with pytest.raises(InputError, match="3D result.*--slice z=0.2"):
        read(solid)
    same_flow(read(solid, slice="z=0.2"), grid_flow.assign(p=grid_flow.p + 2))
    with pytest.raises(InputError, match="from z = 0 to 0.4"):
        read(solid, slice="z=1")


def test_a_slice_of_scattered_nodes_is_exact_for_a_linear_field(read):
    cloud = pd.DataFrame(np.random.default_rng(0).random((3000, 3)), columns=list("xyz"))
    fields = read(cloud.assign(p=cloud.x + 2 * cloud.y + 3 * cloud.z), slice="y=0.5")
    assert fields.sizes["node"] > 100
    np.testing.assert_allclose(fields.p[0], fields.x + 1 + 3 * fields.y, atol=1e-6)


def test_positions_alone(rows, read):
    line = rows.loc[rows.y == 0, ["x", "y", "t"]]
    assert dict(read(line, positions_only=True).sizes) == {"time": 3, "node": 5}
    assert read(line[["x", "y"]], positions_only=True).attrs["timeless"]
    with pytest.raises(InputError, match="none of u, v, p and phi"):
        read(line)
    with pytest.raises(InputError, match="1D"):
        read(line.assign(u=1.0))


def test_a_probe_line_is_read_on_request(rows, read):
    assert read(rows[rows.y == 0], allow_line=True).sizes["node"] == 5


@pytest.mark.parametrize(
    ("column", "cell", "cause"),
    [("x", "", "position"), ("t", "", "without a time"), ("u", "1+2i", "complex"), ("p", "high", "row 5 ")],
)
def test_a_bad_cell_is_named(rows, read, column, cell, cause):
    rows = rows.astype(str)
    rows.loc[4, column] = cell
    with pytest.raises(InputError, match=cause):
        read(rows)


def test_a_file_cut_inside_a_number(rows, tmp_path):
    (tmp_path / "cut.csv").write_text(rows[:-2].to_csv(index=False)[:-2])
    with pytest.raises(InputError, match="cut short"):
        read_fields(tmp_path / "cut.csv")


def test_a_table_without_a_header(rows, tmp_path, grid_flow, same_flow):
    rows.to_csv(tmp_path / "bare.dat", sep=" ", header=False, index=False)
    with pytest.raises(InputError, match="--columns"):
        read_fields(tmp_path / "bare.dat")
    same_flow(read_fields(tmp_path / "bare.dat", columns=",".join(rows)), grid_flow)


@pytest.mark.parametrize(
    ("names", "options", "times"),
    [
        ("f_2 f_10 f_11", {}, [2, 10, 11]),
        ("f.2 f.10 f.11", {"time_step": 0.1}, [0.2, 1, 1.1]),
        ("probe0.1 probe0.2 probe0.10", {}, [1, 2, 10]),
        ("t0.1 t0.2 t0.3", {}, [0.1, 0.2, 0.3]),
        ("Re100_0.05 Re100_0.1 Re100_1", {}, [0.05, 0.1, 1]),
        ("t_5e-05 t_0.0001 t_0.00015", {}, [5e-5, 1e-4, 1.5e-4]),
    ],
)
def test_a_folder_with_times_in_the_names(rows, tmp_path, grid_flow, same_flow, names, options, times):
    for name, (_, step) in zip(names.split(), rows.groupby("t"), strict=True):
        step.drop(columns="t").sample(frac=1, random_state=len(name)).to_csv(tmp_path / f"{name}.csv")
    same_flow(read_fields(tmp_path, **options), grid_flow.assign_coords(time=times))


def test_a_time_column_wins_over_the_names(rows, tmp_path, grid_flow, same_flow):
    for number, (_, step) in enumerate(rows.groupby("t")):
        step.to_csv(tmp_path / f"flow_{number}.csv", index=False)
    same_flow(read_fields(tmp_path), grid_flow)
    rows.to_csv(tmp_path / "other_1.csv")
    with pytest.raises(InputError, match="several series"):
        read_fields(tmp_path)


def test_fields_and_bubbles_are_told_apart(tmp_path):
    (tmp_path / "a.csv").write_text("x [mm],y [mm],u,area\n0,0,1,1\n")
    (tmp_path / "b.csv").write_text("frame,time_s,track,x_mm,y_mm,area_mm2\n0,0,1,0,0,1\n")
    assert kind_of(tmp_path / "a.csv") == "fields"
    assert kind_of(tmp_path / "b.csv") == "bubbles"


def test_paraview_files(shared):
    fields = read_fields(shared / "cfd-exports/paraview-csv/probe")
    assert fields.time.values.tolist() == list(range(1, 51))
    assert fields.p.values[[0, -1], 0] == pytest.approx([-0.49662, -0.46178])
    assert float(fields.v[-1, 1]) == pytest.approx(0.045434)


@pytest.mark.parametrize(
    "header",
    ["t,u,w,p,phi,r,z", "t,u_r,u_z,p,phi,r,z", "t,v,u,p,phi,r,x", "t,ur,ux,p,phi,r,x"],
)
def test_a_radius_makes_the_flow_axisymmetric(rows, read, grid_flow, same_flow, header):
    fields = read(rows.set_axis(header.split(","), axis=1))
    same_flow(fields, grid_flow)
    assert is_axisymmetric(fields) and not is_axisymmetric(read(rows.assign(r=1.0)))


def test_a_refusal_names_its_cause_and_its_advice_works(rows, saved, advised, grid_flow, same_flow):
    first = rows.loc[rows.t == 0, ["x", "y", "u", "v", "p"]]
    wanted = grid_flow[["u", "v"]].isel(time=[0])
    bare = saved(first.to_csv(index=False, header=False))
    same_flow(advised(bare, "5 columns and no header"), wanted)
    same_flow(advised(bare, "has 5 columns, and --columns names 4", skip=1, columns="x,y,u,v"), wanted)
    renamed = saved(
        "Run 7\n" + first.drop(columns="p").rename(columns={"x": "a (m)", "y": "b"}).to_csv(index=False)
    )
    same_flow(advised(renamed, r"no x and y among a \(m\), b, u, v", 2), wanted)
    assert "p" in advised(saved(first[["x", "y", "p"]].rename(columns={"p": "my load"})), "none of u, v")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"x,u,p\n0,1,2\n1,2,3\n", "1D"),
        ("a.txt", b"Dear colleague,\nno numbers.\n", "no rows of numbers"),
        ("a.dat", bytes(range(9)) * 20, "binary"),
        ("a.plt", b"#!TDV112\x01\0\0\0", "binary Tecplot"),
        ("a.dat", b'(0 "fluent 19.2")\n(4 (60 0 0 1))', "Fluent's own"),
        ("B001.vc7", b"\0\0\1", "DaVis's own"),
    ],
)
def test_other_files_are_named_for_what_they_are(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_fields(tmp_path / name)


@pytest.mark.parametrize("form", ["{} @ t={}", "{}_t{}", "{} (t={} s)", "{}_{}", "{} time {}"])
def test_a_column_for_each_time(saved, grid_flow, same_flow, form):
    columns = {form.format(name, float(at.time)): at.values for name in grid_flow for at in grid_flow[name]}
    same_flow(read_fields(saved(pd.DataFrame({"x": grid_flow.x, "y": grid_flow.y, **columns}))), grid_flow)


def test_one_field_under_its_times_or_under_no_header(saved, tmp_path, grid_flow, same_flow):
    table = pd.DataFrame({"X": grid_flow.x, "Y": grid_flow.y, **{float(at.time): at for at in grid_flow.phi}})
    same_flow(read_fields(saved(table), field="phi=values"), grid_flow[["phi"]])
    table.to_excel(tmp_path / "bare.xlsx", header=False, index=False)
    found = read_fields(tmp_path / "bare.xlsx", columns="x,y,phi...", time_step=40)
    same_flow(found, grid_flow[["phi"]].assign_coords(time=[0, 40, 80]))


def test_fluent(rows, tmp_path, saved, grid_flow, same_flow):
    header = "cellnumber, x-coordinate,y-coordinate,axial-velocity,radial-velocity,pressure,water-liquid-vof"
    for time, step in rows.assign(water=1 - rows.phi).groupby("t"):
        lines = [
            f"{n:10}," + ",".join(f"{v:16.9E}" for v in row)
            for n, row in enumerate(step[[*"yxvup", "water", "y"]].values)
        ]
        saved("\n".join([f"{header},    x-coordinate", *lines, ""]), f"run-{time:.6f}")
    same_flow(fields := read_fields(tmp_path), grid_flow)
    assert is_axisymmetric(fields) and units_of(fields)["p"] == "Pa"
    assert read_fields(tmp_path / "run-0.500000").sizes["node"] == 20


def test_basilisk(rows, saved, tmp_path, grid_flow, same_flow):
    rows = rows.assign(f=1 - rows.phi)
    rows.loc[0, ["u", "v", "f"]] = 1e30
    for time, step in rows.groupby("t"):
        blocks = [row[[*"xyfuv"]].to_csv(sep=" ", header=False, index=False) for _, row in step.groupby("x")]
        saved("# 1:x 2:y 3:f 4:u.x 5:u.y\n" + "\n".join(blocks), f"field-{time:g}")
    same_flow(read_fields(tmp_path), grid_flow.drop_vars("p").where(grid_flow.phi > 0))


def test_paraviews_components_are_no_times(rows, read):
    first = rows[rows.t == 0].drop(columns="t").rename(columns={"u": "U_0", "v": "U_1"})
    assert read(first.assign(vorticity_0=0, vorticity_1=0, T1=1, T2=2)).sizes["time"] == 1


def test_a_first_row_with_empty_cells_under_no_header(saved):
    fields = read_fields(saved("0,0,,,,\n1,0,1,2,3,0\n0,1,1,2,3,1\n"), columns="x,y,u,v,p,phi")
    assert (fields.sizes["node"], fields.u.count()) == (3, 2)

import numpy as np
import pytest
from scipy.io import savemat

import bubbletool
from bubbletool import InputError, read_fields
from bubbletool.flow.dataset import units_of
from bubbletool.flow.units import in_si


@pytest.mark.parametrize(
    ("column", "flags", "observed"),
    [
        ("isValid", [1, 0, 0, 1], [True, False, False, True]),
        ("Vector type [-]", [1, 0, 2, 1], [True, False, True, True]),
        ("CHC", [1, -1, -2, 1], [True, False, False, True]),
        ("mask", [0, 1, 1, 0], [True, False, True, True]),
        ("mask", [1, 0, 1, 0], [True, False, True, False]),
        ("mask", [1, 0, 1, 1], [True, False, True, True]),
        ("flags", [0, 1, 2, 0], [True, False, False, True]),
        ("isNaN", [0, 1, 0, 0], [True, False, True, True]),
        ("valid", [True, False, True, True], [True, False, True, True]),
        ("quality", [1, 0, 0, 1], [True] * 4),
    ],
)
def test_masked_vectors_are_not_observed(tmp_path, column, flags, observed):
    rows = ["0,0,1,2", "1,0,0,0", "0,1,3,4", "1,1,0,0"]
    lines = [f"x,y,u,v,{column}", *(f"{row},{flag}" for row, flag in zip(rows, flags, strict=True))]
    (tmp_path / "piv.csv").write_text("\n".join(lines) + "\n")
    fields = read_fields(tmp_path / "piv.csv")
    assert (
        np.isfinite(fields["u"][0]).values.tolist() == np.isfinite(fields["v"][0]).values.tolist() == observed
    )


def vectors(form, good, bad):
    """Four vectors in a row's `form`, of which the second is masked."""
    rows = [(0, 0, 1.5, 2, good), (8, 0, 0, 0, bad), (0, 8, 3, 0, good), (8, 8, 5, 6, good)]
    return "".join(form.format(*row) + "\r\n" for row in rows)


PIVLAB = (
    "PIVlab, ASCII chart output - 01-Jan\nFRAME: 1, filenames: A: a.png & B: b.png, conversion factor: 1\n"
)
PIVLAB_NAMES = "x [px],y [px],u [px/frame],v [px/frame],Vector type [-]\n"
INSIGHT = 'TITLE="C:\\a zone\\r.vec" VARIABLES="X {0}", "Y {0}", {1}, "CHC", '
INSIGHT += 'DATASETAUXDATA A="1" ZONE I=2, J=2, F=POINT\n'
PROGRAMS = {
    "openpiv.txt": ("# x\ty\tu\tv\tflags\tmask\n" + vectors("{}\t{}\t{}\t{}\t0\t{}", 0, 1), None, None),
    "openpiv_old.vec": ("# x\ty\tu\tv\tmask\n" + vectors("{}\t{}\t{}\t{}\t{}", 0, 1), None, None),
    "pivlab.txt": (PIVLAB + PIVLAB_NAMES + vectors("{},{},{},{},{}", 1, 0), "px", "px/frame"),
    "pivlab_spaces.txt": (
        PIVLAB + PIVLAB_NAMES.replace(",", " ") + vectors("{} {} {} {} {}", 1, 0),
        "px",
        "px/frame",
    ),
    "pivlab.dat": (
        '# PIVlab\n# x [m] y [m] u [m/s] v [m/s] isNaN?\nTITLE = "PIVlab frame: 1"\n'
        'VARIABLES = "x", "y", "u", "v", "isNaN"\nZONE I=2, J=2, K=1, F=POINT, T="1"\n'
        + vectors("{} {} {} {} {}", 0, 1),
        "m",
        "m/s",
    ),
    "davis8.txt": (
        '#DaVis 8.1.6 2D-vector 32 2 2 "position" "mm" "position" "mm" "velocity" "m/s"\n'
        + vectors("{}\t{}\t{}\t{}", 0, 0).replace(".", ","),
        "mm",
        "m/s",
    ),
    "davis_stereo.txt": (
        '#DaVis 7.2.2 3D-vector 32 2 2 "" "pixel" "" "pixel" "displacement" "pixel"\n'
        + vectors("{}\t{}\t0\t{}\t{}\t{}", 1, 0),
        "pixel",
        "pixel/frame",
    ),
    "davis10.csv": (
        "x [mm];y [mm];Velocity u [m/s];Velocity v [m/s]\n" + vectors("{};{};{};{}", 0, 0),
        "mm",
        "m/s",
    ),
    "davis.dat": (
        'TITLE = "B00001"\nVARIABLES = "x", "y", "Vx", "Vy"\nZONE T="Frame 0", I=2, J=2\n'
        + vectors("{} {} {} {}", 0, 0),
        None,
        None,
    ),
    "insight.vec": (
        INSIGHT.format("pixel", '"U pixel", "V pixel"') + vectors("{}, {}, {}, {}, {}", 1, -1),
        "pixel",
        "pixel/frame",
    ),
    "insight.v3d": (
        INSIGHT.format("mm", '"Z mm", "U m/s", "V m/s", "W m/s"')
        + vectors("{}, {}, 0, {}, {}, 1, {}", 1, -1).replace(
            "0, 0, 1, -1", "9.99e+009, 9.99e+009, 9.99e+009, -1"
        ),
        "mm",
        "m/s",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_as_it_writes(saved, caplog, name):
    text, length, velocity = PROGRAMS[name]
    fields = read_fields(saved(text, name))
    np.testing.assert_array_equal([fields.u[0], fields.v[0]], [[1.5, np.nan, 3, 5], [2, np.nan, 0, 6]])
    assert fields.x.values.tolist() == [0, 8, 0, 8]
    assert (units_of(fields).get("x"), units_of(fields).get("u")) == (length, velocity)
    assert "1 of 4 values" in caplog.text


def test_openpivs_mask_marks_vectors_that_it_has_filled_in(saved):
    text = "# x\ty\tu\tv\tsig2noise\tmask\n" + vectors("{}\t{}\t7\t{}\t{}\t{}", 0, 1)
    assert read_fields(saved(text, "a.txt")).u.count() == 3


def test_a_flag_that_would_leave_nothing(saved, advised):
    assert advised(saved("x,y,u,v,flags\n" + vectors("{},{},{},{},{}", 1, 1)), "every vector").u.count() == 4


def test_pixels_are_calibrated_on_request(saved):
    file = saved(PROGRAMS["insight.vec"][0], "a.vec")
    with pytest.raises(InputError, match="--calibrate px=0.05mm --calibrate frame=2ms"):
        in_si(read_fields(file), "a")
    fields = in_si(read_fields(file, calibrate=["px=0.05mm", "frame=2ms"]), "a")
    assert (float(fields.x[1]), float(fields.u[0, 0])) == pytest.approx((4e-4, 0.0375))
    with pytest.raises(InputError, match="nothing in px"):
        read_fields(saved(PROGRAMS["davis8.txt"][0], "b.txt"), calibrate="px=1mm")
    with pytest.raises(InputError, match="a number and its unit"):
        read_fields(file, calibrate="px=2")


def test_pivlabs_cell_arrays_give_the_last_stage_of_each_frame(tmp_path):
    def cells(*items):
        array = np.empty((len(items), 1), object)
        for index, item in enumerate(items):
            array[index, 0] = item
        return array

    x, y = np.meshgrid([1.0, 2, 3], [5.0, 6])
    none = np.empty((0, 0))
    stages = {
        "original": (x, x, none),
        "filtered": (none, 2 * x, none),
        "smoothed": (none,) * 3,
        "component": (x,) * 3,
    }
    variables = {f"{name}_{stage}": cells(*frames) for name in "uv" for stage, frames in stages.items()}
    variables |= {"x": cells(x, x, none), "y": cells(y, y, none), "units": "[m] respectively [m/s]"}
    savemat(tmp_path / "a.mat", variables | {"typevector_original": cells(1.0 * (x > 1), x, none)})
    fields = read_fields(tmp_path / "a.mat")
    np.testing.assert_array_equal(fields.u, [fields.x.where(fields.x > 1), 2 * fields.x])
    assert units_of(fields) == {"x": "m", "y": "m", "u": "m/s", "v": "m/s"}


def test_pivlabs_vtk(tmp_path):
    pytest.importorskip("pyvista")
    points, velocity = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], ">f4"), np.ones((4, 3), ">f4")
    velocity[:, 2] = 0
    velocity[1] = np.nan
    (tmp_path / "a.vtk").write_bytes(
        b"# vtk DataFile Version 3.0\nVTK from PIVlab [m/s]\nBINARY\n\n"
        b"DATASET STRUCTURED_GRID\nDIMENSIONS 2 2 1\n"
        b"POINTS 4 float\n"
        + points.tobytes()
        + b"\nPOINT_DATA 4\nVECTORS velocity_vectors float\n"
        + velocity.tobytes()
    )
    fields = read_fields(tmp_path / "a.vtk")
    assert fields.u.count() == 3 and units_of(fields) == {"x": "m", "y": "m", "u": "m/s", "v": "m/s"}


def test_dantecs_places_and_status(saved):
    header = "x,y,x (pix)[pix],y (pix)[pix],x (mm)[mm],y (mm)[mm],U pix[pix],V pix[pix],U[m/s],V[m/s],Status"
    rows = [
        f"{i},{j},{16 * i},{16 * j},{i / 2},{j / 2},6,3,0.2,0.1,{16 * i * j}" for i in (0, 1) for j in (0, 1)
    ]
    fields = read_fields(saved("\n".join([">>*DATA*<<", header, *rows])))
    assert (fields.x.max(), fields.u.max(), fields.u.count()) == (0.5, 0.2, 3)
    assert units_of(fields) == {"x": "mm", "y": "mm", "u": "m/s", "v": "m/s"}


def test_a_folder_of_davis_files_names_the_export(tmp_path):
    for name in ("B00001.vc7", "B00002.vc7"):
        (tmp_path / name).write_bytes(bytes(range(256)))
    for source in (tmp_path, tmp_path / name):
        with pytest.raises(InputError, match="DaVis's own format.*ASCII text"):
            bubbletool.measure(source)

import numpy as np
import pytest

from bubbletool import InputError, read_fields
from bubbletool.flow.dataset import units_of


@pytest.fixture
def piv(saved):
    """Reads a 2 x 2 table in which the columns after x and y hold the given numbers."""

    def read(header, cells, **options):
        rows = [f"{x};{y};{cells}" for x in (1, 2) for y in (1, 2)]
        return read_fields(saved("\n".join([header, *rows, ""])), **options)

    return read


def first(fields):
    return {name: pytest.approx(fields[name].values[0, 0]) for name in fields}


@pytest.mark.parametrize(
    "names",
    [
        "uu;vv;uv",
        "u'u';v'v';v'u'",
        "<u′u′>;<v′v′>;<u′v′>",
        "u'^2;v'²;mean(u'v')",
        "Rxx;Ryy;Rxy",
        "R_11;R_22;R_12",
        "upup;vpvp;upvp",
        "Var(u);Var(v);Cov(u,v)",
        "uu-reynolds-stress;vv-reynolds-stress;uv-reynolds-stress",
        "Reynolds stress Rxx [(m/s)^2];Reynolds stress Ryy [(m/s)^2];Reynolds stress Rxy [(m/s)^2]",
    ],
)
def test_stresses_under_their_usual_names(piv, names):
    fields = piv(f"x;y;u [m/s];v [m/s];{names}", "1;2;4;9;-3")
    assert first(fields) == {"u": 1, "v": 2, "uu": 4, "vv": 9, "uv": -3}
    assert units_of(fields)["uv"] == "m^2/s^2"


def test_roots_of_stresses_are_squared(piv):
    fields = piv("x;y;u [m/s];v [m/s];u_rms [mm/s];v_rms [mm/s];uv [mm2/s2]", "1;2;2;3;-3")
    assert first(fields) == {"u": 1, "v": 2, "uu": 4, "vv": 9, "uv": -3}
    assert units_of(fields)["uu"] == "mm^2/s^2"
    assert list(piv("x;y;u;v;u_rms;v_rms", "1;2;2;3")) == ["u", "v"]


def test_a_stress_is_never_the_velocity(piv):
    assert list(piv("x;y;uu;vv;p", "1;2;3")) == ["p"]
    assert first(piv("x;y;uu;vv", "1;2", field=["u=uu", "v=vv"])) == {"u": 1, "v": 2}


@pytest.mark.parametrize("header", ["x;y;u;v;w;uu", "x [px];y [px];u [px];v [px];w [px];uu [px^2]"])
def test_stresses_and_w_are_calibrated(piv, header):
    fields = piv(header, "1;2;3;4", calibrate=["px=0.1mm", "frame=10ms"])
    assert first(fields) == {"u": 10, "v": 20, "w": 30, "uu": 400}
    assert units_of(fields)["w"] == "mm/s" and units_of(fields)["uu"] == "mm^2/s^2"


def test_w_is_the_velocity_across_the_plane_unless_that_is_zero(piv):
    assert list(piv("x;y;u;v;w", "1;2;1e-19")) == ["u", "v"]
    assert first(piv("x;z;u;v;w;uu;ww;uw", "1;2;3;4;5;6")) == {
        "u": 1,
        "v": 3,
        "w": 2,
        "uu": 4,
        "vv": 5,
        "uv": 6,
    }


def test_signs_and_swaps(piv):
    header, cells = "x;y;u;v;uu;vv;uv", "1;2;4;9;-3"
    assert first(piv(header, cells, field="v=-v")) == {"u": 1, "v": -2, "uu": 4, "vv": 9, "uv": 3}
    assert first(piv(header, cells, field=["u=v", "v=u"])) == {"u": 2, "v": 1, "uu": 9, "vv": 4, "uv": -3}
    assert np.unique(piv(header, cells, field="y=-y").y).tolist() == [-2, -1]


@pytest.mark.parametrize(
    ("options", "time", "unit"),
    [
        ({"time_step": "5ms"}, 0.01, "s"),
        ({"time_step": 0.005}, 0.01, "s"),
        ({"time_step": "5", "unit": "time=ms"}, 10, "ms"),
        ({"time_step": "0.005 s", "unit": "time=ms"}, 10, "ms"),
    ],
)
def test_the_time_step_is_a_duration(piv, options, time, unit):
    fields = piv("x;y;frame;u [m/s];v [m/s]", "2;1;1", **options)
    assert (fields.time.item(), units_of(fields)["time"]) == (time, unit)


@pytest.mark.parametrize(("step", "cause"), [("5mm", "written as 5ms"), ("0", "above 0"), ("5ms", "its own")])
def test_time_steps_that_are_refused(piv, step, cause):
    with pytest.raises(InputError, match=cause):
        piv("x;y;t [s];p", "2;1", time_step=step)

import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

from bubbletool import InputError, coarsen, read_fields, write_fields
from bubbletool.flow import mesh
from bubbletool.flow.dataset import make_fields, positions
from bubbletool.flow.sampling import farthest_points
from bubbletool.geometry.meshes import nearest

METHODS = ["stride", "random", "spread", "interface"]


@pytest.fixture(scope="module")
def bubble():
    x, y = (each.ravel() for each in np.meshgrid(np.linspace(0, 1, 40), np.linspace(0, 2, 60)))
    t = np.arange(5.0)[:, None]
    phi = 0.5 - 0.5 * np.tanh((np.hypot(x - 0.5, y - 0.6 - 0.01 * t) - 0.3) / 0.02)
    return make_fields(x, y, t[:, 0], {"u": x + 10 * y + t, "phi": phi}, units={"x": "m", "y": "m"})


def test_the_papers_strides_are_for_its_preset_or_when_asked_for(bubble):
    for options in ({"preset": "paper"}, {"space_stride": 10}, {"method": "stride"}):
        np.testing.assert_array_equal(coarsen(bubble, **options).u, bubble.u[::2, ::10])


def test_the_default_covers_a_grid_of_which_a_stride_keeps_four_columns(bubble):
    coarse = coarsen(bubble)
    assert coarse.sizes["node"] == 240 and len(np.unique(coarse.x)) > 20
    assert nearest(positions(coarse), positions(bubble))[0].max() < 0.09


def test_the_liquid_fraction_about_an_axis_is_by_volume(bubble):
    column = bubble.assign(phi=(bubble.x < 0.5) + 0.0 * bubble.phi.T).transpose("time", "node")
    coarse = coarsen(column.assign_attrs(axisymmetric=1))
    np.testing.assert_allclose(coarse.source_liquid_fraction, 0.75, atol=0.01)
    np.testing.assert_allclose(mesh.liquid_fraction(coarse), 0.75, atol=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_keeps_true_nodes_and_the_whole_area(bubble, method):
    coarse = coarsen(bubble, nodes=300, method=method, time_stride=3)
    assert (coarse.sizes["node"], coarse.sizes["dropped"]) == (300, 2100)
    assert (
        len(
            {
                *zip(coarse.x.values, coarse.y.values, strict=True),
                *zip(coarse.dropped_x.values, coarse.dropped_y.values, strict=True),
            }
        )
        == 2400
    )
    np.testing.assert_allclose(coarse.u, coarse.time + coarse.x + 10 * coarse.y)
    assert float(coarse.area.sum()) == pytest.approx(2)
    np.testing.assert_allclose(coarse.source_liquid_fraction, mesh.liquid_fraction(bubble)[::3])
    np.testing.assert_allclose(mesh.liquid_fraction(coarse), coarse.source_liquid_fraction, atol=0.02)
    xr.testing.assert_identical(coarse, coarsen(bubble, nodes=300, method=method, time_stride=3))


def test_spread_leaves_no_gap_where_a_stride_keeps_four_columns(bubble, caplog):
    gap = {m: nearest(positions(coarsen(bubble, method=m)), positions(bubble))[0].max() for m in METHODS}
    assert gap["spread"] < 0.6 * min(gap["stride"], gap["random"])
    assert "only 4 of the mesh's 40 columns" in caplog.text


def test_interface_crowds_the_interface(bubble):
    count = {m: int((abs(coarsen(bubble, method=m).phi[0] - 0.5) < 0.49).sum()) for m in METHODS[2:]}
    assert count["interface"] > 2 * count["spread"]
    with pytest.raises(InputError, match="no phi"):
        coarsen(bubble[["u"]], method="interface")


@given(st.integers(1, 1500), st.integers(0, 99))
def test_farthest_points_are_those_of_the_plain_algorithm(total, seed):
    random = np.random.default_rng(seed)
    points, density = random.random((total, 2)), random.uniform(1, 9, total)
    picks, gap = [points.sum(axis=1).argmin()], np.inf
    while len(picks) < min(total, 40):
        gap = np.minimum(gap, density * ((points - points[picks[-1]]) ** 2).sum(axis=1))
        picks.append(gap.argmax())
    assert farthest_points(points, len(picks), density).tolist() == sorted(picks)


def test_holes_stay_open(bubble):
    coarse = coarsen(bubble.isel(node=np.hypot(bubble.x - 0.5, bubble.y - 1.4) > 0.25), nodes=100)
    middles = positions(coarse)[mesh.triangles(coarse)].mean(axis=1)
    assert np.hypot(*(middles - [0.5, 1.4]).T).min() > 0.2


@pytest.mark.parametrize("method", METHODS)
def test_a_moving_mesh(bubble, method):
    moving = bubble.assign_coords(x=bubble.time / 70 + bubble.x, y=0 * bubble.time + bubble.y)
    coarse = coarsen(moving.assign(u=moving.x.variable), method=method)
    assert coarse.x.shape == (3, 240)
    np.testing.assert_array_equal(coarse.u, coarse.x)
    np.testing.assert_allclose(coarse.area.sum("node"), 2)


def test_coarsening_twice_and_keeping_everything(bubble, tmp_path):
    coarsen(bubble, tmp_path / "once.nc", nodes=500)
    twice = coarsen(tmp_path / "once.nc", nodes=50)
    assert (twice.attrs["source_nodes"], float(twice.area.sum())) == (500, pytest.approx(2))
    np.testing.assert_array_equal(coarsen(bubble, nodes=10**6, time_stride=1).u, bubble.u)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"space_stride": 2000}, "keeps 2"),
        ({"nodes": 9, "space_stride": 2}, "one of them"),
        ({"time_stride": 0}, "at least 1"),
        ({"field": "q=u"}, "NAME=VALUE"),
    ],
)
def test_wrong_options(bubble, options, cause):
    with pytest.raises(InputError, match=cause):
        coarsen(bubble, **options)


def test_the_command(bubble, cli, tmp_path):
    source = write_fields(bubble, tmp_path / "flow.csv")
    outcome = cli("coarsen", source, "-o", tmp_path / "c.nc", "--nodes", 200, "--unit", "length=mm")
    assert "liquid fraction" in outcome.out and outcome.out.endswith(f"Wrote {tmp_path / 'c.nc'}\n")
    assert "x, y, u, phi, t" in outcome.err
    coarse = read_fields(tmp_path / "c.nc")
    assert (coarse.sizes["dropped"], coarse.area.attrs["units"]) == (2200, "mm^2")
    assert "is an input" in cli("coarsen", source, "-o", source, status=2).err
    assert "No such file" in cli("coarsen", tmp_path / "none.mat", "-o", tmp_path / "d.nc", status=2).err


def test_coarsen_loads_no_heavy_library():
    code = (
        "import sys, bubbletool.api.coarsen; assert not {'tensorflow', 'pyvista', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.contour import ContourSet
from PIL import Image

import bubbletool
from bubbletool.flow.dataset import make_fields, with_verdict
from bubbletool.plots.raster import PixelGrid, Raster, bounds
from bubbletool.verdict import Doubt, Verdict


def flow(width=3.0, height=1.0, hole=False, units=None):
    """A bubble that crosses a box in three times. The pressure is x + 2y."""
    x, y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1, 41), np.linspace(0, 1, 31)))
    if hole:
        x, y = (axis[np.hypot(x - 0.5, y - 0.5) > 0.3] for axis in (x, y))
    time = np.array([[0.0], [0.5], [1.0]])
    values = {
        "u": y * (1 - y) + 0 * time,
        "v": 0.1 * np.sin(6 * x) + 0 * time,
        "p": width * x + 2 * height * y + 0 * time,
        "phi": 1.0 * (np.hypot(x - 0.3 - 0.4 * time, y - 0.5) < 0.2),
    }
    units = units or {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}
    return make_fields(width * x, height * y, time[:, 0], values, units=units)


def maps(figure):
    return {axes.get_title("left"): axes for axes in figure.axes if axes.get_title("left")}


def heading(figure):
    return figure.texts[0].get_text()


def test_every_field_has_a_labelled_map_with_the_interface():
    figure = bubbletool.plot(flow())
    panels = maps(figure)
    assert list(panels) == ["u (m/s)", "v (m/s)", "p (Pa)", "φ"]
    assert heading(figure) == "t = 1 s"
    assert panels["φ"].get_xlabel() == "x (m)"
    assert panels["φ"].patches  # the arrows of the streamlines
    for axes in panels.values():
        assert axes.get_aspect() == 1
        assert any(list(item.levels) == [0.5] for item in axes.collections if isinstance(item, ContourSet))
    low, high = panels["v (m/s)"].images[0].get_clim()
    assert low == -high
    assert figure.axes[-1].get_ylabel() == "Liquid fraction"


def test_a_comparison_has_common_scales_and_a_signed_error():
    reference = flow()
    prediction = reference.assign(p=reference["p"] + 0.5).isel(node=slice(None, None, -1))
    truth, predicted, error = (
        axes.images[0] for axes in maps(bubbletool.plot(prediction, reference=reference, show="p")).values()
    )
    assert truth.get_clim() == predicted.get_clim() == (0, 5.5)
    assert error.get_clim() == pytest.approx((-0.5, 0.5))
    np.testing.assert_allclose(error.get_array(), 0.5)


def test_a_comparison_is_in_the_units_of_the_reference():
    reference = flow()
    prediction = reference.assign(p=(reference["p"] / 1000).assign_attrs(units="kPa"))
    predicted = maps(bubbletool.plot(prediction, reference=reference, show="p"))["Prediction p (Pa)"]
    assert predicted.images[0].get_array().max() == pytest.approx(5, abs=0.05)


def test_a_hole_stays_a_hole():
    image = maps(bubbletool.plot(flow(1, 1, hole=True), show="p"))["p (Pa)"].images[0].get_array()
    assert image.mask[image.shape[0] // 2, image.shape[1] // 2]
    assert image.mask.mean() == pytest.approx(np.pi * 0.3**2, abs=0.03)


@given(st.floats(0.05, 20), st.integers(0, 100))
def test_the_raster_is_exact_for_a_plane(width, seed):
    x, y = np.random.default_rng(seed).random((2, 60))
    fields = make_fields(width * x, y, [0], {"p": [width * x + 2 * y]})
    grid = PixelGrid.over(bounds(fields), 900)
    image = Raster(fields, 0, grid).image(fields["p"].values[0])
    drawn = np.isfinite(image)
    assert drawn.mean() > 0.4
    np.testing.assert_allclose(image[drawn], (grid.x + 2 * grid.y[:, None])[drawn], atol=1e-8)


@pytest.mark.parametrize("size", [(1, 1), (3, 1), (1, 2), (40, 1), (1, 15), (2e-5, 1e-5)])
def test_no_label_leaves_the_page(size):
    for figure in (
        bubbletool.plot(flow(*size), dpi=30, streamlines=False),
        bubbletool.plot(flow(*size), reference=flow(*size), show="p", dpi=30),
    ):
        drawn, (width, height) = figure.get_tightbbox(), figure.get_size_inches()
        assert drawn.x0 >= 0 and drawn.y0 >= 0 and drawn.x1 <= width <= 9.01 and drawn.y1 <= height < 12


def test_the_usual_time_is_the_last_with_every_field():
    fields = flow()
    fields["p"][2] = np.nan
    assert heading(bubbletool.plot(fields, show="p")) == "t = 0.5 s"
    assert heading(bubbletool.plot(fields, show="p", time="100ms")) == "t = 0 s"
    assert "p (Pa)" not in maps(bubbletool.plot(fields, time=1))


def test_a_steady_file_with_one_constant_field():
    figure = bubbletool.plot(flow().isel(time=[0])[["p"]] * 0 + 101325)
    assert len(maps(figure)) == 1 and not figure.texts


def test_scattered_observations_are_dots():
    fields = flow()[["p"]]
    fields["p"][:, np.arange(fields.sizes["node"]) % 9 > 0] = np.nan
    (axes,) = maps(bubbletool.plot(fields)).values()
    assert len(axes.collections[0].get_offsets()) == np.isfinite(fields["p"][0]).sum()


@pytest.mark.parametrize("nodes", [[700], [100, 700], [100, 320, 700]])
def test_probes_are_curves_over_time(nodes):
    probes = flow().isel(node=nodes)
    figure = bubbletool.plot(probes, show="phi")
    (axes,) = figure.axes
    assert axes.get_xlabel() == "Time (s)" and len(figure.legends[0].texts) == len(nodes)
    np.testing.assert_allclose([line.get_ydata() for line in axes.lines], probes["phi"].T)
    assert len(bubbletool.plot(flow(), reference=probes, show="p").axes[0].lines) == 2 * len(nodes)


def test_nodes_on_a_line_are_a_profile():
    (axes,) = bubbletool.plot(flow().isel(node=slice(40, None, -1)), show="p").axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x (m)", "p (Pa)")
    np.testing.assert_allclose(axes.lines[0].get_xydata().T, [np.linspace(0, 3, 41)] * 2)


def test_a_flow_about_an_axis_has_its_own_labels_and_liquid_fraction():
    fields = flow(1, 1).assign_attrs(axisymmetric=1)
    figure = bubbletool.plot(fields, reference=flow(1, 1), show="phi,liquid")
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == ("r (m)", "z (m)")
    rings = 2 * np.array([0.3, 0.5, 0.7]) * np.pi * 0.2**2  # Pappus's volumes, over the cylinder's
    for line in figure.axes[-1].lines[:2]:
        np.testing.assert_allclose(line.get_ydata(), 1 - rings, atol=0.015)


def with_block(fields):
    """With cells, less a block of 3 by 3 that the spacing of the nodes would not give away."""
    first = (np.arange(40) + 41 * np.arange(30)[:, None]).ravel()
    outside = (np.abs(first % 41 - 20) > 1) | (np.abs(first // 41 - 15) > 1)
    return fields.assign_coords(cells=(("cell", "corner"), first[outside, None] + [0, 1, 42, 41]))


def test_a_solid_stays_in_a_comparison():
    whole = flow(1, 1)
    masked = whole.where(np.hypot(whole.x - 0.5, whole.y - 0.5) > 0.3)
    for source, reference, panels in [
        (whole, with_block(whole), slice(3)),
        (whole, masked, slice(3)),
        (flow(1, 1, hole=True), whole, slice(1, 3)),
    ]:
        for axes in list(maps(bubbletool.plot(source, reference=reference, show="p", dpi=60)).values())[
            panels
        ]:
            mask = np.ma.getmaskarray(axes.images[0].get_array())
            assert mask[mask.shape[0] // 2, mask.shape[1] // 2] and mask.mean() < 0.36


def test_cells_with_a_hanging_node_are_drawn():
    x, y = np.array([[0, 1, 1, 0, 2, 2, 1, 2], [0, 0, 2, 2, 0, 1, 1, 2]], float)
    cells = np.array([[0, 1, 2, 3], [1, 4, 5, 6], [6, 5, 7, 2]])
    fields = make_fields(x, y, [0], {"p": [x + y]}, cells=cells)
    grid = PixelGrid.over(bounds(fields), 400)
    np.testing.assert_allclose(Raster(fields, 0, grid).image(x + y), grid.x + grid.y[:, None])


def test_a_moving_mesh_is_drawn_where_it_is():
    fixed = flow(1, 1)
    x, y = fixed["x"].values + np.array([[0], [1], [2.0]]), np.tile(fixed["y"].values, (3, 1))
    x[0, :41] = y[0, :41] = np.nan
    fields = make_fields(x, y, fixed["time"], {"p": np.where(np.isnan(x), np.nan, x)})
    for time, expected in ((0, 0.5), (1, 2.5)):
        image = maps(bubbletool.plot(fields, time=time))["p"].images[0].get_array()
        assert image.mean() == pytest.approx(expected, abs=0.02)


def test_a_coarse_file_shows_the_nodes_kept():
    full = flow()
    coarse = bubbletool.coarsen(full)
    for figure in (bubbletool.plot(coarse, show="nodes"), bubbletool.plot(coarse, reference=full)):
        ((title, axes),) = maps(figure).items()
        assert title == f"{coarse.sizes['node']} of 1,271 nodes"
        np.testing.assert_array_equal(axes.lines[-1].get_xdata(), coarse["x"])


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")])
def test_pictures_keep_units_as_text(cli, tmp_path, name, start):
    bubbletool.write_fields(flow(units={"p": r"$\bad{$"}), tmp_path / "flow.nc")
    assert name in cli("plot", tmp_path / "flow.nc", "-o", tmp_path / name, "--show", "p").out
    assert (tmp_path / name).read_bytes().startswith(start)


def test_movies_have_a_frame_a_time_and_leave_no_trail(tmp_path):
    for name in ("é.gif", "é.mp4"):
        bubbletool.plot(flow(), tmp_path / name, show="phi", dpi=50)
    bubbletool.plot(flow(), tmp_path / "last.png", show="phi", dpi=50)
    with av.open(tmp_path / "é.mp4") as video:
        assert (video.streams.video[0].codec.name, len(list(video.decode(video=0)))) == ("h264", 3)
    with Image.open(tmp_path / "é.gif") as movie, Image.open(tmp_path / "last.png") as last:
        assert movie.n_frames == 3
        still, errors = np.asarray(last.convert("RGB"), float), []
        for frame in (0, 2):
            movie.seek(frame)
            errors.append(np.abs(np.asarray(movie.convert("RGB")) - still).mean())
    assert errors[1] < 0.3 * errors[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "a.doc"], "cannot write that format"),
        (["-o", "a.png", "--show", "psi"], "flow.nc: it has nothing for --show psi"),
        (["-o", "a.png", "--time", "7"], "its times are 0 to 1 s"),
        (["-o", "a.gif", "--time", "1"], "Leave out --time"),
        (["-o", "a.png", "--reference", "late.nc"], "share no time"),
        (["-o", "a.png", "--reference", "absent.nc"], "absent.nc"),
    ],
)
def test_wrong_calls_name_the_cause(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    bubbletool.write_fields(flow(), "flow.nc")
    bubbletool.write_fields(flow().assign_coords(time=[5.0, 6, 7]), "late.nc")
    assert cause in cli("plot", "flow.nc", *arguments, status=2).err
    assert not list(tmp_path.glob("a.*"))


def stamped(figure):
    return [title for title, axes in maps(figure).items() if "DOUBTED" in (t.get_text() for t in axes.texts)]


@pytest.mark.parametrize(
    ("doubt", "time", "marked"),
    [
        (Doubt("It is off."), 1, ["u (m/s)", "p (Pa)"]),
        (Doubt("It is off.", fields=("p",)), 1, ["p (Pa)"]),
        (Doubt("It is off.", frames=(1,)), 0.5, ["u (m/s)", "p (Pa)"]),
        (Doubt("It is off.", frames=(1,)), 1, []),
    ],
)
def test_a_doubted_result_is_drawn_and_marked(doubt, time, marked):
    fields = with_verdict(flow(), Verdict((doubt,), 3))
    figure = bubbletool.plot(fields, show="u,p", time=time, streamlines=False, dpi=30)
    assert stamped(figure) == marked
    assert any("It is off." in text.get_text() for text in figure.texts)


def test_every_frame_of_a_doubted_movie_is_marked(tmp_path):
    failed = with_verdict(flow(), Verdict((Doubt("It is off."),)))
    bubbletool.plot(failed, tmp_path / "a.gif", show="p", dpi=40)
    with Image.open(tmp_path / "a.gif") as movie:
        movie.seek(2)
        assert np.asarray(movie.convert("RGB"))[-2, 2] == pytest.approx([178, 24, 43], abs=12)


@pytest.mark.parametrize(("unit", "density"), [("kPa", 1000), ("m^2/s^2", None)])
def test_pressure_without_the_liquids_weight(unit, density):
    fields = flow(units={"x": "cm", "y": "cm", "p": unit})[["p"]]
    fields["p"][:] = fields["x"] - 0.0981 * fields["y"]
    stated = fields.assign_attrs({"gravity": 9.81} | ({"liquid_density": density} if density else {}))
    for figure in (
        bubbletool.plot(stated, weight=False, dpi=30),
        bubbletool.plot(fields, weight=False, gravity=9.81, liquid_density=density, dpi=30),
    ):
        image = maps(figure)[f"p + ρgy ({unit})"].images[0].get_array()
        assert np.ptp(image, axis=0).max() < 1e-6 < np.ptp(image)
    with pytest.raises(bubbletool.InputError, match="--gravity"):
        bubbletool.plot(fields, weight=False)

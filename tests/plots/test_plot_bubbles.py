import numpy as np
import pandas as pd
import pytest
from PIL import Image

import bubbletool
from benchmarks.known_measures import scattered
from bubbletool.foam.measures.shapes import unit_shapes
from bubbletool.foam.table.outlines import TableOutlines
from bubbletool.geometry.outlines import Outlines
from bubbletool.plots.bubbles import plot_bubbles


@pytest.fixture
def table():
    """Thirty-six bubbles on a honeycomb of unit pitch, which grow by 0.002 (n - 6) mm² a minute."""
    frame, track = (axis.ravel() for axis in np.mgrid[:12, :36])
    sides = 4 + track % 5
    area = 0.7 + 0.002 * (sides - 6) * frame
    return pd.DataFrame(
        {
            "frame": frame,
            "time_s": 60.0 * frame,
            "track": track + 1,
            "x_mm": track % 6 + track // 6 % 2 / 2,
            "y_mm": track // 6 * np.sqrt(3) / 2,
            "area_mm2": area,
            "perimeter_mm": 3.6 * np.sqrt(area),
            "sides": sides,
            "rim": False,
        }
    )


def charts(figure):
    return {axes.get_ylabel(): axes for axes in figure.axes}


def legend(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def test_the_summary_shows_the_table(table):
    panels = charts(plot_bubbles(table))
    assert set(panels["Bubbles"].lines[0].get_ydata()) == {36}
    assert panels["Mean area (mm²)"].lines[0].get_ydata()[0] == pytest.approx(0.7)
    assert panels["Mean area (mm²)"].get_xlabel() == "Time (min)"
    liquid = panels["Liquid fraction (%)"].lines[0].get_ydata()[0]
    assert liquid == pytest.approx(100 * (1 - 0.7 / (np.sqrt(3) / 2)))
    assert legend(panels["dA/dt (10⁻³ mm²/min)"]) == ["K₀ = 0.002 mm²/min"]
    assert panels["y (mm)"].yaxis_inverted()


def test_bubbles_cut_by_the_border_are_left_out_of_sizes(table):
    cut = table["track"] < 5
    table = table.assign(border=cut, area_mm2=table["area_mm2"].mask(cut, 0.01))
    assert charts(plot_bubbles(table))["Mean area (mm²)"].lines[0].get_ydata()[0] == pytest.approx(0.7)


@pytest.mark.parametrize(
    ("query", "border"),
    [("frame == 0", True), ("frame < 2", True), ("track == 1", False), ("track == 1 and frame == 3", False)],
)
def test_scant_tables_are_drawn(table, query, border):
    figure = plot_bubbles(table.query(query).assign(border=border))
    figure.draw_without_rendering()
    assert len(figure.axes[0].collections[0].get_paths()) == table.query(query)["track"].nunique()


def test_a_table_in_pixels_and_a_reference(table):
    pixels = table.rename(columns=lambda name: name.replace("_mm", "_px"))
    figure = bubbletool.plot(pixels, reference=pixels.query("track > 6"), show="count,area")
    assert [line.get_ydata()[0] for line in charts(figure)["Bubbles"].lines] == [30, 36]
    assert "Mean area (px²)" in charts(figure)
    with pytest.raises(bubbletool.InputError, match="pixels"):
        bubbletool.plot(pixels, reference=table)


def test_a_chosen_time_and_a_thinned_movie(cli, table, tmp_path):
    assert bubbletool.plot(table, show="foam", time="4min").axes[0].texts[0].get_text() == "Bubbles at 4 min"
    bubbletool.write_bubbles(table, tmp_path / "bubbles.csv")
    cli("plot", tmp_path / "bubbles.csv", "-o", tmp_path / "foam.gif", "--max-frames", 4, "--dpi", 40)
    with Image.open(tmp_path / "foam.gif") as movie:
        assert movie.n_frames == 4


def test_images_are_sent_to_extract(cli, tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "frame.png")
    assert "bubbletool extract" in cli("plot", tmp_path / "frame.png", "-o", tmp_path / "a.png", status=2).err
    assert "is an input" in cli("plot", tmp_path / "frame.png", "-o", tmp_path / "frame.png", status=2).err


def test_no_legend_covers_data(table):
    figure = plot_bubbles(table)
    figure.draw_without_rendering()
    keyed = [axes for axes in figure.axes if axes.get_legend()]
    assert len(keyed) == 3
    assert all(axes.get_legend().get_window_extent().y0 >= axes.bbox.y1 for axes in keyed)


def test_dispersed_bubbles_get_speeds_and_no_sides():
    table = scattered(np.random.default_rng(0), frames=4, stay=4).assign(sides=6, rim=False)
    table["y_mm"] -= table["time_s"] * table["area_mm2"]
    figure = plot_bubbles(table)
    assert "Rise speed (mm/s)" in charts(figure)
    assert not any("Sides" in (axes.get_xlabel(), axes.get_ylabel()) for axes in figure.axes)


def test_unrelated_pictures_are_groups_and_not_times():
    table = scattered(np.random.default_rng(0), frames=3).drop(columns="time_s")
    figure = plot_bubbles(table, overlay=np.zeros((14, 20, 3), np.uint8), overlay_title="a.png")
    assert [axes.get_xlabel() for axes in figure.axes] == ["x (mm)", "", "Diameter (mm)", "Diameter (mm)"]
    assert len(charts(figure)["Picture"].get_yticks()) == 3
    assert all(axes.has_data() or axes.collections for axes in figure.axes) and figure.axes[1].images


def test_a_foam_is_drawn_with_its_outlines(table):
    hexagon = np.exp(1j * np.pi * (np.arange(6) + 0.5) / 3)
    shapes = unit_shapes(Outlines.of([np.column_stack([hexagon.real, hexagon.imag])] * len(table)))
    figure = plot_bubbles(table, TableOutlines.of(table["frame"], table["track"], [shapes], y_up=True))
    assert {len(path.vertices) for path in figure.axes[0].collections[0].get_paths()} == {7}
    assert not figure.axes[0].yaxis_inverted()

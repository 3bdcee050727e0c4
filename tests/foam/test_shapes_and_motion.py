import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bubbletool.foam.measures.shapes import shape_columns, unit_shapes
from bubbletool.foam.table.motion import velocities
from bubbletool.foam.table.outlines import TableOutlines, drawings_beside
from bubbletool.geometry.outlines import Outlines


def ellipse(major, minor, degrees, centre=0j):
    turn = np.linspace(0, 2 * np.pi, 600, endpoint=False)
    points = (major * np.cos(turn) + 1j * minor * np.sin(turn)) / 2 * np.exp(
        1j * np.radians(degrees)
    ) + centre
    return np.column_stack([points.real, points.imag])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.floats(2, 500), st.floats(0.1, 0.9), st.floats(-89, 89), st.sampled_from([1, -1]))
def test_an_ellipse_gives_its_axes_and_angle(major, ratio, angle, direction):
    outline = ellipse(major, ratio * major, angle, 4000 + 900j)[::direction]
    found = {name: values[0] for name, values in shape_columns(Outlines.of([outline])).items()}
    assert [found["major"], found["minor"]] == pytest.approx([major, ratio * major], rel=1e-4)
    assert found["angle"] == pytest.approx(angle, abs=1e-3)
    assert found["diameter"] == pytest.approx(major * ratio**0.5, rel=1e-4)


def test_roundness_of_a_circle_and_a_square():
    square = np.array([[0, 0], [3, 0], [3, 3], [0, 3]])
    roundness = shape_columns(Outlines.of([ellipse(9, 9, 0), square]))["roundness"]
    assert roundness == pytest.approx([1, np.sqrt(np.pi) / 2], rel=1e-4)


def test_kept_outlines_come_back_in_the_tables_unit(tmp_path):
    outlines = Outlines.of([ellipse(40, 20, 30, 100 + 50j), ellipse(10, 9, 0, 7j)])
    TableOutlines.of([3, 3], [8, 2], [unit_shapes(outlines)]).save(tmp_path / "b_outlines.npz")
    columns = shape_columns(outlines.moved(0.1 * outlines.points))
    rows = pd.DataFrame(columns).assign(frame=3, track=[8, 2])[::-1]
    kept = drawings_beside(tmp_path / "b.csv")
    again = shape_columns(Outlines.of(kept.polygons(rows)))
    for name in ("x", "y", "major", "minor"):
        assert again[name] == pytest.approx(columns[name][::-1], rel=0.01, abs=0.01)
    assert kept.polygons(rows.assign(track=[2, 5])) is None


def test_velocity_is_exact_under_constant_acceleration_at_uneven_times():
    time = np.array([0, 1, 3, 3.5, 6.0])
    one = pd.DataFrame({"time": time, "track": 4, "x": time**2, "y": -2 * time, "area": 1.0, "border": False})
    table = pd.concat([one, one[:1].assign(track=9), one.assign(track=1, border=time > 2)], ignore_index=True)
    found = velocities(table)
    assert found["vx"][:5] == pytest.approx([1, 2, 6, 7, 9.5])
    assert found["vy"] == pytest.approx([-2] * 5 + [np.nan, -2, -2] + [np.nan] * 3, nan_ok=True)
    assert np.isnan(velocities(table.assign(border=True))["vx"]).all()

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.foam.extraction.phase_field import phase_fields
from bubbletool.geometry.cell_shares import coverage
from bubbletool.geometry.outlines import Outlines


def circle(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


@given(st.tuples(*[st.floats(-2, 7)] * 4), st.booleans())
def test_a_rectangle_covers_each_cell_by_its_overlap(corners, reverse):
    (left, right), (low, high) = sorted(corners[:2]), sorted(corners[2:])
    polygon = np.array([(left, low), (right, low), (right, high), (left, high)])
    across, up = (
        np.diff(np.arange(n + 1.0).clip(*ends)) for n, ends in ((5, (left, right)), (4, (low, high)))
    )
    found = coverage([polygon[::-1] if reverse else polygon], (4, 5))
    np.testing.assert_allclose(found, np.outer(up, across), atol=1e-8)


@pytest.mark.parametrize(("radius", "nodes"), [(10.3, 300 * 200), (70.3, 150 * 100)])
def test_the_gas_keeps_its_area_and_place_with_y_up(radius, nodes):
    outlines = [Outlines.of([circle(150.2, 110.7, radius)]), Outlines.of([])]
    fields = phase_fields(outlines, np.array([0, 0.1]), (400, 300), np.s_[10:310, 50:250], 0.02)
    gas = fields["phi"].values[0] * fields["area"].values
    assert fields.sizes["node"] == nodes and not fields["phi"][1].any()
    assert gas.sum() == pytest.approx(np.pi * (radius * 0.02) ** 2, rel=1e-4)
    centre = [gas @ fields[name].values / gas.sum() for name in "xy"]
    np.testing.assert_allclose(centre, [150.7 * 0.02, (400 - 111.2) * 0.02], atol=1e-4)


def test_a_bubble_cut_by_the_picture_reaches_its_edge():
    cut = circle(20, 2, 10).clip(0, None)
    fields = phase_fields([Outlines.of([cut])], np.zeros(1), (30, 40), np.s_[:, :], 1.0)
    assert fields["phi"].values.reshape(30, 40)[-1, 12:28].min() == 1

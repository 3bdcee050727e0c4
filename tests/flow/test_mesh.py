import numpy as np
import pytest

from bubbletool.flow import mesh
from bubbletool.flow.dataset import make_fields, positions
from bubbletool.geometry import meshes

X, Y = (each.ravel() for each in np.meshgrid(np.arange(31.0), np.arange(31.0)))


def nodes(x, y, **values):
    return make_fields(x, y, [0], {name: array[None] for name, array in values.items()})


@pytest.mark.parametrize(
    ("absent", "area"),
    [(np.hypot(X - 15, Y - 15) < 6, 900 - np.pi * 6.2**2), ((X > 15) & (Y > 15), 675), (X < 0, 900)],
)
def test_holes_and_bays_stay_open(absent, area):
    fields = nodes(X[~absent] * 1e-6 + 1, Y[~absent] * 1e-6)
    assert mesh.area_weights(fields).sum() * 1e12 == pytest.approx(area, rel=0.01)


def test_graded_and_scattered_nodes_have_no_holes():
    assert mesh.area_weights(nodes(X, 1.2**Y)).sum() == pytest.approx(30 * (1.2**30 - 1))
    assert mesh.area_weights(nodes(*np.random.default_rng(0).random((2, 2000)))).sum() > 0.97


def test_cells_of_any_shape_are_used_as_given():
    cells = np.array([[0, 1, 2, 3], [1, 4, 2, -1]])
    fields = make_fields([0, 1, 1, 0, 2, 9], [0, 0, 1, 1, 0, 9], [0], {}, cells=cells)
    assert meshes.triangle_areas(positions(fields), mesh.triangles(fields)).sum() == 1.5


def test_the_liquid_fraction_is_weighted_by_area():
    x = (X / 30) ** 3
    assert mesh.liquid_fraction(nodes(x, Y, phi=x))[0] == pytest.approx(0.5)
    assert np.isnan(mesh.liquid_fraction(nodes(x, Y, phi=x * np.nan))[0])


def test_nodes_on_a_line():
    fields = nodes(X[:31], X[:31], phi=X[:31] / 30)
    assert mesh.triangles(fields).shape == (0, 3)
    assert mesh.liquid_fraction(fields)[0] == pytest.approx(0.5)


def test_areas_of_very_many_nodes_come_from_a_sample(monkeypatch):
    monkeypatch.setattr(meshes, "AREA_SAMPLE", 400)
    x = (X / 30) ** 2
    assert mesh.area_weights(nodes(x, Y)).sum() == pytest.approx(30, rel=0.05)
    assert mesh.liquid_fraction(nodes(x, Y, phi=x))[0] == pytest.approx(0.5, abs=0.03)


def test_a_whole_grid_is_cut_into_triangles_directly():
    x, y = np.meshgrid(1.3 ** np.arange(7), np.arange(5.0))
    points = np.random.default_rng(0).permutation(np.column_stack([x.ravel(), y.ravel()]))
    corners = meshes.grid_triangles(points)
    assert len(corners) == 48 and meshes.triangle_areas(points, corners).sum() == pytest.approx(
        4 * (1.3**6 - 1)
    )
    two_blocks = np.vstack([points, points + (0, 20)])
    assert meshes.grid_triangles(points[1:]) is None and meshes.grid_triangles(two_blocks) is None

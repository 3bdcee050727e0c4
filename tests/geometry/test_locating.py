import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import Delaunay

from bubbletool.geometry import locating
from bubbletool.geometry.lattice import find_lattice, grid_points
from bubbletool.geometry.locating import locate, locate_or_reach
from bubbletool.geometry.meshes import triangulate

PLANE = np.array([3.0, -2.0])


@given(st.integers(0, 1000), st.sampled_from([1, 7, 500]), st.sampled_from([1, 1000]))
def test_places_are_found_where_qhull_finds_them(seed, count, stretch):
    random = np.random.default_rng(seed)
    points = random.random((80, 2)) ** 2 * (stretch, 1)
    places = random.uniform(-0.1, 1.1, (count, 2)) * (stretch, 1)
    mesh = Delaunay(points)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(locating, "PAIRS_AT_ONCE", 300)
        located = locate(points, mesh.simplices, places)
    assert located.found.tolist() == (mesh.find_simplex(places) >= 0).tolist()
    assert located.interpolate(points @ PLANE)[located.found] == pytest.approx(places[located.found] @ PLANE)


def test_a_meshs_own_points_are_in_it_and_nan_is_not():
    points = grid_points([1e3, 0], [1e3 + 0.3, 0.7], 4, 8)
    located = locate(points, triangulate(points), np.vstack([points, [np.nan, 0.1]]))
    np.testing.assert_allclose(located.matrix(32) @ np.arange(32.0), [*range(32), np.nan], atol=1e-6)


def test_the_reach_is_a_cell_beyond_the_hull_and_not_into_a_hole():
    points = grid_points([0, 0], [20, 20], 21, 21)
    points = points[np.abs(points - 10).max(axis=1) > 4]
    places = np.array([[-0.5, 3.2], [-3, 3], [10, 10]])
    assert locate_or_reach(points, places).found.tolist() == [True, False, True]
    found = locate_or_reach(points, places, triangulate(points)).interpolate(points @ PLANE)
    np.testing.assert_allclose(found, [places[0] @ PLANE, np.nan, np.nan])


@given(
    st.integers(2, 30), st.integers(2, 30), st.sampled_from([0, 0.013, -40]), st.sampled_from([1e-6, 1, 1e3])
)
def test_a_lattice_is_found_in_any_order_and_in_single_precision(columns, rows, shift, unit):
    exact = (grid_points([0, 0], [2, 1], columns, rows) + shift) * unit
    random = np.random.default_rng(0)
    order = random.permutation(len(exact))
    points = (exact[order] * (1 + random.uniform(-6e-8, 6e-8, exact.shape))).astype(np.float32).astype(float)
    lattice = find_lattice(points)
    assert order[lattice.numbers].ravel().tolist() == list(range(len(exact))) and lattice.is_even
    assert find_lattice(points[1:]) is None

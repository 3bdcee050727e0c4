import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import points_in_poly

from bubbletool.geometry.containment import contains, encloses
from bubbletool.geometry.outlines import Outlines, as_pairs, evenly
from bubbletool.geometry.periodic import PeriodicPlane

seeds = st.integers(0, 2**32 - 1)


def stars(random, count=3, corners=12):
    turns = np.sort(random.uniform(0, 2 * np.pi, (count, corners)), axis=1)
    return random.uniform(0.3, 1, (count, corners)) * np.exp(1j * turns)


@given(seeds)
def test_both_tests_of_containment_agree_with_scikit_image(seed):
    random = np.random.default_rng(seed)
    rims = stars(random)
    points = random.uniform(-1, 1, (3, 50)) + 1j * random.uniform(-1, 1, (3, 50))
    for rim, own, found in zip(rims, points, contains(rims, points), strict=True):
        expected = points_in_poly(as_pairs(own), as_pairs(rim))
        edges = random.permutation(Outlines.of_complex(rim[None]).edges())
        assert (found == expected).all()
        assert (encloses(edges, as_pairs(own)) == expected).all()


def test_a_square_is_resampled_at_equal_steps_though_a_corner_repeats():
    squares = np.array([[0, 2, 2 + 2j, 2j, 0], [5, 5, 6, 6 + 1j, 5 + 1j]])
    assert evenly(squares, 8)[0] == pytest.approx([0, 1, 2, 2 + 1j, 2 + 2j, 1 + 2j, 2j, 1j])
    assert evenly(squares, 4)[1] == pytest.approx([5, 6, 6 + 1j, 5 + 1j])


def test_a_curved_resampling_stays_on_a_circle_and_a_count_of_0_drops_an_outline():
    circles = Outlines.of_complex(np.outer([1, 2], np.exp(2j * np.pi * np.arange(16) / 16)))
    assert np.hypot(*circles.resampled(np.array([0, 50]), curved=True).T) == pytest.approx([2] * 50, rel=1e-3)


@given(seeds)
def test_a_whole_number_of_periods_changes_no_distance(seed):
    random = np.random.default_rng(seed)
    plane = PeriodicPlane((3.0, 0.0), start=(-1.0, 0.0))
    points = random.uniform(-1, 2, (20, 2))
    moved = points + np.outer(random.integers(-5, 5, 20), plane.period)
    assert plane.wrapped(moved) == pytest.approx(points)
    assert plane.shortest(moved - points) == pytest.approx(0, abs=1e-9)
    assert plane.tree(moved).query(points)[1].tolist() == list(range(20))

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.flow.domain.observed import ObservedRegion, bracket
from bubbletool.geometry.lattice import grid_points

GRID = grid_points(np.zeros(2), np.array([2.0, 1.0]), 120, 60)


@given(stride=st.integers(1, 20))
def test_nodes_that_a_stride_dropped_are_inside_and_far_points_are_not(stride):
    region = ObservedRegion(GRID[::stride])
    assert region.contains(GRID).all()
    assert not region.contains(np.array([[3.0, 0.5], [1, -0.7], [np.nan, 0]])).any()


def test_a_hole_is_outside():
    ring = GRID[np.hypot(*(GRID - [1, 0.5]).T) > 0.25]
    assert ObservedRegion(ring[::7]).contains(np.array([[1, 0.5], [1, 0.8]])).tolist() == [False, True]


def test_times_are_bridged_across_short_or_regular_gaps_only():
    times = np.arange(31.0)
    assert bracket(times, np.isin(times, [3, 5, 25]), 4.2) == (3, 5)
    assert bracket(times, np.isin(times, [3, 5, 25]), 5 + 1e-7) == (5,)
    assert bracket(times, np.isin(times, [3, 4, 5, 25]), 12) == ()
    assert bracket(times, np.isin(times, [3, 5]), 5.5) == ()
    assert bracket(times, times % 10 == 0, 12) == (10, 20)

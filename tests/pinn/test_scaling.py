import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.pinn.model.scaling import fit_scaling

POINTS = np.array([[0, 0, 0], [4, 1, 0], [0, 0, 2], [4, 1, 2]], float)


def scaling(method, values):
    return fit_scaling(method, POINTS, values, unit=False, centred=np.ones(values.shape[1], bool))


@given(
    method=st.sampled_from(["physical", "global", "per-time", "per-time-max"]),
    values=st.lists(st.integers(-3, 3), min_size=8, max_size=8),
)
def test_scaling_is_undone_exactly(method, values):
    values = np.reshape(values, (4, 2)) * 1.5
    fitted = scaling(method, values)
    offset, scale = fitted.at(POINTS[:, 2])
    np.testing.assert_allclose(offset + scale * fitted.targets(values, POINTS[:, 2]), values, atol=1e-12)


def test_tdn_survives_a_constant_time_and_is_interpolated_between_times():
    values = np.array([[0.0], [0], [2], [6]])
    fitted = scaling("per-time", values)
    assert fitted.targets(values, POINTS[:, 2]).ravel().tolist() == [0, 0, 0, 1]
    assert [item.item() for item in fitted.at(np.array([1.0]))] == [1, 2]


def test_physical_scaling_treats_both_axes_and_both_components_alike():
    fitted = scaling("physical", np.array([[0, 0], [10, 1], [20, 2], [30, 3.0]]))
    assert fitted.scale[0, 0] == fitted.scale[0, 1]
    assert fitted.stretch == pytest.approx([1, 1])

import numpy as np
import pandas as pd
import pytest

from bubbletool import InputError, read_fields

X, Y = (each.ravel() for each in np.meshgrid((np.arange(24) + 0.5) / 24, (np.arange(24) + 0.5) / 24))
DISTANCE = np.hypot(X - 0.47, Y - 0.55) - 0.25  #: negative in the bubble
GAS = (1 - np.tanh(DISTANCE * 60)) / 2


@pytest.fixture
def table(saved):
    return lambda **columns: saved(pd.DataFrame({"x": X, "y": Y, **columns}))


def holds_the_bubble(fields):
    phi = fields.phi.values[0]
    return phi.mean() == pytest.approx(np.pi / 16, rel=0.02) and ((phi > 0.5) == (DISTANCE < 0)).all()


@pytest.mark.parametrize("scale", [1e-4, 1, 2.4, 24, 1e3])
@pytest.mark.parametrize(("name", "sign"), [("levelset", 1), ("phi", 1), ("dfun", -1)])
def test_a_signed_distance_in_any_unit(table, scale, name, sign):
    fields = read_fields(table(**{name: sign * scale * DISTANCE}))
    assert holds_the_bubble(fields) and (fields.phi.min(), fields.phi.max()) == (0, 1)


@pytest.mark.parametrize(
    ("name", "values"), [("phipf", 2 * GAS - 1), ("phi", 2 * GAS - 1), ("phi", 100 * GAS), ("phi", 255 * GAS)]
)
def test_other_ranges_are_scaled(table, name, values):
    np.testing.assert_allclose(read_fields(table(**{name: values})).phi[0], GAS, atol=1e-9)


def test_a_fraction_that_overshoots_stays_as_it_is(table):
    noisy = GAS + np.random.default_rng(0).normal(0, 0.03, GAS.shape)
    np.testing.assert_allclose(read_fields(table(phi=noisy)).phi[0], noisy)


@pytest.mark.parametrize("columns", [{"phi": 1 - GAS}, {"phipf": 1 - 2 * GAS}, {"f": GAS, "u.x": X}])
def test_gas_round_islands_of_liquid_is_asked_about_once(table, advised, columns):
    bubble = int("f" not in columns)
    assert holds_the_bubble(advised(table(**columns), "islands of liquid", skip=bubble))
    assert advised(table(**columns), "islands of liquid", skip=1 - bubble).phi.mean() > 0.75


def test_a_name_that_says_the_phase_is_believed_and_so_is_a_foam(table):
    assert read_fields(table(**{"alpha.water": GAS})).phi.mean() > 0.75
    films = (np.abs(X - 0.5) < 0.1) | (np.abs(Y - 0.5) < 0.1)
    assert read_fields(table(phi=1.0 - films)).phi.mean() > 0.6


def test_a_distance_whose_gas_is_unknown(table, advised):
    assert holds_the_bubble(advised(table(levelset=-DISTANCE), "signed distance", skip=1))
    assert holds_the_bubble(read_fields(table(d=DISTANCE), field="phi=-d"))
    with pytest.raises(InputError, match="islands of liquid.*phi=-d"):
        read_fields(table(d=DISTANCE), field="phi=d")
    assert advised(table(levelset=Y - 0.25), "signed distance").phi.mean() == pytest.approx(0.25)
    assert holds_the_bubble(advised(table(levelset=GAS), "does not say which phase"))


def test_what_is_no_phase_is_refused(table, advised):
    assert list(advised(table(phi=300 + 50 * X, p=X), "runs from 301 to 349")) == ["p"]


def test_a_poor_prediction_is_not_taken_for_a_distance(table):
    blurred = 0.7 * np.exp(-8 * (DISTANCE + 0.25) ** 2) - 0.1 + 0.05 * np.sin(9 * X)
    np.testing.assert_allclose(read_fields(table(phi=blurred)).phi[0], blurred)


def test_a_free_surface_is_no_island_but_a_swarm_with_a_bubble_in_the_corner_is(table):
    assert read_fields(table(phi=1.0 - ((X < 0.25) & (Y < 0.5)))).phi.mean() == 0.875
    with pytest.raises(InputError, match="islands"):
        read_fields(table(phi=(1 - GAS) * (np.hypot(X, Y) > 0.2)))

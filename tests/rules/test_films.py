import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.known_rules import lattice
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.rules.films import FilmNetwork, FilmState, run_ahead
from bubbletool.rules.lagrangian.pressures import curvatures
from bubbletool.rules.lagrangian.quantities import observe, signed_index


def test_the_neighbours_of_a_vanishing_bubble_lose_its_sides():
    angles = 2 * np.pi * np.arange(3) / 3
    position = np.vstack([[0, 0], 1.2 * np.column_stack([np.cos(angles), np.sin(angles)])])
    area = np.array([0.1, 3.0, 3.0, 3.0])
    found = contacts(position, area)
    assert found.sides.tolist() == [3, 4, 4, 4]
    outlook = run_ahead(found, position, area, found.sides.astype(float), np.zeros(4, bool), 0.1)
    assert outlook.final_area[0] == 0
    assert outlook.final_sides[1:].tolist() == [3, 3, 3]
    assert ((outlook.mean_sides[1:] > 3) & (outlook.mean_sides[1:] < 4)).all()


@given(st.integers(0, 1000))
def test_cells_stay_closed_through_flips_and_removals(seed):
    bubbles = lattice(5, seed)
    position, area = bubbles[["x", "y"]].to_numpy(), bubbles["area"].to_numpy()
    network, random = (
        FilmNetwork(contacts(position, area), position, np.sqrt(area / np.pi), 0.25, 0.1),
        np.random.default_rng(seed),
    )
    assert (network.areas()[:-1] > 0).all()
    for cell in random.permutation(25)[:8]:
        network.flip(int(random.integers(len(network.films))))
        network.remove(int(cell))
    vectors = network.vectors()
    assert network._sum_round_cells(vectors.real) == pytest.approx(0, abs=1e-9)
    assert np.array_equal(network.sides[:-1], np.bincount(network.films[:, 2:].ravel(), minlength=26)[:-1])


@given(st.integers(1, 40), st.integers(0, 100))
def test_any_scatter_of_bubbles_has_finite_quantities(count, seed):
    random = np.random.default_rng(seed)
    bubbles = pd.DataFrame(random.random((count, 2)), columns=["x", "y"]).assign(
        track=np.arange(count),
        area=random.lognormal(-5, 1.5, count),
        perimeter=0.3,
        sides=random.integers(0, 9, count),
    )
    quantities = observe(bubbles.assign(time=0.0, rim=False), 1800.0, 360.0, 1e-4)
    assert len(quantities) == count and np.isfinite(quantities.to_numpy()).all()
    assert np.abs(quantities[["shift_x", "shift_y"]].to_numpy()).max() < 2


def test_the_signed_index_is_positive_among_smaller_bubbles():
    position = np.array([[0.0, 0], [1, 0], [-1, 0]])
    assert signed_index(position, np.array([3.0, 1, 1]), 0.5).tolist() == [1, -1, -1]


def test_a_short_film_is_turned_to_agree_with_the_tables_sides():
    position, area = np.array([[-0.95, 0], [0.95, 0], [0, -1.05], [0, 1.05]]), np.full(4, 2.0)
    network = FilmNetwork(contacts(position, area), position, np.sqrt(area / np.pi), 0.8, 0.1)
    assert network.sides[:-1].tolist() == [4, 4, 3, 3]
    network.match(np.array([4, 4, 3, 4]))
    assert network.sides[:-1].tolist() == [4, 4, 3, 3]
    network.match(np.array([3, 3, 4, 4]))
    assert network.sides[:-1].tolist() == [3, 3, 4, 4]


@given(st.integers(0, 100))
def test_the_films_curvatures_add_up_to_von_neumanns_law(seed):
    bubbles = lattice(5, seed)
    position, area = bubbles[["x", "y"]].to_numpy(), bubbles["area"].to_numpy()
    network = FilmNetwork(contacts(position, area), position, np.sqrt(area / np.pi), 0.25, 0.1)
    lengths, excess = np.maximum(np.abs(network.vectors()), 0.05), network.sides[:-1] - 6.0
    turning = lengths * curvatures(FilmState(network.films[:, 2:], lengths, excess, area > 0))
    assert network._sum_round_cells(turning)[:-1] == pytest.approx(excess * np.pi / 3, abs=1e-3)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree
from scipy.special import expit

from bubbletool.settings import resolve
from bubbletool.simulate.two_phase import level_set
from bubbletool.simulate.two_phase.grid import Grid
from bubbletool.simulate.two_phase.momentum import convection
from bubbletool.simulate.two_phase.settings import CASES, FlowSettings
from bubbletool.simulate.two_phase.start import initial_phase, place_bubbles
from bubbletool.simulate.two_phase.stokes import Stokes, velocity
from bubbletool.simulate.two_phase.tank import make_tank


@st.composite
def grids(draw, even=False, gripping_sides=True):
    rows, columns = draw(st.integers(8, 15)), draw(st.integers(8, 15))
    kind = draw(st.sampled_from(["periodic", "planar", "axisymmetric"]))
    growth = 1 if even or kind == "periodic" else draw(st.sampled_from([1, 1.2]))
    x_edges, y_edges = (np.cumsum([0.0, *growth ** np.arange(count)]) for count in (columns, rows))
    grip = [draw(st.sampled_from([0, 0.4, 1])) for _ in range(4)]
    grip[0] *= gripping_sides and kind == "planar"
    grip[1] *= gripping_sides and kind != "periodic"
    return Grid(
        x_edges * draw(st.floats(0.9, 1.1)), y_edges, kind == "periodic", kind == "axisymmetric", grip
    )


def square(cells, size, periodic):
    return Grid(*[np.linspace(0, size, cells + 1)] * 2, periodic)


def random_problem(grid, contrast):
    random = np.random.default_rng(0)
    faces = [(grid.rows, grid.columns), (grid.rows + 1, grid.columns)]
    inertia = tuple(random.uniform(1, contrast, shape) for shape in faces)
    force = tuple(random.normal(size=shape) for shape in faces)
    return Stokes(grid, inertia, random.uniform(1, contrast, faces[0]), force), np.zeros(faces[1])


@given(grids(gripping_sides=False))
def test_one_fluid_takes_one_iteration(grid):
    problem, rest = random_problem(grid, contrast=1)
    assert problem.solve(rest, 1e-8)[1] == 1


@given(grids())
def test_the_velocity_is_divergence_free_and_the_pressure_balances_what_is_left(grid):
    problem, rest = random_problem(grid, contrast=50)
    stream, _ = problem.solve(rest, 1e-10)
    np.testing.assert_allclose(grid.outflow(*velocity(stream, grid.metric)), 0, atol=1e-9)
    found, left = grid.gradient(problem.pressure(stream)), problem.unbalanced(stream)
    first_open = 0 if grid.periodic else 1
    np.testing.assert_allclose(found[0][:, first_open:], left[0][:, first_open:], atol=1e-7)
    np.testing.assert_allclose(found[1][1:-1], left[1][1:-1], atol=1e-7)


@given(grids(even=True), st.floats(0.6, 3), st.floats(0.1, 30))
def test_transport_conserves_any_phi_and_keeps_it_bounded(grid, width, ratio):
    problem, rest = random_problem(grid, contrast=1)
    u, v = velocity(problem.solve(rest, 1e-6)[0], grid.metric)
    phi = np.random.default_rng(1).uniform(size=u.shape).round(1)
    later = level_set.transport(phi, u, v, 0.5 / max(np.abs(u).max(), np.abs(v).max()), grid, width, ratio)
    assert (later * grid.volumes).sum() == pytest.approx((phi * grid.volumes).sum(), rel=1e-12)
    assert later.min() > -1e-9 and later.max() < 1 + 1e-9


def circle(grid):
    distance = np.hypot(*(grid.centres() - 0.5).T).reshape(grid.rows, grid.columns)
    return expit((0.25 - distance) / (1.5 * grid.dx[0])), distance


def test_a_circle_carried_once_round_comes_back():
    grid = square(64, 1, True)
    phi, _ = circle(grid)
    later = level_set.transport(phi, np.ones((64, 64)), np.zeros((65, 64)), 1.0, grid, 1.5 / 64, 2)
    assert np.abs(later - phi).mean() < 0.005


def test_the_curvature_of_a_circle():
    grid = square(64, 1, False)
    phi, distance = circle(grid)
    near = np.abs(distance - 0.25) < 0.05
    np.testing.assert_allclose(level_set.curvature(phi, grid)[near], 1 / distance[near], rtol=0.01)


@pytest.mark.parametrize("periodic", [True, False])
def test_the_convection_of_a_vortex_array(periodic):
    spacing = 2 * np.pi / 64
    x, y = np.meshgrid(np.arange(64) * spacing, np.arange(65) * spacing)
    grid = square(64, 2 * np.pi, periodic)
    along_x, along_y = convection(*velocity(np.sin(x) * np.sin(y), grid.metric), grid)
    np.testing.assert_allclose(along_x[2:-2], np.sin(2 * x[2:-3]) / 2, atol=0.005)
    np.testing.assert_allclose(along_y[2:-2], np.sin(2 * y[2:-2]) / 2, atol=0.005)


@given(st.integers(0, 2**32))
def test_random_bubbles_keep_apart_and_off_the_walls(seed):
    centres = place_bubbles(resolve(FlowSettings, {"seed": seed}, "bubble-swarm", CASES)) * 1e6 + (50, 0)
    assert len(centres) == 60
    assert not KDTree(centres, boxsize=(100, 1000)).query_pairs(4.499)
    assert centres[:, 1].min() > 2.2 and centres[:, 1].max() < 47.8


@pytest.mark.parametrize(
    ("case", "nodes", "stride", "liquid"),
    [("single-bubble", 24_182, 10, 0.83245), ("bubble-swarm", 75_302, 20, 0.91518)],
)
def test_the_paper_s_cases_have_its_size_and_gas_and_coarsen_evenly(case, nodes, stride, liquid):
    settings = resolve(FlowSettings, {}, case, CASES)
    grid = make_tank(settings).grid
    assert grid.rows * grid.columns == pytest.approx(nodes, rel=0.03)
    phi = initial_phase(settings, grid, settings.interface_width * grid.dy[0])
    assert 1 - phi.mean() == pytest.approx(liquid, abs=1e-5)
    kept = grid.centres()[::stride] / grid.dy[0]
    assert KDTree(kept).query(kept, k=2)[0][:, 1].min() > 0.9 * np.sqrt(stride)

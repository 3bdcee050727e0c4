import numpy as np
import pytest
import tensorflow as tf

from bubbletool.pinn.optimisers.adam import Adam
from bubbletool.pinn.optimisers.ending import Ending
from bubbletool.pinn.optimisers.lbfgs import Lbfgs, Search
from bubbletool.pinn.optimisers.soap import Soap


def with_gradient(function, dtype=tf.float64):
    def objective(position, context):
        position = tf.cast(position, dtype)
        with tf.GradientTape() as tape:
            tape.watch(position)
            loss = function(position)
        return tf.cast(loss, tf.float64), tf.cast(tape.gradient(loss, position), tf.float64)

    return objective


def rosenbrock(x):
    return tf.reduce_sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def finish(lbfgs, search):
    losses = [search.loss]
    while not search.ending:
        search = lbfgs.step(search, 5)
        losses.append(search.loss)
    return search, losses


@pytest.fixture(scope="module")
def lbfgs():
    return Lbfgs(with_gradient(rosenbrock))


START = np.array([-1.2, 1.0, -0.5, 0.8])


def test_lbfgs_finds_rosenbrocks_minimum_and_says_why_it_stopped(lbfgs):
    search, losses = finish(lbfgs, lbfgs.init(tf.constant(START)))
    np.testing.assert_allclose(search.results.position, 1, atol=1e-6)
    assert len(losses) > 5 and (np.diff(losses) <= 0).all()
    assert search.ending in (Ending.CONVERGED, Ending.LINE_SEARCH)


def test_lbfgs_works_with_an_objective_compiled_for_a_gpu():
    compiled = Lbfgs(with_gradient(rosenbrock), compiled=True)
    np.testing.assert_allclose(
        finish(compiled, compiled.init(tf.constant(START)))[0].results.position, 1, atol=1e-6
    )


def test_lbfgs_keeps_its_curvature_across_calls_and_checkpoints(lbfgs):
    start = lbfgs.init(tf.constant(START))
    pieces = lbfgs.step(Search.restored(*lbfgs.step(start, 7).stored()), 8)
    assert pieces.iterations == 15
    np.testing.assert_array_equal(pieces.results.position, lbfgs.step(start, 15).results.position)


def test_lbfgs_restarts_in_float32_and_does_not_stop_early():
    lbfgs = Lbfgs(with_gradient(lambda x: rosenbrock(x) + 1, tf.float32))
    search, _ = finish(lbfgs, lbfgs.init(tf.constant(START)))
    assert search.restarts >= 1 and search.iterations > 20
    np.testing.assert_allclose(search.results.position, 1, atol=5e-3)


def test_lbfgs_ends_at_a_finite_loss_where_the_objective_turns_nan():
    lbfgs = Lbfgs(with_gradient(lambda x: tf.reduce_sum(tf.sqrt(x))))
    search, losses = finish(lbfgs, lbfgs.init(tf.ones(2, tf.float64)))
    assert np.isfinite(losses).all() and search.loss <= 2 and search.ending


def distance_after(optimizer, steps):
    """From the solution of a linear regression on strongly correlated inputs, seen in small batches."""
    random = np.random.default_rng(0)
    turn = np.linalg.qr(random.normal(size=(6, 6)))[0]
    mixing = np.diag(np.logspace(0, -1.3, 6)) @ turn.T
    target, weights = random.normal(size=(1, 6, 4)), tf.zeros((1, 6, 4), tf.float64)
    state, direction = optimizer.init(weights), tf.function(optimizer.direction)
    refresh = tf.function(optimizer.refresh)
    for step in range(1, steps + 1):
        batch = tf.constant(random.normal(size=(8, 6)) @ mixing)
        curvature = tf.matmul(batch, batch, transpose_a=True)
        change, state = direction(state, curvature @ (weights - target), tf.constant(step))
        weights -= 0.1 * (1 - step / steps) * change
        state = refresh(state) if step % 10 == 0 else state
    return np.abs(weights - target).max()


def test_adam_finds_the_minimum_of_a_quadratic():
    assert distance_after(Adam(), 2000) < 0.01


def test_soap_finds_it_in_far_fewer_steps():
    assert distance_after(Soap(), 600) < 0.01 < distance_after(Adam(), 600)


@pytest.mark.parametrize("rank", [0, 1, 64])
def test_the_compiled_refresh_finds_the_eigenvectors_without_a_loop(rank):
    factor = np.random.default_rng(rank).normal(size=(1, 64, rank)) * np.logspace(0, -2, rank)
    covariance, soap = tf.constant(factor @ factor.mT, tf.float32), Soap(compiled=True)
    state = soap.init(covariance) | {"row_covariance": covariance}
    for _ in range(5):
        state = soap.refresh(state)
    basis = state["left"].numpy()[0]
    turned = basis.T @ covariance.numpy()[0] @ basis
    np.testing.assert_allclose(basis.T @ basis, np.eye(64), atol=1e-4)
    assert np.abs(turned - np.diag(np.diag(turned))).max() <= 1e-4 * np.trace(turned)
    if rank == 1:
        assert (
            "while" not in tf.function(soap.refresh, jit_compile=True).experimental_get_compiler_ir(state)()
        )


def test_adams_first_step_has_unit_size():
    gradient = tf.constant([3.0, -0.02])
    direction, _ = Adam().direction(Adam().init(gradient), gradient, tf.constant(1))
    np.testing.assert_allclose(direction, [1, -1], rtol=1e-3)

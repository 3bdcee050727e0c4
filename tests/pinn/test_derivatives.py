import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.paper_problem import paper_fields, plain_arrays, trainer_of
from benchmarks.reference_loss import tensorflow_step
from bubbletool.pinn.model.derivatives import AXES, LAPLACIAN, by, needed
from bubbletool.pinn.model.network import Network, initial_weights

streams = st.lists(st.sampled_from("txy"), min_size=1, max_size=4).map(lambda axes: "".join(sorted(axes)))


@given(
    seed=st.integers(0, 1000),
    waves=st.sampled_from([0, 3]),
    depth=st.integers(1, 3),
    stream=streams | st.sampled_from([LAPLACIAN, by(LAPLACIAN, "x")]),
    axis=st.sampled_from("xyt"),
)
def test_each_derivative_is_the_finite_difference_of_a_lower_one(seed, waves, depth, stream, axis):
    random = np.random.default_rng(seed)
    weights = initial_weights(3 + 2 * waves, 10, depth, random)
    weights[:, -1] = random.normal(0, 0.3, (depth + 1, 10))
    network = Network(tf.constant(weights), random.normal(size=(3, waves)))
    points, stretch = random.uniform(-1, 1, (5, 3)), np.array([0.5, 2.0, 1.5])
    step = 1e-5 * stretch * np.eye(3)[AXES.index(axis)]

    def derivative(name, shift=0):
        at = tf.constant(points + shift)
        parts = name.split("+") if np.any(shift) else [name]
        return sum(network.derivatives(at, parts, stretch).values()) if name else network.value(at)

    for lower in ("", stream):
        difference = (derivative(lower, step) - derivative(lower, -step)) / 2e-5
        np.testing.assert_allclose(derivative(by(lower, axis)), difference, rtol=1e-5, atol=1e-5)
    slopes = np.hstack([derivative("x"), derivative("y")])
    np.testing.assert_allclose(network.gradient(tf.constant(points)) * stretch[:2], slopes, atol=1e-12)


def test_the_momentum_equation_takes_ten_streams_beside_the_value():
    assert len(needed([by(LAPLACIAN, "x"), by(LAPLACIAN, "y"), "tx", "ty"])) == 10


@pytest.mark.parametrize("gpu", [False, True], ids=["chunks in a loop", "compiled for a GPU"])
def test_the_papers_gradient_is_that_of_nested_tapes(gpu):
    trainer, *_ = trainer_of(paper_fields(500, 5), "paper", gpu=gpu, depth=3)
    arrays = plain_arrays(trainer)
    loss, expected = tensorflow_step(arrays["inputs"], arrays["targets"], arrays["stretch"])(
        trainer.parameters["weights"]
    )
    terms, gradient = trainer.steps.whole_loss(trainer.parameters, trainer.tables(trainer.stages[0]))
    assert np.sum(terms) == pytest.approx(float(loss), rel=1e-4)
    assert np.linalg.norm(gradient["weights"] - expected) < 1e-4 * np.linalg.norm(expected)


PHYSICS = {"liquid_density": 2.0, "liquid_viscosity": "learn", "gravity": 1.0, "boundary": ["top=slip"]}


@pytest.mark.parametrize("options", [PHYSICS, {"axisymmetric": True, "poisson_weight": 0.1}])
def test_the_default_gradient_agrees_with_finite_differences(flow, options):
    fields = flow(60, 3)
    fields["u"][0, :20] = np.nan
    trainer, *_ = trainer_of(fields, width=9, depth=2, precision="float64", **options)
    random, tables = np.random.default_rng(0), trainer.tables(trainer.stages[0], sampled=True)
    start = {name: leaf + random.normal(0, 0.1, leaf.shape) for name, leaf in trainer.best.items()}
    direction = {name: random.normal(0, 1e-7, leaf.shape) for name, leaf in start.items()}
    after, (_, gradient), before = (
        trainer.steps.whole_loss({name: start[name] + s * direction[name] for name in start}, tables)
        for s in (1, 0, -1)
    )
    expected = sum(np.sum(gradient[name] * direction[name]) for name in start)
    assert np.sum(after[0] - before[0]) / 2 == pytest.approx(expected, rel=1e-5)

"""Fitting the segmenter's weights to batches of pictures and their targets."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from bubbletool import progress
from bubbletool.errors import RunError
from bubbletool.foam.segment import maps
from bubbletool.foam.segment.lessons import Example
from bubbletool.foam.segment.network import Weights, maps_of
from bubbletool.foam.segment.targets import WEIGHT

MOMENTUM, DECAY = 0.92, 0.03
ADAM_FORGETS = 0.02  #: the share of the mean square gradient that each step replaces
WARM_UP = 100  #: the most steps over which the rate rises
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  #: Muon's polynomial
CENTRALITY_WEIGHT, RAY_WEIGHT = 2, 5  #: in the loss, beside the fit's 1
GOOD_FIT = (0.55, 0.85)  #: the rays' intersection over union at which `maps.FIT` starts to rise, and is 1


def _loss(weights: Weights, contrast: tf.Tensor, targets: tf.Tensor, precision: str) -> tf.Tensor:
    rounded = {name: tf.cast(values, precision) for name, values in weights.items()}
    found = tf.cast(maps_of(rounded, tf.cast(contrast, precision)), tf.float32)
    centrality, weight, rays = targets[..., maps.CENTRALITY], targets[..., WEIGHT], targets[..., maps.RAYS]
    inside = tf.cast(centrality > 0, tf.float32)
    central = weight * (centrality + 0.1 * inside)
    misses = found[..., maps.RAYS] - rays
    # The areas of the two polygons, and of what they share, are sums over the rays.
    ours, true = tf.exp(2 * tf.minimum(tf.stop_gradient(found[..., maps.RAYS]), 8)), tf.exp(2 * rays)
    overlap = tf.reduce_sum(tf.minimum(ours, true), -1) / tf.reduce_sum(tf.maximum(ours, true), -1)
    fit = inside * tf.clip_by_value((overlap - GOOD_FIT[0]) / (GOOD_FIT[1] - GOOD_FIT[0]), 0, 1)
    # The fit is only read where the network takes a place for a centre, rightly or not.
    found_centrality = tf.stop_gradient(tf.sigmoid(found[..., maps.CENTRALITY]))
    looked_at = weight * (0.05 + tf.maximum(centrality, found_centrality))
    entropy = tf.nn.sigmoid_cross_entropy_with_logits
    return tf.reduce_mean(
        CENTRALITY_WEIGHT * weight * entropy(centrality, found[..., maps.CENTRALITY])
        + looked_at * entropy(fit, found[..., maps.FIT])
        + RAY_WEIGHT * central * tf.reduce_mean(tf.abs(misses), -1)
    )


def _orthogonal(update: tf.Tensor) -> tf.Tensor:
    """Muon's step (Jordan et al. 2024): the kernel's update, as a matrix, with singular values near 1."""
    matrix = tf.reshape(update, [-1, update.shape[-1]])
    matrix /= tf.norm(matrix) + 1e-12
    linear, cubic, quintic = NEWTON_SCHULZ
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = linear * matrix + matrix @ (cubic * gram + quintic * gram @ gram)
    # Scaled to the size of a step of Adam, so that one rate serves both.
    return 0.2 * max(matrix.shape) ** 0.5 * tf.reshape(matrix, update.shape)


def train(
    start: Mapping[str, np.ndarray],
    batch: Callable[[], list[Example]],
    steps: int,
    rate: float,
    precision: str = "float32",
) -> dict[str, np.ndarray]:
    """The weights after `steps` of Muon, with Adam for the biases and heads. `rate` falls to 0 at the end.

    `precision` is that of the network's arithmetic. The weights themselves are always float32.
    """
    weights = {name: tf.Variable(values) for name, values in start.items()}
    means, squares = ({name: tf.Variable(0 * values) for name, values in start.items()} for _ in range(2))

    @tf.function(autograph=False)
    def step(contrast: tf.Tensor, targets: tf.Tensor, rate: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = _loss(weights, contrast, targets, precision)
        gradients = tape.gradient(loss, weights)
        scale = 1 / tf.maximum(tf.linalg.global_norm(list(gradients.values())), 1)
        for name, gradient in gradients.items():
            gradient *= scale
            mean = means[name].assign(MOMENTUM * means[name] + (1 - MOMENTUM) * gradient)
            if name.endswith("bias") or name.startswith("head"):
                square = squares[name].assign((1 - ADAM_FORGETS) * squares[name] + ADAM_FORGETS * gradient**2)
                update = mean / (tf.sqrt(square) + 1e-9)
            else:
                update = _orthogonal(MOMENTUM * mean + (1 - MOMENTUM) * gradient) + DECAY * weights[name]
            weights[name].assign_sub(rate * update)
        return loss

    recent = 0.0
    with progress.task("Training", steps) as update:
        for done in range(steps):
            parts = [np.array(part, np.float32) for part in zip(*batch(), strict=True)]
            rising, falling = (done + 1) / min(WARM_UP, steps / 10), 2 * (1 - done / steps)
            now = rate * min(1, rising, falling)
            loss = float(step(*parts, tf.constant(now, tf.float32)))
            if not np.isfinite(loss):
                raise RunError("The segmenter's training diverged. Try another --seed.")
            recent += (loss - recent) / min(done + 1, 100)
            update(done + 1, f"loss {recent:.3f}")
    return {name: variable.numpy() for name, variable in weights.items()}

"""Fitting the segmenter's weights to batches of pictures and their targets."""

from collections.abc import Callable, Mapping

import numpy as np
import tensorflow as tf

from bubbletool import progress
from bubbletool.errors import RunError
from bubbletool.foam.segment import maps
from bubbletool.foam.segment.lessons import Example
from bubbletool.foam.segment.network import Weights, maps_of

MOMENTUM, DECAY = 0.92, 0.03
GOOD_FIT = (0.55, 0.85)  #: the rays' intersection over union at which `maps.FIT` starts to rise, and is 1


def _loss(weights: Weights, contrast: tf.Tensor, targets: tf.Tensor, precision: str) -> tf.Tensor:
    rounded = {name: tf.cast(values, precision) for name, values in weights.items()}
    found = tf.cast(maps_of(rounded, tf.cast(contrast, precision)), tf.float32)
    centrality, weight, rays = targets[..., 0], targets[..., 1], targets[..., 2:]
    inside = tf.cast(centrality > 0, tf.float32)
    central = weight * (centrality + 0.1 * inside)
    misses = found[..., maps.RAYS] - rays
    # The areas of the two polygons, and of what they share, are sums over the rays.
    ours, true = tf.exp(2 * tf.minimum(tf.stop_gradient(found[..., maps.RAYS]), 8)), tf.exp(2 * rays)
    overlap = tf.reduce_sum(tf.minimum(ours, true), -1) / tf.reduce_sum(tf.maximum(ours, true), -1)
    fit = inside * tf.clip_by_value((overlap - GOOD_FIT[0]) / (GOOD_FIT[1] - GOOD_FIT[0]), 0, 1)
    # The fit is only read where the network takes a place for a centre, rightly or not.
    looked_at = weight * (
        0.05 + tf.maximum(centrality, tf.stop_gradient(tf.sigmoid(found[..., maps.CENTRALITY])))
    )
    entropy = tf.nn.sigmoid_cross_entropy_with_logits
    return tf.reduce_mean(
        2 * weight * entropy(centrality, found[..., maps.CENTRALITY])
        + looked_at * entropy(fit, found[..., maps.FIT])
        + 5 * central * tf.reduce_mean(tf.abs(misses), -1)
    )


def _orthogonal(update: tf.Tensor) -> tf.Tensor:
    """Muon's step (Jordan et al. 2024): the kernel's update, as a matrix, with singular values near 1."""
    matrix = tf.reshape(update, [-1, update.shape[-1]])
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(5):
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        matrix = 3.4445 * matrix + matrix @ (-4.775 * gram + 2.0315 * gram @ gram)
    return 0.2 * max(matrix.shape) ** 0.5 * tf.reshape(matrix, update.shape)


def train(
    start: Mapping[str, np.ndarray],
    batch: Callable[[], list[Example]],
    steps: int,
    rate: float,
    precision: str = "float32",
) -> dict[str, np.ndarray]:
    """The weights after `steps` of Muon, with Adam for the biases and heads. `rate` falls to 0 at the end."""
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
                update = mean / (
                    tf.sqrt(squares[name].assign(0.98 * squares[name] + 0.02 * gradient**2)) + 1e-9
                )
            else:
                update = _orthogonal(MOMENTUM * mean + (1 - MOMENTUM) * gradient) + DECAY * weights[name]
            weights[name].assign_sub(rate * update)
        return loss

    recent = 0.0
    with progress.task("Training", steps) as update:
        for done in range(steps):
            parts = [np.array(part, np.float32) for part in zip(*batch(), strict=True)]
            now = rate * min(1, (done + 1) / min(100, steps / 10), 2 * (1 - done / steps))
            loss = float(step(*parts, tf.constant(now, tf.float32)))
            if not np.isfinite(loss):
                raise RunError("The segmenter's training diverged. Try another --seed.")
            recent += (loss - recent) / min(done + 1, 100)
            update(done + 1, f"loss {recent:.3f}")
    return {name: variable.numpy() for name, variable in weights.items()}

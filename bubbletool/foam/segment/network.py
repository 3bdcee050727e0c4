"""The segmenter: a residual U-Net (Ronneberger et al. 2015) that gives the maps of a picture."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from bubbletool.foam.segment.weights import LEVELS
from bubbletool.runtime import Device, running_on

Weights = Mapping[str, tf.Tensor]


def _normalised(features: tf.Tensor) -> tf.Tensor:
    return features * tf.math.rsqrt(tf.reduce_mean(features * features, -1, keepdims=True) + 1e-4)


def maps_of(weights: Weights, pictures: tf.Tensor) -> tf.Tensor:
    """From (picture, row, column, 2) local contrast, the maps at half the size."""

    def layer(name: str, features: tf.Tensor, stride: int = 1) -> tf.Tensor:
        return tf.nn.bias_add(tf.nn.conv2d(features, weights[name], stride, "SAME"), weights[f"{name}.bias"])

    features, skips = pictures, []
    for level, (_, blocks) in enumerate(LEVELS):
        # The coarse levels get small gradients but full steps. Unscaled, they grow and then go silent.
        scaled = _normalised if level >= 2 else tf.nn.relu
        features = layer(f"down{level}", features, 2)
        for block in range(blocks):
            features += layer(
                f"outer{level}.{block}", tf.nn.relu(layer(f"inner{level}.{block}", scaled(features)))
            )
        features = scaled(features)
        skips.append(features)
    for level in reversed(range(len(LEVELS) - 1)):
        features = tf.nn.relu(tf.nn.depth_to_space(layer(f"up{level}", features), 2) + skips[level])
        skips[level] = features = tf.nn.relu(layer(f"merge{level}", features))
    # The finest level has too few channels to carry every ray.
    return layer("head", features) + tf.nn.depth_to_space(layer("head1", skips[1]), 2)


def traced(weights: Mapping[str, np.ndarray]) -> tf.types.experimental.ConcreteFunction:
    """The network with these weights, for one picture of any size."""
    constants = {name: tf.constant(values, tf.float32) for name, values in weights.items()}
    return tf.function(
        lambda pictures: maps_of(constants, pictures),
        input_signature=[tf.TensorSpec([1, None, None, 2])],
        autograph=False,
    ).get_concrete_function()


class UNet:
    """The network on one of TensorFlow's devices."""

    def __init__(self, weights: Mapping[str, np.ndarray], device: Device) -> None:
        self.device = device
        with running_on(device):
            self.function = traced(weights)

    def __call__(self, contrast: np.ndarray) -> np.ndarray:
        with running_on(self.device):
            return np.asarray(self.function(tf.constant(contrast[None])))[0]

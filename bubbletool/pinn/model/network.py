"""One tanh network of (x, y, t), and its derivatives.

Its weights are one array, (depth + 1, width + 1, width): a matrix a layer, with the biases as its last
row. The first layer uses only as many rows as it has inputs and the last only a column for each output; the
rest stay zero. The derivatives are written out, which takes about half the work of nested gradient tapes.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf
from scipy.special import ndtr, ndtri

from bubbletool.pinn.model.derivatives import AXES, Streams, needed, through_tanh, times_tanh_slope

#: Products are fastest when their sizes are multiples of this.
LANES = 16
#: Its tanh is exactly 1, in float64 too.
SATURATED = 25.0
#: Initial weights are drawn within this many standard deviations.
TRUNCATION = 2


def wave_count(width: int) -> int:
    """How many Fourier features fit beside the three coordinates."""
    return (width - 3) // 2


def initial_weights(inputs: int, width: int, depth: int, random: np.random.Generator) -> np.ndarray:
    """Truncated-normal Xavier weights and zero biases."""
    weights = np.zeros((depth + 1, width + 1, width))
    sizes = [inputs, *[width] * depth, 1]
    for layer, rows, columns in zip(weights, sizes, sizes[1:], strict=False):
        truncated_normal = ndtri(random.uniform(ndtr(-TRUNCATION), ndtr(TRUNCATION), (rows, columns)))
        layer[:rows, :columns] = truncated_normal * np.sqrt(2 / (rows + columns))
    return weights


class Network:
    """`waves` is (3, count): the wave vectors of the Fourier features. Points are (..., 3).

    Each layer gets one more unit, which is always 1 and so applies the next layer's biases within its
    product, and then idle units up to a multiple of `LANES`.
    """

    def __init__(self, weights: tf.Tensor, waves: np.ndarray, outputs: int = 1) -> None:
        width, inputs = weights.shape[-1], 3 + 2 * waves.shape[1]
        self.waves = np.tile(waves, 2).astype(weights.dtype.as_numpy_dtype)
        self.phases = np.repeat([0, np.pi / 2], waves.shape[1]).astype(self.waves.dtype)
        idle = -(width + 1) % LANES
        always_one = np.zeros((width + 1 + idle,) * 2, self.waves.dtype)
        always_one[width, width] = SATURATED
        first, *middle, last = tf.unstack(tf.pad(weights, [(0, 0), (0, idle), (0, idle + 1)]) + always_one)
        if inputs < width:
            used_rows, _, biases, _ = tf.split(first, [inputs, width - inputs, 1, idle])
            first = tf.concat([used_rows, biases], 0)
        self.matrices = [first[: inputs + 1], *middle, last[:, :outputs]]
        self._passes: dict[object, tuple[tf.Tensor, list[tf.Tensor]]] = {}

    def _pass(self, points: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The waves' angles and every layer's output. Terms that share points share this work."""
        if points.ref() not in self._passes:
            angles = points @ self.waves + self.phases if self.waves.size else None
            features = [tf.sin(angles)] if self.waves.size else []
            layers = [tf.concat([points, *features, tf.ones_like(points[..., :1])], -1)]
            for matrix in self.matrices[:-1]:
                layers.append(tf.tanh(layers[-1] @ matrix))
            self._passes[points.ref()] = angles, [*layers[1:], layers[-1] @ self.matrices[-1]]
        return self._passes[points.ref()]

    def value(self, points: tf.Tensor) -> tf.Tensor:
        """(..., output)"""
        return self._pass(points)[1][-1]

    def gradient(self, points: tf.Tensor) -> tf.Tensor:
        """(..., 2) derivatives by x and y of the first output.

        One backward pass gives both, where carrying them forward would take two.
        """
        angles, (*hidden, _) = self._pass(points)
        slope = tf.broadcast_to(self.matrices[-1][:, 0], tf.shape(hidden[-1]))
        for layer, matrix in zip(hidden[::-1], self.matrices[-2::-1], strict=True):
            slope = tf.matmul(times_tanh_slope(layer, slope), matrix, transpose_b=True)
        if self.waves.size:
            direct, by_wave, _ = tf.split(slope, [3, len(self.phases), 1], -1)
            slope = direct + (by_wave * tf.cos(angles)) @ self.waves.T
        return slope[..., :2]

    def derivatives(self, points: tf.Tensor, wanted: Sequence[str], stretch: np.ndarray) -> Streams:
        """The wanted streams, each (..., output).

        `stretch` holds the derivative of each input by the coordinate that the streams are taken in.
        """
        angles, (*hidden, _) = self._pass(points)
        direct, by_wave = self.matrices[0][:3], self.matrices[0][3:-1]
        trigonometric = [tf.sin(angles), tf.cos(angles)] if self.waves.size else []

        def entering(name: str) -> tf.Tensor:
            """That derivative of the first layer's argument: of its linear part, and of its waves."""
            parts = [[AXES.index(axis) for axis in part] for part in name.split("+")]
            order, axis = len(parts[0]), parts[0][0]
            linear = direct[axis] * float(stretch[axis]) if order == 1 else tf.zeros_like(direct[0])
            if not self.waves.size:
                return tf.broadcast_to(linear, tf.shape(hidden[0]))
            speeds = sum((self.waves[part] * stretch[part, None]).prod(axis=0) for part in parts)
            # The derivatives of a sine are cos, -sin, -cos and sin in turn.
            sign = (-1) ** (order // 2)
            stream = trigonometric[order % 2] @ (by_wave * (sign * speeds)[:, None])
            return stream + linear if order == 1 else stream

        streams = {name: entering(name) for name in needed(wanted)}
        for layer, matrix in zip(hidden, self.matrices[1:], strict=True):
            streams = {name: stream @ matrix for name, stream in through_tanh(layer, streams).items()}
        return {name: streams[name] for name in wanted}

"""A short check that XLA compiles for the device and that its arithmetic is true float32."""

import time
from typing import Any

import numpy as np
import tensorflow as tf
from scipy.signal import convolve2d, correlate2d

from bubbletool.errors import RunError
from bubbletool.pinn.model.network import Network, initial_weights

#: TF32 products are wrong by about 1e-3.
TOLERANCE = 1e-4


def gpu_names() -> list[str]:
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return [f"{index}: {own.get('device_name', 'unnamed')}" for index, own in enumerate(details)]


def _relative_error(found: tf.Tensor, exact: np.ndarray) -> float:
    return float(np.abs(found.numpy() - exact).max() / np.abs(exact).max())


def _convolution_error() -> float:
    """That of a float32 convolution and its gradient, which train-segmenter needs, against SciPy's."""
    random = np.random.default_rng(0)
    picture, kernel = random.normal(size=(32, 32)), random.normal(size=(3, 3))
    exact = correlate2d(picture, kernel, "same")
    exact_gradient = convolve2d(exact, kernel, "same")
    inputs = tf.constant(picture[None, :, :, None], tf.float32)
    remedy = "Check cuDNN, as with pip install '.[gpu]', or use --device cpu."
    try:
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = tf.nn.conv2d(inputs, tf.constant(kernel[:, :, None, None], tf.float32), 1, "SAME")
            half_square = tf.nn.l2_loss(outputs)
        gradient = tape.gradient(half_square, inputs)
    except tf.errors.OpError as failure:
        raise RunError(
            f"A convolution failed: {failure.message.strip().splitlines()[0]}\n{remedy}"
        ) from failure
    error = max(
        _relative_error(outputs[0, :, :, 0], exact), _relative_error(gradient[0, :, :, 0], exact_gradient)
    )
    if not error < TOLERANCE:
        raise RunError(f"The self-test's convolution is wrong by {error:.1e}. {remedy}")
    return error


def check() -> dict[str, Any]:
    """Compare a network's compiled float32 derivatives with uncompiled float64 ones, and time them."""
    # It fails to load if TensorFlow Probability does not fit.
    from bubbletool.pinn.optimisers import lbfgs  # noqa: F401

    random = np.random.default_rng(0)
    weights, points = initial_weights(3, 32, 3, random), random.uniform(-1, 1, (4096, 3))

    def derivatives(weights: tf.Tensor, points: tf.Tensor) -> tf.Tensor:
        return Network(weights, np.empty((3, 0))).gradient(points)

    exact = derivatives(tf.constant(weights), tf.constant(points)).numpy()
    compiled = tf.function(derivatives, jit_compile=True, autograph=False)
    arguments = [tf.constant(array, tf.float32) for array in (weights, points)]
    started, calls = time.monotonic(), 0
    try:
        error = _relative_error(compiled(*arguments), exact)
    except tf.errors.OpError as failure:
        raise RunError(
            f"XLA could not compile the self-test: {failure.message.strip().splitlines()[0]}\n"
            "If libdevice or ptxas is missing, pip install '.[gpu]', "
            "or set XLA_FLAGS=--xla_gpu_cuda_data_dir=CUDA_HOME."
        ) from failure
    if not error < TOLERANCE:
        raise RunError(
            f"The self-test's derivatives are wrong by {error:.1e}. Check the driver, or use --device cpu."
        )
    ready = time.monotonic()
    while not calls or time.monotonic() < started + 1:
        compiled(*arguments).numpy()
        calls += 1
    speed = round(calls * len(points) / (time.monotonic() - ready))
    return {
        "compilation (s)": round(ready - started, 2),
        "relative error": error,
        "convolution error": _convolution_error(),
        "points a second": speed,
    }

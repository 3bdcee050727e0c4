"""The link functions of the GPRL paper, for NumPy arrays and TensorFlow tensors alike."""

from typing import Any

import numpy as np

#: Stands for the logarithm of zero: times any allowed exponent, its exponential is still zero.
LOG_ZERO = -1e30
#: Logarithms are held above this, which keeps float32 clear of slow subnormal numbers.
LEAST_LOG = -25.0


def log_magnitude(values: np.ndarray) -> np.ndarray:
    """log |values|, which a search computes once for all its organisms."""
    return np.log(np.abs(values), out=np.full(np.shape(values), LOG_ZERO), where=values != 0)


def exponential(xp: Any, logarithm: Any, amplitude: Any, exponent: Any) -> Any:
    """exp(a |x|^b) - 1 from log |x|: each half of GPRL Eq. 4, and the long-term link of Eq. 5.

    `xp` is `numpy`, or the `arrays` of an engine.
    """
    return xp.exp(amplitude * xp.exp(exponent * logarithm)) - 1.0


def link_magnitude(xp: Any, logarithm: Any, positive: Any, parameters: Any) -> Any:
    """GPRL Eq. 4 without the sign of x. `parameters` are a and b for x >= 0, then for x < 0."""
    amplitude = xp.where(positive, parameters[0], parameters[2])
    exponent = xp.where(positive, parameters[1], parameters[3])
    return exponential(xp, logarithm, amplitude, exponent)


def link(values: np.ndarray, parameters: Any) -> np.ndarray:
    """GPRL Eq. 4."""
    return np.sign(values) * link_magnitude(np, log_magnitude(values), values >= 0, parameters)

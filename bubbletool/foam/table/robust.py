"""Linear fits that a few gross errors do not steer."""

import numpy as np

#: Errors count as squares up to this share of the mean target, and by their size beyond it.
SOFTNESS = 0.05
#: The size given to a column of zeros. Its square does not underflow.
LEAST_SIZE = np.finfo(float).tiny ** 0.25
DEPENDENT = 1e-10  #: a combination of columns this much smaller than the largest counts as zero


def softness(target: np.ndarray) -> float:
    return SOFTNESS * float(np.abs(target).mean()) or 1.0


def misfit(forecast: np.ndarray, target: np.ndarray, floor: np.ndarray | float = -np.inf) -> np.ndarray:
    """Forecast less target. A target at its `floor` has vanished, so any forecast below that is right."""
    return np.where(target > floor, forecast, np.maximum(forecast, floor)) - target


def fit_linear(
    columns: np.ndarray,
    target: np.ndarray,
    floor: np.ndarray | float = -np.inf,
    *,
    start: np.ndarray | None = None,
    counts: np.ndarray | float = 1.0,
    iterations: int = 25,
) -> np.ndarray:
    """The coefficients of (examples, columns) with the least soft absolute `misfit`, by reweighting.

    `start` is a forecast to take the first weights from, and `counts` how often each example is there.
    """
    soft = softness(target)
    forecast = np.zeros(len(target)) if start is None else start
    for _ in range(iterations):
        errors = misfit(forecast, target, floor)
        matters = (target > floor) | (forecast > floor)
        weighted = columns.T * (counts / np.sqrt(errors * errors + soft * soft) * matters)
        gram = weighted @ columns
        size = np.sqrt(np.diag(gram)) + LEAST_SIZE
        scaled = np.linalg.lstsq(gram / np.outer(size, size), weighted @ target / size, rcond=DEPENDENT)[0]
        coefficients = scaled / size
        forecast = columns @ coefficients
    return coefficients

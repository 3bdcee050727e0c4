"""Linear fits that a few gross errors do not steer."""

import numpy as np

#: Errors count as squares up to this share of the mean target, and by their size beyond it.
SOFTNESS = 0.05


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
    soft, forecast = softness(target), np.zeros(len(target)) if start is None else start
    for _ in range(iterations):
        errors = misfit(forecast, target, floor)
        weighted = columns.T * (
            counts / np.sqrt(errors * errors + soft * soft) * ((target > floor) | (forecast > floor))
        )
        gram = weighted @ columns
        size = np.sqrt(np.diag(gram)) + np.finfo(float).tiny ** 0.25
        coefficients = (
            np.linalg.lstsq(gram / np.outer(size, size), weighted @ target / size, rcond=1e-10)[0] / size
        )
        forecast = columns @ coefficients
    return coefficients

"""Smoothing many series in time, each as much as its own noise calls for."""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from bubbletool.subsets import even_subset

DEGREE, PENALISED = 5, 3
#: The most pieces in a spline.
MAX_PIECES = 200
#: Each degree of freedom counts this much extra in the cross-validation (Kim and Gu 2004 add 0.4). An
#: outline's errors persist from frame to frame, which plain cross-validation would take for motion.
CAUTION = 0.5


def smooth(times: np.ndarray, values: np.ndarray, knots: np.ndarray) -> BSpline:
    """A penalised spline through (time, series) values, whose pieces end at `knots`.

    The penalty is on the third derivative, so that a steady acceleration is left alone even at the ends.
    Its weight is chosen for each series by generalised cross-validation.
    """
    degree = min(DEGREE, len(times) - 1)
    knots = knots[even_subset(len(knots), MAX_PIECES + 1)]
    if len(times) <= 2 * PENALISED:
        degree, knots = min(degree, PENALISED - 1), knots[[0, -1]]
    vector = np.pad(knots, degree, "edge")
    design = BSpline.design_matrix(times, vector, degree).toarray()
    if degree < PENALISED:
        return BSpline(vector, np.linalg.lstsq(design, values)[0], degree)
    nodes, weights = np.polynomial.legendre.leggauss(degree)
    half = np.diff(knots)[:, None] / 2
    jerk = BSpline(vector, np.eye(design.shape[1]), degree)(
        (knots[:-1, None] + half * (1 + nodes)).ravel(), PENALISED
    )
    penalty = jerk.T @ (jerk * (half * weights).reshape(-1, 1))
    gram = design.T @ design
    penalty *= 1 / np.median(np.diag(penalty) / np.diag(gram).mean())
    # In this basis both matrices are diagonal (Demmler and Reinsch 1975), so each weight costs only a sum.
    fit, basis = linalg.eigh(gram, gram + penalty)
    fit, rough = fit.clip(0, 1), (1 - fit).clip(0, 1)
    rough[-PENALISED:] = 0
    mean = values.mean(axis=0)
    shapes = design @ basis
    loads = shapes.T @ (values - mean)
    best, least = np.zeros_like(loads), np.full(values.shape[1], np.inf)
    for weight in np.logspace(-4, 12, 49):
        gain = 1 / (fit + weight * rough)
        used = fit @ gain / len(times)
        score = np.square(values - mean - shapes @ (gain[:, None] * loads)).sum(axis=0)
        score /= max((1 - used) * (1 - CAUTION * used), 1e-9) ** 2
        best, least = np.where(score < least, gain[:, None] * loads, best), np.minimum(score, least)
    return BSpline(vector, basis @ best + mean, degree)

"""Smoothing many series in time, each as much as its own noise calls for."""

import numpy as np
from scipy import linalg
from scipy.interpolate import BSpline

from bubbletool.subsets import even_subset

#: The spline's degree, and the derivative that is penalised.
DEGREE, PENALISED = 5, 3
#: The most pieces in a spline.
MAX_PIECES = 200
#: Each degree of freedom counts this much extra in the cross-validation (Kim and Gu 2004 add 0.4). An
#: outline's errors persist from frame to frame, which plain cross-validation would take for motion.
CAUTION = 0.5
#: A `least_noise` in pixels, for outlines: even a perfect one wiggles this much as it crosses the pixels.
LEAST_WIGGLE = 0.004
#: The weights of the penalty that are tried, from next to none to so much that a parabola is left.
WEIGHTS = np.logspace(-4, 12, 49)


def _penalty(knots: np.ndarray, degree: int) -> np.ndarray:
    """The integrals of the products of the B-splines' penalised derivatives, by Gauss's quadrature."""
    nodes, weights = np.polynomial.legendre.leggauss(degree)
    half_widths = np.diff(knots)[:, None] / 2
    times = knots[:-1, None] + half_widths * (1 + nodes)
    splines = BSpline(np.pad(knots, degree, "edge"), np.eye(len(knots) + degree - 1), degree)
    derivatives = splines(times.ravel(), PENALISED)
    return derivatives.T @ (derivatives * (half_widths * weights).reshape(-1, 1))


def smooth(times: np.ndarray, values: np.ndarray, knots: np.ndarray, least_noise: float = 0.0) -> BSpline:
    """A penalised spline through (time, series) values, whose pieces end at `knots`.

    The penalty is on the third derivative, so that a steady acceleration is left alone even at the ends.
    Its weight is chosen for each series by generalised cross-validation, which is not tempted by wiggles
    that are smaller than `least_noise`.
    """
    if len(times) <= 2 * PENALISED:  # too few to validate: one line or parabola
        degree = min(len(times), PENALISED) - 1
        vector = np.pad(knots[[0, -1]], degree, "edge")
        design = BSpline.design_matrix(times, vector, degree).toarray()
        return BSpline(vector, np.linalg.lstsq(design, values)[0], degree)
    knots = knots[even_subset(len(knots), MAX_PIECES + 1)]
    vector = np.pad(knots, DEGREE, "edge")
    design = BSpline.design_matrix(times, vector, DEGREE).toarray()
    gram, penalty = design.T @ design, _penalty(knots, DEGREE)
    penalty *= np.diag(gram).mean() / np.median(np.diag(penalty))
    # In this basis both matrices are diagonal (Demmler and Reinsch 1975), so each weight costs only a sum.
    fit, basis = linalg.eigh(gram, gram + penalty)
    fit = fit.clip(0, 1)
    roughness = 1 - fit
    roughness[-PENALISED:] = 0  # the parabolas, whatever the rounding
    mean = values.mean(axis=0)
    shapes = design @ basis
    loads = shapes.T @ (values - mean)
    best, best_score = np.zeros_like(loads), np.full(values.shape[1], np.inf)
    for weight in WEIGHTS:
        gain = 1 / (fit + weight * roughness)
        coefficients = gain[:, None] * loads
        freedom_used = fit @ gain / len(times)
        squares = np.square(values - mean - shapes @ coefficients).sum(axis=0) + len(times) * least_noise**2
        score = squares / max((1 - freedom_used) * (1 - CAUTION * freedom_used), 1e-9) ** 2
        best = np.where(score < best_score, coefficients, best)
        best_score = np.minimum(score, best_score)
    return BSpline(vector, basis @ best + mean, DEGREE)

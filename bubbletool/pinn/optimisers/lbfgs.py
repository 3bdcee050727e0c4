"""L-BFGS through TensorFlow Probability, a few iterations a call, restarted for as long as that helps.

The search runs in float64 whatever the precision of the objective.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow_probability.python.optimizer.lbfgs import LBfgsOptimizerResults, minimize

from bubbletool.pinn.optimisers.ending import Ending

#: From a position and a context of tensors to the loss and its gradient.
Objective = Callable[[tf.Tensor, Any], tuple[tf.Tensor, tf.Tensor]]

LINE_SEARCH_STEPS = 50
FUNCTION_TOLERANCE = 2.2e-16
#: A restart helped if it lowered the loss by this share.
RESTART_GAIN = 1e-6


@dataclasses.dataclass(frozen=True)
class Search:
    """Where a search stands. `results` is the library's state, with the curvature history."""

    results: LBfgsOptimizerResults
    loss_at_restart: float
    iterations: int = 0
    restarts: int = 0
    ending: Ending | None = None  #: why it cannot go on; None while it can

    @property
    def loss(self) -> float:
        return float(self.results.objective_value)

    def stored(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """Plain values and arrays, from which `restored` makes a search that goes on alike."""
        values = {name: value for name, value in vars(self).items() if name not in ("results", "ending")}
        return values, {name: np.asarray(array) for name, array in self.results._asdict().items()}

    @classmethod
    def restored(cls, values: dict[str, Any], arrays: dict[str, np.ndarray]) -> "Search":
        return cls(LBfgsOptimizerResults(**{name: tf.constant(a) for name, a in arrays.items()}), **values)


class Lbfgs:
    """`memory` is the number of curvature pairs. With `compiled`, XLA compiles the objective and only that.

    The line search calls the objective from about ten places, and XLA would compile a copy for each.
    """

    def __init__(self, objective: Objective, memory: int = 50, *, compiled: bool = False) -> None:
        self.memory = memory
        self.objective = tf.function(
            objective, autograph=False, jit_compile=compiled, experimental_attributes={"_noinline": True}
        )
        self.iterate = tf.function(self._iterate, autograph=False)

    def _iterate(
        self, results: LBfgsOptimizerResults, until: tf.Tensor, context: Any
    ) -> LBfgsOptimizerResults:
        return minimize(
            lambda position: self.objective(position, context),
            initial_position=None,
            previous_optimizer_results=results,
            tolerance=0.0,
            f_relative_tolerance=FUNCTION_TOLERANCE,
            max_iterations=until,
            max_line_search_iterations=LINE_SEARCH_STEPS,
        )

    def _fresh(self, position: tf.Tensor, loss: tf.Tensor, gradient: tf.Tensor) -> LBfgsOptimizerResults:
        return minimize(
            lambda _: (loss, gradient), position, num_correction_pairs=self.memory, max_iterations=0
        )

    def init(self, position: tf.Tensor, context: Any = ()) -> Search:
        results = self._fresh(position, *self.objective(position, context))
        return Search(results._replace(converged=tf.constant(False)), float(results.objective_value))

    def step(self, search: Search, iterations: int, context: Any = ()) -> Search:
        """Up to that many more iterations. The loss never rises and is never made NaN."""
        before = search.results
        results = self.iterate(before, before.num_iterations + iterations, context)
        done = search.iterations + int(results.num_iterations - before.num_iterations)
        ended = bool(results.converged | results.failed)
        ending = Ending.LINE_SEARCH if results.failed else Ending.CONVERGED
        if not math.isfinite(results.objective_value):
            results, ended, ending = before, True, Ending.NOT_FINITE
        elif results.objective_value > before.objective_value:
            results, ended = before, True
        search = dataclasses.replace(search, results=results, iterations=done)
        if not ended:
            return search
        # The library takes one unchanged loss for convergence, and gives up after one failed line search.
        if not search.loss < search.loss_at_restart - RESTART_GAIN * abs(search.loss_at_restart):
            return dataclasses.replace(search, ending=ending)
        fresh = self._fresh(results.position, results.objective_value, results.objective_gradient)
        return Search(fresh._replace(converged=tf.constant(False)), search.loss, done, search.restarts + 1)

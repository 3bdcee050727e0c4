"""The compiled work of training: a run of Adam steps, and the objective of L-BFGS."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import tensorflow as tf

from bubbletool.pinn.optimisers.adam import Adam
from bubbletool.pinn.optimisers.soap import Soap
from bubbletool.pinn.optimisers.tree import Tree, TreeOptimiser, TreeState
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.problem import Problem
from bubbletool.pinn.terms.term import Table

if TYPE_CHECKING:
    from bubbletool.pinn.optimisers.lbfgs import Lbfgs

#: What the objective of L-BFGS depends on: the parameters at position zero, Adam's last state, and the data.
Context = tuple[Tree, TreeState, Sequence[Table]]


class Steps:
    """The same functions run as plain graphs on a CPU, where that is faster, and under XLA on a GPU."""

    def __init__(self, problem: Problem, settings: TrainSettings, gpu: bool) -> None:
        self.problem, self.settings, self.gpu = problem, settings, gpu
        self.optimiser = TreeOptimiser(Soap(gpu) if settings.optimizer == "soap" else Adam())
        compiled = functools.partial(tf.function, autograph=False, jit_compile=gpu)
        self.adam = compiled(self._adam, reduce_retracing=True)
        self.parts = compiled(lambda parameters, tables: problem.loss(parameters, tables, gradient=False)[0])
        self.whole_loss = compiled(
            lambda parameters, tables: problem.loss(parameters, tables),
            experimental_attributes={"_noinline": True},
        )

    def _adam(
        self, parameters: Tree, state: TreeState, tables: Sequence[Table], done: tf.Tensor, rates: Tree
    ) -> tuple[Tree, TreeState, tf.Tensor]:
        """A step for each of a leaf's (run, step, ...) `rates`; the optimiser refreshes after each run.

        Returns the parameters, the state and the mean of each part of the loss. A batch depends only on
        the seed and on the step's number, which goes on from `done`.
        """
        runs, length = tf.unstack(tf.shape(tf.nest.flatten(rates)[0])[:2])

        def run(row: tf.Tensor, *carried: Any) -> tuple[Any, ...]:
            def step(
                column: tf.Tensor, parameters: Tree, state: TreeState, sums: tf.Tensor
            ) -> tuple[Any, ...]:
                number = done + row * length + column + 1
                parts, gradient = self.problem.loss(
                    parameters, tables, tf.stack([self.settings.seed, number])
                )
                rate = {name: own[row, column] for name, own in rates.items()}
                parameters, state = self.optimiser.step(parameters, state, gradient, rate, number)
                return column + 1, parameters, state, sums + parts

            _, parameters, state, sums = tf.while_loop(
                lambda column, *_: column < length, step, (0, *carried)
            )
            return row + 1, parameters, self.optimiser.refresh(state), sums

        start = (0, parameters, state, tf.zeros(len(self.problem.names), tf.float64))
        _, parameters, state, sums = tf.while_loop(lambda row, *_: row < runs, run, start)
        return parameters, state, sums / tf.cast(runs * length, tf.float64)

    def objective(self, position: tf.Tensor, context: Context) -> tuple[tf.Tensor, tf.Tensor]:
        origin, state, tables = context
        parts, gradient = self.whole_loss(self.optimiser.displaced(origin, state, position), tables)
        return tf.reduce_sum(parts), self.optimiser.by_position(state, gradient)

    @functools.cached_property
    def lbfgs(self) -> "Lbfgs":
        from bubbletool.pinn.optimisers.lbfgs import Lbfgs

        return Lbfgs(self.objective, self.settings.lbfgs_memory, compiled=self.gpu)

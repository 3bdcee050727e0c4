"""The sum of the terms and its gradient, as pure functions of the parameters."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.parameters import Networks, Parameters
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.terms.data import DataTerm
from bubbletool.pinn.terms.momentum import MomentumTerm
from bubbletool.pinn.terms.term import CHUNK, Table, Term

#: Each part of the loss, in float64, and the gradient of their sum.
Outcome = tuple[tf.Tensor, Parameters]
#: Some rows of a term's table, and how much each counts.
Batch = tuple[Term, Table, tf.Tensor, tf.Tensor | float]


def _draw(pairs: Sequence[tuple[Term, Table]], key: tf.Tensor) -> list[Batch]:
    """A random batch for each term, from one draw of numbers."""
    most = max(term.batch for term, _ in pairs)
    draws = tf.random.stateless_uniform([most], key, 0, tf.int32.max, tf.int32)
    batches: list[Batch] = []
    for term, table in pairs:
        shape = [-1, CHUNK] if term.gpu and term.batch % CHUNK == 0 else [-1]
        numbers = tf.reshape(draws[: term.batch] % table.used, shape)
        rows = tf.gather(tf.reshape(table.rows, [-1, table.rows.shape[-1]]), numbers)
        batches.append((term, table, rows, 1 / term.batch))
    return batches


class Problem:
    def __init__(self, subnets: Sequence[Subnet], terms: Sequence[Term]) -> None:
        self.subnets, self.terms = subnets, terms
        self.data = [term for term in terms if isinstance(term, DataTerm)]
        self.momentum = next((term for term in terms if isinstance(term, MomentumTerm)), None)
        self.names = [name for term in terms for name in term.names]

    def _summed(
        self, parameters: Parameters, batches: Sequence[Batch], exact: bool, gradient: bool
    ) -> Outcome:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            if gradient:
                tape.watch(parameters)
            networks, sums = Networks(self.subnets, parameters, exact), []
            for term, table, rows, share in batches:
                inputs, columns = tf.split(rows, [3, -1], -1)
                losses = term.losses(networks, inputs, columns, table.factors)
                sums.append(tf.reduce_sum(losses * share, axis=list(range(rows.shape.rank - 1))))
            parts = tf.concat(sums, 0)
        slopes = tape.gradient(parts, parameters, unconnected_gradients="zero") if gradient else {}
        return tf.cast(parts, tf.float64), slopes

    def _whole(
        self, parameters: Parameters, term: Term, table: Table, exact: bool, gradient: bool
    ) -> Outcome:
        """One term over all its rows, a block at a time."""
        blocks, dtype = table.rows, table.rows.dtype
        *chunks, length = blocks.shape[1:-1]
        size = blocks.shape[1:-1].num_elements()
        starts = np.arange(0, size, length, dtype=np.int32).reshape(*chunks, 1, 1)

        def part(index: tf.Tensor | int) -> Outcome:
            in_use = tf.range(length)[:, None] < table.used - index * size - starts
            share = tf.cast(in_use, dtype) / tf.cast(table.used, dtype)
            return self._summed(parameters, [(term, table, blocks[index], share)], exact, gradient)

        def add(index: tf.Tensor, sums: Outcome) -> tuple[tf.Tensor, Outcome]:
            return index + 1, tf.nest.map_structure(tf.add, sums, part(index))

        if blocks.shape[0] == 1:
            return part(0)
        zeros = (
            tf.zeros(len(term.names), tf.float64),
            tf.nest.map_structure(tf.zeros_like, parameters if gradient else {}),
        )
        return tf.while_loop(
            lambda index, _: index < blocks.shape[0], add, (0, zeros), parallel_iterations=4
        )[1]

    def loss(
        self,
        parameters: Parameters,
        tables: Sequence[Table],
        key: tf.Tensor | None = None,
        gradient: bool = True,
    ) -> Outcome:
        """The parts, in the order of `names`, and the gradient if it is wanted.

        With a random `key`, each term draws its batch. Without one, all the rows in use count.
        """
        pairs = list(zip(self.terms, tables, strict=True))
        # The terms that draw come last, so that the parts stay in order.
        whole = [(term, table) for term, table in pairs if key is None or not term.batch]
        outcomes = [self._whole(parameters, *pair, exact=key is None, gradient=gradient) for pair in whole]
        if drawn := pairs[len(whole) :]:
            outcomes.append(self._summed(parameters, _draw(drawn, key), exact=False, gradient=gradient))
        parts, gradients = zip(*outcomes, strict=True)
        total = {name: tf.add_n([own[name] for own in gradients]) for name in gradients[0]}
        return tf.concat(parts, 0), total

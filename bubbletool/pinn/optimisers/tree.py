"""An optimiser of one stack of matrices, applied to every leaf of a tree of parameters."""

import tensorflow as tf

from bubbletool.pinn.optimisers.adam import Adam, State

Tree = dict[str, tf.Tensor]
TreeState = dict[str, State]


class TreeOptimiser:
    def __init__(self, leaf: Adam) -> None:
        self.leaf = leaf

    def init(self, parameters: Tree) -> TreeState:
        return {name: self.leaf.init(leaf) for name, leaf in parameters.items()}

    def step(
        self, parameters: Tree, state: TreeState, gradient: Tree, rates: Tree, number: tf.Tensor
    ) -> tuple[Tree, TreeState]:
        """The next parameters and state. `number` counts from 1."""
        moves = {name: self.leaf.direction(state[name], gradient[name], number) for name in parameters}
        moved = {name: parameters[name] - rates[name] * direction for name, (direction, _) in moves.items()}
        return moved, {name: own for name, (_, own) in moves.items()}

    def refresh(self, state: TreeState) -> TreeState:
        return {name: self.leaf.refresh(own) for name, own in state.items()}

    def displaced(self, origin: Tree, state: TreeState, position: tf.Tensor) -> Tree:
        """The parameters at a `position` of L-BFGS, which is one float64 vector and zero at `origin`."""
        names = sorted(origin)
        parts = tf.split(position, [origin[name].shape.num_elements() for name in names])
        moved = {}
        for name, part in zip(names, parts, strict=True):
            step = tf.reshape(tf.cast(part, origin[name].dtype), origin[name].shape)
            moved[name] = origin[name] + self.leaf.stretch(state[name], step)
        return moved

    def by_position(self, state: TreeState, gradient: Tree) -> tf.Tensor:
        """A gradient by the parameters, as one by that position."""
        parts = [
            tf.reshape(self.leaf.stretch(state[name], gradient[name]), [-1]) for name in sorted(gradient)
        ]
        return tf.cast(tf.concat(parts, 0), tf.float64)

"""Adam (Kingma and Ba 2015), as pure functions of a state so that a whole loop compiles."""

import tensorflow as tf

State = dict[str, tf.Tensor]


class Adam:
    momentum_decay = 0.9
    variance_decay = 0.999
    epsilon = 1e-8

    def init(self, weights: tf.Tensor) -> State:
        return {"momentum": tf.zeros_like(weights), "variance": tf.zeros_like(weights)}

    def to_basis(self, state: State, array: tf.Tensor) -> tf.Tensor:
        """Into the coordinates whose variances are tracked; for Adam these are the weights themselves."""
        return array

    def from_basis(self, state: State, array: tf.Tensor) -> tf.Tensor:
        return array

    def direction(self, state: State, gradient: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, State]:
        """What to subtract from the weights at unit rate, and the next state. `step` counts from 1."""
        step = tf.cast(step, gradient.dtype)
        turned = self.to_basis(state, gradient)
        momentum = state["momentum"] + (1 - self.momentum_decay) * (turned - state["momentum"])
        variance = state["variance"] + (1 - self.variance_decay) * (tf.square(turned) - state["variance"])
        unbias = tf.sqrt(1 - self.variance_decay**step) / (1 - self.momentum_decay**step)
        direction = self.from_basis(state, unbias * momentum / (tf.sqrt(variance) + self.epsilon))
        return direction, {**state, "momentum": momentum, "variance": variance}

    def refresh(self, state: State) -> State:
        """Work that is done between runs of steps."""
        return state

    def stretch(self, state: State, array: tf.Tensor) -> tf.Tensor:
        """A symmetric change of variables under which L-BFGS goes on; the paper's is none."""
        return array

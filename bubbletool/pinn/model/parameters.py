"""The tree of everything that is trained, and the networks that it holds."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from bubbletool.pinn.model.network import Network
from bubbletool.pinn.model.subnet import Subnet

#: Named stacks of matrices, as tensors or arrays. A physical constant is a stack of one 1 by 1 matrix.
Parameters = dict[str, Any]
#: (subnet, layer, row, column). With one stack, one batched product serves SOAP for every layer.
WEIGHTS = "weights"
#: The logarithm of the liquid's viscosity over the first guess at it.
VISCOSITY = "liquid_viscosity"

#: The sigmoid's argument is the output times this, which makes its slope one.
SIGMOID_GAIN = 4.0


class Networks:
    """The subnets at one value of the parameters. Inputs are (..., 3), in the subnet's own scaling.

    Unless `exact`, no gradient passes from a subnet that jumps to phi, which would bend the interface to
    serve that subnet. A line search needs the exact gradient.
    """

    def __init__(self, subnets: Sequence[Subnet], parameters: Parameters, exact: bool = False) -> None:
        self.parameters, self.exact = parameters, exact
        self.subnets = {subnet.name: subnet for subnet in subnets}
        self._weights = dict(zip(self.subnets, tf.unstack(parameters[WEIGHTS]), strict=True))
        self._made: dict[str, Network] = {}

    def network(self, subnet: Subnet) -> Network:
        if subnet.name not in self._made:
            self._made[subnet.name] = Network(self._weights[subnet.name], subnet.waves, 1 + subnet.jumps)
        return self._made[subnet.name]

    def logit(self, inputs: tf.Tensor) -> tf.Tensor:
        """(..., 1) of phi."""
        return SIGMOID_GAIN * self.network(self.subnets["phi"]).value(inputs)

    def _gas(self, subnet: Subnet, inputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor | None]:
        """phi at another subnet's inputs, and for the stream function its gradient by them."""
        phase = self.subnets["phi"]
        inputs = phase.scaling.inputs_from(subnet.scaling, inputs)
        passed = (lambda tensor: tensor) if self.exact else tf.stop_gradient
        gas = tf.sigmoid(self.logit(inputs))
        if subnet.name != "psi":
            return passed(gas), None
        gain = SIGMOID_GAIN * (subnet.scaling.reach / phase.scaling.reach)[:2]
        return passed(gas), passed(gas * (1 - gas) * self.network(phase).gradient(inputs) * gain)

    def value(self, subnet: Subnet, inputs: tf.Tensor) -> tf.Tensor:
        """(..., 1) the stream function, or a field before any sigmoid."""
        value = self.network(subnet).value(inputs)
        if not subnet.jumps:
            return value
        liquid, jump = tf.split(value, 2, -1)
        return liquid + self._gas(subnet, inputs)[0] * jump

    def outputs(self, subnet: Subnet, inputs: tf.Tensor) -> tf.Tensor:
        """(..., field) scaled fields."""
        if subnet.sigmoid:
            return tf.sigmoid(self.logit(inputs))
        if subnet.name != "psi":
            return self.value(subnet, inputs)
        network = self.network(subnet)
        value = network.value(inputs)
        if subnet.jumps:
            (liquid, jump), (gas, gas_gradient) = tf.split(value, 2, -1), self._gas(subnet, inputs)
            gradient = network.gradient(inputs, tf.concat([tf.ones_like(gas), gas], -1)) + jump * gas_gradient
            value = liquid + gas * jump
        else:
            gradient = network.gradient(inputs)
        by_x, by_y = tf.split(gradient * subnet.scaling.stretch, 2, -1)
        return tf.concat(subnet.velocity(value, by_x, by_y, inputs), -1)

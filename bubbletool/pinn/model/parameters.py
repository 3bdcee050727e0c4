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
            self._made[subnet.name] = Network(self._weights[subnet.name], subnet.waves, subnet.output_count)
        return self._made[subnet.name]

    def logit(self, inputs: tf.Tensor) -> tf.Tensor:
        """(..., 1) of phi."""
        return SIGMOID_GAIN * self.network(self.subnets["phi"]).value(inputs)

    def value(self, subnet: Subnet, inputs: tf.Tensor) -> tf.Tensor:
        """(..., 1) the stream function, or a field before any sigmoid."""
        value = self.network(subnet).value(inputs)
        if not subnet.jumps:
            return value
        liquid, jump = tf.split(value, 2, -1)
        gas = tf.sigmoid(self.logit(self.subnets["phi"].scaling.inputs_from(subnet.scaling, inputs)))
        return liquid + jump * (gas if self.exact else tf.stop_gradient(gas))

    def outputs(self, subnet: Subnet, inputs: tf.Tensor) -> tf.Tensor:
        """(..., field) scaled fields."""
        if subnet.sigmoid:
            return tf.sigmoid(self.logit(inputs))
        value = self.value(subnet, inputs)
        if subnet.name != "psi":
            return value
        by_x, by_y = tf.split(self.network(subnet).gradient(inputs) * subnet.scaling.stretch, 2, -1)
        return tf.concat(subnet.velocity(value, by_x, by_y, inputs), -1)

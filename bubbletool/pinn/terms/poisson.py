"""BubbleNet's Poisson loss (section 3.2): the squared Laplacian of p."""

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.derivatives import AXES, LAPLACIAN
from bubbletool.pinn.model.parameters import Networks
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.samples import Samples
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.data import DataTerm

#: Keeps 1 / radius finite on the axis, in the scaling's length.
CORE = 1e-3


class DataAndPoisson(DataTerm):
    """The paper takes it at the points of p's data, so the two share one pass through the network."""

    def __init__(self, subnet: Subnet, samples: Samples, settings: TrainSettings, gpu: bool) -> None:
        super().__init__(subnet, samples, settings, gpu)
        self.names = (*self.names, "poisson")

    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        subnet = self.subnet
        radial = [] if subnet.radial_axis is None else [AXES[subnet.radial_axis]]
        stretch = np.append(subnet.scaling.stretch, 1)
        streams = networks.network(subnet).derivatives(inputs, [LAPLACIAN, *radial], stretch)
        laplacian = streams[LAPLACIAN]
        for axis in radial:
            radius = subnet.radius(inputs)
            laplacian += streams[axis] * radius / (tf.square(radius) + CORE**2)
        misfit = super().losses(networks, inputs, columns, factors)
        return tf.concat([misfit, self.settings.poisson_weight * tf.square(laplacian[..., :1])], -1)

"""The Navier-Stokes equation in the liquid (Raissi, Perdikaris and Karniadakis 2019, Eq. 15).

It is made dimensionless by the stream function's scaling: its length L, its speed U, and the density.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.derivatives import AXES, LAPLACIAN, by
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import VISCOSITY, Networks, Parameters
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.physics import Liquid
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.term import Round, Table, Term, quantised, robust

#: Collocation points in a round, and those of them that measure the size of the equation's terms.
ROWS, MEASURED_ROWS = 16_384, 1024
#: Its batch is this share of the data's.
BATCH_SHARE = 0.5
#: The equation holds where phi is below this. Nearer the interface a solver's or a camera's blur breaks it.
LIQUID = 0.01
#: The least size of the terms, for a flow that is nearly uniform.
LEAST_SIZE = 0.05
#: The loss is quadratic in residuals below this share of the terms' size.
SOFTNESS = 0.05


class Balance(NamedTuple):
    """The equation's terms, each (..., 2). The first three add up to the last."""

    unsteady: tf.Tensor
    convective: tf.Tensor
    pressure: tf.Tensor  #: its gradient, less the weight
    viscous: tf.Tensor

    @property
    def residual(self) -> tf.Tensor:
        return self.unsteady + self.convective + self.pressure - self.viscous

    @property
    def size(self) -> np.ndarray:
        """(...) of the terms that the velocity gives, for arrays."""
        return np.linalg.norm(np.concatenate([self.unsteady, self.convective, self.viscous], -1), axis=-1)


class MomentumTerm(Term):
    """`points` are (point, 3) places in the region of the velocity's data, whichever fluid is there."""

    names = ("momentum",)

    def __init__(
        self, subnets: list[Subnet], liquid: Liquid, points: np.ndarray, settings: TrainSettings, gpu: bool
    ) -> None:
        super().__init__(settings, gpu)
        named = {subnet.name: subnet for subnet in subnets}
        self.stream, self.pressure, self.has_gas = named["psi"], named["p"], "phi" in named
        self.liquid, self.points = liquid, points
        self.batch = int(BATCH_SHARE * (settings.batch_size or 1 / BATCH_SHARE * 256))
        scaling = self.stream.scaling
        length, speed = scaling.length * liquid.metres, scaling.scale[-1, 0] * liquid.metres_a_second
        self.stretch = np.array([1, 1, length / speed / (scaling.reach[2] * liquid.seconds)])
        self.mean = (scaling.offset[-1] / scaling.scale[-1, 0]).tolist()
        self.inverse_reynolds = liquid.viscosity / (liquid.density * speed * length)
        self.pressure_factor = (
            self.pressure.scaling.scale[-1, 0] * liquid.pascals / (liquid.density * speed**2)
        )
        # An inferred pressure is given its weight afterwards.
        self.weight = np.array([0, 0 if liquid.infers_pressure else liquid.gravity * length / speed**2])
        self._measure = tf.function(
            lambda parameters, inputs: self.balance(Networks(subnets, parameters), inputs),
            autograph=False,
            reduce_retracing=True,
        )

    def _velocity(
        self, networks: Networks, inputs: tf.Tensor
    ) -> tuple[Callable[[str], tf.Tensor], tf.Tensor]:
        """A function that gives the (..., 2) velocity's derivative by an axis, or by none; its Laplacian."""
        stream, network = self.stream, networks.network(self.stream)
        wanted = ["x", "y", "xx", "xy", "yy", by(LAPLACIAN, "x"), by(LAPLACIAN, "y")]
        wanted += [] if self.liquid.steady else ["t", "tx", "ty"]
        psi = {"": network.value(inputs), **network.derivatives(inputs, wanted, self.stretch)}
        if stream.radial_axis is None:

            def planar(axes: str) -> tf.Tensor:
                return tf.concat([psi[by(axes, "y")], -psi[by(axes, "x")]], -1)

            return planar, planar(LAPLACIAN)

        # The stream function is r^2 N, so the radial velocity is r N_z and the axial one -(2 N + r N_r).
        r, z = AXES[stream.radial_axis], AXES[1 - stream.radial_axis]
        radius = stream.radius(inputs)

        def vector(radial: tf.Tensor, axial: tf.Tensor) -> tf.Tensor:
            return tf.concat([radial, -axial] if r == "x" else [axial, -radial], -1)

        def about_axis(axes: str) -> tf.Tensor:
            radial, axial = radius * psi[by(axes, z)], 2 * psi[axes] + radius * psi[by(axes, r)]
            return vector(radial + psi[z], axial + psi[r]) if axes == r else vector(radial, axial)

        return about_axis, vector(
            radius * psi[by(LAPLACIAN, z)] + 3 * psi["xy"],
            radius * psi[by(LAPLACIAN, r)] + 5 * psi[r + r] + 2 * psi[z + z] + 3 * psi[r] / radius,
        )

    def balance(self, networks: Networks, inputs: tf.Tensor) -> Balance:
        """At the stream function's inputs. If p jumps, it takes the liquid's."""
        velocity, laplacian = self._velocity(networks, inputs)
        u, v = tf.split(velocity("") + self.mean, 2, -1)
        own, reference = self.pressure.scaling, self.stream.scaling
        network, places = networks.network(self.pressure), own.inputs_from(reference, inputs)
        slope = network.gradient(places) * (self.pressure_factor * reference.length / own.reach[:2])
        viscosity = self.inverse_reynolds
        if VISCOSITY in networks.parameters:
            viscosity *= tf.exp(tf.reshape(networks.parameters[VISCOSITY], []))
        unsteady = tf.zeros_like(slope) if self.liquid.steady else velocity("t")
        return Balance(
            unsteady, u * velocity("x") + v * velocity("y"), slope + self.weight, viscosity * laplacian
        )

    def measured(self, parameters: Parameters, points: np.ndarray) -> Balance:
        """The balance at (point, 3) places in the user's units, as arrays."""
        inputs = quantised(self.stream.scaling.inputs(points), self.settings.precision)
        return Balance(*(term.numpy().astype(float) for term in self._measure(parameters, inputs)))

    def in_liquid(self, model: Model, count: int, seed: int = 0) -> np.ndarray:
        """Up to that many of the points, at random, where the model has liquid."""
        points = self.points[
            np.random.default_rng([self.settings.seed, 6, seed]).permutation(len(self.points))
        ]
        points = points[:count]
        if not self.has_gas:
            return points
        gas = model.at(points, ["phi"])["phi"]
        # Early in training phi is nowhere near 0.
        return points[gas <= max(LIQUID, np.nan_to_num(np.quantile(gas, 0.02), nan=np.inf))]

    def table(self, now: Round, sampled: bool = False) -> Table:
        count = ROWS // 4 if sampled else ROWS
        points = np.resize(self.in_liquid(now.model, count, now.step), (count, 3))
        size = max(self.measured(now.model.parameters, points[:MEASURED_ROWS]).size.mean(), LEAST_SIZE)
        return self.tabled(
            self.blocks(self.stream.scaling.inputs(points)), count, 1 / size, now.momentum_weight
        )

    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        residual = self.balance(networks, inputs).residual * factors[0]
        return factors[1] * robust(tf.reduce_sum(tf.square(residual), -1, keepdims=True), SOFTNESS)

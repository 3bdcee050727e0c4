"""A trained model: fields anywhere, in the user's units."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import xarray as xr

from bubbletool.pinn.model.correction import Correction
from bubbletool.pinn.model.parameters import WEIGHTS, Networks, Parameters
from bubbletool.pinn.model.subnet import Subnet

#: Points in one pass through a network, and in one call of a function that is tabulated.
BATCH, TABULATED = 8192, 65_536
#: The step of the central differences behind the vorticity, as a share of the domain. They are in float64.
STEP = 1e-5


@functools.lru_cache(maxsize=16)
def _compiled(
    subnets: tuple[Subnet, ...], index: int, shape: tuple[int, ...], dtype: str, bare: bool
) -> Callable[..., tf.Tensor]:
    """A subnet's outputs, or its `bare` value, for batches of any size."""

    def function(weights: tf.Tensor, inputs: tf.Tensor) -> tf.Tensor:
        networks = Networks(subnets, {WEIGHTS: weights})
        if bare:
            return networks.value(subnets[index], inputs)
        return networks.outputs(subnets[index], inputs)

    signature = [tf.TensorSpec(shape, dtype), tf.TensorSpec([None, 3], dtype)]
    return tf.function(function, input_signature=signature, autograph=False).get_concrete_function()


@dataclasses.dataclass(frozen=True)
class Model:
    subnets: Sequence[Subnet]
    parameters: Parameters  #: as arrays
    corrections: dict[str, Correction] = dataclasses.field(default_factory=dict)  #: by subnet name

    def subnet(self, name: str) -> Subnet:
        """The one that has that name, or gives that field."""
        return next(subnet for subnet in self.subnets if name in (*subnet.fields, subnet.name))

    def scaled(
        self, subnet: Subnet, inputs: np.ndarray, dtype: str | None = None, bare: bool = False
    ) -> np.ndarray:
        """(point, field) outputs of a subnet at its (point, 3) inputs."""
        weights = self.parameters[WEIGHTS]
        dtype = dtype or weights.dtype.name
        network = _compiled(tuple(self.subnets), self.subnets.index(subnet), weights.shape, dtype, bare)
        batches = np.split(inputs.astype(dtype), range(BATCH, len(inputs), BATCH))
        weights = tf.constant(weights.astype(dtype))
        outputs = np.concatenate([network(weights, tf.constant(batch)) for batch in batches], dtype=float)
        correction = self.corrections.get(subnet.name)
        if correction is None:
            return outputs
        if bare:
            return correction.added_to_value(outputs, subnet, inputs)
        return correction.added_to(outputs, subnet, inputs)

    def _fields(self, subnet: Subnet, points: np.ndarray, dtype: str | None = None) -> dict[str, np.ndarray]:
        scaling = subnet.scaling
        offset, scale = scaling.at(points[:, 2])
        values = offset + scale * self.scaled(subnet, scaling.inputs(points), dtype)
        values += subnet.hydrostatic * (points[:, 1:2] - scaling.centre[1])
        return dict(zip(subnet.fields, values.T, strict=True))

    def _stream_function(self, points: np.ndarray) -> np.ndarray:
        """The network's part, and that of the uniform flow which scaling took out."""
        subnet = self.subnet("psi")
        scaling = subnet.scaling
        offset, scale = scaling.at(points[:, 2])
        psi = scale[:, 0] * scaling.length * self.scaled(subnet, scaling.inputs(points), bare=True)[:, 0]
        mean = {"u": 0.0, "v": 0.0} | dict(zip(subnet.fields, offset.T, strict=True))
        if subnet.radial_axis is None:
            x, y = (points - scaling.centre)[:, :2].T
            return psi + mean["u"] * y - mean["v"] * x
        # Only the axial velocity has a mean, so one of the two is zero.
        return points[:, subnet.radial_axis] ** 2 * (psi / scaling.length + (mean["u"] - mean["v"]) / 2)

    def _vorticity(self, points: np.ndarray) -> np.ndarray:
        def slope(name: str, axis: int) -> np.ndarray:
            subnet = self.subnet(name)
            step = STEP * subnet.scaling.reach[axis] * np.eye(3)[axis]
            after, before = (self._fields(subnet, points + sign * step, "float64")[name] for sign in (1, -1))
            return (after - before) / (2 * step[axis])

        return slope("v", 0) - slope("u", 1)

    def at(self, points: np.ndarray, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The named fields at (point, 3) x, y and t."""
        derived = {"psi": self._stream_function, "vorticity": self._vorticity}
        values = {name: derived[name](points) for name in names if name in derived}
        for subnet in {self.subnet(name) for name in names if name not in derived}:
            values |= self._fields(subnet, points)
        return {name: values[name] for name in names}

    def like(self, like: xr.Dataset, names: Sequence[str]) -> dict[str, np.ndarray]:
        """The named fields at every node and time of `like`, each (time, node)."""
        return tabulated(functools.partial(self.at, names=names), like, names)

    def stored(self) -> tuple[list[dict[str, Any]], dict[str, np.ndarray]]:
        """Plain descriptions of the subnets, and the arrays, from which `restored` makes the same model."""
        arrays = {WEIGHTS: self.parameters[WEIGHTS]}
        for name, correction in self.corrections.items():
            arrays |= {
                f"{name}.{f.name}": getattr(correction, f.name) for f in dataclasses.fields(correction)
            }
        return [dataclasses.asdict(subnet) for subnet in self.subnets], arrays

    @classmethod
    def restored(cls, subnets: list[dict[str, Any]], arrays: dict[str, np.ndarray]) -> "Model":
        parts = {subnet["name"]: under(f"{subnet['name']}.", arrays) for subnet in subnets}
        corrections = {name: Correction(**own) for name, own in parts.items() if own}
        return cls([Subnet.restored(subnet) for subnet in subnets], {WEIGHTS: arrays[WEIGHTS]}, corrections)


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def tabulated(
    function: Callable[[np.ndarray], dict[str, np.ndarray]],
    like: xr.Dataset,
    names: Sequence[str],
    update: Callable[[float, str], None] | None = None,
) -> dict[str, np.ndarray]:
    """(time, node) tables of a function of (point, 3) points; NaN for the nodes that a time lacks."""
    shape = (like.sizes["time"], like.sizes["node"])
    axes = [
        np.broadcast_to(a, shape) for a in (like["x"].values, like["y"].values, like["time"].values[:, None])
    ]
    result = {name: np.full(shape, np.nan) for name in names}
    for start in range(0, shape[0] * shape[1], TABULATED):
        points = np.column_stack([axis.flat[start : start + TABULATED] for axis in axes])
        present = np.flatnonzero(np.isfinite(points).all(axis=1))
        values = function(points[present])
        for name in names:
            result[name].flat[start + present] = values[name]
        if update:
            update(start + len(points), "points")
    return result

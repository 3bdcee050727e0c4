"""A subnet is a network with a meaning: which fields it gives, and how."""

import dataclasses
from typing import Any

import numpy as np

from bubbletool.pinn.model.scaling import Scaling


@dataclasses.dataclass(frozen=True, eq=False)
class Subnet:
    name: str  #: "psi" for the stream function, else the field's name
    fields: tuple[str, ...]
    scaling: Scaling
    waves: np.ndarray  #: (3, count) wave vectors of the Fourier features
    sigmoid: bool = False
    radial_axis: int | None = None  #: 0 if x is the radius of an axisymmetric flow, 1 if y is
    jumps: bool = False  #: whether a second output, times phi, is added, so that it can jump at the interface
    hydrostatic: float = 0.0  #: the derivative by y of a part of p that the network leaves out

    @property
    def input_count(self) -> int:
        """x, y and t, and a sine and a cosine of each wave."""
        return 3 + 2 * self.waves.shape[1]

    @property
    def output_count(self) -> int:
        return 2 if self.jumps else 1

    def radius(self, inputs: Any) -> Any:
        """(..., 1) distance from the axis, in the scaling's length."""
        axis, scaling = self.radial_axis or 0, self.scaling
        from_axis = inputs[..., axis : axis + 1] + scaling.centre[axis] / scaling.reach[axis]
        return from_axis / scaling.stretch[axis]

    def velocity(self, value: Any, by_x: Any, by_y: Any, inputs: Any) -> list[Any]:
        """The stream function's fields, from a function's value and derivatives (tensors or matrices).

        u = dpsi/dy and v = -dpsi/dx (BubbleNet, section 3.2). About an axis both are divided by the
        radius, and psi is radius^2 times the function, so that they stay finite there.
        """
        slopes = [by_x, by_y]
        if self.radial_axis is not None:
            slopes = [slope * self.radius(inputs) for slope in slopes]
            slopes[self.radial_axis] += 2 * value
        return [slopes[1] if name == "u" else -slopes[0] for name in self.fields]

    @classmethod
    def restored(cls, stored: dict[str, Any]) -> "Subnet":
        arrays = {"scaling": Scaling.restored(stored["scaling"]), "waves": np.array(stored["waves"], float)}
        return cls(**{**stored, **arrays, "fields": tuple(stored["fields"])})

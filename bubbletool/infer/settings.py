"""The options of `infer`."""

import dataclasses
from typing import Literal

from bubbletool.flow.fluids import BOUNDARIES, Boundaries, Fluids, Symmetry
from bubbletool.settings import option


@dataclasses.dataclass(frozen=True)
class InferSettings(Symmetry, Boundaries, Fluids):
    surface: Literal["clean", "rigid"] = option(
        "clean", "clean: the liquid slides along the bubble. rigid: surfactants hold it.", panel=BOUNDARIES
    )
    resolution: float | None = option(
        None,
        "The solver's cells in the radius of the largest bubble. By default 24, or what the boundary layer "
        "needs.",
        low=4,
        high=500,
        panel="Numerics",
    )

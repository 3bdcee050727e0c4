"""The options of `extract` for fields."""

import dataclasses
from typing import Literal

from bubbletool.flow.fluids import BOUNDARIES, Symmetry
from bubbletool.settings import option


@dataclasses.dataclass(frozen=True)
class PhaseSettings(Symmetry):
    periodic: Literal["x", "y", "xy", "none"] | None = option(
        None,
        "The directions in which fields repeat. By default those that the file states, or in which the gas "
        "that leaves one end enters the other.",
        panel=BOUNDARIES,
    )

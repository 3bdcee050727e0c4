"""The options of `measure` for flows."""

import dataclasses

from bubbletool.flow.fluids import Symmetry
from bubbletool.settings import option

PANEL = "Flows"


@dataclasses.dataclass(frozen=True)
class FlowMeasures(Symmetry):
    probe: tuple[str, ...] = option((), "X,Y in the file's unit: each field's history there.", panel=PANEL)
    line: tuple[str, ...] = option(
        (),
        "X1,Y1,X2,Y2: the profile along it, and the flux through it from its left to its right.",
        panel=PANEL,
    )
    force: tuple[str, ...] = option(
        (),
        "A patch's name, or left, right, bottom or top: the wall shear and the force on it. "
        "As bottom=0, with where that side lies.",
        panel=PANEL,
    )
    time: tuple[float, ...] = option((), "A time, in the file's unit; by default every one.", panel=PANEL)
    extrapolate: bool = option(False, "For a run: also where and when it observed nothing.", panel=PANEL)
    points: int = option(201, "Points along each line.", low=2, high=10_000, panel=PANEL)

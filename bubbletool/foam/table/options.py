"""What a bubbles table from another tool may leave unsaid."""

import dataclasses
from typing import Literal

from bubbletool.settings import Trusting, option

PANEL = "Tables from other tools"


@dataclasses.dataclass(frozen=True)
class TableOptions(Trusting):
    pixel_size: float | None = option(
        None, "mm per pixel, for a table in pixels.", low=1e-9, high=1e9, panel=PANEL
    )
    interval: float | None = option(
        None, "Time between frames, for a table without times.", above=0, duration=True, panel=PANEL
    )
    length_unit: Literal["px", "um", "mm", "cm", "m"] = option(
        "px", "Unit of the columns whose names give none.", panel=PANEL
    )
    column: tuple[str, ...] = option(
        (), "Name a column, as in track=ID or diameter=Feret, or give its number. Repeatable.", panel=PANEL
    )

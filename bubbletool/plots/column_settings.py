"""The options of the figures that `measure` writes."""

import dataclasses
from typing import Literal

from bubbletool.settings import option

PANEL = "Figures"


@dataclasses.dataclass(frozen=True)
class ColumnSettings:
    figures: Literal["png", "pdf", "svg", "none"] = option("png", "Their format.", panel=PANEL)
    width: float = option(3.4, "Their width, in inches.", low=2.5, high=30, panel=PANEL)
    dpi: int = option(300, "Pixels an inch.", low=30, high=600, panel=PANEL)

"""The options of `measure` for bubbles tables."""

import dataclasses
from typing import Literal

from bubbletool.settings import option

PANEL = "Bubbles"


@dataclasses.dataclass(frozen=True)
class StatisticsSettings:
    first_frame: int | None = option(None, "The first frame to use, by its number.", low=0, panel=PANEL)
    last_frame: int | None = option(None, "The last frame to use.", low=0, panel=PANEL)
    border: Literal["correct", "drop", "keep"] = option(
        "correct",
        "Bubbles that the border cuts: drop them and correct for that, only drop them, or keep them.",
        panel=PANEL,
    )
    view: str | None = option(
        None,
        "WIDTH,HEIGHT of the picture in the results' unit, for a table from which cut bubbles were removed.",
        panel=PANEL,
    )
    kind: Literal["foam", "dispersed"] | None = option(
        None, "By default a foam if the bubbles touch their neighbours.", panel=PANEL
    )
    up: Literal["+y", "-y", "+x", "-x"] | None = option(
        None, "The direction of rising; by default the way along y that the bubbles go.", panel=PANEL
    )

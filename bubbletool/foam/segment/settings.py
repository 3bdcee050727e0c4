"""The options for finding the bubbles of a picture."""

import dataclasses
from typing import Literal

from bubbletool.settings import option

Method = Literal["auto", "cells", "rings", "threshold", "labels"]
Polarity = Literal["auto", "bright", "dark"]

_FINDING, _RECIPE = "Finding bubbles", "With --method threshold"


@dataclasses.dataclass(frozen=True)
class SegmentSettings:
    method: Method = option(
        "auto",
        "cells: closed cells in even liquid. rings: faint or broken rims. threshold: the paper's recipe. "
        "labels: the input is label images.",
        panel=_FINDING,
    )
    polarity: Polarity = option(
        "auto", "Whether bubbles are brighter or darker than their films.", panel=_FINDING
    )
    film_scale: float | None = option(
        None,
        "About the width of a film, in pixels. More ignores finer detail.",
        low=0.5,
        high=50,
        panel=_FINDING,
    )
    min_area: float = option(8.0, "The smallest bubble, in square pixels.", low=1, panel=_FINDING)
    max_area: float | None = option(None, "The largest bubble, in square pixels.", low=1, panel=_FINDING)
    enlarge: int = option(1, "Enlarge frames by this factor.", low=1, high=4, panel=_RECIPE)
    median: int = option(
        1, "Width of the median blur, an odd number of pixels.", low=1, high=99, panel=_RECIPE
    )
    threshold: int = option(
        127, "The grey level between film and gas, of 255.", low=0, high=255, panel=_RECIPE
    )

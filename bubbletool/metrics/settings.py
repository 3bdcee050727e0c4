"""The options of `score`, and of comparing two files."""

import dataclasses
from typing import Literal

from bubbletool.flow.read_options import PANEL
from bubbletool.settings import option


@dataclasses.dataclass(frozen=True)
class ScoreSettings:
    interpolate: bool = option(
        False, "Fields: interpolate the prediction linearly onto the reference's nodes."
    )
    cell_size: float | None = option(None, "Forecasts: the cell of the perimeter grid.", above=0)
    labels: bool = option(False, "Two images: match their regions, even if they look like photographs.")


@dataclasses.dataclass(frozen=True)
class CompareOptions:
    options_for: Literal["reference", "prediction", "both"] | None = option(
        None,
        "Which file the options for reading describe. By default the reference, and the prediction too "
        "if it needs them; if that is not plain, the command asks.",
        panel=PANEL,
    )

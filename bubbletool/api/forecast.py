"""Apply a rule to a table of bubbles."""

from pathlib import Path
from typing import Any

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import (
    write_bubbles,
)
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.outputs import Outputs, PathLike
from bubbletool.rules.forecasting import forecast_table
from bubbletool.rules.rule import Rule, load_rule
from bubbletool.rules.settings import ForecastSettings
from bubbletool.settings import resolve, split


def forecast(
    rule: PathLike | Rule,
    bubbles: PathLike | pd.DataFrame,
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The bubbles of the last frame seen, a horizon later; one that has vanished has area 0.

    `options` are the fields of `ForecastSettings` and `TableOptions`.
    """
    reading, options = split(options, TableOptions)
    settings = resolve(ForecastSettings, options)
    if output is not None and Path(output).suffix.lower() != ".csv":
        raise InputError(f"{output}: a forecast is a CSV file. End its name with .csv.")
    with Outputs([rule, bubbles], overwrite) as outputs:
        draft = outputs.file(output, "forecast")
        loaded = load_rule(rule)
        seen = read_bubbles(bubbles, until=settings.seen_until, **reading)
        later = forecast_table(loaded, seen, settings.horizon)
        if draft:
            write_bubbles(later, draft)
    return later

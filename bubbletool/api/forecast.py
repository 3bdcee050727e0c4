"""Apply a rule to a table of bubbles."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import (
    SOUND,
    length_unit,
    require_times,
    source_name,
    with_units,
    without_units,
    write_bubbles,
)
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.reading import read_bubbles
from bubbletool.foam.table.timeline import duration_text, last_frame
from bubbletool.outputs import Outputs, PathLike
from bubbletool.rules.lagrangian.model import BubbleModel
from bubbletool.rules.lagrangian.quantities import OPTIONAL
from bubbletool.rules.rule import Rule, load_rule
from bubbletool.rules.settings import ForecastSettings
from bubbletool.settings import resolve, split

log = logging.getLogger(__name__)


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
        later = _later(load_rule(rule), read_bubbles(bubbles, until=settings.seen_until, **reading), settings)
        if draft:
            write_bubbles(later, draft)
    return later


def _later(rule: Rule, table: pd.DataFrame, settings: ForecastSettings) -> pd.DataFrame:
    name = source_name(table)
    if length_unit(table) != rule.unit:
        remedy = "Give --pixel-size" if rule.unit == "mm" else "Learn the rule again with --pixel-size"
        raise InputError(f"{name} is in {length_unit(table)}, and the rule is in {rule.unit}. {remedy}.")
    foam = without_units(require_times(table))
    if "verdict" in foam:
        sound = foam[foam["verdict"] == SOUND]
        if len(sound) and sound["frame"].iat[-1] == foam["frame"].iat[-1]:
            foam = sound.reset_index(drop=True)
        else:
            log.warning("%s: extract doubts the last frame seen (%s).", name, foam["verdict"].iat[-1][:80])
    if last_frame(foam).empty:
        raise InputError(f"{name}: every bubble of the last frame has area 0. Give an earlier --seen-until.")
    horizon, time = settings.horizon or rule.settings.horizon, foam["time"].iloc[-1]
    log.info("Forecasting %s ahead from the frame at %s.", duration_text(horizon), duration_text(time))
    if horizon > 1.5 * rule.settings.horizon:
        log.warning(
            "The rule was learnt and tested for a horizon of only %s.", duration_text(rule.settings.horizon)
        )
    if rule.unit == "px":
        log.warning("The rule is in pixels, so it holds only at the magnification that it was learnt at.")
    if isinstance(rule.model, BubbleModel):
        needed = {column for each in rule.model.formulas[0].quantities for column in OPTIONAL.get(each, ())}
        if missing := sorted(needed - set(foam)):
            log.info("%s has no %s, so the rule's second formula applies.", name, " or ".join(missing))
    return with_units(rule.forecast(foam, horizon), rule.unit)

"""Applying a rule to a user's table, and saying what limits the forecast."""

import logging

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import length_unit, require_times, source_name, with_units, without_units
from bubbletool.foam.table.timeline import duration_text, last_frame
from bubbletool.rules.lagrangian.model import BubbleModel
from bubbletool.rules.lagrangian.quantities import OPTIONAL
from bubbletool.rules.rule import Rule

log = logging.getLogger(__name__)

FAR_AHEAD = 1.5  #: a forecast over so many of the rule's own horizons gets a warning


def forecast_table(rule: Rule, table: pd.DataFrame, horizon: float | None) -> pd.DataFrame:
    """The bubbles of the last frame `horizon` seconds later, by default the rule's own. Names have units."""
    name = source_name(table)
    if length_unit(table) != rule.unit:
        remedy = "Give --pixel-size" if rule.unit == "mm" else "Learn the rule again with --pixel-size"
        raise InputError(f"{name} is in {length_unit(table)}, and the rule is in {rule.unit}. {remedy}.")
    foam = without_units(require_times(table))
    if last_frame(foam).empty:
        raise InputError(f"{name}: every bubble of the last frame has area 0. Give an earlier --seen-until.")
    horizon, time = horizon or rule.settings.horizon, foam["time"].iloc[-1]
    log.info("Forecasting %s ahead from the frame at %s.", duration_text(horizon), duration_text(time))
    if horizon > FAR_AHEAD * rule.settings.horizon:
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

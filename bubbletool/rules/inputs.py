"""Whether the tables, the options and an earlier rule can be learnt from together."""

import dataclasses
from typing import Any

import pandas as pd

from bubbletool.errors import InputError
from bubbletool.foam.table.columns import length_unit, source_name
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.rule import Rule
from bubbletool.rules.settings import PRESETS, RuleSettings
from bubbletool.settings import flag, resolve

#: What a rule that goes on learning may change; the rest gives its parameters their meaning.
ADJUSTABLE = {
    "seed",
    "starts",
    "hold_out",
    "confidence",
    "epochs",
    "organisms",
    "generations",
    "selection_power",
    "crossover_rate",
    "mutation_rate",
}


def settings_for(options: dict[str, Any], preset: str | None, prior: Rule | None) -> RuleSettings:
    settings = resolve(RuleSettings, options, preset, PRESETS)
    if prior:
        given = [
            name for name, value in (PRESETS.get(preset or "", {}) | options).items() if value is not None
        ]
        for name in set(given) - ADJUSTABLE:
            if getattr(settings, name) != getattr(prior.settings, name):
                raise InputError(
                    f"A rule that goes on learning keeps its {flag(name)}. Leave that out, or learn afresh."
                )
        return dataclasses.replace(prior.settings, **{name: getattr(settings, name) for name in given})
    if unknown := set(settings.without) - QUANTITIES.keys():
        raise InputError(f"--without is {min(unknown)!r}. Choose from {', '.join(QUANTITIES)}.")
    return settings


def unit_of_all(tables: list[pd.DataFrame], settings: RuleSettings, prior: Rule | None) -> str:
    units = {length_unit(table) for table in tables} | ({prior.unit} if prior else set())
    if "px" in units and (len(units) > 1 or settings.frame == "eulerian"):
        name = next((source_name(table) for table in tables if length_unit(table) == "px"), "The prior rule")
        other = "the other inputs are" if len(units) > 1 else "the paper's grid is"
        raise InputError(f"{name} is in pixels, and {other} in mm. Give --pixel-size.")
    return units.pop()


def check_each_is_new(tables: list[pd.DataFrame], digests: list[str], learnt: int, before: list[str]) -> None:
    """The first `learnt` tables are to be learnt from, and the prior rule has learnt from `before`."""
    for place, (name, own) in enumerate(zip(map(source_name, tables), digests, strict=True)):
        if place >= learnt and own in before + digests[:learnt]:
            raise InputError(f"{name} is learnt from, so it is no test. Give another raft to --test.")
        if own in digests[:place]:
            raise InputError(f"{name} is given twice. Give each table once.")
        if own in before:
            raise InputError(f"The prior rule has already learnt from {name}. Give it new data.")

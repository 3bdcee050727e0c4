"""Learn a growth rule from tables of bubbles."""

import dataclasses
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from threadpoolctl import threadpool_limits

from bubbletool.checkpoints import resumable
from bubbletool.errors import InputError
from bubbletool.foam.table.columns import length_unit, require_times, source_name, without_units
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.reading import read_tables
from bubbletool.outputs import Outputs, PathLike, beside
from bubbletool.provenance import digest, provenance
from bubbletool.rules.job import Job
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.learning import learn
from bubbletool.rules.rule import Rule, load_rule
from bubbletool.rules.settings import PRESETS, JobSettings, RuleSettings
from bubbletool.rules.soundness import without_doubted_frames
from bubbletool.runtime import Hardware
from bubbletool.settings import flag, resolve, split

log = logging.getLogger(__name__)

Table: TypeAlias = PathLike | pd.DataFrame

FIGURE = "summary.png"  #: the ending of the figure beside a rule
#: What a rule that goes on learning may change; the rest gives its parameters their meaning.
ADJUSTABLE = {
    *("seed", "starts", "hold_out", "confidence", "epochs"),
    *("organisms", "generations", "selection_power", "crossover_rate", "mutation_rate"),
}


def _listed(tables: Table | Iterable[Table]) -> list[Table]:
    return [tables] if isinstance(tables, str | os.PathLike | pd.DataFrame) else list(tables)


def _settings(options: dict[str, Any], preset: str | None, prior: Rule | None) -> RuleSettings:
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


def _common_unit(tables: list[pd.DataFrame], settings: RuleSettings, prior: Rule | None) -> str:
    units = {length_unit(table) for table in tables} | ({prior.unit} if prior else set())
    if "px" in units and (len(units) > 1 or settings.frame == "eulerian"):
        name = next((source_name(table) for table in tables if length_unit(table) == "px"), "The prior rule")
        other = "the other inputs are" if len(units) > 1 else "the paper's grid is"
        raise InputError(f"{name} is in pixels, and {other} in mm. Give --pixel-size.")
    return units.pop()


def _check_each_is_new(
    tables: list[pd.DataFrame], digests: list[str], learnt: int, before: list[str]
) -> None:
    """The first `learnt` tables are to be learnt from, and the prior rule has learnt from `before`."""
    for place, (name, own) in enumerate(zip(map(source_name, tables), digests, strict=True)):
        if place >= learnt and own in before + digests[:learnt]:
            raise InputError(f"{name} is learnt from, so it is no test. Give another raft to --test.")
        if own in digests[:place]:
            raise InputError(f"{name} is given twice. Give each table once.")
        if own in before:
            raise InputError(f"The prior rule has already learnt from {name}. Give it new data.")


def learn_rules(
    bubbles: Table | Iterable[Table],
    output: PathLike | None = None,
    *,
    preset: str | None = None,
    test: Table | Iterable[Table] = (),
    prior: PathLike | Rule | None = None,
    overwrite: bool = False,
    **options: Any,
) -> Rule:
    """Learn one rule from one or more experiments, and test it on data that it was not fitted to.

    `test` holds other rafts to test on, and `prior` is a rule that is to go on learning. With an `output`,
    the rule is written there with its figure beside it, and an interrupted call goes on from its last
    checkpoint.
    """
    sources, count = [*(learnt := _listed(bubbles)), *_listed(test)], len(learnt)
    reading, options = split(options, TableOptions)
    devices, options = split(options, Hardware)
    limits, options = split(options, JobSettings)
    earlier = None if prior is None else load_rule(prior)
    settings, hardware, limit = (
        _settings(options, preset, earlier),
        resolve(Hardware, devices),
        resolve(JobSettings, limits),
    )
    inputs = [*sources, *([prior] if isinstance(prior, str | os.PathLike) else [])]
    if not count:
        raise InputError("There is no table to learn from. Give at least one.")
    if output is not None and Path(output).suffix.lower() != ".json":
        raise InputError(f"{output}: a rule is a JSON file. End its name with .json.")

    # The fits are too small to gain from threads, and one thread gives the same sums on every machine.
    with Outputs(inputs, overwrite) as outputs, threadpool_limits(1, "blas"):
        draft = outputs.file(output, "rule", [FIGURE])
        tables = [require_times(table) for table in read_tables(sources, **reading)]
        unit, digests = _common_unit(tables, settings, earlier), [digest(table) for table in tables]
        fitted = earlier.fitted if earlier else []
        _check_each_is_new(tables, digests, count, fitted)
        foams = [without_units(table) for table in tables]
        foams = [
            foam.drop(columns="verdict", errors="ignore")
            if reading.get("despite_verdict")
            else without_doubted_frames(foam)
            for foam in foams
        ]
        identity = dataclasses.asdict(settings) | {
            "data": [digests[:count], digests[count:], list(map(len, foams))],
            "prior": earlier and earlier.formula,
        }
        checkpoints = resumable(
            outputs,
            identity,
            restart=limit.restart,
            max_time=limit.max_time,
            interval=limit.checkpoint_interval,
        )
        rule = learn(foams[:count], foams[count:], unit, settings, hardware, Job(checkpoints), earlier)
        rule = dataclasses.replace(rule, fitted=fitted + digests[:count], provenance=provenance(inputs))
        checkpoints.keep = not rule.finished
        if draft:
            from bubbletool.plots.figures import save_figure
            from bubbletool.plots.rule import plot_rule

            save_figure(plot_rule(rule), beside(draft, FIGURE))
            rule.save(draft)
    if not rule.finished:
        log.warning(
            "--max-time ended the search. This is the best rule so far; the same command goes on from here."
        )
    return rule

"""Learn a growth rule from tables of bubbles."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from threadpoolctl import threadpool_limits

from bubbletool.checkpoints import Checkpoints
from bubbletool.errors import InputError
from bubbletool.foam.table.columns import length_unit, require_times, source_name, without_units
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.reading import read_tables
from bubbletool.outputs import PathLike, check_output, sole_writer
from bubbletool.provenance import digest, provenance
from bubbletool.rules.job import Job
from bubbletool.rules.lagrangian.quantities import QUANTITIES
from bubbletool.rules.learning import learn
from bubbletool.rules.rule import Rule, load_rule
from bubbletool.rules.settings import PRESETS, JobSettings, RuleSettings
from bubbletool.runtime import Hardware
from bubbletool.settings import flag, resolve, split

log = logging.getLogger(__name__)

Table: TypeAlias = PathLike | pd.DataFrame

PAPER_GAP = 0.25  #: mm
#: What a rule that goes on learning may change; the rest gives its parameters their meaning.
ADJUSTABLE = {
    *("seed", "starts", "hold_out", "confidence", "epochs"),
    *("organisms", "generations", "selection_power", "crossover_rate", "mutation_rate"),
}


def figure_path(output: PathLike) -> Path:
    """Where the summary figure of a rule file goes."""
    return Path(output).with_name(f"{Path(output).stem}_summary.png")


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


def learn_rules(
    bubbles: Table | Iterable[Table],
    output: PathLike | None = None,
    *,
    preset: str | None = None,
    test: Table | Iterable[Table] = (),
    prior: PathLike | Rule | None = None,
    **options: Any,
) -> Rule:
    """Learn one rule from one or more experiments, and test it on data that it was not fitted to.

    `test` holds other rafts to test on, and `prior` is a rule that is to go on learning. `options` are
    the fields of `RuleSettings`, `TableOptions`, `JobSettings` and `Hardware`. With an `output`, the rule
    is written there with its figure beside it, and an interrupted call goes on from its last checkpoint.
    """
    sources, test_sources = _listed(bubbles), _listed(test)
    reading, options = split(options, TableOptions)
    hardware, options = split(options, Hardware)
    limits, options = split(options, JobSettings)
    earlier = None if prior is None else load_rule(prior)
    settings, job_settings = _settings(options, preset, earlier), resolve(JobSettings, limits)
    inputs = [*sources, *test_sources, *([prior] if isinstance(prior, str | os.PathLike) else [])]
    if not sources:
        raise InputError("There is no table to learn from. Give at least one.")
    if output is not None:
        if Path(output).suffix.lower() != ".json":
            raise InputError(f"{output}: a rule is a JSON file. End its name with .json.")
        check_output(output, inputs)
        check_output(figure_path(output), inputs)

    tables = [require_times(table) for table in read_tables([*sources, *test_sources], **reading)]
    unit, digests = _common_unit(tables, settings, earlier), [digest(table) for table in tables]
    fitted = earlier.fitted if earlier else []
    for place, table in enumerate(tables):
        if place >= len(sources) and digests[place] in fitted + digests[: len(sources)]:
            raise InputError(
                f"{source_name(table)} is learnt from, so it is no test. Give another raft to --test."
            )
        if digests[place] in digests[:place]:
            raise InputError(f"{source_name(table)} is given twice. Give each table once.")
        if digests[place] in fitted:
            raise InputError(
                f"The prior rule has already learnt from {source_name(table)}. Give it new data."
            )
    if settings.gap is None and unit == "mm":
        settings = dataclasses.replace(settings, gap=PAPER_GAP)
    foams = [without_units(table) for table in tables]

    # The fits are too small to gain from threads, and one thread gives the same sums on every machine.
    with sole_writer(output) if output else contextlib.nullcontext(), threadpool_limits(1, "blas"):
        checkpoints = None
        if output:
            identity = dataclasses.asdict(settings) | {
                "data": [digests[: len(sources)], digests[len(sources) :]]
            }
            identity["prior"] = earlier and earlier.formula
            path = Path(output).with_name(f"{Path(output).name}.checkpoint.npz")
            checkpoints = Checkpoints(path, identity, job_settings.checkpoint_interval)
            if job_settings.restart:
                checkpoints.discard()
        job = Job(checkpoints, job_settings.max_time)
        rule = learn(
            foams[: len(sources)],
            foams[len(sources) :],
            unit,
            settings,
            resolve(Hardware, hardware),
            job,
            earlier,
        )
        rule = dataclasses.replace(
            rule, fitted=fitted + digests[: len(sources)], provenance=provenance(inputs)
        )
        if output and checkpoints:
            from bubbletool.plots.figures import save_figure
            from bubbletool.plots.rule import plot_rule

            save_figure(plot_rule(rule), figure_path(output))
            rule.save(output)
            if rule.finished:
                checkpoints.discard()
    if not rule.finished:
        log.warning(
            "--max-time ended the search. This is the best rule so far; the same command goes on from here."
        )
    return rule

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
from bubbletool.foam.table.columns import require_times, without_units
from bubbletool.foam.table.options import TableOptions
from bubbletool.foam.table.reading import read_tables
from bubbletool.outputs import Outputs, PathLike, beside
from bubbletool.provenance import digest, provenance
from bubbletool.rules.inputs import check_each_is_new, settings_for, unit_of_all
from bubbletool.rules.job import Job
from bubbletool.rules.learning import learn
from bubbletool.rules.rule import Rule, load_rule
from bubbletool.rules.settings import JobSettings
from bubbletool.runtime import Hardware
from bubbletool.settings import resolve, split

log = logging.getLogger(__name__)

Table: TypeAlias = PathLike | pd.DataFrame

FIGURE = "summary.png"  #: the ending of the figure beside a rule


def _listed(tables: Table | Iterable[Table]) -> list[Table]:
    return [tables] if isinstance(tables, str | os.PathLike | pd.DataFrame) else list(tables)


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
    learnt = _listed(bubbles)
    sources, count = [*learnt, *_listed(test)], len(learnt)
    reading, options = split(options, TableOptions)
    devices, options = split(options, Hardware)
    limits, options = split(options, JobSettings)
    earlier = None if prior is None else load_rule(prior)
    settings = settings_for(options, preset, earlier)
    hardware, limit = resolve(Hardware, devices), resolve(JobSettings, limits)
    inputs = [*sources, prior] if isinstance(prior, str | os.PathLike) else sources
    if not count:
        raise InputError("There is no table to learn from. Give at least one.")
    if output is not None and Path(output).suffix.lower() != ".json":
        raise InputError(f"{output}: a rule is a JSON file. End its name with .json.")

    # The fits are too small to gain from threads, and one thread gives the same sums on every machine.
    with Outputs(inputs, overwrite) as outputs, threadpool_limits(1, "blas"):
        draft = outputs.file(output, "rule", [FIGURE])
        tables = [require_times(table) for table in read_tables(sources, **reading)]
        unit, digests = unit_of_all(tables, settings, earlier), [digest(table) for table in tables]
        fitted = earlier.fitted if earlier else []
        check_each_is_new(tables, digests, count, fitted)
        foams = [without_units(table) for table in tables]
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

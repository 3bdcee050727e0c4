"""`measure`: the numbers and figures that go into a paper."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bubbletool.api.kinds import kind_of, name_of, with_members
from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.statistics.sources import side_files
from bubbletool.foam.table.options import TableOptions
from bubbletool.outputs import Outputs, PathLike, beside, write_json
from bubbletool.plots.settings import ColumnSettings
from bubbletool.settings import Trusting, refuse_options, resolve, split
from bubbletool.spreadsheets import write_table

if TYPE_CHECKING:
    import xarray as xr

    from bubbletool.flow.measuring.measurements import Measurements
    from bubbletool.foam.statistics.results import Statistics
    from bubbletool.pinn.run_folder import Run
    from bubbletool.plots.charts import Chart

#: The tables that may be written beside the output, each with a figure.
BUBBLES_TABLES = (
    *("sizes", "groups", "times", "by_size", "sides", "aboav_weaire", "lewis"),
    *("coarsening", "growth", "scaling", "rates"),
    *("tracks", "crossings", "departures", "sites", "growth_law"),
)
FLOW_TABLES = ("probes", "profiles", "flux", "forces", "shear")
NOT_IN_MAIN_CSV = ("flux", "shear")
#: For each kind of input, what messages call it, and its options.
SUBJECTS: dict[str, tuple[str, tuple[type, ...]]] = {
    "bubbles": ("a bubbles table", (StatisticsSettings, TableOptions)),
    "fields": ("fields", (FlowMeasures, ReadOptions)),
    "run": ("a run", (FlowMeasures, Trusting)),
}


def _write_csv(table: pd.DataFrame, path: Path) -> None:
    """Times keep every digit, since a clock may start far from zero."""
    times = [name for name in table if "time" in name.split("_") and table[name].dtype == float]
    exact = {name: table[name].map("{:.15g}".format).astype(float).astype(object) for name in times}
    write_table(table.assign(**exact), path, float_format="%.8g")


def _write_figures(figures: Mapping[str, Sequence["Chart"]], draft: Path, look: ColumnSettings) -> None:
    from bubbletool.plots.charts import column
    from bubbletool.plots.figures import save_figure

    for name, charts in figures.items():
        save_figure(column(charts, look.width), beside(draft, f"{name}.{look.figures}"), look.dpi)


def _write_statistics(result: "Statistics", draft: Path, look: ColumnSettings) -> None:
    if draft.suffix.lower() == ".json":
        write_json(result.as_dict(), draft)
    else:
        _write_csv(result.summary(), draft)
    for name in filter(result.has_table, BUBBLES_TABLES):
        _write_csv(result.table(name), beside(draft, f"{name}.csv"))
    if result.groups:
        _write_csv(result.summary(), beside(draft, "groups.csv"))
    if look.figures != "none":
        from bubbletool.plots.statistics import figures_of

        _write_figures(figures_of(result), draft, look)


def _write_measurements(result: "Measurements", draft: Path, look: ColumnSettings) -> None:
    as_json = draft.suffix.lower() == ".json"
    if as_json:
        write_json(result.as_dict(), draft)
    else:
        _write_csv(result.table(), draft)
    for name in result.tables:
        if as_json or name in NOT_IN_MAIN_CSV:
            _write_csv(result.table(name), beside(draft, f"{name}.csv"))
    if look.figures != "none":
        from bubbletool.plots.measurements import figures_of

        _write_figures(figures_of(result), draft, look)


def _kind(sources: Sequence[Any], column: Any) -> str:
    kinds = [kind_of(source, column) for source in sources]
    for source, kind in zip(sources, kinds, strict=True):
        if kind == "images":
            raise InputError(
                f"{name_of(source)} holds images. Run bubbletool extract on it, and measure the table."
            )
        if kind == "rule":
            raise InputError(f"{name_of(source)} is no bubbles table, fields or run. Give one of those.")
        if kind != "bubbles" and len(sources) > 1:
            raise InputError(
                f"{name_of(source)} is a flow, and only bubbles tables go side by side. Measure it alone."
            )
    if not kinds:
        raise InputError("There is nothing to measure. Give bubbles tables, fields or a run.")
    return kinds[0]


def _refuse_other_options(options: Mapping[str, Any], kind: str) -> None:
    def names(classes: Iterable[type]) -> list[str]:
        return [field.name for one in classes for field in dataclasses.fields(one)]

    subject, own = SUBJECTS[kind]
    every = [name for _, classes in SUBJECTS.values() for name in names(classes)]
    refuse_options(options, subject, [name for name in every if name not in names(own)])


def _side_endings(tables: Sequence[str], look: ColumnSettings) -> list[str]:
    suffixes = ["csv"] if look.figures == "none" else ["csv", look.figures]
    return [f"{name}.{suffix}" for name in tables for suffix in suffixes]


def _measure_bubbles(sources: Sequence[Any], fluids: Fluids, options: Mapping[str, Any]) -> "Statistics":
    from bubbletool.foam.statistics.summary import statistics_of
    from bubbletool.foam.table.reading import read_tables

    own, reading = split(options, StatisticsSettings)
    settings = resolve(StatisticsSettings, own)
    return statistics_of(sources, read_tables(sources, estimate=False, **reading), settings, fluids)


def measure(
    source: "PathLike | pd.DataFrame | Sequence[PathLike | pd.DataFrame] | xr.Dataset | Run",
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    **options: Any,
) -> "Statistics | Measurements":
    """The statistics of one or more bubbles tables, or the probes, lines and forces of fields or a run.

    `output` is .json or .csv. Each result's numbers and figure are written beside it.
    """
    sources: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
    given, options = split(options, ColumnSettings)
    look = resolve(ColumnSettings, given)
    given, options = split(options, Fluids)
    fluids, kind = resolve(Fluids, given), _kind(sources, options.get("column"))
    _refuse_other_options(options, kind)
    options = {name: value for name, value in options.items() if value is not None}
    if output is not None and Path(output).suffix.lower() not in (".json", ".csv"):
        raise InputError(
            f"{os.fspath(output)}: the results are saved as .json or .csv. Use one of these endings."
        )
    with Outputs(with_members(sources), overwrite) as outputs:
        if kind == "bubbles":
            outputs.protect(path for one in sources for path in side_files(one))
            draft = outputs.file(output, "statistics", _side_endings(BUBBLES_TABLES, look))
            statistics = _measure_bubbles(sources, fluids, options)
            if draft:
                _write_statistics(statistics, draft, look)
            return statistics
        from bubbletool.api.measure_flow import measure_fields, measure_run

        draft = outputs.file(output, "measurements", _side_endings(FLOW_TABLES, look))
        measure_source = measure_fields if kind == "fields" else measure_run
        measurements = measure_source(sources[0], fluids, options)
        if draft:
            _write_measurements(measurements, draft, look)
        return measurements

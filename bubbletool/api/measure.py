"""`measure`: the numbers and figures that go into a paper."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bubbletool.api.kinds import kind_of, name_of, with_members
from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.table.options import TableOptions
from bubbletool.outputs import Outputs, PathLike, beside, write_json
from bubbletool.plots.column_settings import ColumnSettings
from bubbletool.settings import flag, resolve, split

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
)
FLOW_TABLES = ("probes", "profiles", "flux", "forces", "shear")


def _write_table(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run a name that starts like a formula."""
    names = {
        name: table[name].str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        for name in ("group", "name")
        if name in table
    }
    table.assign(**names).to_csv(path, index=False, float_format="%.8g")


def _write_figures(figures: Mapping[str, Sequence["Chart"]], draft: Path, look: ColumnSettings) -> None:
    from bubbletool.plots.charts import column
    from bubbletool.plots.figures import save_figure

    for name, charts in figures.items():
        save_figure(column(charts, look.width), beside(draft, f"{name}.{look.figures}"), look.dpi)


def _write_statistics(result: "Statistics", draft: Path, look: ColumnSettings) -> None:
    if draft.suffix.lower() == ".json":
        write_json(result.as_dict(), draft)
    else:
        _write_table(result.summary(), draft)
    for name in BUBBLES_TABLES:
        if any(name in one.tables for one in (result, *result.groups)):
            _write_table(result.table(name), beside(draft, f"{name}.csv"))
    if result.groups:
        _write_table(result.summary(), beside(draft, "groups.csv"))
    if look.figures != "none":
        from bubbletool.plots.statistics import figures_of

        _write_figures(figures_of(result), draft, look)


def _write_measurements(result: "Measurements", draft: Path, look: ColumnSettings) -> None:
    if draft.suffix.lower() == ".json":
        write_json(result.as_dict(), draft)
    else:
        _write_table(result.table(), draft)
    for name in result.tables:
        if name in ("flux", "shear") or draft.suffix.lower() == ".json":
            _write_table(result.table(name), beside(draft, f"{name}.csv"))
    if look.figures != "none":
        from bubbletool.plots.measurements import figures_of

        _write_figures(figures_of(result), draft, look)


def _kind(sources: Sequence[Any]) -> str:
    kinds = [kind_of(source) for source in sources]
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


def _refuse(options: Mapping[str, Any], subject: str, *kinds: type) -> None:
    """Refuse the options of the other kinds of input. `kinds` are this one's."""
    own = {field.name for kind in kinds for field in dataclasses.fields(kind)}
    for kind in (StatisticsSettings, TableOptions, FlowMeasures, ReadOptions):
        for name in split(options, kind)[0]:
            if name not in own and options[name] is not None:
                raise InputError(f"{flag(name)} does not apply to {subject}. Leave it out.")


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
    fluids, kind = resolve(Fluids, given), _kind(sources)
    if output is not None and Path(output).suffix.lower() not in (".json", ".csv"):
        raise InputError(
            f"{os.fspath(output)}: the results are saved as .json or .csv. Use one of these endings."
        )
    names = BUBBLES_TABLES if kind == "bubbles" else FLOW_TABLES
    endings = [f"{name}.{suffix}" for name in names for suffix in {"csv", look.figures} - {"none"}]
    with Outputs(with_members(sources), overwrite) as outputs:
        if kind == "bubbles":
            from bubbletool.api.measure_bubbles import companions, measure_bubbles

            _refuse(options, "a bubbles table", StatisticsSettings, TableOptions)
            outputs.protect(path for one in sources for path in companions(one))
            draft = outputs.file(output, "statistics", endings)
            statistics = measure_bubbles(sources, fluids, options)
            if draft:
                _write_statistics(statistics, draft, look)
            return statistics
        from bubbletool.api.measure_flow import measure_fields, measure_run

        _refuse(
            options,
            "fields" if kind == "fields" else "a run",
            FlowMeasures,
            *[ReadOptions] * (kind == "fields"),
        )
        draft = outputs.file(output, "measurements", endings)
        measurements = (measure_fields if kind == "fields" else measure_run)(sources[0], fluids, options)
        if draft:
            _write_measurements(measurements, draft, look)
        return measurements

"""`bubbletool measure`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.statistics.settings import StatisticsSettings
from bubbletool.foam.table.options import TableOptions
from bubbletool.plots.column_settings import ColumnSettings
from bubbletool.subsets import even_subset

if TYPE_CHECKING:
    from bubbletool.flow.measuring.measurements import Measurements
    from bubbletool.foam.statistics.results import Statistics

MOST_COLUMNS = 4  #: of more groups, each is a row with its main values
SHOWN = 6  #: frames in the printed table


def _described(result: "Statistics") -> str:
    facts = result.facts
    kind = {"foam": " of a foam", "dispersed": ", dispersed"}.get(facts.get("kind", ""), "")
    bubbles, frames = (
        f"{facts[name]} {name[: -1 if facts[name] == 1 else None]}" for name in ("bubbles", "frames")
    )
    text = f"{result.name}: {bubbles}{kind}, in {frames}."
    if facts["border"] != "none cut":
        text += f" Cut bubbles: {facts['border']}."
    if doubted := facts.get("doubted_frames"):
        text += f" Frames that extract doubted: {doubted}."
    if "up" in facts:
        text += f" Rising is along {facts['up']}."
    if "scaling_state" in facts:
        text += f" Scaling state from {facts['scaling_tested_from_s']:g} s: {facts['scaling_state']}."
    if (exponent := result.values.get("coarsening_exponent")) and math.isnan(exponent.value):
        text += " Its growth is too short, or too unlike a power law, to fix the exponent."
    return text


def _print_statistics(result: "Statistics") -> None:
    every = [*result.groups, result]
    units = {name: quantity.unit for one in every for name, quantity in one.values.items()}

    def cells(one: "Statistics", name: str) -> list[str]:
        found = one.values.get(name)
        limits = f"{found.low:.4g} to {found.high:.4g}" if found and found.high > found.low else ""
        return [console.cell(found and float(f"{found.value:.4g}")), limits]

    if len(every) > MOST_COLUMNS:
        names = [name for name in ("d10", "d32", "gas_fraction") if name in units]
        header = [
            "",
            *(title for name in names for title in (f"{name} {units[name].strip('1')}", "95% interval")),
        ]
        rows = [[one.name, *(cell for name in names for cell in cells(one, name))] for one in every]
        console.table(_described(result), header, rows)
        return
    rows = [
        [name, "" if unit == "1" else unit, *(cell for one in every for cell in cells(one, name))]
        for name, unit in units.items()
    ]
    titles = [title for one in every for title in (one.name if result.groups else "value", "95% interval")]
    console.table("\n".join(map(_described, every)), ["", "unit", *titles], rows)
    if not result.groups and len(times := result.table("times")) > 1:
        shown = even_subset(len(times), SHOWN)
        times = times.filter(regex=r"^(frame|time_s|count|(d10|d32)_(mm|px)|polydispersity|gas_fraction)$")
        console.table("Some of the frames", list(times), times.iloc[shown].itertuples(index=False))


def _print_measurements(result: "Measurements") -> None:
    for kind, table in result.tables.items():
        for name, rows in table.groupby("name", sort=False) if kind != "shear" else ():
            values = rows.drop(columns=["name", "time", "distance", "x", "y"], errors="ignore").dropna(
                axis=1, how="all"
            )
            summary = {"least": values.min(), "mean": values.mean(), "greatest": values.max()}
            if kind != "profiles":
                last = {f"t = {rows['time'].iat[-1]:g}": values.iloc[-1]}
                summary = last | summary if len(rows) > 1 else {"value": values.iloc[-1]}
            lines = [
                [one, result.units.get(one, ""), *(float(each[one]) for each in summary.values())]
                for one in values
            ]
            console.table(f"{kind.capitalize()}: {name}", ["", "unit", *summary], lines)


@with_options(StatisticsSettings, FlowMeasures, Fluids, ColumnSettings, TableOptions, ReadOptions)
def command(
    source: Annotated[
        list[Path], typer.Argument(metavar="TABLE...|FIELDS|RUN", help="Bubbles tables, fields, or a run.")
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", help="The results, as .json or .csv. Tables and figures go beside it."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **options: Any,
) -> None:
    """Sizes, foam laws and rise speeds of bubbles; probes, profiles, fluxes and forces of a flow.

    Example: bubbletool measure bubbles.csv -o statistics.json

    Example: bubbletool measure case/ --probe 3,1 --force cylinder --fluids water-air -o table.csv
    """
    from bubbletool.api.measure import measure
    from bubbletool.foam.statistics.results import Statistics
    from bubbletool.outputs import beside, to_json

    result = measure(source, output, **options)
    if as_json:
        print(to_json(result.as_dict()))
    elif isinstance(result, Statistics):
        _print_statistics(result)
    else:
        _print_measurements(result)
    if output is not None:
        (console.remark if as_json else print)(f"Wrote {output}, and {beside(output, '*')} beside it")

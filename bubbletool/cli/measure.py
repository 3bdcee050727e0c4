"""`bubbletool measure`"""

import math
from collections.abc import Container, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.subsets import even_subset
from bubbletool.wording import counted

if TYPE_CHECKING:
    from bubbletool.flow.measuring.measurements import Measurements
    from bubbletool.foam.statistics.results import Statistics

MOST_COLUMNS = 4  #: of more groups, each is a row with its main values
MAIN_VALUES = ("d10", "d32", "gas_fraction", "void_fraction")
SHOWN = 6  #: frames in the printed table
FRAME_COLUMNS = r"^(frame|time_s|count|(d10|d32)_(mm|px)|polydispersity|(gas|void)_fraction)$"
KINDS = {"foam": " of a foam", "dispersed": ", dispersed"}
DIAMETERS = {"area": "the circle of equal area", "volume": "the sphere of equal volume"}


def _described(result: "Statistics") -> str:
    facts = result.facts
    if facts["bubbles"] is None:
        return f"{result.name}: shares of classes, which give no count of bubbles and so no intervals."
    bubbles = counted(facts["bubbles"], "bubble") + KINDS.get(facts.get("kind", ""), "")
    sentences = [f"{result.name}: {bubbles}, in {counted(facts['frames'], 'frame')}."]
    if facts["border"] != "none cut":
        sentences.append(f"Cut bubbles: {facts['border']}.")
    if facts.get("still"):
        sentences.append(f"Left out: {counted(facts['still'], 'still bubble')}.")
    if facts.get("doubted_frames") and "verdict" not in facts:
        sentences.append(f"Left out: {counted(facts['doubted_frames'], 'frame')} that extract doubted.")
    if facts.get("kind") == "dispersed":
        sentences.append(f"Diameters are of {DIAMETERS[facts['diameter_of']]}.")
    if "up" in facts:
        sentences.append(f"Rising is along {facts['up']}.")
    if "scaling_state" in facts:
        sentences.append(
            f"Scaling state from {facts['scaling_tested_from_s']:g} s: {facts['scaling_state']}."
        )
    exponent = result.values.get("coarsening_exponent")
    if exponent and math.isnan(exponent.value):
        sentences.append("Its growth is too short, or too unlike a power law, to fix the exponent.")
    if facts.get("gas_fraction_of") == "area" and facts.get("kind") == "dispersed":
        sentences.append("gas_fraction is the share of the picture's area, and not the void fraction.")
    for line in result.lines:
        if line.facts["against"]:
            sentences.append(f"Of those that cross {line.name}, {line.facts['against']} go against the rest.")
    return " ".join(sentences)


def _cells(result: "Statistics", name: str) -> list[str]:
    """A value, and its interval."""
    if name not in result.values:
        return [console.cell(None), ""]
    value, low, high = result.values[name].parts
    return [console.cell(float(f"{value:.4g}")), f"{low:.4g} to {high:.4g}" if high > low else ""]


def _units(results: Sequence["Statistics"]) -> dict[str, str]:
    """Of every value that any has, as they are printed."""
    units = {name: quantity.unit for one in results for name, quantity in one.values.items()}
    units = {name: "" if unit == "1" else unit for name, unit in units.items()}
    if any(one.facts.get("gas_fraction_of") == "area" for one in results):
        units["gas_fraction"] = "of area"
    if "void_fraction" in units:
        units["void_fraction"] = "of volume"
    return units


def _print_columns(title: str, results: Sequence["Statistics"], without: Container[str] = ()) -> None:
    header = ["", "unit"]
    for one in results:
        header += [one.name if len(results) > 1 else "value", "95% interval"]
    rows = [
        [name, unit, *(cell for one in results for cell in _cells(one, name))]
        for name, unit in _units(results).items()
        if name not in without
    ]
    console.table(title, header, rows)


def _print_rows(title: str, results: Sequence["Statistics"]) -> None:
    units = _units(results)
    names, header = [name for name in MAIN_VALUES if name in units], [""]
    for name in names:
        header += [f"{name} {units[name]}", "95% interval"]
    rows = [[one.name, *(cell for name in names for cell in _cells(one, name))] for one in results]
    console.table(title, header, rows)


def _print_statistics(result: "Statistics") -> None:
    every = [*result.groups, result]
    for one in every:
        if "verdict" in one.facts:
            print(f"{one.name} is measured despite its verdict: {one.facts['verdict']['text']}\n")
    if len(every) > MOST_COLUMNS:
        _print_rows(_described(result), every)
        return
    _print_columns("\n".join(map(_described, every)), every, without=_units(result.lines))
    if result.lines:
        _print_columns(f"Across {' and '.join(line.name for line in result.lines)}", result.lines)
    if not result.groups and len(result.tables["times"]) > 1:
        times = result.table("times").filter(regex=FRAME_COLUMNS)
        shown = times.iloc[even_subset(len(times), SHOWN)]
        console.table("Some of the frames", list(shown), shown.itertuples(index=False))


def _print_measurements(result: "Measurements") -> None:
    if not result.verdict.sound:
        console.show_verdict(result.verdict)
    for kind, table in result.tables.items():
        if kind == "shear":  # its means are among the forces
            continue
        for name, rows in table.groupby("name", sort=False):
            values = rows.drop(columns=["name", "time", "distance", "x", "y"], errors="ignore")
            values = values.dropna(axis=1, how="all")
            summary = {"least": values.min(), "mean": values.mean(), "greatest": values.max()}
            if kind != "profiles" and len(rows) == 1:
                summary = {"value": values.iloc[-1]}
            elif kind != "profiles":
                summary = {f"t = {rows['time'].iat[-1]:g}": values.iloc[-1]} | summary
            lines = [
                [one, result.units.get(one, ""), *(float(each[one]) for each in summary.values())]
                for one in values
            ]
            console.table(f"{kind.capitalize()}: {name}", ["", "unit", *summary], lines)


@with_options(OPTIONS["measure"])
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
    """Sizes, speeds, counts and foam laws of bubbles; probes, profiles, fluxes and forces of a flow.

    Example: bubbletool measure bubbles.csv -o statistics.json

    Example: bubbletool measure column.csv --line 0,10,20,10 --depth 8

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
        say = console.remark if as_json else print
        say(f"Wrote {output}, and {beside(output, '*')} beside it")

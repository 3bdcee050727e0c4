"""`bubbletool infer`"""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.verdict import Verdict

CAUSES = {
    "spin_up": "The flow before the bubble was seen is a guess, which affects",
    "out_of_view": "A bubble is partly or wholly out of view at",
    "merging": "Bubbles merge or split faster than the frames show at",
    "unseen": "A bubble appears or vanishes within the view at",
}
CHECKS = {
    "normal_stress_misfit": ("Normal stress against σκ", "{:.1%} off"),
    "force_imbalance": ("Net force on the bubbles", "{:.1%} of the forces"),
    "volume_change": ("Change of the gas's volume", "{:.1%}"),
    "axis_offset": ("Distance from the axis", "{:.2f} radii"),
    "outline_noise": ("Noise of the outlines", "{:.2f} cells of φ"),
    "boundary_layer_cells": ("Boundary layer", "{:.1f} cells"),
}
CONSTANTS = {"stream": "Stream", "surface_tension": "Surface tension"}


def _print_setting(report: dict[str, Any]) -> None:
    shape = "Planar" if report["axis"] is None else f"Axisymmetric about x = {report['axis']:.5g}"
    sides = ", ".join(f"{side} {kind}" for side, kind in report["sides"].items())
    surface = report["settings"]["surface"]
    print(f"{shape}; {sides}; {surface} surface; Reynolds number {report['reynolds']:.3g}")
    if report["growing_bubbles"]:
        print("The gas's volume changes, and the flow includes that.")
    for key, found in report["constants"].items():
        print(CONSTANTS[key] + ": {value:.4g} {unit} (95% interval {low:.4g} to {high:.4g})".format(**found))
    for note in report["notes"]:
        print(note)
    print()


def _print_errors(report: dict[str, Any]) -> None:
    results = report["errors"], *report["baseline"].values()
    rows = []
    for name in report["errors"]:
        cells = [f"{each[name]:.1%}" if name in each else None for each in results]
        rows.append([name.replace("median", "median vector"), *cells])
    header = ("", "Inferred", "Potential flow", "Creeping flow")
    console.table("Relative error in the liquid, against the source's own flow", header, rows)


def _span(first: float, last: float) -> str:
    return f"{first:.4g} to {last:.4g}" if last > first else f"{first:.4g}"


def _print_report(report: dict[str, Any]) -> None:
    _print_setting(report)
    checks = report["checks"]
    rows = [
        (label, form.format(checks[key])) for key, (label, form) in CHECKS.items() if checks[key] is not None
    ]
    console.table("Checks", ("", "Result"), rows)
    if report.get("errors"):
        _print_errors(report)
    for cause, spans in report["affected_times"].items():
        print(f"{CAUSES[cause]} t = {', '.join(_span(*span) for span in spans)} s.")


@with_options(OPTIONS["infer"])
def command(
    source: Annotated[Path, typer.Argument(help="Fields with phi, such as those of extract --fields.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The fields file: .nc, .csv, .mat or .pvd.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    **options: Any,
) -> None:
    """Find the flow round bubbles, and their surface tension, from how their outlines move.

    Example: bubbletool infer phi.nc -o flow.nc --fluids glycerol-air --gravity 9.81 --axisymmetric
    """
    from bubbletool.api.infer import infer

    text = infer(source, output, **options).attrs["inference"]
    report = json.loads(text)
    verdict = Verdict.restored(report["verdict"])
    if as_json:
        print(text)
    else:
        console.show_verdict(verdict)
        _print_report(report)
        console.wrote(output)
    console.end_with(verdict)

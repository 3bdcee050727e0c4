"""`bubbletool simulate single-bubble|bubble-swarm|rising-bubble`"""

import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bubbletool.api.options import Options
from bubbletool.cli import console
from bubbletool.cli.options import Command, with_options
from bubbletool.settings import Replacing
from bubbletool.simulate.two_phase.settings import CASES, FlowSettings

if TYPE_CHECKING:
    import xarray as xr

HELP = {
    "single-bubble": ("One bubble in BubbleNet's 15 by 5 µm channel.", "--duration 2000us --times 101"),
    "bubble-swarm": ("Sixty bubbles in BubbleNet's 100 by 50 µm channel.", "--bubbles 40 --seed 7"),
    "rising-bubble": ("A bubble rising in a tank: case 1 of Hysing et al. (2009).", "--resolution 126"),
}


def _print_summary(fields: "xr.Dataset") -> None:
    import json

    from bubbletool.flow.mesh import liquid_fraction
    from bubbletool.simulate.two_phase.run import bubble_areas, gas_mean

    record, liquid = json.loads(fields.attrs["simulation"]), liquid_fraction(fields)
    first, last = bubble_areas(fields, 0), bubble_areas(fields, -1)
    rows: list[tuple[str, object, object]] = [
        (f"Time ({fields['time'].units})", 0, float(fields["time"][-1])),
        ("Liquid fraction", f"{liquid[0]:.7f}", f"{liquid[-1]:.7f}"),
        ("Bubbles", len(first), len(last)),
    ]
    if len(first):
        dimensions = 3 if record["axisymmetric"] else 2
        unit = f"{fields['x'].units}^{dimensions}"
        rows.append((f"Largest bubble ({unit})", first.max(), last.max(initial=0)))
    if len(first) and record["gravity"]:
        height, speed = gas_mean(fields, "y"), gas_mean(fields, "v")
        last_height, last_speed = (height[-1], speed[-1]) if len(last) else (None, None)
        rows.append((f"Centre of mass, y ({fields['y'].units})", height[0], last_height))
        rows.append(("Rise speed (m/s)", speed[0], last_speed))
        rows.append(("Peak rise speed (m/s)", None, max(speed, key=abs)))
    title = f"{fields.sizes['node']:,} nodes at {fields.sizes['time']:,} times, in {record['steps']:,} steps"
    console.table(title, ("", "Start", "End"), rows)


def _with_defaults_of(case: str) -> type:
    """The settings class with a case's values as its defaults, for that case's help."""
    fields = []
    for old in dataclasses.fields(FlowSettings):
        default = CASES[case].get(old.name, old.default)
        fields.append((old.name, old.type, dataclasses.field(default=default, metadata=old.metadata)))
    return dataclasses.make_dataclass("Case", fields, repr=False, eq=False, init=False)


def _command(case: str) -> Command:
    @with_options(Options((_with_defaults_of(case), Replacing)))
    def command(
        output: Annotated[
            Path, typer.Option("--output", "-o", help="The fields file: .nc, .csv, .mat or .pvd.")
        ],
        **options: Any,
    ) -> None:
        from bubbletool.api.simulate_flow import simulate_flow

        _print_summary(simulate_flow(case, output, **options))
        console.wrote(output)

    return command


def register(app: typer.Typer) -> None:
    for case, (purpose, example) in HELP.items():
        text = f"{purpose}\n\nExample: bubbletool simulate {case} -o flow.nc {example}"
        app.command(case, help=text)(_command(case))

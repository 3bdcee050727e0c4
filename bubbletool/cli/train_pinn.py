"""`bubbletool train-pinn`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.cli.report_run import print_run


@with_options(OPTIONS["train_pinn"])
def command(
    source: Annotated[Path, typer.Argument(help="The fields to train on.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run folder.")],
    preset: Annotated[str | None, typer.Option()] = None,
    restart: Annotated[bool, typer.Option("--restart")] = False,
    **options: Any,
) -> None:
    """Train a physics-informed model of a flow, and compare it with interpolation.

    Given the liquid's density and viscosity, it obeys the momentum equation and infers a missing pressure.
    After an interruption, the same command goes on from its last checkpoint.

    Example: bubbletool train-pinn coarse.nc -o run/

    Example: bubbletool train-pinn piv.nc -o run/ --fluids water-air --gravity 9.81

    Example: bubbletool train-pinn snapshots/ -o run/ --fluids water-air --average
    """
    from bubbletool.api.train_pinn import train_pinn

    run = train_pinn(source, output, preset=preset, restart=restart, **options)
    console.show_verdict(run.verdict)
    print_run(run.metrics, run.verdict)
    console.wrote(f"{output} (the figure is {output / 'loss.png'})")
    console.end_with(run.verdict)

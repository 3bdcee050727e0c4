"""bubbletool convert"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.wording import counted


@with_options(OPTIONS["convert"])
def command(
    source: Annotated[
        Path,
        typer.Argument(
            help="A solver's or a PIV program's file, a case folder, or a folder of numbered files."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="Fields to write: .nc, .csv, .mat or .pvd.")],
    **options: Any,
) -> None:
    """Write a flow in another format, with all of its nodes and times.

    Example: bubbletool convert piv/ -o flow.nc --time-step 0.01
    """
    from bubbletool.api.convert import convert
    from bubbletool.flow.dataset import field_names, units_of

    fields = convert(source, output, **options)
    units = units_of(fields)
    rows = [
        (
            name,
            units.get(name, ""),
            int(fields[name].count()),
            float(fields[name].min()),
            float(fields[name].max()),
        )
        for name in ("x", "y", "time", *field_names(fields))
        if name != "time" or not fields.attrs.get("timeless")
    ]
    title = f"{counted(fields.sizes['node'], 'node')} at {counted(fields.sizes['time'], 'time')}"
    console.table(title, ("", "unit", "values", "from", "to"), rows)
    console.wrote(output)

"""`bubbletool plot`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options


@with_options(OPTIONS["plot"])
def command(
    source: Annotated[Path, typer.Argument(help="Fields, a bubbles table, a forecast, a run or a rule.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .png, .svg or .pdf; or a .gif or .mp4.")],
    reference: Annotated[Path | None, typer.Option()] = None,
    **options: Any,
) -> None:
    """Draw a figure, or a movie over time, of whatever the file holds.

    Example: bubbletool plot pred.nc --reference flow.nc -o comparison.png
    """
    from bubbletool.api.plot import plot

    plot(source, output, reference=reference, **options)
    console.wrote(output)

"""`bubbletool predict`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.wording import counted


@with_options(OPTIONS["predict"])
def command(
    model: Annotated[Path, typer.Argument(help="A run folder or a rule file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="Fields for a run; a table for a rule.")],
    like: Annotated[Path | None, typer.Option()] = None,
    bubbles: Annotated[Path | None, typer.Option("--from")] = None,
    **options: Any,
) -> None:
    """Predict fields from a run, or the later foam from a rule.

    Example: bubbletool predict run/ --like flow.nc -o prediction.nc

    Example: bubbletool predict rule.json --from bubbles.csv --seen-until 6min -o forecast.csv
    """
    import pandas as pd

    from bubbletool.api.predict import predict

    result = predict(model, output, like=like, bubbles=bubbles, **options)
    if isinstance(result, pd.DataFrame):
        gone = int((result.filter(regex="^area_(mm|px)2$") == 0).to_numpy().sum())
        print(f"{len(result)} bubbles at {result['time_s'].iloc[0]:g} s, of which {gone} have vanished.")
    else:
        nodes, times = counted(result.sizes["node"], "node"), counted(result.sizes["time"], "time")
        print(f"{', '.join(map(str, result))} at {nodes} and {times}.")
    console.wrote(output)

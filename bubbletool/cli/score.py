"""`bubbletool score`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.cli import console, report_fields
from bubbletool.cli.options import with_options
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.options import TableOptions
from bubbletool.metrics.settings import ScoreSettings
from bubbletool.outputs import check_output, to_json, whole_file, write_json


def _print(scores: dict[str, Any], per_time: bool) -> None:
    if scores["kind"] == "fields":
        report_fields.print_scores(scores, per_time)
    elif scores["kind"] == "images":
        keys = ("ssim", "mae", "rmse", "max_error")
        console.table(
            "Brightness from 0 to 1",
            ["SSIM", "MAE", "RMSE", "max error"],
            [[scores[k]["image"] for k in keys]],
        )
    elif scores["kind"] == "labels":
        from bubbletool.cli import report_labels

        report_labels.print_scores(scores)
    else:
        from bubbletool.cli import report_bubbles

        report_bubbles.print_scores(scores)


@with_options(ScoreSettings, ReadOptions, TableOptions)
def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="PREDICTION... REFERENCE", help="Or runs, rules and saved scores, to gather in a table."
        ),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Save the scores as .json or .csv.")
    ] = None,
    per_time: Annotated[
        bool, typer.Option("--per-time", help="Fields: print each time's errors too.")
    ] = False,
    trained_on: Annotated[
        Path | None,
        typer.Option(help="Fields: score only where this has no data, beside interpolation of it."),
    ] = None,
    mask: Annotated[
        Path | None, typer.Option(help="Labels: count only bubbles in this image's bright part.")
    ] = None,
    **options: Any,
) -> None:
    """Compare fields, bubble tables, label images or pictures with their reference.

    Example: bubbletool score prediction.nc flow.nc --trained-on coarse.nc

    Example: bubbletool score runs/* -o table.csv
    """
    from bubbletool.api.score import gather_scores, is_result, score

    if output is not None:
        if output.suffix.lower() not in (".json", ".csv"):
            raise InputError(f"{output}: scores are saved as .json or .csv. Use one of these endings.")
        check_output(output, [*files, trained_on, mask])
    single = None
    if all(map(is_result, files)):
        table = gather_scores(files)
    elif len(files) < 2:
        raise InputError(f"{files[0]} needs a reference to be scored against. Give PREDICTION REFERENCE.")
    else:
        each = {
            str(path): score(path, files[-1], trained_on=trained_on, mask=mask, **options)
            for path in files[:-1]
        }
        table, single = gather_scores(each), each[str(files[0])] if len(files) == 2 else None
    content = single or table.to_dict("records")
    if as_json:
        print(to_json(content))
    elif single:
        _print(single, per_time)
    else:
        console.table("Mean absolute errors", list(table), table.itertuples(index=False))
    if output is None:
        return
    if output.suffix.lower() == ".json":
        write_json(content, output)
    else:
        # A spreadsheet would run a name that starts like a formula.
        table = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
        with whole_file(output) as draft:
            table.to_csv(draft, index=False)
    console.remark(f"Wrote {output}") if as_json else console.wrote(output)

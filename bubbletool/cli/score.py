"""`bubbletool score`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console, report_bubbles, report_fields
from bubbletool.cli.options import with_options
from bubbletool.errors import InputError
from bubbletool.outputs import to_json
from bubbletool.verdict import Verdict


def _print(scores: dict[str, Any], per_time: bool) -> None:
    verdict = Verdict.restored(scores.get("verdict"))
    if not verdict.sound:
        console.show_verdict(verdict)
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
        report_bubbles.print_label_scores(scores)
    else:
        report_bubbles.print_scores(scores)


@with_options(OPTIONS["score"])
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
    trained_on: Annotated[Path | None, typer.Option()] = None,
    mask: Annotated[Path | None, typer.Option()] = None,
    **options: Any,
) -> None:
    """Compare fields, bubble tables, label images or pictures with their reference.

    Example: bubbletool score prediction.nc flow.nc --trained-on coarse.nc

    Example: bubbletool score runs/* -o table.csv
    """
    from bubbletool.api.score import gather_scores, is_result, score

    given: dict[str, Any] = {"trained_on": trained_on, "mask": mask, **options}
    stored = all(map(is_result, files))
    if not stored and len(files) < 2:
        raise InputError(f"{files[0]} needs a reference to be scored against. Give PREDICTION REFERENCE.")
    if not stored and len(files) == 2:
        scores = score(files[0], files[1], output, **given)
        if as_json:
            print(to_json(scores))
        else:
            _print(scores, per_time)
    else:
        results, reference = (files, None) if stored else (files[:-1], files[-1])
        table = gather_scores(results, output, reference=reference, **given)
        if as_json:
            print(to_json(table.to_dict("records")))
        else:
            console.table("Mean absolute errors", list(table), table.itertuples(index=False))
    if output is not None and as_json:
        console.remark(f"Wrote {output}")
    elif output is not None:
        console.wrote(output)

"""bubbletool train-segmenter"""

from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.wording import counted

MEASURES = ("precision", "recall", "f1")


@with_options(OPTIONS["train_segmenter"])
def command(
    source: Annotated[
        list[str],
        typer.Argument(metavar="FRAMES", help="The photographs: images, a folder, a glob or a video."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The segmenter to write, as .npz.")],
    labels: Annotated[str, typer.Option(metavar="DIR")],
    **options: Any,
) -> None:
    """Teach the segmenter your own pictures, from one or a few that you have corrected or labelled.

    Example: bubbletool train-segmenter frames/ --labels corrected/ -o mine.npz
    """
    from bubbletool.api.train_segmenter import train_segmenter

    result = train_segmenter(source, output, labels=labels, **options)
    console.show_verdict(result.verdict)
    rows = [
        (
            f"{part.replace('_', ' ')}, {when}",
            scores["reference"],
            *(round(scores[name], 3) for name in MEASURES),
        )
        for part, both in result.scores.items()
        for when, scores in both.items()
    ]
    title = f"Trained on {counted(len(result.pictures), 'picture')}."
    console.table(title, ("pictures", "labelled", *MEASURES), rows)
    if "held_out" not in result.scores and result.verdict.sound:
        print("Other pictures will score lower. To see how much, label one more and give --holdout 1.")
    console.wrote(output)
    console.end_with(result.verdict)

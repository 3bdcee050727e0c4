from pathlib import Path
from typing import Annotated, Any

import typer

from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.phase.settings import PhaseSettings
from bubbletool.subsets import even_subset

SHOWN = 6  #: frames in the printed table
ADVICE = (
    "Check their outlines with --overlay, and correct them with --labels or teach train-segmenter. "
    "Pictures that are no series need --unrelated."
)


@with_options(ExtractSettings, PhaseSettings, ReadOptions)
def command(
    source: Annotated[
        list[str],
        typer.Argument(metavar="FRAMES", help="Images, a folder, a glob, a stack, a video, or fields."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bubbles table, as CSV.")],
    labels: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a 16-bit label image of each frame.")
    ] = None,
    overlay: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write each frame with its outlines.")
    ] = None,
    fields: Annotated[
        Path | None, typer.Option(help="Also write the outlines as a phase field, for infer: .nc.")
    ] = None,
    preset: Annotated[str | None, typer.Option(help="paper: the GPRL paper's recipe.")] = None,
    **options: Any,
) -> None:
    """Find, measure and track the bubbles in photographs, label images or a phase field.

    Example: bubbletool extract frames/ -o bubbles.csv --pixel-size 0.0125 --interval 30s --overlay check/
    """
    from bubbletool.api.extract import extract_all

    result = extract_all(
        source, output, labels=labels, overlay=overlay, fields=fields, preset=preset, **options
    )
    frames = result.frames.drop(columns=["file", *["verdict"] * result.verdict.sound], errors="ignore")
    shown = even_subset(len(frames), SHOWN)
    title = f"{len(result.bubbles)} bubbles in {len(frames)} frame{'s' * (len(frames) > 1)}"
    if len(frames) > 1 and not result.settings["unrelated"]:
        events = ", ".join(
            f"{count} {event}" for event, count in result.events["event"].value_counts().items()
        )
        tracks = result.bubbles["track"].nunique()
        title += f", on {tracks} track{'s' * (tracks > 1)}. Events: {events or 'none'}"
    console.table(f"{title}.", list(frames), frames.iloc[shown].itertuples(index=False))
    advice = f" {ADVICE}" if "file" in result.frames and not result.verdict.sound else ""
    print(f"Verdict: {result.verdict}{advice}")
    console.wrote(*result.written)

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.subsets import even_subset
from bubbletool.wording import counted

if TYPE_CHECKING:
    from bubbletool.api.extract import Extraction

SHOWN = 6  #: frames in the printed table
OF_A_FOAM = ["mean_sides", "sides_second_moment"]  #: columns that say nothing of dispersed bubbles


def _title(result: "Extraction") -> str:
    frames = len(result.frames)
    title = f"{counted(result.bubble_count, 'bubble')} in {counted(frames, 'frame')}"
    if frames == 1 or result.settings["unrelated"]:
        left_out = len(result.bubbles) - result.bubble_count
        return f"{title}, and {left_out} cut or doubted." if left_out else f"{title}."
    tracks = result.bubbles["track"].nunique()
    title += f" ({counted(len(result.bubbles), 'row')} on {counted(tracks, 'track')})."
    counts = result.events["event"].value_counts()
    if not result.is_foam:
        counts = counts.drop("swap", errors="ignore")
    events = ", ".join(f"{count} {event}" for event, count in counts.items())
    return f"{title} Events: {events or 'none'}."


def _report(result: "Extraction") -> None:
    console.show_verdict(result.verdict)
    hidden = ["file"]
    if result.verdict.sound:
        hidden.append("verdict")
    if not result.is_foam:
        hidden += OF_A_FOAM
    frames = result.frames.drop(columns=hidden, errors="ignore")
    shown = frames.iloc[even_subset(len(frames), SHOWN)]
    console.table(_title(result), list(frames), shown.itertuples(index=False))


@with_options(OPTIONS["extract"])
def command(
    source: Annotated[
        list[str],
        typer.Argument(metavar="FRAMES", help="Images, a folder, a glob, a stack, a video, or fields."),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The bubbles table, as CSV.")],
    overlay: Annotated[Path | None, typer.Option()] = None,
    labels: Annotated[Path | None, typer.Option(metavar="DIR")] = None,
    fields: Annotated[Path | None, typer.Option()] = None,
    **options: Any,
) -> None:
    """Find, measure and track the bubbles in photographs, label images or a phase field.

    Example: bubbletool extract frames/ -o bubbles.csv --pixel-size 0.0125 --interval 30s --overlay review.mp4
    """
    from bubbletool.api.extract import extract_all

    result = extract_all(source, output, labels=labels, overlay=overlay, fields=fields, **options)
    if "part" in options:
        done = counted(len(result.frames), "frame")
        print(f"Part {options['part']} is done: {done}. The same command without --part links all parts.")
    else:
        _report(result)
    console.wrote(*result.written)
    console.end_with(result.verdict)

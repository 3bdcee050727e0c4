"""`bubbletool simulate raft`"""

from pathlib import Path
from typing import Annotated, Any

import typer

import bubbletool
from bubbletool.api.options import OPTIONS
from bubbletool.cli import console
from bubbletool.cli.options import with_options
from bubbletool.settings import resolve, split
from bubbletool.simulate.raft.settings import RaftSettings


@with_options(OPTIONS["simulate_raft"])
def command(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write.")], **options: Any
) -> None:
    """A bubble raft that coarsens from wet to dry: backlit frames and their true table.

    Example: bubbletool simulate raft -o raft --shape circular --bubbles 150
    """
    table = bubbletool.simulate_raft(output, **options)
    settings = resolve(RaftSettings, split(options, RaftSettings)[0])
    ends = table[table["frame"].isin([0, table["frame"].max()])].groupby("frame")
    console.table(
        f"Raft, {settings.shape}: a frame every {settings.interval:g} s, {settings.pixel_size:g} mm a pixel",
        ["frame", "time (s)", "bubbles", "mean area (mm²)", "border radius (mm)"],
        (
            [
                frame,
                rows["time_s"].iloc[0],
                len(rows),
                rows["area_mm2"].mean(),
                rows["border_radius_mm"].mean(),
            ]
            for frame, rows in ends
        ),
    )
    console.wrote(
        output / "frames" if settings.images else None,
        output / "labels" if settings.labels else None,
        output / "truth.csv",
    )

"""The options of `extract`."""

import dataclasses
from pathlib import Path
from typing import Any

from bubbletool.foam.segment.settings import SegmentSettings
from bubbletool.settings import option

_FRAMES = "Frames"


@dataclasses.dataclass(frozen=True)
class ExtractSettings(SegmentSettings):
    pixel_size: float | None = option(
        None,
        "Millimetres a pixel. By default an ImageJ or OME calibration, or else pixels.",
        low=1e-9,
        high=1e6,
    )
    interval: float | None = option(
        None, "Time between frames, such as 30s.", above=0, high=1e9, duration=True
    )
    times: str | None = option(
        None, "Uneven times: names, camera, a list such as 0,30s,2min, or a file with one a line."
    )
    mask: Path | None = option(None, "An image that is white in the region to use.", panel=_FRAMES)
    crop: str | None = option(None, "The part to use, in pixels: LEFT,TOP,WIDTH,HEIGHT.", panel=_FRAMES)
    frames: str | None = option(None, "START:STOP:STEP, counted from 0, STOP left out.", panel=_FRAMES)
    channel: int | None = option(
        None, "The channel or colour to use, from 1.", low=1, high=1e6, panel=_FRAMES
    )
    z_slice: int | None = option(None, "The slice of a stack to use, from 1.", low=1, high=1e6, panel=_FRAMES)
    slices_as_frames: bool = option(False, "A stack's slices are really times.", panel=_FRAMES)
    unrelated: bool = option(False, "The pictures are no series: treat each alone.", panel=_FRAMES)
    photographs: str | None = option(
        None, "For another tool's label images: their photographs, for the overlays.", panel=_FRAMES
    )
    memory: int = option(
        2, "Frames for which a bubble may go unseen and keep its track.", low=0, high=1000, panel=_FRAMES
    )
    figure: bool = option(True, "Draw the summary figure.")
    threads: int | None = option(
        None, "CPU threads; by default the job's allowance.", low=1, high=4096, panel="Hardware"
    )


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"method": "threshold", "polarity": "bright", "enlarge": 3, "median": 5, "threshold": 127}
}

"""The options of `extract`."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from bubbletool.errors import InputError
from bubbletool.foam.segment.settings import SegmentSettings
from bubbletool.settings import option, resolve

_FRAMES, _TRACKING, _STACKS, _OUTPUTS = "Frames", "Tracking", "Stacks and label images", "Further outputs"


@dataclasses.dataclass(frozen=True)
class FilmSettings:
    """What was filmed, and how. `--help` shows these first."""

    pixel_size: float | None = option(
        None, "Millimetres a pixel; by default an ImageJ or OME calibration.", low=1e-9, high=1e6
    )
    interval: float | None = option(
        None, "Time between frames, such as 30s.", above=0, high=1e9, duration=True
    )
    times: str | None = option(None, "Uneven times: names, camera, 0,30s,2min or a file.")
    frames: str | None = option(None, "START:STOP:STEP, counted from 0, STOP left out.", panel=_FRAMES)
    crop: str | None = option(None, "The part to use, in pixels: LEFT,TOP,WIDTH,HEIGHT.", panel=_FRAMES)
    mask: Path | None = option(None, "An image that is white in the region to use.", panel=_FRAMES)
    rotate: float | None = option(
        None, "Degrees anticlockwise that level a tilted picture.", low=-360, high=360, panel=_FRAMES
    )
    unrelated: bool = option(False, "The pictures are no series: treat each alone.", panel=_FRAMES)
    direction: Literal["left", "right", "up", "down"] | None = option(
        None, "Which way the bubbles go: left, right, up or down.", panel=_TRACKING
    )
    max_step: float | None = option(
        None, "The most pixels that a bubble moves between frames.", above=0, panel=_TRACKING
    )
    memory: int | None = option(
        None,
        "Frames for which a bubble may go unseen and keep its track; by default 2 in a foam, and else 15.",
        low=0,
        high=1000,
        panel=_TRACKING,
    )


@dataclasses.dataclass(frozen=True)
class ExtractSettings(SegmentSettings, FilmSettings):
    track: tuple[int, ...] = option(
        (),
        "With --fields: keep only this track, in a view round it. Repeat it for more.",
        low=1,
        panel=_OUTPUTS,
    )
    figure: bool = option(True, "Draw the summary figure.", panel=_OUTPUTS)
    channel: int | None = option(
        None, "The channel or colour to use, from 1.", low=1, high=1e6, panel=_STACKS
    )
    z_slice: int | None = option(None, "The slice of a stack to use, from 1.", low=1, high=1e6, panel=_STACKS)
    slices_as_frames: bool = option(False, "A stack's slices are really times.", panel=_STACKS)
    photographs: str | None = option(
        None, "For another tool's label images: their photographs, for the overlays.", panel=_STACKS
    )
    threads: int | None = option(
        None, "CPU threads; by default the job's allowance.", low=1, high=4096, panel="Hardware"
    )
    part: str | None = option(
        None,
        "K/N: do only the Kth of N parts of the frames. The same command without it links them all.",
        panel="Hardware",
    )


@dataclasses.dataclass(frozen=True)
class PresetChoice:
    preset: str | None = option(None, "paper: the GPRL paper's recipe.", panel="With --method threshold")


PRESETS: dict[str, dict[str, Any]] = {
    "paper": {"method": "threshold", "polarity": "bright", "enlarge": 3, "median": 5, "threshold": 127}
}


def _as_text(value: Any) -> Any:
    """Python callers may give a crop or times as numbers, and files as paths."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value))
    return value


def picture_settings(options: Mapping[str, Any], preset: str | None) -> ExtractSettings:
    given = {name: value for name, value in options.items() if value is not None}
    given |= {name: _as_text(given[name]) for name in ("crop", "times", "photographs") if name in given}
    settings = resolve(ExtractSettings, given, preset, PRESETS)
    if settings.median % 2 == 0:
        raise InputError(f"--median is {settings.median}. It must be odd.")
    if settings.method != "threshold" and given.keys() & {"enlarge", "median", "threshold"}:
        raise InputError(
            "--enlarge, --median and --threshold are for --method threshold. Add that, or drop them."
        )
    return settings

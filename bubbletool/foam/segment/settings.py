"""The options for finding the bubbles of a picture, and for teaching the segmenter."""

import dataclasses
from pathlib import Path
from typing import Literal

from bubbletool.settings import option

Method = Literal["auto", "network", "cells", "threshold", "labels"]
Polarity = Literal["auto", "bright", "dark"]

SURE = 0.65  #: the least confidence of a bubble, unless the user or the picture says otherwise
_FINDING, _RECIPE = "Finding bubbles", "With --method threshold"


@dataclasses.dataclass(frozen=True)
class SegmentSettings:
    model: Path | None = option(None, "A segmenter that train-segmenter wrote.", panel=_FINDING)
    despite_verdict: bool = option(False, "Use a --model that has failed its verdict.", panel=_FINDING)
    method: Method = option(
        "auto",
        "network: the segmenter. cells: a faster threshold for clean foams, which auto takes where the two "
        "agree. threshold: the paper's recipe. labels: the input is label images.",
        panel=_FINDING,
    )
    min_confidence: float | None = option(
        None,
        f"Leave out bubbles that are less sure; by default {SURE}, or less in a crowd of doubtful ones.",
        low=0.3,
        high=1,
        panel=_FINDING,
    )
    min_sharpness: float = option(
        0.0,
        "Leave out blurred bubbles; 0.2 keeps edges up to about 5 pixels wide.",
        low=0,
        high=1,
        panel=_FINDING,
    )
    min_area: float = option(8.0, "The smallest bubble, in square pixels.", low=1, panel=_FINDING)
    max_area: float | None = option(None, "The largest bubble, in square pixels.", low=1, panel=_FINDING)
    polarity: Polarity = option(
        "auto", "Which tone is the gas, in a mask or for --method threshold or cells.", panel=_FINDING
    )
    enlarge: int = option(1, "Enlarge frames by this factor.", low=1, high=4, panel=_RECIPE)
    median: int = option(
        1, "Width of the median blur, an odd number of pixels.", low=1, high=99, panel=_RECIPE
    )
    threshold: int = option(
        127, "The grey level between film and gas, of 255.", low=0, high=255, panel=_RECIPE
    )
    device: str = option("auto", "Where the segmenter runs: auto, cpu, gpu or gpu:N.", panel="Hardware")


@dataclasses.dataclass(frozen=True)
class TeachingSettings:
    mask: Path | None = option(
        None, "An image that is white in the labelled part, or a folder with one for each picture."
    )
    model: Path | None = option(None, "Go on from this segmenter, not from the one that is built in.")
    despite_verdict: bool = option(False, "Use a --model that has failed its verdict.")
    steps: int = option(450, "Training steps. More pictures can use more.", low=1, high=1_000_000)
    holdout: int = option(0, "Keep this many of the last pictures out of training, as a test.", low=0)
    seed: int = option(0, "Seed of the random crops.", low=0, high=2**32 - 1)

"""What a film adds to `extract`: the background, and the cost of its overlays."""

import tempfile
import time
from pathlib import Path
from unittest import mock

import cv2
import numpy as np

import bubbletool
from benchmarks.harness import report, shared
from bubbletool.foam.extraction import background

#: In `electrolysis.mp4` the lettering lies within these pixels of the top left corner, and is this small.
TEXT_RIGHT, TEXT_BOTTOM, LETTER = 250, 60, 20


def extracted(source, with_background=True, **options):
    """The bubbles table, and the CPU seconds that it took."""
    fewest = background.FEWEST_FRAMES if with_background else np.inf
    with mock.patch.object(background, "FEWEST_FRAMES", fewest):
        start = time.process_time()
        table = bubbletool.extract_all(source, threads=1, **options).bubbles
    return table, time.process_time() - start


def lettering():
    counts = []
    for with_background in (True, False):
        table, _ = extracted(shared("films/real/electrolysis.mp4"), with_background, frames="::9")
        in_text = (table["x_px"] < TEXT_RIGHT) & (table["y_px"] < TEXT_BOTTOM)
        counts.append((in_text & (table["diameter_px"] < LETTER)).sum() / 10)
    report("electrolysis: letters outlined in a frame", counts[0], baseline=max(counts[1], 0.1))


def one_bubble_in_a_wide_view(folder):
    for path in sorted(shared("films/tilted/frames").iterdir())[6:]:
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        empty = np.pad(grey[:, :40], ((0, 0), (920, 0)), "symmetric")  # the bubble never comes here
        wide = np.hstack([empty, grey[:, 40:]])
        cv2.imwrite(str(folder / f"{path.stem}.png"), wide)
    (table, seconds), (plain, plain_seconds) = extracted(folder), extracted(folder, with_background=False)
    report("one bubble in a wide view: CPU seconds", seconds, baseline=plain_seconds)
    areas = [each[~each["border"]].groupby("frame")["area_px2"].max() for each in (table, plain)]
    report("  the median change in its area", (areas[0] / areas[1] - 1).abs().median())


def overlays(folder):
    """From label images, so that the network's time does not hide theirs."""
    extracted(shared("films/column/frames"), frames="0:20", labels=folder / "labels")
    plain = extracted(folder / "labels")[1]
    for name in ("pictures", "review.mp4"):
        seconds = extracted(folder / "labels", overlay=folder / name)[1]
        report(f"column: CPU milliseconds a frame for --overlay {name}", 1000 * (seconds - plain) / 20)


if __name__ == "__main__":
    lettering()
    for benchmark in (one_bubble_in_a_wide_view, overlays):
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(Path(scratch))

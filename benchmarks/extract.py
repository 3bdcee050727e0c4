"""`extract` against its targets. `python -m benchmarks.extract [accuracy] [robustness] [speed] [scaling]`"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import bubbletool
from benchmarks.extract_baselines import watershed_labels
from benchmarks.harness import command, python, report, shared
from bubbletool.foam.media.frames import find_frames
from bubbletool.foam.media.images import read_image, write_image
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.metrics.labels import score_labels

RAFT = {"pixel_size": 0.0125, "interval": 30}
TIMED_FRAMES = 100


def _changed(source, folder, change):
    """A folder of the pictures in `source`, each put through `change`."""
    folder.mkdir(parents=True)
    for frame in find_frames(source):
        write_image(change(read_image(frame.path)), folder / f"{frame.name}.png")
    return folder


def _f1(images, masks, scratch, mask=None, **options):
    try:
        bubbletool.extract(images, labels=scratch / "labels", mask=mask, interval=1, **options)
    except bubbletool.InputError as error:
        if "no bubbles" not in str(error):
            raise
        return 0.0
    return score_labels(scratch / "labels", masks, mask)["f1"]


def accuracy(scratch):
    truth = bubbletool.read_bubbles(shared("rafts/elongated_truth.csv"))
    for preset in ("paper", None):
        table = bubbletool.extract(shared("rafts/elongated"), preset=preset, **RAFT)
        scores = score_bubbles(bubbletool.read_bubbles(table), truth)
        errors, agreement = scores["median_relative_error"], scores["agreement"]
        for name, figure, target in (
            ("F1", scores["detection"]["f1"], {"at_least": 0.995}),
            ("median error of perimeter", errors["perimeter"], {"at_most": 0.015}),
            ("median error of area", errors["area"], {"at_most": 0.015}),
            ("share with exact sides", agreement["sides"], {"at_least": 0.95}),
            ("share of links that are wrong", 1 - agreement["links"], {"at_most": 0.001}),
        ):
            report(f"raft, {preset or 'default'}: {name}", figure, **({} if preset else target))
    for name, mask, target in (
        ("goyeau", None, 0.87),
        ("spacefoam", shared("foam-photos/spacefoam/aoi.png"), 0.8),
    ):
        images, masks = (shared(f"foam-photos/{name}/{part}") for part in ("images", "masks"))
        report(f"{name}, paper: F1", _f1(images, masks, scratch, mask, preset="paper"))
        basins = _changed(images, scratch / name, lambda grey: watershed_labels(grey).astype(np.uint16))
        report(f"{name}, flat field, Sauvola and watershed: F1", score_labels(basins, masks, mask)["f1"])
        report(f"{name}, default: F1", _f1(images, masks, scratch, mask), at_least=target)


def robustness(scratch):
    """The same defaults on altered copies: (change of the photograph, change of its mask)."""
    random = np.random.default_rng(0)

    def zoom(factor, how):
        return lambda grey: cv2.resize(grey, None, fx=factor, fy=factor, interpolation=how)

    changes = {
        "turned and inverted": (lambda grey: 255 - np.rot90(grey), np.rot90),
        "at 0.6 of the size": (zoom(0.6, cv2.INTER_AREA), zoom(0.6, cv2.INTER_NEAREST_EXACT)),
        "with noise of 12 grey levels": (
            lambda grey: np.uint8(random.normal(grey, 12).clip(0, 255)),
            np.copy,
        ),
        "lit from one side": (lambda grey: np.uint8(grey * np.linspace(0.35, 1, grey.shape[1])), np.copy),
    }
    for name, (of_image, of_mask) in changes.items():
        images = _changed(shared("foam-photos/goyeau/images"), scratch / name / "images", of_image)
        masks = _changed(shared("foam-photos/goyeau/masks"), scratch / name / "masks", of_mask)
        report(f"goyeau, {name}: F1", _f1(images, masks, scratch))


def _raft_copy(folder, count):
    """`count` frames: the raft's, forwards and then backwards."""
    frames = find_frames(shared("rafts/elongated"))
    there_and_back = frames + frames[::-1]
    folder.mkdir()
    for number in range(count):
        shutil.copy(there_and_back[number % len(there_and_back)].path, folder / f"frame_{number}.jpg")
    return folder


def _extract(source, scratch, *options):
    return command("extract", source, "-o", scratch / "bubbles.csv", "--interval", 30, *options)


def _api(source):
    return python("-c", f"import bubbletool; bubbletool.extract({str(source)!r}, interval=30)")


def speed(scratch):
    frames = _raft_copy(scratch / "frames", TIMED_FRAMES)
    _api(frames / "frame_0.jpg")  # warms the file cache
    default, paper, api = (
        _extract(frames, scratch),
        _extract(frames, scratch, "--preset", "paper"),
        _api(frames),
    )
    usual, bare = (
        python("-m", "benchmarks.extract_baselines", name, frames) for name in ("scikit-image", "recipe")
    )
    report(
        "raft, command: seconds, beside scikit-image and trackpy",
        default.seconds,
        baseline=usual.seconds,
        at_most=0.2,
    )
    report(
        "raft, API: seconds, beside scikit-image and trackpy",
        api.seconds,
        baseline=usual.seconds,
        at_most=0.2,
    )
    report(
        "raft, command: CPU seconds, beside --preset paper",
        default.cpu_seconds,
        baseline=paper.cpu_seconds,
        at_most=4,
    )
    report(
        "raft, API: CPU seconds, beside the paper's steps alone",
        api.cpu_seconds,
        baseline=bare.cpu_seconds,
        at_most=4,
    )


def scaling(scratch):
    """Ten times the frames, and ten times the pixels and bubbles in a frame."""
    few, many = (
        _raft_copy(scratch / str(count), count) for count in (TIMED_FRAMES // 3, TIMED_FRAMES // 3 * 10)
    )
    small = _raft_copy(scratch / "small", 5)
    large = _changed(small, scratch / "large", lambda grey: np.tile(grey, (5, 2)))
    for name, sources in (("frames", (few, many)), ("pixels", (small, large))):
        for way, run in (("command", lambda source: _extract(source, scratch)), ("API", _api)):
            once, tenfold = map(run, sources)
            report(
                f"ten times the {name}, {way}: seconds", tenfold.seconds, baseline=once.seconds, at_most=10
            )
            report(
                f"ten times the {name}, {way}: peak MB", tenfold.peak_mb, baseline=once.peak_mb, at_most=10
            )


if __name__ == "__main__":
    # A child's peak memory is never below its parent's, so the parts that work in this process come last.
    for part in (speed, scaling, accuracy, robustness):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))

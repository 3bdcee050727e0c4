"""`extract` against its targets. `python -m benchmarks.extract [PART...]`"""

import shutil
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

import bubbletool
from benchmarks.extract_baselines import watershed_labels
from benchmarks.harness import best_seconds, command, python, report, shared
from bubbletool.foam.extract_settings import PRESETS, ExtractSettings
from bubbletool.foam.media.frames import find_frames, paired
from bubbletool.foam.media.images import read_image, write_image
from bubbletool.foam.segment.methods import make_plan, segment
from bubbletool.foam.table.doubts import UNEXPLAINED
from bubbletool.metrics.bubbles import score_bubbles
from bubbletool.metrics.labels import match_labels, pooled_scores
from bubbletool.settings import resolve

RAFT = {"pixel_size": 0.0125, "interval": 30}
TIMED_FRAMES = 100
#: The F1 to reach on each set.
PHOTOGRAPHS = {
    "ring-raft": 0.98,
    "epithelium": 0.94,
    "monolayer": 0.92,
    "taylor": 0.95,
    "emulsion": 0.8,
    "bubbly-pipe": 0.78,
    "zero-gravity": 0.5,
    "goyeau": 0.922,
    "spacefoam": 0.88,
    "microbubbles": 0.85,
    "electrode": 0.72,
    "fluorescent": 0.8,
    "spray": 0.6,
    "textured-wall": 0.8,
    "condensation": 0.5,
}


def _changed(source, folder, change):
    """A folder of the pictures in `source`, each put through `change`."""
    folder.mkdir(parents=True)
    for frame in find_frames(source):
        write_image(change(read_image(frame.path)), folder / f"{frame.name}.png")
    return folder


def labelled_pictures(name):
    """(photograph, true labels, region) of each labelled picture of a set."""
    if name in ("goyeau", "spacefoam"):
        folder, drawn = shared(f"foam-photos/{name}"), "masks"
    else:
        folder, drawn = shared(f"labelled-photos/{name}"), "labels"
    photographs = find_frames(folder / "images", series=False)
    truths = paired(photographs, find_frames(folder / drawn, series=False))
    for photograph, truth in zip(photographs, truths, strict=True):
        labels = read_image(truth.path)
        if drawn == "masks":
            gas = labels < 128 if name == "goyeau" else labels > 127
            labels = cv2.connectedComponents(np.uint8(gas), connectivity=4)[1]
        regions = [*folder.glob(f"region/{photograph.name}.*"), *folder.glob("aoi.png")]
        yield read_image(photograph.path), labels.astype(int), read_image(regions[0]) > 0 if regions else None


def _found(grey, preset=None, **options):
    settings = resolve(ExtractSettings, options, preset, PRESETS)
    return segment(grey, None, make_plan([grey], None, settings), settings)


def _labels(grey, preset=None, **options):
    return _found(grey, preset, **options).labels


def _counted(labels, region):
    """The labels of at least 10 pixels that lie mostly in the region."""
    areas = np.bincount(labels.ravel())
    inside = areas if region is None else np.bincount(labels[region], minlength=len(areas))
    return labels * ((areas >= 10) & (2 * inside > areas))[labels]


def photograph_scores(pictures, find):
    """F1, and the Sauter diameter over the true one."""
    pairs = [(_counted(find(grey), region), _counted(true, region)) for grey, true, region in pictures]
    areas = [
        np.concatenate([np.bincount(one.ravel())[1:] for one in side]) for side in zip(*pairs, strict=True)
    ]
    ours, true = ((area**1.5).sum() / max(area.sum(), 1) for area in areas)
    return pooled_scores([match_labels(*pair) for pair in pairs])["f1"], ours / true


def photographs(scratch):
    for name, target in PHOTOGRAPHS.items():
        pictures = list(labelled_pictures(name))
        report(f"{name}, paper: F1", photograph_scores(pictures, lambda grey: _labels(grey, "paper"))[0])
        basins = [
            photograph_scores(pictures, lambda grey, way=way: watershed_labels(way(grey)))[0]
            for way in (np.copy, np.invert)
        ]
        report(f"{name}, watershed in its better polarity: F1", max(basins))
        f1, sauter = photograph_scores(pictures, _labels)
        report(f"{name}, default: F1", f1, at_least=target)
        report(f"{name}, default: Sauter diameter over the true one", sauter, at_least=0.97, at_most=1.03)


def verdicts(scratch):
    """How often the verdict on one picture is right."""
    bad, good = [], []
    for name in PHOTOGRAPHS:
        for picture in labelled_pictures(name):
            found = _found(picture[0])
            f1 = photograph_scores([picture], lambda grey, found=found: found.labels)[0]
            doubted = found.unexplained > UNEXPLAINED or not len(found.outlines)
            if f1 < 0.3:
                bad.append(doubted)
            elif f1 > 0.8:
                good.append(doubted)
    if bad:
        report(f"of {len(bad)} pictures with F1 under 0.3: share doubted", np.mean(bad), at_least=0.75)
    report(f"of {len(good)} pictures with F1 above 0.8: share doubted", np.mean(good), at_most=0.1)


def teaching(scratch):
    folder, model = shared("labelled-photos/bubbly-pipe"), scratch / "mine.npz"
    first = find_frames(folder / "labels", series=False)[0].path
    cost = command("train-segmenter", folder / "images" / f"{first.stem}.*", "--labels", first, "-o", model)
    rest = list(labelled_pictures("bubbly-pipe"))[1:]
    before, after = (
        photograph_scores(rest, lambda grey, own=own: _labels(grey, model=own))[0] for own in (None, model)
    )
    report("bubbly-pipe, taught one picture: 1 - F1 on the rest", 1 - after, baseline=1 - before, at_most=0.5)
    report("bubbly-pipe, taught one picture: seconds", cost.seconds, at_most=60)


def single(scratch):
    for name in ("bubbly-pipe", "monolayer", "emulsion", "spacefoam"):
        path = find_frames(
            shared(f"{'foam' if name == 'spacefoam' else 'labelled'}-photos/{name}/images"), series=False
        )[-1].path
        seconds = best_seconds(lambda path=path: bubbletool.extract(path))
        report(f"{name}, API: seconds a megapixel", seconds / read_image(path).size * 1e6, at_most=0.3)
    write_image(np.tile(read_image(path), (4, 4))[:8000, :8000], scratch / "large.png")
    cost = _extract(scratch / "large.png", scratch)
    report("64 megapixels, command: seconds", cost.seconds)
    report("64 megapixels, command: peak MB", cost.peak_mb, at_most=2000)


def raft(scratch):
    truth = bubbletool.read_bubbles(shared("rafts/elongated_truth.csv"))
    for way, options in (("paper", {"preset": "paper"}), ("network", {"method": "network"}), ("default", {})):
        table = bubbletool.extract(shared("rafts/elongated"), **options, **RAFT)
        scores = score_bubbles(bubbletool.read_bubbles(table), truth)
        errors, agreement = scores["median_relative_error"], scores["agreement"]
        for name, figure, target in (
            ("F1", scores["detection"]["f1"], {"at_least": 0.995}),
            ("median error of perimeter", errors["perimeter"], {"at_most": 0.015}),
            ("median error of area", errors["area"], {"at_most": 0.015}),
            ("share with exact sides", agreement["sides"], {"at_least": 0.95}),
            ("share of links that are wrong", 1 - agreement["links"], {"at_most": 0.001}),
        ):
            report(f"raft, {way}: {name}", figure, **({} if options else target))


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
        altered = [
            (of_image(grey).copy(), of_mask(true.astype(np.uint16)).astype(int), None)
            for grey, true, _ in labelled_pictures("goyeau")
        ]
        report(f"goyeau, {name}: F1", photograph_scores(altered, _labels)[0])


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
    report("raft, command: seconds", default.seconds, at_most=8)
    report("raft, --method network: seconds", _extract(frames, scratch, "--method", "network").seconds)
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
    for part in (speed, single, scaling, raft, photographs, verdicts, robustness, teaching):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))

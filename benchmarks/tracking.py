"""The tracker on the shared films and on simulated ones, beside trackpy on the same detections.

    python -m benchmarks.tracking [FOLDER]

FOLDER keeps the films' tables, so that a second run need not find their bubbles again.
"""

import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import trackpy

import bubbletool
from benchmarks.drawn_tracks import HEIGHT, WIDTH, bubbly_flow, idf1, true_ids
from benchmarks.harness import report, shared
from bubbletool.foam.table.columns import without_units
from bubbletool.foam.table.events import find_events
from bubbletool.foam.table.motion import still_rows
from bubbletool.foam.table.scene import bubble_count, is_foam
from bubbletool.foam.tracking.linking import follow

#: Each film's millimetres a pixel, and for a train its true step in pixels.
PIXEL_SIZES = {"column": 0.05, "wall-top": 0.01, "wall-side": 0.01, "potts": 0.02, "needle": None}
PIXEL_SIZES |= dict.fromkeys(("train", "train-aliased", "slugs"), 0.002)
STEPS = {"train": (40, 0), "train-aliased": (60, 0), "slugs": (21.6, 0), "needle": (0, -70)}
FLOWS = {
    "slow": {"speed": 2},
    "fast": {"speed": 25},
    "two diameters a frame": {"speed": 45, "in_view": 30},
    "sparse": {"in_view": 8},
    "dense": {"in_view": 130},
    "zigzag": {"zigzag": 20},
    "pipe": {"pipe": True, "speed": 15},
    "shaken camera": {"shake": 3},
    "noisy outlines": {"noise": 0.5},
}
#: trackpy's twelve settings: its search range in median radii, and its memory.
RANGES, MEMORIES = (0.5, 1.0, 2.0, 4.0), (2, 5, 15)


def detections(name: str, folder: Path) -> pd.DataFrame:
    """Those of a shared film, in pixels and without their tracks."""
    path, pixel_size = folder / f"{name}.csv", PIXEL_SIZES[name]
    if not path.exists():
        bubbletool.extract(shared(f"films/{name}/frames"), path, pixel_size=pixel_size, figure=False)
    rows = without_units(pd.read_csv(path)).filter(["frame", "x", "y", "area", "border", "hidden"])
    rows[["x", "y"]] /= pixel_size or 1
    rows["area"] /= (pixel_size or 1) ** 2
    return rows.sort_values(["frame", "x"], ignore_index=True)


def tracked(found: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The rows with their `track` and `still`, and the count of each event but swaps."""
    tracks = follow(found)
    rows = found.assign(track=tracks.track)
    rows["still"] = False if is_foam(rows) else still_rows(rows)
    return rows, find_events(rows, [], tracks)["event"].value_counts()


def best_of_trackpy(found: pd.DataFrame, ids: pd.Series, true_rows: int) -> float:
    """Its IDF1 on the rows that have `ids`. It is told the median step, to start its predictor from."""
    whole = found.loc[ids.index]
    first_step = whole.groupby(ids)[["y", "x"]].diff().median().to_numpy()
    radius, scores = np.sqrt(whole["area"].median() / np.pi), [0.0]
    trackpy.quiet()
    warnings.filterwarnings("ignore", "Could not generate velocity field")
    for reach, memory in itertools.product(RANGES, MEMORIES):
        predictor = trackpy.predict.NearestVelocityPredict([[0, 0]], [first_step], pos_columns=["y", "x"])
        try:
            linked = predictor.link_df(
                found,
                reach * radius,
                memory=memory,
                pos_columns=["y", "x"],
                adaptive_stop=1,
                adaptive_step=0.7,
            )
        except trackpy.SubnetOversizeException:
            continue
        scores.append(idf1(linked["particle"][ids.index], ids, true_rows))
    return max(scores)


def compare(name: str, rows: pd.DataFrame, truth: pd.DataFrame, target: float | None = None) -> None:
    """IDF1 leaves out cut bubbles and still ones. trackpy is given the film without the still ones."""
    moving = rows[~rows["still"]]
    whole = moving[~moving["border"]]
    ids = true_ids(whole, truth)
    ours = idf1(whole["track"], ids, len(truth))
    theirs = best_of_trackpy(moving, ids, len(truth))
    perfect = 2 * ids.count() / (len(whole) + len(truth))
    report(f"{name}: IDF1 (trackpy {theirs:.3f}, perfect links {perfect:.3f})", ours, at_least=target)
    error = bubble_count(rows) / truth["id"].nunique() - 1
    report(f"{name}: error of the count of {truth['id'].nunique()}", abs(error), at_most=0.08)


def films(folder: Path) -> None:
    truth = pd.read_csv(shared("films/column/truth.csv")).query("not cut")
    truth[["x", "y", "dproj"]] /= PIXEL_SIZES["column"]
    rows, events = tracked(detections("column", folder))
    compare("column", rows, truth.assign(radius=truth["dproj"] / 2), 0.93)
    report("column: false events, lost tracks included", events.sum(), at_most=4)
    report("column: still bubbles, of 8", rows["track"][rows["still"]].nunique())

    for name in STEPS:
        step = np.array(STEPS[name])
        whole = tracked(detections(name, folder))[0].query("not border")
        steps = whole.groupby("track")[["x", "y"]].diff().dropna()
        right = (np.hypot(*(steps - step).to_numpy().T) < 10).sum()
        # A true link that was not made counts as a wrong one.
        later = whole[["x", "y"]] + step
        inside = ((later > whole[["x", "y"]].min() - 1) & (later < whole[["x", "y"]].max() + 1)).all(axis=1)
        due = (inside & (whole["frame"] < whole["frame"].max())).sum()
        report(f"{name}: share of the links that are right", right / max(len(steps), due), at_least=0.98)
    for name, true in (("wall-top", 86), ("wall-side", 16)):
        report(f"{name}: departures, of {true}", tracked(detections(name, folder))[1].get("depart", 0))
    report("potts: false ruptures", tracked(detections("potts", folder))[1].get("rupture", 0), at_most=0)


def simulated() -> None:
    for seed, (name, flow) in enumerate(FLOWS.items()):
        found, truth = bubbly_flow(stuck=5, seed=seed, **flow)
        rows, events = tracked(found)
        compare(name, rows, truth, 0.93)
        report(f"{name}: false events, lost tracks aside", events.drop("lost", errors="ignore").sum())


def rafts() -> None:
    for name, stride in itertools.product(("circular", "elongated"), (1, 10)):
        truth = without_units(pd.read_csv(shared(f"rafts/{name}_truth.csv")))
        truth = truth[truth["frame"] % stride == 0].sort_values(["frame", "x"], ignore_index=True)
        track = pd.Series(follow(truth.drop(columns="track")).track)
        report(f"{name} raft, one frame in {stride}: IDF1", idf1(track, truth["track"], len(truth)))


def million_rows() -> None:
    flow = bubbly_flow()[0]
    raft = without_units(pd.read_csv(shared("rafts/circular_truth.csv"))).drop(columns=["track", "time"])
    for name, one, across in (("bubbly flow", flow, 4), ("bubbly flow", flow, 1), ("foam", raft, 2)):
        size = (WIDTH, HEIGHT) if one is flow else np.ptp(one[["x", "y"]].to_numpy(), axis=0) + 1
        places = itertools.product(range(across), repeat=2)
        tiled = pd.concat(one.assign(x=one["x"] + i * size[0], y=one["y"] + j * size[1]) for i, j in places)
        length = one["frame"].max() + 1
        laps = [tiled.assign(frame=tiled["frame"] + lap * length) for lap in range(10**6 // len(tiled) + 1)]
        table = pd.concat(laps).sort_values("frame", kind="stable", ignore_index=True)[: 10**6]
        start = time.process_time()
        follow(table)
        seconds = time.process_time() - start
        report(f"A million rows of a {name} in {table['frame'].nunique()} frames: CPU s", seconds, at_most=30)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        films(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))
    simulated()
    rafts()
    million_rows()

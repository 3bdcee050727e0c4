"""Detections of simulated bubbly flows with their true tracks, and the score of a tracker on them."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

WIDTH, HEIGHT = 450.0, 550.0  #: of the view, in pixels
RADIUS, SPREAD = 11.0, 0.25  #: the median radius, and the scatter of its log
#: A bubble that a larger one covers by more than this share of its diameter is not found. From `BLENDED` on,
#: some pairs are outlined as one.
COVERED, BLENDED = 0.7, 0.45
PAIRED = 0.6  #: a found and a true bubble are one if distance / diameter + |log ratio of diameters| is less


def _detected(true: pd.DataFrame, random: np.random.Generator, noise: float) -> pd.DataFrame:
    """What a segmenter finds in one frame: noisy, and without bubbles that are well hidden."""
    at, radius = true[["x", "y"]].to_numpy(copy=True), true["radius"].to_numpy(copy=True)
    found, hidden = random.random(len(true)) > 0.01, np.zeros(len(true), bool)
    for pair in KDTree(at).query_pairs(4 * RADIUS):
        small, large = sorted(pair, key=lambda row: radius[row])
        cover = (radius[small] + radius[large] - np.hypot(*(at[small] - at[large]))) / (2 * radius[small])
        if cover > COVERED:
            found[small] = False
        elif cover > BLENDED and random.random() < 0.3:
            found[small], share = False, 0.5 * (radius[small] / radius[large]) ** 2
            at[large] += (at[small] - at[large]) * share / (1 + share)
            radius[large] *= np.sqrt(1 + share)
        elif cover > 0.05:
            hidden[[small, large]] = True
    error = noise * np.where(hidden, 4.0, 1.0)
    at += random.normal(size=at.shape) * error[:, None]
    radius += random.normal(size=len(radius)) * error
    # What the border leaves of a bubble is smaller, and lies further in.
    beyond = np.maximum(radius[:, None] - at, 0) - np.maximum(at + radius[:, None] - [WIDTH, HEIGHT], 0)
    left = np.clip(1 - np.abs(beyond) / (2 * radius[:, None]), 0, 1).prod(axis=1)
    at += beyond / 2
    columns = {"x": at[:, 0], "y": at[:, 1], "area": np.pi * radius**2 * left, "border": left < 1}
    return pd.DataFrame(columns | {"hidden": hidden, "frame": true["frame"].to_numpy()})[found & (left > 0.1)]


def bubbly_flow(
    speed: float = 7.0,
    in_view: int = 60,
    zigzag: float = 3.0,
    stuck: int = 0,
    shake: float = 0.0,
    pipe: bool = False,
    noise: float = 0.15,
    frames: int = 100,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The detections and the truth, in pixels and frames.

    Bubbles rise at about `speed`: the larger the faster or, in a `pipe`, the nearer the middle. They sway by
    `zigzag`, some are `stuck` to the glass, and the camera may `shake`.
    """
    random = np.random.default_rng(seed)
    below = 2 * speed * frames
    count = round(in_view * (HEIGHT + below) / HEIGHT)
    radius = RADIUS * np.exp(random.normal(0, SPREAD, count + stuck).clip(-0.6, 0.6))
    x = random.uniform(RADIUS, WIDTH - RADIUS, count + stuck)
    y = np.concatenate([random.uniform(0, HEIGHT + below, count), random.uniform(30, HEIGHT - 30, stuck)])
    moving = np.arange(count + stuck) < count
    profile = 0.5 + 3 * x * (WIDTH - x) / WIDTH**2 if pipe else radius / RADIUS
    rise = speed * profile * random.normal(1, 0.08, len(x)) * moving
    phase, period = random.uniform(0, 2 * np.pi, len(x)), random.uniform(20, 45, len(x))
    detections, truth = [], []
    for frame in range(frames):
        camera = random.normal(0, shake, 2)
        sway = zigzag * moving * np.sin(phase + 2 * np.pi * frame / period)
        now = pd.DataFrame({"frame": frame, "x": x + sway + camera[0], "y": y - rise * frame + camera[1]})
        now = now.assign(radius=radius, id=now.index)[(now["y"] > -radius) & (now["y"] < HEIGHT + radius)]
        detections.append(_detected(now, random, noise))
        room = np.minimum(np.minimum(now["x"], WIDTH - now["x"]), np.minimum(now["y"], HEIGHT - now["y"]))
        truth.append(now[(room > now["radius"]) & (now["id"] < count)])
    return pd.concat(detections, ignore_index=True), pd.concat(truth, ignore_index=True)


def true_ids(found: pd.DataFrame, truth: pd.DataFrame) -> pd.Series:
    """The `id` of the true bubble that each found one is paired with, or NaN."""
    ids = pd.Series(np.nan, found.index)
    true_frames = dict(list(truth.groupby("frame")))
    for frame, rows in found.groupby("frame"):
        true = true_frames.get(frame, truth[:0])
        radius, true_radius = np.sqrt(rows[["area"]].to_numpy() / np.pi), true["radius"].to_numpy()
        cost = cdist(rows[["x", "y"]], true[["x", "y"]]) / (2 * true_radius) + np.abs(
            np.log(radius / true_radius)
        )
        one, other = linear_sum_assignment(np.minimum(cost, PAIRED))
        paired = cost[one, other] < PAIRED
        ids[rows.index[one[paired]]] = true["id"].to_numpy()[other[paired]]
    return ids


def idf1(track: pd.Series, ids: pd.Series, true_rows: int) -> float:
    """IDF1 of Ristani et al. (2016), from the track and the true id of each whole bubble that was found."""
    shared = pd.crosstab(track, ids).to_numpy()
    return 2 * shared[linear_sum_assignment(-shared)].sum() / (len(track) + true_rows)

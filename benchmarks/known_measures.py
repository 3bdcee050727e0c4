"""Bubbles tables whose statistics are known, and meshes for exact flows."""

import numpy as np
import pandas as pd

SI = {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}
MESHES = ["corners", "centres", "stretched", "stretched centres", "unstructured"]
MEDIAN, SPREAD = 1.0, 0.4  #: of the lognormal diameters, in mm
TRUTH = {
    name: MEDIAN * np.exp(power * SPREAD**2 / 2) for name, power in (("d10", 1), ("d32", 5), ("d43", 7))
} | {
    "median": MEDIAN,
    "span": 2 * np.sinh(1.2816 * SPREAD),
    "volume_median": MEDIAN * np.exp(3 * SPREAD**2),
    "polydispersity": np.sqrt(np.expm1(SPREAD**2)),
}


def nodes(kind, count):
    """Nodes of the channel 2 by 1."""
    faces = np.linspace(0, 1, count + 1)
    across = (1 - np.tanh(2 - 4 * faces) / np.tanh(2)) / 2 if "stretched" in kind else faces
    if "centres" in kind:
        faces, across = (faces[1:] + faces[:-1]) / 2, (across[1:] + across[:-1]) / 2
    x, y = np.meshgrid(2 * faces, across)
    if kind == "unstructured":
        jitter = np.random.default_rng(0).uniform(-0.35, 0.35, (2, count - 1, count - 1)) / count
        x[1:-1, 1:-1] += 2 * jitter[0]
        y[1:-1, 1:-1] += jitter[1]
    return x.ravel(), y.ravel()


def scattered(random, frames=10, per_frame=60, view=(20.0, 14.0), stay=1):
    """Discs on a plane, seen through a window for `stay` frames each. A cut one has half its area."""
    margin, parts = 4.0, []
    size = np.array(view) + 2 * margin
    for scene in range(frames // stay):
        count = random.poisson(per_frame * size.prod() / np.prod(view))
        diameter = random.lognormal(np.log(MEDIAN), SPREAD, count)
        centre = random.uniform(0, size, (count, 2)) - margin
        depth = np.minimum(centre, view - centre).min(axis=1)
        seen, cut = depth > -diameter / 2, depth < diameter / 2
        columns = {"track": 10**5 * scene + np.arange(count), "border": cut}
        columns |= dict(zip(("x_mm", "y_mm"), centre.clip(0, view).T, strict=True))
        one = pd.DataFrame(columns | {"area_mm2": np.pi / 4 * diameter**2 * np.where(cut, 0.5, 1)})[seen]
        parts += [one.assign(frame=scene * stay + step) for step in range(stay)]
    table = pd.concat(parts, ignore_index=True)
    return table.assign(time_s=0.1 * table["frame"])


def coarsening(random, exponent, age=300.0, frames=40, count=6000, spread=lambda time: 0.3):
    """Sizes that grow as (t + age)^exponent, of bubbles that vanish at random so that the gas stays."""
    shape, lifetime, parts = random.normal(size=count), random.random(count), []
    for frame, time in enumerate(60.0 * np.arange(frames)):
        scale = (1 + time / age) ** exponent
        alive = np.flatnonzero(lifetime < scale**-2)
        diameter = scale * np.exp(spread(time) * shape[alive] - spread(time) ** 2)
        parts.append(pd.DataFrame({"frame": frame, "time_s": time, "track": alive, "diameter_mm": diameter}))
    return pd.concat(parts, ignore_index=True)

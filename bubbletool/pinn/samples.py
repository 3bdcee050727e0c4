"""From a fields dataset to each subnet's points, with some nodes and times held out."""

import dataclasses

import numpy as np
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, mesh_moves
from bubbletool.pinn.settings import TrainSettings

LEAST_NODES = 10
#: By default, a field that has fewer times than this keeps them all for training. With twice as
#: many between its ends, two are held out, as one interval may be far easier than the rest.
LEAST_TIMES = 4
#: A rare phase is repeated until it is this share of the points, but no more often than this.
RARE_SHARE, MOST_REPEATS = 0.3, 200
MOST_POINTS = 20_000_000
#: More held-out nodes than this add nothing to the estimate, and cost training data and time.
MOST_HELD_NODES = 2000


@dataclasses.dataclass(frozen=True)
class Split:
    nodes: np.ndarray  #: (node,) true where held out
    times: np.ndarray  #: (time,) likewise

    @property
    def held(self) -> np.ndarray:
        """(time, node)"""
        return self.times[:, None] | self.nodes


@dataclasses.dataclass(frozen=True)
class Samples:
    """The points where a subnet's fields are observed. The first `count` are for training."""

    points: np.ndarray  #: (point, 3) x, y and t; each part is sorted by time
    values: np.ndarray  #: (point, field), NaN where not observed
    count: int
    unseen_time: np.ndarray  #: (point,) true at a held-out time

    def subset(self, kept: np.ndarray) -> "Samples":
        """The points with those numbers, which are sorted."""
        count = int(np.searchsorted(kept, self.count))
        return Samples(self.points[kept], self.values[kept], count, self.unseen_time[kept])

    def to_validate_on(self) -> "Samples":
        """Without repeats: the held-out nodes, or else the held-out times, or else the training points.

        Between times the error tells more of the gap than of the weights, and it swings from step to step.
        """
        held = np.arange(len(self.points)) >= self.count
        chosen = next(mask for mask in (held & ~self.unseen_time, held, ~held) if mask.any())
        return self.subset(np.flatnonzero(chosen & np.diff(self.points, axis=0, prepend=np.nan).any(axis=1)))

    def balanced(self) -> "Samples":
        """With the points of the rarer phase repeated, so that every batch sees a small bubble or drop."""
        phi = self.values[:, 0]
        rare = phi > 0.05 if np.median(phi[: self.count]) < 0.5 else phi < 0.95
        repeats = int(np.clip(RARE_SHARE / max(rare[: self.count].mean(), 1e-9), 1, MOST_REPEATS))
        return self.subset(np.repeat(np.arange(len(phi)), np.where(rare, repeats, 1)))

    def thinned(self, most: int) -> "Samples":
        """At most that many of the points, chosen at random."""
        return self.subset(np.sort(np.random.default_rng(0).permutation(len(self.points))[:most]))


def observed(fields: xr.Dataset) -> dict[str, np.ndarray]:
    """(time, node) masks of the fields that have any value."""
    placed = np.isfinite(fields["x"].values + fields["y"].values)
    masks = {name: np.isfinite(fields[name].values) & placed for name in FIELDS if name in fields}
    return {name: mask for name, mask in masks.items() if mask.any()}


def check_trainable(fields: xr.Dataset, settings: TrainSettings, name: str) -> None:
    if (points := fields.sizes["time"] * fields.sizes["node"]) > MOST_POINTS:
        raise InputError(
            f"{name} has {points:,} points, and the limit is {MOST_POINTS:,}. Run coarsen first."
        )
    masks = observed(fields)
    if not masks:
        raise InputError(f"{name} has no value of u, v, p or phi. Map its variables with --field.")
    for field, mask in masks.items():
        nodes = mask.any(axis=0)
        extents = [
            np.nanmax(fields[axis].values[..., nodes]) - np.nanmin(fields[axis].values[..., nodes])
            for axis in "xy"
        ]
        count = mask.sum() if mesh_moves(fields) else nodes.sum()
        if count < LEAST_NODES or min(extents) == 0:
            raise InputError(
                f"{name}: {field} is known at {count} nodes, and training needs {LEAST_NODES} that are "
                "not all on one line. Coarsen with --nodes N --method spread."
            )
    if settings.sigmoid and "phi" in masks:
        low, high = np.nanmin(fields["phi"].values), np.nanmax(fields["phi"].values)
        if low < -0.25 or high > 1.25:
            raise InputError(
                f"{name}: phi spans {low:.3g} to {high:.3g}, so it is not a gas fraction. "
                "Rescale it to between 0 and 1, or add --no-sigmoid."
            )


def choose_split(fields: xr.Dataset, settings: TrainSettings, name: str) -> Split:
    """Random nodes, and evenly spaced times other than any field's first and last."""
    masks = observed(fields)
    order = np.random.default_rng([settings.seed, 1]).permutation(fields.sizes["node"])
    nodes, times = np.zeros(len(order), bool), np.zeros(fields.sizes["time"], bool)
    # The sparsest field goes first, so that every field has its share and keeps the rest.
    free = np.ones(len(order), bool)
    for has in sorted((mask.any(axis=0) for mask in masks.values()), key=np.sum):
        # Points that each have a time of their own make too few nodes to spare one.
        share = settings.holdout * (has.sum() >= LEAST_NODES)
        wanted = min(int(np.ceil(share * has.sum())), MOST_HELD_NODES) - (nodes & has).sum()
        nodes[order[(has & free)[order]][: max(wanted, 0)]] = True
        free &= ~has
    share = settings.holdout if settings.holdout_times is None else settings.holdout_times
    counts = {name: mask.any(axis=1) for name, mask in masks.items()}
    inner = np.any(list(counts.values()), axis=0)
    for has in counts.values():
        known = np.flatnonzero(has)
        scarce = settings.holdout_times is None and len(known) < LEAST_TIMES
        inner[known if scarce else known[[0, -1]]] = False
    if len(inner := np.flatnonzero(inner)) and share:
        least = 2 if settings.holdout_times is None and len(inner) >= 2 * LEAST_TIMES else 1
        count = int(np.clip(round(share * len(times)), least, len(inner)))
        times[inner[((np.arange(count) + 0.5) * len(inner) / count).astype(int)]] = True
    elif settings.holdout_times:
        raise InputError(f"{name} has no time between a first and a last. Leave out --holdout-times.")
    return Split(nodes, times)


def groups(fields: xr.Dataset, settings: TrainSettings) -> dict[str, tuple[str, ...]]:
    """Each subnet's name and the fields that it gives."""
    names = list(observed(fields))
    stream = tuple(name for name in names if name in "uv" and settings.velocity == "stream")
    return ({"psi": stream} if stream else {}) | {name: (name,) for name in names if name not in stream}


def gather(fields: xr.Dataset, names: tuple[str, ...], split: Split | None = None) -> Samples:
    split = split or Split(np.zeros(fields.sizes["node"], bool), np.zeros(fields.sizes["time"], bool))
    masks = observed(fields[list(names)])
    known, held = np.any(list(masks.values()), axis=0), split.held
    time, node = np.concatenate([np.nonzero(known & ~held), np.nonzero(known & held)], axis=1)
    x, y = (np.broadcast_to(fields[axis].values, known.shape)[time, node] for axis in "xy")
    values = np.column_stack([fields[name].values[time, node] for name in names]).astype(float)
    points = np.column_stack([x, y, fields["time"].values[time]])
    return Samples(points, values, int((known & ~held).sum()), split.times[time])


def select(fields: xr.Dataset, times: np.ndarray, nodes: np.ndarray) -> xr.Dataset:
    """Some times and nodes, without the geometry that belongs to the whole mesh."""
    return fields.drop_vars(["cells", "area"], errors="ignore").isel(time=times, node=nodes)


def held_out(fields: xr.Dataset, split: Split) -> dict[str, xr.Dataset]:
    """The parts of `fields` to measure errors on, by what they are called."""
    some = np.sort(np.random.default_rng(0).permutation(fields.sizes["node"])[:MOST_HELD_NODES])
    parts = {}
    if split.nodes.any():
        parts["held-out nodes"] = select(fields, ~split.times, split.nodes)
    if split.times.any():
        parts["held-out times"] = select(fields, split.times, some)
    return parts or {"training nodes": select(fields, ~split.times, some)}

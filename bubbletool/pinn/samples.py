"""From a fields dataset to each subnet's points, with some nodes and times held out."""

import dataclasses

import numpy as np
import xarray as xr
from scipy.sparse import csgraph, csr_array

from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, check_phi, mesh_moves, positions
from bubbletool.flow.domain.observed import ObservedRegion
from bubbletool.geometry.meshes import nearest
from bubbletool.pinn.piv.windows import WindowNoise
from bubbletool.pinn.settings import TrainSettings

LEAST_NODES = 10
#: By default, a field that has fewer times than this keeps them all for training.
LEAST_TIMES = 4
#: With this many times to choose from, at least two are held out, as one may be far easier than the rest.
MANY_TIMES = 8
#: A held-out block is this many windows wide, so that most of its noise is its own.
BLOCK_WINDOWS = 2
#: The region's margin is about two node distances on an even mesh, and this many on one of lines.
LINE_GAP = 7.0
MOST_CHECKED_NODES = 100_000
#: A rare phase is repeated until it is this share of the points, but no more often than this.
RARE_SHARE, MOST_REPEATS = 0.3, 200
#: A point belongs to the rare phase if it has this share of it.
TRACE = 0.05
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
        differs_from_last = np.diff(self.points, axis=0, prepend=np.nan).any(axis=1)
        return self.subset(np.flatnonzero(chosen & differs_from_last))

    def balanced(self) -> "Samples":
        """With the points of the rarer phase repeated, so that every batch sees a small bubble or drop."""
        phi = self.values[:, 0]
        mostly_liquid = np.median(phi[: self.count]) < 0.5
        rare = phi > TRACE if mostly_liquid else phi < 1 - TRACE
        share = rare[: self.count].mean()
        repeats = int(np.clip(RARE_SHARE / share, 1, MOST_REPEATS)) if share else MOST_REPEATS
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
    points = fields.sizes["time"] * fields.sizes["node"]
    if points > MOST_POINTS:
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
        check_phi(fields, name, "Or add --no-sigmoid.")


def in_lines(fields: xr.Dataset) -> bool:
    """Whether the gaps in a fixed mesh are far wider than the distance from a node to its neighbours."""
    if mesh_moves(fields) or not LEAST_NODES <= fields.sizes["node"] <= MOST_CHECKED_NODES:
        return False
    nodes = positions(fields)
    to_second_neighbour = nearest(nodes, nodes, 3)[0][:, 2]
    return bool(np.median(ObservedRegion(nodes).radius / to_second_neighbour) > LINE_GAP)


def _lines(points: np.ndarray) -> np.ndarray:
    """(point,) the number of each one's line: the chain that its two nearest neighbours lead along."""
    neighbours = nearest(points, points, 3)[1]
    starts = np.arange(len(points)).repeat(3)
    return csgraph.connected_components(csr_array((np.ones(len(starts)), (starts, neighbours.ravel()))))[1]


def _blocks(points: np.ndarray, noise: WindowNoise) -> np.ndarray:
    """(point,) the number of each one's block."""
    # Half a spacing keeps the blocks' borders off the nodes.
    offsets = points - points.min(axis=0) + np.array(noise.steps) / 2
    return np.unique(offsets // (BLOCK_WINDOWS * noise.size), axis=0, return_inverse=True)[1].ravel()


def _order_of_nodes(fields: xr.Dataset, noise: WindowNoise, seed: int) -> np.ndarray:
    """The nodes at random; but group by group where a node's neighbours would give it away."""
    random, points = np.random.default_rng([seed, 1]), positions(fields)
    if noise.is_shared:
        group = _blocks(points, noise)
    elif in_lines(fields):
        group = _lines(points)
    else:
        return random.permutation(fields.sizes["node"])
    # A group along an edge would test extrapolation, so the more of it lies there, the later it comes.
    on_edge = ((points == points.min(axis=0)) | (points == points.max(axis=0))).any(axis=1)
    share_on_edge = np.bincount(group, on_edge) / np.bincount(group)
    turn = np.lexsort((random.random(len(share_on_edge)), share_on_edge)).argsort()
    return np.argsort(turn[group], kind="stable")


def _held_nodes(masks: dict[str, np.ndarray], order: np.ndarray, share: float) -> np.ndarray:
    """The first in that `order` of each field's nodes."""
    held, free = np.zeros(len(order), bool), np.ones(len(order), bool)
    # The sparsest field goes first, so that every field has its share and keeps the rest.
    for has in sorted((mask.any(axis=0) for mask in masks.values()), key=np.sum):
        # Points that each have a time of their own make too few nodes to spare one.
        if has.sum() >= LEAST_NODES:
            wanted = min(int(np.ceil(share * has.sum())), MOST_HELD_NODES) - (held & has).sum()
            candidates = order[(has & free)[order]]
            held[candidates[: max(wanted, 0)]] = True
        free &= ~has
    return held


def _held_times(masks: dict[str, np.ndarray], settings: TrainSettings, name: str) -> np.ndarray:
    """Evenly spaced, and never a field's first or last."""
    by_default = settings.holdout_times is None
    share = settings.holdout if settings.holdout_times is None else settings.holdout_times
    has_times = [mask.any(axis=1) for mask in masks.values()]
    allowed = np.any(has_times, axis=0)
    for has in has_times:
        known = np.flatnonzero(has)
        allowed[known[[0, -1]]] = False
        if by_default and len(known) < LEAST_TIMES:
            allowed[known] = False
    held, inner = np.zeros(len(allowed), bool), np.flatnonzero(allowed)
    if len(inner) and share:
        least = 2 if by_default and len(inner) >= MANY_TIMES else 1
        count = int(np.clip(round(share * len(held)), least, len(inner)))
        held[inner[((np.arange(count) + 0.5) * len(inner) / count).astype(int)]] = True
    elif settings.holdout_times:
        raise InputError(f"{name} has no time between a first and a last. Leave out --holdout-times.")
    return held


def choose_split(
    fields: xr.Dataset, settings: TrainSettings, name: str, noise: WindowNoise, resolved: bool
) -> Split:
    """Some nodes and times whose `noise` training does not see. `resolved`: the times follow the flow."""
    masks = observed(fields)
    times = _held_times(masks, settings, name)
    # A whole time shares no noise with the rest, and unlike a block it leaves no wide gap. phi needs nodes.
    if noise.is_shared and resolved and times.any() and "phi" not in masks:
        return Split(np.zeros(fields.sizes["node"], bool), times)
    order = _order_of_nodes(fields, noise, settings.seed)
    return Split(_held_nodes(masks, order, settings.holdout), times)


def groups(fields: xr.Dataset, settings: TrainSettings) -> dict[str, tuple[str, ...]]:
    """Each subnet's name and the fields that it gives."""
    names = list(observed(fields))
    velocity = tuple(name for name in names if name in ("u", "v"))
    if settings.velocity != "stream" or not velocity:
        return {name: (name,) for name in names}
    return {"psi": velocity} | {name: (name,) for name in names if name not in velocity}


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

"""The mean of a steady, turbulent flow and its Reynolds stresses, from snapshots that pass one at a time."""

import logging
from collections import defaultdict

import numpy as np
import xarray as xr

from bubbletool import progress
from bubbletool.errors import InputError
from bubbletool.flow.dataset import FIELDS, STRESSES, make_fields
from bubbletool.flow.readers.stack import Stack
from bubbletool.geometry.meshes import nearest
from bubbletool.pinn.piv.windows import VectorGrid, noise_on_grid
from bubbletool.subsets import even_subset
from bubbletool.units import factor

log = logging.getLogger(__name__)

FEWEST_SNAPSHOTS = 10
#: The snapshots that are held at once, to learn what is usual at each node.
SAMPLED = 24
#: A vector is wild if it is this many of their scatters from the median of this many neighbours.
WILD_RATIO, NEIGHBOURS = 3.0, 8
#: A node has a mean if it has a good vector in this share of the snapshots.
LEAST_SHARE = 0.2
#: The attribute of the result that holds the standard error of its velocity, typical of a node.
SAMPLING_ERROR = "sampling_error"


def _median(values: np.ndarray) -> np.ndarray:
    """Over the last axis, without NaN. On short rows this is several times as fast as NumPy's."""
    ordered, count = np.sort(values), np.isfinite(values).sum(axis=-1, keepdims=True)
    lower = np.take_along_axis(ordered, np.maximum(count - 1, 0) // 2, -1)
    upper = np.take_along_axis(ordered, count // 2, -1)
    return (lower + upper)[..., 0] / 2


class _MedianTest:
    """The normalised median test (Westerweel and Scarano 2005), on departures from the usual velocity.

    In place of their constant allowance for noise, each node has its own usual residual.
    """

    def __init__(self, points: np.ndarray, sample: np.ndarray) -> None:
        """`sample` is (snapshot, 2, node)."""
        self.neighbours = nearest(points, points, NEIGHBOURS + 1)[1][:, 1:]
        self.usual = np.nan_to_num(_median(np.moveaxis(sample, 0, -1)))
        residuals = np.stack([self._residual_and_scatter(velocity)[0] for velocity in sample], axis=-1)
        allowance = _median(residuals)
        self.allowance = np.fmax(allowance, _median(allowance)[:, None])

    def _residual_and_scatter(self, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        departure = velocity - self.usual
        around = departure[:, self.neighbours]
        middle = _median(around)
        return np.abs(departure - middle), _median(np.abs(around - middle[..., None]))

    def cleaned(self, velocity: np.ndarray) -> np.ndarray:
        """The (2, node) velocity, with NaN for wild vectors and for those that lack a component."""
        residual, scatter = self._residual_and_scatter(velocity)
        wild = residual > WILD_RATIO * (scatter + self.allowance)
        return np.where((wild | np.isnan(velocity)).any(axis=0), np.nan, velocity)


class _Means:
    """Running means of named (node,) arrays, each over the snapshots where it is known."""

    def __init__(self) -> None:
        self.sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1))
        self.counts: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(1, int))

    def add(self, **arrays: np.ndarray) -> None:
        for name, values in arrays.items():
            self.sums[name] = self.sums[name] + np.nan_to_num(values)
            self.counts[name] = self.counts[name] + np.isfinite(values)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.sums[name] / np.where(self.counts[name] > 0, self.counts[name], np.nan)


def _check(stack: Stack, name: str) -> None:
    if not {"u", "v"} <= set(stack.names):
        raise InputError(f"{name} lacks u or v, and --average needs both.")
    if set(STRESSES) & set(stack.names):
        raise InputError(f"{name} has Reynolds stresses, so it is a mean already. Leave out --average.")
    if len(stack.times) < FEWEST_SNAPSHOTS:
        raise InputError(
            f"--average needs at least {FEWEST_SNAPSHOTS} snapshots, and better some hundreds; {name} has "
            f"{len(stack.times)}. Give more, or leave it out."
        )
    if stack.moves:
        raise InputError(
            f"--average needs the same nodes in every snapshot, and those of {name} change. "
            "Put them on one grid first."
        )


def _velocity(values: dict[str, np.ndarray], nodes: int, stack: Stack) -> np.ndarray:
    """(2, node), in the unit of u."""
    u, v = (values.get(name, np.full(nodes, np.nan)).astype(float) for name in "uv")
    return np.stack([u, v * (factor(stack.units.get("v", ""), stack.units.get("u", "")) or 1)])


def _noise_variance(grid: VectorGrid, sample: np.ndarray, means: _Means) -> np.ndarray:
    """(node,) The sample's divergence gives its typical size, and each node's divergence its share."""
    variance = means["divergence squared"] - means["divergence"] ** 2
    known = np.isfinite(variance)
    if not known.any() or not np.median(variance[known]) > 0:
        return np.zeros(len(variance))
    # The nodes at the edges have no divergence, and a single node's is unsteady.
    crossings = np.column_stack([grid.columns, grid.rows])
    variance = np.median(variance[known][nearest(crossings[known], crossings, NEIGHBOURS + 1)[1]], axis=1)
    typical = noise_on_grid(grid, sample[:, 0], sample[:, 1]).deviation
    return typical**2 * variance / np.median(variance)


def _sampling_error(means: _Means, variance: np.ndarray, kept: np.ndarray) -> float:
    """Snapshots that follow each other closely count as fewer, as in an autoregression of first order."""
    if not variance[kept].any():
        return 0.0
    correlation = 1 - np.nanmean(means["change squared"][kept]) / (2 * variance[kept].mean())
    correlation = np.clip(np.nan_to_num(correlation), 0, 1)
    independent = np.maximum(means.counts["u"][kept] * (1 - correlation) / (1 + correlation), 1)
    return float(np.sqrt(variance[kept] / independent).mean())


def average(stack: Stack, name: str) -> xr.Dataset:
    """Fields of one time: the means, and `uu`, `vv` and `uv` without wild vectors or noise."""
    _check(stack, name)
    mesh, count = stack.load(0)[0], len(stack.times)
    nodes, grid = len(mesh.points), VectorGrid.of(mesh.points)
    sample = np.stack([_velocity(stack.load(i)[1], nodes, stack) for i in even_subset(count, SAMPLED)])
    test, means = _MedianTest(mesh.points, sample), _Means()
    others = [field for field in (*FIELDS, "w") if field in stack.names and field not in ("u", "v")]
    previous, given = np.full((2, nodes), np.nan), 0
    with progress.task("Averaging", count) as update:
        for index in range(count):
            values = stack.load(index)[1]
            velocity = _velocity(values, nodes, stack)
            given += np.isfinite(velocity).all(axis=0).sum()
            # Sums of departures from the usual velocity lose no digits to a fast stream.
            u, v = departure = test.cleaned(velocity) - test.usual
            means.add(u=u, v=v, uu=u * u, vv=v * v, uv=u * v)
            means.add(**{"change squared": np.square(departure - previous).mean(axis=0)})
            previous = departure
            if "w" in values:
                values["w"] = np.where(np.isnan(u), np.nan, values["w"])
            means.add(**{field: values[field].astype(float) for field in others if field in values})
            if grid:
                divergence = grid.divergence(u, v)[grid.rows, grid.columns]
                means.add(**{"divergence": divergence, "divergence squared": divergence**2})
            update(index + 1, "")

    kept = means.counts["u"] >= max(LEAST_SHARE * count, 2)
    if not kept.any():
        raise InputError(f"No node of {name} has a vector in {LEAST_SHARE:.0%} of the snapshots to average.")
    mean = {field: means[field] for field in ("u", "v")}
    stresses = {pair: means[pair] - mean[pair[0]] * mean[pair[1]] for pair in STRESSES}
    sampling_error = _sampling_error(means, (stresses["uu"] + stresses["vv"]).clip(0) / 2, kept)
    noise = np.zeros(nodes)
    if grid:
        noise = _noise_variance(grid, np.stack([test.cleaned(own) - test.usual for own in sample]), means)
    for pair in ("uu", "vv"):
        stresses[pair] = np.maximum(stresses[pair] - noise, 0)
    measured = {"u": mean["u"] + test.usual[0], "v": mean["v"] + test.usual[1], **stresses}
    values = {field: np.where(kept, own, np.nan)[None] for field, own in measured.items()}
    values |= {field: means[field][None] for field in others}

    speed = stack.units.get("u", "")
    log.info(
        "Averaged %d snapshots, without %.1f%% of wild vectors. Noise of %s is taken out of the stresses.",
        *(
            count,
            100 * (1 - means.counts["u"].sum() / given),
            f"{np.sqrt(np.median(noise)):.2g} {speed}".strip(),
        ),
    )
    units = stack.units | {"v": speed}
    if speed:
        units |= dict.fromkeys(STRESSES, f"{speed}*{speed}")
    x, y = mesh.points.T
    fields = make_fields(x, y, stack.times[:1], values, units=units, area=mesh.area, cells=mesh.cells)
    return fields.assign_attrs(stack.attrs | {SAMPLING_ERROR: sampling_error})

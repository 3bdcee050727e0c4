"""Mean diameters, and the distribution of sizes."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bubbletool.foam.statistics.intervals import Sample, quotient, thinned
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import CORRECTED, Sightings
from bubbletool.quantity import Quantity

#: The diameter is averaged with this power of itself as the weight.
MEANS = {"d10": 0, "d32": 2, "d43": 3}
QUARTILE_BINS = (3, 8)  #: the least and most bins across the middle half of the bubbles
BINS = (12, 200)  #: there may be a bin for each bubble, within these limits
NARROWEST = 0.005  #: bin, in ln d: finer than any diameter is known


def log_bins(samples: Sequence[tuple[np.ndarray, Sample]]) -> np.ndarray:
    """Edges for the sizes of some samples, even in their logarithm, with the width of Freedman and Diaconis.

    The quartiles set the width, so an outlier adds bins and widens none.
    """
    ends, widths, most_bubbles = [], [], 0.0
    for sizes, sample in samples:
        logs = np.log(sizes[sample.weight > 0])
        if not len(logs):
            continue
        bubbles = len(logs) / np.fmax(sample.repeats, 1) if sample.bubble is None else sample.bubble.max() + 1
        spread = np.ptp(np.quantile(thinned(logs), [0.25, 0.75]))
        widths.append(spread / np.clip(np.cbrt(bubbles) / 2, *QUARTILE_BINS))
        ends += [logs.min(), logs.max()]
        most_bubbles = max(most_bubbles, bubbles)
    low, high = min(ends, default=0), max(ends, default=0)
    width = max(np.median(widths or [0]), (high - low) / np.clip(most_bubbles, *BINS), NARROWEST)
    # The smallest bubble lies in the middle of the first bin.
    return np.exp(low + width * (np.arange((high - low) // width + 3) - 0.5))


def size_bins(tables: Sequence[Sightings]) -> np.ndarray:
    """Edges for all the tables. Classes of size keep their own, if they are few enough."""
    if all(seen.has_classes for seen in tables):
        logs = np.log(np.unique(np.concatenate([seen.diameter for seen in tables])))
        if 1 < len(logs) <= BINS[1]:
            extended = np.pad(logs, 1, "reflect", reflect_type="odd")
            return np.exp((extended[1:] + extended[:-1]) / 2)
    return log_bins([(seen.diameter, seen.pooled) for seen in tables])


def histogram(sample: Sample, column: np.ndarray, columns: int, by: np.ndarray | float = 1.0) -> Quantity:
    """The share of the bubbles in each column."""
    sums = sample.resampled(column.clip(0, columns - 1), columns, by)
    return sample.percentiles(quotient(sums, sums.sum(axis=1, keepdims=True))).within(0, 1)


def add_distribution(result: Statistics, seen: Sightings, edges: np.ndarray) -> None:
    column = np.searchsorted(edges, seen.diameter) - 1
    bins = {"from": edges[:-1], "to": edges[1:]}
    result.add_columns("sizes", bins, **dict.fromkeys(bins, seen.unit))
    for name, by in (("number", 1.0), ("volume", seen.diameter**3)):
        share = histogram(seen.pooled, column, len(edges) - 1, by)
        result.add_columns("sizes", {f"{name}_share": share, f"{name}_cumulative": share.value.cumsum()})


def add_sizes(result: Statistics, seen: Sightings) -> None:
    diameter, area, unit = seen.diameter, seen.rows["area"].to_numpy(), seen.unit
    powers = {0: 1.0, 2: diameter * diameter, 3: diameter * diameter * diameter}

    def mean(power: int, sample: Sample) -> Quantity:
        return sample.mean(diameter, powers[power], unbiased=seen.border == CORRECTED).within(0)

    for name, power in MEANS.items():
        seen.record(result, name, partial(mean, power), unit)

    by_size = np.argsort(diameter)
    # NumPy sorts small integers by radix, which is several times faster.
    frame = seen.by_frame.group[by_size].astype(np.min_scalar_type(seen.by_frame.groups))
    by_frame_and_size = by_size[np.argsort(frame, kind="stable")]
    for prefix, by in (("", 1.0), ("volume_", powers[3])):
        median, span = seen.pooled.median_and_span(diameter, by_size, by)
        result.add(f"{prefix}median", median, unit)
        result.add(f"{prefix}span", span)
        medians, spans = seen.by_frame.median_and_span(diameter, by_frame_and_size, by)
        columns = {f"{prefix}median": medians, f"{prefix}span": spans}
        result.add_columns("times", columns, **{f"{prefix}median": unit})

    seen.record(result, "polydispersity", lambda sample: sample.relative_spread(diameter))
    seen.record(result, "mean_area", lambda sample: sample.mean(area).within(0), f"{unit}^2")

"""Mean diameters, the distribution of sizes, and the gas fraction."""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from bubbletool.foam.statistics.intervals import Interval, Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import CORRECTED, Sightings, given_view, middle
from bubbletool.foam.statistics.view import extents, view_box
from bubbletool.foam.table.columns import frame_rows
from bubbletool.foam.table.power_diagram import contacts
from bubbletool.subsets import even_subset

#: The diameter is averaged with this power of itself as the weight.
MEANS = {"d10": 0, "d32": 2, "d43": 3}
#: The least and most bins across the middle half of the bubbles, and of the limit of a bin for each bubble.
QUARTILE_BINS, BINS = (3, 8), (12, 200)
NARROWEST = 0.005  #: bin, in ln d: finer than any diameter is known
FILL_A_VIEW = 20  #: fewer bubbles do not show how large the view is
DIAGRAM_ROWS = 30_000  #: rows whose cells are estimated from a power diagram


def log_bins(samples: Sequence[tuple[np.ndarray, Sample]]) -> np.ndarray:
    """Edges for the sizes of some samples, even in their logarithm, with the width of Freedman and Diaconis.

    The quartiles set the width, so an outlier adds bins and widens none.
    """
    ends: list[float] = []
    widths, most = [], 0.0
    for sizes, sample in samples:
        logs = np.log(sizes[sample.weight > 0])
        if len(logs):
            bubbles = len(logs) / sample.repeats if sample.bubble is None else sample.bubble.max() + 1
            spread = np.ptp(np.quantile(logs[:: len(logs) // 20_000 + 1], [0.25, 0.75]))
            widths.append(spread / np.clip(np.cbrt(bubbles) / 2, *QUARTILE_BINS))
            ends, most = [*ends, logs.min(), logs.max()], max(most, bubbles)
    low, high = (min(ends), max(ends)) if ends else (0, 0)
    width = max(np.median(widths) if widths else 0, (high - low) / np.clip(most, *BINS), NARROWEST)
    return np.exp(low + width * (np.arange((high - low) // width + 3) - 0.5))


def histogram(sample: Sample, column: np.ndarray, columns: int, by: np.ndarray | float = 1.0) -> Interval:
    """The share of the bubbles in each column."""
    sums = sample.resampled(column.clip(0, columns - 1), columns, by)
    return sample.percentiles(quotient(sums, sums.sum(axis=1, keepdims=True))).within(0, 1)


def add_distribution(result: Statistics, seen: Sightings, edges: np.ndarray) -> None:
    column, unit = np.searchsorted(edges, seen.diameter) - 1, seen.unit
    result.add_columns("sizes", {"from": edges[:-1], "to": edges[1:]}, **{"from": unit, "to": unit})
    for name, by in (("number", 1.0), ("volume", seen.diameter**3)):
        share = histogram(seen.pooled, column, len(edges) - 1, by)
        result.add_columns("sizes", {f"{name}_share": share, f"{name}_cumulative": share.value.cumsum()})


def add_sizes(result: Statistics, seen: Sightings) -> None:
    diameter, unit = seen.diameter, seen.unit
    powers = {0: 1.0, 2: diameter * diameter, 3: diameter * diameter * diameter}

    def mean(power: int, sample: Sample) -> Interval:
        return sample.mean(diameter, powers[power], unbiased=seen.border == CORRECTED).within(0)

    for name, power in MEANS.items():
        seen.record(result, name, partial(mean, power), unit)
    by_size = np.argsort(diameter)
    frame = seen.by_frame.group[by_size].astype(np.min_scalar_type(seen.by_frame.groups))
    by_frame = by_size[np.argsort(frame, kind="stable")]
    for kind, by in (("", 1.0), ("volume_", powers[3])):
        pooled = seen.pooled.median_and_span(diameter, by_size, by)
        each = seen.by_frame.median_and_span(diameter, by_frame, by)
        for index, (name, own_unit) in enumerate(((f"{kind}median", unit), (f"{kind}span", "1"))):
            result.add(name, pooled[index], own_unit)
            result.add_columns("times", {name: each[index]}, **{name: own_unit})
    seen.record(result, "polydispersity", lambda one: one.relative_spread(diameter))
    seen.record(
        result, "mean_area", lambda one: one.mean(seen.rows["area"].to_numpy()).within(0), f"{unit}^2"
    )


def _cell_areas(seen: Sightings) -> np.ndarray:
    """Each bubble's share of a foam's interior, in some frames; NaN for the rest."""
    cells, spans = np.full(len(seen.rows), np.nan), list(frame_rows(seen.rows))
    count = max(len(spans) * DIAGRAM_ROWS // len(cells), 1)
    for index in even_subset(len(spans), count):
        rows = middle(seen.rows.iloc[spans[index]], DIAGRAM_ROWS)
        cells[rows.index] = contacts(rows[["x", "y"]].to_numpy(), rows["area"].to_numpy()).cell_areas
    return cells


def add_gas_fraction(result: Statistics, seen: Sightings) -> None:
    """The share of the foam, or of the view, that gas covers. The parts of cut bubbles count."""
    area, view = seen.rows["area"].to_numpy(), given_view(seen.settings.view)
    if "cell_area" in seen.rows or (seen.is_foam and seen.placed):
        cells = seen.rows["cell_area"].to_numpy() if "cell_area" in seen.rows else _cell_areas(seen)
        cells = np.nan_to_num(cells).clip(0)

        def fraction(sample: Sample) -> Interval:
            return dataclasses.replace(sample, weight=cells).mean(quotient(area, cells)).within(0, 1)

    elif view is not None or (seen.placed and result.facts["bubbles"] >= FILL_A_VIEW):
        covered = (
            area / (np.ptp(view_box(seen.rows, extents(seen.rows)), axis=0) if view is None else view).prod()
        )

        def fraction(sample: Sample) -> Interval:
            each = covered * sample.groups / len(seen.frames)
            every = dataclasses.replace(sample, weight=np.ones(len(area)))
            return every.around(sample.total(each), each, every.shares()).within(0, 1)

    else:
        return
    seen.record(result, "gas_fraction", fraction)
    if seen.empty_frames and not seen.is_foam:
        filled = len(seen.frames) / (len(seen.frames) + seen.empty_frames)
        result.add("gas_fraction", fraction(seen.pooled).times(filled))

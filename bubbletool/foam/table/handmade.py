"""Tables whose rows are not each one bubble of one frame: totals, size classes, and frames pasted on."""

import logging
import re

import numpy as np
import pandas as pd

from bubbletool import tables
from bubbletool.errors import InputError
from bubbletool.foam.table import header
from bubbletool.foam.table.header import Column
from bubbletool.table_layout import Layout
from bubbletool.wording import counted

log = logging.getLogger(__name__)

#: A cell that labels a row of statistics, in English, German, French, Spanish and Italian.
SUMMARY_LABEL = re.compile(
    r"((grand |sub-?)?totals?|totale|sum|summe|gesamt|somme|suma|somma"
    r"|mean|average|avg|mittelwert|moyenne|media|promedio|median|mode"
    r"|sd|std|st(d|andard)?\.? ?dev(iation)?|stabw|variance|sem|cv"
    r"|min(imum)?|max(imum)?|range|count|anzahl|n|d\[?(10|30|32|43|50|90|3,2|4,3)\]?|sauter mean)"
    r"( (area|diameter|size|value))?[\s.:=]*",
    re.IGNORECASE,
)
MOST_SUMMARIES = 0.15  #: the share of the rows that one such label may have, as subtotals do
#: A total without a label is looked for in this many last rows, under at least this many others.
LAST_ROWS, FEWEST_SUMMED = 4, 5
SUM_TOLERANCE = 0.005  #: it may have been rounded to three digits
#: Names of a column that counts the bubbles of a class in some tables, and numbers the rows in others.
COUNT_OR_INDEX = ("n", "number")
#: Frames have been pasted together if most centres are within this share of a radius of another,
ON_TOP = 0.5
#: or if this many bubbles or more cover their bounding box more often than this.
FEWEST_COVERING, MOST_COVER = 20, 2.0


def _numbers(column: pd.Series, layout: Layout | None) -> np.ndarray:
    """NaN for a cell that is no number: `roles` has the message for that."""
    if column.dtype.kind not in "fiu":
        column = tables.as_numbers(column.astype(str).str.rstrip(" %"), layout.decimal if layout else ".")
    return column.to_numpy(float)


def _summary_rows(column: pd.Series) -> np.ndarray:
    """A word such as Max labels a row of statistics unless it is in many rows, as a sample's name is."""
    counts = column.value_counts()
    most = max(1, MOST_SUMMARIES * len(column))
    labels = [
        cell for cell in counts.index if SUMMARY_LABEL.fullmatch(str(cell).strip()) and counts[cell] <= most
    ]
    if {str(cell).lower() for cell in counts.index} == {"y", "n"}:
        labels = []
    return column.isin(labels).to_numpy()


def _unlabelled_total(sizes: np.ndarray) -> int | None:
    """The first of the last rows that hold the sum of those above, or their mean next to their sum."""
    for count in range(max(len(sizes) - LAST_ROWS, FEWEST_SUMMED), len(sizes)):
        total = sizes[:count].sum()
        is_total = np.isclose(sizes[count:], total, SUM_TOLERANCE, 0)
        is_mean = np.isclose(sizes[count], total / count, SUM_TOLERANCE, 0)
        if total > 0 and (is_total[0] or (is_mean and is_total.any())):
            return count
    return None


def without_summaries(
    raw: pd.DataFrame, columns: dict[str, Column], layout: Layout | None, name: str
) -> pd.DataFrame:
    """Without the rows of totals, means and the like that Fiji's Summarize or a spreadsheet adds."""
    labelled = np.zeros(len(raw), bool)
    for label, column in raw.items():
        if column.dtype.kind == "O" and label not in ("neighbours", "verdict"):
            labelled |= _summary_rows(column)
    kept = raw[~labelled] if labelled.any() else raw
    # A bubble that has a place or a frame may well be the sum of some that merged.
    if columns.keys().isdisjoint(("x", "frame", "time", *header.WEIGHTS)):
        sizes = _numbers(kept[columns[header.size_role(columns)].name], layout)
        kept = kept.iloc[: _unlabelled_total(sizes)]
    if kept.empty:
        raise InputError(f"{name} has only totals and means. Export a row for each bubble.")
    if len(kept) < len(raw):
        log.info("%s: left out %s of totals, means or the like.", name, counted(len(raw) - len(kept), "row"))
    return kept


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps > 0).all() or (steps < 0).all())


def _numbers_the_rows(values: np.ndarray) -> bool:
    return len(values) > 1 and np.array_equal(np.sort(values) - values.min(), np.arange(len(values)))


def _is_whole(share: float) -> bool:
    """As a fraction or in percent."""
    return bool(np.isclose(share, (1, 100), rtol=0.01).any())


def _is_cumulative(shares: np.ndarray) -> bool:
    steps, top = np.diff(shares), shares.max(initial=0)
    monotonic = (steps >= 0).all() or (steps <= 0).all()
    return bool(monotonic and _is_whole(top) and not _is_whole(shares.sum()))


def with_class_weights(
    raw: pd.DataFrame, columns: dict[str, Column], chosen: dict[str, str], layout: Layout | None, name: str
) -> dict[str, Column]:
    """`columns`, with a count or a share only where the rows are classes of sizes."""
    doubtful = [role for role in header.WEIGHTS if role in columns and role not in chosen]
    if columns.keys() & {"x", "track"}:
        return {role: column for role, column in columns.items() if role not in doubtful}
    columns = dict(columns)
    are_classes = _is_sorted(_numbers(raw[columns[header.size_role(columns)].name], layout))
    if "count" in doubtful:
        counts = _numbers(raw[columns["count"].name], layout)
        if header.name_and_unit(columns["count"].name)[0] in COUNT_OR_INDEX:
            is_index = _numbers_the_rows(counts) or not are_classes
        else:
            is_index = len(counts) >= FEWEST_SUMMED and bool((np.diff(counts) == 1).all())
        if is_index:
            del columns["count"]
    for role in columns.keys() & header.SHARES:
        if _is_cumulative(_numbers(raw[columns[role].name], layout)):
            raise InputError(f"{name}: {columns[role].name} is cumulative. Export the share of each class.")
    is_weighted = bool({*columns, *chosen} & set(header.WEIGHTS))
    if are_classes and len(raw) > 2 and not is_weighted:
        taken = [column.name for column in columns.values()]
        for label in raw:
            if label not in taken and header.may_be_a_share(label):
                raise InputError(
                    f"{name} has classes of sizes, and {label} does not say what it is a share of. Give "
                    f"--column 'volume_share={label}' or --column 'number_share={label}'; "
                    "or --column count=none if each row is one bubble."
                )
    return columns


def check_one_frame(table: pd.DataFrame, name: str) -> None:
    """Refuse bubbles that cannot all be of one frame, in a table that has no frames or times."""
    from scipy.spatial import KDTree

    sized = table[table["area"] > 0]
    stacked = "track" in sized and sized["track"].dropna().duplicated().mean() > 0.5
    if not stacked and {"x", "y"} <= set(sized) and len(sized) > 1:
        position, area = sized[["x", "y"]].to_numpy(), sized["area"].to_numpy()
        radius = np.sqrt(area / np.pi)
        distances, _ = KDTree(position).query(position, k=2)
        on_top = distances[:, 1] < ON_TOP * radius
        box = (position + radius[:, None]).max(axis=0) - (position - radius[:, None]).min(axis=0)
        overfull = len(sized) >= FEWEST_COVERING and area.sum() > MOST_COVER * box.prod()
        stacked = on_top.mean() > 0.5 or overfull
    if stacked:
        raise InputError(
            f"{name} has bubbles on top of one another, and no column of frames or times to tell them "
            "apart. Export one (in Fiji, Stack position), or name it with --column frame=NAME."
        )

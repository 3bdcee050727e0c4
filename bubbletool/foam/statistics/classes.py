"""Tables whose rows are classes of size, each with its count of bubbles or its share of them."""

import numpy as np
import pandas as pd

from bubbletool.errors import InputError

WEIGHTS = ("count", "number_share", "volume_share")  #: the columns, in the order in which they are trusted
MOST_ROWS = 20_000  #: that the classes are dealt into


def has_classes(rows: pd.DataFrame) -> bool:
    return any(name in rows for name in WEIGHTS)


def dealt_out(rows: pd.DataFrame, name: str) -> tuple[pd.DataFrame, float]:
    """A row for each bubble, with a `weight`; and the `repeats` of their `Sample`.

    Of very many bubbles, each row stands for several. Shares do not say how many there were, so their
    `repeats` is NaN, and they get no intervals.
    """
    column = next(column for column in WEIGHTS if column in rows)
    amount = rows[column].fillna(0).to_numpy(float)
    if not amount.any():
        raise InputError(f"{name} has no class with a {column.replace('_', ' ')} above 0. Check the export.")
    counted = column == "count" and bool((amount == amount.round()).all())
    copies = amount
    if not counted or amount.sum() > MOST_ROWS:
        copies = np.ceil(amount / amount.sum() * MOST_ROWS)
    if column == "volume_share":
        amount = amount / rows["area"].to_numpy() ** 1.5
    source = np.repeat(np.arange(len(rows)), copies.astype(int))
    dealt = rows.iloc[source].assign(weight=amount[source] / copies[source]).reset_index(drop=True)
    return dealt, len(dealt) / amount.sum() if counted else np.nan

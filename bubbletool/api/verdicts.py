"""The verdict on any result."""

from typing import Any

import pandas as pd
import xarray as xr

from bubbletool.errors import InputError
from bubbletool.flow import dataset
from bubbletool.foam.table.columns import table_verdict
from bubbletool.verdict import Verdict


def verdict_of(result: Any) -> Verdict:
    """The verdict on fields, a bubbles table, or another result that has one."""
    if isinstance(result, xr.Dataset):
        return dataset.verdict_of(result)
    if isinstance(result, pd.DataFrame):
        return table_verdict(result)
    if isinstance(getattr(result, "verdict", None), Verdict):
        return result.verdict
    raise InputError(f"A {type(result).__name__} has no verdict. Give what another function returned.")

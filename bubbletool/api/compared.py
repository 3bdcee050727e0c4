"""Reading fields that are to be compared with a reference."""

from typing import Any

import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.errors import InputError
from bubbletool.flow.dataset import units_of
from bubbletool.flow.readers import read_fields
from bubbletool.flow.units import in_units


def read_alike(source: Any, reference: xr.Dataset, reading: dict[str, Any]) -> xr.Dataset:
    """The fields of `source` in the reference's units.

    The `reading` options describe the reference, and `source` too only if it cannot be read without them.
    """
    try:
        fields = read_fields(source, allow_line=True)
    except InputError:
        fields = read_fields(source, allow_line=True, **reading)
    return in_units(fields, units_of(reference), name_of(source))

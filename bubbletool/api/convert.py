"""`convert`: write a flow in another format."""

from typing import Any

import xarray as xr

from bubbletool.flow.readers import read_fields
from bubbletool.flow.writers import claim_fields
from bubbletool.outputs import Outputs, PathLike


def convert(
    source: PathLike | xr.Dataset, output: PathLike | None = None, *, overwrite: bool = False, **options: Any
) -> xr.Dataset:
    """Every node and time of `source`, written in the format that the ending of `output` names.

    `options` are the fields of `ReadOptions`.
    """
    with Outputs([source], overwrite) as outputs:
        write = claim_fields(outputs, output, [source])
        fields = read_fields(source, **options)
        write(fields)
    return fields

"""`coarsen`: keep some of the nodes and times of a flow."""

from typing import Any

import xarray as xr

from bubbletool import settings
from bubbletool.errors import InputError
from bubbletool.flow.coarsen_settings import PRESETS, CoarsenSettings
from bubbletool.flow.coarsening import coarsen_stack
from bubbletool.flow.read_options import ReadOptions
from bubbletool.flow.readers import open_stack
from bubbletool.flow.writers import claim_fields
from bubbletool.outputs import Outputs, PathLike


def coarsen(
    source: PathLike | xr.Dataset,
    output: PathLike | None = None,
    *,
    preset: str | None = None,
    overwrite: bool = False,
    **options: Any,
) -> xr.Dataset:
    """Some of the nodes and times of `source`, which is anything that `read_fields` takes.

    The source is never held in memory whole. The result's `area` adds up to the source's, `dropped_x` and
    `dropped_y` are the nodes left out, and `source_liquid_fraction` is that of all nodes at each kept time.
    `options` are the fields of `CoarsenSettings` and `ReadOptions`.
    """
    reading, own = settings.split(options, ReadOptions)
    if own.get("nodes") is not None and own.get("space_stride") is not None:
        raise InputError("--nodes and --space-stride both say how many nodes to keep. Give one of them.")
    chosen = settings.resolve(CoarsenSettings, own, preset, PRESETS)
    with Outputs([source], overwrite) as outputs:
        write = claim_fields(outputs, output, [source])
        with open_stack(source, settings.resolve(ReadOptions, reading), chosen.time_stride) as stack:
            fields = coarsen_stack(stack, chosen)
        write(fields)
    return fields

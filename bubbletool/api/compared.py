"""Reading a prediction and its reference, when the options for reading may describe either."""

import logging
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bubbletool.api.kinds import name_of
from bubbletool.errors import InputError
from bubbletool.flow.dataset import field_names, units_of
from bubbletool.flow.readers import read_fields
from bubbletool.flow.units import in_units
from bubbletool.settings import Trusting, split
from bubbletool.units import factor

log = logging.getLogger(__name__)


def _read(source: Any, reading: dict[str, Any]) -> xr.Dataset:
    return read_fields(source, allow_line=True, **reading)


def _attempt(source: Any, reading: dict[str, Any]) -> xr.Dataset | InputError:
    try:
        return _read(source, reading)
    except InputError as error:
        return error


def _is_ours(source: Any, fields: xr.Dataset) -> bool:
    """What bubbletool made has the usual names and units already."""
    return not isinstance(source, str | os.PathLike) or bool(
        {"provenance", "format_version"} & set(fields.attrs)
    )


def _is_same(source: Any, other: Any) -> bool:
    if all(isinstance(each, str | os.PathLike) for each in (source, other)):
        return Path(source).samefile(other)
    return source is other


def _without_descriptions(reading: dict[str, Any]) -> dict[str, Any]:
    """Those of the options that describe no file, and so apply to all."""
    return split(reading, Trusting)[0]


def _agree(plain: xr.Dataset, described: xr.Dataset) -> bool:
    """Whether the options only add to what the file says of itself."""
    shared = ["x", "y", "time", *(name for name in field_names(plain) if name in described)]
    return all(np.array_equal(plain[name], described[name], equal_nan=True) for name in shared)


def _relabels(plain: xr.Dataset, described: xr.Dataset) -> bool:
    """Whether `--unit` overruled a unit that the file states, and changed no value."""
    given = units_of(described)
    overruled = any(factor(unit, given.get(name, unit)) != 1 for name, unit in units_of(plain).items())
    return overruled and _agree(plain, described)


def _as_it_needs(source: Any, reading: dict[str, Any]) -> xr.Dataset:
    """`source` with or without the reference's options, unless that choice changes its values."""
    plain = _attempt(source, _without_descriptions(reading))
    if isinstance(plain, InputError):
        return _read(source, reading)
    described = None if _is_ours(source, plain) else _attempt(source, reading)
    if not isinstance(described, xr.Dataset) or _relabels(plain, described):
        log.info("The options for reading apply to the reference, and not to %s.", name_of(source))
        return plain
    if not _agree(plain, described):
        raise InputError(
            f"{name_of(source)} reads with or without the options for reading, but with other values. "
            "Say which file they describe: --options-for reference, prediction or both."
        )
    return described


def read_compared_fields(
    prediction: Any, reference: Any, reading: dict[str, Any], options_for: str | None, trained_on: Any = None
) -> tuple[xr.Dataset, xr.Dataset, xr.Dataset | None]:
    """The prediction, the reference and the training data, all in the reference's units.

    `options_for` is the field of `CompareOptions`. The training data is read as the prediction is.
    """
    reading = {name: value for name, value in reading.items() if value is not None}
    plain = _without_descriptions(reading)
    is_undecided = options_for is None and reading != plain
    truth = _attempt(reference, plain if options_for == "prediction" else reading)
    if isinstance(truth, InputError):
        if is_undecided and isinstance(_attempt(reference, plain), xr.Dataset):
            raise InputError(f"{truth} If the options describe the prediction, add --options-for prediction.")
        raise truth

    def alike(source: Any) -> xr.Dataset:
        if options_for is None and _is_same(source, reference):
            return truth
        if is_undecided:
            fields = _as_it_needs(source, reading)
        else:
            fields = _read(source, plain if options_for == "reference" else reading)
        return in_units(fields, units_of(truth), name_of(source))

    return alike(prediction), truth, None if trained_on is None else alike(trained_on)


def read_compared_bubbles(
    prediction: Any, reference: Any, reading: dict[str, Any], options_for: str | None
) -> list[pd.DataFrame]:
    """The two tables. Unless `options_for` names one, an option goes to those that lack what it gives."""
    from bubbletool.foam.table.reading import read_bubbles, read_tables

    if options_for in (None, "both"):
        return read_tables([prediction, reference], **reading)
    plain = _without_descriptions(reading)
    if options_for == "prediction":
        return [read_bubbles(prediction, **reading), read_bubbles(reference, **plain)]
    return [read_bubbles(prediction, **plain), read_bubbles(reference, **reading)]

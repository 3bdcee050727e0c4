"""`predict`: fields from a run, or a later foam from a rule."""

from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from bubbletool.api.kinds import kind_of, name_of
from bubbletool.errors import InputError
from bubbletool.flow.read_options import ReadOptions
from bubbletool.foam.table.options import TableOptions
from bubbletool.outputs import PathLike
from bubbletool.pinn.settings import PredictSettings
from bubbletool.rules.settings import ForecastSettings
from bubbletool.runtime import Hardware
from bubbletool.settings import refuse_options, split

if TYPE_CHECKING:
    from bubbletool.pinn.run_folder import Run
    from bubbletool.rules.rule import Rule


def predict(
    model: "PathLike | Run | Rule",
    output: PathLike | None = None,
    *,
    like: PathLike | xr.Dataset | None = None,
    bubbles: PathLike | pd.DataFrame | None = None,
    **options: Any,
) -> xr.Dataset | pd.DataFrame:
    """Apply a run or a rule, and write the result to `output` if one is given.

    A run gives a fields dataset at the points of `like`, on a `grid` or on its training mesh. A rule gives
    the table `bubbles` (the command's `--from`) a `horizon` later. `options` are those of the command.
    """
    kind = kind_of(model)
    source: Any = model
    if kind == "run":
        from bubbletool.api.predict_fields import predict_fields

        refuse_options({"from": bubbles, **options}, "a run", ["from"], ForecastSettings, TableOptions)
        return predict_fields(source, output, like, **options)
    if kind != "rule":
        raise InputError(
            f"{name_of(model)} holds {kind}. Give a run from train-pinn or a rule from learn-rules."
        )
    from bubbletool.api.forecast import forecast

    refuse_options({"like": like, **options}, "a rule", ["like"], PredictSettings, ReadOptions)
    if bubbles is None:
        raise InputError(f"{name_of(model)} is a rule. Give the bubbles to forecast with --from TABLE.")
    return forecast(source, bubbles, output, **split(options, Hardware)[1])

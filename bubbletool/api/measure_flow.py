"""`measure` for fields and runs."""

from collections.abc import Mapping
from typing import Any

from bubbletool.api.kinds import name_of, naming
from bubbletool.errors import InputError
from bubbletool.flow.fluids import Fluids
from bubbletool.flow.measuring.measurements import Measurements, measure_mesh
from bubbletool.flow.measuring.settings import FlowMeasures
from bubbletool.flow.readers import read_fields
from bubbletool.settings import resolve, split


def _settings(source: Any, options: Mapping[str, Any]) -> FlowMeasures:
    settings = resolve(FlowMeasures, options)
    if not (settings.probe or settings.line or settings.force):
        raise InputError(
            f"{name_of(source)} is a flow. Give --probe, --line or --force. For its bubbles, run extract."
        )
    return settings


def measure_fields(source: Any, fluids: Fluids, options: Mapping[str, Any]) -> Measurements:
    """`options` are the fields of `FlowMeasures` and `ReadOptions`."""
    own, reading = split(options, FlowMeasures)
    settings = _settings(source, own)
    if settings.extrapolate:
        raise InputError("--extrapolate does not apply to fields. Leave it out.")
    fields = read_fields(source, **reading)
    with naming(source):
        return measure_mesh(fields, settings, fluids)


def measure_run(source: Any, fluids: Fluids, options: Mapping[str, Any]) -> Measurements:
    """`options` are the fields of `FlowMeasures`, and `despite_verdict`."""
    from bubbletool.pinn.measuring import measure_model
    from bubbletool.pinn.prediction import trusted_support
    from bubbletool.pinn.run_folder import load_run

    own = dict(options)
    despite_verdict = own.pop("despite_verdict", False)
    settings, run = _settings(source, own), load_run(source)
    support = run.support if despite_verdict else trusted_support(run, name_of(source))
    with naming(source):
        return measure_model(run, support, settings, fluids, despite_verdict)

"""From a flow and settings to a trained model and its report."""

import dataclasses
import logging
import math
from typing import Any

import numpy as np
import pandas as pd

from bubbletool.checkpoints import Checkpoints
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import VISCOSITY
from bubbletool.pinn.model.uncertainty import ErrorModel
from bubbletool.pinn.physics import Flow
from bubbletool.pinn.samples import Split, observed
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.momentum import MomentumTerm
from bubbletool.pinn.training import inference, validation
from bubbletool.pinn.training.correcting import corrected
from bubbletool.pinn.training.gas_volume import gas_drift
from bubbletool.pinn.training.loop import Trainer
from bubbletool.pinn.training.noise import wild_vectors
from bubbletool.pinn.training.notes import MOST_RESIDUAL, MOST_STRAIN, divergence_of, notes
from bubbletool.pinn.training.setup import prepare

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Fit:
    model: Model
    error_models: dict[str, ErrorModel]
    settings: TrainSettings  #: with every size chosen
    metrics: dict[str, Any]
    history: pd.DataFrame
    wild_vectors: pd.DataFrame | None


def _weight_count(trainer: Trainer) -> int:
    width, depth = trainer.settings.width or 0, trainer.settings.depth or 0
    sizes = [[3 + 2 * net.waves.shape[1], *[width] * depth, 1 + net.jumps] for net in trainer.problem.subnets]
    return sum((rows + 1) * columns for own in sizes for rows, columns in zip(own, own[1:], strict=False))


def _velocity_error(flow: Flow, mae: dict[str, float]) -> float:
    """As a share of the velocity's spread; NaN without one."""
    names = [name for name in "uv" if name in mae]
    spread = sum(np.nanmean(np.abs(own - np.nanmean(own))) for own in (flow.fields[n].values for n in names))
    return sum(mae[name] for name in names) / spread if spread else np.nan


def _momentum_report(
    trainer: Trainer, model: Model, momentum: MomentumTerm, divergent: bool
) -> dict[str, Any]:
    reports = zip(trainer.stages, trainer.record.reports, strict=True)
    errors = [1 - report["holdout_gain"]["psi"] for stage, report in reports if stage.trial]
    residual, strain = (
        inference.relative_residual(model, momentum),
        errors[0] / min(errors) - 1 if errors else 0.0,
    )
    return {
        "weight": trainer.record.momentum_weight,
        "residual": residual,
        "strain": strain,
        "contradicted": divergent or residual > MOST_RESIDUAL or strain > MOST_STRAIN,
    }


def report(trainer: Trainer, flow: Flow, coverage: Coverage, split: Split) -> Fit:
    """Finish the trained model, and test it."""
    fields, settings = flow.fields, trainer.settings
    validated, model = corrected(trainer, flow, split)
    table, tested = validation.measure(validated, fields, split)
    expected = {
        name: validation.expect(validated, model, fields, coverage, split, name, rows)
        for name, rows in tested.items()
        if split.held.any()
    }
    mae = {name: row["model"] for name, row in table.get("training nodes", {}).items()}
    mae |= {name: own.mae for name, own in expected.items()}
    velocity_error = _velocity_error(flow, mae)
    divergence = divergence_of(fields, velocity_error, settings)
    metrics: dict[str, Any] = {"constants": {}, "inferred": ["p"] * flow.infers_pressure}
    for momentum in (term for term in trainer.problem.terms if isinstance(term, MomentumTerm)):
        metrics["momentum"] = _momentum_report(trainer, model, momentum, bool(divergence))
        if VISCOSITY in model.parameters:
            factors = [stage.pop("viscosity_factor") for stage in trainer.record.reports]
            metrics["constants"][VISCOSITY] = inference.viscosity(model, momentum, factors)
        if flow.infers_pressure:
            validated, model = (inference.levelled(own, momentum, coverage) for own in (validated, model))
        if flow.infers_pressure and expected:
            residual = metrics["momentum"]["residual"]
            expected["p"] = inference.pressure_error(validated, model, coverage, velocity_error, residual)
            mae["p"] = expected["p"].mae
    noise = {name: own.noise for name, own in expected.items() if own.noise}
    wild = wild_vectors(model, fields, noise) if {"u", "v"} & set(noise) else None
    unseen = [word for word, held in (("nodes", split.nodes), ("times", split.times)) if held.any()]
    metrics = {
        "scope": f"unseen {' and '.join(unseen)}" if unseen else "training nodes",
        "mae": mae,
        "baseline": {"mae": {name: expected[name].baseline if expected else np.nan for name in mae}},
        "noise": {name: own.deviation for name, own in noise.items()},
        "wild_vectors": 0 if wild is None else len(wild),
        "errors": table,
        **metrics,
        "refitted": trainer.stages[-1].refit,
        "gas_volume_drift": gas_drift(model, fields, coverage, settings),
        "stages": trainer.record.reports,
        "parameters": {
            "networks": _weight_count(trainer),
            "corrections": sum(own.coefficients.size for own in model.corrections.values()),
        },
    }
    metrics["notes"] = notes(model, metrics, flow, split, divergence, settings)
    error_models = {name: own.model for name, own in expected.items()}
    return Fit(model, error_models, settings, metrics, pd.DataFrame(trainer.record.history), wild)


def fit(
    flow: Flow,
    split: Split,
    settings: TrainSettings,
    gpu: bool,
    checkpoints: Checkpoints,
    deadline: float = math.inf,
) -> Fit:
    if saved := checkpoints.load():
        # The sizes that the first start chose hold on any device.
        settings = TrainSettings(**{**saved[0]["settings"], "max_time": settings.max_time})
    coverage = Coverage(flow.support())
    trainer = Trainer(*prepare(flow, coverage, split, settings, gpu), checkpoints)
    settings, names = trainer.settings, ", ".join(subnet.name for subnet in trainer.problem.subnets)
    log.info(
        "Networks for %s: %d layers of %d, %d weights in all. %d training points, in batches of %s.",
        *(names, settings.depth, settings.width, _weight_count(trainer)),
        *(
            max((seen & ~split.held).sum() for seen in observed(flow.fields).values()),
            settings.batch_size or "all",
        ),
    )
    if saved:
        trainer.restore(*saved)
    trainer.run(deadline)
    return report(trainer, flow, coverage, split)

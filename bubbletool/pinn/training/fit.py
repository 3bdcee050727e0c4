"""From a flow and settings to a trained model and its report."""

import dataclasses
import itertools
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
from bubbletool.pinn.training import inference, judging, validation
from bubbletool.pinn.training.correcting import corrected
from bubbletool.pinn.training.gas_volume import gas_drift
from bubbletool.pinn.training.loop import Trainer
from bubbletool.pinn.training.noise import wild_vectors
from bubbletool.pinn.training.setup import prepare
from bubbletool.verdict import Doubt

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Fit:
    model: Model
    error_models: dict[str, ErrorModel]
    settings: TrainSettings  #: with every size chosen
    metrics: dict[str, Any]
    history: pd.DataFrame
    wild_vectors: pd.DataFrame | None
    doubts: list[Doubt]


def _weight_count(trainer: Trainer) -> int:
    width, depth = trainer.settings.width or 0, trainer.settings.depth or 0
    count = 0
    for subnet in trainer.problem.subnets:
        sizes = [subnet.input_count, *[width] * depth, subnet.output_count]
        count += sum((rows + 1) * columns for rows, columns in itertools.pairwise(sizes))
    return count


def _spreads(flow: Flow) -> dict[str, float]:
    """Each field's mean distance from its mean."""
    tables = {str(name): field.values for name, field in flow.fields.items()}
    return {name: float(np.nanmean(np.abs(own - np.nanmean(own)))) for name, own in tables.items()}


def _velocity_share(errors: dict[str, float], spreads: dict[str, float]) -> float:
    """The velocity's error as a share of its spread; NaN without one."""
    names = [name for name in "uv" if name in errors]
    spread = sum(spreads[name] for name in names)
    return sum(errors[name] for name in names) / spread if spread else np.nan


def _equation_fit(trainer: Trainer, model: Model, momentum: MomentumTerm) -> judging.EquationFit:
    reports = zip(trainer.stages, trainer.record.reports, strict=True)
    errors = [1 - report["holdout_gain"]["psi"] for stage, report in reports if stage.trial]
    strain = errors[0] / min(errors) - 1 if errors else 0.0
    return judging.EquationFit(
        trainer.record.momentum_weight, inference.relative_residual(model, momentum), strain
    )


def _scope(split: Split) -> str:
    unseen = [word for word, held in (("nodes", split.nodes), ("times", split.times)) if held.any()]
    return f"unseen {' and '.join(unseen)}" if unseen else "training nodes"


def report(trainer: Trainer, flow: Flow, coverage: Coverage, split: Split) -> Fit:
    """Finish the trained model, test it and judge it."""
    fields, settings, momentum = flow.fields, trainer.settings, trainer.problem.momentum
    validated, model = corrected(trainer, flow, split)
    table, tested = validation.measure(validated, fields, split)
    misfits = {name: row["model"] for name, row in next(iter(table.values())).items()}
    expected, mae, spreads = {}, dict(misfits), _spreads(flow)
    if split.held.any():
        for name, rows in tested.items():
            expected[name] = validation.expect(validated, model, flow, coverage, split, name, rows)
        mae = {name: own.mae for name, own in expected.items()}
    divergent = judging.divergence_doubt(flow, _velocity_share(misfits, spreads), settings)
    doubts = [divergent] if divergent else []
    remarks: list[str] = []

    physics: dict[str, Any] = {"constants": {}, "inferred": ["p"] if flow.infers_pressure else []}
    if momentum:
        equation = _equation_fit(trainer, model, momentum)
        contradiction = judging.contradiction(flow, equation)
        physics["momentum"] = dataclasses.asdict(equation) | {
            "contradicted": bool(divergent or contradiction)
        }
        if VISCOSITY in model.parameters:
            factors = [stage.pop("viscosity_factor") for stage in trainer.record.reports]
            physics["constants"][VISCOSITY] = dataclasses.asdict(
                inference.viscosity(model, momentum, factors)
            )
        # Fields that come from data are tested by it, so only what the equation gave is in doubt.
        from_equation = (*physics["inferred"], *physics["constants"])
        if divergent:
            doubts = [dataclasses.replace(divergent, fields=(*divergent.fields, *from_equation))]
        elif contradiction and from_equation:
            doubts.append(Doubt(*contradiction, from_equation))
        elif contradiction:
            remarks.extend(contradiction)
    if momentum and flow.infers_pressure:
        validated, model = (inference.levelled(own, momentum, coverage) for own in (validated, model))
        relative_error = np.nan
        if expected:
            velocity_error = inference.VelocityError((mae["u"] + mae["v"]) / 2, _velocity_share(mae, spreads))
            expected["p"] = inference.pressure_error(
                validated, model, flow, coverage, velocity_error, equation.residual
            )
            mae["p"], spreads["p"] = expected["p"].mae, expected["p"].spread
            relative_error = np.nan if doubts else mae["p"] / spreads["p"]
        doubts += judging.pressure_doubts(
            flow, relative_error, inference.liquid_is_split(model, momentum, coverage)
        )

    noise = {name: own.noise for name, own in expected.items() if own.noise}
    wild = wild_vectors(model, fields, noise) if {"u", "v"} & set(noise) else None
    metrics = {
        "scope": _scope(split),
        "mae": mae,
        "spread": spreads,
        "baseline": {"mae": {name: expected[name].baseline if expected else np.nan for name in mae}},
        "noise": {name: own.deviation for name, own in noise.items()},
        "wild_vectors": 0 if wild is None else len(wild),
        "errors": table,
        **physics,
        "refitted": trainer.stages[-1].refit,
        "gas_volume_drift": gas_drift(model, fields, coverage, settings),
        "stages": trainer.record.reports,
        "parameters": {
            "networks": _weight_count(trainer),
            "corrections": sum(own.coefficients.size for own in model.corrections.values()),
        },
    }
    metrics["notes"] = judging.notes(model, metrics, flow, split) + remarks
    error_models = {name: own.model for name, own in expected.items()}
    return Fit(model, error_models, settings, metrics, pd.DataFrame(trainer.record.history), wild, doubts)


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
    points = max((seen & ~split.held).sum() for seen in observed(flow.fields).values())
    log.info(
        "Networks for %s: %d layers of %d, %d weights in all. %d training points, in batches of %s.",
        *(
            names,
            settings.depth,
            settings.width,
            _weight_count(trainer),
            points,
            settings.batch_size or "all",
        ),
    )
    if saved:
        trainer.restore(*saved)
    trainer.run(deadline)
    return report(trainer, flow, coverage, split)

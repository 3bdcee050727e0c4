"""The training loop: the stages of a plan, each in rounds.

The rounds' lengths depend only on the settings and the data, and checkpoints come between them, so a run
that is resumed ends with the result of an unbroken one.
"""

import dataclasses
import logging
import math
import time
from typing import Any

import numpy as np
import tensorflow as tf

from bubbletool import progress
from bubbletool.checkpoints import Checkpoints
from bubbletool.errors import RunError
from bubbletool.pinn.model.fields import Model, under
from bubbletool.pinn.model.parameters import VISCOSITY, WEIGHTS, Parameters
from bubbletool.pinn.optimisers.ending import Ending
from bubbletool.pinn.terms.term import Round, Table
from bubbletool.pinn.training.plan import Stage, stages
from bubbletool.pinn.training.steps import Steps

log = logging.getLogger(__name__)

WARM_UP = 0.025  #: share of a stage over which the rate rises
#: Adam's later weights are preferred unless they validate this much worse than earlier ones.
OVERFIT = 1.15
#: A check of L-BFGS is a gain if some subnet's error falls by this share.
GAIN = 0.01
#: A lower momentum weight is chosen only if it lowers the held-out error by this share.
TRIAL_GAIN = 0.02
#: A constant's logarithm may have far to go, so its rate is this many times that of the weights.
CONSTANT_RATE = 3.0
#: Stands for the error of a constant field, which is zero, in a ratio.
NO_ERROR = 1e-30


@dataclasses.dataclass
class LoopState:
    """Everything about a run in progress that is not an array."""

    momentum_weight: float
    kept_at: list[float]  #: for each subnet, the fraction at which Adam was best
    stage: int = 0
    step: int = 0  #: within the stage
    fraction: float = 0.0  #: of the stage's schedule, which runs ahead of the steps under a time budget
    total_steps: int = 0
    idle: int = 0  #: checks of L-BFGS since its last gain
    ending: str | None = None  #: the name of the stage's `Ending`
    lowest: list[float] = dataclasses.field(default_factory=list)  #: each subnet's least validation error
    trial_error: float = math.inf  #: the held-out error of the velocity at the chosen momentum weight
    search: dict[str, Any] | None = None
    history: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    reports: list[dict[str, Any]] = dataclasses.field(default_factory=list)


def _flat(tree: dict[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, item in tree.items():
        if isinstance(item, dict):
            arrays |= _flat(item, f"{prefix}{name}.")
        else:
            arrays[prefix + name] = np.asarray(item)
    return arrays


def _arrays(parameters: Parameters) -> Parameters:
    return tf.nest.map_structure(np.array, parameters)


def _tensors(tree: dict[str, Any]) -> dict[str, Any]:
    return tf.nest.map_structure(tf.constant, tree)


class Trainer:
    """After `run`, `best` holds the final parameters and `validated` those before the refit.

    Held-out values choose between the latter's candidates, but never enter their gradient.
    """

    def __init__(self, steps: Steps, parameters: Parameters, checkpoints: Checkpoints) -> None:
        self.steps, self.checkpoints = steps, checkpoints
        self.problem, self.settings = steps.problem, steps.settings
        data, momentum = self.problem.data, self.problem.momentum
        self.validates = any(term.validates for term in data)
        points = sum(len(term.samples.points) for term in data)
        weight = momentum.first_weight if momentum else None
        self.stages = stages(self.settings, points, self.validates, weight, steps.gpu)
        #: The subnet whose validation error decides for each. The momentum equation ties p to the first.
        self.judges = [0 if momentum and net.name == "p" else i for i, net in enumerate(self.problem.subnets)]
        self.record = LoopState(weight or 0.0, [1.0] * len(self.judges))
        self.best, self.validated, self.before_trials = (_arrays(parameters) for _ in range(3))
        self.parameters = _tensors(parameters)
        self.state = steps.optimiser.init(self.parameters)
        self.search: Any = None

    def model(self, parameters: Parameters) -> Model:
        return Model(self.problem.subnets, _arrays(parameters))

    def tables(self, stage: Stage, step: int = 0, sampled: bool = False) -> list[Table]:
        now = Round(
            self.model(self.parameters), step, stage.refit, stage.trial or self.record.momentum_weight
        )
        return [term.table(now, sampled) for term in self.problem.terms]

    def save(self) -> None:
        self.record.search, search = None, {}
        if self.search:
            self.record.search, search = self.search.stored()
        trees = {
            name: getattr(self, name)
            for name in ("parameters", "best", "validated", "before_trials", "state")
        }
        state = {"record": vars(self.record), "settings": vars(self.settings)}
        self.checkpoints.save(state, _flat(trees | {"search": search}))

    def restore(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.record = LoopState(**state["record"])
        self.best, self.validated = under("best.", arrays), under("validated.", arrays)
        self.parameters = _tensors(under("parameters.", arrays))
        self.before_trials = under("before_trials.", arrays)
        self.state = _tensors({name: under(f"state.{name}.", arrays) for name in self.best})
        if self.record.search:
            from bubbletool.pinn.optimisers.lbfgs import Search

            self.search = Search.restored(self.record.search, under("search.", arrays))
        log.info("Going on from the checkpoint at step %d.", self.record.total_steps)

    def _errors(self, parameters: Parameters) -> list[np.ndarray]:
        model = self.model(parameters)
        return [term.errors(model) for term in self.problem.data]

    def _note(self, stage: Stage, parts: np.ndarray, parameters: Parameters) -> np.ndarray:
        """Add a row to the history, and return the validation error of each subnet that has data."""
        record = self.record
        if not np.isfinite(parts).all():
            raise RunError(
                f"The loss is not finite at step {record.total_steps} ({stage.name}). "
                "Run again with --restart and a lower --learning-rate, or --precision float64."
            )
        errors = self._errors(parameters)
        row = {"stage": stage.name, "step": record.total_steps, "loss": float(parts.sum())}
        row |= {f"loss_{name}": float(part) for name, part in zip(self.problem.names, parts, strict=True)}
        if self.validates and not stage.refit:
            for term, error in zip(self.problem.data, errors, strict=True):
                named = zip(term.subnet.fields, error * term.scale, strict=True)
                row |= {f"holdout_{name}": float(value) for name, value in named}
        record.history.append(row)
        return np.array([error.mean() for error in errors], float)

    def _keep(self, stage: Stage, parameters: Parameters, errors: np.ndarray, tolerance: float) -> np.ndarray:
        """Take each subnet's new weights as its best unless they validate worse; say which were taken."""
        always = stage.refit or bool(stage.trial) or not self.settings.patience
        acceptable = (errors <= tolerance * np.array(self.record.lowest)) | always
        taken = acceptable[self.judges]
        for name, leaf in parameters.items():
            # A physical constant goes with the stream function, which is the first subnet.
            rows = taken if name == WEIGHTS else taken[:1]
            self.best[name][rows] = leaf.numpy()[rows]
        self.record.lowest = np.minimum(self.record.lowest, errors).tolist()
        return taken

    def rates(self, stage: Stage, count: int, start: float, end: float) -> Parameters:
        """The rates of `count` steps that cover the stage's schedule from the fraction `start` to `end`."""
        fractions = start + (end - start) * (np.arange(count) + 0.5) / count
        shape = np.ones(count)
        if self.settings.decay:
            shape = np.minimum(fractions / WARM_UP, 1) * (1 - fractions)
        # A subnet that began to fit noise early goes on gently.
        gentle = np.square(self.record.kept_at) if self.record.stage else np.ones(len(self.judges))
        # (run, step, subnet), and then the three axes of a subnet's weights.
        rates = stage.rate * np.outer(shape, gentle).reshape(-1, min(count, stage.run), len(gentle), 1, 1, 1)
        tree = {name: rates if name == WEIGHTS else CONSTANT_RATE * rates[:, :, 0] for name in self.best}
        return {name: tf.constant(own, self.settings.precision) for name, own in tree.items()}

    def _adam_round(self, stage: Stage, least_share: float) -> Ending | None:
        """The round covers at least that share of the remaining schedule, to meet the deadline."""
        record = self.record
        count = min(stage.round, stage.steps - record.step)
        if count > stage.run:
            count -= count % stage.run  # whole runs
        share = min(1.0, max(count / (stage.steps - record.step), least_share))
        reached = record.fraction + share * (1 - record.fraction)
        tables = self.tables(stage, record.total_steps)
        rates = self.rates(stage, count, record.fraction, reached)
        done = tf.constant(record.total_steps)
        self.parameters, self.state, parts = self.steps.adam(self.parameters, self.state, tables, done, rates)
        record.step += count
        record.total_steps += count
        record.fraction = reached
        errors = self._note(stage, parts.numpy(), self.parameters)
        taken = self._keep(stage, self.parameters, errors, OVERFIT)
        if not record.stage:
            record.kept_at = np.where(taken, reached, record.kept_at).tolist()
        if share < 1:
            return None
        return Ending.ALL_STEPS if record.step == stage.steps else Ending.OUT_OF_TIME

    def _lbfgs_round(self, stage: Stage, least_share: float) -> Ending | None:
        record, lbfgs, tables = self.record, self.steps.lbfgs, self.tables(stage, sampled=True)
        context, size = (self.parameters, self.state, tables), sum(leaf.size for leaf in self.best.values())
        self.search = self.search or lbfgs.init(tf.zeros(size, tf.float64), context)
        self.search = lbfgs.step(self.search, min(stage.round, stage.steps - record.step), context)
        record.total_steps += self.search.iterations - record.step
        record.step = self.search.iterations
        parameters = self.steps.optimiser.displaced(self.parameters, self.state, self.search.results.position)
        errors = self._note(stage, self.steps.whole_loss(parameters, tables)[0].numpy(), parameters)
        gained = (errors < (1 - GAIN) * np.array(record.lowest)).any()
        record.idle = 0 if gained else record.idle + 1
        self._keep(stage, parameters, errors, 1.0)
        if record.step >= stage.steps:
            return Ending.ALL_STEPS
        if self.search.ending:
            return self.search.ending
        if self.settings.patience and record.idle >= self.settings.patience:
            return Ending.NO_GAIN
        return Ending.OUT_OF_TIME if least_share >= 1 else None

    def _measure(self, stage: Stage) -> tuple[float, np.ndarray]:
        """Go on from the best parameters, and return their loss and validation errors."""
        self.parameters = _tensors(self.best)
        parts = self.steps.parts(self.parameters, self.tables(stage, sampled=True)).numpy()
        return float(parts.sum()), self._note(stage, parts, self.parameters)

    def _begin(self, stage: Stage, deadline: float) -> None:
        record = self.record
        self.best = _arrays(self.before_trials if stage.trial else self.validated)
        loss, errors = self._measure(stage)
        record.reports.append({"stage": stage.name, "loss_before": loss, "errors_before": errors.tolist()})
        record.step, record.fraction, record.idle, record.lowest = 0, 0.0, 0, errors.tolist()
        record.ending = None if stage.steps else Ending.NO_STEPS.name
        if stage.optimizer == "lbfgs" and time.monotonic() >= deadline:
            record.ending = Ending.OUT_OF_TIME.name

    def _finish(self, stage: Stage) -> None:
        loss, errors = self._measure(stage)
        record, report = self.record, self.record.reports[-1]
        gains = 1 - errors / np.maximum(report.pop("errors_before"), NO_ERROR)
        report |= {"loss_after": loss, "steps": record.step, "reason": Ending[record.ending or ""].value}
        report["restarts"] = self.search.restarts if self.search else 0
        self.search = None
        if self.validates and not stage.refit:
            names = [term.subnet.name for term in self.problem.data]
            report["holdout_gain"] = dict(zip(names, gains.tolist(), strict=True))
        if VISCOSITY in self.best:
            report["viscosity_factor"] = math.exp(self.best[VISCOSITY].item())
        if not record.stage:
            self.before_trials = _arrays(self.best)
        if stage.trial and errors[0] < (1 - TRIAL_GAIN) * record.trial_error:
            record.trial_error, record.momentum_weight = errors[0], stage.trial
        elif stage.trial or stage.refit:
            return
        self.validated = _arrays(self.best)

    def _run_stage(self, stage: Stage, deadline: float) -> None:
        record = self.record
        if len(record.reports) == record.stage:
            self._begin(stage, deadline)
        advance = self._adam_round if stage.optimizer == "adam" else self._lbfgs_round
        durations: list[float] = []
        with progress.task(stage.name, stage.steps) as update:
            while not record.ending:
                started = time.monotonic()
                # The first round includes compilation, so it says nothing about the pace.
                pace = durations[-1] if len(durations) > 1 else 0.0
                share_of_time_left = pace / (deadline - started) if deadline > started else math.inf
                ending = advance(stage, share_of_time_left)
                record.ending = ending.name if ending else None
                durations.append(time.monotonic() - started)
                update(record.step, f"loss {record.history[-1]['loss']:.3e}")
                if self.checkpoints.due:
                    self.save()
        self._finish(stage)

    def run(self, deadline: float = math.inf) -> None:
        """Train to the end, or until `deadline` on the monotonic clock."""
        while self.record.stage < len(self.stages):
            stage, *later = self.stages[self.record.stage :]
            now, share = time.monotonic(), stage.time / sum(own.time for own in (stage, *later))
            self._run_stage(stage, now + share * (deadline - now))
            self.record.stage += 1
        if not self.stages[-1].refit:
            self.best = self.validated
        self.save()

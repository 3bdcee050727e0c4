"""The misfit to what was observed (BubbleNet, section 3.2)."""

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import Networks
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.samples import Samples
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.term import SOFTNESS, Round, Table, Term, quantised, robust

#: Of a term that keeps its gradient where the sigmoid saturates. Without it, "liquid everywhere" is a trap.
DIVERGENCE_WEIGHT = 0.3
#: The robust loss stays quadratic up to this many median misfits: Huber's 1.345 standard deviations, which
#: average Gaussian noise nearly as well as least squares.
HUBER = 2.0
#: Rows for the median misfit, for the validation error, and for a loss over all the points of large data.
MEDIAN_ROWS, VALIDATION_ROWS, SAMPLED_ROWS = 1024, 8192, 200_000


def fraction_loss(logit: tf.Tensor, fraction: tf.Tensor, settings: TrainSettings) -> tf.Tensor:
    """The misfit of the sigmoid of `logit`, plus Kullback and Leibler's divergence from the fraction."""
    squares, gas = tf.square(tf.sigmoid(logit) - fraction), tf.clip_by_value(fraction, 0, 1)
    divergence = (
        tf.nn.softplus(logit) - gas * logit + tf.math.xlogy(gas, gas) + tf.math.xlogy(1 - gas, 1 - gas)
    )
    misfit = robust(squares) if settings.loss == "robust" else squares
    return misfit + DIVERGENCE_WEIGHT * divergence


class DataTerm(Term):
    """The columns are the targets, and each target's weight (0 if it is missing)."""

    def __init__(self, subnet: Subnet, samples: Samples, settings: TrainSettings, gpu: bool) -> None:
        super().__init__(settings, gpu)
        self.subnet, self.samples = subnet, samples
        self.names, self.batch = subnet.fields, settings.batch_size or 0
        weights = {"p": settings.pressure_weight, "phi": settings.phase_weight}
        self.weight = weights.get(subnet.name, settings.velocity_weight)
        self.validates = samples.count < len(samples.points)
        self.whole = self.sampled = samples, self._blocks(samples)
        if settings.patience and len(samples.points) > SAMPLED_ROWS:
            few = samples.thinned(SAMPLED_ROWS)
            self.sampled = few, self._blocks(few)
        self._trained = self._scaled(samples.subset(np.arange(samples.count)).thinned(MEDIAN_ROWS))
        checked = samples.to_validate_on().thinned(VALIDATION_ROWS)
        self._checked = self._scaled(checked)
        #: (field,) from scaled errors to the user's units
        self.scale = subnet.scaling.at(checked.points[:, 2])[1].mean(axis=0)

    def _scaled(self, samples: Samples) -> list[np.ndarray]:
        scaling = self.subnet.scaling
        parts = scaling.inputs(samples.points), scaling.targets(samples.values, samples.points[:, 2])
        return [quantised(part, self.settings.precision) for part in parts]

    def _blocks(self, samples: Samples) -> tf.Tensor:
        inputs, targets = self._scaled(samples)
        known = np.isfinite(targets)
        # A field with gaps counts as much in all as one without.
        weights = known / np.maximum(known[: samples.count].mean(axis=0), 1 / samples.count)
        return self.blocks(np.column_stack([inputs, np.where(known, targets, 0), weights]))

    def errors(self, model: Model) -> np.ndarray:
        """(field,) mean absolute scaled errors on held-out points, or else on training points."""
        inputs, targets = self._checked
        errors = np.abs(model.scaled(self.subnet, inputs) - targets)
        return np.nansum(errors, axis=0) / np.maximum(np.isfinite(errors).sum(axis=0), 1)

    def table(self, now: Round, sampled: bool = False) -> Table:
        samples, rows = self.sampled if sampled else self.whole
        softness = SOFTNESS
        if self.settings.loss == "robust" and not self.subnet.sigmoid:
            inputs, targets = self._trained
            misfit = np.nanmedian(np.abs(now.model.scaled(self.subnet, inputs) - targets))
            softness = float(np.clip(HUBER * misfit, SOFTNESS, 1))
        return self.tabled(rows, len(samples.points) if now.refit else samples.count, softness)

    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        targets, known = tf.split(columns, 2, -1)
        if self.subnet.sigmoid:
            errors = fraction_loss(networks.logit(inputs), targets, self.settings)
        else:
            errors = tf.square(networks.outputs(self.subnet, inputs) - targets)
            errors = robust(errors, factors[0]) if self.settings.loss == "robust" else errors
        return errors * (known * self.weight)

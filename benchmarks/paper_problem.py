"""The paper's training problem at its real size, for the step benchmarks."""

import numpy as np

from bubbletool.checkpoints import Checkpoints
from bubbletool.flow.dataset import make_fields
from bubbletool.pinn.coverage import Coverage
from bubbletool.pinn.job import TrainingJob
from bubbletool.pinn.settings import PRESETS, TrainSettings
from bubbletool.settings import resolve


def paper_fields(nodes=2419, times=126):
    """A bubble in a channel, with all four fields. A step's cost does not depend on the values."""
    x, y = np.random.default_rng(0).uniform([0, 0], [15, 5], (nodes, 2)).T
    t = np.linspace(0, 5000, times)
    along = x - 2.5 - t[:, None] / 500
    phi = 1 / (1 + np.exp((np.hypot(along, y - 2.5) - 2) / 0.2))
    u = 6e-4 * y * (5 - y) * (1 + 0.2 * phi)
    return make_fields(
        x, y, t, {"u": u, "v": 1e-4 * phi * np.sin(along), "p": 810 - x / 1.5 - phi, "phi": phi}
    )


def trainer_of(fields, preset=None, gpu=False, **options):
    """A trainer at its first step, its flow and the split. TensorFlow must have been started."""
    from bubbletool.pinn.training.loop import Trainer
    from bubbletool.pinn.training.setup import prepare

    job = TrainingJob(fields, resolve(TrainSettings, options, preset, PRESETS), "The data")
    prepared = prepare(job.flow, Coverage(job.flow.support()), job.split, job.settings, gpu)
    return Trainer(*prepared, Checkpoints(None, {})), job.flow, job.split


def plain_arrays(trainer):
    """What another implementation needs: scaled points, targets (u, v, p, phi), stretch and layers."""
    pairs = [(term.subnet.scaling, term.samples) for term in trainer.problem.data]
    arrays = {
        "inputs": pairs[0][0].inputs(pairs[0][1].points),
        "targets": np.hstack([scaling.targets(own.values, own.points[:, 2]) for scaling, own in pairs]),
        "stretch": pairs[0][0].stretch,
        "weights": trainer.best["weights"],
    }
    return {name: array.astype(np.float32) for name, array in arrays.items()}

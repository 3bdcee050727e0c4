"""One step of `--preset paper` on 2419 x 126 points, beside nested tapes and DeepXDE.

Each runs in a process of its own, so that its peak memory is its own.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.harness import best_seconds, python, report
from benchmarks.paper_problem import paper_fields, plain_arrays, trainer_of
from benchmarks.reference_loss import tensorflow_step
from bubbletool.runtime import Hardware, start_tensorflow


def ours(trainer):
    import tensorflow as tf

    stage = trainer.stages[0]
    tables, rates = trainer.tables(stage), trainer.rates(stage, 1, 0, 1)
    gradient = trainer.steps.whole_loss(trainer.parameters, tables)[1]["weights"]
    return lambda: trainer.steps.adam(
        trainer.parameters, trainer.state, tables, tf.constant(0), rates
    ), gradient


def tapes(trainer):
    arrays = plain_arrays(trainer)
    step = tensorflow_step(arrays["inputs"], arrays["targets"], arrays["stretch"])
    weights = trainer.parameters["weights"]
    return lambda: step(weights), step(weights)[1]


def deepxde(trainer):
    """The same three networks and loss terms. Its weights are its own, so there is no gradient to compare."""
    os.environ["DDE_BACKEND"] = "tensorflow"
    import deepxde as dde

    arrays = plain_arrays(trainer)
    inputs, targets, stretch = arrays["inputs"], arrays["targets"], arrays["stretch"]

    def residuals(points, outputs):
        slope = [dde.grad.jacobian(outputs, points, i=0, j=axis) * stretch[axis] for axis in (0, 1)]
        bends = [dde.grad.hessian(outputs, points, component=1, i=a, j=a) * stretch[a] ** 2 for a in (0, 1)]
        fields = [slope[1], -slope[0], outputs[:, 1:2], outputs[:, 2:]]
        return [*(field - targets[:, i : i + 1] for i, field in enumerate(fields)), bends[0] + bends[1]]

    data = dde.data.PDE(dde.geometry.Hypercube([-1] * 3, [1] * 3), residuals, [], anchors=inputs)
    model = dde.Model(data, dde.nn.PFNN([3, *[[30] * 3] * 9, 3], "tanh", "Glorot normal"))
    model.compile("adam", lr=1e-3, verbose=0)
    return lambda: model.train_step(data.train_x, None, None), np.zeros(1)


def measure(name, times, gradient_file):
    start_tensorflow(Hardware("cpu"))
    step, gradient = globals()[name](trainer_of(paper_fields(times=int(times)), "paper")[0])
    np.save(gradient_file, gradient)
    step()
    print(best_seconds(step, 4))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        # DeepXDE needs more than 24 GB for all 126 times, so it is compared on a fifth of them.
        cases = {
            "ours": ("ours", 126),
            "tapes": ("tapes", 126),
            "fifth": ("ours", 25),
            "deepxde": ("deepxde", 25),
        }
        files = {name: Path(scratch, f"{name}.npy") for name in cases}
        costs = {
            name: python("-m", "benchmarks.pinn_step", *case, files[name]) for name, case in cases.items()
        }
        seconds = {name: float(cost.out.split()[-1]) for name, cost in costs.items()}
        own, theirs = np.load(files["ours"]), np.load(files["tapes"])
    report(
        "The paper's step against nested tapes, s", seconds["ours"], baseline=seconds["tapes"], at_most=0.4
    )
    report("A fifth of it against DeepXDE, s", seconds["fifth"], baseline=seconds["deepxde"], at_most=0.5)
    report("Its peak memory, MB", costs["ours"].peak_mb, at_most=1500)
    report("That of nested tapes, MB", costs["tapes"].peak_mb)
    report(
        "Its gradient against theirs, relative",
        np.linalg.norm(own - theirs) / np.linalg.norm(theirs),
        at_most=1e-4,
    )


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()

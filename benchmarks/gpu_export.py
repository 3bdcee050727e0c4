"""Export the compiled GPU steps as StableHLO, for a machine that has JAX and PyTorch but no TensorFlow.

python -m benchmarks.gpu_export export FOLDER SINGLE_BUBBLE.nc
python -m benchmarks.gpu_replay FOLDER RESULTS            (on the GPU machine)
python -m benchmarks.gpu_export score RESULTS SINGLE_BUBBLE.nc
"""

import dataclasses
import sys
from pathlib import Path

import numpy as np

import bubbletool
from benchmarks.harness import report
from benchmarks.paper_problem import paper_fields, plain_arrays, trainer_of
from bubbletool.runtime import Hardware, start_tensorflow

start_tensorflow(Hardware("cpu"))
import tensorflow as tf  # noqa: E402


def export(folder, name, function, *arguments, **extra):
    """The program, and its arguments in order."""
    compiled = tf.function(function, jit_compile=True, autograph=False)
    (folder / f"{name}.mlir").write_text(compiled.experimental_get_compiler_ir(*arguments)(stage="stablehlo"))
    np.savez_compressed(
        folder / f"{name}.npz", *[np.asarray(item) for item in tf.nest.flatten(arguments)], **extra
    )


def stage_arguments(trainer, stage, count):
    return (
        trainer.weights,
        trainer.state,
        trainer.tables(stage),
        tf.constant(0),
        trainer.rates(stage, count, 0, 1),
    )


def export_paper(folder):
    trainer, _ = trainer_of(paper_fields(), "paper", gpu=True)
    stage, steps = trainer.stages[0], trainer.steps
    export(
        folder,
        "paper-steps",
        steps.adam,
        *stage_arguments(trainer, stage, stage.run),
        points=trainer.samples[0].count,
    )
    small, _ = trainer_of(paper_fields(500, 20), "paper", gpu=True)
    export(
        folder,
        "paper-gradient",
        small.steps.whole_loss,
        small.weights,
        small.tables(stage),
        **plain_arrays(small),
    )


def export_default(folder, flow):
    trainer, _ = trainer_of(bubbletool.coarsen(flow), gpu=True)
    first, _, refit = trainer.stages
    weights, state, tables, done, rates = stage_arguments(trainer, first, first.steps)
    counts = [count for _, count in trainer.tables(refit)]

    def train(weights, state, tables, done, rates, counts, refit_rates):
        validated, state, _ = trainer.steps.adam(weights, state, tables, done, rates)
        everything = [(rows, count) for (rows, _), count in zip(tables, counts, strict=True)]
        return validated, trainer.steps.adam(validated, state, everything, done + first.steps, refit_rates)[0]

    export(
        folder,
        "default",
        train,
        weights,
        state,
        tables,
        done,
        rates,
        counts,
        trainer.rates(refit, refit.steps, 0, 1),
    )


def export_rules(folder):
    from bubbletool.foam.table.columns import without_units
    from bubbletool.foam.table.timeline import foam_at
    from bubbletool.metrics.perimeter_grid import Grid
    from bubbletool.rules import eulerian
    from bubbletool.rules.engines import xla_engine

    raft = bubbletool.simulate_raft(frames=90)
    trial = bubbletool.learn_rules(raft, preset="paper", organisms=10, generations=1)
    settings = dataclasses.replace(trial.settings, organisms=100_000)
    foam = without_units(bubbletool.read_bubbles(raft))
    seen = eulerian.observe(foam, 360.0, 1800.0, settings, Grid.around(settings.cell_size, foam))
    target = seen.grid.perimeters(foam_at(foam, 2160.0)) / settings.total_perimeter
    evolution = eulerian.make_evolution(xla_engine(for_gpu=True), settings)
    genes, data = tf.constant(evolution.random_genes()), evolution.placed(eulerian.fitness_data(seen, target))
    on_cpu = eulerian.make_evolution(xla_engine(), settings).errors(genes, data)
    del data["clock"]  # only a short rule reads it
    export(folder, "rules-errors", evolution.errors, genes, data, expected=on_cpu.numpy())
    export(folder, "rules-breed", evolution.breed, 0 * genes, on_cpu, tf.constant([0, 1]))


def score(results, flow):
    """Finish the model whose weights the GPU trained, and score it on the nodes that coarsening dropped."""
    from bubbletool.pinn.fit import corrected
    from bubbletool.pinn.model import Model

    fine, coarse = bubbletool.read_fields(flow), bubbletool.coarsen(flow)
    trainer, split = trainer_of(coarse, gpu=True)
    with np.load(results / "default.npz") as trained:
        trainer.validated, trainer.best = trained["validated"], trained["best"]
    model = corrected(trainer, coarse, split)[1]
    targets = {"u": 9e-7, "v": 8e-7, "p": 2.4e-3, "phi": 3.4e-4}
    for times, title in ((slice(None), "all times"), (slice(4, None), "after the impulsive start")):
        truth = fine.isel(time=times)
        for name, own in (("model", model), ("networks alone", Model(model.subnets, model.weights))):
            predicted = truth.copy(data=own.like(truth, list(targets)))
            for field, error in bubbletool.score(predicted, truth, trained_on=coarse)["mae"].items():
                report(f"GPU default, {name}, {title}: {field}", error, at_most=targets[field])


if __name__ == "__main__":
    action, place, flow_file = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
    if action == "score":
        score(place, flow_file)
    else:
        place.mkdir(parents=True, exist_ok=True)
        export_paper(place)
        export_default(place, flow_file)
        export_rules(place)

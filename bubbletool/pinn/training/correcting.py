"""Choosing, on the held-out nodes and times, which networks get a spline of what they miss."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import sparse

from bubbletool.flow.dataset import make_fields, mesh_moves, positions
from bubbletool.flow.domain.walls import Walls
from bubbletool.flow.interpolation import mean_error
from bubbletool.pinn.model.correction import Correction, additive, fit_correction
from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.physics import Flow
from bubbletool.pinn.samples import Split, held_out, observed, select
from bubbletool.pinn.training.loop import Trainer


class Candidate(NamedTuple):
    share: float  #: of the network that is kept
    smoothing: float


#: Where a network is far from its data, its wiggles between the nodes do harm, and less of it is better.
#: Chosen on the single bubble and the swarm.
CANDIDATES = (Candidate(1.0, 1e-3), Candidate(0.3, 3e-4), Candidate(0.0, 3e-4))
#: Each must get below this share of the best error at held-out nodes so far, and do no harm at the times.
WORTHWHILE = 0.93
#: A held-out time doubles an interval, which makes the error there about four times what it will be.
COUNTS = {"held-out nodes": 1.0, "held-out times": 0.25}


def _corrections(
    model: Model, subnet: Subnet, fields: xr.Dataset, walls: Walls | None, candidates: Sequence[Candidate]
) -> list[Correction]:
    """Splines of what the subnet misses of `fields`. Where a value is missing, the network is trusted."""
    seen = np.any(list(observed(fields[list(subnet.fields)]).values()), axis=0)
    scaling = subnet.scaling
    # The first state of a sudden start is exact already.
    times = seen.any(axis=1) & (fields["time"].values >= scaling.times[-1])
    part = select(fields, times, seen.any(axis=0))
    places, wanted = positions(part), np.stack([np.asarray(part[name], float).T for name in subnet.fields])
    count, combinations = len(places), sparse.eye_array(wanted[:, :, 0].size)
    if walls and subnet.name == "psi":
        # A wall adds places where the velocity in one direction is zero.
        places = np.vstack([places, walls.edges.mean(axis=1)])
        wanted = np.pad(wanted, [(0, 0), (0, len(walls.edges)), (0, 0)])
        at_nodes, at_walls = (
            sparse.eye_array(count, len(places)),
            sparse.eye_array(len(places), format="csr")[count:],
        )
        blocks = [[at_nodes, None], [None, at_nodes], [at_walls * own[:, None] for own in walls.directions.T]]
        combinations = sparse.block_array(blocks, format="csr")
    predicted = model.like(make_fields(places[:, 0], places[:, 1], part["time"], {}), subnet.fields)
    wanted, given = (additive(subnet, own) for own in (wanted, np.stack([v.T for v in predicted.values()])))
    wanted, size = np.where(np.isnan(wanted), given, wanted), scaling.scale[-1, 0] or 1
    offset = scaling.offset[-1][:, None, None]
    nodes = (places - scaling.centre[:2]) / scaling.reach[:2]
    times = (part["time"].values - scaling.centre[2]) / scaling.reach[2]
    residuals = [(wanted - offset - own.share * (given - offset)) / size for own in candidates]
    for residual, own in zip(residuals, candidates, strict=True):
        # The whole network obeys the walls already, in a thinner layer than the spline could.
        residual[:, count:] *= own.share < 1
    return [
        fit_correction(subnet, nodes, times, residual, *own, combinations)
        for residual, own in zip(residuals, candidates, strict=True)
    ]


def _validated(model: Model, flow: Flow, split: Split) -> dict[str, tuple[Candidate, Correction]]:
    """The best correction of each subnet whose held-out error one lowers enough."""
    training, parts = select(flow.fields, ~split.times, ~split.nodes), held_out(flow.fields, split)

    def errors(subnet: Subnet, correction: Correction | None) -> np.ndarray:
        """At the first part, which is the held-out nodes if there are any, and at all parts together."""
        trial = dataclasses.replace(model, corrections={subnet.name: correction} if correction else {})
        each = [
            COUNTS[title]
            * np.nansum(
                [mean_error(own, part[name].values) for name, own in trial.like(part, subnet.fields).items()]
            )
            for title, part in parts.items()
        ]
        return np.array([each[0], sum(each)])

    chosen = {}
    # A spline knows nothing of the momentum equation, and would undo it.
    for subnet in (net for net in model.subnets if not flow.liquid or net.name == "phi"):
        least = errors(subnet, None)
        for pair in zip(
            CANDIDATES, _corrections(model, subnet, training, flow.walls, CANDIDATES), strict=True
        ):
            if ((own := errors(subnet, pair[1])) < [WORTHWHILE, 1] * least).all():
                least, chosen[subnet.name] = own, pair
    return chosen


def corrected(trainer: Trainer, flow: Flow, split: Split) -> tuple[Model, Model]:
    """The model that was not trained on the held-out data and the final one, with the splines that help."""
    settings, validated, final = (
        trainer.settings,
        trainer.model(trainer.validated),
        trainer.model(trainer.best),
    )
    wanted = settings.correction and trainer.validates and settings.scaling == "physical"
    chosen = _validated(validated, flow, split) if wanted and not mesh_moves(flow.fields) else {}
    validated = dataclasses.replace(validated, corrections={name: own for name, (_, own) in chosen.items()})
    if not trainer.stages[-1].refit:
        return validated, validated
    renewed = {
        name: _corrections(final, final.subnet(name), flow.fields, flow.walls, [candidate])[0]
        for name, (candidate, _) in chosen.items()
    }
    return validated, dataclasses.replace(final, corrections=renewed)

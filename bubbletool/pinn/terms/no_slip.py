"""No flow through a wall, and none along it unless it slips."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from bubbletool.flow.dataset import Patch
from bubbletool.flow.domain.walls import blocked_directions
from bubbletool.pinn.model.parameters import Networks
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.term import Round, Table, Term, robust

ROWS = 8192
#: Its batch is this share of the data's, or this many points if the data's is all of them.
BATCH_SHARE, WHOLE_BATCH = 0.25, 128


class WallTerm(Term):
    """The velocity in a forbidden direction is the first column plus the others times the outputs."""

    names = ("walls",)

    def __init__(
        self,
        subnets: Sequence[Subnet],
        walls: Sequence[Patch],
        times: np.ndarray,
        settings: TrainSettings,
        gpu: bool,
    ) -> None:
        super().__init__(settings, gpu)
        self.subnets, self.batch = subnets, self.share_of_batch(BATCH_SHARE, WHOLE_BATCH)
        edges, directions = blocked_directions(walls)
        random = np.random.default_rng([settings.seed, 4])
        chosen = random.integers(len(edges), size=ROWS)
        start, end = edges[chosen].transpose(1, 0, 2)
        time = np.interp(random.uniform(0, len(times) - 1, ROWS), np.arange(len(times)), times)
        points = np.column_stack([start + random.random((ROWS, 1)) * (end - start), time])
        offsets, scales = zip(*(subnet.scaling.at(time) for subnet in subnets), strict=True)
        offset, scale = np.hstack(offsets), np.hstack(scales)
        directions = directions[chosen] / (scale.max() or 1)
        inputs = subnets[0].scaling.inputs(points)
        self.rows = self.blocks(
            np.column_stack([inputs, (directions * offset).sum(axis=1), directions * scale])
        )

    def table(self, now: Round, sampled: bool = False) -> Table:
        return self.tabled(self.rows, ROWS)

    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        first = self.subnets[0].scaling
        outputs = [networks.outputs(net, net.scaling.inputs_from(first, inputs)) for net in self.subnets]
        one_and_outputs = tf.concat([tf.ones_like(inputs[..., :1]), *outputs], -1)
        speed = tf.reduce_sum(columns * one_and_outputs, -1, keepdims=True)
        return self.settings.wall_weight * robust(tf.square(speed))

"""The interface moves with the velocity: phi is constant along the paths of the fluid.

As a residual, that equation lets a bubble fade at one saved place and appear at the next. So it is used in
integral form. Each observed point is carried by the model's velocity to the next saved time, or the one
before, and on the way it is given the blend of its own phi and the model's at the far end. A
divergence-free velocity keeps volumes, so that blend keeps the gas's volume too.
"""

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import Networks
from bubbletool.pinn.model.subnet import Subnet
from bubbletool.pinn.samples import Samples
from bubbletool.pinn.settings import TrainSettings
from bubbletool.pinn.terms.data import fraction_loss
from bubbletool.pinn.terms.term import Round, Table, Term

#: Paths that are followed before each round, and the most steps of the midpoint rule along each.
PATHS, MOST_STEPS = 2048, 8
#: A step covers at most this share of the domain's half width, on this share of the paths.
STEP_LENGTH, MOST_PATHS = 0.1, 0.9
#: Its batch is this share of the data's, or this many points if the data's is all of them.
BATCH_SHARE, WHOLE_BATCH = 0.5, 256
#: The term has its full weight once carrying phi leaves this share of the change between saved times, and
#: none at twice that: early in training, or where the gas dissolves or leaves the plane.
EXPLAINED = 0.35
NO_CHANGE = 1e-9


class Transport(Term):
    """`rate` turns the velocity into lengths over times. The columns are phi, and 1 where it is usable."""

    names = ("transport",)

    def __init__(self, subnet: Subnet, samples: Samples, rate: float, settings: TrainSettings, gpu: bool):
        super().__init__(settings, gpu)
        self.subnet, self.samples, self.rate = subnet, samples, rate
        self.batch = self.share_of_batch(BATCH_SHARE, WHOLE_BATCH)
        self.all_times = np.unique(samples.points[:, 2])
        self.training_times = np.unique(samples.points[: samples.count, 2])
        self.low, self.high = samples.points[:, :2].min(axis=0), samples.points[:, :2].max(axis=0)
        self.unexplained = np.nan  #: the share of phi's change that the last round's paths did not explain

    def _paths(self, model: Model, points: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """(step + 1, point, 3) the points, carried over those spans of time."""

        def change(points: np.ndarray) -> np.ndarray:
            u, v = model.at(points, "uv").values()
            return np.column_stack([self.rate * u, self.rate * v, np.ones(len(u))]) * spans[:, None]

        slope = change(points)
        distance = np.quantile(np.hypot(*slope[:, :2].T), MOST_PATHS) / self.subnet.scaling.reach[:2].mean()
        steps = int(np.clip(np.nan_to_num(np.ceil(distance / STEP_LENGTH)), 2, MOST_STEPS))
        path = [points]
        for step in range(steps):
            if step:
                slope = change(path[-1])
            midpoint = path[-1] + slope / (2 * steps)
            path.append(path[-1] + change(midpoint) / steps)
        return np.stack(path)

    def _inside(self, points: np.ndarray) -> np.ndarray:
        return ((self.low <= points[..., :2]) & (points[..., :2] <= self.high)).all(axis=-1)

    def table(self, now: Round, sampled: bool = False) -> Table:
        random, samples = np.random.default_rng([self.settings.seed, 5, now.step]), self.samples
        chosen = random.integers(len(samples.points) if now.refit else samples.count, size=PATHS)
        points, own = samples.points[chosen], samples.values[chosen, 0]
        times = self.all_times if now.refit else self.training_times
        index, direction = np.searchsorted(times, points[:, 2]), random.choice([-1, 1], PATHS)
        # From the first time a path can only go forwards, and from the last only back.
        direction[(index + direction < 0) | (index + direction == len(times))] *= -1
        far_time = times[index + direction]
        path = self._paths(now.model, points, far_time - points[:, 2])
        ends = np.vstack([path[-1], np.column_stack([points[:, :2], far_time])])
        carried, still = np.split(now.model.at(ends, ["phi"])["phi"], 2)
        carried = np.where(self._inside(path[-1]), carried, own)
        self.unexplained = np.abs(carried - own).sum() / max(np.abs(still - own).sum(), NO_CHANGE)

        # Each path serves the half of its interval that is nearer to its start, at two random places.
        share = random.uniform(0, 0.5, (2, PATHS))
        step, within = np.divmod(share * (len(path) - 1), 1)
        before, after = (path[step.astype(int) + ahead, np.arange(PATHS)] for ahead in (0, 1))
        places = before + within[..., None] * (after - before)
        columns = [self.subnet.scaling.inputs(places), own + share * (carried - own), self._inside(places)]
        rows = np.nan_to_num(np.dstack(columns).reshape(2 * PATHS, -1))
        trust = np.nan_to_num(np.clip(2 - self.unexplained / EXPLAINED, 0, 1))
        return self.tabled(self.blocks(rows), len(rows), trust * self.settings.transport_weight)

    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        fraction, usable = tf.split(columns, 2, -1)
        return factors[0] * usable * fraction_loss(networks.logit(inputs), fraction, self.settings)

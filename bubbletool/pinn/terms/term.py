"""What a term of the loss is: points, and a penalty on a residual at each."""

import abc
import dataclasses
import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from bubbletool.pinn.model.fields import Model
from bubbletool.pinn.model.parameters import Networks
from bubbletool.pinn.settings import TrainSettings

#: The robust loss is quadratic in errors below this, in scaled units, and linear above.
SOFTNESS = 0.01
#: Points that pass through the layers together. On a CPU they then stay in its cache.
CHUNK = 1024
#: On a GPU this many chunks are one batched product.
GPU_CHUNKS = 512
#: Scaled data is rounded to this, so that other units or another origin give the very same numbers.
QUANTUM = {"float32": 2.0**-20, "float64": 2.0**-36}


class Table(NamedTuple):
    rows: tf.Tensor  #: (block, [chunk,] point, column): three inputs, and then the term's own columns
    used: tf.Tensor  #: how many of them, from the first, are in use
    factors: tf.Tensor  #: numbers of the term's that change from round to round


@dataclasses.dataclass(frozen=True)
class Round:
    """What a term may choose its points by, before each round of steps."""

    model: Model  #: as trained so far
    step: int  #: steps so far, which seeds any random choice
    refit: bool  #: whether the held-out data is in use
    momentum_weight: float


def quantised(array: np.ndarray, dtype: str) -> np.ndarray:
    return (np.round(array / QUANTUM[dtype]) * QUANTUM[dtype]).astype(dtype)


def robust(squares: tf.Tensor, softness: tf.Tensor | float = SOFTNESS) -> tf.Tensor:
    """The absolute value, smoothed near zero (Charbonnier's loss), from the square."""
    return tf.sqrt(squares + softness**2) - softness


class Term(abc.ABC):
    names: tuple[str, ...]  #: of its parts, as the history shows them
    batch: int  #: points in an Adam step; 0 for all

    def __init__(self, settings: TrainSettings, gpu: bool) -> None:
        self.settings, self.gpu = settings, gpu

    @abc.abstractmethod
    def table(self, now: Round, sampled: bool = False) -> Table:
        """Its points for this round, always of one shape. `sampled` allows fewer, for a loss over all."""

    @abc.abstractmethod
    def losses(
        self, networks: Networks, inputs: tf.Tensor, columns: tf.Tensor, factors: tf.Tensor
    ) -> tf.Tensor:
        """(..., name) weighted penalties at (..., 3) inputs."""

    def share_of_batch(self, share: float, otherwise: int) -> int:
        """That share of the data's batch; `otherwise` if the data's is all of its points."""
        return int(share * self.settings.batch_size) if self.settings.batch_size else otherwise

    def blocks(self, rows: np.ndarray) -> tf.Tensor:
        """(point, column) rows, laid out for a `Table`."""
        block_size = CHUNK * GPU_CHUNKS if self.gpu else CHUNK
        blocks = math.ceil(len(rows) / block_size)
        chunks = math.ceil(len(rows) / (blocks * CHUNK))
        shape = (blocks, chunks, CHUNK) if self.gpu else (blocks, min(CHUNK, len(rows)))
        rows = np.pad(quantised(rows, self.settings.precision), [(0, math.prod(shape) - len(rows)), (0, 0)])
        return tf.constant(rows.reshape(*shape, -1))

    def tabled(self, rows: tf.Tensor, used: int, *factors: float) -> Table:
        # Three digits keep the rounding of other units out of the training.
        rounded = [float(f"{factor:.3g}") for factor in factors]
        return Table(rows, tf.constant(used), tf.constant(rounded, self.settings.precision))

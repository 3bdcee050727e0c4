"""Where a population is evolved: in NumPy if it is small, and otherwise compiled by XLA."""

import contextlib
import dataclasses
import functools
import logging
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bubbletool.runtime import Hardware, running_on, start_tensorflow

log = logging.getLogger(__name__)

#: Below this many organisms, loading TensorFlow takes longer than NumPy needs for the whole run.
COMPILE_FROM = 5000


@dataclasses.dataclass(frozen=True)
class Engine:
    arrays: Any  #: the few array functions that evolution needs, under NumPy's names
    compile: Callable[[Callable[..., Any]], Callable[..., Any]]
    place: Callable[[np.ndarray], Any]  #: puts an array on the device
    #: float32 draws of a shape, which depend on a key of two integers alone.
    uniform: Callable[[Any, tuple[int, int]], Any]
    #: Applies a function from rows to numbers, so many rows at a time.
    in_batches: Callable[[Callable[[Any], Any], Any, int], Any]


def _in_numpy_batches(function: Callable[[Any], Any], rows: np.ndarray, size: int) -> np.ndarray:
    return np.concatenate([function(rows[first : first + size]) for first in range(0, len(rows), size)])


NUMPY = Engine(
    arrays=np,
    compile=lambda function: function,
    place=np.asarray,
    uniform=lambda key, shape: np.random.default_rng(key).random(shape, np.float32),
    in_batches=_in_numpy_batches,
)


def xla_engine(for_gpu: bool = False) -> Engine:
    """A CPU works through batches that fit its cache. A GPU takes the whole population at once."""
    import tensorflow as tf

    def in_batches(function: Callable[[Any], Any], rows: Any, size: int) -> Any:
        count, length = rows.shape
        if for_gpu or count <= size:
            return function(rows)
        padding = rows[: -count % size]  # fills the last batch
        batches = tf.reshape(tf.concat([rows, padding], axis=0), (-1, size, length))
        return tf.reshape(tf.map_fn(function, batches), [-1])[:count]

    arrays = types.SimpleNamespace(
        abs=tf.abs,
        arange=tf.range,
        argmin=tf.argmin,
        astype=tf.cast,
        clip=tf.clip_by_value,
        cumsum=tf.cumsum,
        exp=tf.exp,
        maximum=tf.maximum,
        min=tf.reduce_min,
        minimum=tf.minimum,
        sum=tf.reduce_sum,
        take=tf.gather,
        where=tf.where,
    )
    return Engine(
        arrays=arrays,
        compile=functools.partial(tf.function, jit_compile=True, autograph=False),
        place=tf.identity,
        uniform=lambda key, shape: tf.random.stateless_uniform(shape, key, alg="philox"),
        in_batches=in_batches,
    )


@contextlib.contextmanager
def started_engine(hardware: Hardware, organisms: int) -> Iterator[Engine]:
    if organisms < COMPILE_FROM and hardware.device.lower() in ("auto", "cpu"):
        log.info("Device: CPU, 1 thread")
        yield NUMPY
    else:
        device = start_tensorflow(hardware)
        with running_on(device):
            yield xla_engine(device.is_gpu)

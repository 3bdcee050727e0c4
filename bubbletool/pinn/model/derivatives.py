"""Derivatives of any order, carried forward through tanh by Faà di Bruno's formula.

A stream is named by the coordinates that it is a derivative by, in alphabetical order: "x", "tx", "xyy". A
sum such as "xx+yy" is carried as one stream, which is how a Laplacian costs less than its parts.
"""

import functools
import math
import operator
from collections import Counter
from collections.abc import Iterable, Iterator

import tensorflow as tf
from numpy.polynomial import Polynomial

AXES = "xyt"
LAPLACIAN = "xx+yy"

Streams = dict[str, tf.Tensor]


def by(stream: str, axes: str) -> str:
    """The name of a stream's derivative by those axes."""
    return "+".join("".join(sorted(part + axes)) for part in stream.split("+"))


def _partitions(axes: str) -> Iterator[list[str]]:
    """Every way to share the letters out among blocks."""
    if not axes:
        yield []
        return
    for blocks in _partitions(axes[1:]):
        yield [axes[0], *blocks]
        for index, block in enumerate(blocks):
            yield [*blocks[:index], axes[0] + block, *blocks[index + 1 :]]


@functools.cache
def _products(stream: str) -> Counter[tuple[str, ...]]:
    """The products of lower streams in the chain rule for this one, and how often each occurs."""
    splits = (blocks for part in stream.split("+") for blocks in _partitions(part))
    return Counter(tuple(sorted(sorted(blocks), key=len)) for blocks in splits if len(blocks) > 1)


def needed(wanted: Iterable[str]) -> list[str]:
    """The wanted streams, and the lower ones that they are computed from."""
    return sorted(
        {lower for stream in wanted for blocks in ([stream], *_products(stream)) for lower in blocks}
    )


def _tanh_ratio(order: int) -> Polynomial:
    """That derivative of tanh over its first, as a polynomial in tanh."""
    if order == 1:
        return Polynomial([1])
    first = Polynomial([1, 0, -1])
    return (first * _tanh_ratio(order - 1)).deriv()


def times_tanh_slope(output: tf.Tensor, change: tf.Tensor) -> tf.Tensor:
    """(1 - output^2) change, as one operation."""
    return tf.raw_ops.TanhGrad(y=output, dy=change)


def through_tanh(output: tf.Tensor, streams: Streams) -> Streams:
    """The streams of `output`, from those of the tanh's argument."""

    @functools.cache
    def product(order: int, blocks: tuple[str, ...]) -> tf.Tensor:
        """`_tanh_ratio` of that order, times those streams. Products that start alike share the work."""
        if blocks:
            return product(order, blocks[:-1]) * streams[blocks[-1]]
        powers = [(n, float(c)) for n, c in enumerate(_tanh_ratio(order).coef) if c]
        return functools.reduce(operator.add, [math.prod([output] * n, start=c) for n, c in powers])

    def chained(name: str) -> tf.Tensor:
        parts = [(count, product(len(blocks), blocks)) for blocks, count in _products(name).items()]
        return tf.add_n([streams[name], *(part if count == 1 else count * part for count, part in parts)])

    return {name: times_tanh_slope(output, chained(name)) for name in streams}

"""Converting the network for LiteRT. `make segmenter` does it, so that users need not load TensorFlow."""

import contextlib
import io
from pathlib import Path

import numpy as np
import tensorflow as tf

from bubbletool.foam.segment.lite import PROGRAM, as_stored
from bubbletool.foam.segment.network import traced
from bubbletool.foam.segment.weights import weight_shapes


def write_program(path: Path = PROGRAM) -> None:
    """Store the converted network with its weights blanked out, and the place in it of each."""
    random = np.random.default_rng(0)
    markers = {name: random.standard_normal(shape, np.float32) for name, shape in weight_shapes().items()}
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced(markers)], tf.Module())
    with contextlib.redirect_stdout(io.StringIO()):
        program = bytearray(converter.convert())
    places = {}
    for name, values in markers.items():
        marker = as_stored(values)
        place = program.index(marker)
        program[place : place + len(marker)] = bytes(len(marker))
        places[name] = np.array(place)
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, program=np.frombuffer(program, np.uint8), **places)

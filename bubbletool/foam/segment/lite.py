"""Running the network on a CPU with LiteRT, which loads at once, where TensorFlow takes seconds.

The package holds the network as `conversion` left it, with blanks for the weights. So a segmenter's file is
only numbers, never a program, and one of any age runs here.
"""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.npz import read_arrays
from bubbletool.runtime import without_chatter

PROGRAM = Path(__file__).with_name("program.npz")


def as_stored(values: np.ndarray) -> bytes:
    """A kernel or a bias as LiteRT holds it, with the output channel first."""
    return np.moveaxis(values, -1, 0).astype("<f4").tobytes()


class LiteNetwork:
    """Any thread may call it."""

    def __init__(self, weights: Mapping[str, np.ndarray], threads: int, path: Path = PROGRAM) -> None:
        stored = read_arrays(path)
        program = bytearray(stored["program"])
        for name, values in weights.items():
            place, content = int(stored[name]), as_stored(values)
            program[place : place + len(content)] = content
        self.program, self.threads = bytes(program), threads
        self.own = threading.local()  #: an interpreter serves one thread
        with without_chatter():  # the first of a process announces itself
            self._interpreter().allocate_tensors()

    def _interpreter(self) -> Any:
        from ai_edge_litert.interpreter import Interpreter

        if not hasattr(self.own, "interpreter"):
            # Workers have a core each already. More threads would only wait for one another.
            is_worker = threading.current_thread() is not threading.main_thread()
            threads = 1 if is_worker else self.threads
            self.own.interpreter = Interpreter(model_content=self.program, num_threads=threads)
        return self.own.interpreter

    def __call__(self, contrast: np.ndarray) -> np.ndarray:
        interpreter = self._interpreter()
        entrance = interpreter.get_input_details()[0]["index"]
        interpreter.resize_tensor_input(entrance, (1, *contrast.shape))
        interpreter.allocate_tensors()
        interpreter.set_tensor(entrance, np.ascontiguousarray(contrast[None], np.float32))
        interpreter.invoke()
        found: np.ndarray = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        return found[0]

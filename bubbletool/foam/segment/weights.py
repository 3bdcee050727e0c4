"""The segmenter's weights: their shapes, their first values and their file."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.segment import maps
from bubbletool.npz import read_arrays
from bubbletool.provenance import check_format_version
from bubbletool.verdict import Verdict

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("segmenter.npz")
LEVELS = ((32, 0), (48, 1), (80, 1), (112, 2))  #: channels and residual blocks, at 1/2 to 1/16 of the size
LARGEST_FILE = 20e6  #: bytes, unpacked


def kernel_shapes() -> dict[str, tuple[int, int, int, int]]:
    shapes, before = {}, 2
    for level, (width, blocks) in enumerate(LEVELS):
        side = 3 if level else 6
        shapes[f"down{level}"] = (side, side, before, width)
        for block in range(blocks):
            shapes[f"inner{level}.{block}"] = shapes[f"outer{level}.{block}"] = (3, 3, width, width)
        if level:
            shapes[f"up{level - 1}"] = (1, 1, width, 4 * before)
            shapes[f"merge{level - 1}"] = (3, 3, before, before)
        before = width
    return shapes | {"head": (1, 1, LEVELS[0][0], maps.COUNT), "head1": (1, 1, LEVELS[1][0], 4 * maps.COUNT)}


def weight_shapes() -> dict[str, tuple[int, ...]]:
    kernels = kernel_shapes()
    return {**kernels, **{f"{name}.bias": shape[-1:] for name, shape in kernels.items()}}


def initial_weights(random: np.random.Generator) -> dict[str, np.ndarray]:
    """He's, but small where a block rejoins its input, and at the head."""
    weights = {}
    for name, shape in kernel_shapes().items():
        gain = 1.0
        if name.startswith(("outer", "head")):
            gain = 0.2
        elif name.startswith("up"):
            gain = 0.7
        weights[name] = (gain * np.sqrt(2 / np.prod(shape[:3])) * random.standard_normal(shape)).astype("f")
        weights[f"{name}.bias"] = np.zeros(shape[-1], np.float32)
    weights["head.bias"][maps.RAYS] = 2
    return weights


def save_weights(weights: Mapping[str, np.ndarray], path: Path, about: Mapping[str, Any]) -> None:
    record = json.dumps({"kind": "segmenter", "format_version": FORMAT_VERSION, **about})
    arrays: dict[str, Any] = {name: values.astype(np.float16) for name, values in weights.items()}
    with path.open("wb") as file:
        np.savez_compressed(file, about=np.array(record), **arrays)


def load_weights(path: Path = SHIPPED) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The weights, and the record that was saved with them."""
    shapes = weight_shapes()
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > LARGEST_FILE:
                raise ValueError("it is too large")
        stored = read_arrays(path)
        about = json.loads(str(stored["about"]))
        check_format_version(about["format_version"], FORMAT_VERSION, path)
        Verdict.restored(about.get("verdict"))  # so that a damaged one is reported here
        weights = {name: stored[name].astype(np.float32).reshape(shape) for name, shape in shapes.items()}
        if not all(np.isfinite(values).all() for values in weights.values()):
            raise ValueError("its weights are not finite")
    except InputError:
        raise
    except (zipfile.BadZipFile, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot use {path} as a segmenter ({error}). Give a file that train-segmenter wrote."
        ) from error
    return weights, about


def usable_verdict(about: Mapping[str, Any], path: Path, despite_verdict: bool) -> Verdict:
    """The verdict in a segmenter's record. A failed one is refused, unless the user insists."""
    verdict = Verdict.restored(about.get("verdict"))
    if not despite_verdict:
        verdict.refuse_if_unusable(str(path))
    return verdict

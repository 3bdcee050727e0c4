"""Finding the bubbles of a picture with the network, at every size."""

import dataclasses
import functools
import hashlib
import os
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from bubbletool.foam.segment import maps
from bubbletool.foam.segment.edges import refine
from bubbletool.foam.segment.lite import LiteNetwork
from bubbletool.foam.segment.merging import merge, partly_hidden
from bubbletool.foam.segment.proposals import Network, Proposals, propose
from bubbletool.foam.segment.settings import SURE
from bubbletool.foam.segment.weights import SHIPPED, load_weights, usable_verdict
from bubbletool.foam.segmentation import Segmentation
from bubbletool.provenance import digest
from bubbletool.runtime import Hardware, cpu_allowance, start_tensorflow
from bubbletool.verdict import Verdict

SHORTEST_SIDE = 32  #: pixels of the smallest copy
SPECK = 4.0  #: the radius, in pixels, below which bubbles are found better in an enlarged copy
SPECKS = 0.15  #: the share of the bubbles that must be so small
ENLARGED = 16e6  #: the most pixels that a picture to be enlarged may have
SMALL = 0.3e6  #: pixels of a picture that is so quick to enlarge that any small bubble is reason enough
AMPLE = 9.0  #: a radius, in pixels of a copy, at which a larger copy adds nothing
EDGE_BLUR = 0.7  #: pixels
GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")  #: NVIDIA's, that of WSL, and AMD's

_STARTING = threading.Lock()


def zooms_for(shape: tuple[int, ...]) -> list[float]:
    return [1.0, *(0.5**step for step in range(1, 6) if min(shape) * 0.5**step >= SHORTEST_SIDE)]


@dataclasses.dataclass(frozen=True)
class Survey:
    zooms: Sequence[float]
    #: What each zoom showed in the sample pictures, by their hash, so that they need not be looked at again.
    seen: dict[bytes, dict[float, Proposals]] = dataclasses.field(default_factory=dict)


def _may_have_gpu() -> bool:
    """Whether it is worth loading TensorFlow to ask."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path(path).exists() for path in GPU_DRIVERS)


def _network_on(hardware: Hardware, weights: Mapping[str, np.ndarray]) -> Network:
    """TensorFlow runs the network on a GPU, and LiteRT on a CPU."""
    request = hardware.device.lower()
    on_cpu = request == "cpu" or (request == "auto" and not _may_have_gpu())
    device = None if on_cpu else start_tensorflow(hardware)
    if device is None or not device.is_gpu:
        return LiteNetwork(weights, hardware.threads or cpu_allowance())
    from bubbletool.foam.segment.network import UNet

    return UNet(weights, device)


class Finder:
    """Any thread may use it."""

    def __init__(self, weights: Mapping[str, np.ndarray], hardware: Hardware) -> None:
        self.network = _network_on(hardware, weights)

    def _proposals(
        self, image: np.ndarray, zooms: Sequence[float], known: dict[float, Proposals]
    ) -> Proposals:
        known |= {zoom: propose(self.network, image, zoom) for zoom in zooms if zoom not in known}
        return Proposals.joined([known[zoom] for zoom in zooms])

    def survey(self, samples: Sequence[np.ndarray]) -> Survey:
        """The zooms that pictures like these need."""
        zooms, radii = zooms_for(samples[0].shape), []
        seen: dict[bytes, dict[float, Proposals]] = {}
        for grey in samples:
            proposals = self._proposals(maps.stretched(grey), zooms, seen.setdefault(_key(grey), {}))
            radii.append(merge(proposals, SURE, grey.size)[0].radius)
        radius = np.concatenate(radii)
        many = np.count_nonzero(radius < SPECK) > max(SPECKS * len(radius), 5)
        if (many and samples[0].size <= ENLARGED) or (
            samples[0].size <= SMALL and (radius < 1.5 * SPECK).any()
        ):
            zooms = [2.0, *zooms]
        elif len(samples) > 1 and min(map(len, radii)) >= 20:  # fewer say too little of the other frames
            zooms = [zoom for zoom in zooms[:-1] if radius.min() * zoom / 2 < AMPLE] + zooms[-1:]
        return Survey(zooms, seen)

    def find(self, grey: np.ndarray, survey: Survey | None = None, least: float = SURE) -> Segmentation:
        """The bubbles whose confidence is at `least` that."""
        survey = survey or self.survey([grey])
        proposals = self._proposals(maps.stretched(grey), survey.zooms, survey.seen.get(_key(grey), {}))
        found, unexplained = merge(proposals, least, grey.size)
        image = maps.stretched(grey)  # made again, so that it takes no room during the merging
        outlines = refine(cv2.GaussianBlur(image, (0, 0), EDGE_BLUR, dst=image), found)
        del image
        columns = {"confidence": found.confidence.round(3), "hidden": partly_hidden(found)}
        return Segmentation.painted(outlines, grey.shape, columns, unexplained)


def _key(grey: np.ndarray) -> bytes:
    return hashlib.sha1(np.ascontiguousarray(grey).data, usedforsecurity=False).digest()


@functools.lru_cache(maxsize=1)
def _loaded(path: Path, content: str, hardware: Hardware) -> tuple[Finder, dict[str, Any]]:
    weights, about = load_weights(path)
    return Finder(weights, hardware), about


def load_finder(
    model: Path | None, hardware: Hardware, despite_verdict: bool = False
) -> tuple[Finder, Verdict]:
    """With the weights of a file, or else with those of the package; and the verdict on them."""
    path = Path(model or SHIPPED)
    with _STARTING:
        finder, about = _loaded(path, digest(path), hardware)
    return finder, usable_verdict(about, path, despite_verdict)

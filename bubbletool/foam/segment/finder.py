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
from bubbletool.foam.segment.judging import least_confidence, unexplained_share
from bubbletool.foam.segment.lite import LiteNetwork
from bubbletool.foam.segment.merging import merge, partly_hidden
from bubbletool.foam.segment.proposals import MapMaker, Proposals, Sight, propose
from bubbletool.foam.segment.settings import SURE
from bubbletool.foam.segment.weights import SHIPPED, load_weights, usable_verdict
from bubbletool.foam.segmentation import Segmentation
from bubbletool.provenance import digest
from bubbletool.runtime import Hardware, cpu_allowance, start_tensorflow
from bubbletool.verdict import Verdict

REDUCTIONS = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
SHORTEST_SIDE = 32  #: pixels of the smallest copy
SPECK = 4.0  #: the radius, in pixels, below which bubbles are found better in an enlarged copy
SPECKS = 0.15  #: the share of the bubbles that must be so small
FEW_SPECKS = 5  #: so many are no reason, whatever their share
ENLARGED = 16e6  #: the most pixels that a picture to be enlarged may have
#: A picture of `SMALL` pixels is so quick to enlarge that one bubble under a `SMALLISH` radius will do.
SMALL, SMALLISH = 0.3e6, 6.0
TELLING = 20  #: a sample frame with fewer bubbles says too little of the sizes in the others
AMPLE = 9.0  #: a radius, in pixels of a copy, at which a larger copy adds nothing
EDGE_BLUR = 0.7  #: pixels
GPU_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")  #: NVIDIA's, that of WSL, and AMD's

_STARTING = threading.Lock()


def zooms_for(shape: tuple[int, ...]) -> list[float]:
    return [1.0, *(zoom for zoom in REDUCTIONS if min(shape) * zoom >= SHORTEST_SIDE)]


@dataclasses.dataclass(frozen=True)
class Survey:
    zooms: Sequence[float]
    #: What each zoom showed in the sample pictures, by their hash, so that they need not be looked at again.
    seen: dict[bytes, dict[float, Sight]] = dataclasses.field(default_factory=dict)


def _needs_enlarging(radius: np.ndarray, pixels: int) -> bool:
    if pixels <= SMALL and (radius < SMALLISH).any():
        return True
    specks = int(np.count_nonzero(radius < SPECK))
    return pixels <= ENLARGED and specks > max(SPECKS * len(radius), FEW_SPECKS)


def _may_have_gpu() -> bool:
    """Whether it is worth loading TensorFlow to ask."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and any(Path(path).exists() for path in GPU_DRIVERS)


def _network_on(hardware: Hardware, weights: Mapping[str, np.ndarray]) -> MapMaker:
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

    def _merged(self, grey: np.ndarray, zooms: Sequence[float], known: dict[float, Sight]) -> Proposals:
        """`known` gains what the network sees at each zoom that it lacks."""
        missing = [zoom for zoom in zooms if zoom not in known]
        if missing:
            image = maps.stretched(grey)
            known |= {zoom: propose(self.network, image, zoom) for zoom in missing}
        return merge(Proposals.joined([known[zoom].proposals for zoom in zooms]), SURE, grey.size)

    def survey(self, samples: Sequence[np.ndarray]) -> Survey:
        """The zooms that pictures like these need."""
        zooms, radii = zooms_for(samples[0].shape), []
        seen: dict[bytes, dict[float, Sight]] = {}
        for grey in samples:
            found = self._merged(grey, zooms, seen.setdefault(_key(grey), {}))
            radii.append(found.radius[found.confidence >= SURE])
        radius = np.concatenate(radii)
        if _needs_enlarging(radius, samples[0].size):
            return Survey([2.0, *zooms], seen)
        if len(samples) > 1 and min(map(len, radii)) >= TELLING:
            # A zoom is not needed if the next smaller copy shows every bubble well.
            zooms = [zoom for zoom in zooms[:-1] if radius.min() * zoom / 2 < AMPLE] + zooms[-1:]
        return Survey(zooms, seen)

    def find(
        self,
        grey: np.ndarray,
        survey: Survey | None = None,
        least: float | None = None,
        mask: np.ndarray | None = None,
    ) -> Segmentation:
        """The bubbles of at `least` that confidence, which by default is set from the picture.

        Only what is inside `mask` counts as unexplained.
        """
        survey = survey or self.survey([grey])
        sights = survey.seen.get(_key(grey), {})
        found = self._merged(grey, survey.zooms, sights)
        found = found[found.confidence >= (least or least_confidence(found, grey.size))]
        image = maps.stretched(grey)  # made again, so that it takes no room during the merging
        outlines = refine(cv2.GaussianBlur(image, (0, 0), EDGE_BLUR, dst=image), found)
        del image
        columns = {"confidence": found.confidence.round(3), "hidden": partly_hidden(found)}
        painted = Segmentation.painted(outlines, grey.shape, columns)
        finest = max(zoom for zoom in survey.zooms if zoom <= 1)
        unexplained = unexplained_share(sights[finest].centrality, painted.labels, mask)
        return dataclasses.replace(painted, unexplained=unexplained)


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

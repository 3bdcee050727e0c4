"""Which of the network's bubbles to believe, and how much it has left without an outline."""

import cv2
import numpy as np

from bubbletool.foam.segment.proposals import Proposals
from bubbletool.foam.segment.settings import SURE

#: A picture is crowded when at least so many proposals cover at least this share of it.
CROWD, CROWDED = 40, 0.3
OF_TYPICAL = 0.68  #: the least confidence in a crowded picture, as a share of the typical one
#: Dust has under `DUST_AREA` pixels, and under this share of the contrast of the typical bubble's edge.
DUST_AREA, DUST_CONTRAST = 80, 0.4
CERTAIN = 0.9  #: the confidence at which a bubble is believed, however small and faint
BLOTCH_LEVELS, BLOTCH_AREA = 5, 150  #: JPEG turns noise into spots of fewer grey levels and pixels than these
IDLE = 0.03  #: the mean centrality that the network may give to a picture with no bubbles in it


def _typical(values: np.ndarray, area: np.ndarray) -> float:
    """The median by area, which many specks do not sway."""
    return float(np.quantile(values, 0.5, weights=area + 1e-9, method="inverted_cdf"))


def least_confidence(found: Proposals, pixels: int) -> float:
    """A picture that is crowded with doubtful bubbles has an unusual look, so less is asked of each.

    A few doubtful things in an open view are more often dirt.
    """
    if not len(found):
        return SURE
    area = np.pi * found.radius**2
    crowding = min(len(found) / CROWD, area.sum() / pixels / CROWDED, 1)
    allowance = max(SURE - OF_TYPICAL * _typical(found.confidence, area), 0)
    return float(SURE - crowding**2 * allowance)


def is_dust(area: np.ndarray, contrast: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Whether each is tiny, and far fainter than the bubbles that hold the gas."""
    faint = contrast < DUST_CONTRAST * _typical(contrast, area)
    return faint & (area < DUST_AREA) & (confidence < CERTAIN)


def is_blotch(area: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """`contrast` is in the grey levels of an 8-bit picture."""
    return (contrast < BLOTCH_LEVELS) & (area < BLOTCH_AREA)


def unexplained_share(centrality: np.ndarray, labels: np.ndarray, mask: np.ndarray | None) -> float:
    """The share of the network's centrality that lies in no outline. `centrality` is uint8, of any size.

    The network marks what looks like the middle of a bubble even where it can find no outline.
    """

    def fitted(flags: np.ndarray) -> np.ndarray:
        return cv2.resize(flags.view(np.uint8), centrality.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    used = np.ones(centrality.shape, np.uint8) if mask is None else fitted(mask)
    whole = cv2.mean(centrality, used)[0] / 255
    outside = cv2.mean(centrality * fitted(labels == 0), used)[0] / 255
    return outside / (whole + IDLE)

"""What goes into the network, and what it says of each 2 x 2 block of pixels."""

import cv2
import numpy as np

from bubbletool.foam.segment.filters import blur, wide_blur

STRIDE = 2  #: pixels to a place in the maps
MULTIPLE = 16  #: the sides of the network's input are multiples of this
#: As in StarDist (Schmidt et al. 2018), a bubble is the ends of rays from a point inside it.
DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)

#: The maps. The first two are logits.
CENTRALITY = 0  #: the distance to the bubble's outline, over its greatest in that bubble; 0 in the liquid
FIT = 1  #: how well the rays from here will match a real bubble
RAYS = np.s_[2:]  #: logarithms of pixels, hidden parts included
COUNT = 2 + len(DIRECTIONS)

FAINTEST = 0.012  #: contrast is not stretched beyond this share of the picture's range
FEWEST_LEVELS = 16  #: a picture of whole numbers is taken to span at least so many
WIDE, NEAR = 24, 3  #: pixels: the blurs that stand for a place's surroundings


def stretched(grey: np.ndarray) -> np.ndarray:
    """Float32, of which all but hot and dead pixels span 1."""
    step = max(1, round(np.sqrt(grey.size / 100_000)))
    sample = grey[::step, ::step]
    low, high = np.quantile(sample, [0.001, 0.999]).tolist()
    # A lone speck in an even field is all the range that there is, and one grey level is no contrast.
    span = max(high - low, 0.25 * (float(sample.max()) - float(sample.min())))
    if grey.dtype.kind == "u":
        span = max(span, FEWEST_LEVELS)
    image = np.subtract(grey, np.float32(low), dtype=np.float32)
    image /= span or 1
    return image


def local_contrast(image: np.ndarray) -> np.ndarray:
    """(rows, columns, 2): a `stretched` picture beside its surroundings, wide and near."""
    wide = image - wide_blur(image, WIDE)
    spread = cv2.sqrt(np.maximum(wide_blur(wide * wide, WIDE), 0)) + FAINTEST
    near = image - blur(image, NEAR)
    # Faint detail is stretched too, but less so beside strong contrast.
    near /= wide_blur(np.abs(near), 8) * 2 + 0.1 * spread + FAINTEST / 2
    return np.dstack([wide / spread, near]).clip(-6, 6)

"""Going on with the segmenter's training, on a user's labelled pictures."""

from collections.abc import Mapping, Sequence

import numpy as np

from bubbletool.foam.segment.lessons import Crops, DrawnExamples, Example, Labelled
from bubbletool.foam.segment.settings import TeachingSettings
from bubbletool.runtime import Hardware, running_on, start_tensorflow

CROPS = 3  #: of the user's pictures in each step; one drawing beside them keeps the network general
CROP_SIZE = 160  #: pixels
RATE = 1e-3


def teach(
    start: Mapping[str, np.ndarray],
    pictures: Sequence[Labelled],
    settings: TeachingSettings,
    hardware: Hardware,
) -> dict[str, np.ndarray]:
    device = start_tensorflow(hardware)
    from bubbletool.foam.segment.training import train

    crops = Crops(pictures, settings.seed, CROP_SIZE)
    drawings = DrawnExamples(settings.seed + 1, CROP_SIZE)

    def batch() -> list[Example]:
        return [*(next(crops) for _ in range(CROPS)), next(drawings)]

    with running_on(device):
        return train(start, batch, settings.steps, RATE)

"""`train-segmenter`: teach the segmenter a lab's own pictures, from a few that are labelled."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bubbletool.errors import InputError
from bubbletool.foam.labels import label_images
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame, Source, find_frames, loaders, paired
from bubbletool.foam.segment.finder import Finder
from bubbletool.foam.segment.lessons import Crops, DrawnExamples, Labelled
from bubbletool.foam.segment.settings import TeachingSettings
from bubbletool.foam.segment.weights import SHIPPED, load_weights, save_weights
from bubbletool.metrics.labels import match_labels, pooled_scores
from bubbletool.outputs import Outputs, PathLike
from bubbletool.provenance import provenance
from bubbletool.runtime import Hardware, running_on
from bubbletool.settings import resolve, split

MOST_PIXELS = 100e6  #: in the labelled pictures together
#: A step's crops of the user's pictures, the drawings beside them that keep it general, their size, the rate.
CROPS, DRAWINGS, CROP_SIZE, RATE = 3, 1, 160, 1e-3


@dataclasses.dataclass(frozen=True)
class Teaching:
    pictures: list[str]  #: those trained on
    #: Precision, recall and F1 `before` and `after`, on the pictures `trained_on` and any `held_out`.
    scores: dict[str, dict[str, dict[str, Any]]]


def _labelled(source: Source, labels: Source, mask: Path | None) -> list[tuple[Frame, Frame, Frame | None]]:
    """Each label image's photograph, itself, and its mask."""
    skip = [mask] if mask else []
    drawn = find_frames(labels, skip, series=False)
    photographs = paired(drawn, find_frames(source, skip, series=False), "photograph")
    if sum(frame.shape[0] * frame.shape[1] for frame in drawn) > MOST_PIXELS:
        raise InputError(
            f"The labelled pictures have over {MOST_PIXELS / 1e6:g} megapixels in all. Give --labels only "
            "those that you have corrected."
        )
    if mask is None:
        return [(photograph, own, None) for photograph, own in zip(photographs, drawn, strict=True)]
    masks = find_frames(mask, series=False)
    masks = masks * len(drawn) if len(masks) == 1 else paired(drawn, masks, "mask")
    return list(zip(photographs, drawn, masks, strict=True))


def _read(photograph: Frame, drawn: Frame, mask: Frame | None) -> Labelled:
    if photograph.path.samefile(drawn.path):
        raise InputError(
            f"{drawn} is given both as a photograph and as its labels. Give the photographs first."
        )
    found = label_images.from_labels(label_images.read_labels(drawn))
    region = images.read_mask(mask.path, drawn.shape) if mask else None
    return Labelled(next(loaders([photograph]))(), found, region)


def _scores(finder: Finder, pictures: Sequence[Labelled]) -> dict[str, Any]:
    return pooled_scores(
        [match_labels(finder.find(one.grey).labels, one.found.labels, one.mask) for one in pictures]
    )


def _taught(
    start: Mapping[str, np.ndarray], pictures: Sequence[Labelled], settings: TeachingSettings
) -> dict[str, np.ndarray]:
    from bubbletool.foam.segment.training import train

    crops, drawings = Crops(pictures, settings.seed, CROP_SIZE), DrawnExamples(settings.seed + 1, CROP_SIZE)
    supplies: list[Crops | DrawnExamples] = [*[crops] * CROPS, *[drawings] * DRAWINGS]
    return train(start, lambda: [next(supply) for supply in supplies], settings.steps, RATE)


def train_segmenter(
    source: Source, output: PathLike, *, labels: Source, overwrite: bool = False, **options: Any
) -> Teaching:
    """Go on training the segmenter on the photographs in `source` that have a label image in `labels`.

    `output` is a .npz file, for `extract`'s `model`. In a label image 0 is no bubble. `options` are the
    fields of `TeachingSettings` and `Hardware`.
    """
    machine, own = split(options, Hardware)
    hardware, settings = resolve(Hardware, machine), resolve(TeachingSettings, own)
    if Path(output).suffix.lower() != ".npz":
        raise InputError(
            f"A segmenter is a .npz file. Name it so, as in -o {Path(output).stem or 'mine'}.npz."
        )
    frames = _labelled(source, labels, settings.mask and Path(settings.mask))
    if settings.holdout >= len(frames):
        raise InputError(
            f"--holdout {settings.holdout} leaves none of {len(frames)} labelled pictures. Lower it."
        )
    model = Path(settings.model or SHIPPED)
    inputs = [model, *dict.fromkeys(frame.path for own in frames for frame in own if frame)]
    with Outputs(inputs, overwrite) as outputs:
        draft = outputs.file(output, "segmenter")
        start, pictures = load_weights(model)[0], [_read(*own) for own in frames]
        count = len(pictures) - settings.holdout
        if not any(len(picture.found.outlines) for picture in pictures[:count]):
            raise InputError(
                f"{frames[0][1]} holds no bubbles. Give each bubble a value of its own, and the rest 0."
            )
        before = Finder(start, hardware)
        with running_on(before.device):
            weights = _taught(start, pictures[:count], settings)
        finders = {"before": before, "after": Finder(weights, hardware)}
        parts = {"trained_on": pictures[:count], "held_out": pictures[count:]}
        scores = {
            name: {when: _scores(finder, part) for when, finder in finders.items()}
            for name, part in parts.items()
            if part
        }
        record = {"seed": settings.seed, "steps": settings.steps, "provenance": provenance(inputs)}
        save_weights(weights, draft, record)
    return Teaching([own[0].name for own in frames[:count]], scores)

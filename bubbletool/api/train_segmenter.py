"""`train-segmenter`: teach the segmenter a lab's own pictures, from a few that are labelled."""

import dataclasses
from pathlib import Path
from typing import Any

from bubbletool.errors import InputError
from bubbletool.foam.labels import label_folder, label_images
from bubbletool.foam.media import images
from bubbletool.foam.media.frames import Frame, Source, find_frames, loaders, paired
from bubbletool.foam.segment.finder import Finder
from bubbletool.foam.segment.lessons import Labelled
from bubbletool.foam.segment.settings import TeachingSettings
from bubbletool.foam.segment.teaching import teach
from bubbletool.foam.segment.weights import SHIPPED, load_weights, save_weights, usable_verdict
from bubbletool.metrics.taught import TeachingScores, assess_teaching
from bubbletool.outputs import Outputs, PathLike
from bubbletool.provenance import provenance
from bubbletool.runtime import Hardware
from bubbletool.settings import resolve, split
from bubbletool.verdict import Verdict

MOST_PIXELS = 100e6  #: in the labelled pictures together


@dataclasses.dataclass(frozen=True)
class Teaching:
    pictures: list[str]  #: those trained on
    #: Precision, recall and F1 `before` and `after`, on the pictures `trained_on` and any `held_out`.
    scores: TeachingScores
    verdict: Verdict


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
    if len(masks) == 1:
        return [(photograph, own, masks[0]) for photograph, own in zip(photographs, drawn, strict=True)]
    return list(zip(photographs, drawn, paired(drawn, masks, "mask"), strict=True))


def _read(photograph: Frame, drawn: Frame, mask: Frame | None) -> Labelled:
    if photograph.path.samefile(drawn.path):
        raise InputError(
            f"{drawn} is given both as a photograph and as its labels. Give the photographs first."
        )
    found = label_images.from_labels(label_images.read_labels(drawn))
    region = None
    if mask:
        region = images.read_mask(mask.path, drawn.shape)
    elif view := label_folder.remembered_view([drawn]):
        region, _ = view  # what `extract --crop` or `--mask` left out has no labels
    return Labelled(next(loaders([photograph]))(), found, region)


def train_segmenter(
    source: Source, output: PathLike, *, labels: Source, overwrite: bool = False, **options: Any
) -> Teaching:
    """Go on training the segmenter on the photographs in `source` that have a label image in `labels`.

    `output` is a .npz file, for `extract`'s `model`. In a label image 0 is no bubble. `options` are the
    fields of `TeachingSettings` and `Hardware`. A segmenter that fails its verdict is written all the same.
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
        start, about = load_weights(model)
        usable_verdict(about, model, settings.despite_verdict)
        pictures = [_read(*own) for own in frames]
        names = [photograph.name for photograph, _, _ in frames]
        count = len(pictures) - settings.holdout
        if not any(len(picture.found.outlines) for picture in pictures[:count]):
            raise InputError(
                f"{frames[0][1]} holds no bubbles. Give each bubble a value of its own, and the rest 0."
            )
        weights = teach(start, pictures[:count], settings, hardware)
        before, after = Finder(start, hardware), Finder(weights, hardware)
        scores, verdict = assess_teaching(before, after, pictures, names, settings)
        record = {
            "seed": settings.seed,
            "steps": settings.steps,
            "verdict": verdict.stored(),
            "provenance": provenance(inputs),
        }
        save_weights(weights, draft, record)
    return Teaching(names[:count], scores, verdict)

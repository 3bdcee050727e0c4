import cv2
import numpy as np
import pytest

from bubbletool.cli.report_bubbles import print_label_scores
from bubbletool.errors import InputError
from bubbletool.metrics.labels import score_labels
from tests.foam import drawn_foams as drawn

DISCS = np.array([[30, 30, 15], [80, 30, 15], [130, 30, 15], [180, 30, 15]])


def test_scores_are_pooled_over_images_paired_by_number(tmp_path, capsys):
    for number, discs in enumerate([DISCS, DISCS[:3] + [[0, 0, 0], [0, 2, 0], [0, 15, 0]]]):
        drawn.save(drawn.disc_labels(discs), tmp_path / f"ours/image_{number}.png")
        drawn.save(drawn.disc_labels(DISCS), tmp_path / f"true/mask_00{number}.png")
    scores = score_labels(tmp_path / "ours", tmp_path / "true")
    assert (scores["precision"], scores["recall"], scores["f1"]) == (6 / 7, 6 / 8, 12 / 15)
    print_label_scores(scores)
    assert "mask_001" in capsys.readouterr().out


@pytest.mark.parametrize("style", ["white", "black", "smoothed", "colours", "ones"])
def test_masks_and_coloured_labels_are_read_as_people_save_them(tmp_path, style):
    labels = drawn.disc_labels(DISCS)
    white = np.uint8(255) * (labels > 0)
    colours = np.array([[0, 0, 0], [255, 0, 0], [0, 255, 0], [0, 0, 255], [9, 9, 200]], np.uint8)
    pictures = {
        "white": white,
        "black": ~white,
        "smoothed": cv2.blur(white, (3, 3)),
        "colours": colours[labels],
        "ones": white // 255,
    }
    assert (
        score_labels(drawn.save(labels, tmp_path / "a.png"), drawn.save(pictures[style], tmp_path / "b.png"))[
            "f1"
        ]
        == 1
    )


def test_only_bubbles_centred_in_the_mask_count(tmp_path):
    ours, true = (drawn.save(drawn.disc_labels(DISCS[:n]), tmp_path / f"{n}.png") for n in (2, 4))
    mask = drawn.save(np.uint8(255) * (np.indices((200, 200))[1] < 125), tmp_path / "mask.png")
    assert score_labels(ours, true)["recall"] == 0.5
    assert score_labels(ours, true, mask)["recall"] == 1


def test_photographs_other_sizes_and_unpaired_images_are_refused(tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/3"):
        labels = drawn.save(drawn.disc_labels(DISCS), tmp_path / f"{name}.png")
    with pytest.raises(InputError, match="photograph"):
        score_labels(drawn.save(drawn.in_dark_liquid(DISCS), tmp_path / "photo.png"), labels)
    with pytest.raises(InputError, match="differ in size"):
        score_labels(drawn.save(drawn.disc_labels(DISCS, 300), tmp_path / "large.png"), labels)
    with pytest.raises(InputError, match="3.png"):
        score_labels(tmp_path / "a", tmp_path / "b")

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.foam.extract_settings import ExtractSettings
from bubbletool.foam.segment import label_images
from bubbletool.foam.segment.measure import measure
from bubbletool.foam.segment.segmentation import make_plan, segment
from bubbletool.metrics.labels import match_labels, pooled_scores
from tests.foam import drawn_foams as drawn

DISCS = drawn.scattered_discs()


def found_in(image, mask=None, **options):
    settings = ExtractSettings(**options)
    return segment(image, mask, make_plan([image], mask, settings), settings)


def f1(found, labels):
    return pooled_scores([match_labels(found.labels, labels.astype(int))])["f1"]


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize(
    "draw",
    [drawn.in_dark_liquid, drawn.in_bright_liquid, lambda discs: drawn.in_bright_liquid(discs, broken=True)],
    ids=["dark liquid", "bright liquid", "broken rims"],
)
def test_wet_foam_is_found_and_measured_with_no_setting(draw, inverted):
    found = found_in(255 - draw(DISCS) if inverted else draw(DISCS))
    assert f1(found, drawn.disc_labels(DISCS)) == 1
    columns = measure(found).columns
    own = found.labels[DISCS[:, 1].astype(int), DISCS[:, 0].astype(int)] - 1
    assert np.abs(np.column_stack([columns["x"], columns["y"]])[own] - DISCS[:, :2]).mean() < 0.15
    assert np.median(columns["area"][own] / (np.pi * DISCS[:, 2] ** 2)) == pytest.approx(1, abs=0.04)
    assert np.median(columns["perimeter"][own] / (2 * np.pi * DISCS[:, 2])) == pytest.approx(1, abs=0.02)
    assert columns["sides"].mean() > 4 and 0 < columns["rim"].sum() < len(DISCS)


@pytest.mark.parametrize("draw", [drawn.in_dark_liquid, drawn.in_bright_liquid])
def test_sizes_may_differ_twentyfold(draw):
    discs = drawn.scattered_discs(1, 400, (3, 90), 6)
    assert discs[:, 2].max() > 20 * discs[:, 2].min()
    assert f1(found_in(draw(discs, 400)), drawn.disc_labels(discs, 400)) == 1


@pytest.mark.parametrize("broken", [False, True])
def test_a_honeycomb_has_six_straight_sides_even_with_broken_films(broken):
    cells = drawn.dry_cells(drawn.honeycomb())
    gas = cells > 0
    gas[285:315] |= broken
    found = found_in(drawn.photograph(gas))
    assert f1(found, cells[2::4, 2::4]) > 0.97
    columns = measure(found).columns
    inner = (np.abs(columns["x"] - 100) < 60) & (np.abs(columns["y"] - 100) < 60)
    assert set(columns["sides"][inner]) == {6}
    assert not columns["rim"][inner].any() and not columns["border"][inner].any() and columns["border"].any()
    assert np.abs(np.median(columns["circularity"][inner])) < 0.05


@pytest.mark.parametrize("kind", ["noise", "clouds", "flat", "gradient", "compressed", "tiny"])
def test_a_picture_without_bubbles_gives_none(kind):
    noise = np.random.default_rng(0).normal(128, 10, (200, 200)).astype(np.float32)
    faint = cv2.imencode(".jpg", (96 + noise / 4).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 60])[1]
    pictures = {
        "noise": noise,
        "clouds": cv2.GaussianBlur(noise, (0, 0), 3),
        "flat": np.full((50, 50), 7, np.uint8),
        "gradient": np.tile(np.arange(256, dtype=np.uint8), (100, 1)),
        "compressed": cv2.imdecode(faint, cv2.IMREAD_GRAYSCALE),
        "tiny": noise[:1, :2].copy(),
    }
    assert len(found_in(pictures[kind]).outlines) == 0


def test_a_mask_cuts_bubbles_and_marks_them():
    discs = np.array([[40, 50, 20], [95, 50, 20], [160, 50, 20]])
    mask = np.indices((200, 200))[1] < 105
    found = found_in(drawn.in_dark_liquid(discs), mask)
    columns = measure(found, mask).columns
    assert not found.labels[~mask].any()
    assert columns["border"].tolist() == [False, True]
    assert columns["area"] == pytest.approx([1257, 1011], rel=0.02)


@given(st.floats(4, 45), st.floats(0, 1))
def test_the_perimeter_of_a_labelled_disc_has_no_bias_at_any_radius(radius, offset):
    labels = drawn.disc_labels([[50 + offset, 50.3, radius]], 100).astype(np.int32)
    columns = measure(label_images.from_labels(labels)).columns
    assert columns["area"][0] == pytest.approx(labels.sum())
    assert columns["perimeter"][0] == pytest.approx(2 * np.sqrt(np.pi * labels.sum()), rel=0.012)
    assert columns["x"][0] == pytest.approx(50 + offset, abs=0.25)


def test_border_radius_is_that_of_the_rounded_corners():
    cells = drawn.dry_cells(drawn.honeycomb(60))
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (12 * 8 + 1, 12 * 8 + 1))
    rounded = cv2.morphologyEx((cells > 0).view(np.uint8), cv2.MORPH_OPEN, disc)
    radii = measure(found_in(drawn.photograph(rounded))).columns["border_radius"]
    assert np.nanmedian(radii) == pytest.approx(12, rel=0.15)


def test_circularity_is_one_for_a_round_bubble_among_others():
    y, x = np.indices((160, 160)) - 79.5
    labels = np.where(np.hypot(x, y) < 40, 5, 1 + (x > 0) + 2 * (y > 0)).astype(np.int32)
    result = measure(label_images.from_labels(labels))
    assert result.columns["sides"][4] == 4
    assert result.columns["cell_area"] == pytest.approx(result.columns["area"])
    assert result.columns["circularity"][4] == pytest.approx(1, abs=0.15)

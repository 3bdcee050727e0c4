import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial import KDTree

from bubbletool.api.extract import extract_all
from bubbletool.errors import InputError
from bubbletool.foam.extraction import painted_edge
from bubbletool.foam.labels.label_images import Kind, from_labels, kind_of, regions_of
from bubbletool.foam.measures import contacts
from bubbletool.foam.measures.measure import measure
from bubbletool.foam.media.images import read_image, write_image
from bubbletool.foam.segmentation import Segmentation
from bubbletool.geometry.outlines import Outlines
from tests.foam import drawn_foams as drawn

DISCS = drawn.scattered_discs()
OWN_MEASURES = ["x_mm", "y_mm", "area_mm2", "perimeter_mm", "border_radius_mm", "major_mm", "border", "label"]


def tiling(size=240, jitter=3.0):
    places = np.indices((size, size))[::-1].reshape(2, -1).T
    return (
        (KDTree(drawn.honeycomb(27, size, jitter)).query(places)[1] + 2).reshape(size, size).astype(np.uint16)
    )


def without_edge_cells(cells):
    return cells * ~np.isin(cells, np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]]))


def extracted(pixels, folder, **options):
    return extract_all(drawn.save(pixels, folder / "a.png"), **options)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Frames 2, 4, 6 and 8 of a drifting foam, cropped, with their labels."""
    folder = tmp_path_factory.mktemp("first")
    for number in range(9):
        drawn.save(drawn.in_dark_liquid(DISCS + (number / 3, 0, 0)), folder / f"frames/f{number}.png")
    options = {"pixel_size": 0.5, "interval": 30, "frames": "2::2", "crop": "20,0,180,170"}
    return folder, extract_all(
        folder / "frames", labels=folder / "labels", overlay=folder / "seen", **options
    )


def test_our_own_labels_give_the_same_table_and_overlays_with_no_options(first_run, tmp_path):
    folder, first = first_run
    again = extract_all(folder / "labels", overlay=tmp_path)
    pd.testing.assert_frame_equal(again.bubbles, first.bubbles, check_like=True, check_dtype=False)
    assert again.frames["time_s"].tolist() == [60, 120, 180, 240] and first.bubbles["border"].any()
    assert (tmp_path / "f4.png").read_bytes() == (folder / "seen/f4.png").read_bytes()


def test_correcting_two_bubbles_leaves_the_others_their_tracks_and_measures(first_run, tmp_path):
    folder, first = first_run
    shutil.copytree(folder / "labels", tmp_path / "labels")
    whole = first.bubbles.query("frame == 2 and not border")
    erased, halved = whole["label"].iloc[0], whole.nlargest(2, "area_mm2")["label"].max()
    for path in (tmp_path / "labels").glob("*.png"):
        labels = read_image(path).copy()
        labels[labels == erased] = 0
        labels[
            (labels == halved) & (np.indices(labels.shape)[0] > np.nonzero(labels == halved)[0].mean() + 2)
        ] = 0
        drawn.save(labels, path)  # as an editor does, without our note
    again = extract_all(tmp_path / "labels", pixel_size=0.5, interval=30)
    before, after = (result.bubbles.set_index(["time_s", "track"]) for result in (first, again))
    untouched = before[~before["label"].isin([erased, halved])]
    pd.testing.assert_frame_equal(
        after.loc[untouched.index, OWN_MEASURES], untouched[OWN_MEASURES], check_dtype=False
    )
    assert len(after) == len(before) - 4
    assert 0.5 < after.loc[(60, halved), "area_mm2"] / before.loc[(60, halved), "area_mm2"] < 0.8


def test_copied_images_alone_keep_their_frames_and_tracks(first_run, tmp_path):
    folder, first = first_run
    for path in (folder / "labels").glob("*.png"):
        shutil.copy(path, tmp_path)
    pd.testing.assert_frame_equal(
        extract_all(tmp_path).bubbles, first.bubbles, check_like=True, check_dtype=False
    )
    drawn.save(read_image(tmp_path / "f2.png"), tmp_path / "f2.png")  # as an editor does, without our record
    same = ["frame", "time_s", "track", "border"]
    assert extract_all(tmp_path).bubbles[same].equals(first.bubbles[same])
    for name in ("f4.png", "f6.png"):
        drawn.save(read_image(tmp_path / name), tmp_path / name)
    with pytest.raises(InputError, match=r"f2.png does not say which frame.*\.f2\.npz"):
        extract_all(tmp_path, interval=30)


def test_released_labels_without_their_hidden_files_are_noticed_and_keep_their_border(
    first_run, tmp_path, caplog
):
    folder, first = first_run
    for path in (folder / "labels").glob("*.png"):
        with Image.open(path) as image:
            write_image(read_image(path), tmp_path / path.name, note=image.info["bubbletool"])
    same = ["frame", "time_s", "track", "border"]
    assert extract_all(tmp_path).bubbles[same].equals(first.bubbles[same])
    assert ".f2.npz, are missing" in caplog.text


@pytest.mark.parametrize("shape", ["round", "rectangle", "notched"])
def test_the_edge_of_another_programs_crop_is_a_border(tmp_path, shape):
    y, x = np.indices((240, 240)) - 120
    inside = {
        "round": np.hypot(x, y) < 100,
        "rectangle": (np.abs(x + 0.2 * y) < 90) & (np.abs(y - 0.2 * x) < 80),
        "notched": (np.maximum(np.abs(x), np.abs(y)) < 110) & (np.hypot(x - 110, y - 110) > 80),
    }[shape]
    cells = tiling()
    table = extracted(cells * inside, tmp_path).bubbles
    cut = np.isin(table["label"], cells[~inside])
    assert table["border"][cut].all() and table["border"][~cut].mean() < 0.15
    assert (table["rim"] & ~table["border"]).mean() < 0.1


def test_drops_between_black_walls_and_one_bright_drop_are_no_crop():
    channel = np.zeros((100, 400), np.uint8)
    channel[30:70] = 200
    slugs = np.zeros(channel.shape, np.int32)
    slugs[30:70] = (np.arange(400) // 50 + 1) * (np.arange(400) % 50 > 5)
    drop = drawn.disc_labels([[100, 100, 70]]).astype(np.int32)
    for grey, labels in ((channel, slugs), (np.uint8(200) * (drop > 0), drop)):
        assert painted_edge.crop_of_photographs(painted_edge.unpainted([grey]), labels) is None


def test_a_photographs_round_crop_is_a_border(shared):
    table = extract_all(shared / "awkward-files/pictures/round-crop", frames="0:2").bubbles
    # Slivers at the edge may or may not be found.
    assert (~table["border"]).sum() == 26 and 24 <= table["border"].sum() <= 30


def test_clipped_labels_are_refused(tmp_path):
    cells = (np.indices((200, 200)) // 10 * np.array([20, 1])[:, None, None]).sum(axis=0) + 1
    with pytest.raises(InputError, match="clipped"):
        extracted(cells.clip(0, 255).astype(np.uint8), tmp_path)
    assert len(extracted(np.where(cells > 255, 0, cells).astype(np.uint8), tmp_path).bubbles) == 255


def test_label_is_the_users_value_and_tracked_labels_give_the_tracks(tmp_path):
    values = np.append(0, np.random.default_rng(0).permutation(5000)[: len(DISCS)] + 1).astype(np.uint16)
    for number in range(3):
        drawn.save(values[drawn.disc_labels(DISCS + (number, 0, 0))], tmp_path / f"labels/{number}_masks.png")
        drawn.save(drawn.in_dark_liquid(DISCS), tmp_path / f"photos/{number}.png")
    table = extract_all(
        tmp_path / "labels", overlay=tmp_path / "seen", photographs=tmp_path / "photos"
    ).bubbles
    first = table[table["frame"] == 0]
    at_centres = read_image(tmp_path / "labels/0_masks.png")[
        first["y_px"].astype(int), first["x_px"].astype(int)
    ]
    assert np.array_equal(first["label"], at_centres) and table["track"].equals(table["label"])
    assert (
        np.array(Image.open(tmp_path / "seen/0_masks.png"))[:3].std() > 3
    )  # the photograph's noise and light


@pytest.mark.parametrize("style", ["zero", "one", "white", "skeleton", "framed skeleton"])
def test_the_space_round_a_tissue_is_no_bubble_and_the_cells_beside_it_are_its_rim(tmp_path, style):
    cells = tiling()
    inner = without_edge_cells(cells)
    walls = np.uint8(255) * (
        cv2.dilate(inner, np.ones((2, 2), np.uint8)) != cv2.erode(inner, np.ones((2, 2), np.uint8))
    )
    colours = np.vstack([[255] * 3, np.random.default_rng(0).integers(0, 250, (200, 3))]).astype(np.uint8)
    pictures = {
        "zero": inner,
        "one": np.maximum(inner, 1),
        "white": colours[inner],
        "skeleton": walls,
        "framed skeleton": np.pad(walls[1:-1, 1:-1], 1, constant_values=255),
    }
    result = extracted(pictures[style], tmp_path)
    table, truth = result.bubbles, extracted(cells, tmp_path).bubbles.set_index("label")
    truth = truth.loc[cells[table["y_px"].astype(int), table["x_px"].astype(int)]]
    assert len(table) == len(np.unique(inner)) - 1
    beside_removed = [any(int(n) not in truth.index for n in text.split()) for text in truth["neighbours"]]
    assert table["rim"].tolist() == beside_removed
    assert result.frames["mean_sides"][0] == pytest.approx(
        truth["sides"][~np.array(beside_removed)].mean(), abs=0.05
    )
    assert result.frames["liquid_fraction"][0] < (0.12 if "skeleton" in style else 1e-3)


def test_a_long_bubble_across_the_picture_is_no_background(tmp_path):
    labels = drawn.disc_labels([[40, 10, 6], [90, 190, 6]])
    labels[30:170] = 7
    assert sorted(extracted(labels, tmp_path).bubbles["label"]) == [1, 2, 7]


def test_the_liquid_fraction_is_of_the_view_for_dispersed_bubbles_and_of_the_foam_for_a_raft(tmp_path):
    column = drawn.disc_labels(drawn.scattered_discs(size=100, tries=12) + (150, 60, 0), 400)
    assert extracted(column, tmp_path).frames["liquid_fraction"][0] == pytest.approx(
        (column == 0).mean(), abs=1e-3
    )
    lone = drawn.disc_labels([[100, 100, 40]])
    assert extracted(lone, tmp_path).frames["liquid_fraction"][0] == pytest.approx(
        (lone == 0).mean(), abs=1e-3
    )
    centres = drawn.honeycomb(30)
    centres = centres[np.hypot(*(centres - 100).T) < 85] + 100
    raft = drawn.disc_labels(np.column_stack([centres, np.full(len(centres), 14.5)]), 400)
    between_discs = 1 - np.pi * 14.5**2 / (30**2 * 0.866)
    assert extracted(raft, tmp_path).frames["liquid_fraction"][0] == pytest.approx(between_discs, abs=0.02)


def test_overlapping_bubbles_cover_their_union():
    discs = np.array([[80, 100, 40], [120, 100, 40]])
    angle = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    circles = Outlines.of(
        [np.column_stack([x + r * np.cos(angle), y + r * np.sin(angle)]) for x, y, r in discs]
    )
    labels = drawn.disc_labels(discs).astype(np.int32)
    columns = measure(Segmentation(circles, labels, columns={"hidden": np.array([True, False])})).columns
    assert columns["area"] == pytest.approx(np.pi * 40**2, rel=1e-3)
    assert columns["area"].sum() / columns["cell_area"].sum() == pytest.approx((labels > 0).mean(), rel=2e-3)


@pytest.mark.parametrize("radius", [8, 15, 30])
def test_a_drawn_discs_steps_do_not_pass_for_corners(radius):
    columns = measure(from_labels(drawn.disc_labels([[99.3, 100.6, radius]]).astype(np.int32))).columns
    assert columns["border_radius"][0] == pytest.approx(radius, rel=0.1)
    assert columns["perimeter"][0] == pytest.approx(2 * np.pi * radius, rel=0.015)


def test_one_answer_to_what_a_picture_is():
    labels = drawn.disc_labels(DISCS)
    mask, ramp = np.uint8(255) * (labels > 0), np.tile(np.arange(200, dtype=np.uint8) // 8 + 50, (200, 1))
    assert kind_of(labels) is kind_of(labels + 1) is kind_of(labels.astype(np.float32)) is Kind.LABELS
    assert kind_of(mask) is kind_of(mask // 255) is Kind.MASK
    assert kind_of(drawn.in_dark_liquid(DISCS)) is kind_of(ramp) is kind_of(labels / 7) is Kind.PHOTOGRAPH
    for doubtful in (cv2.blur(mask, (3, 3)), np.maximum(drawn.in_dark_liquid(DISCS), 90) - 90, 0 * mask):
        assert not kind_of(doubtful).surely_drawn


def test_other_tools_label_images(shared):
    skeleton = extract_all(shared / "label-images/skeletons/t_0.png").bubbles
    assert len(skeleton) == 48 and skeleton["area_px2"].mean() == pytest.approx(4285, abs=1)
    assert len(extract_all(shared / "label-images/tracked-cells/frame_00.png").bubbles) == 71
    tissue = extract_all(shared / "labelled-photos/epithelium/labels/frame_0.png")
    assert tissue.frames["mean_sides"][0] == pytest.approx(5.93, abs=0.03)


def test_a_huge_frames_contacts_are_found_at_half_the_size(monkeypatch):
    found = from_labels(regions_of(np.repeat(np.repeat(tiling(), 2, 0), 2, 1))[0])
    whole = measure(found).columns
    monkeypatch.setattr(contacts, "MOST_PIXELS", 1000)
    half = measure(found).columns
    assert np.array_equal(half["sides"], whole["sides"])
    assert half["cell_area"] == pytest.approx(whole["cell_area"])


def test_one_large_bubble_keeps_its_value_and_may_be_black(tmp_path):
    inside = drawn.disc_labels([[100, 100, 80]])
    assert extracted(inside * 7, tmp_path).bubbles["label"].tolist() == [7]
    assert extracted(np.uint8(255) * (inside == 0), tmp_path).bubbles["area_px2"].tolist() == [
        pytest.approx(inside.sum(), 1e-4)
    ]


def test_labels_of_format_1_open_whole():
    table = extract_all(Path(__file__).parents[1] / "fixtures/labels-v1").bubbles
    rows = [[10, 300, 4, 0.75], [10, 300, 9, 0.5], [15, 450, 4, 0.75], [15, 450, 9, 0.5]]
    assert table[["frame", "time_s", "track", "confidence"]].to_numpy().tolist() == rows
    polygon = 20 * np.sin(np.pi / 20) * (0.5 * np.array([9.3, 12.1])) ** 2  # of 40 corners
    assert table["area_mm2"][:2].to_numpy() == pytest.approx(polygon, rel=1e-4)

import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bubbletool.api.extract import extract
from bubbletool.api.train_segmenter import train_segmenter
from bubbletool.errors import InputError
from bubbletool.foam.labels import label_images
from bubbletool.foam.segment import maps
from bubbletool.foam.segment.drawing.camera import photograph
from bubbletool.foam.segment.drawing.chance import Chance
from bubbletool.foam.segment.drawing.scenes import KINDS, draw
from bubbletool.foam.segment.lessons import Crops, DrawnExamples, Labelled
from bubbletool.foam.segment.lite import LiteNetwork
from bubbletool.foam.segment.pretrain import SEED, STEPS, pretrain
from bubbletool.foam.segment.targets import targets_of
from bubbletool.foam.segment.weights import SHIPPED, initial_weights, load_weights
from bubbletool.geometry.outlines import Outlines
from bubbletool.metrics.taught import misalignment
from bubbletool.runtime import Hardware, start_tensorflow
from tests.foam import drawn_foams as drawn


def test_the_shipped_weights_are_small_and_from_the_recipe():
    about = load_weights()[1]
    assert SHIPPED.stat().st_size < 3e6 and about["steps"] == STEPS


def test_the_recipe_takes_the_same_steps_twice(tmp_path):
    """But for rounding, which depends on the order in which threads add."""
    start, steps = initial_weights(np.random.default_rng(SEED)), []
    for name in "ab":
        pretrain(tmp_path / f"{name}.npz", steps=2)
        weights, _ = load_weights(tmp_path / f"{name}.npz")
        steps.append(np.concatenate([(weights[key] - start[key]).ravel() for key in start]))
    assert np.corrcoef(steps)[0, 1] > 0.95


@given(st.integers(0, 10**6), st.sampled_from(list(KINDS)))
def test_every_drawing_is_a_picture_with_finite_targets(seed, kind):
    chance = Chance(seed)
    scene = draw(chance, 64, kinds={kind: 1})
    grey = photograph(chance, scene)
    assert grey.shape == (64, 64) and np.isfinite(scene.light).all()
    assert np.isfinite(targets_of(scene.outlines, 64).turned(0, False)).all()


def test_drawings_depend_on_the_seed_alone():
    first, again, other = (next(DrawnExamples(seed, 64)).contrast for seed in (3, 3, 4))
    assert (first == again).all() and (first != other).any()


@given(st.integers(0, 3), st.booleans())
def test_rays_turn_with_the_picture(turns, mirrored):
    rim = 22 + 35j + (14 + 5j) * np.cos(angle := np.linspace(0, 2 * np.pi, 60)) + 8j * np.sin(angle)
    moved = rim - (31.5 + 31.5j)
    moved = (moved.conj() if mirrored else moved) * (-1j) ** turns + 31.5 + 31.5j
    turned = targets_of(Outlines.of_complex(rim[None]), 64).turned(turns, mirrored)
    np.testing.assert_allclose(
        turned, targets_of(Outlines.of_complex(moved[None]), 64).turned(0, False), atol=0.03
    )


def test_crops_line_up_with_their_targets_and_teach_nothing_outside_the_mask():
    discs = drawn.scattered_discs()
    labels = drawn.disc_labels(discs).astype(np.int32)
    mask = np.indices(labels.shape)[1] < 120
    grey = np.uint8(50 + 150 * (labels > 0) * mask)
    crops = Crops([Labelled(grey, label_images.from_labels(labels), mask)], 0, 96)
    for _ in range(10):
        contrast, targets = next(crops)
        bright = cv2.resize(contrast[..., 0], None, fx=1 / maps.STRIDE, fy=1 / maps.STRIDE) > 0
        deep = (targets[..., 0] > 0.4) & (targets[..., 1] > 0)
        assert not deep.any() or bright[deep].mean() > 0.93


def highlights(seed):
    """A lab that wants the bright middles of its bubbles measured, which the default never does."""
    discs = drawn.scattered_discs(seed, radii=(10, 22))
    return drawn.backlit(discs, 0.5), drawn.disc_labels(discs * (1, 1, 0.5))


@pytest.fixture
def labelled(tmp_path):
    for number in range(3):
        picture, labels = highlights(number)
        drawn.save(picture, tmp_path / "frames" / f"shot_{number}.png")
        if number < 2:
            drawn.save(labels, tmp_path / "labels" / f"shot_{number}.png")
    return tmp_path


def test_one_labelled_picture_teaches_it_the_others(labelled, cli):
    model = labelled / "mine.npz"
    result = train_segmenter(labelled / "frames", model, labels=labelled / "labels", steps=120, holdout=1)
    held = result.scores["held_out"]
    assert result.pictures == ["shot_0"] and held["before"]["f1"] < 0.1 and held["after"]["f1"] > 0.85
    table = labelled / "bubbles.csv"
    cli("extract", labelled / "frames" / "shot_2.png", "-o", table, "--model", model, "--no-figure")
    found = extract(labelled / "frames" / "shot_2.png", model=model)
    assert found["area_px2"].sum() == pytest.approx(np.count_nonzero(highlights(2)[1]), rel=0.2)
    record = json.loads((labelled / "bubbles_settings.json").read_text())
    assert "mine.npz" in [item["name"] for item in record["provenance"]["inputs"]]


def test_the_command_reports_before_and_after(labelled, cli):
    mask = drawn.save(np.uint8(255 * (np.indices((200, 200))[1] < 150)), labelled / "mask.png")
    arguments = labelled / "frames", "--labels", labelled / "labels", "-o", labelled / "mine.npz"
    out = cli("train-segmenter", *arguments, "--steps", 1, "--mask", mask, status=3).out
    assert out.startswith("Verdict: failed") and "--steps 1 is probably too few" in out
    assert "Trained on 2 pictures" in out and "trained on, before" in out


def test_labels_of_a_crop_teach_nothing_outside_it(tmp_path, request):
    frames, labels = request.config.rootpath / "data-samples/raft/frames", tmp_path / "labels"
    extract(frames, frames="0:1", crop="100,30,170,110", labels=labels)
    taught = train_segmenter(frames, tmp_path / "mine.npz", labels=labels, steps=1)
    assert taught.scores["trained_on"]["before"]["precision"] > 0.85


def test_a_segmenter_taught_misaligned_labels_fails_and_is_refused(tmp_path):
    discs = drawn.scattered_discs()
    frame = drawn.save(drawn.backlit(discs, 0.5), tmp_path / "frames" / "shot.png")
    drawn.save(drawn.disc_labels(discs)[::-1], tmp_path / "labels" / "shot.png")
    model = tmp_path / "mine.npz"
    verdict = train_segmenter(frame, model, labels=tmp_path / "labels", steps=1).verdict
    assert verdict.failed and "upside down" in verdict.reasons
    with pytest.raises(InputError, match=r"upside down.*--despite-verdict"):
        extract(frame, model=model)
    with pytest.raises(InputError, match="--despite-verdict"):
        train_segmenter(frame, tmp_path / "next.npz", labels=tmp_path / "labels", model=model)
    assert len(extract(frame, model=model, despite_verdict=True)) == len(discs)


@pytest.mark.parametrize(
    ("move", "words"),
    [
        (np.copy, None),
        (np.fliplr, "mirrored left to right"),
        (np.transpose, "transposed"),
        (lambda labels: np.rot90(labels, -1), "turned by 90° clockwise"),
        (lambda labels: np.roll(labels, (-9, 14), (0, 1)), "shifted by 14 pixels in x and -9 in y"),
        (lambda labels: drawn.disc_labels(drawn.scattered_discs(5)), None),
    ],
)
def test_a_misalignment_is_named(move, words):
    true = drawn.disc_labels(drawn.scattered_discs()).astype(np.int32)
    given = label_images.from_labels(np.ascontiguousarray(move(true), np.int32))
    assert misalignment(true, Labelled(true, given, None)) == words


def test_litert_gives_what_tensorflow_does_for_any_weights():
    device = start_tensorflow(Hardware("cpu"))
    from bubbletool.foam.segment.network import UNet

    random = np.random.default_rng(1)
    weights = {
        name: values + 0.01 * random.standard_normal(values.shape, np.float32)
        for name, values in load_weights()[0].items()
    }
    lite, full = LiteNetwork(weights, 1), UNet(weights, device)
    for shape in ((48, 80, 2), (32, 16, 2)):
        contrast = random.standard_normal(shape, np.float32)
        np.testing.assert_allclose(lite(contrast), full(contrast), atol=2e-4, rtol=1e-4)


def test_a_picture_is_looked_at_without_tensorflow(tmp_path):
    frame = drawn.save(drawn.backlit(drawn.scattered_discs(), 0.5), tmp_path / "shot.png")
    code = (
        "import sys, bubbletool; table = bubbletool.extract(sys.argv[1], device='cpu'); "
        "print(len(table) > 10, 'tensorflow' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, frame], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("True False\n", "")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output": "mine.h5"}, "-o mine.npz"),
        ({"holdout": 2}, "leaves none"),
        ({"labels": "frames"}, "both as a photograph"),
        ({"model": "frames/shot_0.png"}, "train-segmenter wrote"),
    ],
)
def test_wrong_calls_are_refused(labelled, monkeypatch, change, message):
    monkeypatch.chdir(labelled)
    with pytest.raises(InputError, match=message):
        train_segmenter(**{"source": "frames", "output": "mine.npz", "labels": "labels"} | change)
    assert not list(labelled.glob("mine*"))


def test_a_model_that_holds_a_pickle_is_not_loaded(tmp_path):
    np.savez(tmp_path / "other.npz", about=np.array({"format_version": 1}, object))
    with pytest.raises(InputError, match="Cannot use"):
        load_weights(tmp_path / "other.npz")

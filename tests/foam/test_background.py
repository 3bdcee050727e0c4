import dataclasses

import cv2
import numpy as np
import pytest
from scipy.ndimage import binary_fill_holes

from bubbletool.foam.extraction.background import MedianPicture, background_of
from bubbletool.foam.extraction.finding import few_of
from bubbletool.foam.labels.label_images import from_labels, regions_of
from tests.foam import drawn_foams as drawn

STUCK, DIRT = (60, 200), (140, 240)


def dark_things(grey):
    """A segmenter that is sure of anything dark."""
    found = from_labels(regions_of(binary_fill_holes(grey < 110))[0])
    return dataclasses.replace(found, columns={"confidence": np.full(len(found.outlines), 0.95)})


def picture(number, rings):
    """Rings, with one that is stuck, a round speck and a clock, in light that flickers."""
    grey = np.full((400, 480), 200, np.uint8)
    for centre in (*rings, STUCK):
        cv2.circle(grey, centre, 10, 30, 4, cv2.LINE_AA)
    cv2.circle(grey, DIRT, 8, 30, cv2.FILLED, cv2.LINE_AA)
    for place, digit in enumerate(f"80698{number % 10}"):
        cv2.putText(grey, digit, (10 + 16 * place, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 30, 2, cv2.LINE_AA)
    random = np.random.default_rng(number)
    return (grey * random.uniform(0.93, 1.07) + random.normal(0, 2, grey.shape)).astype(np.uint8)


def background(frames):
    return background_of(frames, [(grey, dark_things(grey)) for grey in few_of(frames)], dark_things)


def centres(found):
    return sorted(map(tuple, np.column_stack(found.outlines.moments()[1:]).round().astype(int).tolist()))


def rising(number):
    return [(300, 380 - 30 * number), (350, 370 - 28 * number)]


def test_lettering_and_dirt_go_and_a_stuck_bubble_stays():
    frames = [picture(number, rising(number)) for number in range(10)]
    found = background(frames)
    for number, grey in enumerate(frames):
        assert len(dark_things(grey).outlines) == 10
        assert centres(found.find(grey, dark_things)) == sorted([STUCK, *rising(number)])


def test_only_what_has_changed_is_searched():
    frames = [picture(10 * number, rising(number)) for number in range(10)]
    found, searched = background(frames), []

    def segment(grey):
        searched.append(grey.size)
        return dark_things(grey)

    assert centres(found.find(picture(100, []), segment)) == [STUCK] and not searched
    part = found.find(frames[3], segment)
    assert centres(part) == sorted([STUCK, *rising(3)]) and searched[0] < frames[3].size / 3
    assert np.array_equal(part.labels > 0, found.without_it(frames[3], dark_things(frames[3])).labels > 0)


def test_a_bubble_that_rests_for_most_of_the_film_is_there_until_it_leaves():
    places = [[(300, 300)]] * 8 + [[(300, 200)], [(300, 100)]]
    frames = [picture(10 * number, rings) for number, rings in enumerate(places)]
    found = background(frames)
    for grey, rings in zip(frames, places, strict=True):
        assert {*rings, STUCK} == set(centres(found.find(grey, dark_things))) - {DIRT}


def test_a_swarm_that_covers_most_of_each_frame_is_no_noise():
    random = np.random.default_rng(0)
    frames = [cv2.resize(random.uniform(50, 200, (12, 12)), (240, 240)).astype(np.uint8) for _ in range(10)]
    assert MedianPicture(frames).changed(frames[0]).mean() > 0.5


@pytest.mark.parametrize("scene", ["nothing moves", "foam"])
def test_what_is_at_rest_is_no_background(scene):
    frames = [picture(number, []) for number in range(10)]
    if scene == "foam":
        cells = drawn.dry_cells(drawn.honeycomb(30, jitter=3))[:: drawn.FINE, :: drawn.FINE]
        labels = [cells * (cells != 20 + number) for number in range(10)]
        frames = [np.where(each > 0, 200, 30).astype(np.uint8) for each in labels]
        searched = [(grey, from_labels(regions_of(grey > 100)[0])) for grey in few_of(frames)]
        assert background_of(frames, searched, dark_things) is None
    else:
        assert background(frames) is None

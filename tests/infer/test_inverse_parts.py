import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bubbletool.infer.banded import Banded
from bubbletool.infer.outline import Outline
from bubbletool.infer.smoothing import smooth
from bubbletool.infer.tracks import complete, link


@given(st.integers(7, 12), st.integers(7, 12), st.sampled_from([1, 2]))
def test_the_band_matrix_inverts_its_operator(rows, columns, reach):
    random = np.random.default_rng(0)
    weights, values = random.uniform(1, 2, (2, rows, columns))

    def operator(field):
        bend = ndimage.laplace(field, mode="constant")
        return weights * field - bend if reach == 1 else ndimage.laplace(weights * bend, mode="constant")

    matrix = Banded(operator, (rows, columns), reach)
    np.testing.assert_allclose(matrix.solve(matrix.flat(operator(values)))[matrix.numbers], values, rtol=1e-8)


@given(st.integers(3, 60), st.integers(0, 1000))
def test_a_steady_acceleration_is_left_alone_at_any_times(count, seed):
    times = np.random.default_rng(seed).uniform(0.1, 1, count).cumsum()
    spline = smooth(times, (3 - times + times**2 / 2)[:, None], times)
    np.testing.assert_allclose(spline(times, 1)[:, 0], times - 1, atol=1e-4)


def test_each_series_is_smoothed_as_its_own_noise_needs():
    times = np.linspace(0, 6, 120)
    noise = np.random.default_rng(0).normal(0, 0.02, 120)
    speeds = smooth(times, np.column_stack([np.sin(4 * times), np.sin(times) + noise]), times)(times, 1)
    assert np.abs(speeds[:, 0] - 4 * np.cos(4 * times)).max() < 0.04
    assert np.std(speeds[:, 1] - np.cos(times)) < np.std(np.gradient(noise, times)) / 6


def ellipse(centre, radius, top=np.inf):
    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    points = centre + radius * (1.2 * np.cos(angles) + 1j * np.sin(angles) / 1.2)
    seen = points.imag < top
    return Outline(points.real + 1j * np.minimum(points.imag, top), None if seen.all() else seen)


def test_bubbles_are_followed_over_a_missed_frame_and_up_to_a_merge():
    pair = [[ellipse(0.2j * k, 1), ellipse(2.4j + 0.1j * k, 1)] for k in range(4)]
    frames = [pair[0], pair[1][:1], pair[2], pair[3][::-1], [ellipse(1.7j, 1.6)], [ellipse(1.9j, 1.6)]]
    found = [(track.frames, track.born, track.ended) for track in link(frames)]
    assert found == [([0, 1, 2, 3], False, True), ([0, 2, 3], False, True), ([4, 5], True, False)]


def test_a_cut_bubble_is_completed_from_when_it_was_whole():
    (track,) = link([[ellipse(0.2j * k, 1, top=1)] for k in range(9)])
    whole = complete(track)
    assert whole.leaves and not whole.enters and 5 < len(whole.frames) < 9
    np.testing.assert_allclose(
        [each.centre for each in whole.outlines], 0.2j * np.array(whole.frames), atol=0.005
    )

"""Image filters, and the two figures that set their sizes: the noise and the width of the films."""

import cv2
import numpy as np


def blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = [max(1, round(side * zoom)) for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)


def wide_blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur of many pixels, done on a small copy."""
    return cv2.resize(blur(resized(image, 2 / sigma), 2), image.shape[::-1])


def gradient(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return cv2.Sobel(image, -1, 1, 0, scale=1 / 8), cv2.Sobel(image, -1, 0, 1, scale=1 / 8)


def valleys(image: np.ndarray, sigma: float) -> np.ndarray:
    """The strength of dark lines: the Hessian's larger eigenvalue, where it is positive."""
    smooth = blur(image, sigma)
    xx, yy = cv2.Sobel(smooth, -1, 2, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 2, ksize=1)
    xy = cv2.Sobel(smooth, -1, 1, 1, scale=0.25)
    return np.maximum((xx + yy) / 2 + cv2.magnitude((xx - yy) / 2, xy), 0)


def noise_level(image: np.ndarray) -> float:
    """The standard deviation of white noise, from the median of a mixed second difference."""
    second = np.array([1, -2, 1], np.float32)
    return float(np.median(np.abs(cv2.sepFilter2D(image, -1, second, second)[::3, ::3]))) / (6 * 0.6745)


def film_scale(image: np.ndarray) -> float:
    """The Gaussian scale, in pixels, at which the Laplacian is strongest: about a film's apparent width.

    What white noise adds is taken off, and scales at which it rivals the picture count for less.
    """
    noise = noise_level(image)
    impulse: np.ndarray = np.zeros((33, 33), np.float32)
    impulse[16, 16] = noise
    scales, strengths, shrink = [], [], 1
    for sigma in 0.7 * 2 ** (np.arange(9) / 2):
        if sigma / shrink > 2.5:
            image, impulse, shrink = resized(image, 0.5), impulse / 2, shrink * 2
        # Averaging over blocks has blurred the picture a little already.
        rest = np.sqrt(sigma**2 - (shrink**2 - 1) / 12) / shrink
        total = cv2.norm(cv2.Laplacian(blur(image, rest), -1)) ** 2 / image.size
        of_noise = cv2.norm(cv2.Laplacian(blur(impulse, rest), -1)) ** 2
        scales.append(sigma)
        strengths.append(np.sqrt(max(total - 2 * of_noise, 0)) * sigma**1.3 / shrink**2)
    weights = (np.array(strengths) / (max(strengths) + 1e-30)) ** 30 + 1e-12
    return float(np.exp(np.average(np.log(scales), weights=weights)))

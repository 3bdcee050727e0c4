"""Small pictures of foams whose bubbles are known."""

import cv2
import numpy as np
from scipy.spatial import KDTree

FINE = 4


def scattered_discs(seed=0, size=200, radii=(7, 20), gap=5, tries=400):
    """(x, y, radius) of discs that keep clear of each other and of the border."""
    random, discs = np.random.default_rng(seed), np.empty((0, 3))
    for radius in np.sort(np.exp(random.uniform(*np.log(radii), tries)))[::-1]:
        centre = random.uniform(radius + gap, size - radius - gap, 2)
        if (np.hypot(*(discs[:, :2] - centre).T) > discs[:, 2] + radius + gap).all():
            discs = np.vstack([discs, [*centre, radius]])
    return discs


def disc_labels(discs, size=200, grow=0.0, fine=1):
    y, x = (np.indices((size * fine, size * fine), np.float32) + 0.5) / fine
    labels = np.zeros(x.shape, np.uint16)
    for number, (across, down, radius) in enumerate(discs, 1):
        box = tuple(
            slice(max(0, int((at - radius - 5) * fine)), int((at + radius + 5) * fine))
            for at in (down, across)
        )
        labels[box][np.hypot(x[box] - across, y[box] - down) < radius + grow] = number
    return labels


def photograph(bright, noise=2.0, seed=0):
    """From a boolean picture at `FINE` times the size: blurred, unevenly lit and noisy."""
    image = cv2.resize(
        bright.astype(np.float32), None, fx=1 / FINE, fy=1 / FINE, interpolation=cv2.INTER_AREA
    )
    image = (60 + 160 * cv2.GaussianBlur(image, (0, 0), 0.7)) * np.linspace(0.55, 1, image.shape[1])
    return np.clip(image + np.random.default_rng(seed).normal(0, noise, image.shape), 0, 255).astype(np.uint8)


def in_dark_liquid(discs, size=200):
    return photograph(disc_labels(discs, size, fine=FINE) > 0)


def in_bright_liquid(discs, size=200, broken=False):
    """Dark rims between gas and liquid that are equally bright."""
    rims = (disc_labels(discs, size, 2.5, FINE) > 0) & (disc_labels(discs, size, fine=FINE) == 0)
    if broken:
        rims[np.arange(len(rims)) // FINE % 17 < 3] = False
    return photograph(~rims)


def backlit(discs, ring, size=200):
    """Dark rings inside the discs, as wide as the share `ring` of the radius."""
    dark = np.zeros((size * FINE, size * FINE), bool)
    places = (np.arange(size * FINE, dtype=np.float32) + 0.5) / FINE
    for across, down, radius in discs:
        rows, columns = (np.abs(places - at) < radius for at in (down, across))
        away = np.hypot(places[columns] - across, places[rows, None] - down)
        dark[np.ix_(rows, columns)] |= (away < radius) & (away > (1 - ring) * radius)
    return photograph(~dark)


def dry_cells(centres, size=200):
    """Voronoi cells, numbered from 1, at `FINE` times the size, with 0 in films 2.25 pixels wide."""
    places = (np.indices((size * FINE, size * FINE))[::-1].reshape(2, -1).T + 0.5) / FINE
    cells = (KDTree(centres).query(places)[1] + 1).reshape(size * FINE, -1).astype(np.uint16)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (9, 9))
    return cells * (cv2.morphologyEx(cells, cv2.MORPH_GRADIENT, disc) == 0)


def honeycomb(spacing=30, size=200, jitter=0.0):
    rows, columns = np.indices((10, 10)).reshape(2, -1)
    centres = np.column_stack([(columns + rows % 2 / 2) * spacing - 5, rows * spacing * 0.866 - 3])
    centres = centres[(centres < size + spacing / 2).all(axis=1)]
    return centres + np.random.default_rng(0).normal(0, jitter, centres.shape)


def save(pixels, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, pixels)[1].tobytes())
    return path

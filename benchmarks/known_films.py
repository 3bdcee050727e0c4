"""Bubbles tables of films whose true numbers are known: a column, a train in a channel, and a wall."""

import numpy as np
import pandas as pd

WIDTH, HEIGHT, DEPTH = 20.0, 24.0, 10.0  #: of the column's view, in mm
SPREAD, OBLATE, RISE = 0.25, 0.8, 120.0  #: of ln d about d = 1 mm; minor over major; mm/s for each mm of d


def _moment(power: float) -> float:
    """The mean of d to that power, over the bubbles that enter the column."""
    return np.exp((power * SPREAD) ** 2 / 2)


def _table(random, noise, interval, frame, track, x, y, major, minor, angle=0.0, **more):
    """Of ellipses, with errors of `noise` times their size."""
    major, minor = (axis * random.normal(1, noise, len(frame)) for axis in (major, minor))
    x, y = (place + minor * random.normal(0, noise, len(frame)) for place in (x, y))
    columns = {"frame": frame, "time_s": interval * frame, "track": track, "x_mm": x, "y_mm": y}
    columns |= {"area_mm2": np.pi / 4 * major * minor, "diameter_mm": np.sqrt(major * minor)}
    return pd.DataFrame(columns | {"major_mm": major, "minor_mm": minor, "angle": angle, **more})


def column(random, frequency=300.0, frames=100, interval=0.003, noise=0.01):
    """Oblate bubbles that enter at random and rise along -y, the larger faster. With the true values."""
    warm_up = 1.0
    count = random.poisson(frequency * (warm_up + frames * interval))
    entry, d = random.uniform(-warm_up, frames * interval, count), random.lognormal(0, SPREAD, count)
    major = d / OBLATE ** (1 / 3)
    y = HEIGHT + 2 - RISE * d * (interval * np.arange(frames)[:, None] - entry)
    in_view = np.clip(np.minimum(y, HEIGHT - y) / (OBLATE * major) + 0.5, 0, 1)
    frame, track = np.nonzero(in_view > 0.1)
    x, share = random.uniform(1, WIDTH - 1, count)[track], in_view[frame, track]
    shape = major[track], OBLATE * major[track] * share
    more = {"border": share < 1, "view_area_mm2": WIDTH * HEIGHT}
    table = _table(random, noise, interval, frame, track, x, y[frame, track], *shape, **more)
    truth = {
        "crossings": frequency * (frames - 1) * interval,
        "frequency": frequency,
        "spacing": RISE * _moment(1) / frequency,
        "length": OBLATE ** (2 / 3) * _moment(1),
        "gas_flow": frequency * np.pi / 6 * _moment(3),
        "crossing_speed": RISE * _moment(1),
        "crossing_d10": _moment(1),
        "crossing_d32": _moment(3) / _moment(2),
        # A picture holds each size for as long as it takes to pass.
        "d32": _moment(2) / _moment(1),
        "rise_speed": RISE / _moment(-1),
        "void_fraction": frequency * np.pi / 6 * _moment(2) / (RISE * WIDTH * DEPTH),
    }
    return table, truth


def train(random, frames=40, unevenness=0.03, noise=0.005):
    """Prolate drops along +x, whose waits and sizes vary by `unevenness`. With the true values."""
    interval, speed, frequency, length, width, view = 2e-4, 400.0, 2000.0, 0.1, 0.06, 1.28
    waits = random.gamma(unevenness**-2, unevenness**2 / frequency, 40 + frames)
    entry = waits.cumsum() - (15 + random.random()) / frequency
    size = random.normal(1, min(unevenness, 0.1), len(entry))
    x = speed * (interval * np.arange(frames)[:, None] - entry)
    frame, track = np.nonzero((x > 0) & (x < view))
    x, major = x[frame, track], length * size[track]
    cut = np.minimum(x, view - x) < major / 2
    table = _table(random, noise, interval, frame, track, x, 0.1, major, np.full(len(x), width), border=cut)
    truth = {
        "crossings": frequency * (frames - 1) * interval,
        "frequency": frequency,
        "spacing": speed / frequency,
        "length": length,
        "gas_flow": frequency * np.pi / 6 * length * width**2,
    }
    return table, truth


def wall(random, sites=12, frames=100, exponent=0.5, from_side=False, noise=0.01):
    """Bubbles that grow on sites, each with its own period and size. With the true values.

    From above, a bubble that departs is gone. From the side, it rises through the view.
    """
    interval, period, radius, spread = 0.002, 0.045, 0.2, 0.15
    time, parts = interval * np.arange(frames), []
    for site in range(sites):
        own_period, own_radius = np.array([period, radius]) * random.lognormal(0, spread, 2)
        lives = own_period * random.normal(1, 0.05, 20 + frames // 10)
        births = lives.cumsum() - lives - own_period * (3 + random.random())
        ages = time[:, None] - births
        frame, cycle = np.nonzero((ages > 0.1 * interval) & (ages < lives + (0.015 if from_side else 0)))
        age, life = ages[frame, cycle], lives[cycle]
        size = own_radius * random.normal(1, 0.03, len(lives))[cycle] * np.minimum(age / life, 1) ** exponent
        x, y = (site, 3 - size - 80 * np.maximum(age - life, 0)) if from_side else divmod(site, 4)
        parts.append(_table(random, noise, interval, frame, 1000 * site + cycle, x, y, 2 * size, 2 * size))
    frequency = np.exp(spread**2 / 2) / period
    truth = {
        "departures": sites * frequency * time[-1],
        "sites": sites,
        "departure_diameter": 2 * radius * np.exp(spread**2 / 2),
        "departure_frequency": frequency,
        "growth_exponent": exponent,
    }
    return pd.concat(parts).sort_values(["frame", "track"], ignore_index=True), truth

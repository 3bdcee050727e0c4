"""Exact solutions of the Navier-Stokes equations, in several units and at several scales.

Each gives fields on a grid, and the options of `train_pinn` that describe its liquid.
"""

import numpy as np
from scipy import ndimage, special

from bubbletool.flow.dataset import make_fields
from bubbletool.flow.units import in_units
from bubbletool.geometry.lattice import grid_points

SI = {"x": "m", "y": "m", "time": "s", "u": "m/s", "v": "m/s", "p": "Pa"}


def _fields(x, y, times, u, v, p, /, **units):
    values = {
        name: np.broadcast_to(own, (len(times), len(x))).copy()
        for name, own in zip("uvp", (u, v, p), strict=True)
    }
    return in_units(make_fields(x, y, times, values, units=SI), units, "The flow")


def taylor_green(side=24, times=12):
    """Decaying vortices of water, 2 mm across, carried by a stream. In mm, ms and mm/s."""
    density, viscosity, speed, k = 998.2, 1.002e-3, 0.02, np.pi / 2e-3
    x, y = grid_points([0, 0], [4e-3, 3e-3], side, side).T
    t = np.linspace(0, 0.1, times)
    size, phase = speed * np.exp(-2 * viscosity / density * k**2 * t[:, None]), k * (x - 0.01 * t[:, None])
    u, v = 0.01 + size * np.sin(phase) * np.cos(k * y), -size * np.cos(phase) * np.sin(k * y)
    p = density * size**2 / 4 * (np.cos(2 * phase) + np.cos(2 * k * y))
    fields = _fields(x, y, t, u, v, p, x="mm", y="mm", time="ms", u="mm/s", v="mm/s")
    return fields, {"liquid_density": density, "liquid_viscosity": viscosity}


def kovasznay(side=24):
    """The steady wake of a grid, at a Reynolds number of 40."""
    rate = 20 - np.sqrt(400 + 4 * np.pi**2)
    x, y = grid_points([-0.5, -0.5], [1, 1], side, side).T
    decay = np.exp(rate * x)
    u, v = 1 - decay * np.cos(2 * np.pi * y), rate / (2 * np.pi) * decay * np.sin(2 * np.pi * y)
    return _fields(x, y, [0], u, v, 400 * (1 - decay**2)), {"liquid_density": 800.0, "liquid_viscosity": 20.0}


def pipe(side=24):
    """Water creeping up a capillary of 50 µm radius against gravity. In µm."""
    radius, speed, liquid = (
        5e-5,
        0.01,
        {"liquid_density": 998.2, "liquid_viscosity": 1.002e-3, "gravity": 9.81},
    )
    r, z = grid_points([0, 0], [radius, 6 * radius], side, side).T
    p = -(4 * liquid["liquid_viscosity"] * speed / radius**2 + 998.2 * 9.81) * z
    fields = _fields(r, z, [0], 0 * r, speed * (1 - (r / radius) ** 2), p, x="um", y="um")
    return fields, liquid | {"axisymmetric": True}


def hill(side=24):
    """The inside of Hill's spherical vortex, of radius 1 m, continued to a box."""
    r, z = grid_points([0, -0.7], [0.7, 0.7], side, side).T
    p = 1000 * ((r**4 - r**2) / 2 + z**2 - z**4 / 2) - 10 * 20 * z
    fields = _fields(r, z, [0], r * z, 1 - 2 * r**2 - z**2, p)
    return fields, {"liquid_density": 1000.0, "liquid_viscosity": 20.0, "axisymmetric": True}


WATER = {"liquid_density": 1000.0, "liquid_viscosity": 1e-3}


def lamb_oseen(x, y, circulation=0.008, core=0.004):
    """u, v and p of a vortex at the origin, in water and in SI."""
    s = np.maximum((x**2 + y**2) / core**2, 1e-12)
    rate = circulation / (2 * np.pi * core**2)
    spin = -rate * np.expm1(-s) / s
    p = -1000 * ((spin * core) ** 2 * s / 2 + (rate * core) ** 2 * (special.exp1(s) - special.exp1(2 * s)))
    return -spin * y, spin * x, p


def wandering_vortex(snapshots=300, side=41, wander=0.002, seed=0):
    """Unrelated snapshots of a vortex whose centre is Gaussian, and the true mean of all such snapshots."""
    x, y = grid_points([-0.016, -0.016], [0.016, 0.016], side, side).T
    centres = np.random.default_rng(seed).normal(0, wander, (2, snapshots, 1))
    u, v, p = lamb_oseen(x - centres[0], y - centres[1])
    places, weights = np.polynomial.hermite_e.hermegauss(15)
    centre_x, centre_y = (wander * axis.reshape(-1, 1) for axis in np.meshgrid(places, places))
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2
    means = [weights @ own for own in lamb_oseen(x - centre_x, y - centre_y)]
    return _fields(x, y, 0.2 * np.arange(snapshots), u, v, p), _fields(x, y, [0], *means)


def as_piv(fields, deviation, width=1, wild=0.0, seed=0):
    """The velocity of fields on a grid, with the noise of windows `width` nodes wide, and wild vectors."""
    random = np.random.default_rng(seed)
    shape = (fields.sizes["time"], len(np.unique(fields["y"])), len(np.unique(fields["x"])))
    is_wild, largest = random.random(fields["u"].shape) < wild, float(np.abs(fields["u"]).max())
    measured = {}
    for name in "uv":
        noise = width * ndimage.uniform_filter(random.normal(size=shape), (1, width, width), mode="wrap")
        values = fields[name].values + deviation * noise.reshape(is_wild.shape)
        measured[name] = np.where(is_wild, random.uniform(-largest, largest, is_wild.shape), values)
    return fields[["u", "v"]].copy(data=measured)


def pressure_error(predicted, truth, liquid=None, weight=0.0):
    """Relative L2 over the `liquid`, without its `weight` (ρ g) and each time's mean. NaN counts as 0."""
    liquid = np.ones(truth["p"].shape, bool) if liquid is None else liquid

    def moving(p):
        p = np.nan_to_num(p) + weight * truth["y"].values
        means = (p * liquid).sum(axis=1, keepdims=True) / np.maximum(liquid.sum(axis=1, keepdims=True), 1)
        return (p - means)[liquid]

    ours, theirs = moving(np.asarray(predicted)), moving(truth["p"].values)
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)

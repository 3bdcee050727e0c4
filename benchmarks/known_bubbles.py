"""Phase fields of drawn bubbles, and of growing spheres whose flow is known exactly."""

from collections.abc import Callable

import numpy as np
import xarray as xr
from scipy.integrate import solve_ivp

from bubbletool.geometry.cell_shares import coverage

FLUIDS = ("liquid_density", "liquid_viscosity", "gas_density", "gas_viscosity", "gravity")
THICK_OIL = dict(zip(FLUIDS, (970, 100, 1.2, 1.8e-5, 9.81), strict=True))
ANGLES = np.linspace(0, 2 * np.pi, 360, endpoint=False)


def drawn(
    bubbles: Callable, times: np.ndarray, width: float = 6.0, height: float = 8.0, pixel: float = 0.1
) -> xr.Dataset:
    """phi in mm and s. `bubbles(t)` lists each one's centre as x + iy, its radius, and how flat it is."""
    shape = round(height / pixel), round(width / pixel)

    def outline(centre: complex, radius: float, flat: float = 0.0) -> np.ndarray:
        points = centre + radius * ((1 + flat) * np.cos(ANGLES) + 1j * np.sin(ANGLES) / (1 + flat))
        return np.column_stack([points.real, points.imag]) / pixel

    phi = np.stack([coverage([outline(*each) for each in bubbles(time)], shape) for time in times])
    y, x = ((np.arange(size) + 0.5) * pixel for size in shape)
    coords = {"time": ("time", times, {"units": "s"})}
    coords |= {name: (name, values, {"units": "mm"}) for name, values in (("x", x), ("y", y))}
    return xr.Dataset({"phi": (("time", "y", "x"), phi)}, coords)


def with_flow(film: xr.Dataset, exact: Callable) -> xr.Dataset:
    """`exact(t, places)` gives u + iv and p at the places x + iy, all in SI units."""
    places = 1e-3 * (film["x"].values + 1j * film["y"].values[:, None])
    velocities, pressures = map(np.array, zip(*(exact(t, places) for t in film["time"].values), strict=True))
    flow = {"u": (velocities.real, "m/s"), "v": (velocities.imag, "m/s"), "p": (pressures, "Pa")}
    return film.assign({key: (film["phi"].dims, each, {"units": unit}) for key, (each, unit) in flow.items()})


def rayleigh_plesset(frames: int = 40, pixel: float = 0.05) -> xr.Dataset:
    """One swing of a weightless 1 mm bubble in water, whose gas starts at twice the pressure outside."""
    density, viscosity, tension, outside = 998.2, 1.002e-3, 0.0728, 1e5

    def rates(_: float, state: np.ndarray) -> tuple[float, float]:
        radius, speed = state
        inside = 2 * outside * (1e-3 / radius) ** 4.2 - (2 * tension + 4 * viscosity * speed) / radius
        return speed, ((inside - outside) / density - 1.5 * speed**2) / radius

    times = np.linspace(0, 3.5e-4, frames)
    state = solve_ivp(rates, times[[0, -1]], (1e-3, 0), dense_output=True, rtol=1e-10, atol=1e-14).sol

    def exact(time: float, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (radius, speed), acceleration = state(time), rates(time, state(time))[1]
        offsets = places - (3e-3 + 3e-3j)
        source, distance = radius**2 * speed, np.abs(offsets)
        source_rate = radius**2 * acceleration + 2 * radius * speed**2
        return source * offsets / distance**3, density * (
            source_rate / distance - source**2 / distance**4 / 2
        )

    return with_flow(drawn(lambda t: [(3 + 3j, 1e3 * state(t)[0])], times, 6, 6, pixel), exact)


def rising_and_growing(frames: int = 30, pixel: float = 0.05) -> xr.Dataset:
    """A sphere in thick oil that grows from 1 to 1.25 mm. Creeping flows add: Hadamard's and a source."""
    (density, viscosity, _, _, gravity), duration = THICK_OIL.values(), 40
    swelling, rise_over_square = 0.25e-3 / duration, density * gravity / (3 * viscosity)

    def radius_and_centre(time: float) -> tuple[float, complex]:
        radius = 1e-3 + swelling * time
        return radius, 3e-3 + 1j * (2.5e-3 + rise_over_square * (radius**3 - 1e-9) / (3 * swelling))

    def exact(time: float, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        radius, centre = radius_and_centre(time)
        offsets, strength = places - centre, rise_over_square * radius**3
        distance = np.abs(offsets)
        stokeslet = strength / 2 * (1j / distance + offsets.imag * offsets / distance**3)
        p = viscosity * strength * offsets.imag / distance**3 - density * gravity * places.imag
        return stokeslet + radius**2 * swelling * offsets / distance**3, p

    def bubbles(time: float) -> list[tuple[complex, float]]:
        radius, centre = radius_and_centre(time)
        return [(1e3 * centre, 1e3 * radius)]

    return with_flow(drawn(bubbles, np.linspace(0, duration, frames), pixel=pixel), exact)

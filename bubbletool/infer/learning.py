"""`--stream learn`: the speed of the stream that leaves no net force on the bubbles."""

import dataclasses

import numpy as np

from bubbletool.errors import InputError
from bubbletool.infer.balance import TINY, jackknife
from bubbletool.infer.imposed import Stream
from bubbletool.infer.observation import Observation
from bubbletool.infer.outline import dot
from bubbletool.infer.settings import InferSettings
from bubbletool.infer.solution import Solution, solve
from bubbletool.quantity import Quantity
from bubbletool.simulate.two_phase.momentum import Mixture

#: The first guess in a channel: a small bubble goes at up to 1.5 or 2 times the mean speed, and a plug at it.
OUTRUNNING = 1.3
#: These are shares of the speeds involved: how far the second guess is from the first, the least distance
#: over which a slope is taken, the longest step, and the step at which the search has ended.
FIRST_STEP, LEAST_BASE, LONGEST_STEP, TOLERANCE = 0.15, 0.03, 0.7, 0.005
#: The most solutions on the coarse grid, and on the true one.
ROUGH_SOLUTIONS, FINE_SOLUTIONS = 10, 3
#: The error of a bubble's drag, as a share of its forces: a constant, and more over the cell's share of the
#: radius.
DRAG_ERROR, GRID_ERROR = 0.02, 0.7
#: The liquid between a plug and the walls may be this many pixels thick in all, and not be seen.
UNSEEN_PIXELS = 2.0


def _first_guess(seen: Observation, settings: InferSettings, stream: Stream) -> tuple[float, float]:
    """The stream's speed, and the size of the speeds involved."""
    fluids, radius = Mixture.of(settings), max(motion.radius for motion in seen.motions)
    velocities = [motion.velocity(time) for motion in seen.motions for time in motion.times]
    bubble_speed = float(dot(complex(np.mean(velocities)), stream.direction))
    lightness = 1 - fluids.gas_density / fluids.liquid_density
    lift = lightness * settings.gravity * stream.direction.imag
    if not lift and not stream.developed:
        raise InputError(
            "The film cannot tell the stream: with no walls to shear it and no gravity along it, a bubble "
            "that is carried looks like one that a moving camera passes. Give --stream in m/s, or name the "
            "walls with --boundary, or give --gravity."
        )
    # The lesser of Hadamard's speed for a clean sphere, and about Davies and Taylor's for a cap.
    rise = min(abs(lift) * radius**2 / (3 * fluids.liquid_diffusivity), np.sqrt(abs(lift) * radius))
    guess = bubble_speed - np.sign(lift) * rise / 2
    size = max(rise, seen.film.pixel.max() / np.ptp(seen.film.times))
    if stream.developed:
        return float(guess / OUTRUNNING), max(size, abs(bubble_speed))
    return float(guess), size


def _residuals(solution: Solution) -> tuple[np.ndarray, float]:
    """What must be 0 on average over the bubbles and frames, and how far a bias may put that mean off."""
    setup, film, balance = solution.setup, solution.seen.film, solution.balance
    if len(solution.leads):  # a bubble that fills the channel goes with the stream, whatever its forces
        left, right, bottom, top = film.bounds
        width = top - bottom if setup.stream.direction == 1 else right - left
        dimensions_across = 2 if film.about_axis else 1
        unseen = dimensions_across * UNSEEN_PIXELS * film.pixel.max() / width
        return solution.leads, unseen * abs(setup.stream.speed)
    if balance is None:
        raise InputError(
            "The film cannot tell the stream, since no bubble is seen whole and clear of the walls. Give "
            "--stream in m/s."
        )
    radius = max(motion.radius for motion in solution.seen.motions)
    bias = (DRAG_ERROR + GRID_ERROR * setup.cell / radius) * balance.scale
    return dot(balance.net, setup.stream.direction), bias


@dataclasses.dataclass(frozen=True)
class StreamGuess:
    speed: float
    residual: float
    tension: float

    @classmethod
    def of(cls, solution: Solution) -> "StreamGuess":
        tension = solution.tension.value if solution.tension else 0.0
        return cls(solution.setup.stream.speed, float(_residuals(solution)[0].mean()), tension)


def _slopes(guesses: list[StreamGuess], size: float) -> tuple[float, float]:
    """Of the residual and the surface tension: from the last trial to the nearest that is not too near."""
    last = guesses[-1]
    apart = [each for each in guesses if abs(each.speed - last.speed) > LEAST_BASE * size]
    other = min(apart, key=lambda each: abs(each.speed - last.speed))
    base = last.speed - other.speed
    return (last.residual - other.residual) / base or TINY, (last.tension - other.tension) / base


def learn_stream(seen: Observation, settings: InferSettings, stream: Stream) -> tuple[Solution, Quantity]:
    """By the secant method on a coarse grid, and then with that slope on the true one."""
    speed, size = _first_guess(seen, settings, stream)

    def solved(speed: float, rough: bool) -> Solution:
        return solve(seen, settings, dataclasses.replace(stream, speed=speed), rough)

    def step_from(residual: float, slope: float) -> float:
        return float(np.clip(-residual / slope, -LONGEST_STEP * size, LONGEST_STEP * size))

    guesses = [StreamGuess.of(solved(speed + FIRST_STEP * size, rough=True))]
    while len(guesses) < ROUGH_SOLUTIONS:
        guesses.append(StreamGuess.of(solved(speed, rough=True)))
        slope, tension_slope = _slopes(guesses, size)
        step = step_from(guesses[-1].residual, slope)
        speed += step
        if abs(step) < LEAST_BASE * size:
            break
    for _ in range(FINE_SOLUTIONS):
        solution = solved(speed, rough=False)
        residuals, bias = _residuals(solution)
        step = step_from(residuals.mean(), slope)
        speed += step
        if abs(step) < TOLERANCE * size:
            break

    scatter = jackknife(lambda used: residuals[used].mean(), len(residuals))
    margin = (scatter + bias + abs(residuals.mean())) / abs(slope)
    if solution.tension:
        share = abs(tension_slope) * margin / (abs(solution.tension.value) + TINY)
        solution = dataclasses.replace(solution, stream_margin=share)
    speed = solution.setup.stream.speed
    return solution, Quantity(speed, speed - margin, speed + margin, "m/s")

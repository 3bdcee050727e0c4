"""Bubbles that grow on a wall: their sites, how large and how often they depart, and their law of growth."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from bubbletool.foam.statistics.intervals import FEWEST, NORMAL_LIMIT, Sample, quotient
from bubbletool.foam.statistics.results import Statistics
from bubbletool.foam.statistics.sightings import Sightings
from bubbletool.foam.statistics.watch import poisson_rate
from bubbletool.quantity import Quantity
from bubbletool.subsets import even_subset

#: A bubble that has yet to depart is on a site if its radius has grown by this factor.
GROWING = 1.1
#: Bubbles are of one site if they stand within this share of the typical radius of departure.
SITE_REACH = 0.5
LAST_SIGHTINGS = 4  #: that give a bubble's growth just before it departs
#: The law of growth is fitted to bubbles with so many sightings, whose radius grew by this factor.
FEWEST_SIGHTINGS, GROWN = 5, 1.3
MOST_FITTED, MOST_SIGHTINGS = 400, 50  #: bubbles, and sightings of each; of more, evenly spaced ones
EXPONENTS = np.geomspace(0.1, 3, 341)  #: that are tried, 1% apart
LEAST_ERROR = 1e-12  #: a sum of squares, of radii over the largest: below this it is rounding


def _on_the_wall(seen: Sightings) -> pd.DataFrame:
    """The sightings of bubbles before they depart, and of those that grow in place until the film ends."""
    columns = {"time": seen.clock, "radius": seen.diameter / 2, "moving": ~np.isnan(seen.heading[:, 0])}
    rows = seen.rows[["track", "x", "y", "weight"]].assign(**columns)
    tracks = rows.groupby("track")
    grown = tracks["radius"].transform("last") > GROWING * tracks["radius"].transform("first")
    in_place = tracks["moving"].transform("mean") < 0.5
    waiting = grown & in_place & (tracks["radius"].transform("size") >= FEWEST)
    departs = rows["track"].isin(rows["track"].iloc[seen.departures])
    return rows[seen.attached | (waiting & ~departs)]


def _feet(rows: pd.DataFrame) -> pd.DataFrame:
    """`x` and `y` of each track's place on the wall: where its centre would be if it had no size.

    Seen from the side, a centre moves away from the wall as the bubble grows, at a rate that all share.
    """
    tracks = rows.groupby("track")[["x", "y", "radius"]]
    change = tracks.last() - tracks.first()
    change = change[change["radius"] > 0]
    lean = change[["x", "y"]].div(change["radius"], axis=0).median().fillna(0)
    feet = rows[["x", "y"]] - np.outer(rows["radius"], lean)
    return feet.groupby(rows["track"]).median()


def _site_numbers(feet: np.ndarray, reach: float) -> np.ndarray:
    """Each foot's site, from 0. The most crowded foot takes all within `reach`, then the next of the rest."""
    tree, site, count = KDTree(feet), np.full(len(feet), -1), 0
    for leader in np.argsort(-tree.query_ball_point(feet, reach, return_length=True), kind="stable"):
        if site[leader] < 0:
            near = np.array(tree.query_ball_point(feet[leader], reach))
            site[near[site[near] < 0]] = count
            count += 1
    return site


def _departures(seen: Sightings, wall: pd.DataFrame) -> pd.DataFrame:
    """Each departure's `track`, `time` and `diameter`: half a frame after it was last seen on the wall."""
    last = wall.loc[seen.departures]
    step = seen.watch.step_at(last["time"].to_numpy())
    wait = np.diff(seen.watch.times)[step] / 2
    recent = wall.groupby("track").tail(LAST_SIGHTINGS).groupby("track")[["time", "radius"]]
    change = (recent.last() - recent.first()).loc[last["track"]]
    growth = np.nan_to_num(quotient(change["radius"].to_numpy(), change["time"].to_numpy())).clip(0)
    diameter = 2 * (last["radius"] + growth * wait).where(last["weight"] > 0)
    found = pd.DataFrame({"track": last["track"], "time": last["time"] + wait, "diameter": diameter})
    return found[~seen.watch.blind[step]]


def _site_count(bubbles: np.ndarray) -> Quantity:
    """From the bubbles seen at each site. Where many had only one, others had none (Chao 1987)."""
    once, twice = int(np.sum(bubbles == 1)), int(np.sum(bubbles == 2))
    ratio = once / (twice + 1)
    unseen = ratio * max(once - 1, 0) / 2
    if not unseen:
        return Quantity(len(bubbles), len(bubbles), len(bubbles) + once)
    variance = (twice + 1) * (ratio**2 / 2 + ratio**3 + ratio**4 / 4)
    factor = np.exp(NORMAL_LIMIT * np.sqrt(np.log1p(variance / unseen**2)))
    return Quantity(len(bubbles), len(bubbles), len(bubbles) + np.ceil(unseen * factor))


def _add_sites(result: Statistics, seen: Sightings, feet: pd.DataFrame, departures: pd.DataFrame) -> None:
    """Sites are numbered from 1. One that has had no departure counts, with a frequency of 0."""
    by_site, unit = feet.groupby("site"), seen.unit
    places = by_site[["x", "y"]].median()
    result.add("sites", _site_count(by_site.size().to_numpy()))

    # The bubbles of one site are alike, so where there are enough sites, each counts once.
    sample = Sample.plain(len(departures))
    if departures["site"].nunique() >= FEWEST:
        sample = dataclasses.replace(sample, bubble=departures["site"].to_numpy())
    result.add("departure_diameter", sample.mean(departures["diameter"].to_numpy()).within(0), unit)

    own = departures.groupby("site")
    columns = {
        "site": places.index.to_numpy(),
        "x": places["x"].to_numpy(),
        "y": places["y"].to_numpy(),
        "departures": own.size().reindex(places.index, fill_value=0).to_numpy(),
        "diameter": own["diameter"].mean().reindex(places.index).to_numpy(),
    }
    result.add_columns("sites", columns, x=unit, y=unit, diameter=unit)
    if not seen.timed:
        return
    times = {site: group.to_numpy() for site, group in own["time"]}
    each = [seen.watch.rate(times.get(site, np.empty(0))).parts for site in places.index]
    rates = Quantity(*np.array(each, float).T)
    result.add_columns("sites", {"frequency": rates}, frequency="1/s")
    enough = len(places) >= FEWEST
    mean = Sample.plain(len(places)).mean(rates.value) if enough else rates.mapped(np.mean)
    result.add("departure_frequency", mean.within(0), "1/s")


def _power_law(
    bubbles: Sample, time: np.ndarray, radius: np.ndarray, exponent: float
) -> tuple[np.ndarray, ...]:
    """Each row's age, and its radius by R = k ageⁿ, with a k and a time of birth for each of the `bubbles`.

    R^(1/n) is then a straight line in time. The weights make its errors count as those of R do.
    """
    line = radius ** (1 / exponent)
    share = bubbles.shares((radius / line) ** 2)

    def mean(values: np.ndarray) -> np.ndarray:
        return bubbles.spread_out(bubbles.total(share * values))

    offset = time - mean(time)
    slope = quotient(mean(offset * line), mean(offset**2))
    fitted = np.nan_to_num(mean(line) + slope * offset).clip(0)
    return quotient(fitted, slope), fitted**exponent


def _add_growth_law(result: Statistics, seen: Sightings, wall: pd.DataFrame) -> None:
    """n in R ∝ ageⁿ, by maximum likelihood. Each bubble has its own noise, so a bad track counts little."""
    whole = wall[wall["weight"] > 0]
    tracks = whole.groupby("track")["radius"]
    telling = (tracks.size() >= FEWEST_SIGHTINGS) & (tracks.last() > GROWN * tracks.first())
    if not telling.any():
        return
    chosen = telling.index[telling][even_subset(int(telling.sum()), MOST_FITTED)]
    parts = [tracks.groups[track] for track in chosen]
    rows = whole.loc[np.concatenate([part[even_subset(len(part), MOST_SIGHTINGS)] for part in parts])]
    bubbles = Sample(np.ones(len(rows)), pd.factorize(rows["track"])[0], len(chosen))
    largest = rows.groupby("track")["radius"].transform("max").to_numpy()
    time, radius = rows["time"].to_numpy() - seen.clock[0], rows["radius"].to_numpy() / largest

    errors = [bubbles.total((_power_law(bubbles, time, radius, one)[1] - radius) ** 2) for one in EXPONENTS]
    freedom = bubbles.total(bubbles.weight) - 2
    losses = freedom * np.log(np.array(errors) + LEAST_ERROR)  # (exponents, bubbles)
    column, bubble = np.indices(losses.shape).reshape(2, -1)
    sample = dataclasses.replace(Sample.plain(losses.size), bubble=bubble)
    best = sample.resampled(column, len(EXPONENTS), losses.ravel()).argmin(axis=1)
    if best[0] in (0, len(EXPONENTS) - 1):  # it is no power law
        return
    found, half_step = sample.percentiles(EXPONENTS[best]), np.sqrt(EXPONENTS[1] / EXPONENTS[0])
    result.add("growth_exponent", Quantity(found.value, found.low / half_step, found.high * half_step))

    age, fit = _power_law(bubbles, time, radius, found.value)
    name = "age" if seen.timed else "age_in_frames"
    columns = {"track": rows["track"].to_numpy(), name: age, "radius": radius * largest, "fit": fit * largest}
    result.add_columns("growth_law", columns, age="s", radius=seen.unit, fit=seen.unit)


def add_departures(result: Statistics, seen: Sightings) -> None:
    wall = _on_the_wall(seen)
    departures, feet = _departures(seen, wall), _feet(wall)
    if departures.empty:
        return
    reach = SITE_REACH * wall["radius"][seen.departures].median()
    feet["site"] = _site_numbers(feet.to_numpy(), reach) + 1
    departures = departures.join(feet, on="track").sort_values("time", kind="stable", ignore_index=True)
    result.add("departures", poisson_rate(len(departures), 1))
    _add_sites(result, seen, feet, departures)
    _add_growth_law(result, seen, wall)
    if not seen.timed:
        departures = departures.rename(columns={"time": "frame"})
    result.add_columns("departures", {**departures}, time="s", x=seen.unit, y=seen.unit, diameter=seen.unit)

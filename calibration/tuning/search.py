"""Searches of the unit cube for the least cost, all held to the same number of evaluations.

Equation numbers are those of the hybrid filter's paper.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from numpy.random import Generator

from ...engines.pixels.arrays import Floats

CUBS = 4
MATURITY = 3
STERILITY_TOLERANCE = 3
FEMALE_TRIES = 10
MUTATION_RATE = 0.15
FIREFLIES = 12
ATTRACTION = 1.0
ABSORPTION = 1.0
WANDER = 0.1


@dataclass(frozen=True)
class Solution:
    cost: float
    place: Floats


Try = Callable[[Floats], Solution]
Search = Callable[[Try, Floats, Generator], None]


def _fitter(*solutions: Solution) -> Solution:
    return min(solutions, key=lambda solution: solution.cost)


def _flown(place: Floats, towards: Floats, rng: Generator) -> Floats:
    """Equation 33."""
    pull = ATTRACTION * math.exp(-ABSORPTION * float(np.sum((towards - place) ** 2)))
    return np.asarray(place + pull * (towards - place) + WANDER * rng.standard_normal(len(place)))


def _mutated(place: Floats, rng: Generator) -> Floats:
    changed = rng.random(len(place)) < MUTATION_RATE
    changed[rng.integers(len(place))] = True
    return np.where(changed, rng.random(len(place)), place)


def _female_update(female: Floats, male: Floats, rng: Generator) -> Floats:
    """Equations 21 to 23."""
    updated = female.copy()
    axis = rng.integers(len(female))
    updated[axis] += (0.1 * rng.random() - 0.05) * (male[axis] - rng.random() * female[axis])
    return updated


def lions(attempt: Try, start: Floats, rng: Generator, firefly_share: float) -> None:
    """The lion algorithm. With a `firefly_share` of one half it is RFU-LA, its randomised firefly update."""
    male = attempt(start)
    female = attempt(rng.random(len(start)))
    nomad = attempt(rng.random(len(start)))
    sterility = 0
    while True:
        sterility += 1
        if sterility > STERILITY_TOLERANCE:
            for _ in range(FEMALE_TRIES):
                update = _flown if rng.random() < firefly_share else _female_update
                female = _fitter(female, attempt(update(female.place, male.place, rng)))
            sterility = 0
        crossed = [np.where(rng.random(len(start)) < 0.5, male.place, female.place) for _ in range(CUBS)]
        litter = [attempt(place) for place in (*crossed, *(_mutated(place, rng) for place in crossed))]
        cubs = sorted(litter, key=lambda cub: cub.cost)[:2]
        for _ in range(MATURITY):
            cubs = [_fitter(cub, attempt(_mutated(cub.place, rng))) for cub in cubs]
        nomad = _fitter(nomad, attempt(rng.random(len(start))))
        if nomad is _fitter(male, *cubs, nomad):  # equations 24 to 26
            male = nomad
            nomad = attempt(rng.random(len(start)))
            continue
        male = _fitter(male, cubs[0])
        if cubs[1].cost < female.cost and not np.array_equal(cubs[1].place, male.place):
            female = cubs[1]
            sterility = 0


def fireflies(attempt: Try, start: Floats, rng: Generator) -> None:
    swarm = [attempt(place) for place in (start, *rng.random((FIREFLIES - 1, len(start))))]
    while True:
        for one, other in product(range(FIREFLIES), repeat=2):
            if swarm[other].cost < swarm[one].cost:
                swarm[one] = attempt(_flown(swarm[one].place, swarm[other].place, rng))
        brightest = min(range(FIREFLIES), key=lambda index: swarm[index].cost)
        place = swarm[brightest].place  # which has none to fly to, and so wanders
        swarm[brightest] = _fitter(swarm[brightest], attempt(_flown(place, place, rng)))


def evolution(attempt: Try, start: Floats, rng: Generator) -> None:
    from scipy.optimize import differential_evolution

    bounds = [(0, 1)] * len(start)
    # Its default population would use up a small budget before its first generation.
    differential_evolution(lambda place: attempt(place).cost, bounds, popsize=2, x0=start, rng=rng, tol=0, polish=False)


RFU_LA = "RFU-LA"
SEARCHES: dict[str, Search] = {
    RFU_LA: partial(lions, firefly_share=0.5),
    "lion": partial(lions, firefly_share=0),
    "firefly": fireflies,
    "differential evolution": evolution,
}


class _SpentError(Exception):
    """Ends a search that has used up its evaluations."""


def minimise(
    search: Search, cost: Callable[[Floats], float], start: Floats, evaluations: int, rng: Generator
) -> Solution:
    tried: list[Solution] = []

    def attempt(place: Floats) -> Solution:
        if len(tried) == evaluations:
            raise _SpentError
        place = place.clip(0, 1)
        tried.append(Solution(cost(place), place))
        return tried[-1]

    with suppress(_SpentError):
        search(attempt, start, rng)
    return _fitter(*tried)

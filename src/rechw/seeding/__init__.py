"""First centres. A seeding takes (points, k, rng, workers) and returns a (k, D) float64 array."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from rechw.points.base import Points
from rechw.result import Array
from rechw.seeding.bradley_fayyad import bradley_fayyad
from rechw.seeding.density_peaks import density_peaks
from rechw.seeding.global_greedy import global_greedy
from rechw.seeding.maximin import maximin
from rechw.seeding.plus_plus import plus_plus
from rechw.seeding.random_rows import random_rows
from rechw.seeding.refine import refine
from rechw.workers import Workers

Seeding = Callable[[Points, int, np.random.Generator, Workers], Array]

BY_NAME: dict[str, Seeding] = {
    "random": random_rows,
    "maximin": maximin,
    "k-means++": plus_plus,
    "k-means++1": partial(plus_plus, n_candidates=1),
    "k-means++B": partial(plus_plus, n_candidates=15),
    "global": global_greedy,
    "bradley-fayyad": bradley_fayyad,
    "refine": refine,
    "density-peaks": density_peaks,
}


@dataclass(frozen=True)
class Given:
    """The seeding that returns the caller's centres."""

    centers: Array

    def __call__(self, *_: object) -> Array:
        return self.centers

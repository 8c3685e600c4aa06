"""Independent random streams for tasks that run side by side."""

import numpy as np


def streams(rng: np.random.Generator, count: int) -> list[np.random.Generator]:
    """New generators that depend only on the state of `rng`.

    `Generator.spawn` would use its seed, which a jumped or keyed generator does not have.
    """
    return [np.random.default_rng(seed) for seed in rng.integers(2**63, size=count).tolist()]

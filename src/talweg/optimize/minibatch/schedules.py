"""How the learning rate falls: a factor for the share of `max_iter` that has been used."""

from collections.abc import Callable

import numpy as np

from talweg.optimize.objective import Vector

SCHEDULES: dict[str, Callable[[Vector], Vector]] = {
    "constant": np.ones_like,
    "step": lambda used: 0.5 ** np.floor(5 * used),
    "exponential": lambda used: 0.01**used,
    "inverse_time": lambda used: 1 / (1 + 99 * used),
    "linear": lambda used: 1 - used,
    "cosine": lambda used: (1 + np.cos(np.pi * used)) / 2,
}

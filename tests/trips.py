"""A table that needs derived columns: the times of short trips, by 60 drivers."""

import numpy as np
import pandas as pd


def trips(n_rows, seed):
    rng = np.random.default_rng(seed)
    start, way = rng.uniform(-40, 40, (n_rows, 2)), rng.normal(0, 0.05, (n_rows, 2))
    driver = rng.integers(60, size=n_rows)
    X = pd.DataFrame(np.c_[start, start + way], columns=["north", "east", "to north", "to east"])
    times = 30 * np.hypot(*way.T) + np.sin(driver) + rng.normal(0, 0.2, n_rows)
    return X.assign(driver=[f"d{k}" for k in driver]), times

import numpy as np
import pytest

import talweg
from talweg import MLPRegressor

GRID = np.linspace(-3, 3, 300)[:, None]


@pytest.mark.parametrize("settings", [{}, {"early_stopping": False, "max_iter": 50}])
def test_few_rows_do_not_choose_by_training_error(rng, settings):
    x = np.linspace(-3, 3, 40)[:, None]
    y = np.sin(x[:, 0]) + rng.normal(0, 0.2, 40)
    model = MLPRegressor(solver="lm", random_state=0, **settings)
    result = talweg.sweep(model, x, y, hidden=[1, 3, 12, 20], restarts=2)
    assert np.std(result.best_estimator.predict(GRID) - np.sin(GRID[:, 0])) < 0.12
    assert (result.held_out_errors is None) == bool(settings)


def test_the_best_of_many_starts_on_noise_is_not_scored_above_the_mean(rng):
    lowest, printed = [], []
    for seed in range(6):
        X, y = rng.normal(size=(60, 3)), rng.normal(size=60)
        result = talweg.sweep(MLPRegressor(random_state=seed), X, y, [2, 4], restarts=5)
        lowest.append(result.held_out_errors.min() / y.std())
        printed.append(result.best_estimator.held_out_["rmse"] / y.std())
    assert np.mean(lowest) < np.mean(printed) and np.mean(printed) > 0.99

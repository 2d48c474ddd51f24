import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import talweg
from talweg import MLPRegressor
from talweg.learners import backends

X = np.random.default_rng(0).normal(size=(300, 3))
y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2
LM = {"hidden_layer_sizes": 5, "solver": "lm", "dtype": "float64", "random_state": 0}


def only_one(function, items, n_jobs):
    assert len(items) < 2, "several networks must go to the backend"
    return list(map(function, items))


@pytest.mark.parametrize("backend", ["dask", "loky"])
def test_joblib_backends_give_the_model_of_threads(client, backend, monkeypatch):
    def fit_all():
        stochastic = talweg.SGD(0.01, schedule=lambda epoch: 0.9**epoch)
        return (
            talweg.sweep(MLPRegressor(**LM, max_iter=5), X, y, hidden=[2, 3], restarts=2),
            MLPRegressor(**LM | {"solver": stochastic}, max_iter=3, restarts=3).fit(X, y),
            MLPRegressor(effort="quick", max_iter=5, restarts=2, random_state=0).fit(X, y),
        )

    sweep, *models = fit_all()
    with monkeypatch.context() as patch, joblib.parallel_config(backend, n_jobs=2, max_nbytes=1000):
        patch.setattr("talweg.learners.trainer.parallel_map", only_one)
        spread_sweep, *spread_models = fit_all()
    assert_array_equal(spread_sweep.held_out_errors, sweep.held_out_errors)
    for spread, model in zip(spread_models, models, strict=True):
        assert_array_equal(spread.predict(X), model.predict(X))
        assert spread.model_.summary == model.model_.summary


@pytest.mark.parametrize("backend", ["dask", "loky"])
def test_jobs_of_a_backend_do_not_spread_again(client, backend):
    assert not backends.has_process_backend()
    with joblib.parallel_config(backend, n_jobs=2, max_nbytes=1000):
        assert backends.has_process_backend()
        inside = joblib.Parallel()(joblib.delayed(backends.has_process_backend)() for _ in "ab")
    assert inside == [False, False]

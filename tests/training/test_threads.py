import multiprocessing
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl

from talweg import Adam, MLPRegressor
from talweg.learners.options import Options
from talweg.training import fitting


def predictions(seed=0):
    X = np.random.default_rng(0).normal(size=(2000, 4))
    model = MLPRegressor((30,), solver="lm", restarts=2, max_iter=3, random_state=seed)
    return model.fit(X, np.sin(X).sum(1)).predict(X[:5]).tolist()


def test_concurrent_fits_agree_and_give_blas_back():
    expected = [predictions(seed) for seed in range(4)]
    before = threadpoolctl.threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(predictions, range(4))) == expected
    assert threadpoolctl.threadpool_info() == before


@pytest.mark.filterwarnings("ignore:.*fork")
def test_fitting_after_a_fork_and_in_joblib_workers():
    expected = predictions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(predictions).get(60) == expected
    assert (
        joblib.Parallel(2, backend="multiprocessing")(joblib.delayed(predictions)() for _ in "ab")
        == [expected] * 2
    )


@pytest.mark.parametrize("settings", [{"solver": "adam", "restarts": 4}, {"effort": "thorough"}])
def test_ctrl_c_stops_every_thread_and_keeps_the_best_weights(noisy, settings):
    calls = []

    def press_ctrl_c(step):
        calls.append(step.done)
        if len(calls) == 100:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    options = Options(max_iter=3000, early_stopping=False, tol=0, random_state=0, **settings)
    with pytest.raises(fitting.Interrupted) as caught:
        fitting.fit(*noisy, options, watch=press_ctrl_c)
    count = len(calls)
    time.sleep(0.1)
    assert len(calls) == count and max(calls) < 0.5
    assert np.std(caught.value.fit.model.predict(noisy[0])[:, 0] - noisy[1]) < 0.95 * noisy[1].std()


def test_an_interrupted_estimator_is_fitted(noisy):
    def schedule(epoch):
        if epoch == 50:
            raise KeyboardInterrupt
        return 1

    model = MLPRegressor(solver=Adam(schedule=schedule), early_stopping=False)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noisy)
    assert model.n_iter_ == 50 and model.score(*noisy) > 0.5

"""Default settings on simulators with few runs, beside Gaussian processes.

The peers are scikit-learn's process (a length for each input, the better of RBF and Matérn 5/2 by
evidence) and SMT's kriging, with three starts each. Both estimate the noise where there is any, and
are told when there is none. Talweg is not told. A ratio is Talweg's test error over that of the
better peer in the same case, clipped to [0.1, 10]. Times are CPU seconds on one thread.
"""

import time
import warnings
import zlib
from typing import NamedTuple

import numpy as np
from scipy.stats import norm, qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import talweg
from benchmarks.simulators import TUNED, UNSEEN

SIMULATORS = TUNED | UNSEEN
RUNS_AN_INPUT = (5, 15, 50)
MOST_ROWS = 160  # beyond which the peers take too long
NOISES = (0.0, 0.05)  # of the output's standard deviation
TEST_ROWS = 1000
COVERAGE = 0.9


class Case(NamedTuple):
    name: str
    n_rows: int
    noise: float
    seed: int
    hole: bool = False  # no runs in the middle third of the first input, and all tests there

    def draw(self):
        """Training rows from a Latin hypercube; test rows with their true and measured outputs."""
        simulator = SIMULATORS[self.name]
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), self.n_rows, self.seed])
        runs = qmc.LatinHypercube(len(simulator.bounds), seed=rng).random(self.n_rows)
        tests = rng.random((TEST_ROWS, runs.shape[1]))
        scale = self.noise * simulator.run(tests)[1].std()
        if self.hole:
            runs[:, 0] = (2 * runs[:, 0] + (runs[:, 0] > 0.5)) / 3
            tests[:, 0] = (1 + tests[:, 0]) / 3
        (X, y), (X_test, truth) = simulator.run(runs), simulator.run(tests)
        y, measured = (v + scale * rng.standard_normal(len(v)) for v in (y, truth))
        return X, y, X_test, truth, measured


class Outcome(NamedTuple):
    error: float  # against the true outputs
    covered: float
    width: float
    seconds: float
    honesty: float  # the held-out error that it printed, over the error on measured outputs


def fit_process(X, y, case):
    low, span, fits = X.min(axis=0), np.ptp(X, axis=0), []
    lengths = np.ones(X.shape[1]), (1e-2, 1e3)
    for shape in (kernels.RBF(*lengths), kernels.Matern(*lengths, nu=2.5)):
        kernel = kernels.ConstantKernel(1.0, (1e-3, 1e5)) * shape
        if case.noise:
            kernel += kernels.WhiteKernel(1e-2, (1e-8, 1.0))
        process = GaussianProcessRegressor(
            kernel, normalize_y=True, n_restarts_optimizer=2, random_state=case.seed
        )
        fits.append(process.fit((X - low) / span, y))
    best = max(fits, key=lambda process: process.log_marginal_likelihood_value_)
    return lambda X: normal_interval(*best.predict((X - low) / span, return_std=True)), np.nan


def fit_kriging(X, y, case):
    from smt.surrogate_models import KRG

    model = KRG(eval_noise=case.noise > 0, print_global=False, n_start=3, seed=case.seed)
    model.set_training_values(X, y)
    model.train()

    def predict(X):
        return normal_interval(
            model.predict_values(X)[:, 0], model.predict_variances(X)[:, 0] ** 0.5
        )

    return predict, np.nan


def fit_talweg(X, y, case):
    model = talweg.MLPRegressor(random_state=case.seed, n_jobs=1).fit(X, y)
    return lambda X: (model.predict(X), *model.predict_interval(X, COVERAGE)), model.held_out_[
        "rmse"
    ]


def normal_interval(mean, std):
    return mean, *norm.interval(COVERAGE, mean, std + 1e-300)


def measure(fit, case):
    X, y, X_test, truth, measured = case.draw()
    with warnings.catch_warnings(action="ignore"):
        start = time.process_time()
        predict, printed = fit(X, y, case)
        seconds = time.process_time() - start
        mean, low, high = predict(X_test)
    return Outcome(
        np.sqrt(np.mean((mean - truth) ** 2)),
        np.mean((low <= measured) & (measured <= high)),
        np.mean(high - low),
        seconds,
        printed / np.sqrt(np.mean((mean - measured) ** 2)),
    )


def cases(simulators, seeds):
    return [
        Case(name, runs * len(simulator.bounds), noise, seed)
        for name, simulator in simulators.items()
        for runs in RUNS_AN_INPUT
        if runs * len(simulator.bounds) <= MOST_ROWS
        for noise in NOISES
        for seed in seeds
    ]

"""Default settings on simulators with few runs, beside Gaussian processes.

The peers are scikit-learn's process (a length for each input, the better of RBF and Matérn 5/2 by
evidence) and SMT's kriging, with three starts each. Both estimate the noise where there is any, and
are told when there is none. Talweg is not told. A ratio is Talweg's test error over that of the
better peer in the same case, clipped to [0.1, 10]. Times are CPU seconds on one thread.
"""

import time
import warnings
import zlib
from functools import cache
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import norm, qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.simulators import TUNED, UNSEEN
from benchmarks.timing import geometric_mean, print_table

SIMULATORS = TUNED | UNSEEN
RUNS_AN_INPUT = (5, 15, 50)
MOST_ROWS = 160  # beyond which the peers take too long
NOISES = (0.0, 0.05)  # of the output's standard deviation
TEST_ROWS = 1000
COVERAGE, COVERS = 0.9, 0.85  # asked for, and enough for widths to be compared
SEEDS = (2, 3, 4)  # 0 and 1 were used in tuning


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
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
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


class Result(NamedTuple):
    case: Case
    ours: Outcome
    process: Outcome
    kriging: Outcome

    @property
    def better(self):
        return min(self.process, self.kriging, key=lambda outcome: outcome.error)

    @property
    def ratio(self):
        return self.ours.error / self.better.error


@cache
def warm_up():
    for fit in (fit_talweg, fit_process, fit_kriging):
        measure(fit, Case("slanted kink", 60, NOISES[1], 0))


def compare(case):
    warm_up()
    return Result(case, *(measure(fit, case) for fit in (fit_talweg, fit_process, fit_kriging)))


def mean_ratio(results, noise):
    return geometric_mean(np.clip([r.ratio for r in results if r.case.noise == noise], 0.1, 10))


def summarize(results, holes):
    """Figures by their names. `holes` has Talweg's coverage in each case with a hole."""
    covered = np.array([r.ours.covered for r in results])
    both = [r for r in results if min(r.ours.covered, r.process.covered) >= COVERS]
    return {
        "cases": len(results),
        "error ratio, no noise": mean_ratio(results, NOISES[0]),
        "the same, not clipped": geometric_mean(r.ratio for r in results if not r.case.noise),
        "error ratio, 5% noise": mean_ratio(results, NOISES[1]),
        "printed error over test error": geometric_mean(r.ours.honesty for r in results),
        "90% intervals cover, on average": covered.mean(),
        "the process's cover": np.mean([r.process.covered for r in results]),
        "lowest coverage": covered.min(),
        "cases covered under 65%": int((covered < 0.65).sum()),
        "width over the process's, where both cover": geometric_mean(
            r.ours.width / r.process.width for r in both
        ),
        "coverage in a hole, on average": np.mean(holes),
        "share of holes covered under 75%": np.mean(np.less(holes, 0.75)),
        "time over the better peer's": geometric_mean(
            r.ours.seconds / r.better.seconds for r in results
        ),
        "time over the process's": geometric_mean(
            r.ours.seconds / r.process.seconds for r in results
        ),
    }


def report(results, holes):
    names = [[r for r in results if r.case.name == name] for name in SIMULATORS]
    print_table(
        ("simulator", "inputs", "no noise", "5% noise", "covered"),
        (
            (
                each[0].case.name,
                len(SIMULATORS[each[0].case.name].bounds),
                *(mean_ratio(each, noise) for noise in NOISES),
                np.mean([r.ours.covered for r in each]),
            )
            for each in names
        ),
    )
    columns = [
        summarize(
            [r for r in results if r.case.name in simulators],
            [outcome.covered for case, outcome in holes.items() if case.name in simulators],
        )
        for simulators in (TUNED, UNSEEN, SIMULATORS)
    ]
    rows = ((name, *(column[name] for column in columns)) for name in columns[0])
    print_table(("", "tuned on", "added later", "all"), rows)


def run(data):
    holed = [case._replace(hole=True) for case in cases(SIMULATORS, SEEDS[:1])]
    with Parallel(n_jobs=-1) as parallel:
        results = parallel(map(delayed(compare), cases(SIMULATORS, SEEDS)))
        outcomes = parallel(delayed(measure)(fit_talweg, case) for case in holed)
    report(results, dict(zip(holed, outcomes, strict=True)))

"""The time that a whole `fit` with `solver="lm"` takes to reach the test error of each peer.

All fit the same one-layer tanh network to noise-free standardized rows, with no weight decay or
early stopping. scikit-learn's L-BFGS runs to its end (max_iter=5000, tol=1e-14), with
BLAS on one thread, since more threads slow it on the small problems and gain little on the others.
torch-levenberg-marquardt takes 100 steps with its Cholesky solver. Ours gets the smallest
`max_iter` that reaches the peer's error. Each side is timed by one fit, after others
have warmed it up, and each figure is the median of three seeds.
"""

import bisect
import contextlib
import functools
import logging
import statistics
import warnings

import numpy as np
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.timing import geometric_mean, print_table, timed

SEEDS = range(3)
TEST_ROWS = 2000
MOST_ITERATIONS = 1024


def sine(u):
    return np.sin(6 * np.pi * u[0]) * np.exp(-u[0])


def peaks(u):
    x, y = 6 * u - 3
    return (
        3 * (1 - x) ** 2 * np.exp(-(x**2) - (y + 1) ** 2)
        - 10 * (x / 5 - x**3 - y**5) * np.exp(-(x**2) - y**2)
        - np.exp(-((x + 1) ** 2) - y**2) / 3
    )


def ishigami(u):
    a, b, c = np.pi * (2 * u - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def friedman(u):
    return 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]


def borehole(u):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])[:, None]
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])[:, None]
    rw, r, tu, hu, tl, hl, length, kw = low + u * (high - low)
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))


CASES = [  # function, inputs, rows, hidden units
    (sine, 1, 400, 14),
    (peaks, 2, 1500, 30),
    (ishigami, 3, 2000, 24),
    (friedman, 5, 3000, 20),
    (borehole, 8, 1000, 16),
]


def sample(function, inputs, rows, seed):
    X = np.random.default_rng(seed).random((rows + TEST_ROWS, inputs))
    y = function(X.T)
    X, y = ((values - values[:rows].mean(0)) / values[:rows].std(0) for values in (X, y))
    return X[:rows], y[:rows], X[rows:], y[rows:]


def network(estimator, hidden, seed, **settings):
    shape = {"hidden_layer_sizes": (hidden,), "activation": "tanh"}
    return estimator(**shape, alpha=0, early_stopping=False, random_state=seed, **settings)


def fit_sklearn(X, y, hidden, seed):
    from sklearn.neural_network import MLPRegressor

    model = network(MLPRegressor, hidden, seed, solver="lbfgs", max_iter=5000, tol=1e-14)
    return model.fit(X, y).predict


def fit_torch(X, y, hidden, seed):
    import torch
    from torch import nn
    from torch_levenberg_marquardt.training import LevenbergMarquardtModule

    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(X.shape[1], hidden), nn.Tanh(), nn.Linear(hidden, 1))
    trainer = LevenbergMarquardtModule(model, solve_method="cholesky")
    inputs, targets = torch.tensor(X).float(), torch.tensor(y).float()[:, None]
    for _ in range(100):
        if trainer.training_step(inputs, targets)[2]:
            break
    return lambda rows: model(torch.tensor(rows).float()).detach().numpy()[:, 0]


def fit_ours(X, y, hidden, seed, max_iter):
    model = network(talweg.MLPRegressor, hidden, seed, solver="lm", max_iter=max_iter)
    return model.fit(X, y).predict


def race(peer, function, inputs, rows, hidden, seed):
    """The peer's error and seconds, our iterations and seconds, and the ratio of the times."""
    X, y, X_test, y_test = sample(function, inputs, rows, seed)
    ours = functools.partial(fit_ours, X, y, hidden, seed)

    def error(predict):
        return float(np.sqrt(np.mean((predict(X_test) - y_test) ** 2)))

    with threadpool_limits(1, user_api="blas") if peer is fit_sklearn else contextlib.nullcontext():
        seconds, predict = timed(lambda: peer(X, y, hidden, seed))
    goal, enough = error(predict), 1
    while error(ours(enough)) > goal:
        if (enough := 2 * enough) > MOST_ITERATIONS:
            return goal, seconds, np.inf, np.inf, 0.0
    least = bisect.bisect(
        range(enough), False, enough // 2 + 1, key=lambda n: error(ours(n)) <= goal
    )
    our_seconds, _ = timed(lambda: ours(least))
    return goal, seconds, least, our_seconds, seconds / our_seconds


def rows(peer):
    peer(*sample(sine, 1, 20, 0)[:2], 2, 0)
    ratios = []
    for function, inputs, count, hidden in CASES:
        races = [race(peer, function, inputs, count, hidden, seed) for seed in SEEDS]
        medians = list(map(statistics.median, zip(*races, strict=True)))
        ratios.append(medians[-1])
        yield function.__name__, f"{inputs}-{hidden}-1", count, *medians
    yield "geometric mean", *[""] * 6, geometric_mean(ratios) if all(ratios) else 0.0


def run(data):
    logging.getLogger("torch_levenberg_marquardt").setLevel(logging.ERROR)  # rejected steps
    warnings.simplefilter("ignore")  # running out of iterations is the protocol
    columns = ["network", "rows", "its test RMSE", "its seconds", "our iterations", "our seconds"]
    for name, peer in ("scikit-learn", fit_sklearn), ("torch-levenberg-marquardt", fit_torch):
        print_table([f"against {name}", *columns, "ratio"], rows(peer))

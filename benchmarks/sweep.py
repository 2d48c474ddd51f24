"""30 starts of each size from 1 to 10 tanh units on 100 noisy rows of a sine.

Against the same loop over scikit-learn's L-BFGS at its defaults, on standardized rows. Neither
holds rows out. The error is the training RMSE, as the mean over the sizes.
"""

import warnings

import numpy as np
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.timing import best_time, print_table, timed

SIZES, STARTS = range(1, 11), 30


def run(data):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    x = rng.random(100)
    X, y = (
        (v - v.mean()) / v.std()
        for v in (x[:, None], np.sin(2 * np.pi * x) + rng.normal(0, 0.1, 100))
    )

    def theirs(size, seed):
        model = MLPRegressor(hidden_layer_sizes=size, activation="tanh", solver="lbfgs")
        model.set_params(random_state=seed).fit(X, y)
        return np.sqrt(np.mean((model.predict(X) - y) ** 2))

    def ours(**settings):
        model = talweg.MLPRegressor(solver="lm", early_stopping=False, random_state=0, **settings)
        return talweg.sweep(model, X, y, hidden=SIZES, restarts=STARTS).training_errors

    with threadpool_limits(1, user_api="blas"):
        peer, errors = timed(lambda: [[theirs(n, seed) for seed in range(STARTS)] for n in SIZES])
    results = [("scikit-learn", peer, errors)]
    for name, settings in {"Talweg": {}, "Talweg, `max_iter=15`": {"max_iter": 15}}.items():
        results.append((name, best_time(lambda s=settings: ours(**s)), ours(**settings)))
    print_table(
        ["", "seconds", "of scikit-learn's", "best start", "median start"],
        (
            (name, s, s / peer, f"{np.min(e, 1).mean():.4f}", f"{np.median(e, 1).mean():.4f}")
            for name, s, e in results
        ),
    )

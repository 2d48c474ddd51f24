"""Each loss at default settings against LightGBM with the same objective, on held-out rows.

A figure is our test loss over LightGBM's, so lower is better, and means are geometric. Poisson
takes the tables with no negative target, and gamma those with only positive ones. LightGBM runs at
its defaults, and again with up to 2,000 trees, stopped early on a tenth of its rows. Tables are cut
to 5,000 training rows.
"""

import lightgbm
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn import metrics

import talweg
from benchmarks import tables
from benchmarks.timing import geometric_mean, print_table

MOST_ROWS, QUANTILE = 5000, 0.9
# Our settings, LightGBM's, the loss, and whether it suits a table's lowest target.
LOSSES = {
    "poisson": ({}, {"objective": "poisson"}, metrics.mean_poisson_deviance, lambda low: low >= 0),
    "gamma": ({}, {"objective": "gamma"}, metrics.mean_gamma_deviance, lambda low: low > 0),
    "absolute_error": ({}, {"objective": "l1"}, metrics.mean_absolute_error, lambda low: True),
    "quantile": (
        {"quantile": QUANTILE},
        {"objective": "quantile", "alpha": QUANTILE},
        lambda y, predicted: metrics.mean_pinball_loss(y, predicted, alpha=QUANTILE),
        lambda low: True,
    ),
}


def peers(settings, X, y):
    """LightGBM at its defaults, and stopped early."""
    settings, cut = settings | {"verbose": -1, "random_state": 0, "n_jobs": 1}, len(y) // 10
    stopped = lightgbm.LGBMRegressor(n_estimators=2000, **settings)
    stop = lightgbm.early_stopping(50, verbose=False)
    stopped.fit(X[cut:], y[cut:], eval_X=X[:cut], eval_y=y[:cut], callbacks=[stop])
    return lightgbm.LGBMRegressor(**settings).fit(X, y), stopped


def measure(data, name):
    X, y = tables.read(data, name)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number").columns, "category"))
    y = y if y.ndim == 1 else y[:, 0]  # LightGBM takes one target.
    lowest, (X, y, X_test, y_test) = y.min(), tables.split(X, y)
    X, y, ratios = X[:MOST_ROWS], y[:MOST_ROWS], {}
    for loss, (ours, theirs, error, suits) in LOSSES.items():
        if suits(lowest):
            model = talweg.MLPRegressor(loss=loss, random_state=0, n_jobs=1, **ours).fit(X, y)
            first, *others = (
                error(y_test, m.predict(X_test)) for m in (model, *peers(theirs, X, y))
            )
            ratios[loss] = first / np.array(others)
    return ratios


def run(data):
    if data is None:
        print("Skipped: this needs --data.")
        return
    names = pd.read_csv(data / "peers.csv", index_col=0).index.difference(tables.CLASSIFICATION)
    # Each table gets one core.
    measured = Parallel(-1, return_as="generator")(delayed(measure)(data, name) for name in names)
    results = []

    def pair(ratios):
        return "" if ratios is None else "{:.3g}, {:.3g}".format(*ratios)

    def rows():
        for name, ratios in zip(names, measured, strict=True):
            results.append(ratios)
            yield name, *(pair(ratios.get(loss)) for loss in LOSSES)
        columns = [np.array([each[loss] for each in results if loss in each]) for loss in LOSSES]
        yield "mean", *(pair(map(geometric_mean, column.T)) for column in columns)
        yield "median", *(pair(np.median(column, axis=0)) for column in columns)

    print_table(["over LightGBM's: default, stopped early", *LOSSES], rows())

"""Default settings on the standard UCI splits, beside the published results of MC dropout.

Figures are means over the splits. The log-likelihood is that of a normal distribution with the
predicted mean and standard deviation.
"""

import numpy as np
from scipy.stats import norm

import talweg
from benchmarks import tables
from benchmarks.timing import print_table

# RMSE and log-likelihood, from the 2018 rerun in yaringal/DropoutUncertaintyExps.
PUBLISHED = {
    "yacht": ("0.67", -1.25),
    "energy": ("0.54", -1.21),
    "concrete": ("4.82", -2.93),
    "wine": ("0.62", -0.93),
    "kin8nm": ("0.08", 1.14),
    "power": ("4.01", -2.80),
    "naval": ("0.00", 4.45),
    "protein": ("4.27", -2.87),
}


def measure(data, name):
    """The RMSE, log-likelihood and coverage of each split."""
    X, y = tables.read(data, name)
    for seed, line in enumerate((data / "splits" / f"{name}.txt").read_text().splitlines()):
        test = np.isin(np.arange(len(y)), np.array(line.split(), int))
        model = talweg.MLPRegressor(random_state=seed).fit(X[~test], y[~test])
        mean, std = model.predict(X[test], return_std=True)
        low, high = model.predict_interval(X[test], coverage=0.9)
        yield (
            tables.error(name, mean, y[test]),
            norm.logpdf(y[test], mean, std).mean(),
            np.mean((low <= y[test]) & (y[test] <= high)),
        )


def run(data):
    if data is None:
        print("Skipped: this needs --data.")
        return

    def rows():
        for name, published in PUBLISHED.items():
            rmse, likelihood, coverage = np.mean(list(measure(data, name)), axis=0)
            yield name, rmse, published[0], f"{likelihood:.3f}", published[1], f"{coverage:.1%}"

    header = "table", "RMSE", "published", "log-likelihood", "published", "90% intervals cover"
    print_table(header, rows())

"""Fit the factors of learners/costs.json to timings: python -m benchmarks.fit_costs [--write]

Networks of random shapes train on one thread. The factors minimize the relative error of the
predicted time, and each timing is also predicted by factors that were fitted without it.
"""

import json
import sys
from importlib import resources
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from benchmarks.timing import best_time, print_table
from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import Split
from talweg.learners import costs
from talweg.learners.design import Design
from talweg.learners.encoding import plain_features
from talweg.learners.learner import Job
from talweg.learners.options import Options
from talweg.learners.trainee import Trainee
from talweg.network.architecture import Architecture
from talweg.network.sharing import Sharing
from talweg.optimize.methods.levenberg import LevenbergMarquardt
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.stopping import Stopping
from talweg.training.reading import read_examples

TIMINGS, STEPS, ITERATIONS = 90, 120, 8


def measure(rng, uses_soap):
    """The terms of a random run's cost, and its seconds."""
    n_rows = int(rng.choice([300, 1000, 4000]))
    n_columns = int(rng.choice([10, 50, 150, 400] if uses_soap else [3, 8, 20]))
    X = rng.normal(size=(n_rows, n_columns))
    examples = read_examples(X, np.sin(X[:, 0] * X[:, 1]), Options(), 0)
    hidden = rng.choice([32, 64, 96, 128] if uses_soap else [4, 8, 12], rng.integers(1, 3)).tolist()
    net, sharing = Architecture(plain_features(examples), hidden, 1, "silu"), None
    if uses_soap:
        sharing = Sharing(net, 8) if rng.random() < 0.4 else None
        size = 512 if sharing else int(rng.choice([128, 256]))
        method, count = SOAP(0.01, batch_size=size, steps_per_iteration=STEPS), 1
        terms = {
            name: STEPS * amount for name, amount in costs.soap_terms(net, size, sharing).items()
        }
    else:
        method, count = LevenbergMarquardt(), ITERATIONS
        terms = {name: count * amount for name, amount in costs.lm_terms(net, n_rows).items()}
    head = Options().loss_function.head(examples)
    design = Design(net, head, method, Stopping(count, 0), "float32", sharing=sharing)
    job = Job(None, Split(examples.rows), (0,), n_jobs=1)
    return terms, best_time(lambda: Trainee(design, job).run.advance(), 0.1, 2)


def main():
    rng, names = np.random.default_rng(0), list(costs.FACTORS)
    with single_threaded_blas():
        runs = [measure(rng, k % 3 > 0) for k in range(TIMINGS)]
    shares = np.array([[terms.get(name, 0) / seconds for name in names] for terms, seconds in runs])
    units = shares.max(axis=0)

    def fit(rows):
        return nnls(rows / units, np.ones(len(rows)))[0] / units

    fitted = dict(zip(names, fit(shares), strict=True))
    factors = {
        name: float(f"{fitted[name] / fitted['gradient']:.2g}")
        for name in names
        if name != "gradient"
    }
    apart = [shares[k] @ fit(np.delete(shares, k, axis=0)) for k in range(len(shares))]
    print_table(["term", "now", "fitted"], [(k, costs.FACTORS[k], v) for k, v in factors.items()])
    print(f"A core does {1 / fitted['gradient']:.2g} multiply-adds a second.")
    low, high = np.quantile(apart, [0.05, 0.95])
    print(f"For nine runs in ten, the predicted time is {low:.2f} to {high:.2f} of the measured.")
    if "--write" in sys.argv:
        Path(str(resources.files("talweg.learners") / "costs.json")).write_text(
            json.dumps(factors) + "\n"
        )


if __name__ == "__main__":
    main()

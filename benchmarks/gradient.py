"""One `solver="gd"` step, timed through `fit`, against the same float32 value and gradient.

The networks have tanh units, with squared error for one output and cross-entropy for ten. JAX is
jitted, and all use every core. Our step is the difference between two fits over that in steps,
and a peer's is the mean of as many steps in a row.
GFLOP/s counts the products of the forward and backward passes alone.
"""

import warnings
from itertools import pairwise

import numpy as np

import talweg
from benchmarks.timing import best_time, geometric_mean, print_table

ROUNDS = 4  # the best counts, since a shared machine's speed drifts
SHAPES = [
    (300, (1, 10, 1)),
    (1000, (8, 32, 1)),
    (5000, (10, 64, 64, 1)),
    (100_000, (20, 32, 32, 1)),
    (10_000, (50, 128, 10)),
    (20_000, (20, 128, 128, 1)),
    (30_000, (100, 256, 256, 10)),
    (2000, (500, 64, 1)),
]


def problem(rows, sizes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, sizes[0])).astype("f")
    y = np.sin(X[:, 0]) if sizes[-1] == 1 else rng.integers(sizes[-1], size=rows)
    layers = [(rng.normal(size=(m, n)) / m**0.5, np.zeros(n)) for m, n in pairwise(sizes)]
    return X, y, [(w.astype("f"), b.astype("f")) for w, b in layers]


def operations(rows, sizes):
    return rows * (6 * sum(m * n for m, n in pairwise(sizes)) - 2 * sizes[0] * sizes[1])


def count_steps(X, layers):
    sizes = [X.shape[1], *(len(b) for _, b in layers)]
    return int(np.clip(2e10 / operations(len(X), sizes), 4, 3000))


def mean_time(step, count):
    """As for a fit: the mean of `count` steps in a row, at best."""

    def steps():
        for _ in range(count):
            step()

    return best_time(steps) / count


def ours(X, y, layers):
    """The seconds of a long and of a short fit, each over the steps between them."""
    sizes = [X.shape[1], *(len(b) for _, b in layers)]
    kind = talweg.MLPRegressor if sizes[-1] == 1 else talweg.MLPClassifier
    settings = {"learning_rate_init": 0.01, "tol": 0, "early_stopping": False, "random_state": 0}
    steps = count_steps(X, layers)

    def seconds(max_iter):
        model = kind(sizes[1:-1], "tanh", solver="gd", alpha=0, max_iter=max_iter, **settings)
        best = best_time(lambda: model.fit(X, y))
        assert model.n_iter_ == max_iter
        return best

    return seconds(steps + 2) / steps, seconds(2) / steps


def jax_loss(layers, X, y):
    import jax

    for w, b in layers[:-1]:
        X = jax.numpy.tanh(X @ w + b)
    out = X @ layers[-1][0] + layers[-1][1]
    if out.shape[1] == 1:
        return ((out[:, 0] - y) ** 2).mean() / 2
    return -jax.numpy.take_along_axis(jax.nn.log_softmax(out), y[:, None], 1).mean()


def with_jax(X, y, layers):
    import jax

    step, arguments = jax.jit(jax.value_and_grad(jax_loss)), jax.device_put((layers, X, y))
    return mean_time(lambda: jax.block_until_ready(step(*arguments)), count_steps(X, layers))


def with_torch(X, y, layers):
    import torch

    X, y = torch.tensor(X), torch.tensor(y)
    weights = [torch.tensor(array, requires_grad=True) for layer in layers for array in layer]

    def step():
        values = X
        for k in range(0, len(weights) - 2, 2):
            values = torch.addmm(weights[k + 1], values, weights[k]).tanh_()
        out, losses = torch.addmm(weights[-1], values, weights[-2]), torch.nn.functional
        loss = losses.mse_loss(out[:, 0], y) if out.shape[1] == 1 else losses.cross_entropy(out, y)
        return torch.autograd.grad(loss, weights)

    return mean_time(step, count_steps(X, layers))


def run(data):
    warnings.simplefilter("ignore")
    # One library after another, so that a peer's spinning threads slow no one else.
    timers = ours, with_jax, with_torch
    rounds = [[[timer(*problem(*s)) for s in SHAPES] for timer in timers] for _ in range(ROUNDS)]
    best, table = (np.min(times, axis=0) for times in zip(*rounds, strict=True)), []
    for (rows, sizes), (long, short), *peers in zip(SHAPES, *best, strict=True):
        step = long - short
        cells = [1e3 * seconds for seconds in (step, *peers)]
        rate = operations(rows, sizes) / step / 1e9
        table.append(["-".join(map(str, sizes)), rows, *cells, rate, min(peers) / step])
    ratios = [row[-1] for row in table]
    table.append(["geometric mean", *[""] * 5, geometric_mean(ratios)])
    table.append(["up to 100 inputs", *[""] * 5, geometric_mean(ratios[:-1])])
    print_table(["network", "rows", "ms", "JAX ms", "PyTorch ms", "GFLOP/s", "ratio"], table)
    square = np.ones((3000, 3000), "f")
    print(
        f"sgemm of 3000×3000: {2 * 3000**3 / best_time(lambda: square @ square) / 1e9:.0f} GFLOP/s"
    )

"""An epoch of `sgd` and `adam` at batch size 32, against scikit-learn and a jitted JAX `scan`.

The networks have tanh units and 10,000 rows. For the estimators, an epoch is the difference between
two fits over that in epochs. JAX is given its batches shuffled and stacked beforehand.
"""

import warnings

from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import talweg
from benchmarks.gradient import jax_loss, mean_time, problem
from benchmarks.timing import best_time, print_table

ROWS, BATCH, RATE, MOMENTUM = 10_000, 32, 1e-3, 0.9
EPOCHS = 40
NETWORKS = [(4, 10, 1), (10, 32, 1), (10, 32, 32, 1), (20, 64, 64, 1)]


def with_estimator(kind, epochs, solver, X, y, layers):
    hidden = [len(b) for _, b in layers[:-1]]
    settings = {"batch_size": BATCH, "learning_rate_init": RATE, "momentum": MOMENTUM, "tol": 0}
    settings |= {"early_stopping": False, "n_iter_no_change": 10**6, "random_state": 0}

    def seconds(max_iter):
        model = kind(
            hidden_layer_sizes=hidden,
            activation="tanh",
            solver=solver,
            max_iter=max_iter,
            **settings,
        )
        return best_time(lambda: model.fit(X, y))

    return (seconds(epochs + 1) - seconds(1)) / epochs


def with_jax(solver, X, y, layers):
    import jax
    from jax import numpy as jnp
    from jax import tree

    def step(state, batch):
        weights, first, second, count = state
        gradient = jax.grad(jax_loss)(weights, *batch)
        if solver == "sgd":
            move = first = tree.map(lambda m, g: MOMENTUM * m + g, first, gradient)
        else:
            first = tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, gradient)
            second = tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, gradient)
            scale = jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
            move = tree.map(lambda m, v: scale * m / (jnp.sqrt(v) + 1e-8), first, second)
        return (tree.map(lambda w, m: w - RATE * m, weights, move), first, second, count + 1), None

    whole, zeros = ROWS - ROWS % BATCH, tree.map(jnp.zeros_like, layers)
    batches = X[:whole].reshape(-1, BATCH, X.shape[1]), y[:whole].reshape(-1, BATCH)
    arguments = jax.device_put(((layers, zeros, zeros, 1.0), batches))
    epoch = jax.jit(lambda state, batches: jax.lax.scan(step, state, batches)[0])
    return mean_time(lambda: jax.block_until_ready(epoch(*arguments)), EPOCHS)


def rows():
    for solver in ("sgd", "adam"):
        for sizes in NETWORKS:
            given = solver, *problem(ROWS, sizes)
            ours = with_estimator(talweg.MLPRegressor, EPOCHS, *given)
            with threadpool_limits(1, user_api="blas"):  # its best at this size
                sklearn = with_estimator(MLPRegressor, 5, *given)
            name = "-".join(map(str, sizes))
            yield solver, name, 1e3 * ours, sklearn / ours, with_jax(*given) / ours


def run(data):
    warnings.simplefilter("ignore")
    print_table(["solver", "network", "ms", "ratio to scikit-learn", "ratio to JAX"], rows())

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose

import talweg
from talweg import SGD, SOAP, Adam, SumOfTerms
from talweg.losses.loss import formulas
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.kernels.jitter import Jitter
from talweg.network.kernels.losses import Formula
from talweg.network.objective import NetworkObjective
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.driver import Run
from talweg.optimize.minibatch.schedules import SCHEDULES
from talweg.optimize.stopping import Stopping


def least_squares_terms(A, b, **settings):
    def value_and_grad(x, terms):
        residuals = A[terms] @ x - b[terms]
        return residuals @ residuals / (2 * len(terms)), residuals @ A[terms] / len(terms)

    return SumOfTerms(value_and_grad, len(b), **settings)


def last_point(objective, method, x0, epochs):
    run = Run(objective, method, x0, Stopping(epochs, tol=0), rng=np.random.default_rng(0))
    run.advance()
    return run.point.x


def linear_network(X, y, dtype="float32", **settings):
    features = np.array([Feature(j, Shape.LINEAR) for j in range(X.shape[1])], float)
    net = Architecture(features, (), 1, "identity")
    shard = Shard(X, y[:, None], np.empty(0), np.arange(len(y)))
    return NetworkObjective(
        net, formulas(1, Formula.SQUARED), LocalRows(shard), dtype=dtype, **settings
    )


@pytest.mark.parametrize("nesterov", [False, True])
def test_sgd_follows_its_formula(rng, nesterov):
    A, b = rng.normal(size=(10, 3)), rng.normal(size=10)
    x, velocity = np.zeros(3), np.zeros(3)
    for epoch in range(3):
        for rows in (slice(0, 4), slice(4, 8), slice(8, 10)):
            descent = 0.1 / (1 + epoch) * (A[rows] @ x - b[rows]) @ A[rows] / len(b[rows])
            velocity = 0.5 * velocity - descent
            x = x + (0.5 * velocity - descent if nesterov else velocity)
    method = SGD(0.1, 0.5, nesterov, batch_size=4, shuffle=False, schedule=lambda e: 1 / (1 + e))
    assert_allclose(last_point(least_squares_terms(A, b), method, np.zeros(3), 3), x)


def test_adam_follows_its_formula(rng):
    A, b = rng.normal(size=(6, 3)), rng.normal(size=6)
    x, m, v = np.zeros((3, 3))
    for t in range(1, 13):
        g = (A[(t - 1) % 6] @ x - b[(t - 1) % 6]) * A[(t - 1) % 6]
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
        x = x - 0.05 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
    method = Adam(0.05, batch_size=1, shuffle=False)
    assert_allclose(last_point(least_squares_terms(A, b), method, np.zeros(3), 2), x)


def test_soap_follows_its_formula(rng):
    """Two matrices, with the inputs in the columns of the second."""
    A, b, shapes = rng.normal(size=(60, 26)), rng.normal(size=60), [(4, 5), (2, 3)]
    inputs = np.arange(20, 26).reshape(2, 3).T
    x, average = rng.normal(size=26), 0
    settings = {"weight_decay": 0.1, "sparsity": 0.3, "refresh": 7, "epsilon": 1e-3}
    method = SOAP(0.05, batch_size=2, shuffle=False, **settings)
    terms = least_squares_terms(A, b, block_shapes=shapes, input_weights=inputs)
    result = last_point(terms, method, x.copy(), 1)

    def renewed(product, basis):
        q, r = np.linalg.qr(product @ basis / np.trace(product) + 1e-6 * basis)
        return q * np.sign(np.diag(r))

    states = [(0, 0, np.eye(m), np.eye(n), np.zeros((m, n)), 0) for m, n in shapes]
    for t in range(1, 31):
        rows, rate, steps = slice(2 * t - 2, 2 * t), 0.05 * min(1, t / 20), []
        for k, g in enumerate(np.split((A[rows] @ x - b[rows]) @ A[rows] / 2, [20])):
            G, (L, R, Ql, Qr, M, V) = g.reshape(shapes[k]), states[k]
            if t <= 20 or t % 4 == 0:
                L, R = 0.9 * L + G @ G.T, 0.9 * R + G.T @ G
            if t in (1, 2, 4) or t % 7 == 0:
                Ql, Qr = renewed(L, Ql), renewed(R, Qr)
            M, V = 0.9 * M + 0.1 * G, 0.98 * V + 0.02 * (Ql.T @ G @ Qr) ** 2
            N = Ql.T @ M @ Qr / (1 - 0.9**t) / (np.sqrt(V / (1 - 0.98**t)) + 1e-3)
            steps.append((Ql @ N @ Qr.T).ravel())
            states[k] = L, R, Ql, Qr, M, V
        x = (1 - rate * 0.1) * x - rate * np.concatenate(steps)
        x[inputs] *= np.maximum(0, 1 - rate * 0.3 / np.sqrt((x[inputs] ** 2).mean(1)))[:, None]
        average += min(1, 10 / t) * (x - average)
    assert_allclose(result, average, rtol=1e-6)


@pytest.mark.parametrize("inputs", [None, [[0, 3]], [0, 1]])
def test_sparsity_must_be_told_the_inputs(inputs):
    terms = least_squares_terms(np.eye(3), np.ones(3), input_weights=inputs)
    with pytest.raises(ValueError, match="input_weights"):
        talweg.minimize(terms, np.zeros(3), method=SOAP(sparsity=0.1))


def test_a_compiled_epoch_equals_the_python_loop(rng):
    X, y = rng.normal(size=(333, 4)), rng.normal(size=333)
    terms = least_squares_terms(np.c_[X, np.ones(333)], y)
    for method in SGD(0.05, batch_size=150), Adam(0.05, batch_size=7):
        expected = last_point(terms, method, np.zeros(5), 3)
        assert_allclose(
            last_point(linear_network(X, y), method, np.zeros(5), 3), expected, atol=1e-5
        )


def test_soap_solves_a_rotated_ill_conditioned_problem_that_adam_does_not(rng):
    rotation = np.linalg.qr(rng.normal(size=(20, 20)))[0]
    A = rng.normal(size=(640, 20)) * np.geomspace(1, 3e-3, 20) @ rotation
    solution = rng.normal(size=20) / 2
    distances = [
        np.linalg.norm(
            last_point(least_squares_terms(A, A @ solution), method, np.zeros(20), 60) - solution
        )
        for method in (SOAP(0.03, schedule="linear"), Adam(0.03, schedule="linear"))
    ]
    assert distances[0] < 0.02 < 0.2 < distances[1]


def test_input_jitter_acts_as_ridge_regression(rng):
    X = rng.normal(size=(2000, 2))
    objective = linear_network(X, X @ [1.0, 1.0], jitter=Jitter(np.array([1.0, 0.0]), 0.0))
    x = last_point(objective, SGD(0.05, schedule="linear"), np.zeros(3), 50)
    assert_allclose(x, [0.5, 1, 0], atol=0.04)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_every_schedule_starts_at_the_rate_and_converges(rng, schedule):
    factors = SCHEDULES[schedule](np.linspace(0, 0.99, 50))
    assert factors[0] == 1 and (np.diff(factors) <= 0).all() and factors[-1] > 0
    A = rng.normal(size=(50, 3))
    result = talweg.minimize(
        least_squares_terms(A, A @ [1, 2, 3]), np.zeros(3), method=SGD(schedule=schedule)
    )
    assert_allclose(result.x, [1, 2, 3], atol=1e-3)


def test_sgd_leaves_a_point_where_only_the_full_gradient_is_zero():
    terms = least_squares_terms(np.ones((2, 1)), np.array([-1.0, 1.0]))
    assert last_point(terms, talweg.GradientDescent(0.1), np.zeros(1), 3) == 0
    result = talweg.minimize(terms, np.zeros(1), method=SGD(0.1, batch_size=1), max_iter=3)
    assert result.nit == 3 and min(result.history.value[1:]) > result.history.value[0]


def test_mini_batches_need_a_sum_of_terms():
    with pytest.raises(TypeError, match="SumOfTerms"):
        talweg.minimize(lambda x: x @ x, np.ones(2), method="soap")


def test_every_order_of_the_terms_is_equally_likely():
    seen = []

    def term(x, chosen):
        seen.append(tuple(chosen))
        return 0.0, np.ones(1)

    method = talweg.SGD(0.1, batch_size=3)
    talweg.minimize(talweg.SumOfTerms(term, 3), [0.0], method=method, max_iter=600, tol=0)
    counts = [seen.count(order) for order in set(seen) - {(0, 1, 2)}]  # that one also gives values
    assert len(counts) == 5 and 70 < min(counts) < max(counts) < 130


def test_a_copy_of_soap_goes_on_as_the_original(noisy):
    model = talweg.MLPRegressor((20,), solver="soap", random_state=0).partial_fit(*noisy)
    copies = [copy.deepcopy(model) for _ in range(8)]  # their arrays lie anywhere in a cache line
    expected = model.partial_fit(*noisy).predict(noisy[0])
    for twin in copies:
        assert_allclose(twin.partial_fit(*noisy).predict(noisy[0]), expected)

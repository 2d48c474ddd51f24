from dataclasses import replace

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose

from talweg.losses.loss import formulas
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.kernels.activations import ACTIVATIONS
from talweg.network.kernels.losses import Formula
from talweg.network.objective import NetworkObjective
from talweg.network.rows import LocalRows, Shard


def problem(seed, activation="tanh", loss=Formula.SQUARED, n=None, hidden=None):
    rng = np.random.default_rng(seed)
    n = n or rng.choice([1, 5, 16, 17, 127, 128, 129, 300])
    if hidden is None:
        hidden = rng.integers(1, 8, rng.integers(0, 4))
    n_outputs = {Formula.LOGISTIC: 1, Formula.SOFTMAX: rng.integers(2, 6)}.get(
        loss, rng.integers(1, 4)
    )
    table = rng.normal(size=(n, 3))
    table[:, 2] = rng.integers(3, size=n)
    table[rng.random(table.shape) < 0.1] = np.nan
    features = [Feature(shape % 2, shape, *rng.uniform(0.3, 1.2, 4)) for shape in Shape]
    features.append(Feature(2, Shape.LEVEL, center=1, fill=1))
    net = Architecture(np.array(features, float), hidden, n_outputs, activation)
    if loss in (Formula.LOGISTIC, Formula.SOFTMAX):
        targets = rng.integers(max(n_outputs, 2), size=(n, 1)).astype(float)
    else:
        targets = rng.random((n, n_outputs))
        targets[1:][rng.random((n - 1, n_outputs)) < 0.1] = np.nan
    shard = Shard(table, targets, rng.uniform(0.1, 2, n), np.arange(n))
    return (
        net,
        formulas(n_outputs, loss, 0.3, 0.8),
        shard,
        rng.normal(size=net.n_weights) / np.sqrt(max(net.sizes)),
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("loss", Formula)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_derivatives_match_a_naive_network(activation, loss, seed):
    net, lines, shard, x = problem([seed, ACTIVATIONS.index(activation), loss], activation, loss)
    alpha, total, mask = 0.3, shard.row_weights.sum(), net.without_biases()

    def error(x):
        losses = naive.row_losses(lines, naive.outputs(net, x, shard.table), shard.targets)
        return (losses @ shard.row_weights + alpha / 2 * mask @ x**2) / total

    jacobian = naive.differences(lambda x: naive.outputs(net, x, shard.table), x)
    middle = naive.curvatures(lines, naive.outputs(net, x, shard.table), shard.targets)
    weighted = middle @ jacobian * shard.row_weights[:, None, None]
    expected = (np.tensordot(jacobian, weighted, ([0, 1], [0, 1])) + alpha * np.diag(mask)) / total

    for dtype, digits in ("float32", 2e-5), ("float64", 1e-8):
        objective = NetworkObjective(net, lines, LocalRows(shard), alpha, dtype)
        value, gradient, matrix = objective.gauss_newton(x)
        assert value == objective.value(x) == pytest.approx(error(x), rel=50 * objective.epsilon)
        assert_allclose(gradient, naive.differences(error, x), atol=digits)
        assert_allclose(objective.value_and_gradient(x)[1], gradient)
        assert_allclose(matrix, expected, atol=digits * max(1, expected.max()))

    if loss == Formula.PINBALL:  # Its products hold the curvature of Gauss-Newton, tested below.
        return
    direction = np.random.default_rng(seed).normal(size=len(x))
    moved = naive.differences(
        lambda t: objective.value_and_gradient(x + t * direction)[1], [0.0], 1e-7
    )
    assert_allclose(objective.hessian_product(x, direction), moved[:, 0], atol=1e-6)


@pytest.mark.parametrize("loss", Formula)
def test_the_gauss_newton_matrix_of_a_linear_model_is_its_hessian(loss):
    net, lines, shard, x = problem(3, loss=loss, n=40, hidden=())
    has_margin = loss in (Formula.HUBER, Formula.PINBALL)
    lines[:, 1] = 30 if has_margin else 0.7  # Beyond its margin such a loss has no curvature.
    objective = NetworkObjective(net, lines, LocalRows(shard), 0.1, "float64")
    hessian = naive.differences(lambda x: objective.value_and_gradient(x)[1], x)
    assert_allclose(objective.gauss_newton(x)[2], hessian, atol=1e-7)


def test_the_pinball_loss_has_curvature_away_from_its_kink():
    net, lines, shard, x = problem(3, loss=Formula.PINBALL, n=40, hidden=())
    objective = NetworkObjective(net, lines, LocalRows(shard), 0.1, "float64")
    assert_allclose(objective.hessian_product(x, x), objective.gauss_newton(x)[2] @ x)


def test_wide_layers_and_threads():
    net, lines, shard, x = problem(0, "silu", n=3001, hidden=(70, 33))
    alone, shared = (
        NetworkObjective(net, lines, LocalRows(shard), 0, "float64", n) for n in (1, 2)
    )
    value, gradient = shared.value_and_gradient(x)
    assert (gradient == alone.value_and_gradient(x)[1]).all()

    def error(x):
        losses = naive.row_losses(lines, naive.outputs(net, x, shard.table), shard.targets)
        return np.average(losses, weights=shard.row_weights)

    assert value == pytest.approx(error(x), rel=1e-13)
    direction = np.random.default_rng(0).normal(size=len(x))
    slope = naive.differences(lambda t: error(x + t * direction), [0.0])
    assert gradient @ direction == pytest.approx(slope[0], rel=1e-7)


@pytest.mark.parametrize("loss", Formula)
def test_weights_equal_repeated_rows(loss):
    net, lines, shard, x = problem(1, loss=loss, n=150)
    counts = np.random.default_rng(0).integers(4, size=150)
    weighted = replace(shard, row_weights=counts.astype(float))
    repeated = replace(shard, row_weights=np.empty(0), index=np.repeat(shard.index, counts))
    systems = (
        NetworkObjective(net, lines, LocalRows(s), 0.1, "float64").gauss_newton(x)
        for s in (weighted, repeated)
    )
    for first, second in zip(*systems, strict=True):
        assert_allclose(first, second, atol=1e-13)


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("loss", Formula)
def test_a_nan_weight_gives_a_nan_value(activation, loss):
    net, lines, shard, x = problem(2, activation, loss, hidden=(3,))
    x[0] = np.nan
    assert np.isnan(NetworkObjective(net, lines, LocalRows(shard)).value(x))


@pytest.mark.parametrize("dtype, tolerance", [("float32", 1e-4), ("float64", 1e-7)])
@pytest.mark.parametrize(
    "n_columns, hidden", [(4, [16]), (8, [33]), (9, [9, 19]), (21, [50]), (3, [17, 32])]
)
def test_sizes_around_the_tiles_match_a_naive_network(n_columns, hidden, dtype, tolerance, rng):
    table, targets = rng.normal(size=(200, n_columns)), rng.normal(size=(200, 1))
    features = [Feature(column, Shape.LINEAR) for column in rng.permutation(n_columns)]
    net = Architecture(np.array(features, float), hidden, 1, "tanh")
    index, x = rng.permutation(200)[:147], rng.normal(size=net.n_weights) / 4
    rows = LocalRows(Shard(table, targets, np.empty(0), index))
    _, gradient, matrix = NetworkObjective(
        net, formulas(1, Formula.SQUARED), rows, dtype=dtype
    ).gauss_newton(x)
    residuals = (naive.outputs(net, x, table) - targets)[index, 0]
    jacobian = naive.differences(lambda x: naive.outputs(net, x, table[index])[:, 0], x)
    assert_allclose(gradient, residuals @ jacobian / 147, atol=tolerance)
    assert_allclose(matrix, jacobian.T @ jacobian / 147, atol=tolerance)

"""Networks that share their hidden matrices."""

import naive
import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose, assert_array_equal

from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.losses.link import Link
from talweg.losses.loss import formulas
from talweg.losses.squared_error import SquaredError
from talweg.model import file
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.kernels.losses import Formula
from talweg.network.rows import LocalRows, Shard
from talweg.network.sharing import SharedObjective, Sharing
from talweg.optimize.minibatch.sgd import SGD
from talweg.optimize.objective import Batches

COPIES = 3
FEATURES = np.array(
    [Feature(0, Shape.LINEAR, 0.2, 0.7), Feature(1, Shape.SOFT), Feature(1, Shape.RAMP, 0.3)], float
)


@pytest.mark.parametrize("hidden", [(4,), (19, 3)])
def test_a_step_follows_the_gradient_of_the_networks_mean_loss(hidden, rng):
    sharing = Sharing(Architecture(FEATURES, hidden, 2, "silu"), COPIES)
    lines = formulas(2, Formula.SQUARED, 0.3, 0.8)
    table, targets, weights = rng.normal(size=(21, 2)), rng.random((21, 2)), rng.uniform(1, 2, 21)
    x = sharing.start(rng)
    is_used = np.zeros(sharing.size, bool)
    is_used[: COPIES * len(FEATURES)] = True
    for _, at, length, step in sharing.pieces:
        is_used[at : at + (COPIES - 1) * step + length] = True
    x[is_used] += rng.normal(0, 0.1, is_used.sum())

    def mean_loss(used):
        """Each network takes its own third of the batch."""
        moved, total = x.copy(), 0
        moved[is_used] = used
        for k, rows in enumerate(np.split(np.arange(21), COPIES)):
            outputs = naive.outputs(*sharing.unfold(moved, k), table[rows])
            total += naive.row_losses(lines, outputs, targets[rows]) @ weights[rows]
        return total / weights.sum()

    rows = LocalRows(Shard(table, targets, weights, np.arange(21)))
    objective, stepped = SharedObjective(sharing, lines, rows, 0.0, np.float64), x.copy()
    state = SGD(1.0).new_state(objective, len(x))
    loss = objective.run_batches(stepped, state, Batches(np.arange(21), 21, np.ones(1)))
    expected = naive.differences(mean_loss, x[is_used])
    assert loss == pytest.approx(mean_loss(x[is_used]))
    assert np.count_nonzero(expected) == len(expected)
    assert_allclose((x - stepped)[is_used], expected, atol=1e-8)
    assert not stepped[~is_used].any()


def test_a_file_holds_a_shared_matrix_once(rng, tmp_path):
    sharing = Sharing(Architecture(FEATURES, (20, 30), 1, "silu"), COPIES)
    x = sharing.start(rng) + rng.normal(0, 0.1, sharing.size)
    link = Link("numbers", *np.array([[0.0], [1], [-np.inf], [np.inf]]), np.zeros(1, bool))
    members = [Member(*sharing.unfold(x, k), link, 1 / COPIES) for k in range(COPIES)]
    schema = Schema([Column(name, "number", low=-1, high=1) for name in "ab"], True, ["y"], None)
    model = Model(schema, SquaredError(), members, None, {})
    file.save(model, tmp_path / "model.talweg")
    shapes = [a.shape for a in safetensors.numpy.load_file(tmp_path / "model.talweg").values()]
    assert [shapes.count(shape) for shape in [(3, 20), (20, 30), (30, 1)]] == [1, 1, COPIES]
    table = rng.normal(size=(10, 2))
    assert_array_equal(file.load(tmp_path / "model.talweg").predict(table), model.predict(table))

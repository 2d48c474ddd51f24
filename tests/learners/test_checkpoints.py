from dataclasses import replace

import numpy as np
import pytest

from talweg.data.examples import Split
from talweg.learners.checkpoints import stop_together
from talweg.learners.learner import Checkpoint, Trained
from talweg.losses.link import Link
from talweg.model.member import Member
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.rows import LocalRows, Shard

ROWS = LocalRows(Shard(np.zeros((10, 1)), np.zeros((10, 1)), np.empty(0), np.arange(10)))
SPLIT = Split(ROWS, ROWS)
NET = Architecture(np.array([Feature(0, Shape.LINEAR)], float), (), 1, "identity")
LINK = Link("numbers", *np.array([[0.0], [1], [-np.inf], [np.inf]]), np.zeros(1, bool))


def fold(*scores):
    """At its checkpoint k, this fold's network predicts k and has the k-th scores."""
    path = [
        Checkpoint(k / 10, np.array([0.0, k]), np.broadcast_to(np.array(each, float), 5))
        for k, each in enumerate(scores)
    ]
    blank = Trained([], None, 0.0, 0.0, 0.0, {}, None, "")
    return replace(blank, checkpoints=path, unfold=lambda weights: [Member(NET, weights, LINK)])


def stops(*folds):
    return [t.members[0].weights[1] for t in stop_together(folds, [SPLIT] * len(folds))]


def test_folds_stop_where_their_sum_is_least_and_not_each_at_its_own_best():
    folds = fold(1, 2, 9), fold(9, 2, 1)
    assert stops(*folds) == [1, 1]
    assert [trained.useful_part for trained in stop_together(folds, [SPLIT] * 2)] == [0.1, 0.1]


def test_a_fold_that_ended_early_stays_at_its_last_checkpoint():
    assert stops(fold(5, 4), fold(5, 4, 3, 1)) == [1, 3]


def test_a_checkpoint_that_diverged_is_never_chosen():
    assert stops(fold(5, 4, np.nan), fold(5, 4, 0)) == [1, 1]


def test_a_row_is_predicted_at_the_checkpoint_that_the_other_rows_prefer():
    """The second checkpoint wins only by its luck on the first part: rows 0 and 5."""
    (trained,) = stop_together([fold(2, [0, 2.1, 2.1, 2.1, 2.1])], [SPLIT])
    assert trained.members[0].weights[1] == 1
    assert trained.predicted[:, 0] == pytest.approx([0, 1, 1, 1, 1] * 2)


def test_results_without_checkpoints_stay_as_they_are():
    trained = fold()
    assert stop_together([trained], [SPLIT])[0] is trained

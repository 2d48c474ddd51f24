import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_absolute_error, r2_score, roc_auc_score

from talweg import MLPClassifier, MLPRegressor
from talweg.data.examples import read_examples
from talweg.training.metrics import evaluate
from talweg.training.options import Options


def splits(X, y, count=5, **rows):
    examples = read_examples(X, y, Options(), seed=7, **rows)
    for fold in range(count):
        split = examples.split(fold, 1 / 5)
        yield split.train.part.index, split.held.part.index


@pytest.mark.parametrize("n", [5, 6, 13, 100, 289])
def test_every_row_is_held_out_once(noisy, n):
    pairs = list(splits(noisy[0][:n], noisy[1][:n]))
    assert sorted(np.concatenate([held for _, held in pairs])) == list(range(n))
    assert all(sorted([*train, *held]) == list(range(n)) for train, held in pairs)
    assert all(abs(len(held) - n / 5) < 1 for _, held in pairs)


def test_groups_stay_whole(noisy, rng):
    groups = rng.choice(list("abcdefghijk"), 300)
    for train, held in splits(*noisy, groups=groups):
        assert len(held) and not set(groups[train]) & set(groups[held])


def test_duplicate_rows_share_a_fold(noisy, rng):
    source = rng.integers(300, size=600)
    for train, held in splits(noisy[0][source], noisy[1][source]):
        assert not set(source[train]) & set(source[held])


def test_no_fold_trains_on_the_future(noisy, rng):
    days = rng.integers(60, size=300)
    time, groups = np.datetime64("2020-01-01") + days, (days + rng.integers(3, size=300)) // 4
    for train, held in splits(*noisy, count=3, time=time):
        assert time[train].max() < time[held].min()
    for train, held in splits(*noisy, count=3, time=time, groups=groups):
        assert time[train].max() < time[held].min() and not set(groups[train]) & set(groups[held])


def test_one_group_cannot_be_held_out(noisy):
    with pytest.raises(ValueError, match="two groups"):
        MLPRegressor().fit(*noisy, groups=np.zeros(300))


def test_metrics_match_scikit_learn(noisy, rng):
    (X, y), weights = noisy, rng.random(300)
    model = MLPRegressor((2,), solver="lm").fit(X, y)
    errors = evaluate(model.model_, X, y, weights)
    assert errors["r2"] == pytest.approx(r2_score(y, model.predict(X), sample_weight=weights))
    assert errors["mae"] == pytest.approx(
        mean_absolute_error(y, model.predict(X), sample_weight=weights)
    )
    X = X.round()  # for ties
    for labels in y > 0, np.digitize(y, [-0.5, 0.5]):
        model = MLPClassifier((2,), solver="lm").fit(X, labels)
        errors, p = evaluate(model.model_, X, labels, weights), model.predict_proba(X)
        scores = p[:, 1] if p.shape[1] == 2 else p
        assert errors["log_loss"] == pytest.approx(log_loss(labels, p, sample_weight=weights))
        assert errors["auc"] == pytest.approx(
            roc_auc_score(labels, scores, sample_weight=weights, multi_class="ovr")
        )

import numpy as np
import pytest
from sklearn.metrics import log_loss, mean_absolute_error, r2_score, roc_auc_score

from talweg import MLPClassifier, MLPRegressor
from talweg.data import folds
from talweg.learners.options import Options
from talweg.network.rows import LocalRows, Shard
from talweg.training.metrics import evaluate
from talweg.training.reading import read_examples


def together(X, y, task="regression"):
    return read_examples(X, y, Options(task), seed=7).folds.rows_together


def splits(X, y, count=5, task="regression", **rows):
    examples = read_examples(X, y, Options(task), seed=7, **rows)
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


@pytest.mark.parametrize(
    "copy",
    [
        lambda X, y: (X.round(6), y),
        lambda X, y: (X.round(2), y.round(2)),
        lambda X, y: (X.astype(np.float32), y.astype(np.float32)),
        lambda X, y: (X * (1 + 1e-5 * np.sin(1e4 * X)), y),
        lambda X, y: (X, y.round(3)),
    ],
)
def test_near_copies_share_a_fold_and_are_counted(noisy, copy):
    noisy[0][::7, 1] = np.nan
    X, y = (np.concatenate([a, b[:200]]) for a, b in zip(noisy, copy(*noisy), strict=True))
    assert together(X, y) == 400
    for train, held in splits(X, y):
        assert abs(len(held) - 100) < 3 and not set(train % 300) & set(held % 300)


def test_rows_that_are_merely_close_or_repeat_by_nature_are_no_copies(rng):
    for x in np.linspace(0, 1, 3000), rng.random(3000):
        assert together(x[:, None], np.sin(6 * x)) == 0
        assert together(x[:, None], x > 0.5, "classification") == 0
        assert together(np.c_[x, np.arange(3000) % 3], x) == 0
    X, noise = rng.integers(3, size=(1000, 4)), rng.normal(size=1000)
    assert together(X, X.sum(axis=1) > 4, "classification") == 0
    assert together(X, noise) == 0
    assert together(np.r_[X, X], np.r_[noise, noise]) == 2000


def test_a_heap_of_copies_is_never_held_out_and_a_common_case_is_spread(noisy):
    X, y = np.r_[noisy[0], np.full((100, 3), 0.5)], np.r_[noisy[1], np.full(100, 0.25)]
    assert all(len(held) == 60 and held.max() < 300 for _, held in splits(X, y))
    for _, held in splits(X, np.arange(400) % 2, task="classification"):
        assert len(held) == 80 and 10 < (held >= 300).sum() < 30


def test_folds_are_even_samples_of_the_target(noisy, rng):
    X, y = noisy
    labels = rng.permutation(np.repeat([0, 1, 2, 3], [284, 10, 5, 1]))
    for train, held in splits(X, labels, task="classification"):
        assert np.bincount(labels[held])[1:].tolist() == [2, 1] and 3 in labels[train]
    for _, held in splits(X, y):
        assert np.abs(np.bincount(y.argsort().argsort()[held] // 50) - 10).max() <= 2


def test_unequal_groups_give_folds_of_like_size_and_none_empty(noisy):
    groups = np.r_[np.arange(150) // 10, 15 + np.arange(150)]
    assert all(abs(len(held) - 60) < 10 for _, held in splits(*noisy, groups=groups))
    held = [held for _, held in splits(*noisy, groups=np.arange(300).clip(0, 4))]
    assert sorted(map(len, held)) == [1, 1, 1, 1, 296]


def test_a_large_table_on_a_cluster_is_dealt_by_a_hash(rng, monkeypatch):
    monkeypatch.setattr(folds, "DEALT_ROWS", 2000)
    rows = rng.random((2000, 4))
    rows = np.r_[rows, rows.round(6), np.ones((1000, 4))]
    table, targets = rows[:, :3].copy(), rows[:, 3:].copy()
    whole = Shard(table, targets, np.empty(0), np.arange(5000))
    dealt = folds.cluster_folds(LocalRows(whole), 0, False)
    last = Shard(table[3000:], targets[3000:], np.empty(0), np.arange(2000), 3000)
    assert (dealt.places(last) == dealt.places(whole)[3000:]).all()
    held = np.isin(whole.index, folds.held_out(whole, dealt, dealt.arc(0, 0.2)).index)
    assert (held[:2000] != held[2000:4000]).sum() <= 2  # a pair may straddle a cell's edge
    assert held[:2000].mean() == pytest.approx(0.2, abs=0.03)
    assert held[4000:].mean() == pytest.approx(0.2, abs=0.01)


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

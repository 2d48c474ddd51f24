"""Text columns of many levels, which a network reads as statistics of their targets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import talweg
from talweg import MLPRegressor
from talweg.learners import level_statistics
from talweg.learners.level_statistics import LevelStatistics
from talweg.learners.options import Options
from talweg.training.reading import read_examples


def text(codes):
    return np.char.add("v", np.asarray(codes).astype(str))


def fit(X, y, seed=0):
    return MLPRegressor(effort="quick", random_state=seed).fit(X, y)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.fixture
def fixed_shrinkage(monkeypatch):
    """It is one number for a whole column, which every target moves a little."""
    monkeypatch.setattr(level_statistics, "_shrinkage", lambda sums, squares: np.array([2.0]))


def test_a_levels_statistics_are_its_shrunken_log_odds_and_its_count(rng, fixed_shrinkage):
    X, y = pd.DataFrame({"shop": text(rng.integers(40, size=600))}), rng.random(600) < 0.3
    examples = read_examples(X, y, Options(task="classification"), 0)
    (lookup,), _ = LevelStatistics(examples).fit(examples.rows.part)
    levels = pd.Series(y).groupby(X.shop)
    counts = levels.transform("size")
    share = (levels.transform("sum") + 2 * y.mean()) / (counts + 2)
    odds = share / (1 - share) / (y.mean() / (1 - y.mean()))
    expected = np.column_stack([np.log(odds), np.log1p(counts)])
    assert_allclose(lookup.of(examples.rows.part.table), expected, atol=1e-4)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_no_rows_target_reaches_its_own_features_or_its_copies(task, rng, fixed_shrinkage):
    n, copies = 2000, [0, 1, 2]
    X = pd.DataFrame(
        {"shop": text(rng.integers(40, size=n)), "till": text(rng.integers(4, size=n))}
    ).assign(size=rng.normal(size=n))
    y = rng.normal(size=n) if task == "regression" else rng.integers(2, size=n)
    X.iloc[copies], y[copies] = X.iloc[[0, 0, 0]], -3 if task == "regression" else 0
    examples = read_examples(X, y, Options(task=task), 0)
    statistics, shard = LevelStatistics(examples), examples.rows.part
    assert statistics.groups == [(0,), (0, 1)]
    targets = shard.targets.copy()
    targets[0] = 3 if task == "regression" else 1
    before, after = (
        np.hstack(statistics.fit(rows)[1]) for rows in (shard, replace(shard, targets=targets))
    )
    # Numbers are averaged as ranks, and one new target moves each other rank by one place.
    allowed = np.sqrt(12) / n if task == "regression" else 1e-12
    assert before[copies].all()
    assert np.abs(after - before)[copies].max() <= allowed
    assert np.abs(after - before).max() > 0.1


def test_noise_among_thousands_of_levels_gets_an_honest_error(rng):
    X = pd.DataFrame({name: text(rng.integers(2000, size=12_000)) for name in ("shop", "buyer")})
    y = rng.normal(size=12_000)
    model = fit(X[:8000], y[:8000])
    assert model.held_out_["r2"] < 0.01
    assert rmse(model, X[8000:], 0) < 0.1


def test_thousands_of_levels_are_learned_and_rare_ones_leave_no_statistic(rng, tmp_path):
    codes = np.r_[np.arange(1500).repeat(6), np.arange(1500, 1600).repeat(2), np.arange(1600, 1700)]
    effects = rng.normal(size=1700)
    X = pd.DataFrame({"shop": text(codes), "size": rng.normal(size=len(codes))})
    model = fit(X, effects[codes] + rng.normal(0, 0.3, len(codes)))
    new = pd.DataFrame({"shop": text(np.arange(1500)), "size": 0.0})
    assert model.score(new, effects[:1500]) > 0.9

    model.save(tmp_path / "model.talweg")
    saved = talweg.load(tmp_path / "model.talweg").model_
    (lookup,) = next(m.derived for m in saved.members if m.recalls_targets).lookups
    values = lookup.of(saved.schema.matrix(X))
    assert values[codes < 1500].all()
    assert not values[(codes >= 1500) & (codes < 1600)].any()
    # Levels of one row are unknown to the model, and all unknown levels share one line.
    assert (
        values[codes >= 1600] == lookup.of(saved.schema.matrix(new.assign(shop="new")))[0]
    ).all()
    assert np.count_nonzero(lookup.values.any(axis=1)) == 1500 + 1


def test_a_pair_of_levels_that_decides_the_target_is_learned(rng):
    shop, product = rng.integers(40, size=7000), rng.integers(12, size=7000)
    X = pd.DataFrame({"shop": text(shop), "product": text(product), "size": rng.random(7000)})
    y = rng.normal(size=(40, 12))[shop, product] + rng.normal(0, 0.1, 7000)
    assert fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.95


def test_useless_columns_of_many_levels_cost_little(rng):
    X = pd.DataFrame(rng.uniform(-2, 2, (7000, 2)), columns=["a", "b"])
    y = np.sin(2 * X.a) + X.a * X.b / 2 + rng.normal(0, 0.3, 7000)
    X = X.assign(**{f"tag{k}": text(rng.integers(1000, size=7000)) for k in range(10)})
    assert rmse(fit(X[:5000], y[:5000]), X[5000:], y[5000:]) < 1.15 * 0.3


@pytest.mark.parametrize("seed", range(2))
def test_a_rare_zip_code_is_priced_like_its_rows(seed):
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, 3001)
    codes, area = rng.choice(3000, 10_000, p=shares / shares.sum()), rng.lognormal(0, 0.5, 10_000)
    typical = 100 * rng.lognormal(0, 0.8, 3000)
    price = typical[codes] * area * rng.lognormal(0, 0.3, 10_000)
    model = fit(pd.DataFrame({"zip": text(codes), "area": area}), price, seed)
    predicted = model.predict(pd.DataFrame({"zip": text(np.arange(3000)), "area": 1.0}))
    assert price.min() < predicted.min() and predicted.max() < price.max()
    is_known = np.bincount(codes, minlength=3000) >= 3
    assert np.abs(np.log(predicted / typical))[is_known].max() < np.log(5)

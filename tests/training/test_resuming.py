"""Warm starts and partial_fit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.model.derived import Derived, Lookup


def rows(rng, n, noise=0.5):
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, noise, n)


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def feed(model, X, y, size, passes=1, **settings):
    for _ in range(passes):
        for first in range(0, len(y), size):
            model.partial_fit(X[first : first + size], y[first : first + size], **settings)
    return model


def test_a_warm_start_keeps_the_committee_and_scores_only_new_rows(rng, tmp_path):
    (X, y), test = rows(rng, 1500), rows(rng, 3000)
    model = MLPRegressor(effort="quick", warm_start=True, random_state=0).fit(X[:600], y[:600])
    count, first, error = len(model.model_.members), model.held_out_, rmse(model, *test)
    assert count > 1

    model.fit(X[599::-1].astype(np.float32), y[599::-1])
    assert model.held_out_ == first and rmse(model, *test) < 1.02 * error
    assert model.predict_interval(X)[0].shape == y.shape

    model.fit(X, y)
    assert len(model.model_.members) == count and rmse(model, *test) < error
    assert 60 < model.held_out_["rows"] < 120  # a tenth of the 900 new ones

    model.save(tmp_path / "model")
    assert talweg.load(tmp_path / "model").fit(X, y).held_out_ is None


def test_one_network_is_scored_on_the_same_rows_again_but_not_on_reshuffled_ones(noisy):
    X, y = noisy
    model = MLPRegressor((8,), solver="lbfgs", max_iter=10, warm_start=True, random_state=0)
    first = model.fit(X, y).held_out_
    assert model.fit(X, y).held_out_["rows"] == first["rows"]
    assert model.held_out_["rmse"] < first["rmse"]
    assert model.fit(X[50:], y[50:]).held_out_ is None


def test_a_warm_start_follows_targets_below_an_earlier_floor(rng):
    X = rng.normal(size=(400, 1))
    model = MLPRegressor((4,), solver="lm", warm_start=True).fit(X, np.maximum(X[:, 0], 0))
    assert model.predict(X).min() == 0
    assert model.fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99


@pytest.mark.parametrize("call", ["fit", "partial_fit"])
def test_a_network_that_looks_up_targets_goes_on_only_with_new_rows(rng, call):
    X, y = rows(rng, 400)
    X = pd.DataFrame(X).add_prefix("x").assign(shop=rng.choice(list("ab"), 400))
    model = MLPRegressor((8,), solver="lbfgs", max_iter=3, warm_start=True).fit(X[:200], y[:200])
    derived = Derived(lookups=(Lookup((3,), np.array([-1, 2]), np.ones((2, 1), np.float32)),))
    model.model_.members[0] = replace(model.model_.members[0], derived=derived)
    before = model.predict(X)
    assert (getattr(model, call)(X[:200], y[:200]).predict(X) == before).all()
    assert (getattr(model, call)(X[200:], y[200:]).predict(X) != before).any()


def test_partial_fit_from_a_first_call_with_one_row(rng):
    X = rng.normal(1000, 100, (250, 2))
    y = 5000 + 30 * X[:, 0] - 20 * X[:, 1]
    model = MLPRegressor((16,), learning_rate_init=0.01, random_state=0).partial_fit(X[:1], y[:1])
    assert model.predict(X[:1]) == y[:1]
    assert feed(model, X, y, 1).score(X, y) > 0.9 and model.n_iter_ == 251
    labels = X[:, 0] > 1000
    classifier = MLPClassifier((16,), learning_rate_init=0.01, random_state=0)
    assert feed(classifier, X, labels, 1, classes=[False, True]).score(X, labels) > 0.9


@pytest.mark.parametrize("reload", [False, True])
def test_partial_fit_learns_what_its_first_batch_did_not_show(rng, tmp_path, reload):
    n = 900
    number, late, gappy = rng.normal(size=(3, n))
    shop, kind = rng.choice(list("abc"), (2, n))
    is_gap = rng.random(n) < 0.3
    number[:300], late[:300], shop[:300], kind[:300], is_gap[:300] = 0.5, 0, "b", "a", False
    y = number + late + 2 * (shop == "c") + 2 * (kind == "b") + 2 * is_gap
    X = pd.DataFrame({"number": 1e4 * number, "late": 500 + late, "shop": shop, "kind": kind})
    X = X.assign(gappy=np.where(is_gap, np.nan, gappy)).astype({"kind": object})
    X.loc[:299, ["late", "kind"]] = None
    model = feed(MLPRegressor((20,), random_state=0), X[:300], y[:300], 100)
    assert len(model.unused_columns_) == 4
    if reload:
        model.save(tmp_path / "model")
        model = talweg.load(tmp_path / "model")
    feed(model.set_params(learning_rate_init=0.005), X[300:], y[300:], 100, passes=8)
    assert model.score(X[300:], y[300:]) > 0.98 and not model.unused_columns_
    model.save(tmp_path / "model")


def test_partial_fit_keeps_the_error_bars_and_takes_no_logarithm_of_zero(rng):
    X = rng.uniform(-1, 1, (600, 2))
    y = np.exp(4 * X[:, 0] + rng.normal(0, 0.1, 600))
    model = MLPRegressor(effort="quick", random_state=0).fit(X, y)
    low, high = model.partial_fit(X[:50], y[:50]).predict_interval(X)
    assert np.mean((low < y) & (y < high)) > 0.8
    before = model.predict(X)
    with pytest.raises(ValueError, match=r"is -1 in row 2.*log scale"):
        model.partial_fit(X[:3], [1, 2, -1])
    assert (model.predict(X) == before).all()


def test_momentum_reaches_soap(noisy):
    fits = [MLPRegressor((4,), solver="soap", momentum=m, max_iter=3) for m in (None, 0.9, 0.5)]
    default, same, other = (m.set_params(random_state=0).fit(*noisy).loss_curve_ for m in fits)
    assert default == same != other


@pytest.mark.parametrize("settings", [{"solver": "lm"}, {"effort": "quick"}])
def test_a_callback_sees_each_step_and_may_end_the_fit(noisy, settings):
    steps = []
    whole = MLPRegressor(random_state=0, **settings).fit(*noisy, callback=steps.append)
    assert all(0 <= step.done <= 1 and np.isfinite(step.loss) for step in steps)
    unwatched = MLPRegressor(random_state=0, **settings).fit(*noisy)
    assert (whole.predict(noisy[0]) == unwatched.predict(noisy[0])).all()
    seen = []

    def stop_at_five(step):
        seen.append(step)
        if len(seen) == 5:
            raise StopIteration

    model = MLPRegressor(random_state=0, **settings).fit(*noisy, callback=stop_at_five)
    assert len(seen) == 5 < len(steps) and np.isfinite(model.predict(noisy[0])).all()
    with pytest.raises(ZeroDivisionError):
        model.fit(*noisy, callback=lambda step: 1 / 0)

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import talweg
from talweg.model.member import Member
from talweg.report import sensitivity
from talweg.report.pairs import pair_up


def regressor(**settings):
    return talweg.MLPRegressor(**{"solver": "lm", "max_iter": 30, "random_state": 0} | settings)


def test_importances_are_the_total_sobol_indices_of_ishigamis_function(rng):
    X = rng.uniform(-np.pi, np.pi, (2000, 3))
    y = np.sin(X[:, 0]) * (1 + 0.1 * X[:, 2] ** 4) + 7 * np.sin(X[:, 1]) ** 2
    first, second, joint = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22_500
    exact = np.array([first + joint, second, joint]) / (first + second + joint)
    model = regressor(max_iter=100).fit(X, y)
    np.testing.assert_allclose(model.importance(X), exact, atol=0.03)


def test_no_share_passes_the_whole_when_predictions_have_a_long_tail(rng):
    X = rng.normal(size=(60, 3))
    model = regressor(loss="gamma", hidden_layer_sizes=()).fit(X, np.exp(3 * X.sum(axis=1)))
    for rows in X, X[:10], X[10:30], X[:1]:
        assert ((model.importance(rows) >= 0) & (model.importance(rows) <= 1)).all()


def test_each_target_has_its_own_importances_and_an_unused_column_none(rng):
    X = np.column_stack([rng.normal(size=(3000, 2)), np.ones(3000)])
    model = regressor(hidden_layer_sizes=()).fit(X, X[:, :2] @ [[1, 3], [0, 4]])
    np.testing.assert_allclose(model.importance(X), [[1, 0, 0], [0.36, 0.64, 0]], atol=0.02)


def test_columns_that_depend_on_each_other_stay_with_their_rows(rng):
    a, free = rng.uniform(-1, 1, (2, 300))
    table = np.column_stack([a, a**2, np.where(free > 0.5, np.nan, free), rng.random(300) < 0.5])
    dealt = pair_up(table, np.arange(4), 4096).table
    np.testing.assert_array_equal(dealt[:, 0] ** 2, dealt[:, 1])
    assert len(np.unique(np.nan_to_num(dealt), axis=0)) > 5000
    assert np.isnan(dealt[:, 2]).mean() == pytest.approx(np.mean(free > 0.5), abs=0.002)


def test_response_curves_are_in_the_users_terms(rng):
    X = pl.DataFrame({"a": rng.uniform(-1, 1, 300), "kind": rng.choice(["low", "high"], 300)})
    model = regressor().fit(X, X["a"] ** 2 + (X["kind"] == "high"))
    values, means = model.response_curve(X, "a")
    assert np.ptp(means - values**2) < 0.02
    levels = dict(zip(*model.response_curve(X, 1), strict=True))
    assert levels["high"] - levels["low"] == pytest.approx(1, abs=0.02)
    with pytest.raises(ValueError, match="no column 'b'"):
        model.response_curve(X, "b")
    with pytest.raises(ValueError, match=r"no rows|0 sample"):
        model.importance(X[:0])


def test_a_large_committee_takes_bounded_work_and_gives_the_same_answer(rng, monkeypatch):
    X = rng.normal(size=(2000, 30))
    single = regressor(hidden_layer_sizes=()).fit(X, 3 * X[:, 0] + 4 * X[:, 1]).model_
    member, predict, rows = single.members[0], Member.predict, []
    committee = replace(single, members=[replace(member, share=1 / 200)] * 200)
    monkeypatch.setattr(sensitivity, "WORK", 15_000 * member.architecture.row_cost)
    monkeypatch.setattr(
        Member, "predict", lambda m, t, *a: rows.append(len(t)) or predict(m, t, *a)
    )
    shares = sensitivity.importance(committee, X).overall
    assert sum(rows) < 8 * 15_000
    np.testing.assert_allclose(shares, [0.36, 0.64, *[0] * 28], atol=0.04)

"""Several labels a row, gaps in several targets, and each loss with each solver."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.optimize.methods.registry import METHODS
from talweg.training.metrics import evaluate

EXACT = {"solver": "lm", "early_stopping": False, "dtype": "float64", "tol": 1e-12}


def labelled(rng, n):
    X = rng.normal(size=(n, 3))
    odds = 4 * np.column_stack([X[:, 0], X[:, 0] * X[:, 1], np.abs(X[:, 2]) - 1])
    return X, (odds + rng.logistic(size=odds.shape) > 0).astype(int)


def with_gaps(rng, Y):
    is_gap = rng.random(Y.shape) < 0.4
    is_gap[is_gap.all(axis=1), 0] = False
    return np.where(is_gap, np.nan, Y)


def test_linear_labels_with_gaps_are_logistic_regressions_on_their_own_rows(rng):
    X, Y = labelled(rng, 200)
    X, Y = (X - X.mean(0)) / X.std(0), with_gaps(rng, Y)
    model = MLPClassifier((), alpha=2, **EXACT).fit(X, Y)
    errors = evaluate(model.model_, X, Y)["targets"]
    for k, known in enumerate(~np.isnan(Y.T)):
        peer = LogisticRegression(C=1 / 2, tol=1e-10).fit(X[known], Y[known, k]).predict_proba(X)
        assert_allclose(model.predict_proba(X)[:, k], peer[:, 1], atol=1e-6)
        assert errors[f"y{k}"]["log_loss"] == pytest.approx(log_loss(Y[known, k], peer[known]))


def test_several_labels_at_default_settings(rng, tmp_path):
    (X, Y), (new, truth) = labelled(rng, 1000), labelled(rng, 2000)
    model = MLPClassifier(effort="quick", random_state=0).fit(X, sparse.csr_array(Y))
    assert model.classes_.tolist() == [0, 1, 2]
    assert model.score(new, truth) == accuracy_score(truth, model.predict(new)) > 0.45
    assert model.held_out_["accuracy"] == pytest.approx((model.predict(new) == truth).mean(), 0.05)
    model.save(tmp_path / "model")
    assert_array_equal(talweg.load(tmp_path / "model").predict(new), model.predict(new))
    streamed = MLPClassifier().partial_fit(X[:1], 0 * Y[:1], classes=range(3))
    assert streamed.partial_fit(X, Y, classes=range(3)).predict(X).shape == Y.shape


def test_labels_in_a_frame_keep_their_values_and_are_matched_by_name(rng):
    X, Y = labelled(rng, 300)
    frame = pd.DataFrame(np.where(Y, "yes", "no"), columns=list("abc")).astype(object)
    frame.iloc[::5, 1] = None
    model = MLPClassifier((6,), solver="lm", random_state=0).fit(X, frame)
    assert set(model.predict(X).ravel()) == {"yes", "no"}
    assert model.score(X, frame[list("cab")]) == model.score(X, frame) > 0.45
    with pytest.raises(ValueError, match="3 different values"):
        model.fit(X, Y + Y[::-1])
    with pytest.raises(ValueError, match="class_weight needs one class a row"):
        model.set_params(class_weight="balanced").fit(X, Y)


def test_targets_with_gaps_each_get_their_own_scale_and_error_bars(rng):
    X = rng.uniform(-1, 1, (3000, 2))
    truth = np.column_stack([np.exp(5 * X[:, 0]), 1e-3 * np.sin(3 * X[:, 1]), 1e6 * X.prod(axis=1)])
    Y = truth + rng.normal(size=truth.shape) * [0, 1e-4, 3e4]
    Y[:, 0] *= rng.lognormal(0, 0.1, len(X))
    gappy = with_gaps(rng, Y)
    model = MLPRegressor(effort="quick", random_state=0).fit(X[:1000], gappy[:1000])
    assert model.model_.members[0].link.logs.tolist() == [True, False, False]
    assert np.median(np.abs(model.predict(X)[:, 0] / truth[:, 0] - 1)) < 0.05
    assert model.score(X[1000:], gappy[1000:]) > 0.95
    low, high = model.predict_interval(X[1000:])
    assert_allclose(((low < Y[1000:]) & (Y[1000:] < high)).mean(axis=0), 0.9, atol=0.07)


def test_a_row_or_a_target_with_no_value_is_named(noisy):
    X, Y = noisy[0], np.column_stack([noisy[1], np.full(300, np.nan)])
    with pytest.raises(ValueError, match="'y1' has no values"):
        MLPRegressor().fit(X, Y)
    Y[7, 0] = np.nan
    with pytest.raises(ValueError, match=r"missing .* in row 7"):
        MLPRegressor().fit(X, Y)


@pytest.mark.parametrize("solver", ["auto", *METHODS])
def test_each_loss_finds_its_own_centre_with_each_solver(solver):
    group = np.arange(400) % 2
    draws = stats.gamma(1.5).ppf((np.arange(400) // 2 + 0.5) / 200)
    X, y = group[:, None], draws * (1 + 3 * group)
    centres = [
        ({"loss": "poisson"}, 1.5),
        ({"loss": "gamma"}, 1.5),
        ({"loss": "absolute_error"}, np.median(draws)),
        ({"loss": "quantile", "quantile": 0.9}, np.quantile(draws, 0.9)),
    ]
    shared = {"hidden_layer_sizes": (), "early_stopping": False, "max_iter": 150}
    shared = {"effort": "quick"} if solver == "auto" else shared
    for settings, centre in centres:
        model = MLPRegressor(solver=solver, random_state=0, **shared, **settings).fit(X, y)
        assert_allclose(model.predict([[0], [1]]), [centre, 4 * centre], 0.1, err_msg=str(settings))


def test_a_quantile_of_a_small_table(noisy):
    X, y = noisy[0][:100], noisy[1][:100]
    model = MLPRegressor(loss="quantile", quantile=0.8, effort="quick", random_state=0).fit(X, y)
    assert 0.7 < np.mean(noisy[1][100:] < model.predict(noisy[0][100:])) < 0.9


@pytest.mark.parametrize("solver", ["auto", "lm"])
@pytest.mark.parametrize(("loss", "value"), [("poisson", -1), ("gamma", 0)])
def test_a_target_that_the_loss_cannot_take_is_named(noisy, solver, loss, value):
    X, y = noisy[0], np.exp(noisy[1])
    bad = np.where(np.arange(300) == 41, value, y)
    model = MLPRegressor(solver=solver, loss=loss, max_iter=2)
    calls = [
        lambda: model.fit(X, bad),
        lambda: model.fit(X, y, X_val=X, y_val=bad),
        lambda: talweg.sweep(model, X, bad),
        lambda: model.partial_fit(X, y).partial_fit(X, bad),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=f"is {value} in row 41"):
            call()

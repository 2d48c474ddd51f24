import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.optimize.methods.registry import METHODS

X_SINE = np.linspace(0, 2 * np.pi, 100)[:, None]
Y_SINE = np.sin(X_SINE[:, 0])


@pytest.mark.parametrize("solver", METHODS)
def test_every_solver_fits_a_sine_at_its_defaults(solver):
    model = MLPRegressor((10,), "tanh", solver=solver, random_state=0).fit(X_SINE, Y_SINE)
    assert model.score(X_SINE, Y_SINE) > 0.95


@pytest.mark.parametrize("solver", METHODS)
def test_history_equals_the_loss_recomputed_from_the_weights(noisy, solver):
    X, y = noisy
    model = MLPRegressor((5,), solver=solver, alpha=0, max_iter=25, random_state=0)
    model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    losses = ((model.predict(X) - y) / y[:200].std()) ** 2 / 2
    best = np.argmin(model.validation_scores_)
    assert model.validation_scores_[best] == pytest.approx(losses[200:].mean(), rel=1e-4)
    assert model.loss_curve_[best] == pytest.approx(losses[:200].mean(), rel=1e-4)
    assert len(model.loss_curve_) == model.n_iter_ <= 25


@pytest.mark.parametrize("solver", METHODS)
def test_partial_fit_learns_one_iteration_at_a_time(solver):
    model = MLPRegressor((10,), solver=solver, random_state=0)
    errors = [1 - model.partial_fit(X_SINE, Y_SINE).score(X_SINE, Y_SINE) for _ in range(40)]
    assert errors[-1] < 0.8 * errors[0]
    assert model.n_iter_ == 40


def test_alpha_is_scikit_learns(noisy):
    X, y = noisy
    Z = (X - X.mean(0)) / X.std(0)
    settings = {
        "solver": "lm",
        "alpha": 30,
        "early_stopping": False,
        "dtype": "float64",
        "tol": 1e-12,
    }
    ours = MLPRegressor((), **settings).fit(X, y)
    assert_allclose(ours.predict(X), Ridge(30).fit(Z, y).predict(Z), atol=1e-7)
    for labels in y > 0, np.digitize(y, [-0.5, 0.5]):
        peer = LogisticRegression(C=1 / 30, tol=1e-10).fit(Z, labels)
        ours = MLPClassifier((), **settings).fit(X, labels)
        assert_allclose(ours.predict_proba(X), peer.predict_proba(Z), atol=1e-6)


def test_restarts_keep_the_best_and_do_not_depend_on_threads(noisy):
    models = [
        MLPRegressor((30,), solver="lm", restarts=4, random_state=3, n_jobs=n).fit(*noisy)
        for n in (1, 2)
    ]
    assert (models[0].predict(noisy[0]) == models[1].predict(noisy[0])).all()
    scores = models[0].model_.summary["scores"]
    assert len(set(scores)) == 4 and min(models[0].validation_scores_) == min(scores)


def test_a_warm_start_goes_on_from_the_last_weights(noisy):
    model = MLPRegressor((8,), solver="lbfgs", max_iter=10, warm_start=True, early_stopping=False)
    end = model.fit(*noisy).loss_curve_[-1]
    assert model.fit(*noisy).history_.value[0] == pytest.approx(end, rel=1e-5)
    with pytest.raises(ValueError, match="warm start must keep"):
        model.set_params(hidden_layer_sizes=(9,)).fit(*noisy)


def test_float64_gives_a_clean_function_its_last_digits():
    model = MLPRegressor(
        (12,), solver="lm", alpha=0, dtype="float64", early_stopping=False, random_state=0
    )
    assert np.abs(model.fit(X_SINE, Y_SINE).predict(X_SINE) - Y_SINE).max() < 1e-6


@pytest.mark.parametrize("solver", ["gd", "momentum", "sgd"])
def test_a_huge_learning_rate_warns_and_keeps_finite_weights(noisy, solver):
    with pytest.warns(ConvergenceWarning, match=r"diverged.*largest stable rate"):
        model = MLPRegressor((8,), solver=solver, learning_rate_init=1e3).fit(*noisy)
    assert np.isfinite(model.predict(noisy[0])).all()


def test_lm_with_duplicate_columns_and_more_weights_than_rows(noisy):
    X, y = np.tile(noisy[0][:20], 2), noisy[1][:20]
    assert MLPRegressor((30,), solver="lm", random_state=0).fit(X, y).score(X, y) > 0.999


def test_lm_refuses_a_matrix_beyond_memory(noisy):
    with pytest.raises((MemoryError, ValueError), match=r"GB|GiB"):
        MLPRegressor((2000, 2000), solver="lm").fit(*noisy)


def test_the_evidence_turns_off_an_irrelevant_input(rng):
    X = rng.normal(size=(150, 3))
    y = np.sin(2 * X[:, 0]) + X[:, 1] + rng.normal(0, 0.1, 150)
    model = MLPRegressor((10,), solver="lm", alpha="evidence", early_stopping=False, random_state=0)
    pull = np.abs(model.fit(X, y).input_gradient(X)).mean(0)
    assert pull[2] < 0.02 * pull[1]
    assert 0.07 < np.std(model.predict(X) - y) < 0.12


def test_huber_ignores_outliers(noisy):
    X, y = noisy
    spoiled = y + 50 * (np.arange(300) % 20 == 0)
    errors = [
        np.std(
            MLPRegressor((12,), solver="lm", loss=loss, random_state=0).fit(X, spoiled).predict(X)
            - y
        )
        for loss in ("huber", "squared_error")
    ]
    assert errors[0] < 0.2 < 0.5 < errors[1]


def test_balanced_classes_raise_the_recall_of_the_rare_one(rng):
    labels = rng.random(2000) < 0.05
    X = rng.normal(size=(2000, 1)) + labels[:, None]
    recalls = [
        MLPClassifier((), solver="lm", class_weight=w).fit(X, labels).predict(X[labels]).mean()
        for w in (None, "balanced")
    ]
    assert recalls[0] < 0.1 < 0.6 < recalls[1]


def test_input_gradient_and_curvature_match_differences(noisy):
    X, y = noisy[0] * [1, 100, 0.01], noisy[1]
    settings = {"solver": "lm", "dtype": "float64", "max_iter": 5, "random_state": 0}
    for labels in y > 0, np.digitize(y, [-0.5, 0.5]):
        model = MLPClassifier((3,), **settings).fit(X, labels)
        expected = naive.differences(lambda x, m=model: m.predict_proba([x])[0], X[0], 1e-7)
        assert_allclose(model.input_gradient(X[:1])[0], expected, rtol=1e-4, atol=1e-7)
    linear = MLPRegressor((), alpha=0, **settings).fit(X, y)
    eigenvalues = np.append(np.linalg.eigvalsh(np.corrcoef(X.T)), 1)
    curvature = linear.curvature(X, y)
    assert_allclose(
        [curvature.lambda_min, curvature.lambda_max], [min(eigenvalues), max(eigenvalues)]
    )


def test_a_sweep_finds_that_one_unit_is_too_few():
    result = talweg.sweep(
        MLPRegressor(solver="lm", random_state=0), X_SINE, Y_SINE, [1, 4], restarts=3
    )
    assert result.held_out_errors.shape == (2, 3)
    assert result.table()[0]["best"] > 0.1 > 0.01 > result.table()[1]["best"]
    assert result.best_estimator.hidden_layer_sizes == (4,)
    assert result.best_estimator.held_out_["rows"] == len(X_SINE)
    assert result.best_estimator.held_out_["rmse"] < 0.01


def test_compare_starts_every_solver_from_the_same_weights(noisy):
    results = talweg.compare(MLPRegressor(max_iter=5, random_state=0), *noisy)
    assert set(results) == set(METHODS)
    assert len({result.history.value[0] for result in results.values()}) == 1

"""Small tables at default settings, as users meet them."""

import contextlib
import itertools
import runpy

import numpy as np
import pandas as pd
import pytest

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.auto.few_rows import FewRows
from talweg.learners.options import Options
from talweg.learners.trainer import Trainer
from talweg.training.reading import read_examples


def fit(X, y, rows=None, **settings):
    return MLPRegressor(random_state=0, **settings).fit(X, y, **(rows or {}))


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def coverage(model, X, y):
    low, high = model.predict_interval(X)
    return np.mean((low <= y) & (y <= high))


def corners(count):
    return np.array(list(itertools.product([0, 1], repeat=count)))


def wavy(X):
    return np.sin(3 * X[:, 0]) + X[:, 1] ** 2


@pytest.mark.parametrize("bits", [2, 3, 6])
def test_parity_is_learned_exactly(bits):
    X = corners(bits)
    assert MLPClassifier(random_state=0).fit(X, X.sum(1) % 2).score(X, X.sum(1) % 2) == 1


def test_parity_carries_over_to_corners_not_seen(rng):
    X = rng.permutation(corners(6))
    y = X[:, :5].sum(1) % 2
    assert MLPClassifier(random_state=0).fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1


def test_a_factorial_is_fitted_with_all_its_interactions():
    X, y = corners(3), [60, 72, 54, 68, 52, 83, 45, 80]
    assert fit(X, y).score(X, y) > 0.99


def test_a_sine_of_many_periods_and_a_bowl_in_many_inputs(rng):
    x = rng.random((700, 1))
    y = np.sin(60 * np.pi * x[:, 0])
    assert fit(x[:250], y[:250]).score(x[250:], y[250:]) > 0.99
    X = rng.uniform(-1, 1, (400, 20))
    y = (X**2).sum(1)
    assert fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.99


def test_a_power_law_is_found_and_its_mean_predicted(rng):
    X = rng.uniform(1, 10, (2100, 3))
    law = X[:, 0] ** 2 * X[:, 1] / X[:, 2]
    assert fit(X[:15], law[:15]).predict(X) == pytest.approx(law, rel=1e-3)
    y = law * rng.lognormal(-0.18, 0.6, 2100)
    model = fit(X[:190], y[:190], effort="quick")
    assert np.mean(model.predict(X) / law) == pytest.approx(1, abs=0.1)  # The median's is 0.84.
    assert model.predict_interval(X, 0.999)[0].min() >= 0
    assert 0.85 < coverage(model, X, y) < 0.96


def test_a_very_smooth_function_is_fitted_to_many_digits(rng):
    X = rng.random((600, 2))
    y = (30 + 5 * X[:, 0] * np.sin(5 * X[:, 0])) * (4 + np.exp(-5 * X[:, 1]))
    assert rmse(fit(X[:100], y[:100]), X[100:], y[100:]) < 1e-3 * y.std()


def test_a_line_extrapolates_through_zero(rng):
    x = rng.uniform(1, 10, (30, 1))
    assert fit(x, 3 * x[:, 0]).predict([[-5], [30]]) == pytest.approx([-15, 90], rel=1e-3)


@pytest.mark.parametrize("shape", [(4, 1), (30, 10), (50, 20)])
def test_pure_noise_is_not_fitted(shape):
    scores = []
    for rng in map(np.random.default_rng, range(7)):
        X, y = rng.normal(size=shape), rng.normal(size=shape[0])
        scores.append(fit(X, y).score(X, y))
    assert np.median(scores) < 0.3


def test_classes_of_rounded_measurements_are_not_fitted_by_their_ties():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import cross_val_score

    model = MLPClassifier(effort="quick", random_state=0)
    assert cross_val_score(model, *load_iris(return_X_y=True)).min() >= 0.9


def test_a_small_network_takes_over_at_a_slanted_kink(rng):
    X = rng.random((600, 3))
    y = np.abs(X @ [1, -2, 1])
    model = fit(X[:80], y[:80])
    assert model.candidates_[0]["solver"] == "lm"
    assert rmse(model, X[80:], y[80:]) < 0.5 * rmse(fit(X[:80], y[:80], effort="quick"), X, y)


def test_the_doubt_is_apart_from_the_noise_and_grows_in_a_hole(rng):
    x = np.append(rng.uniform(0, 1, 40), rng.uniform(2, 3, 40))[:, None]
    model = fit(x, np.sin(5 * x[:, 0]) + rng.normal(0, 0.1, 80))
    places = [[0.5], [1.5], [4.0]]
    near, hole, beyond = model.function_std(places)
    assert near < 0.06 and 2 * near < hole < beyond
    assert model.predict(places, return_std=True)[1][0] == pytest.approx(0.11, abs=0.03)
    assert model.outside_range(places).tolist() == [False, True, True]
    assert not model.outside_range(x).any()
    inside = rng.uniform(1, 2, (500, 1))
    assert coverage(model, inside, np.sin(5 * inside[:, 0]) + rng.normal(0, 0.1, 500)) > 0.75


def test_a_larger_table_gets_doubt_only_for_a_wide_hole(rng):
    x = rng.uniform(0, 3, (450, 1))
    y, kept = np.sin(5 * x[:, 0]) + rng.normal(0, 0.1, 450), np.abs(x[:, 0] - 1.5) > 0.5
    assert fit(x, y, effort="quick").model_.spread.doubt is None
    assert coverage(fit(x[kept], y[kept], effort="quick"), x[~kept], y[~kept]) > 0.75


def test_a_hole_that_no_single_column_shows_is_flagged(rng):
    t = rng.random(200)
    X = np.column_stack([t, t + rng.normal(0, 0.05, 200)])
    model = fit(X[:100], wavy(X[:100]))
    assert model.outside_range([[0.2, 0.8], [0.8, 0.2]]).all()
    assert model.outside_range(X[100:]).mean() < 0.1


def test_the_evidence_rule_trains_on_all_rows_and_has_error_bars(rng):
    X = rng.uniform(-1, 1, (1060, 2))
    y = wavy(X) + rng.normal(0, 0.1, 1060)
    model = fit(X[:60], y[:60], hidden_layer_sizes=5, solver="lm", alpha="evidence")
    assert model.held_out_["rows"] == 60
    assert model.held_out_["rmse"] == pytest.approx(rmse(model, X[60:], y[60:]), rel=0.3)
    assert 0.85 < coverage(model, X[60:], y[60:]) < 0.98
    assert model.function_std([[3, 3]]) > 5 * model.function_std([[0, 0]])


@pytest.mark.parametrize("kind", ["copies", "near copies", "groups"])
def test_rows_that_belong_together_are_left_out_together(rng, kind):
    groups = np.repeat(np.arange(25), 2)
    blur = {"copies": 0, "near copies": 1e-4, "groups": 0.2}[kind]
    X = rng.normal(size=(25, 4))[groups] + rng.normal(0, blur, (50, 4))
    y = rng.normal(size=25)[groups] + rng.normal(0, blur / 10, 50)
    assert fit(X, y, {"groups": groups if kind == "groups" else None}).held_out_["r2"] < 0.3


def test_the_latest_rows_are_scored_and_then_learned():
    x = np.linspace(0, 1, 50)[:, None]
    y = np.maximum(x[:, 0], 5 * x[:, 0] - 3.3)
    model = fit(x, y, {"time": np.arange(50)}, effort="quick")
    assert model.held_out_["rows"] == 10
    assert model.held_out_["rmse"] > 0.2 > 10 * rmse(model, x[40:], y[40:])


def test_the_users_own_validation_rows_are_scored(rng):
    X = rng.uniform(-1, 1, (50, 2))
    model = fit(X[:30], wavy(X[:30]), {"X_val": X[30:], "y_val": wavy(X[30:]) + 1})
    assert model.held_out_["rmse"] == pytest.approx(1, abs=0.01)


def test_rows_of_little_weight_have_little_say(rng):
    X = rng.uniform(-1, 1, (50, 2))
    is_rough = np.arange(50) % 2
    y = wavy(X) + is_rough * rng.normal(0, 0.5, 50)
    assert rmse(fit(X, y, {"sample_weight": 1e-6**is_rough}), X, wavy(X)) < 0.02


def test_a_slip_among_few_rows_is_named_and_left_out(rng):
    X = rng.uniform(-1, 1, (30, 2))
    y = 5 + wavy(X)
    assert fit(X, y).wild_rows_ == []
    model = fit(X, y * np.where(np.arange(30) == 7, 1.5, 1))
    assert model.wild_rows_ == [7] and rmse(model, X, y) < 0.01


@pytest.mark.parametrize("settings", [{"loss": "absolute_error"}, {"hidden_layer_sizes": 4}])
def test_settings_that_waves_cannot_honour_go_to_the_race(rng, settings):
    X = rng.uniform(-1, 1, (30, 2))
    model = fit(X, wavy(X), effort="quick", **settings)
    assert "waves" not in {design["solver"] for design in model.candidates_}


@pytest.mark.parametrize("error", [KeyboardInterrupt, StopIteration])
def test_a_fit_that_is_cut_short_keeps_a_model(rng, error):
    def stop(step):
        raise error

    X, model = rng.uniform(-1, 1, (40, 2)), MLPRegressor(random_state=0)
    with pytest.raises(error) if error is KeyboardInterrupt else contextlib.nullcontext():
        model.fit(X, wavy(X), callback=stop)
    assert model.stop_reason_ == "Interrupted." and model.score(X, wavy(X)) > 0.9


def test_many_rows_get_waves_only_if_a_trial_goes_well(rng):
    X, options = rng.uniform(-1, 1, (600, 4)), Options()
    for noise, is_taken in (0.01, True), (1, False):
        examples = read_examples(X, wavy(X) + rng.normal(0, noise, 600), options, 0)
        assert (FewRows.for_table(examples, options, Trainer(1)) is not None) == is_taken


def test_training_goes_on_from_waves(rng):
    X = rng.uniform(-1, 1, (300, 2))
    y = wavy(X)
    model = fit(X[:12], y[:12], warm_start=True)
    assert rmse(model, X, y) > 100 * rmse(model.fit(X[:60], y[:60]), X, y)
    assert model.partial_fit(X[60:80], y[60:80]).score(X, y) > 0.99


def test_text_gaps_and_several_targets_save_and_export_with_their_error_bars(rng, tmp_path):
    X = pd.DataFrame({"a": rng.uniform(1, 5, 250), "b": rng.uniform(-1, 1, 250)})
    X["kind"] = rng.choice(["u", "v", "w"], 250)
    shift = X.kind.map({"u": 0, "v": 1, "w": 3}).astype(float)
    y = np.column_stack([X.a**2 * (1 + shift), np.sin(2 * X.b) + shift, np.full(250, 7.0)])
    X.loc[::10, "a"], y[::10, 0] = np.nan, 4 * (1 + shift[::10])
    model = fit(X[:50], y[:50])
    assert model.score(X[50:], y[50:]) > 0.99
    new = pd.concat([X[50:60], pd.DataFrame({"a": [9.0], "b": [np.nan], "kind": ["new"]})])
    model.save(tmp_path / "model.talweg")
    loaded, bounds = talweg.load(tmp_path / "model.talweg"), model.predict_interval(new)
    assert np.array_equal(loaded.predict_interval(new), bounds)
    assert np.array_equal(loaded.outside_range(X), model.outside_range(X))
    model.export(tmp_path / "model.py")
    module = runpy.run_path(tmp_path / "model.py")
    assert module["predict"](new) == pytest.approx(model.predict(new), 1e-6)
    assert module["predict_std"](new) == pytest.approx(model.predict(new, True)[1], 1e-4)
    assert np.allclose(module["predict_interval"](new), bounds, 1e-5)

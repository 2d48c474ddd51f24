import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

from talweg import MLPClassifier, MLPRegressor
from talweg.auto.blending import blend_fairly, choose_shares
from talweg.auto.result import Interrupted
from talweg.learners.evidence import Evidence
from talweg.learners.options import Options
from talweg.learners.trainee import Trainee
from talweg.losses.judge import Judge
from talweg.losses.squared_error import SquaredError
from talweg.network.rows import Shard
from talweg.training import fitting
from talweg.training.reading import read_examples


def fit(X, y, rows=None, **settings):
    return MLPRegressor(random_state=0, **settings).fit(X, y, **rows or {})


@pytest.fixture
def trainees(monkeypatch):
    """Every network that the race trains."""
    seen, train = [], Trainee.train

    def record(self, watch):
        seen.extend([self] if self.job.judge else [])
        return train(self, watch)

    monkeypatch.setattr(Trainee, "train", record)
    return seen


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def sine(unit):
    return unit[:, :1], np.sin(8 * np.pi * unit[:, 0])


def polynomial(unit):
    a, b, c = (4 * unit[:, :3] - 2).T
    return unit[:, :3], a**3 - 2 * a * b + b * c * c


def borehole(unit):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    X = low + unit * (high - low)
    rw, r, tu, hu, tl, hl, length, kw = X.T
    log = np.log(r / rw)
    return X, 2 * np.pi * tu * (hu - hl) / (log * (1 + tu / tl) + 2 * length * tu / (rw**2 * kw))


def smooth(rng, n, noise=0.1):
    X = rng.uniform(-2, 2, (n, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + rng.normal(0, noise, n)


@pytest.mark.parametrize("function", [sine, polynomial, borehole])
def test_noise_free_functions_just_fit(function, rng):
    assert fit(*function(rng.random((300, 8)))).score(*function(rng.random((1000, 8)))) > 0.9999


def test_a_surrogate_stays_smooth_a_little_beyond_its_range(rng):
    X, beyond = rng.uniform(-1, 1, (200, 1)), np.array([[-1.1], [0.3], [1.1]])
    model = fit(X, X[:, 0] ** 3)
    assert model.predict(beyond) == pytest.approx(beyond[:, 0] ** 3, abs=0.01)
    assert model.input_gradient(beyond) == pytest.approx(3 * beyond**2, rel=0.05)


def test_pure_noise_gives_about_the_mean(rng):
    model = fit(rng.normal(size=(300, 10)), rng.normal(5, 1, 300))
    assert rmse(model, rng.normal(size=(1000, 10)), 5) < 0.25
    assert model.held_out_["r2"] < 0.05


def test_a_wide_linear_table_is_fitted_as_well_as_by_ridge(rng):
    X = rng.normal(size=(1200, 40))
    y = X[:, :10].sum(axis=1) + rng.normal(size=1200)
    ridge = RidgeCV().fit(X[:200], y[:200])
    assert rmse(fit(X[:200], y[:200]), X[200:], y[200:]) < 1.02 * rmse(ridge, X[200:], y[200:])


@pytest.mark.parametrize("seed", range(2))
def test_useless_columns_are_dropped(seed):
    rng = np.random.default_rng(seed)
    X, y = smooth(rng, 1500)
    X = np.hstack([X, rng.normal(size=(1500, 60))])
    assert fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


def test_units_and_offsets_do_not_matter(rng):
    (X, y), (X_new, y_new), scale = smooth(rng, 300), smooth(rng, 500), np.array([1e-9, 1, 1e9])
    plain = rmse(fit(X, y, effort="quick"), X_new, y_new)
    moved = fit((X + 1e4) * scale, y * 1e6 - 1e9, effort="quick")
    assert rmse(moved, (X_new + 1e4) * scale, y_new * 1e6 - 1e9) == pytest.approx(plain * 1e6, 0.05)


def test_one_wild_input_does_not_flatten_its_column(rng):
    X, y = smooth(rng, 400)
    X[0, 0] = 1e9
    assert rmse(fit(X, y), *smooth(rng, 500)) < 0.2


def test_steps_in_a_mostly_zero_column_are_found(rng):
    X = rng.uniform(0, 6, (3000, 1)) * (rng.random((3000, 1)) < 0.1)
    y = np.floor(X[:, 0]) % 2
    assert fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) > 0.9


def test_a_target_that_spans_magnitudes_is_right_at_its_small_end(rng):
    X = rng.uniform(-1, 1, (900, 2))
    truth = np.exp(5 * X[:, 0] + np.sin(3 * X[:, 1]))
    model = fit(X[:400], truth[:400] * rng.lognormal(0, 0.1, 400))
    assert model.candidates_[0]["log_target"]
    assert np.quantile(np.abs(model.predict(X[400:]) / truth[400:] - 1), 0.95) < 0.15


def test_additive_noise_keeps_the_plain_scale(rng):
    X = rng.lognormal(0, 1.5, (1000, 4))
    y = X.sum(axis=1) + rng.uniform(0, 0.2, 1000)
    assert SquaredError().may_take_logs(read_examples(X, y, Options(), 0)).all()
    assert not fit(X, y, effort="quick").candidates_[0]["log_target"]


def test_targets_near_zero_do_not_drag_the_prediction_from_the_mean(rng):
    """The mean of these targets' logarithms stands for a fifth of their mean."""
    X = rng.uniform(0, 1, (1000, 1))
    y = np.where(rng.random(1000) < 0.2, 0.01, 100 + 50 * X[:, 0])
    assert fit(X, y).predict(X) == pytest.approx(RidgeCV().fit(X, y).predict(X), rel=0.05)


def test_error_bars_follow_the_noise_and_the_held_out_error_is_honest(rng):
    X = rng.uniform(-1, 1, (6500, 2))
    noise = 0.05 + 0.25 * (X[:, 1] + 1)
    y = np.sin(3 * X[:, 0]) + rng.normal(0, noise)
    model, (X, y, noise) = fit(X[:1500], y[:1500]), (a[1500:] for a in (X, y, noise))
    low, high = model.predict_interval(X, 0.9)
    for part in noise < 0.3, noise >= 0.3:
        assert 0.86 < np.mean(((low < y) & (y < high))[part]) < 0.95
    assert np.median(np.abs(model.predict(X, return_std=True)[1] / noise - 1)) < 0.15
    assert model.held_out_["rmse"] == pytest.approx(rmse(model, X, y), rel=0.06)


def test_error_bars_widen_far_from_the_data(rng):
    std = fit(*smooth(rng, 300)).predict([[0.0, 0, 0], [8, 8, -8]], return_std=True)[1]
    assert std[1] > 2 * std[0]


def test_groups_keep_the_held_out_error_from_leaking(rng):
    groups = np.repeat(np.arange(40), 10)
    X = rng.normal(size=(40, 5))[groups] + rng.normal(0, 0.1, (400, 5))  # These are no copies.
    y = rng.normal(size=40)[groups]
    assert fit(X, y, effort="quick").held_out_["r2"] > 0.9
    assert fit(X, y, {"groups": groups}).held_out_["r2"] < 0.3


@pytest.mark.parametrize("effort", ["quick", "standard"])
def test_in_time_order_the_model_still_learns_from_the_latest_rows(effort, rng, trainees):
    X, y = smooth(rng, 250)
    result = fitting.fit(X, y, Options(effort=effort, random_state=0), time=np.arange(250))
    assert np.array_equal(result.held_out.rows.table, X[200:])
    assert max(trainee.job.split.n_training_rows for trainee in trainees) == 250


def test_huber_loss_ignores_wild_targets(rng):
    X, y = smooth(rng, 400)
    y[:20] += 100
    assert rmse(fit(X, y, loss="huber"), *smooth(rng, 500)) < 0.2


def test_class_weight_moves_the_boundary(rng):
    X = rng.normal(size=(1000, 1))
    y = X[:, 0] + rng.normal(size=1000) > 2
    plain, balanced = (
        MLPClassifier(effort="quick", class_weight=weight, random_state=0).fit(X, y).predict(X)
        for weight in (None, "balanced")
    )
    assert balanced[y].mean() > 0.7 > plain[y].mean()


def test_text_dates_and_gaps_carry_signal(rng):
    day = rng.integers(700, size=900)
    frame = pd.DataFrame(
        {
            "site": rng.choice([f"s{k}" for k in range(30)], 900),
            "when": np.datetime64("2020-01-01") + day,
            "load": np.where(rng.random(900) < 0.2, np.nan, rng.normal(size=900)),
        }
    )
    y = frame.site.str[1:].astype(int) % 2 + np.sin(2 * np.pi * day / 7) + frame.load.fillna(3)
    assert fit(frame[:700], y[:700]).score(frame[700:], y[700:]) > 0.99


def test_settings_are_honoured(noisy, trainees):
    def trained(**settings):
        trainees.clear()
        fit(*noisy, effort="quick", **settings)
        assert trainees
        return trainees

    for t in trained(hidden_layer_sizes=(7, 3), activation="relu", alpha=0.5, dtype="float64"):
        net = t.design.architecture
        assert (net.hidden, net.activation, t.design.alpha) == ((7, 3), "relu", 0.5)
        assert t.result().members[0].weights.dtype == np.float64
    for t in trained(batch_size=17, learning_rate_init=0.004, momentum=0.5, shuffle=False):
        m = t.design.method
        assert (m.batch_size, m.learning_rate, m.beta_1, m.shuffle) == (17, 0.004, 0.5, False)
    assert all(t.run.n_iter <= 3 for t in trained(max_iter=3))
    assert all(t.evidence for t in trained(alpha="evidence"))
    assert trained(validation_fraction=0.4)[0].job.split.n_training_rows == 180
    assert all(
        t.result().useful_part == t.run.n_iter / t.run.max_iter
        for t in trained(early_stopping=False)
    )


def test_given_validation_rows_are_the_ones_scored(noisy):
    X, y = noisy
    model = fit(X[:200], y[:200], {"X_val": X[200:], "y_val": y[200:]}, effort="quick")
    assert model.held_out_["rows"] == 100


def test_the_model_does_not_depend_on_threads(rng):
    X, y = smooth(rng, 80)
    assert np.array_equal(fit(X, y, n_jobs=1).predict(X), fit(X, y, n_jobs=2).predict(X))


@pytest.mark.parametrize("at", [0.005, 0.3, 0.7])
def test_ctrl_c_keeps_a_model_at_any_stage(at, noisy):
    def interrupt(step):
        if step.done > at:
            raise KeyboardInterrupt

    with pytest.raises(Interrupted) as caught:
        fitting.fit(*noisy, Options(random_state=0), watch=interrupt)
    assert rmse(caught.value.fit.model, noisy[0], noisy[1][:, None]) < 0.9 * noisy[1].std()


def test_evidence_ends_although_its_decays_never_settle(noisy, monkeypatch):
    calls = []
    monkeypatch.setattr(Evidence, "update", lambda self, x: calls.append(self) or 1.0)
    fit(*noisy, hidden_layer_sizes=(), solver="lm", alpha="evidence", max_iter=50)
    assert calls and all(1 < calls.count(evidence) <= 21 for evidence in calls)


def against_zero(predicted):
    zeros = np.zeros(predicted.shape[1:])
    rows = Shard(zeros, zeros, np.empty(0), np.arange(len(zeros)))
    return Judge(SquaredError(), np.ones(1), 1.0), rows, predicted


def test_shares_go_to_errors_that_cancel():
    errors = np.tile([[1.0, 0], [-3, 0], [5, 5]], 20)[:, :, None]
    assert choose_shares(*against_zero(errors)) == pytest.approx([0.75, 0.25, 0])


def test_predictors_that_the_rows_cannot_tell_apart_all_keep_a_share(rng):
    errors = rng.normal(size=(200, 1)) + rng.normal(0, 0.05, (4, 200, 1))
    assert choose_shares(*against_zero(errors)).min() > 0.02


def test_choosing_among_noise_does_not_flatter_the_blend(rng):
    errors = rng.normal(size=(200, 50, 1))
    chosen = np.tensordot(choose_shares(*against_zero(errors)), errors, 1)
    assert np.mean(blend_fairly(*against_zero(errors)) ** 2) > 1 / 25 > np.mean(chosen**2)

import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import average_precision_score, confusion_matrix, log_loss, roc_curve
from sklearn.preprocessing import StandardScaler

from talweg.data.examples import gather
from talweg.report import findings as judging
from talweg.report.baseline import linear_baseline, linear_errors_of
from talweg.report.basis import basis_of_fit
from talweg.report.classes import describe_classes
from talweg.report.target_curves import find_axis
from talweg.report.verdict import against_linear
from talweg.training.fitting import Options, fit


def train(X, y, **options):
    return fit(X, y, Options(**{"solver": "lm", "max_iter": 30, "random_state": 0} | options))


def judge(result):
    return judging.judge(result.model, basis_of_fit(result, linear_errors_of(result)))


def noisy_rows(rows=300, columns=8):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return X, X[:, 0] + X[:, 1] ** 2 + rng.normal(size=rows)


def test_the_baseline_is_least_squares_on_the_training_rows():
    result = train(*noisy_rows())
    rows, held = gather(result.splits[0].train, 1000), result.splits[0].scored
    expected = LinearRegression().fit(rows.table, rows.targets).predict(held.table) - held.targets
    linear = judge(result)["linear"]
    assert linear["rows"] == len(held.table)
    assert linear["rmse"] == pytest.approx(np.mean(expected**2) ** 0.5, rel=1e-3)


def test_the_baseline_for_classes_is_logistic_regression():
    X, y = noisy_rows()
    result = train(X, np.digitize(y, [0, 2]), task="classification")
    rows, held = gather(result.splits[0].train, 1000), result.splits[0].scored
    scaler = StandardScaler().fit(rows.table)
    peer = LogisticRegression().fit(scaler.transform(rows.table), rows.targets[:, 0])
    expected = log_loss(held.targets[:, 0], peer.predict_proba(scaler.transform(held.table)))
    findings = judge(result)
    assert findings["linear"]["log_loss"] == pytest.approx(expected, rel=0.01)
    counts = confusion_matrix(held.targets[:, 0], result.held_out.predicted.argmax(axis=1))
    assert findings["details"][0]["confusion"]["counts"] == counts.tolist()


def test_each_fold_of_a_committee_has_its_own_baseline():
    (X, y), expected = noisy_rows(), []
    result = train(X, y, solver="auto", max_iter=1)
    for split in result.splits:
        rows, held = split.train.part.index, split.held.part.index
        expected += LinearRegression().fit(X[rows], y[rows]).predict(X[held]).tolist()
    assert len(result.splits) > 1
    np.testing.assert_allclose(
        linear_baseline(result.model, result.splits)[:, 0], expected, atol=0.01
    )


def test_importance_and_responses_match_the_formula():
    rng = np.random.default_rng(0)
    a, b, idle = rng.uniform(-1, 1, (3, 2000))
    kind = rng.choice(["low", "high"], 2000)
    X = pl.DataFrame({"idle": idle, "a": a, "b": b, "kind": kind, "constant": np.ones(2000)})
    (detail,) = judge(train(X, 3 * a + 3 * b**2 + (kind == "high")))["details"]
    variances = {"a": 3, "b": 0.8, "kind": 0.25, "idle": 0}
    assert [entry["column"] for entry in detail["importance"]] == list(variances)
    shares = [entry["share"] for entry in detail["importance"]]
    np.testing.assert_allclose(shares, np.array([*variances.values()]) / 4.05, rtol=0.1, atol=1e-3)
    _, bowl, step, _ = detail["responses"]
    assert np.ptp(bowl["y"][0] - 3 * np.square(bowl["x"])) < 0.05
    means = dict(zip(step["x"], step["y"][0], strict=True))
    assert means["high"] - means["low"] == pytest.approx(1, abs=0.02)


def test_a_response_shows_what_a_gap_means():
    x = np.random.default_rng(0).random(200)
    findings = judge(train(np.where(x < 0.2, np.nan, x)[:, None], np.where(x < 0.2, 7, x)))
    assert findings["details"][0]["responses"][0]["at_gap"] == pytest.approx([7], abs=0.05)


def test_the_response_to_dates_is_not_confused_by_the_weekday():
    days = np.arange(700)
    X = pl.DataFrame({"day": np.datetime64("2022-01-03") + days})
    (curve,) = judge(train(X, days / 100 + 2 * (days % 7 > 4)))["details"][0]["responses"]
    assert curve["x"][0].startswith("2022-01")
    assert np.diff(curve["y"][0]).min() > 0


def test_true_probabilities_are_shown_as_calibrated():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20_000, 1))
    y = rng.random(len(x)) < 1 / (1 + np.exp(-2 * x[:, 0]))
    result = train(x, y, task="classification", hidden_layer_sizes=())
    bins = judge(result)["details"][0]["calibration"]
    assert sum(b["rows"] for b in bins) == result.model.summary["held_out"]["rows"]
    assert len(bins) == 10
    assert np.ptp([b["rows"] for b in bins]) <= 1
    for b in bins:
        assert abs(b["stated"] - b["observed"]) < 1.5 / b["rows"] ** 0.5


def test_a_large_fit_gives_bounded_findings_that_keep_the_worst_row_and_target():
    X, _ = noisy_rows(30_000, 12)
    y = X + 0.01
    y[:, 11] = np.random.default_rng(1).standard_t(2, len(X))
    result = train(X, y, solver="lbfgs", hidden_layer_sizes=())
    findings = judge(result)
    assert len(json.dumps(findings, allow_nan=False)) < 500_000
    worst, (rows, predicted) = findings["details"][-1], result.held_out
    assert worst["name"] == result.model.schema.targets[11]
    assert sum(worst["residuals"]["counts"]) == len(predicted)
    outlier = np.abs(rows.targets - predicted)[:, 11].argmax()
    assert rows.targets[outlier, 11] in worst["points"]["actual"]


def test_the_curves_of_the_rarer_class_match_scikit_learn(rng):
    chance, weights = rng.beta(1, 12, 3000).round(2), rng.random(3000)
    rare = rng.random(3000) < chance
    both = np.column_stack([chance, 1 - chance])
    shown, detail = describe_classes(["rare", "usual"], (~rare).astype(int), both, weights)
    (ranking,), alarms, recall, thresholds = (
        detail["rankings"],
        *roc_curve(rare, chance, sample_weight=weights, drop_intermediate=False),
    )
    assert (shown, ranking["class"]) == ([0], "rare")
    expected = average_precision_score(rare, chance, sample_weight=weights)
    assert ranking["average_precision"] == pytest.approx(expected)
    for point in zip(ranking["false_alarms"], ranking["recall"], strict=True):
        assert np.hypot(alarms - point[0], recall - point[1]).min() < 1e-9
    for point in ranking["operating_points"]:
        flagged = chance >= point["threshold"]
        assert point["recall"] == pytest.approx(recall[thresholds == point["threshold"]][0])
        assert point["precision"] == pytest.approx(
            np.average(rare[flagged], None, weights[flagged])
        )


def test_a_curve_is_told_from_targets_that_only_have_numbered_names(rng):
    places = np.array([0.5, 1, 1.5, 10, 2, 2.5, 3, 4, 6, 8])
    names = [f"t={place:g} s" for place in places]
    decays = np.exp(-rng.uniform(0.1, 1, (100, 1)) * places)
    decays[rng.random(decays.shape) < 0.1] = np.nan
    axis = find_axis(names, decays)
    assert axis.places.tolist() == places[axis.order].tolist() == sorted(places)
    assert find_axis(list("abcdefghij"), decays[:, axis.order]).name is None
    assert find_axis([f"x={k - 5}" for k in range(10)], decays[:, axis.order]).places[0] == -5
    independent = rng.normal(size=(100, 10))
    for unrelated in independent, independent * 2**places, independent + 5 * independent[:, :1]:
        assert find_axis(names, unrelated) is None


@pytest.mark.parametrize(
    ("rmse", "linear_r2", "words"),
    [
        (0.5, 0.9, "50.0% below"),
        (0.99, 0.9, "serve as well"),
        (1.2, 0.9, "serve better"),
        (0.1, 1 - 1e-9, "serve as well"),
    ],
)
def test_only_a_clear_lead_over_an_inexact_linear_fit_is_praised(rmse, linear_r2, words):
    verdict = against_linear({"rmse": rmse}, {"rmse": 1.0, "r2": linear_r2}, "rmse")
    assert words in verdict.sentence
    assert verdict.is_ahead == ("%" in words)

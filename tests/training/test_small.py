"""max_weights, and the pruning behind it."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import talweg
from talweg import MLPClassifier, MLPRegressor
from talweg.export.committee import count_weights
from talweg.learners.pruning import as_given, prune
from talweg.losses.link import Link
from talweg.model.member import Member
from talweg.network.architecture import Architecture

QUICK = {"effort": "quick", "random_state": 0}


def outputs(net, weights, table):
    return Member(net, weights, Link.unscaled("numbers", net.n_outputs)).predict(table)


def test_pruning_a_linear_model_is_refitting_it_without_the_worst_input(rng):
    X = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4)) + 3
    net, weights = Architecture(as_given(4), (), 1, "identity"), rng.normal(size=5)
    y, ones = outputs(net, weights, X)[:, 0], np.ones((200, 1))
    refits = [np.linalg.lstsq(np.hstack([np.delete(X, j, 1), ones]), y) for j in range(4)]
    worst = int(np.argmin([refit[1][0] for refit in refits]))
    _, pruned, kept = prune(net, weights, X, 4)
    assert kept.tolist() == [j for j in range(4) if j != worst]
    assert_allclose(pruned, refits[worst][0], atol=2e-3)


def test_pruning_merges_twin_units_and_inputs_at_no_cost(rng):
    X = rng.normal(size=(300, 3))
    X[:, 2] = 2 * X[:, 0] + 1
    net = Architecture(as_given(3), (4, 3), 2, "tanh")
    weights = rng.normal(size=net.n_weights)
    first, second, _ = net.layers(weights)
    first[:, 3], second[:, 2] = -first[:, 1], second[:, 0]
    small, pruned, kept = prune(net, weights, X, 23)
    assert small.sizes == (2, 3, 2, 2)
    assert_allclose(outputs(small, pruned, X[:, kept]), outputs(net, weights, X), atol=2e-3)


@pytest.fixture(scope="module")
def beam():
    table = pd.read_csv(Path(__file__).parents[2] / "examples/beam.csv")
    X, y = table.drop(columns="deflection"), table["deflection"]
    small, full = (MLPRegressor(max_weights=n, **QUICK).fit(X[:450], y[:450]) for n in (200, None))
    return small, full, X[450:], y[450:]


def test_a_small_model_keeps_the_log_scale_and_has_its_own_error_bars(beam, tmp_path):
    model, full, X, y = beam
    assert len(model.model_.members) == 1 and 150 < count_weights(model.model_) <= 200
    ours, theirs = (np.median(np.abs(each.predict(X) / y - 1)) for each in (model, full))
    assert model.candidates_[0]["log_target"] and ours < min(1.15 * theirs, 0.015)
    model.save(tmp_path / "model")
    low, high = talweg.load(tmp_path / "model").predict_interval(X)
    assert 0.82 < np.mean((low < y) & (y < high)) < 0.99
    assert count_weights(talweg.load(tmp_path / "model").partial_fit(X, y).model_) <= 200


@pytest.mark.skipif(not shutil.which("arm-none-eabi-gcc"), reason="needs arm-none-eabi-gcc")
def test_the_small_beam_model_links_into_32_kilobytes(beam, tmp_path):
    beam[0].export(tmp_path / "model.c")
    flags = "-mcpu=cortex-m0 -Os -specs=nano.specs -nostartfiles -e talweg_predict model.c -lm"
    subprocess.run(["arm-none-eabi-gcc", *flags.split()], cwd=tmp_path, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", "a.out"], cwd=tmp_path, text=True)
    assert 2000 < sum(map(int, sizes.splitlines()[1].split()[:2])) < 32_000


def test_the_held_out_error_is_that_of_the_small_network(rng):
    X = rng.uniform(-2, 2, (4000, 3))
    y = np.sin(3 * X).sum(axis=1) + rng.normal(0, 0.05, 4000)
    model = MLPRegressor(max_weights=4, **QUICK).fit(X[:1500], y[:1500])
    error = np.std(model.predict(X[1500:]) - y[1500:])
    assert count_weights(model.model_) <= 4 and error > 0.5
    assert model.held_out_["rmse"] == pytest.approx(error, rel=0.1)


def test_the_one_input_that_matters_is_found_among_too_many(rng, monkeypatch):
    monkeypatch.setattr("talweg.training.small.lessons.MOST_FEATURES", 12)
    X = rng.normal(size=(1500, 8))
    y = X[:, 7] ** 2
    assert MLPRegressor(max_weights=40, **QUICK).fit(X, y).score(X, y) > 0.97


@pytest.mark.parametrize("kind", ["two", "three", "labels"])
def test_a_small_classifier_learns_the_probabilities(rng, kind):
    X = rng.normal(size=(1500, 2))
    odds = np.column_stack([0 * X[:, 0], 2 * X[:, 0], X[:, 1] ** 2 - 1])[:, : 2 + (kind != "two")]
    chances, noise = np.exp(odds) / np.exp(odds).sum(1, keepdims=True), rng.gumbel(size=odds.shape)
    y = (odds + noise).argmax(axis=1)
    if kind == "labels":
        chances, y = 1 / (1 + np.exp(-odds)), odds + rng.logistic(size=odds.shape) > 0
    model = MLPClassifier(max_weights=80, **QUICK).fit(X, y)
    assert count_weights(model.model_) <= 80
    assert np.abs(model.predict_proba(X) - chances).mean() < 0.04


@pytest.mark.parametrize("last_step", [3, 60])
def test_a_fit_that_is_stopped_early_is_small_too(noisy, last_step):
    steps = iter(range(last_step))
    model = MLPRegressor(max_weights=50, **QUICK).fit(*noisy, callback=lambda _: next(steps))
    assert count_weights(model.model_) <= 50 and model.stop_reason_ == "Interrupted."


def test_the_limit_is_never_passed_in_silence(noisy):
    with pytest.raises(ValueError, match="max_weights must be at least 2"):
        MLPRegressor(max_weights=1).fit(*noisy)
    with pytest.raises(ValueError, match="takes 501 weights, and max_weights is 100"):
        MLPRegressor(max_weights=100).partial_fit(*noisy)
    plain, limited = (
        MLPRegressor((5,), solver="lm", max_weights=most, random_state=0).fit(*noisy)
        for most in (None, 26)
    )
    assert (plain.predict(noisy[0]) == limited.predict(noisy[0])).all()

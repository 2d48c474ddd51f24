from html.parser import HTMLParser

import matplotlib
import numpy as np
import polars as pl
import pytest
import sklearn
from sklearn.metrics import mean_pinball_loss, roc_auc_score

import talweg
from talweg.report.basis import basis_of_rows

pytestmark = pytest.mark.filterwarnings("error")


def fitted(X, y, task="regression", **options):
    kind = talweg.MLPRegressor if task == "regression" else talweg.MLPClassifier
    return kind(random_state=0, **options).fit(X, y)


class Page(HTMLParser):
    def __init__(self, folder, X, y, model=None, **options):
        super().__init__()
        self.model = model or fitted(X, y, **options)
        self.findings = self.model.report(folder / "report.html", X, y)
        self.tags, self.links, self.text, self.plot_text = [], [], "", []
        self.feed((folder / "report.html").read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["text"]:
            self.plot_text.append(data)


def test_names_and_labels_stay_text(tmp_path):
    rng = np.random.default_rng(0)
    levels = ["<u>&amp;", "$\\frac$", "_low", "鋼材"]
    x, level = rng.normal(size=200), rng.choice(levels, 200)
    name = '"><script>alert(1)</script>'
    days = np.datetime64("2024-01-01") + np.arange(200)
    X = pl.DataFrame({name: np.where(x > 1, np.nan, x), "$^$": level, "日付": days})
    y = pl.Series(
        "{{ 温度 }}",
        np.array(["_cold", "$a_$", "<u>"])[np.digitize(x + rng.normal(size=200), [-0.5, 0.5])],
    )
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings have no say
        page = Page(tmp_path, X, y, task="classification", solver="lbfgs", max_iter=20, restarts=2)
    assert not {"script", "u", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(text in page.text for text in [*X.columns, y.name, *y.unique()])
    assert "<script" not in page.model._repr_html_() and "<u>" not in page.model._repr_html_()
    assert set(levels) <= set(page.plot_text)
    assert "Spread over restarts" in page.text


def test_the_default_fit_is_set_beside_a_linear_one(tmp_path):
    x = np.random.default_rng(0).uniform(-1, 1, (200, 1))
    page = Page(tmp_path, x, np.exp(5 * x[:, 0]), effort="quick")
    lead = 1 - page.findings["held_out"]["rmse"] / page.findings["linear"]["rmse"]
    assert lead > 0.9
    assert f"The RMSE is {lead:.1%} below" in page.text or f"{lead:.2%} below" in page.text


def test_a_fit_to_noise_is_not_praised(tmp_path):
    rng = np.random.default_rng(0)
    page = Page(tmp_path, rng.normal(size=(2000, 1)), rng.normal(size=2000), solver="lm")
    assert "not clearly below" in page.text
    assert "little better than the mean" in page.text


def test_three_rows_with_a_constant_target_and_an_input_of_gaps(tmp_path):
    X, y = [[1.0], [np.nan], [1.0]], [[5.0, 1.0], [5.0, 2.0], [5.0, 1.0]]
    page = Page(tmp_path, X, y, solver="lm")
    assert page.findings["linear"] is None
    assert "No rows were held out" in page.text


def test_rare_classes_are_pooled(tmp_path):
    labels = np.arange(1000) % 50
    X = labels[:, None] + np.random.default_rng(0).normal(size=(1000, 1))
    page = Page(tmp_path, X, labels, task="classification", solver="lbfgs", max_iter=5)
    confusion = page.findings["details"][0]["confusion"]
    assert np.shape(confusion["counts"]) == (31, 31)
    assert np.sum(confusion["counts"]) == page.findings["held_out"]["rows"]
    assert "(all others)" in page.text


def test_a_classifier_of_noise_is_not_praised(tmp_path):
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(3000, 2)), rng.integers(0, 3, 3000)
    page = Page(tmp_path, X, labels, task="classification", solver="lbfgs", max_iter=5)
    assert "little better than chance" in page.text
    share = page.findings["held_out"]["majority"]
    assert share == pytest.approx(np.bincount(labels).max() / 3000, abs=0.01)
    assert page.text.index("AUC") < page.text.index(f"commonest class alone {share:.1%}")


def test_a_committee_on_one_fold_is_not_called_a_single_start(tmp_path, noisy):
    X, y = noisy
    model = talweg.MLPRegressor(4, max_iter=5, random_state=0)
    model.fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    assert model.held_out_predictions_.shape == (100,)
    page = Page(tmp_path, X[:200], y[:200], model)
    assert f"blends {len(model.model_.members)} networks" in page.text
    assert "One start" not in page.text


def test_errors_of_designs_say_which_rows_they_are_on(tmp_path, noisy):
    page = Page(tmp_path, *noisy, hidden_layer_sizes=4, max_iter=3)
    leader = page.findings["candidates"][0]
    assert leader["error_rows"] < 300 == page.findings["held_out"]["rows"]
    assert f"RMSE on {leader['error_rows']} rows" in page.text and "on all 300" in page.text
    assert f"{leader['error_on_all']:#.3g}" in page.text


def test_held_out_predictions_give_the_held_out_error_and_stay_out_of_the_file(tmp_path, noisy):
    X, y = noisy
    model = fitted(X, y, solver="lm", max_iter=20)
    held = ~np.isnan(model.held_out_predictions_)
    assert held.sum() == model.held_out_["rows"]
    np.testing.assert_allclose(model.held_out_predictions_[held], model.predict(X[held]), atol=1e-5)
    assert np.mean((model.held_out_predictions_ - y)[held] ** 2) ** 0.5 == pytest.approx(
        model.held_out_["rmse"]
    )
    model.save(tmp_path / "m.talweg")
    with pytest.raises(AttributeError, match="holds no training rows"):
        _ = talweg.load(tmp_path / "m.talweg").held_out_predictions_
    assert fitted(X, y, solver="lm", max_iter=1, early_stopping=False).held_out_predictions_ is None


def test_training_rows_are_never_passed_off_as_new_ones(noisy):
    X, y = noisy
    model = fitted(X[:150], y[:150], solver="lm", max_iter=20)

    def basis(rows, held_out=model._held_out_rows):
        return basis_of_rows(model.model_, X[rows], y[rows], model._options(), None, held_out)

    first, reordered, new = slice(150), slice(149, None, -1), basis(slice(150, None))
    kinds = [basis(first).kind, basis(first, None).kind, basis(reordered).kind, new.kind]
    assert kinds == ["held_out", "training", "training", "given"]
    np.testing.assert_allclose(new.scored.predicted[:, 0], model.predict(X[150:]))


def test_training_rows_among_the_given_ones_are_counted(tmp_path, noisy):
    X, y = noisy
    model = fitted(X[:200], y[:200], solver="lm", max_iter=5, early_stopping=False)
    assert "50 of the given rows equal" in Page(tmp_path, X[150:], y[150:], model).text


def test_new_rows_lead_with_the_figure_of_the_users_loss(tmp_path, noisy):
    X, y = noisy
    model = fitted(X[:200], y[:200], solver="lbfgs", max_iter=20, loss="quantile", quantile=0.9)
    page = Page(tmp_path, X[200:], y[200:], model)
    expected = mean_pinball_loss(y[200:], model.predict(X[200:]), alpha=0.9)
    assert page.findings["given"]["pinball"] == pytest.approx(expected)
    assert page.text.index(f"pinball loss on the given rows {expected:#.3g}") < page.text.index(
        "RMSE"
    )
    assert "90.0% should be" in page.text


def test_wild_rows_and_copies_are_named(tmp_path, noisy):
    X, y = (np.concatenate([values, values[:20]]) for values in noisy)
    y[77] = 1e6
    page = Page(tmp_path, X, y, effort="quick")
    assert page.findings["basis"] == "held_out"
    assert "row 77, counting from 0" in page.text
    assert "Kept together: 40 rows" in page.text


def test_targets_with_gaps_are_drawn_as_curves_or_one_by_one(tmp_path, rng):
    X, places = rng.uniform(1, 2, (150, 1)), np.arange(12) * 10
    y = np.where(rng.random((150, 12)) < 0.2, np.nan, np.sin(X * places / 50))
    frame = pl.DataFrame(y, [f"{place} nm" for place in places])
    page = Page(tmp_path, X, frame, solver="lbfgs", max_iter=20)
    (detail,) = page.findings["details"]
    worst = detail["examples"][-1]
    assert detail["axis"] == {"name": "nm", "places": places.tolist()}
    np.testing.assert_array_equal(np.array(worst["actual"], float), y[worst["row"]])
    pair = np.column_stack([y[:, 4], X[:, 0] ** 2])
    page = Page(tmp_path, X, pair, solver="lbfgs", max_iter=20)
    known = ~np.isnan(pair + page.model.held_out_predictions_)
    counts = [sum(detail["residuals"]["counts"]) for detail in page.findings["details"]]
    assert counts == known.sum(axis=0).tolist()


def test_each_of_several_labels_is_judged_on_its_own(tmp_path, rng):
    X = rng.normal(size=(400, 2))
    y = (X + rng.normal(0, 0.5, X.shape) > [0, -1]).astype(int)
    page = Page(tmp_path, X, y, task="classification", solver="lbfgs", max_iter=20)
    held = ~np.isnan(page.model.held_out_predictions_[:, 0])
    for k, detail in enumerate(page.findings["details"]):
        expected = roc_auc_score(y[held, k], page.model.held_out_predictions_[held, k])
        assert detail["rankings"][0]["auc"] == pytest.approx(expected)
        assert detail["importance"][0]["column"] == f"x{k}"
    assert "2 labels" in page.text
    assert page.text.count("ROC curve") == 2


def test_a_notebook_shows_the_held_out_error_once_there_is_one(noisy):
    model = talweg.MLPRegressor(solver="lm", max_iter=5, random_state=0)
    assert "held-out rows" not in model._repr_mimebundle_()["text/html"]
    result = talweg.sweep(model, *noisy, [1, 2], restarts=2)
    error = f"{result.best_estimator.held_out_['rmse']:#.3g}"
    assert error in result.best_estimator._repr_mimebundle_()["text/html"]
    assert all(
        text in result._repr_html_() for text in (error, f"{result.table()[1]['worst']:#.3g}")
    )
    with sklearn.config_context(display="text"):
        assert not hasattr(result.best_estimator, "_repr_html_")

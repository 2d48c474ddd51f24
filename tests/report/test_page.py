from html.parser import HTMLParser

import matplotlib
import numpy as np
import polars as pl
import pytest

from talweg.report.findings import judge
from talweg.report.page import write_report
from talweg.training.fitting import Options, fit

pytestmark = pytest.mark.filterwarnings("error")


class Page(HTMLParser):
    def __init__(self, folder, X, y, **options):
        super().__init__()
        self.findings = judge(fit(X, y, Options(random_state=0, **options)))
        write_report(self.findings, folder / "report.html", "<u>.csv")
        self.tags, self.links, self.text, self.plot_text = [], [], "", []
        self.feed((folder / "report.html").read_text("utf-8"))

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
    y = pl.Series("{{ 温度 }}", np.array(["_cold", "$a_$", "<u>"])[np.digitize(x, [-0.5, 0.5])])
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings have no say
        page = Page(tmp_path, X, y, task="classification", solver="lbfgs", max_iter=20, restarts=2)
    assert not {"script", "u", "link"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(text in page.text for text in [*X.columns, y.name, *y.unique(), "<u>.csv"])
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

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from talweg.gallery import page


def test_a_report_on_the_training_file_keeps_the_held_out_error(talweg):
    outcome = talweg("report m.talweg beam.csv --json")
    findings = json.loads(outcome.out)
    assert (findings["basis"], findings["given"]) == ("training", None)
    assert f"{findings['held_out']['rmse']:.4g}" in outcome.err
    assert "pictures below flatter it" in Path("m.html").read_text("utf-8")


def test_a_report_on_other_rows_agrees_with_evaluate_and_spares_other_pages(talweg):
    pl.read_csv("beam.csv").head(150).write_csv("some.csv")
    Path("m.html").write_text("mine")
    assert "is not a report" in talweg("report m.talweg some.csv", 1).err
    assert Path("m.html").read_text() == "mine"
    findings = json.loads(talweg("report m.talweg some.csv -o r.html --json").out)
    errors = json.loads(talweg("evaluate m.talweg some.csv --json").out)
    assert findings["given"]["rmse"] == pytest.approx(errors["rmse"])


def test_the_terminal_leads_with_auc_and_says_when_a_linear_model_does_as_well(talweg, rng):
    x = rng.normal(size=3000)
    rare = rng.random(3000) < 1 / (1 + np.exp(4 - 2 * x))
    pl.DataFrame({"x": x, "y": np.where(rare, "fraud", "ok")}).write_csv("t.csv")
    out = talweg("fit t.csv -t y --solver lm --hidden 2").out
    assert "AUC log-loss accuracy commonest class alone" in " ".join(out.split())
    assert "logistic regression" in out and "which would serve" in out


def test_gallery(talweg, monkeypatch):
    monkeypatch.setattr(page, "FIGURES", page.FIGURES[:1])
    paths = [Path(line.split()[-1]) for line in talweg("gallery -o new/figures").out.splitlines()]
    assert sorted(Path("new/figures").iterdir()) == paths
    assert paths[-1].name == "index.html"

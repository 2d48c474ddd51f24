import json
import runpy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from talweg.files import delimited
from talweg.model.file import load, save
from talweg.training.fitting import Options, fit

CHEAP = "--solver lm --hidden 4 --max-iter 15"


def read(text, **options):
    return pl.read_csv(text.encode(), **options)


def test_predict_streams_what_the_model_predicts(talweg, monkeypatch):
    monkeypatch.setattr(delimited, "_FIRST_BLOCK", 3000)
    monkeypatch.setattr(delimited, "_BLOCK", 3000)
    beam, model = pl.read_csv("beam.csv"), load("m.talweg")
    beam[:, ::-1].rename(str.upper).write_csv("new.csv", separator=";", decimal_comma=True)
    outcome = talweg("predict m.talweg new.csv -o p.csv")
    predicted = pl.read_csv("p.csv")
    assert predicted.columns == ["deflection_predicted"]
    np.testing.assert_allclose(predicted, model.predict(model.schema.matrix(beam)), rtol=1e-6)
    assert (outcome.out, outcome.err) == ("", "Wrote 600 predictions to p.csv\n")


def test_intervals_and_kept_columns(talweg):
    table = read(talweg("predict m.talweg beam.csv --interval 0.8 --keep deflection").out)
    actual, predicted, low, high = table
    assert table.columns[2:] == ["deflection_lower", "deflection_upper"]
    assert predicted.is_between(low, high).all()
    assert 0.7 < actual.is_between(low, high).mean() < 0.99


def test_rows_outside_the_range_are_counted(talweg):
    rows = ["1000,50,70,900,steel", "9000,50,70,900,steel", "", "1000,?,70,900,oak"]
    Path("new.csv").write_text("\n".join(["length,width,height,load,material", *rows]))
    outcome = talweg("predict m.talweg new.csv")
    assert read(outcome.out).height == 3
    assert "2 of 3 (length 1, material 1)" in outcome.err
    assert "gap in an input: 1 of 3" in outcome.err


def test_labels_codes_flags_and_dates_survive_the_round_trip(talweg):
    rng = np.random.default_rng(0)
    code, flag = rng.integers(2, size=(2, 200))
    labels = np.array(["007", "1", "=A1"])[code + flag]
    days = [f"2024-03-{day}" for day in rng.integers(13, 29, 200)]
    columns = {"code": code + 5, "flag": np.where(flag, "yes", "no"), "day": days, "y": labels}
    table = pl.DataFrame(columns)
    table.write_csv("t.csv")
    talweg(f"fit t.csv -t y --categorical code --task classification {CHEAP}")
    typed = pl.col("code").cast(float), pl.col("flag") == "yes", pl.col("day").str.to_date()
    table.with_columns(typed).write_parquet("t.parquet")
    out = talweg("predict t.talweg t.csv").out
    assert talweg("predict t.talweg t.parquet").out == out
    predicted = read(out, schema_overrides={"y_predicted": pl.String})
    assert predicted["y_predicted"].to_list() == [label.replace("=", "'=") for label in labels]
    np.testing.assert_allclose(predicted[:, 1:].sum_horizontal(), 1, rtol=1e-5)
    assert json.loads(talweg("evaluate t.talweg t.csv --json").out)["accuracy"] == pytest.approx(1)


def test_a_model_fitted_on_arrays(talweg):
    X = np.random.default_rng(0).normal(size=(100, 2))
    y = np.where(X[:, 0] > 0, 3, -1)
    save(fit(X, y, Options("classification", 3, solver="lm", random_state=0)).model, "a.talweg")
    np.savetxt("x.dat", X)
    np.savetxt("xy.dat", np.column_stack([X, y]), header="x0 x1 y")
    assert (read(talweg("predict a.talweg x.dat --no-header").out)["y_predicted"] == y).mean() > 0.9
    assert json.loads(talweg("evaluate a.talweg xy.dat --json").out)["accuracy"] > 0.9


def test_evaluate_agrees_with_the_predictions(talweg):
    beam = pl.read_csv("beam.csv").with_columns(w=pl.col("load"))
    residuals = read(talweg("predict m.talweg beam.csv").out)[:, 0] - beam["deflection"]
    beam[0, "deflection"] = None
    beam.write_csv("new.csv")
    errors = json.loads(talweg("evaluate m.talweg new.csv --json --weight w").out)
    assert (errors["rows"], errors["notes"]) == (599, ["Rows without a target are left out: 1."])
    assert errors["rmse"] ** 2 == pytest.approx(
        np.average(residuals[1:] ** 2, weights=beam["w"][1:])
    )


def test_export(talweg):
    talweg("export m.talweg -o beam_model.py")
    printed = talweg("export m.talweg -o beam.c --prefix beam").out
    assert all(word in printed for word in ("weights", "flash", "stack", "-DBEAM_SINGLE"))
    rows = pl.read_csv("beam.csv").drop("deflection").rows()
    exported = runpy.run_path("beam_model.py")["predict"](rows)
    expected = read(talweg("predict m.talweg beam.csv").out)[:, 0]
    np.testing.assert_allclose(np.ravel(exported), expected, atol=1e-3)
    assert "void beam_predict(" in Path("beam.c").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict beam.csv m.talweg", "beam.csv is not a Talweg model"),
        ("predict m.talweg beam.csv -o beam.csv", "would replace an input"),
        ("predict m.talweg short.csv", "short.csv: no column 'width'"),
        ("evaluate m.talweg short.csv", "short.csv: no column 'width'"),
    ],
)
def test_refused(talweg, line, message):
    Path("short.csv").write_text("length,load\n1,2\n")
    assert message in talweg(line, status=1).err


def test_a_late_fault_leaves_the_old_output_whole(talweg, monkeypatch):
    monkeypatch.setattr(delimited, "_FIRST_BLOCK", 3000)
    Path("beam.csv").write_text(Path("beam.csv").read_text() + "long,1,1,1,steel,1\n")
    Path("p.csv").write_text("old")
    assert "line 602, column 'length'" in talweg("predict m.talweg beam.csv -o p.csv", status=1).err
    assert Path("p.csv").read_text() == "old"


def test_predictions_as_parquet_and_as_a_workbook(talweg):
    texts = ["=1+1", "{=A1}", "007", "http://example.com", "1e5", None]
    pl.read_csv("beam.csv")[:6].with_columns(note=pl.Series(texts)).write_csv("new.csv")
    line = "predict m.talweg new.csv --keep note,load"
    expected = read(talweg(line).out)["deflection_predicted"]
    talweg(f"{line} -o p.parquet")
    talweg(f"{line} -o p.xlsx")
    for table in pl.read_parquet("p.parquet"), pl.read_excel("p.xlsx"):
        assert table["note"].to_list() == texts
        np.testing.assert_allclose(table["deflection_predicted"], expected, rtol=1e-6)
    assert table["load"].dtype.is_numeric()


def test_a_threshold_and_labels_that_would_steer_a_terminal(talweg, monkeypatch):
    beam = pl.read_csv("beam.csv")
    labels = np.where(beam["deflection"] > 3, "bent", "ok\x1b[2J")
    beam.with_columns(deflection=labels).drop("load").write_csv("t.csv")
    talweg(f"fit t.csv -t deflection {CHEAP}")
    chosen, bent, _ = read(talweg("predict t.talweg t.csv --threshold bent=0.1").out)
    assert ((chosen == "bent") == (bent >= 0.1)).all() and bent.is_between(0.1, 0.5).any()
    outcome = talweg("predict t.talweg t.csv --threshold 0.9")
    assert read(outcome.out)[:, 0].equals(chosen) and "for the class 'ok" in outcome.err
    assert "predicts numbers" in talweg("predict m.talweg beam.csv --threshold 0.5", 1).err
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    out = talweg("predict t.talweg t.csv").out
    assert "\x1b" not in out and len(out.splitlines()) == 601


def test_a_model_remembers_what_marks_a_gap(talweg):
    beam = pl.read_csv("beam.csv")
    for name, gap in ("coded", -999), ("empty", None):
        beam[[3, 5, 8], "width"] = beam[[4, 9], "deflection"] = gap
        beam.write_csv(f"{name}.csv")
    assert "--missing -999" in talweg("evaluate m.talweg coded.csv", status=1).err
    talweg(f"fit coded.csv -t deflection --missing -999 {CHEAP}")
    for command in "predict", "evaluate":
        coded, empty = (talweg(f"{command} coded.talweg {n}.csv") for n in ("coded", "empty"))
        assert coded == empty

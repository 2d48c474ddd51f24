"""The workbook, filled in as a user would and recalculated by LibreOffice."""

import datetime
import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from committees import committee, mixed_table

import talweg
from talweg.export import export, to_xlsx

RISKY = ["=1+1", "+A1", "https://example.com", "{=SUM(1)}", "<r>a</r>", "a*", "ab", "AB", "007"]
ROWS = 12


def renamed(model):
    """With text that a spreadsheet would run, convert or take for a pattern."""
    columns = [
        column._replace(name=RISKY[k], levels=tuple(RISKY) if k == 1 else column.levels)
        for k, column in enumerate(model.schema.columns)
    ]
    targets = RISKY[: len(model.schema.targets)]
    return replace(model, schema=replace(model.schema, columns=columns, targets=targets))


def fitted():
    rng = np.random.default_rng(0)
    seconds = rng.integers(86_400, size=200).tolist()
    frame = pd.DataFrame(
        {
            "load": np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200)),
            "metal": rng.choice(["tin", "Tin", None], 200),
            "clock": [datetime.time(s // 3600, s // 60 % 60, s % 60) for s in seconds],
            "wet": rng.random(200) < 0.5,
        }
    )
    y = np.exp(frame["load"].fillna(1) + (frame["metal"] == "tin") + np.array(seconds) / 4e4)
    model = talweg.MLPRegressor((6,), effort="quick", random_state=0).fit(frame, y + frame["wet"])
    return model.model_, frame[:ROWS]


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    """For each case its model, its rows, and the cells of the first sheet."""
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not installed")
    folder, frame = tmp_path_factory.mktemp("books"), mixed_table(ROWS, 1, ["unseen"])
    frame.columns, frame[RISKY[1]] = RISKY[:6], [*RISKY, "7", "Ab", None]
    cases = {
        "numbers": (renamed(committee("huber", 3)), frame),
        "two": (renamed(committee("logistic", 1, np.array([False, True]))), frame),
        "classes": (renamed(committee("softmax", 3, np.array(RISKY[:3]))), frame),
        "fitted": fitted(),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(to_xlsx, "CASES", (ROWS + 1, ROWS + 1))
        for name, (model, rows) in cases.items():
            export(model, folder / f"{name}.xlsx")
            book = openpyxl.load_workbook(folder / f"{name}.xlsx")
            for (i, j), value in np.ndenumerate(rows.to_numpy(object)):
                cell = book["Predict"].cell(3 + i, 1 + j)
                cell.value = None if pd.isna(value) else value
                if isinstance(value, str):
                    cell.data_type = "s"
            book.save(folder / f"{name}.xlsx")
        export(cases["fitted"][0], folder / "untouched.xlsx")
    cases["untouched"] = cases["fitted"]
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
    subprocess.run([*command, *(f"{name}.xlsx" for name in cases)], cwd=folder, check=True)
    books = {
        name: openpyxl.load_workbook(folder / f"out/{name}.xlsx", True, data_only=True)
        for name in cases
    }
    return {name: (*case, list(books[name]["Predict"].values)) for name, case in cases.items()}


@pytest.mark.parametrize("name", ["numbers", "two", "classes", "fitted"])
def test_formulas_give_the_prediction(recalculated, name):
    model, frame, cells = recalculated[name]
    expected, classes = model.predict(model.schema.matrix(frame)), model.schema.classes
    first = frame.shape[1] + (classes is not None)
    results = [row[first : first + expected.shape[1]] for row in cells[2:]]
    assert (abs(np.array(results[:ROWS]) - expected) <= 1e-4 * expected.std(axis=0)).all()
    assert not any(results[ROWS])  # A row with no inputs has no prediction.
    assert list(cells[0][: frame.shape[1] + 1]) == [*frame.columns, model.schema.targets[0]]
    if classes is not None:
        assert [row[first - 1] for row in cells[2 : 2 + ROWS]] == list(classes[expected.argmax(1)])


def test_it_opens_with_a_worked_example(recalculated):
    model, frame, cells = recalculated["untouched"]
    expected = model.predict(
        model.schema.matrix(pd.DataFrame([cells[2][:4]], columns=frame.columns))
    )
    assert cells[2][4] == pytest.approx(expected[0, 0], rel=1e-3)


def test_users_text_is_in_no_formula_or_link(tmp_path):
    export(renamed(committee("softmax", 9, np.array(RISKY))), tmp_path / "m.xlsx")
    assert not [name for name in zipfile.ZipFile(tmp_path / "m.xlsx").namelist() if "vba" in name]
    book = openpyxl.load_workbook(tmp_path / "m.xlsx", read_only=True)
    cells = [cell for name in ("Predict", "Levels") for row in book[name].rows for cell in row]
    assert set(RISKY) < {cell.value for cell in cells if cell.data_type == "s"}
    assert not {cell.value for cell in cells if cell.data_type == "f"} & set(RISKY)


@pytest.mark.parametrize("limit", ["MOST_WEIGHTS", "MOST_COLUMNS"])
def test_a_model_that_is_too_large_names_max_weights(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(to_xlsx, limit, 100)
    with pytest.raises(ValueError, match="max_weights"):
        export(committee("huber", 1), tmp_path / "m.xlsx")
    assert not list(tmp_path.iterdir())

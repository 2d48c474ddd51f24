"""Each export, run as its users would run it, against `predict`."""

import ctypes
import datetime
import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from committees import AWKWARD, committee, mixed_table, new_rows, twins

import talweg
from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.export import export
from talweg.export.committee import count_weights
from talweg.losses.link import Link
from talweg.losses.squared_error import SquaredError
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-O2"]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="no C compiler")


def cells(frame, column):
    return [None if pd.isna(cell) else cell for cell in frame[column.name]]


def run_python(model, frame, folder):
    export(model, folder / "model.py")
    module = runpy.run_path(folder / "model.py")
    assert [column["name"] for column in module["COLUMNS"]] == [
        c.name for c in model.schema.columns
    ]
    if model.schema.classes is None:
        return module["predict"](frame).reshape(len(frame), -1), None
    return module["predict_proba"](frame), module["predict"](frame).tolist()


def run_onnx(model, frame, folder):
    export(model, folder / "model.onnx")
    onnx.checker.check_model(folder / "model.onnx", full_check=True)
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    about = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    is_text = np.array([column.kind == "text" for column in model.schema.columns])
    feed = {}
    if about["X"]:
        feed["X"] = np.ascontiguousarray(model.schema.matrix(frame)[:, ~is_text])
    if about["text"]:
        feed["text"] = frame[about["text"]].astype(object).fillna(about["gap"]).to_numpy()
    results = session.run(None, feed)
    return results[-1], None if model.schema.classes is None else results[0].tolist()


def run_c(model, frame, folder):
    def encoded(text):
        return text if text is None else str(text).encode().replace(b"\0", b"\xc0\x80")

    export(model, folder / "model.c", prefix="my")
    command = ["cc", *STRICT, "-shared", "-fPIC", "model.c", "-o", "model.so", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    library = ctypes.CDLL(folder / "model.so")
    names = (ctypes.c_char_p * len(model.schema.columns)).in_dll(library, "my_column_names")
    assert list(names) == [encoded(column.name) for column in model.schema.columns]
    x = np.array(model.schema.matrix(frame), order="C")
    for i, column in enumerate(model.schema.columns):
        if column.kind == "text":
            library.my_level.restype = ctypes.c_double
            x[:, i] = [library.my_level(i, encoded(cell)) for cell in cells(frame, column)]
    y = np.empty((len(x), model.schema.n_outputs))
    for row, result in zip(x, y, strict=True):
        library.my_predict(row.ctypes, result.ctypes)
    if model.schema.classes is None or model.schema.has_labels:
        return y, None
    names = (ctypes.c_char_p * y.shape[1]).in_dll(library, "my_output_names")
    labels = {encoded(label): label for label in model.schema.classes.tolist()}
    return y, [labels[names[library.my_class(row.ctypes)]] for row in y]


@pytest.fixture(params=[run_python, run_onnx, pytest.param(run_c, marks=needs_compiler)])
def check(request, tmp_path):
    def compare(model, frame, tolerance=1e-4):
        expected = model.predict(model.schema.matrix(frame))
        values, labels = request.param(model, frame, tmp_path)
        assert values.shape == expected.shape
        assert (abs(values - expected) <= tolerance * expected.std(axis=0) + 1e-12).all()
        if model.schema.has_labels:
            assert labels in (None, (expected > 0.5).tolist())
        elif model.schema.classes is not None:
            assert labels == model.schema.classes[expected.argmax(axis=1)].tolist()

    return compare


@pytest.mark.parametrize(
    ("loss", "n_outputs", "classes"),
    [
        ("huber", 3, None),
        ("logistic", 1, np.array([False, True])),
        ("labels", 3, np.array([0, 1])),
        ("softmax", len(AWKWARD), np.array(AWKWARD, object)),
    ],
)
def test_a_varied_committee(check, loss, n_outputs, classes):
    check(committee(loss, n_outputs, classes), new_rows())


@needs_compiler
def test_c_compiles_without_c99s_restrict(tmp_path):
    """MSVC lacks the word in its default mode, as GCC does in this one."""
    export(committee("huber", 3), tmp_path / "m.c")
    subprocess.run(["cc", "-std=gnu89", "-fsyntax-only", tmp_path / "m.c"], check=True)


def test_float64_keeps_its_digits(check):
    check(committee("squared_error", 1, dtypes=["float64"]), new_rows(), tolerance=1e-10)


def test_members_of_both_precisions(check):
    check(committee("softmax", 3, np.array([0.5, 2, 3]), ["float32", "float64"]), new_rows())


def test_far_outside_the_range(check):
    model, frame = committee("squared_error", 1), new_rows()
    frame[AWKWARD[0]] *= np.resize([1e200, -1e30, 1.001, -1], len(frame))
    bounded = [m for m in model.members if m.architecture.activation in ("tanh", "logistic")]
    shared = [replace(member, share=1 / len(bounded)) for member in bounded]
    check(replace(model, members=shared), frame)


def test_a_fitted_regressor(check):
    frame = mixed_table(300, 0)
    y = 1e9 + np.nan_to_num(frame[AWKWARD[0]] - 1e9) + (frame[AWKWARD[5]] == "oak")
    fitted = talweg.MLPRegressor((6,), solver="lbfgs", max_iter=20, random_state=0).fit(frame, y)
    check(fitted.model_, new_rows())


def test_a_fitted_regressor_of_numbers_alone(check):
    X = np.random.default_rng(0).normal(range(9), np.geomspace(0.01, 10, 9), (100, 9))
    fitted = talweg.MLPRegressor((6,), solver="lbfgs", max_iter=20, random_state=0).fit(X, X[:, 1:])
    X[::7, 1] = np.nan
    check(fitted.model_, pd.DataFrame(X))


def test_a_fitted_classifier_of_text_alone(check):
    frame = mixed_table(300, 0)[[AWKWARD[1], AWKWARD[5]]]
    y = np.where(frame[AWKWARD[5]] == "oak", 10, -3)
    fitted = talweg.MLPClassifier((4,), solver="lbfgs", max_iter=9, random_state=0).fit(frame, y)
    check(fitted.model_, new_rows()[frame.columns])


def test_a_network_without_inputs(check):
    net = Architecture(np.empty((0, 6)), (), 1, "relu")
    member = Member(net, np.ones(1, np.float32), Link.numbers([2.0], 3.0))
    model = Model(
        Schema([Column("a", "number", used=False)], True, ["y"]), SquaredError(), [member]
    )
    check(model, pd.DataFrame({"a": [1.0, np.nan]}))


@pytest.mark.parametrize("suffix", ["c", "py", "onnx"])
def test_a_shared_matrix_is_stored_once(tmp_path, suffix):
    net = Architecture(np.array([Feature(0, Shape.LINEAR)] * 50), (100, 100), 1, "tanh")
    rng, sizes = np.random.default_rng(0), []
    member = Member(net, rng.normal(size=net.n_weights), Link.numbers([0.0]))
    for members in [member], twins(member, rng):
        model = Model(Schema([Column("a", "number")], True, ["y"]), SquaredError(), members)
        export(model, tmp_path / f"m.{suffix}")
        sizes.append((tmp_path / f"m.{suffix}").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0]
    assert count_weights(model) == net.n_weights + 301


def test_shared_features_are_stored_once(tmp_path):
    model = committee("squared_error", 1)
    features = model.members[2].architecture.features
    center = features[~np.isin(features[:, 1], (Shape.LEVEL, Shape.GAP))][0, 2]
    export(model, tmp_path / "m.c")
    export(model, tmp_path / "m.onnx")
    assert (tmp_path / "m.c").read_text().count(str(center)) == 1
    assert (tmp_path / "m.onnx").read_bytes().count(center.tobytes()) == 1


@needs_compiler
def test_c_serves_as_its_own_header_and_models_share_a_program(tmp_path):
    X = np.random.default_rng(0).normal(size=(60, 2))
    models = {}
    for name, y in ("first", X[:, 0]), ("second", X[:, 1]):
        models[name] = talweg.MLPRegressor((3,), solver="lbfgs", max_iter=5).fit(X, y)
        models[name].export(tmp_path / f"{name}.c", prefix=name)
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #define FIRST_HEADER
        #include "first.c"
        #include "second.c"
        int main(void) {
            double x[FIRST_COLUMNS] = {0.5, -1}, y[2];
            first_predict(x, y);
            second_predict(x, y + 1);
            return printf("%f %f", y[0], y[1]) < 0;
        }
    """)
    subprocess.run(["cc", *STRICT, "main.c", "first.c", "-lm"], cwd=tmp_path, check=True)
    printed = np.array(subprocess.check_output(tmp_path / "a.out").split(), float)
    expected = [model.predict([[0.5, -1]])[0] for model in models.values()]
    assert printed == pytest.approx(expected, abs=1e-4)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model, path = committee("squared_error", 1), tmp_path_factory.mktemp("module") / "model.py"
    export(model, path)
    return model, path, runpy.run_path(path)["predict"]


def test_the_module_takes_any_form_of_table(exported):
    model, _, predict = exported
    frame = mixed_table(1100, 2)
    columns = {column.name: cells(frame, column) for column in model.schema.columns}
    dates = frame[AWKWARD[2]]
    forms = [
        columns,
        list(zip(*columns.values(), strict=True)),
        pl.DataFrame(columns),
        frame.to_numpy(),
        frame.convert_dtypes(),
        frame.iloc[:, ::-1].drop(columns=AWKWARD[3]).assign(other="x"),
        columns | {AWKWARD[2]: dates.dt.strftime("%Y-%m-%dT%H:%M")},
        columns | {AWKWARD[2]: dates.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")},
        columns | {AWKWARD[2]: (dates - datetime.datetime(1970, 1, 1)) / datetime.timedelta(1)},
    ]
    for form in forms:
        assert predict(form) == pytest.approx(
            model.predict(model.schema.matrix(frame))[:, 0], abs=1e-4
        )
    assert predict(frame[:0]).shape == (0,)


def test_onnx_takes_no_rows(exported, tmp_path):
    assert run_onnx(exported[0], new_rows()[:0], tmp_path)[0].shape == (0, 1)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([1, 2, 3, 4, 5, 6], "rows and columns"),
        ([[1, 2]], "2 columns"),
        ({"a": [1]}, "lacks the column"),
        ([[np.inf, "", None, 7, 0, "oak"]], "infinite"),
        ([[1, "", "someday", 7, 0, "oak"]], "cannot be read"),
    ],
)
def test_the_module_refuses_bad_input(exported, X, message):
    with pytest.raises(ValueError, match=message):
        exported[2](X)


def test_the_module_imports_only_numpy(exported):
    code = (
        "import sys, numpy; before = set(sys.modules); import model;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    names = subprocess.check_output([sys.executable, "-c", code], cwd=exported[1].parent, text=True)
    assert set(names.split()) - sys.stdlib_module_names - {"numpy"} == {"model"}


@pytest.mark.parametrize(
    ("name", "prefix", "message"),
    [
        ("m.txt", "a", r"\.onnx, \.c, \.py or \.xlsx"),
        ("m.c", "a b", "prefix"),
        ("m.c", "", "prefix"),
    ],
)
def test_a_refusal_leaves_the_old_file(exported, tmp_path, name, prefix, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        export(exported[0], tmp_path / name, prefix)
    assert (tmp_path / name).read_text() == "old"


def test_a_missing_extra_is_named(exported, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"talweg\[onnx\]"):
        export(exported[0], tmp_path / "m.onnx")

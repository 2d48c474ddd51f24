import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from talweg import MLPClassifier, MLPRegressor


def small(**settings):
    return MLPRegressor((6,), solver="lm", random_state=0, **settings)


@pytest.fixture
def mixed(rng):
    size, colour = rng.normal(size=400), rng.choice(["red", "green", "blue"], 400)
    flag, day = rng.random(400) < 0.5, rng.integers(200, size=400)
    y = size + 2 * (colour == "red") + flag + np.sin(2 * np.pi * day / 7)
    y[:40] += 3 - size[:40]
    columns = {
        "size": [None] * 40 + size[40:].tolist(),
        "colour": [*colour[:-5].tolist(), *[None] * 5],
        "flag": flag.tolist(),
        "day": [datetime.date(2024, 1, 1) + datetime.timedelta(int(d)) for d in day],
    }
    return columns, y


def test_pandas_polars_and_arrays_give_one_model(mixed):
    columns, y = mixed
    frame = pd.DataFrame(columns)
    typed = frame.astype(
        {"colour": "category", "size": "Float64", "flag": "boolean", "day": "datetime64[ns]"}
    )
    tables = (
        pl.DataFrame(columns),
        frame,
        typed,
        frame.to_numpy(),
        list(zip(*columns.values(), strict=True)),
    )
    first, *others = (small().fit(X, y).predict(X) for X in tables)
    assert np.abs(first - y)[:-5].mean() < 0.1
    for other in others:
        assert_allclose(other, first)


def test_frames_are_matched_by_name(mixed):
    frame = pl.DataFrame(mixed[0])
    model = small().fit(frame, mixed[1])
    assert (model.predict(frame[:, ::-1].with_columns(extra=1)) == model.predict(frame)).all()
    with pytest.raises(ValueError, match="lacks the column 'flag'"):
        model.predict(frame.drop("flag"))


def test_new_levels_and_values_are_outside_the_range(mixed):
    frame = pd.DataFrame(mixed[0])
    model, new = small().fit(frame, mixed[1]), frame.iloc[100:104].copy()
    new["colour"], new["size"] = ["pink", "red", "red", None], [0, 99, 0, None]
    assert model.outside_range(new).tolist() == [True, True, False, False]
    assert np.isfinite(model.predict(new)).all()


def test_integer_categories_match_however_they_are_typed(rng):
    codes = rng.choice([3, 10, 7], 100)
    model = small().fit(pd.DataFrame({"code": pd.Categorical(codes)}), codes == 7)
    for values in [7, 3], [7.0, 3.0], ["7", "3"]:
        assert_allclose(model.predict(pd.DataFrame({"code": values})), [1, 0], atol=0.01)


def test_sparse_input_equals_dense(noisy):
    X = np.maximum(noisy[0], 0)
    assert_allclose(
        small().fit(scipy.sparse.csr_array(X), noisy[1]).predict(X),
        small().fit(X, noisy[1]).predict(X),
    )


@pytest.mark.parametrize("solver", ["auto", "lm"])
def test_constant_and_empty_columns_are_named(noisy, solver):
    frame = pd.DataFrame(noisy[0], columns=list("abc")).assign(tenth=0.1, empty=np.nan, word="x")
    model = MLPRegressor(solver=solver, effort="quick", random_state=0).fit(frame, noisy[1])
    assert model.unused_columns_ == ["tenth", "empty", "word"]
    assert model.score(frame[list("abc")], noisy[1]) > 0.9


@pytest.mark.parametrize("solver", ["auto", "lm"])
def test_no_usable_column_gives_the_mean_and_a_constant_target_itself(noisy, solver):
    model = MLPRegressor(solver=solver, effort="quick", random_state=0)
    assert_allclose(
        model.fit(np.ones((300, 2)), noisy[1]).predict([[1, 1]]), noisy[1].mean(), atol=0.1
    )
    assert (model.fit(noisy[0], np.full(300, 0.1)).predict(noisy[0]) == 0.1).all()


def test_rows_without_weight_have_no_say(noisy):
    X, y = noisy
    weights = np.arange(300) < 200
    spoiled = small().fit(np.where(weights[:, None], X, 1e9), np.where(weights, y, -1e9), weights)
    assert_allclose(spoiled.predict(X), small().fit(X[:200], y[:200]).predict(X), atol=1e-5)


def test_a_large_offset_costs_no_digits(noisy):
    X, y = noisy
    moved = small(max_iter=5).fit(X * 1e-3 + 1e6, y * 1e-3 + 1e6).predict(X * 1e-3 + 1e6)
    assert_allclose((moved - 1e6) * 1e3, small(max_iter=5).fit(X, y).predict(X), atol=2e-3)


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1.0], [np.inf]], [1, 2], "'x0' is infinite in row 1"),
        ([[1.0], [2.0]], [1, np.nan], "missing.*row 1"),
        ([[1.0], [2.0]], [1, 2, 3], "2 rows.*shape"),
        ([[1.0], [2.0]], ["a", "b"], "must be numbers"),
        ([1.0, 2.0], [1, 2], "Reshape"),
        (pd.DataFrame({"a": [*"123456", "x"]}), range(7), "'a' is text but holds numbers.*'x'"),
        (np.zeros((2, 100_001)), [1, 2], "100,001 columns"),
        (scipy.sparse.csr_array((10**7, 10**5)), [1], "GB of memory"),
    ],
)
def test_bad_tables_name_their_fault(X, y, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        MLPRegressor().fit(X, y)


@pytest.mark.parametrize(
    "setting",
    [
        {"solver": "newton"}, {"activation": "step"}, {"hidden_layer_sizes": (0,)}, {"alpha": -1},
        {"effort": "max"}, {"restarts": 0}, {"dtype": "float16"}, {"loss": "log_loss"},
        {"max_iter": -1}, {"validation_fraction": 1.5}, {"random_state": "a"}, {"n_jobs": 0},
    ],
)  # fmt: skip
def test_bad_settings_are_named(noisy, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        MLPRegressor(**setting).fit(*noisy)


def test_bad_rows_at_prediction_are_named(noisy):
    model = small().fit(*noisy)
    with pytest.raises(ValueError, match="'x1' is infinite in row 0"):
        model.predict([[0, -np.inf, 0]])
    with pytest.raises(ValueError, match=r"'x2'.* holds 'high'"):
        model.predict([[0, 0, "high"]])
    with pytest.raises(ValueError, match="missing"):
        MLPClassifier().fit([[0], [1], [2]], ["a", None, "b"])

"""A row's prediction does not depend on its batch, or on the form of its table."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.losses.link import Link
from talweg.losses.squared_error import SquaredError
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape

NUMBERS = [Column(name, "number") for name in "abc"]
X = np.random.default_rng(0).integers(-9, 9, (300, 3)) / [1, 4, 8]


def random_model(columns=NUMBERS, hidden=(5,), outputs=1, loss="squared_error", dtype="float32"):
    features = np.array([Feature(i, Shape.LINEAR, 0.1, 0.3) for i in range(len(columns))])
    net = Architecture(features, hidden, outputs, "tanh")
    weights = np.random.default_rng(1).normal(0, 0.3, net.n_weights).astype(dtype)
    kind = {"logistic": "two_classes", "softmax": "classes"}.get(loss)
    link = Link.unscaled(kind, outputs) if kind else Link.numbers(np.ones(outputs))
    member = Member(net, weights, link)
    classes = None if loss == "squared_error" else np.arange(max(outputs, 2))
    return Model(Schema(columns, True, ["y"] * outputs, classes), SquaredError(), [member])


def predict(model, table):
    return model.predict(model.schema.matrix(table))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("hidden", [(), (3,), (16, 117, 64)])
@pytest.mark.parametrize(
    ("loss", "outputs"), [("squared_error", 1), ("squared_error", 19), ("softmax", 35)]
)
def test_a_row_alone_gives_the_same_bits(dtype, hidden, loss, outputs):
    model = random_model(NUMBERS, hidden, outputs, loss, dtype)
    together = predict(model, X[:129])
    assert np.array_equal(together, np.vstack([predict(model, row[None]) for row in X[:129]]))


@pytest.mark.parametrize("repeats", [1, 400])
def test_every_layout_gives_the_same_bits(repeats):
    model, rows = random_model(), np.tile(X, (repeats, 1))
    rows[5, 1] = np.nan
    frame = pd.DataFrame(rows, columns=list("abc"))
    polars = pl.DataFrame(rows, list("abc"), nan_to_null=True)
    forms = [
        np.asfortranarray(rows, np.float32),
        np.repeat(rows, 2, axis=1)[:, ::2],
        frame,
        frame.convert_dtypes(),
        frame[list("cab")].assign(other="x"),
        polars.cast({"a": pl.Int8, "b": pl.Float32}),
        polars.select("c", "b", "a"),
    ]
    expected = np.tile(predict(model, rows[:300]), (repeats, 1))
    expected[305::300] = predict(model, X)[5]
    for form in forms:
        assert np.array_equal(predict(model, form), expected)
    assert np.array_equal(
        model.input_gradient(model.schema.matrix(frame)), model.input_gradient(rows)
    )


def test_dates_are_not_taken_for_numbers():
    frame = pl.DataFrame(X, list("abc")).with_columns(pl.col("a").cast(pl.Int32).cast(pl.Date))
    with pytest.raises(ValueError, match="holds dates"):
        predict(random_model(), frame)


def test_text_that_looks_like_a_number_keeps_its_level():
    model = random_model([Column("code", "text", ("A", "01", "1.50"))])
    assert model.schema.matrix([["01"], ["1.50"]]).tolist() == [[1], [2]]

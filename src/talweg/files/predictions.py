"""A model's predictions as named columns."""

from typing import Any

import polars as pl
from numpy.typing import NDArray

from talweg.model.model import Model


def prediction_table(
    model: Model, matrix: NDArray[Any], coverage: float | None, copied: pl.DataFrame
) -> pl.DataFrame:
    """The `copied` columns, then each target's prediction with its bounds or probabilities."""
    if coverage is None:
        results = {"predicted": model.predict(matrix)}
    else:
        bounded = model.predict_with_interval(matrix, coverage)
        results = dict(zip(("predicted", "lower", "upper"), bounded, strict=True))
    if model.schema.classes is None:
        columns = {
            f"{target}_{part}": values[:, k]
            for k, target in enumerate(model.schema.targets)
            for part, values in results.items()
        }
    else:
        target, labels, probabilities = (
            model.schema.targets[0],
            model.schema.classes.tolist(),
            results["predicted"],
        )
        columns = {f"{target}_predicted": pl.Series(labels)[probabilities.argmax(axis=1)]}
        columns |= {f"{target}_probability_{c}": probabilities[:, k] for k, c in enumerate(labels)}
    if clash := columns.keys() & copied.columns:
        raise ValueError(f"cannot keep {clash.pop()!r}: a new column has that name")
    return pl.DataFrame(copied.to_dict() | columns)

"""A model's predictions as named columns."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from talweg.data.schema import Schema
from talweg.files.names import listing
from talweg.model.model import Model


class Threshold(NamedTuple):
    """A class is predicted wherever its probability is at least `probability`."""

    position: int
    probability: float

    @classmethod
    def of(cls, schema: Schema, label: str, probability: float) -> "Threshold":
        """Without a label, the class is the second of two, as 1 is of 0 and 1."""
        if schema.classes is None:
            raise ValueError("--threshold is for classifiers, but this model predicts numbers")
        labels = list(map(str, schema.classes.tolist()))
        if label not in labels and (label or len(labels) > 2):
            raise ValueError(
                f"--threshold must name one of the classes {listing(labels)}, "
                f"as in {labels[-1]}={probability:g}"
            )
        return cls(labels.index(label) if label else 1, probability)

    def choose(self, probabilities: NDArray[Any]) -> NDArray[Any]:
        """Each row's class. Below the threshold it is the likeliest of the others."""
        scores = probabilities.copy()
        scores[:, self.position] = np.where(scores[:, self.position] >= self.probability, 2, -1)
        return scores.argmax(axis=1)


def prediction_table(
    model: Model,
    matrix: NDArray[Any],
    coverage: float | None,
    threshold: Threshold | None,
    copied: pl.DataFrame,
) -> pl.DataFrame:
    """The `copied` columns, then each target's prediction with its bounds or probabilities."""
    if coverage is None:
        results = {"predicted": model.predict(matrix)}
    else:
        bounded = model.predict_with_interval(matrix, coverage)
        results = dict(zip(("predicted", "lower", "upper"), bounded, strict=True))
    columns: dict[str, Any] = {}
    for k, target in enumerate(model.schema.targets):
        if model.schema.classes is None:
            columns |= {f"{target}_{part}": values[:, k] for part, values in results.items()}
            continue
        labels, p = model.schema.classes.tolist(), results["predicted"]
        if len(model.schema.targets) > 1:  # Each of several labels is there or not.
            p = np.column_stack([1 - p[:, k], p[:, k]])
        chosen = threshold.choose(p) if threshold else p.argmax(axis=1)
        columns[f"{target}_predicted"] = pl.Series(labels)[chosen]
        columns |= {f"{target}_probability_{label}": p[:, j] for j, label in enumerate(labels)}
    if clash := columns.keys() & copied.columns:
        raise ValueError(f"cannot keep {clash.pop()!r}: a new column has that name")
    return pl.DataFrame(copied.to_dict() | columns)

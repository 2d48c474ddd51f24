"""The arguments of `fit` as examples, wherever their rows are."""

from dataclasses import replace
from typing import Any

from talweg.cluster import is_distributed
from talweg.data.examples import Examples, to_examples
from talweg.data.survey import read_part
from talweg.learners.options import Options
from talweg.network.rows import LocalRows


def read_examples(
    X: Any,
    y: Any,
    options: Options,
    seed: int,
    *,
    sample_weight: Any = None,
    X_val: Any = None,
    y_val: Any = None,
    **others: Any,
) -> Examples:
    """Check and convert the rows. `others` are the keywords of `to_examples`."""
    if (X_val is None) != (y_val is None):
        raise ValueError("X_val and y_val must be given together.")
    if is_distributed(X):
        from talweg.cluster.partitions import distribute

        if others.get("groups") is not None or others.get("time") is not None:
            raise ValueError("With Dask input, give X_val and y_val in place of groups or time.")
        parts = distribute(X, y, sample_weight, options.classify)
    else:
        parts = LocalRows(read_part(X, y, sample_weight, options.classify))
    examples = to_examples(parts, options.classify, options.class_weight, seed, **others)
    if X_val is None:
        return examples
    given = read_examples(X_val, y_val, options, seed, like=examples.schema)
    return replace(examples, validation=given.rows)

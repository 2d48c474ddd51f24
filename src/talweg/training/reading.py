"""The arguments of `fit` as examples, wherever their rows are."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from talweg.cluster import is_distributed
from talweg.data.coverage import MOST_ROWS, Coverage
from talweg.data.examples import Examples, gather, to_examples
from talweg.data.forms import Form
from talweg.data.part import check_paired, read_part
from talweg.learners.options import Options
from talweg.network.rows import LocalRows

COVERED_CELLS, FEWEST_COVERED = 500_000, 100
MOST_FITS = 16  # A model knows the runs of its last so many warm starts.
_ADVICE = {
    "identifier": "Rename it if it is an input.",
    "label": "It is kept. If it is only an identifier, drop it.",
    "counter": "It is kept. If the order of the rows will mean nothing when you predict, drop it.",
    "group": "If it identifies a specimen with several rows, give its name as groups=.",
    "leak": "If it will not be known when you predict, drop it.",
    "code": "If that marks a gap, replace it by NaN.",
}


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
        check_paired(X, groups=others.get("groups"), time=others.get("time"))
        parts = LocalRows(read_part(X, y, sample_weight, options.classify))
    examples = to_examples(parts, options.classify, options.class_weight, seed, **others)
    for caution in examples.cautions:
        if caution.topic in _ADVICE:
            warnings.warn(f"{caution.finding} {_ADVICE[caution.topic]}", stacklevel=4)
    if X_val is None:
        return examples
    given = read_examples(X_val, y_val, options, seed, like=examples.schema)
    options.loss_function.check(given)
    return replace(examples, validation=given.rows)


def with_coverage(examples: Examples, X: Any, earlier: Sequence[Coverage] = ()) -> Examples:
    """The examples with what a model needs to choose new runs, and to give them back like `X`."""
    columns = examples.schema.columns
    most_rows = max(FEWEST_COVERED, min(MOST_ROWS, COVERED_CELLS // len(columns)))
    sample, is_all = gather(examples.rows, most_rows), examples.n_rows <= most_rows
    coverage = *earlier, Coverage.of(sample, columns, examples.targets, is_all)
    return replace(examples, coverage=coverage[-MOST_FITS:], form=Form.of(X))

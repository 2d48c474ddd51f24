"""Whether a target calls for regression or for classification."""

import math

import polars as pl

from talweg.data.cautions import words_in
from talweg.data.kinds import FEW_LEVELS
from talweg.files.options import Task

_CLASS_WORDS = {"class", "label", "category", "type", "species", "digit", "cluster", "code"}
_MOST_CODED_CLASSES = 100


def choose_task(values: pl.Series, written: pl.Series) -> tuple[Task, str]:
    """The task that a target calls for, and why. `written` is the target as the file has it."""
    if values.dtype == pl.Duration:
        return "regression", "the target holds times, which are predicted in seconds"
    if values.dtype != pl.Float64:
        return "classification", "the target holds labels"
    levels = values.drop_nulls().n_unique() if (values == values.round()).all() else math.inf
    if levels == 2 and values.count() > 2:
        return "classification", "the target has two values"
    if levels <= min(_MOST_CODED_CLASSES, values.count() / 2):
        padded = written.dtype == pl.String and written.str.contains(r"^\s*0\d+\s*$").any()
        if padded or _CLASS_WORDS.intersection(words_in(values.name)[-1:]):
            return "classification", "the target looks like class codes"
        if levels <= FEW_LEVELS:
            return "regression", f"if its {levels} values are classes, give --task classification"
    return "regression", "the target holds numbers"

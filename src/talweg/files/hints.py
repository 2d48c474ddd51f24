"""Judgements that a careful colleague would make on a first look at a table."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from talweg.files import names
from talweg.files.options import Task

_ID_WORDS = {"id", "ids", "uuid", "guid", "idx"}
_COUNTER_NAME = re.compile(
    r"#|no|nr|index|unnamed 0|(row|case|run|sample|specimen|serial|record|trial|test|obs)"
    r"( (no|nr|num|number|#))?"
)
_CLASS_WORDS = {"class", "label", "category", "type", "species", "digit", "cluster", "code"}
_FEW_LEVELS = 20
_MOST_CODED_CLASSES = 100
_LEAK_ROWS = (50, 5000)  # fewer show nothing, and more add nothing


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def is_named_as_identifier(name: str) -> bool:
    return not _ID_WORDS.isdisjoint(_words(name))


def is_identifier(values: pl.Series) -> bool:
    """Whether a column names its rows. A number needs more than to be unique: x may be 1, 2, 3."""
    name = values.name
    named = is_named_as_identifier(name) or bool(_COUNTER_NAME.fullmatch(" ".join(_words(name))))
    if values.dtype == pl.String:
        suspect = named or values.count() >= _FEW_LEVELS
    elif values.dtype == pl.Float64 and (named or name == names.unnamed(1)):
        suspect = _is_whole(values) and (named or _is_serial(values))
    else:
        return False
    return suspect and values.drop_nulls().n_unique() > 0.9 * values.count()


def _is_whole(values: pl.Series) -> bool:
    return bool((values == values.round()).all())


def _is_serial(values: pl.Series) -> bool:
    """Row numbers, or mostly numbers of six digits and more."""
    counts_rows = values[0] in (0, 1) and (values.diff() == 1).all()
    return bool(counts_rows or (values >= 1e5).sum() > 0.9 * values.len())


def choose_task(values: pl.Series, written: pl.Series) -> tuple[Task, str]:
    """The task that a target calls for, and why. `written` is the target as the file has it."""
    if values.dtype != pl.Float64:
        return "classification", "the target holds labels"
    levels = values.drop_nulls().n_unique() if _is_whole(values) else np.inf
    if levels == 2 and values.count() > 2:
        return "classification", "the target has two values"
    if levels <= min(_MOST_CODED_CLASSES, values.count() / 2):
        padded = written.dtype == pl.String and written.str.contains(r"^\s*0\d+\s*$").any()
        if padded or _CLASS_WORDS.intersection(_words(values.name)[-1:]):
            return "classification", "the target looks like class codes"
        if levels <= _FEW_LEVELS:
            return "regression", f"if its {levels} values are classes, give --task classification"
    return "regression", "the target holds numbers"


def cautions(X: pl.DataFrame, y: pl.DataFrame) -> Iterator[str]:
    """What may make a held-out error look better than the model is."""
    if others := _fellow_targets(X.columns, y.columns):
        yield (
            f"Possibly targets too, but used as inputs: {names.listing(others)}. "
            "If they are results, name them with --target or --ignore."
        )
    for column in X:
        if _holds_serial_dates(column):
            yield (
                f"{column.name!r} is read as numbers. If they are a spreadsheet's serial numbers "
                "for dates, format them as dates."
            )
        if is_named_as_identifier(column.name) and column.dtype in (pl.String, pl.Float64):
            yield (
                f"{column.name!r} is used as an input. If it identifies a specimen with several "
                "rows, give it as --group."
            )
    if X.width > 1 and X.height >= _LEAK_ROWS[0]:  # a lone input is meant to give the target away
        rows = np.random.default_rng(0).choice(X.height, min(X.height, _LEAK_ROWS[1]), False)
        X, y = X[rows], y[rows]
        for target in y:
            for name in _giveaways(X, target):
                yield (
                    f"{name!r} all but gives {target.name!r} away. If it will not be known when "
                    "you predict, leave it out with --ignore."
                )


def _holds_serial_dates(values: pl.Series) -> bool:
    named = {"date", "day", "datetime", "timestamp"}.intersection(_words(values.name))
    return bool(named) and values.dtype == pl.Float64 and values.is_between(2e4, 6e4).all()


def _fellow_targets(inputs: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Inputs named like a target, as Y2 is beside Y1 or cooling_load beside heating_load."""

    def family(name: str) -> str:
        words = _words(re.sub(r"\d+|\(.*\)|\[.*\]", " ", name))
        return words[-1] if words and not names.is_unnamed(name) else name

    families = set(map(family, targets))
    fellows = [name for name in inputs if family(name) in families]
    return fellows if len(fellows) <= len(inputs) / 2 else []


def _giveaways(X: pl.DataFrame, target: pl.Series) -> Iterator[str]:
    """Inputs whose order puts like targets side by side. The rows must come shuffled."""
    ranks = target.rank().to_numpy()
    is_class = target.dtype != pl.Float64

    def roughness(order: np.ndarray) -> float:
        steps = np.diff(ranks[order])
        return float(np.count_nonzero(steps) if is_class else steps @ steps)

    least, usual = roughness(np.argsort(ranks)), roughness(np.arange(len(ranks)))
    orders = X.select(pl.all().arg_sort())
    for order in orders:
        if roughness(order.to_numpy()) - least < 0.005 * (usual - least):
            yield order.name

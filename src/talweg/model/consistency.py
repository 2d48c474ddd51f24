"""Whether the parts of a model agree with each other.

A checksum shows only that a file is as it was written. Each of these faults would give wrong
numbers or NaN with no error.
"""

from collections.abc import Iterator
from numbers import Real
from typing import Any, get_args

import numpy as np

from talweg.data.cells import Kind
from talweg.data.schema import Schema
from talweg.losses.link import LARGEST_LOG
from talweg.model.derived import Derived
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.model.spread import Spread
from talweg.network.features import Shape

Checks = Iterator[tuple[Any, str]]  # whether something holds, and what to say if it does not


def check_consistency(model: Model) -> None:
    """Raise ValueError for the first fault. Later checks rely on the earlier ones."""
    for holds, fault in _model(model):
        if not holds:
            raise ValueError(fault)


def _model(model: Model) -> Checks:
    schema, members = model.schema, model.members
    yield from _schema(schema)
    for each_fit in model.coverage:
        yield (
            each_fit.fits(len(schema.columns), len(schema.targets)),
            "its marks of runs are faulty",
        )
    if form := model.form:
        is_form = all(_is_text([form.library, *each.values()]) for each in form[1:])
        yield is_form, "the types of its columns are faulty"
    yield members, "it holds no network"
    shares = np.array([member.share for member in members])
    is_blend = shares[0] > 0 and (shares >= 0).all() and abs(shares.sum() - 1) < 1e-6
    yield is_blend, "the shares of its networks are not positive with a sum of 1"
    is_regression = model.loss.task == "regression"
    kinds = {member.link.kind for member in members}
    of_classes = kinds <= {"two_classes", "classes"} and schema.classes is not None
    of_numbers = kinds == {"numbers"} and schema.classes is None
    is_fitting = of_numbers if is_regression else of_classes or kinds == {"labels"}
    yield is_fitting, "its networks' outputs do not fit its task"
    for member in members:
        yield from _member(member, schema)
    derived = {member.derived for member in members if member.derived}
    yield len(derived) <= 1, "its networks derive different columns"
    for each in derived:
        yield from _derived(each, schema)
    if model.spread is not None:
        yield is_regression, "it has error bars for classes"
        yield from _member(model.spread.noise, schema)
        yield from _spread(model.spread, schema)
    if (territory := model.territory) is not None:
        width, balls = len(schema.columns), len(territory.radii)
        shapes = (width,), (width,), (2, width), (balls, (territory.scales > 0).sum()), (balls,)
        fits = tuple(each.shape for each in territory) == shapes
        yield (
            fits and all(np.isfinite(each).all() for each in territory),
            "its map of rows is faulty",
        )
    is_flat = model.summary.get("flat_target")
    yield not is_flat or len(schema.targets) == 1, "it gives one number for several targets"


def _schema(schema: Schema) -> Checks:
    names = [column.name for column in schema.columns]
    yield names and _is_text(names), "its columns lack names"
    yield not schema.named or _is_distinct(names), "two of its columns have one name"
    yield schema.targets and _is_text(schema.targets), "its targets lack names"
    flags = schema.named, *(column.used for column in schema.columns)
    yield all(isinstance(flag, bool) for flag in flags), "a flag is neither true nor false"
    for column in schema.columns:
        levels, is_text = column.levels, column.kind == "text"
        yield column.kind in get_args(Kind), f"column {column.name!r} is of no known kind"
        are_levels = _is_text(levels) and _is_distinct(levels) if is_text else not levels
        yield are_levels, f"the levels of column {column.name!r} do not fit it"
        is_range = isinstance(column.low, Real) and isinstance(column.high, Real)
        is_range = is_range and (is_text or not column.used or column.low <= column.high)
        yield is_range, f"column {column.name!r} has no range"
    if schema.classes is not None:
        are_labels = schema.classes.ndim == 1 and _is_distinct(schema.classes.tolist())
        yield are_labels, "its classes are not distinct labels"


def _member(member: Member, schema: Schema) -> Checks:
    link, features = member.link, member.architecture.features
    numbers = member.weights, features, link.offset, link.factor
    yield all(np.isfinite(each).all() for each in numbers), "a network's numbers are not finite"
    highest = np.where(link.logs, LARGEST_LOG, np.inf)
    are_bounds = (link.low <= link.high) & (link.high <= highest)
    are_bounds &= (link.low < np.inf) & (link.high > -np.inf)
    yield are_bounds.all(), "the bounds of a network's outputs are out of order"
    yield link.kind == "numbers" or not link.has_logs, "a probability is on a log scale"
    # Columns past the table's own are computed by the model.
    own = features[features[:, 0] < len(schema.columns)]
    is_used, is_text, n_levels = np.array(
        [(column.used, column.kind == "text", len(column.levels)) for column in schema.columns]
    )[own[:, 0].astype(int)].T
    yield is_used.all(), "a network reads a column that is marked as unused"
    is_level = (own[:, 1] == Shape.LEVEL) & is_text.astype(bool)
    yield (own[:, 2] < n_levels)[is_level].all(), "a network reads a level that its column lacks"


def _derived(derived: Derived, schema: Schema) -> Checks:
    fault, used = "its derived columns do not fit its own", dict(enumerate(schema.columns))
    text = {j for j, column in used.items() if column.used and column.kind == "text"}
    numbers = {j for j, column in used.items() if column.used} - text
    yield all({first, second} <= numbers for first, second, _ in derived.contrasts), fault
    for columns, keys, values in derived.lookups:
        yield len(columns) in (1, 2) and set(columns) <= text, fault
        yield keys.ndim == 1 and len(keys) and (np.diff(keys) > 0).all(), fault
        yield values.ndim == 2 and len(values) == len(keys) and np.isfinite(values).all(), fault


def _spread(spread: Spread, schema: Schema) -> Checks:
    levels, scores, width = spread.levels, spread.scores, schema.n_outputs
    fault = "its error bars do not fit its targets"
    yield levels.ndim == 1 and len(levels) and scores.shape == (len(levels), width), fault
    yield spread.floor.shape == (width,) and (spread.floor < np.inf).all(), fault
    yield (np.diff(levels) >= 0).all() and 0 < levels[0] <= levels[-1] < 1, fault
    yield np.isfinite(scores).all() and (np.diff(scores, axis=0) > -1e-9).all(), fault
    noise = spread.noise.link
    yield noise.kind == "numbers" and (noise.floor >= 0).all(), "a variance can be negative"
    if spread.doubt is not None:
        yield from _member(spread.doubt.network, schema)
        yield spread.doubt.network.link.kind == "numbers", fault
        yield spread.doubt.usual.shape == (1,) and spread.doubt.usual[0] > 0, fault
        for each in spread.doubt.scales, spread.doubt.is_relative:
            yield each.shape == (width,) and np.isfinite(each).all(), fault
    if spread.ignorance is not None:
        *variances, is_relative = spread.ignorance
        yield is_relative.shape == (width,), fault
        for each in variances:
            yield each.shape == (len(schema.columns), width), fault
            yield ((each >= 0) & (each < np.inf)).all(), fault


def _is_text(items: Any) -> bool:
    return isinstance(items, list | tuple) and all(isinstance(item, str) for item in items)


def _is_distinct(items: Any) -> bool:
    return len(set(items)) == len(items)

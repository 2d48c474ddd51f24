"""The user's rows as numbers, with what training needs to know of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from talweg.data.cautions import Caution, Inspection
from talweg.data.columns import Column, refuse_infinity
from talweg.data.coverage import Coverage
from talweg.data.folds import Folds, cluster_folds, held_out, local_folds, trained_on
from talweg.data.forms import Form
from talweg.data.moments import Moments
from talweg.data.part import Part, code_labels
from talweg.data.schema import Schema
from talweg.data.survey import Survey
from talweg.network.rows import LocalRows, Rows, Shard

# A split scores at most so many rows, and so many rows times outputs.
MOST_SCORED, SCORED_CELLS = 50_000, 2_000_000
SAMPLED_CELLS = 1_000_000
SAMPLED_ROWS = 2_000, 20_000  # at least and at most
LARGEST_VALUE = 1e150  # its square must be finite


@dataclass(frozen=True)
class Split:
    """Rows to train on, and rows held out from them."""

    train: Rows
    held: Rows | None = None
    most_scored: int = MOST_SCORED

    def __sizeof__(self) -> int:
        """Dask sends a large argument to its workers once, and a small one with every task."""
        return 8 * self.n_training_rows

    @cached_property
    def n_training_rows(self) -> int:
        return self.train.add_up(Shard.size)[0]

    @cached_property
    def scored(self) -> Shard | None:
        """The held-out rows that predictions are kept for."""
        return None if self.held is None else gather(self.held, self.most_scored)


@dataclass(frozen=True)
class Examples:
    """A label is its position among its classes."""

    schema: Schema
    rows: Rows
    n_rows: int
    inputs: Moments
    targets: Moments
    seed: int
    groups: Any = None
    time: Any = None
    validation: Rows | None = None  # the user's own
    coverage: tuple[Coverage, ...] = field(default=(), kw_only=True)  # for the model to keep
    form: Form | None = field(default=None, kw_only=True)
    wild_rows: tuple[int, ...] = ()  # left out for their targets
    cautions: tuple[Caution, ...] = ()

    def on(self, rows: Rows) -> "Examples":
        """The examples with only these of their rows."""
        n_rows, inputs, targets = rows.add_up(_measure, self.schema.columns)
        return replace(self, rows=rows, n_rows=n_rows, inputs=inputs, targets=targets)

    def without(self, wild_rows: Sequence[int]) -> "Examples":
        left_out = tuple(sorted({*self.wild_rows, *wild_rows}))
        return replace(self.on(self.rows.map(without_rows, wild_rows)), wild_rows=left_out)

    @cached_property
    def sample(self) -> Shard:
        """Enough rows for quantiles."""
        return gather(
            self.rows, int(np.clip(SAMPLED_CELLS // len(self.schema.columns), *SAMPLED_ROWS))
        )

    @cached_property
    def folds(self) -> Folds:
        classify = self.schema.classes is not None
        if isinstance(self.rows, LocalRows):
            return local_folds(self.rows.part, self.seed, self.groups, self.time, classify)
        return cluster_folds(self.rows, self.seed, classify)

    def split(self, fold: int, share: float) -> Split:
        most_scored = min(MOST_SCORED, SCORED_CELLS // self.schema.n_outputs)
        if self.validation is not None:
            return Split(self.rows, self.validation, most_scored)
        where = self.folds, self.folds.arc(fold, share)
        train, held = self.rows.map(trained_on, *where), self.rows.map(held_out, *where)
        if not (train.add_up(Shard.size)[0] and held.add_up(Shard.size)[0]):
            raise ValueError(
                "No rows can be held out: that needs two groups or more, and in time order a group "
                "that ends before another begins. Give X_val and y_val, or name a solver and turn "
                "early stopping off."
            )
        return Split(train, held, most_scored)


def to_examples(
    parts: Rows,
    classify: bool,
    class_weight: Any,
    seed: int,
    *,
    groups: Any = None,
    time: Any = None,
    classes: Any = None,
    like: Schema | None = None,
    reviewed: bool = False,
    keep: Collection[str] = (),
    fewest_rows: int = 2,
) -> Examples:
    """Check and convert the rows. With `like`, its columns and classes are kept.

    `groups` and `time` may name columns, which then are no inputs. Unless a table with named
    columns was `reviewed` before, it gets cautions, and loses the identifiers not in `keep`.
    """
    survey: Survey = parts.add_up(Survey.of, classify)
    if not survey.kinds:
        shape = (survey.n_rows, 0)
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")
    if survey.n_rows < (1 if like or classes is not None else fewest_rows):
        raise ValueError(f"X has {survey.n_rows} sample(s), and training needs at least 2 rows.")
    if like is None and classify:
        is_given = classes is not None and len(survey.target_names) == 1
        classes = np.unique(classes) if is_given else survey.classes()
    helpers = [name for name in (groups, time) if isinstance(name, str)]
    if isinstance(groups, str):
        groups = parts.add_up(Part.cells, groups, True)
    if isinstance(time, str):
        time = parts.add_up(Part.cells, time, False)
    named = survey.names is not None
    schema = like or Schema(survey.columns(helpers), named, survey.target_names, classes)
    class_weights = _class_weights(class_weight, schema.classes, survey)

    rows = parts.map(to_shard, schema, class_weights)
    n_rows, inputs, targets = rows.add_up(_measure, schema.columns)
    if not n_rows:
        raise ValueError("Every row's weight is zero.")
    if like is None and fewest_rows > 1 and not targets.count.all():
        raise ValueError(f"The target {schema.targets[targets.count.argmin()]!r} has no values.")
    cautions: list[Caution] = []
    if named and like is None and not reviewed:
        inspection = Inspection(schema, survey, rows, gather(rows, Inspection.n_rows(schema)))
        cautions = inspection.cautions(inputs, targets, keep)
    # An empty column is unused, and does not hide that two rows are copies.
    unused = {*helpers, *(caution.column for caution in cautions if caution.topic == "identifier")}
    if positions := [k for k, column in enumerate(schema.columns) if column.name in unused]:
        rows = rows.map(_emptied, positions)
        n_rows, inputs, targets = rows.add_up(_measure, schema.columns)
    schema = replace(schema, columns=_with_ranges(schema.columns, inputs, n_rows, like is not None))
    return Examples(
        schema, rows, n_rows, inputs, targets, seed, groups, time, cautions=(*cautions,)
    )


def to_shard(part: Part, schema: Schema, class_weights: NDArray[Any] | None = None) -> Shard:
    table = np.ascontiguousarray(part.table.matrix(schema.columns, schema.named), np.float64)
    targets, weights = schema.in_target_order(part.y, part.target_names), part.row_weights
    if targets.shape[1] != len(schema.targets):
        raise ValueError(
            f"y has {targets.shape[1]} columns, but the model has {len(schema.targets)} targets."
        )
    if schema.classes is not None:
        labels, codes = code_labels(targets.ravel())
        known = {None: np.nan} | {label: k for k, label in enumerate(schema.classes.tolist())}
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(
                f"y has the class {unknown[0]!r}, which is not among the model's classes."
            )
        targets = np.array([known[label] for label in labels], float)[codes].reshape(targets.shape)
        if class_weights is not None:
            weights = class_weights[targets[:, 0].astype(int)] * (weights if len(weights) else 1)
    index = np.flatnonzero(weights) if len(weights) else np.arange(len(table))
    return Shard(table, targets, weights, index, part.first_row)


def gather(rows: Rows, limit: int) -> Shard:
    """An even sample of about `limit` of the rows at most, as a compact shard in this process."""
    n_rows = rows.add_up(Shard.size)[0]
    pieces = rows.add_up(_sample, min(1.0, limit / n_rows))
    return join(pieces)


def join(shards: Sequence[Shard]) -> Shard:
    """Compact shards, end to end."""
    if len(shards) == 1:
        return shards[0]
    parts = zip(*((*shard.arrays, shard.row_numbers()) for shard in shards), strict=True)
    table, targets, weights, numbers = map(np.concatenate, parts)
    return Shard(table, targets, weights, np.arange(len(table)), origins=numbers)


def held_out_rows(splits: Sequence[Split]) -> Shard:
    """The scored rows of each split in turn."""
    return join([split.scored for split in splits if split.scored])


def _emptied(shard: Shard, positions: list[int]) -> Shard:
    table = shard.table.copy()  # It may be the user's own array.
    table[:, positions] = np.nan
    return replace(shard, table=table)


def without_rows(shard: Shard, numbers: Sequence[int]) -> Shard:
    return shard.subset(~np.isin(shard.row_numbers(), numbers))


def _sample(shard: Shard, share: float) -> list[Shard]:
    # Steps of √2 are unrelated to the golden steps that deal the folds.
    shard = shard if share == 1 else shard.subset(shard.row_numbers() * np.sqrt(2) % 1 < share)
    index = shard.index
    weights = shard.row_weights[index] if len(shard.row_weights) else shard.row_weights
    rows = shard.table[index], shard.targets[index], weights
    return [Shard(*rows, np.arange(len(index)), origins=shard.row_numbers())]


def _measure(shard: Shard, columns: list[Column]) -> tuple[int, Moments, Moments]:
    inputs, targets = Moments.of(shard.table, shard.index), Moments.of(shard.targets, shard.index)
    if (
        max(inputs.high.max(), -inputs.low.min(), targets.high.max(), -targets.low.min())
        > LARGEST_VALUE
    ):
        refuse_infinity(shard.table, columns)
        raise ValueError(
            f"X or y holds a number beyond ±{LARGEST_VALUE:g}. Use NaN for a missing value."
        )
    return len(shard.index), inputs, targets


def _with_ranges(columns: list[Column], inputs: Moments, n_rows: int, widen: bool) -> list[Column]:
    ranged = []
    for column, count, low, high in zip(
        columns, *(a.tolist() for a in (inputs.count, inputs.low, inputs.high)), strict=True
    ):
        used = column.used if widen else low < high or 0 < count < n_rows
        if column.kind == "text":
            low, high = 0, len(column.levels) - 1
        elif widen:
            low, high = min(low, column.low), max(high, column.high)
        elif not count:
            low = high = 0.0
        is_same = widen and low == column.low and high == column.high
        ranged.append(column if is_same else column._replace(low=low, high=high, used=used))
    return ranged


def _class_weights(
    wanted: Any, classes: NDArray[Any] | None, survey: Survey
) -> NDArray[Any] | None:
    if wanted is None or classes is None:
        return None
    if len(survey.target_names) > 1:
        raise ValueError("class_weight needs one class a row. With several labels, weigh the rows.")
    labels = classes.tolist()
    if wanted == "balanced":
        totals = np.array([survey.labels[label] for label in labels], float)
        return totals.sum() / (np.count_nonzero(totals) * np.where(totals > 0, totals, 1))
    if not isinstance(wanted, dict):
        raise ValueError(f"class_weight must be 'balanced' or a dict of weights, not {wanted!r}.")
    if (
        classes.dtype.kind in "mM"
    ):  # `labels` holds NumPy's dates as Python's, which hash otherwise.
        wanted = {np.array(key, classes.dtype).item(): weight for key, weight in wanted.items()}
    if (unknown := wanted.keys() - set(labels)) and set(labels) - wanted.keys():
        raise ValueError(f"class_weight names {unknown.pop()!r}, which is not a class in y.")
    weights = np.array([wanted.get(label, 1.0) for label in labels], float)
    if not ((weights >= 0) & (weights < np.inf)).all():
        raise ValueError("class_weight must be finite and not negative.")
    return weights

"""How a network that is fed in batches takes in what its first batches did not show."""

from collections.abc import Collection
from dataclasses import fields, replace
from typing import Any

import numpy as np

from talweg.data.cells import level_name
from talweg.data.columns import UNSEEN, Column, reading
from talweg.data.examples import Examples, gather, join
from talweg.data.moments import Moments
from talweg.data.part import Part
from talweg.data.schema import Schema
from talweg.data.survey import Survey
from talweg.data.table import Table
from talweg.learners.encoding import plain_features
from talweg.losses.link import Link
from talweg.losses.loss import Loss
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import Shape
from talweg.network.rows import LocalRows, Shard
from talweg.network.start import starting_weights

SETTLING_ROWS = 100  # A column's or a target's scale is fixed so many rows after its first change.
MOST_LEVELS = 1000


def opened(schema: Schema, constant: Collection[str], X: Any) -> Schema:
    """The schema by which to read X: with its new levels, and reading the `constant` columns."""
    if not (constant or any(column.kind == "text" for column in schema.columns)):
        return schema
    table, columns = Table(X), list(schema.columns)
    for k, position in enumerate(table.positions(columns, schema.named)):
        column = columns[k]
        if position >= 0 and column.name in constant:
            column = column._replace(used=True)
            if column.low > column.high:
                column = _with_kind(column, table, position)._replace(low=np.inf, high=-np.inf)
        if column.used and column.kind == "text" and len(column.levels) < MOST_LEVELS:
            with reading(column.name):
                cells = table.cells(position, as_levels=True)
                unseen = np.unique(cells.values[column.numbers(cells) == UNSEEN]).astype(int)
            added = dict.fromkeys(level_name(cells.levels[code]) for code in unseen.tolist())
            column = column._replace(levels=(*column.levels, *added)[:MOST_LEVELS])
        columns[k] = column
    return replace(schema, columns=columns)


def closed(examples: Examples, before: Schema | None) -> Examples:
    """The examples with the columns unused that still are constant. Empty ones have no range."""
    columns, counts = list(examples.schema.columns), examples.inputs.count.tolist()
    for k, (now, count) in enumerate(zip(examples.schema.columns, counts, strict=True)):
        if before is None:
            columns[k] = now if count else now._replace(low=1.0, high=0.0)
        elif not (was := before.columns[k]).used:
            is_empty = was.low > was.high
            is_alike = not count if is_empty else count == examples.n_rows and now.low == now.high
            columns[k] = was if is_alike else now
    return replace(examples, schema=replace(examples.schema, columns=columns))


def _with_kind(column: Column, table: Table, position: int) -> Column:
    """A column that was empty so far passed for numbers."""
    with reading(column.name):
        if table.cells(position).kind == "number":
            return column
    survey = Survey.of(Part(table, np.empty((0, 1)), [], np.empty(0), 0), False)
    return survey.columns()[position]._replace(name=column.name)


class Growth:
    """The rows so far, as far as the scales of columns and targets still depend on them."""

    def __init__(self, model: Model | None, first: Examples) -> None:
        self.is_young, self.is_settling = model is None, True
        self.outline, self.had_gaps = list[Any](), np.zeros(len(first.schema.columns), bool)
        self.inputs, self.n_rows, self.rows = first.inputs, 0, list[Shard]()
        if model is not None:
            low, high = np.array([(c.low, c.high) for c in model.schema.columns], float).T
            count = np.where(low < high, SETTLING_ROWS, 1.0)
            self.inputs = Moments(count, low, np.zeros_like(low), low, high)
        self.is_loose = np.ones(len(first.schema.targets), bool)  # the targets with no fixed scale
        if model is not None:
            self.is_loose = model.members[0].link.factor == 0

    def take_in(self, examples: Examples, member: Member | None, loss: Loss) -> Member | None:
        """The member with inputs for all that has been seen. Its scales follow the rows so far."""
        self.is_young &= self.n_rows < SETTLING_ROWS
        self.n_rows += examples.n_rows
        link = self._link(examples, loss, member)
        if member is None or link is None:
            return member
        has_gaps = examples.inputs.count < examples.n_rows
        outline = [(c.used, len(c.levels), _date_range(c)) for c in examples.schema.columns]
        if outline != self.outline or self.is_settling or (has_gaps > self.had_gaps).any():
            member = self._with_inputs(examples, member, has_gaps)
            self.outline, self.had_gaps = outline, self.had_gaps | has_gaps
        return member if link is member.link else replace(member, link=link)

    def _with_inputs(self, examples: Examples, member: Member, has_gaps: Any) -> Member:
        past = self.inputs
        # However long a column was constant, that counts as one row, or it would dwarf the rest.
        is_constant = past.low >= past.high
        past = replace(past, count=np.where(is_constant, np.minimum(past.count, 1), past.count))
        is_empty = (past.low > past.high) | (past.count == 0)
        self.inputs = inputs = _where(is_empty, examples.inputs, past + examples.inputs)
        is_loose = (past.count < SETTLING_ROWS) & (inputs.low < inputs.high)
        is_used = [column.used for column in examples.schema.columns]
        self.is_settling = bool((is_used & (past.count < SETTLING_ROWS)).any())
        known = {_identity(feature): i for i, feature in enumerate(member.architecture.features)}
        features = list(member.architecture.features)
        scales = replace(inputs, count=np.where(has_gaps, 0, examples.n_rows))
        scales = replace(scales, squares=inputs.std**2 * np.maximum(scales.count, 1))
        for feature in plain_features(replace(examples, inputs=scales)):
            position, is_number = known.get(_identity(feature)), feature[1] == Shape.LINEAR
            if is_number and not is_loose[int(feature[0])]:
                continue
            if position is None:
                features.append(feature)
            elif is_number:
                features[position] = feature
        return self._widened(member, features, examples.seed)

    def _link(self, examples: Examples, loss: Loss, member: Member | None) -> Link | None:
        link = member.link if member else None
        if examples.schema.classes is not None or not self.is_loose.any():
            return link
        rows = join([*self.rows, gather(examples.rows, 10 * SETTLING_ROWS)])
        targets = Moments.of(rows.targets, rows.index)
        varies, is_loose = targets.low < targets.high, self.is_loose
        self.is_loose = is_loose & ~(varies & (targets.count >= SETTLING_ROWS))
        # Of rows that have all been alike, the last is enough.
        is_alike = not varies[is_loose].any() and targets.count.all()
        self.rows = [gather(LocalRows(rows.subset([-1])), 1) if is_alike else rows]
        if len(rows.index) > 20 * SETTLING_ROWS:
            self.rows = [gather(LocalRows(rows), 10 * SETTLING_ROWS)]
        if link is None:
            return None
        so_far = replace(examples, rows=LocalRows(rows), targets=targets, inputs=self.inputs)
        fresh = loss.head(so_far).link
        return replace(_where(is_loose, fresh, link), low=link.low)

    def _widened(self, member: Member, features: list[Any], seed: int) -> Member:
        """New inputs start with no effect, unless the network has yet to learn anything."""
        old = member.architecture
        table = np.reshape(features, (-1, old.features.shape[1]))
        if np.array_equal(table, old.features):
            return member
        net = Architecture(table, old.hidden, old.n_outputs, old.activation)
        fresh = starting_weights(net, np.random.default_rng([seed, len(table)]))
        added = net.layers(fresh)[0][len(old.features) : -1].ravel() * self.is_young
        weights = np.insert(member.weights, len(old.features) * old.sizes[1], added)
        return replace(member, architecture=net, weights=weights)


def _date_range(column: Column) -> float:
    """A longer one may cover another cycle."""
    return column.high - column.low if column.kind == "date" else 0.0


def _identity(feature: Any) -> tuple[float, ...]:
    """What tells a feature from the others, apart from the scaling of a number."""
    return tuple(feature[: 2 if feature[1] == Shape.LINEAR else 4].tolist())


def _where(chosen: Any, first: Any, second: Any) -> Any:
    """Two dataclasses of vectors, merged item by item."""
    names = [f.name for f in fields(first) if isinstance(getattr(first, f.name), np.ndarray)]
    merged = {n: np.where(chosen, getattr(first, n), getattr(second, n)) for n in names}
    return replace(first, **merged)

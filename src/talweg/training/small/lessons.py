"""What a small network learns from: a model's predictions for real rows, and for mixed ones."""

from typing import NamedTuple

import numpy as np

from talweg.data.examples import Examples, gather
from talweg.learners.encoding import Encoder
from talweg.losses.link import Link
from talweg.model.derived import Derived
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import FIELDS, Feature, Shape
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.objective import Indices, Matrix, Vector

MOST_CELLS = 20_000_000  # rows times features
MOST_FEATURES = 600
# The relevance of features is measured on so many rows and outputs.
PROBED_ROWS, PROBED_OUTPUTS = 50, 8
RAMPS = 12
BLOCK, NEIGHBOURS = 2000, 8  # rows among which a row's partner is one of so many nearest
FEW_VALUES = 30  # A column with no more is never interpolated.
DRAWS = 4  # Among more than two classes, so many are drawn for each row.


class Lessons(NamedTuple):
    """`rows.table` has the values of `features`, less their `means`."""

    features: Matrix
    means: Vector
    derived: Derived | None
    rows: Shard

    def reading(self, columns: Indices) -> "Lessons":
        """With only these of its features."""
        rows = self.rows
        table = np.ascontiguousarray(rows.table[:, columns])
        narrow = Shard(table, rows.targets, rows.row_weights, rows.index)
        return Lessons(self.features[columns], self.means[columns], self.derived, narrow)

    def member(self, trained: Member) -> Member:
        """A network that was trained on these rows, as one that reads the user's columns."""
        like, weights = trained.architecture, trained.weights.astype(float)
        net = Architecture(self.features, like.hidden, like.n_outputs, like.activation)
        first = net.layers(weights)[0]
        first[-1] -= self.means @ first[:-1]
        return Member(net, weights.astype(trained.weights.dtype), trained.link, 1.0, self.derived)


def prepare(
    examples: Examples, teacher: Model, n_rows: int, most_looked_up: int, n_jobs: int | None
) -> Lessons:
    """About `n_rows` rows, in random order. Statistics of levels are used if they are few."""
    rng = np.random.default_rng(examples.seed)
    features, derived = _features(examples, most_looked_up)
    n_rows = min(n_rows, MOST_CELLS // max(len(features), teacher.schema.n_outputs))
    real = gather(examples.rows, n_rows)
    mixed, origins = _mixed(examples, real.table, max(n_rows - len(real.index), 0), rng)
    order = rng.permutation(len(real.index) + len(mixed))
    table, weights = np.vstack([real.table, mixed])[order], real.row_weights
    if len(weights):
        weights = np.append(weights, weights[origins])[order]
    targets = teacher.predict(table, n_jobs)
    values = _values(features, table if derived is None else derived.extend(table))
    means = values.mean(axis=0)
    values -= means
    rows = Shard(values, targets, weights, np.arange(len(values)))
    kind = teacher.members[0].link.kind
    if kind == "two_classes":
        rows.targets = targets[:, 1:].copy()
    lessons = Lessons(features, means, derived, _drawn(rows, rng) if kind == "classes" else rows)
    if len(features) <= MOST_FEATURES:
        return lessons
    relevance = _relevance(teacher, table[:PROBED_ROWS], features, values, targets)
    return lessons.reading(np.sort(np.argsort(-relevance, kind="stable")[:MOST_FEATURES]))


def _relevance(
    teacher: Model, table: Matrix, features: Matrix, values: Matrix, targets: Matrix
) -> Vector:
    """Each feature's squared correlation with the predictions, and its column's share of slopes."""
    targets = targets[:, :PROBED_OUTPUTS]
    targets = (targets - targets.mean(axis=0)) / (targets.std(axis=0) + 1e-300)
    squares = np.einsum("ij,ij->j", values, values) * len(values)
    linear = np.mean((targets.T @ values) ** 2, axis=0) / (squares + 1e-300)
    steps = np.nan_to_num(np.abs(table - table[::-1]))[:, None]
    effects = np.mean((teacher.input_gradient(table) * steps) ** 2, axis=(0, 1))
    shares = np.append(effects / (effects.sum() or 1), 0)  # The last is for derived columns.
    shares = shares[np.minimum(features[:, 0].astype(np.intp), len(effects))]
    # A ramp reads only a part of its column.
    return linear + np.where(features[:, 1] == Shape.RAMP, shares / RAMPS, shares)


def local_encoder(examples: Examples) -> Encoder:
    """For rows on a cluster, that of their sample."""
    is_local = isinstance(examples.rows, LocalRows)
    return Encoder(examples if is_local else examples.on(LocalRows(examples.sample)))


def _features(examples: Examples, most_looked_up: int) -> tuple[Matrix, Derived | None]:
    """More than the network will keep: the race's encodings, and logarithms."""
    encoder, derived = local_encoder(examples), None
    local = encoder.examples
    encoding = encoder.encode(ramps=RAMPS, derived=True)
    if encoding.derivation is not None:
        derived = local.rows.add_up(encoding.derivation.fit)[0]
        if sum(lookup.values.size for lookup in derived.lookups) > most_looked_up:
            encoding, derived = encoder.encode(ramps=RAMPS), None
    features, sample = [*encoding.features], local.sample.table
    for plain in encoder.plain[encoder.plain[:, 1] == Shape.LINEAR]:
        column = int(plain[0])
        values = sample[~np.isnan(sample[:, column]), column]
        low, high = examples.inputs.low[column], examples.inputs.high[column]
        if len(np.unique(values)) <= 2:
            continue
        if (high - low) * plain[3] < 8:  # It has no outliers that would need clipping.
            features.append(plain)
        if 0 < 1.2 * low < high and examples.schema.columns[column].kind == "number":
            scale = 30 / low  # From here on, asinh is a logarithm.
            middle, std = np.median(values) * scale, np.log(values).std()
            features.append(Feature(column, Shape.ASINH, 0, scale, middle, 1 / std))
    return np.reshape(features, (-1, FIELDS)), derived


def _values(features: Matrix, table: Matrix) -> Matrix:
    values = np.empty((len(table), len(features)))
    for first in range(0, len(features), 32):
        some = features[first : first + 32]
        net = Architecture(some, (), len(some), "identity")
        weights = np.eye(len(some) + 1, len(some))
        passing_on = Member(net, weights.ravel(), Link.unscaled("numbers", len(some)))
        values[:, first : first + 32] = passing_on.predict(table)
    return values


def _mixed(
    examples: Examples, table: Matrix, count: int, rng: np.random.Generator
) -> tuple[Matrix, Indices]:
    """Rows between a real row and a neighbour, and the positions of the real ones.

    Each level, gap or value of a coarse column is taken from one of the two.
    """
    origins, columns = rng.integers(len(table), size=count), examples.schema.columns
    is_text = np.array([column.kind == "text" for column in columns])
    partners = _neighbours(table, is_text, rng)
    first, second = table[origins], table[partners[origins, rng.integers(NEIGHBOURS, size=count)]]
    ordered = np.sort(table[:BLOCK], axis=0)
    variety = np.count_nonzero(ordered[1:] > ordered[:-1], axis=0)
    is_coarse = is_text | (variety < min(FEW_VALUES, len(table) / 4))
    # Half of the rows lie on the line through the two, and the others in the box around it.
    along = np.where(rng.random((count, 1)) < 0.5, rng.random((count, 1)), rng.random(first.shape))
    between = first + (1.4 * along - 0.4) * (second - first)
    between = np.clip(between, examples.inputs.low, examples.inputs.high)
    taken = np.where(rng.random(first.shape) < 0.4, second, first)
    return np.where(is_coarse | np.isnan(between), taken, between), origins


def _neighbours(table: Matrix, is_text: Indices, rng: np.random.Generator) -> Indices:
    found = np.empty((len(table), NEIGHBOURS), np.intp)
    for block in np.array_split(rng.permutation(len(table)), -(-len(table) // BLOCK)):
        cells = table[block]
        ranks = [np.searchsorted(np.sort(column), column) for column in cells.T]
        # A level's code is in no order, so it is sent to a random-looking angle.
        angles = 2.4 * np.nan_to_num(cells[:, is_text], nan=-2)
        numbers = np.transpose(ranks)[:, ~is_text] / len(block)
        points = np.hstack([numbers, 0.3 * np.sin(angles), 0.3 * np.cos(angles)], dtype=np.float32)
        distances = (points**2).sum(axis=1) - 2 * points @ points.T
        np.fill_diagonal(distances, np.inf)
        count = min(NEIGHBOURS, max(len(block) - 1, 1))
        nearest = np.argpartition(distances, count - 1, axis=1)[:, np.arange(NEIGHBOURS) % count]
        found[block] = block[nearest]
    return found


def _drawn(rows: Shard, rng: np.random.Generator) -> Shard:
    """The kernels take a class and not its probabilities, so each row gets a few even draws."""
    n_rows = len(rows.index)
    edges = np.floor(DRAWS * rows.targets.cumsum(axis=1) + rng.random((n_rows, 1)))
    counts = np.diff(np.minimum(edges, DRAWS), axis=1, prepend=0)
    index, classes = np.nonzero(counts)
    weights = counts[index, classes] * rows.weights()[index] / DRAWS
    return Shard(rows.table[index], classes[:, None].astype(float), weights, np.arange(len(index)))

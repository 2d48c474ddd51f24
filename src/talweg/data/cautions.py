"""What a careful colleague would point out on a first look at a table."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from talweg.data.kinds import FEW_LEVELS
from talweg.data.moments import Moments
from talweg.data.schema import Schema
from talweg.data.survey import Survey
from talweg.network.rows import Rows, Shard
from talweg.optimize.objective import Matrix, Vector

Topic = Literal["identifier", "label", "counter", "group", "leak", "code", "fellow", "serial date"]
SAMPLED_CELLS, SAMPLED_ROWS = 200_000, (200, 5000)  # at least and at most
FEWEST_FOR_A_LEAK = 50  # rows
# A column is tested against at most so many targets and other inputs.
MOST_TARGETS, MOST_INPUTS = 5, 30
DISTINCT = 0.9  # the share of distinct values from which a column may name its rows
CHANCE = 1e-3  # A dependence is taken for real if luck would give it with less than this chance.

_ID_WORDS = {"id", "ids", "uuid", "guid", "idx"}
_ROW_NAME = re.compile(r"#|no|nr|index|unnamed 0|(row|record|serial)( (no|nr|num|number|#))?")
_COUNTER_NAME = re.compile(r"(case|run|sample|specimen|trial|test|obs)( (no|nr|num|number|#))?")
_CODE = re.compile(r"-?(?:9+(?:\.9+)?|[1-9]\d?0+|(\d)\1\1+|3276[78]|65535|1e\+\d+)|-1")


class Caution(NamedTuple):
    """A finding about a column. Each entrance adds its own advice on the topic.

    An identifier is left out. A column of row numbers on which the target depends is not: it is a
    "label" if it has a name such as id, and a "counter" if it has one such as sample or run.
    """

    topic: Topic
    column: str
    finding: str
    code: float | None = None


def words_in(name: str) -> list[str]:
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


class Inspection:
    """A table with named columns, and a shuffled sample of its rows."""

    def __init__(self, schema: Schema, survey: Survey, rows: Rows, sample: Shard) -> None:
        self.schema, self.survey, self.rows = schema, survey, rows
        order = np.random.default_rng(0).permutation(sample.index)
        self.table, self.targets = sample.table[order], sample.targets[order]

    @staticmethod
    def n_rows(schema: Schema) -> int:
        """The size of the sample."""
        return int(np.clip(SAMPLED_CELLS // len(schema.columns), *SAMPLED_ROWS))

    def cautions(self, inputs: Moments, targets: Moments, keep: Collection[str]) -> list[Caution]:
        """The columns in `keep` are inputs even if they look like identifiers."""
        found = list(self._identifiers(keep))
        left_out = {caution.column for caution in found if caution.topic == "identifier"}
        if len(left_out) == sum(column.used for column in self.schema.columns):
            found, left_out = [], set()
        others = [*self._codes(inputs, targets), *self._leaks(), *self._doubts(inputs)]
        return found + [caution for caution in others if caution.column not in left_out]

    def _identifiers(self, keep: Collection[str]) -> Iterator[Caution]:
        for position, column in enumerate(self.schema.columns):
            if not column.used:
                continue
            name, words = column.name, words_in(column.name)
            is_id = not _ID_WORDS.isdisjoint(words)
            is_label = is_id or bool(_ROW_NAME.fullmatch(" ".join(words)))
            is_named = is_label or bool(_COUNTER_NAME.fullmatch(" ".join(words)))
            if column.kind == "text":
                is_distinct = self._is_distinct_text(position, 2 if is_named else FEW_LEVELS)
            elif column.kind == "number" and (is_named or name == "column_1"):
                is_distinct = self._is_distinct_number(position, is_named)
            else:
                continue
            if not is_distinct or name in keep or position in self.survey.declared:
                is_whole = not (self.table[:, position] % 1 > 0).any()
                if is_id and is_whole and not (is_distinct or position in self.survey.declared):
                    yield Caution("group", name, f"{name!r} is used as an input.")
            elif column.kind == "number" and self._matters(position, is_label or not is_named):
                finding = f"{name!r} numbers the rows, and yet the target depends on it."
                yield Caution("label" if is_label or not is_named else "counter", name, finding)
            else:
                yield Caution("identifier", name, f"{name!r} is left out as an identifier.")

    def _is_distinct_text(self, position: int, fewest: int) -> bool:
        counts = self.survey.levels[position]
        enough = max(DISTINCT * self.survey.n_rows, fewest - 1)
        return len(counts) > enough and max(counts.values()) <= max(4, enough / 100)

    def _is_distinct_number(self, position: int, is_named: bool) -> bool:
        """A number needs a name for that, or else to be serial: x may well be 1, 2, 3."""
        values = self.table[:, position]
        values, n_rows = values[~np.isnan(values)], self.survey.n_rows
        if len(values) <= DISTINCT * len(self.table) or (values % 1).any():
            return False
        count, low, high = self.rows.add_up(_count_distinct, position)
        counts_rows = min(low) in (0, 1) and max(high) - min(low) == n_rows - 1
        is_serial = counts_rows or np.mean(values >= 1e5) > DISTINCT
        return count > DISTINCT * n_rows and bool(is_named or is_serial)

    def _matters(self, position: int, is_label: bool) -> bool:
        """Whether a target depends on a column of distinct numbers."""
        if len(self.schema.columns) == 1:
            return True
        ranks = self.table[:, position].argsort().argsort()
        others = np.delete(self.table, position, axis=1)[:, : min(MOST_INPUTS, len(ranks) // 8)]
        others = _standardized(others)
        for target in self.targets.T[:MOST_TARGETS]:
            steps = np.diff(target[ranks.argsort()])
            is_sorted = (steps >= 0).all() or (steps <= 0).all()
            if self.schema.classes is not None:
                is_sorted = np.count_nonzero(steps) < len(self.schema.classes)
            if is_sorted and is_label:
                return False  # The table was sorted by its target, and then numbered.
            if _depends(_standardized(target[:, None])[:, 0], ranks, others):
                return True
        return False

    def _codes(self, inputs: Moments, targets: Moments) -> Iterator[Caution]:
        names = [c.name if c.kind == "number" else None for c in self.schema.columns]
        by_code: dict[float | None, list[Caution]] = {}
        for caution in find_codes(self.rows, "table", names, inputs, self.table):
            by_code.setdefault(caution.code, []).append(caution)
        for first, *others in by_code.values():
            more = f" So are {_listed([other.column for other in others])}." if others else ""
            yield first._replace(finding=first.finding + more)
        if self.schema.classes is None:
            yield from find_codes(self.rows, "targets", self.schema.targets, targets, self.targets)

    def _leaks(self) -> Iterator[Caution]:
        """Inputs whose order puts like targets side by side. A lone input is meant to do so."""
        if len(self.schema.columns) < 2 or len(self.table) < FEWEST_FOR_A_LEAK:
            return
        orders = np.argsort(self.table.T.copy(), axis=1, kind="stable")
        for name, target in zip(self.schema.targets[:MOST_TARGETS], self.targets.T, strict=False):
            ranks = np.searchsorted(np.sort(target), target).astype(float)
            steps = np.diff(np.vstack([np.sort(ranks), ranks, ranks[orders]]))
            is_class = self.schema.classes is not None
            least, usual, *roughness = (steps != 0 if is_class else steps * steps).sum(axis=1)
            for k in np.flatnonzero(np.array(roughness) - least < 0.005 * (usual - least)):
                column = self.schema.columns[k].name
                yield Caution("leak", column, f"{column!r} all but gives {name!r} away.")

    def _doubts(self, inputs: Moments) -> Iterator[Caution]:
        names = [column.name for column in self.schema.columns]
        if fellows := _fellow_targets(names, self.schema.targets):
            yield Caution(
                "fellow", "", f"Possibly targets too, but used as inputs: {_listed(fellows)}."
            )
        for k in np.flatnonzero((inputs.low >= 2e4) & (inputs.high <= 6e4) & (inputs.count > 0)):
            is_named = {"date", "day", "datetime", "timestamp"}.intersection(words_in(names[k]))
            if is_named and self.schema.columns[k].kind == "number":
                yield Caution("serial date", names[k], f"{names[k]!r} is read as numbers.")


def find_codes(
    rows: Rows, part: str, names: Sequence[str | None], moments: Moments, sample: Matrix
) -> Iterator[Caution]:
    """Round numbers such as -999 that repeat far from a column's other values.

    `part` names the matrix of each shard, and columns whose name is None are passed over.
    """
    for ends in moments.low, moments.high:
        fractions = np.abs(np.nan_to_num(ends)) % 1
        for k in np.flatnonzero((np.abs(ends) >= 1) & ((fractions == 0) | (fractions > 0.89))):
            name, code = names[int(k)], float(ends[k])
            if name is None or not _CODE.fullmatch(f"{code:.10g}"):
                continue
            if _is_far(code, others := sample[sample[:, k] != code, k]):
                count, others_ends = rows.add_up(_apart_from, part, k, code)
                if count > 1 and _is_far(code, np.append(others, others_ends)):
                    finding = f"{name!r} is {code:g} in {count:,} rows, far from its other values."
                    yield Caution("code", name, finding, code)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:6])) + f" and {len(names) - 6} more" * (len(names) > 6)


def _standardized(matrix: Matrix) -> Matrix:
    moments = Moments.of(np.ascontiguousarray(matrix), np.arange(len(matrix)))
    return np.nan_to_num((matrix - moments.mean) / moments.std)


def _depends(target: Vector, ranks: Vector, others: Matrix) -> bool:
    """Test for a trend, slow waves, a change in the other inputs' effects, and quick waves."""
    from scipy.special import fdtrc, ndtr

    n_rows, place = len(target), (ranks[:, None] + 0.5) / len(target)
    waves = np.cos(np.pi * place * np.arange(1, min(12, n_rows // 4) + 1))
    curved = [others, others**2] if n_rows >= 20 * others.shape[1] else [others]
    for known in np.ones((n_rows, 1)), np.hstack([np.ones((n_rows, 1)), *curved]):
        rest = target - known @ np.linalg.lstsq(known, target)[0]
        if rest @ rest < 1e-12 * n_rows:
            continue
        for terms in place, waves, others * (place - 0.5):
            both = np.hstack([known, terms])
            errors, freedom = (
                target - both @ np.linalg.lstsq(both, target)[0],
                n_rows - both.shape[1],
            )
            gain = (rest @ rest - errors @ errors) / max(terms.shape[1], 1)
            ratio = gain * freedom / max(errors @ errors, 1e-30)
            if freedom > 0 and fdtrc(terms.shape[1], freedom, ratio) < CHANCE:
                return True
        rest = rest[ranks.argsort()]
        if ndtr(-abs(rest[1:] @ rest[:-1]) / (rest @ rest) * n_rows**0.5) < CHANCE / 2:
            return True
    return False


def _is_far(code: float, others: Vector) -> bool:
    others = others[~np.isnan(others)]
    if len(np.unique(others)) < 5:
        return False
    low, high = others.min(), others.max()
    distance = max(low - code, code - high)
    is_nines = "999" in f"{code:.10g}"
    return bool(code <= -9 and low >= 0) or distance > (high - low) / (4 if is_nines else 1)


def _apart_from(shard: Shard, part: str, position: int, code: float) -> tuple[int, list[float]]:
    """How often a column holds the code, and the ends of its other values."""
    values = getattr(shard, part)[shard.index, position]
    others = np.append(values[values != code], np.nan)
    return len(values) + 1 - len(others), [np.fmin.reduce(others), np.fmax.reduce(others)]


def _count_distinct(shard: Shard, position: int) -> tuple[int, list[float], list[float]]:
    distinct = np.unique(shard.table[shard.index, position])
    distinct = distinct[~np.isnan(distinct)]
    return len(distinct), distinct[:1].tolist(), distinct[-1:].tolist()


def _fellow_targets(inputs: Sequence[str], targets: Sequence[str]) -> list[str]:
    """Inputs named like a target, as Y2 is beside Y1 or cooling_load beside heating_load."""

    def family(name: str) -> str:
        words = words_in(re.sub(r"\d+|\(.*\)|\[.*\]", " ", name))
        return words[-1] if words and words != ["column"] else name

    families = set(map(family, targets))
    fellows = [name for name in inputs if family(name) in families]
    return fellows if len(fellows) <= len(inputs) / 2 else []

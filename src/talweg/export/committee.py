"""A committee in the one simple form that every export writes out."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.losses.link import Link
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.features import Feature, Shape
from talweg.optimize.objective import Indices, Vector

KEY_BASE = 2**26
UNBOUNDED = 1e300  # stands for infinity, which has no literal


class Inputs(NamedTuple):
    """Features of one shape: `shape((x[column] - center) × scale)`, or `shape(fill)` at a gap."""

    shape: str
    column: Indices
    center: Vector
    scale: Vector
    fill: Vector


class Network(NamedTuple):
    """It adds `share × link(offset + scale × output)` to the result. Biases are the last rows.

    The link's argument is held between `low` and `high`. "exp" applies only where `logs` is set.
    """

    layers: list[NDArray[Any]]
    activation: str
    link: Literal["identity", "exp", "logistic", "softmax"]
    offset: Vector
    scale: Vector
    low: Vector
    high: Vector
    logs: Vector
    share: float


class Group(NamedTuple):
    """Networks that read the same features."""

    inputs: list[Inputs]
    networks: list[Network]


class Lookup(NamedTuple):
    """Further columns: the line of `values` at a row's key, or zeros if `keys` lacks it.

    The key is Σ stride × digit. A text column's digit is its code plus 2, or 0 at a gap.
    """

    columns: Indices
    strides: Indices
    keys: Indices  # in rising order
    values: NDArray[np.float32]


def count_weights(model: Model) -> int:
    """Of all networks, with their biases and the numbers that they look up."""
    looked_up = sum(lookup.values.size for lookup in to_lookups(model))
    return sum(member.architecture.n_weights for member in model.members) + looked_up


def is_multilabel(model: Model) -> bool:
    return model.members[0].link.kind == "labels"


def has_one_class(model: Model) -> bool:
    """Whether the outputs are the probabilities of classes, of which a row has one."""
    return model.schema.classes is not None and not is_multilabel(model)


def output_names(model: Model) -> list[Any]:
    classes: Any = model.schema.classes
    return plain_labels(classes).tolist() if has_one_class(model) else model.schema.targets


def precision(model: Model) -> np.dtype[Any]:
    return np.result_type(*{member.weights.dtype for member in model.members})


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """The labels as numbers or booleans if they all are, and otherwise as `str` objects."""
    numbers = np.array(classes.tolist())
    if classes.dtype.kind not in "mM" and numbers.dtype.kind in "biuf":
        return numbers
    return np.array([str(label) for label in classes], object)


def to_lookups(model: Model) -> list[Lookup]:
    """Those of all networks. Their columns follow the table's own, in this order."""
    lookups = []
    for shared in _first_columns(model):
        for columns, keys, values in shared.tables:
            # The smallest strides keep the keys within 32 bits and a spreadsheet's 15 digits.
            bases = [len(model.schema.columns[column].levels) + 2 for column in columns]
            strides = np.cumprod([1, *bases[:0:-1]])[::-1]
            digits = np.array(np.unravel_index(keys, [KEY_BASE] * len(columns)))
            lookups.append(Lookup(np.array(columns), strides, strides @ digits, values))
    return lookups


def _first_columns(model: Model) -> dict[Any, int]:
    """Where the columns of each set of lookups start. Several networks may share a set."""
    starts, start = {}, len(model.schema.columns)
    for member in model.members:
        if (lookups := _lookups_of(member)) is not None and lookups not in starts:
            starts[lookups], start = start, start + lookups.width
    return starts


def _lookups_of(member: Member) -> Any:
    return getattr(member, "lookups", None)


def to_groups(model: Model) -> list[Group]:
    groups: dict[bytes, Group] = {}
    dtype, starts, n_own = precision(model), _first_columns(model), len(model.schema.columns)
    total = sum(member.share for member in model.members)
    for member in model.members:
        features = member.architecture.features.copy()
        features[features[:, 0] >= n_own, 0] += starts.get(_lookups_of(member), n_own) - n_own
        first, *rest = member.architecture.layers(member.weights)
        if not len(features):  # C has no empty arrays.
            features = np.array([Feature(0, Shape.GAP, height=0.0)])
            first = np.vstack([first, first])
        order = np.argsort(features[:, 1], kind="stable")
        table, heights = features[order, :-1], features[order, -1:]
        layers = [np.vstack([first[order] * heights, first[-1:]]), *rest]
        group = groups.setdefault(table.tobytes(), Group(_by_shape(table), []))
        group.networks.append(_network(member, [w.astype(dtype) for w in layers], total))
    return list(groups.values())


def _by_shape(table: NDArray[Any]) -> list[Inputs]:
    parts = {shape: table[table[:, 1] == shape].T for shape in Shape}
    return [
        Inputs(shape.name.lower(), column.astype(np.int64), center, scale, fill)
        for shape, (column, _, center, scale, fill) in parts.items()
        if len(column)
    ]


def _network(member: Member, layers: list[NDArray[Any]], total: float) -> Network:
    link = member.link
    if link.kind == "two_classes":
        layers[-1] = np.hstack([-layers[-1], layers[-1]])
        link = Link.unscaled(link.kind, 2)
    name: Any = {"two_classes": "logistic", "labels": "logistic", "classes": "softmax"}.get(
        link.kind, "exp" if link.has_logs else "identity"
    )
    low, high = np.clip([link.low, link.high], -UNBOUNDED, UNBOUNDED)
    return Network(
        layers,
        member.architecture.activation,
        name,
        link.offset,
        link.factor,
        low,
        high,
        link.logs.astype(float),
        float(member.share / total),
    )

"""A committee in the one simple form that every export writes out."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.losses.link import Link
from talweg.model.derived import KEY_BASE, Contrast, Derived
from talweg.model.model import Model
from talweg.network.features import Feature, Shape
from talweg.optimize.objective import Indices, Vector

UNBOUNDED = 1e300  # stands for infinity, which has no literal


class Inputs(NamedTuple):
    """Features of one shape: `shape((x[column] - center) × scale)`, or `shape(fill)` at a gap."""

    shape: str
    column: Indices
    center: Vector
    scale: Vector
    fill: Vector


class Network(NamedTuple):
    """It adds `share × link(offset + scale × output)` to the result.

    The link's argument is held between `low` and `high`. "exp" applies only where `logs` is set.
    Equal matrices are one object, so that a file can hold each once.
    """

    heights: NDArray[Any]  # factors on the features; empty if they are part of the first matrix
    matrices: list[NDArray[Any]]  # each is inputs × units
    biases: list[NDArray[Any]]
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


class Committee(NamedTuple):
    """Features read the table's own columns, then one for each contrast, then the lookups'."""

    contrasts: list[Contrast]
    lookups: list[Lookup]
    groups: list[Group]

    @property
    def networks(self) -> list[Network]:
        return [network for group in self.groups for network in group.networks]

    @property
    def matrices(self) -> list[NDArray[Any]]:
        """Each of them once."""
        return list({id(m): m for network in self.networks for m in network.matrices}.values())

    @property
    def n_derived(self) -> int:
        return len(self.contrasts) + sum(lookup.values.shape[1] for lookup in self.lookups)


def count_weights(model: Model) -> int:
    """With biases and the numbers that are looked up. A matrix that networks share counts once."""
    layers = [layer for m in model.members for layer in m.architecture.layers(m.weights)]
    matrices = {_key(layer[:-1]): layer[:-1].size for layer in layers}
    looked_up = sum(lookup.values.size for lookup in _derived(model).lookups)
    return sum(matrices.values()) + sum(layer.shape[1] for layer in layers) + looked_up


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


def to_committee(model: Model) -> Committee:
    derived, lookups = _derived(model), []
    for columns, keys, values in derived.lookups:
        # The smallest strides keep the keys within 32 bits and a spreadsheet's 15 digits.
        bases = [len(model.schema.columns[column].levels) + 2 for column in columns]
        strides = np.cumprod([1, *bases[:0:-1]])[::-1]
        # No row has a negative key, but one keeps a table from being empty.
        if keys[-1] < 0:
            keys, values = 0 * keys[:1], 0 * values[:1]
        keys, values = keys[keys >= 0], values[keys >= 0]
        digits = np.array(np.unravel_index(keys, [KEY_BASE] * len(columns)))
        lookups.append(Lookup(np.array(columns), strides, strides @ digits, values))
    return Committee(list(derived.contrasts), lookups, _groups(model))


def _derived(model: Model) -> Derived:
    return next((member.derived for member in model.members if member.derived), Derived())


def _key(matrix: NDArray[Any]) -> tuple[Any, ...]:
    return matrix.shape, matrix.tobytes()


def _groups(model: Model) -> list[Group]:
    groups: dict[bytes, Group] = {}
    distinct: dict[Any, NDArray[Any]] = {}
    dtype, total = precision(model), sum(member.share for member in model.members)
    firsts = Counter(_key(m.architecture.layers(m.weights)[0][:-1]) for m in model.members)
    for member in model.members:
        features, layers = member.architecture.features, member.architecture.layers(member.weights)
        if member.link.kind == "two_classes":
            layers[-1] = np.hstack([-layers[-1], layers[-1]])
        first, *rest = (layer[:-1] for layer in layers)
        is_shared = firsts[_key(first)] > 1
        if not len(features):  # C has no empty arrays.
            features, first = np.array([Feature(0, Shape.GAP)]), np.zeros((1, first.shape[1]))
        order = np.argsort(features[:, 1], kind="stable")
        table, heights, first = features[order, :-1], features[order, -1], first[order]
        if not is_shared:
            first, heights = first * heights[:, None], heights[:0]
        matrices = [matrix.astype(dtype) for matrix in (first, *rest)]
        network = Network(
            heights.astype(dtype),
            [distinct.setdefault(_key(matrix), matrix) for matrix in matrices],
            [layer[-1].astype(dtype) for layer in layers],
            member.architecture.activation,
            *_link_fields(member.link),
            float(member.share / total),
        )
        groups.setdefault(table.tobytes(), Group(_by_shape(table), [])).networks.append(network)
    return list(groups.values())


def _by_shape(table: NDArray[Any]) -> list[Inputs]:
    parts = {shape: table[table[:, 1] == shape].T for shape in Shape}
    return [
        Inputs(shape.name.lower(), column.astype(np.int64), center, scale, fill)
        for shape, (column, _, center, scale, fill) in parts.items()
        if len(column)
    ]


def _link_fields(link: Link) -> tuple[Any, Vector, Vector, Vector, Vector, Vector]:
    if link.kind == "two_classes":
        link = Link.unscaled(link.kind, 2)
    name = {"two_classes": "logistic", "labels": "logistic", "classes": "softmax"}.get(
        link.kind, "exp" if link.has_logs else "identity"
    )
    low, high = np.clip([link.low, link.high], -UNBOUNDED, UNBOUNDED)
    return name, link.offset, link.factor, low, high, link.logs.astype(float)

"""A committee in the one simple form that every export writes out."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from talweg.losses.link import Link
from talweg.model.member import Member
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


def precision(model: Model) -> np.dtype[Any]:
    return np.result_type(*{member.weights.dtype for member in model.members})


def plain_labels(classes: NDArray[Any]) -> NDArray[Any]:
    """The labels as numbers or booleans if they all are, and otherwise as `str` objects."""
    numbers = np.array(classes.tolist())
    if classes.dtype.kind not in "mM" and numbers.dtype.kind in "biuf":
        return numbers
    return np.array([str(label) for label in classes], object)


def to_groups(model: Model) -> list[Group]:
    groups: dict[bytes, Group] = {}
    dtype = precision(model)
    for member in model.members:
        features = member.architecture.features
        first, *rest = member.architecture.layers(member.weights)
        if not len(features):  # C has no empty arrays
            features = np.array([Feature(0, Shape.GAP, height=0.0)])
            first = np.vstack([first, first])
        order = np.argsort(features[:, 1], kind="stable")
        table, heights = features[order, :-1], features[order, -1:]
        layers = [np.vstack([first[order] * heights, first[-1:]]), *rest]
        group = groups.setdefault(table.tobytes(), Group(_by_shape(table), []))
        group.networks.append(_network(member, [w.astype(dtype) for w in layers]))
    return list(groups.values())


def _by_shape(table: NDArray[Any]) -> list[Inputs]:
    parts = {shape: table[table[:, 1] == shape].T for shape in Shape}
    return [
        Inputs(shape.name.lower(), column.astype(np.int64), center, scale, fill)
        for shape, (column, _, center, scale, fill) in parts.items()
        if len(column)
    ]


def _network(member: Member, layers: list[NDArray[Any]]) -> Network:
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
        float(member.share),
    )

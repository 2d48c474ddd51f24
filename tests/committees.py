"""Models with random weights that use all that an export must handle."""

from dataclasses import replace

import numpy as np
import pandas as pd

from talweg.data.columns import Column
from talweg.data.schema import Schema
from talweg.losses.link import Link
from talweg.losses.squared_error import SquaredError
from talweg.model.derived import KEY_BASE, Contrast, Derived, Lookup
from talweg.model.member import Member
from talweg.model.model import Model
from talweg.network.architecture import Architecture
from talweg.network.features import Feature, Shape
from talweg.network.kernels.activations import ACTIVATIONS

AWKWARD = [
    "say \"hi\" ''' \\",
    "two\nlines\r",
    "*/ x /* {{ p }} %s",
    "what??/",
    "größe ☃ 😀",
    "nul\0inside",
    "nul",
    "",
    "é" * 2100,
]


def mixed_table(rows, seed, levels=AWKWARD):
    rng = np.random.default_rng(seed)
    columns = [
        1e9 + rng.normal(size=rows),
        rng.choice(np.array(levels, object), rows),
        np.datetime64("2020-01-01", "us") + rng.integers(0, 20_000, rows).astype("m8[h]"),
        np.full(rows, 7.0),
        1e-60 * rng.normal(size=rows),
        rng.choice(np.array(["oak", "ash"], object), rows),
    ]
    frame = pd.DataFrame(dict(zip(AWKWARD, columns, strict=False)))
    return frame.mask((rng.random(frame.shape) < 0.1) & (np.arange(6) != 3))


def new_rows():
    return mixed_table(200, 1, [*AWKWARD, "unseen", "nul\0other"])


COLUMNS = [
    Column(AWKWARD[0], "number"),
    Column(AWKWARD[1], "text", tuple(AWKWARD)),
    Column(AWKWARD[2], "date"),
    Column(AWKWARD[3], "number", used=False),
    Column(AWKWARD[4], "number"),
    Column(AWKWARD[5], "text", ("ash", "oak")),
]


KINDS = {"logistic": "two_classes", "softmax": "classes", "labels": "labels"}


def random_features(rng):
    """Every shape on every column that is used."""
    features = [Feature(1, Shape.LEVEL, code, fill=code) for code in range(len(AWKWARD))]
    for column, center, scale in (0, 1e9, 1), (1, 4, 0.3), (2, 18_700, 0.01), (4, 0, 1e60):
        for shape in Shape:
            shift, fill, height = rng.normal(size=3)
            features.append(Feature(column, shape, center + shift / scale, scale, fill, height))
    return rng.permutation(np.array([*features, Feature(5, Shape.LEVEL, 1, fill=1)]))


def random_derived(rng):
    """Lookups of a column and of a pair have keys for gaps and unknown levels, and lack some."""
    digits = np.arange(len(AWKWARD) + 2)
    pairs = (digits[:, None] * KEY_BASE + np.arange(4)).ravel()
    tables = []
    for columns, keys, width in ((1,), digits, 2), ((1, 5), pairs, 1):
        keys = np.append(-1, keys[rng.random(len(keys)) < 0.7])
        tables.append(Lookup(columns, keys, rng.normal(size=(len(keys), width)).astype("float32")))
    return Derived((Contrast(2, 4, False), Contrast(0, 2, True)), tuple(tables))


def twins(member, rng):
    """Two networks that share their hidden matrices, and differ in all else."""
    net, weights = member.architecture, member.weights.copy()
    features = net.features.copy()
    features[:, -1] *= rng.normal(size=len(features))
    *hidden, last = net.layers(weights)
    for part in (*(layer[-1] for layer in hidden), last):
        part *= 0.5
    first = replace(member, share=member.share / 2)
    other = Architecture(features, net.hidden, net.n_outputs, net.activation)
    return [first, replace(first, architecture=other, weights=weights)]


def committee(loss, n_outputs, classes=None, dtypes=("float32",)):
    rng = np.random.default_rng(0)
    tables, members = [random_features(rng), random_features(rng)[:13]], []
    scalings = [(18_700, 0.01), (1 - 3.74e-5, 2e6), (0.1, 0.7), (0, 1), (0, 1)]
    more = [Feature(len(COLUMNS) + k, Shape.LINEAR, *each) for k, each in enumerate(scalings)]
    tables[0], derived = np.vstack([tables[0], more]), random_derived(rng)
    layouts = [(16, 9), (5,), (33, 8, 3), (), (24,), (7, 7)]
    for i, share in enumerate(rng.dirichlet(np.full(len(layouts), 5))):
        net = Architecture(tables[i % 2], layouts[i], n_outputs, ACTIVATIONS[-i % len(ACTIVATIONS)])
        weights = rng.normal(0, 0.3, net.n_weights).astype(dtypes[i % len(dtypes)])
        logs = np.arange(n_outputs) < i % 3  # for none of the targets, for one, or for two
        link = Link.numbers(*rng.uniform(0.2, 1, (2, n_outputs)), logs, 0.1 if i % 2 else -np.inf)
        link = replace(link, high=np.full(n_outputs, 2.0)) if i > 3 else link
        if classes is not None:
            link = Link.unscaled(KINDS[loss], n_outputs)
        members.append(Member(net, weights, link, share, None if i % 2 else derived))
    members[:1] = twins(members[0], rng)
    targets = AWKWARD[: 1 if loss in ("logistic", "softmax") else n_outputs]
    return Model(Schema(COLUMNS, True, targets, classes), SquaredError(), members)


def of_numbers(n_outputs=1, dtype="float32", count=4, shapes=Shape, activations=ACTIVATIONS):
    """A network for each activation, on `count` features of each shape.

    They read three columns, a relative contrast and a plain one.
    """
    rng = np.random.default_rng(0)
    features = np.array(
        [
            Feature((shape + k) % 5, shape, *rng.uniform(0.2, 1, 4))
            for shape in shapes
            for k in range(count)
        ]
    )
    members, derived = [], Derived((Contrast(0, 1, True), Contrast(2, 0, False)))
    for i, activation in enumerate(activations):
        net = Architecture(features, (4,), n_outputs, activation)
        link = Link.numbers(*rng.uniform(0.2, 1, (2, n_outputs)), np.arange(n_outputs) < i % 3, 0.1)
        weights = rng.normal(0, 0.3, net.n_weights).astype(dtype)
        members.append(Member(net, weights, link, 1 / len(activations), derived))
    members[1:2] = twins(members[1], rng)
    columns = [Column(name, "number", low=-2.0, high=2.0) for name in "abc"]
    return Model(Schema(columns, True, list("uvwxyz")[:n_outputs]), SquaredError(), members)

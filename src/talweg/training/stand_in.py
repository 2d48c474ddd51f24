"""An ordinary network in the place of a model's waves, so that training can go on.

The weights of waves are large and cancel each other, and the smallest step of a gradient method
ruins them. The stand-in learns their predictions at random points within the columns' ranges.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from talweg.data.examples import Split
from talweg.learners.design import Design
from talweg.learners.learner import Job
from talweg.learners.plain import Plain
from talweg.losses.link import with_logs
from talweg.losses.loss import Head, formulas
from talweg.model.member import Member
from talweg.model.model import Model, blend
from talweg.model.summary import Summary
from talweg.network.architecture import Architecture
from talweg.network.features import Shape
from talweg.network.kernels.losses import Formula
from talweg.network.rows import LocalRows, Shard
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.objective import Matrix
from talweg.optimize.stopping import Stopping

POINTS, HIDDEN, BATCH, STEPS = 8000, (48, 48), 128, 1500
GAP_SHARE = 0.1


def has_waves(model: Model) -> bool:
    return any(
        c["activation"] == "sine" and c["share"] for c in model.summary.get("candidates", ())
    )


def without_waves(model: Model) -> Model:
    if not has_waves(model):
        return model
    waves = [member for member in model.members if member.architecture.activation == "sine"]
    others = [member for member in model.members if member.architecture.activation != "sine"]
    stand_in, design = _imitate(model, waves)
    candidates: Any = [
        {**c, **design.describe(), "networks": 1} if c["activation"] == "sine" else c
        for c in model.summary["candidates"]
    ]
    members = [stand_in, *others] if model.members[0] is waves[0] else [*others, stand_in]
    return replace(model, members=members, summary=model.summary | Summary(candidates=candidates))


def _imitate(model: Model, waves: list[Member]) -> tuple[Member, Design]:
    seed, link = model.summary["seed"], waves[0].link
    table, features = _random_rows(
        model, waves[0].architecture.features, np.random.default_rng(seed)
    )
    predicted = blend(waves, table)[0]
    if link.kind == "numbers":
        # New rows may hold any target, so the stand-in has no log scale.
        low, high = link.finish(np.array([link.low, link.high]))
        offset, factor = predicted.mean(axis=0), predicted.std(axis=0)
        link = replace(link.numbers(offset, factor), low=low, high=high)
        outputs = (predicted - offset) / np.where(factor, factor, 1)
    else:
        logs = with_logs(np.array([predicted, 1 - predicted]), np.array(True)).clip(-20)
        centered = logs[0] - logs[0].mean(axis=1, keepdims=True)
        outputs = centered if link.kind == "classes" else (logs[0] - logs[1])[:, -link.n_outputs :]
    width = link.n_outputs
    design = Design(
        Architecture(features, HIDDEN, width, "silu"),
        Head(link.unscaled("numbers", width), formulas(width, Formula.SQUARED)),
        SOAP(0.02, batch_size=BATCH, schedule="linear", steps_per_iteration=STEPS),
        Stopping(1, tol=0),
        "float32",
    )
    rows = LocalRows(Shard(table, np.ascontiguousarray(outputs), np.empty(0), np.arange(POINTS)))
    learner = Plain(design)
    member = learner.fit(Job(learner, Split(rows), (seed,)), None).members[0]
    return replace(member, link=link, share=sum(each.share for each in waves)), design


def _random_rows(model: Model, features: Matrix, rng: np.random.Generator) -> tuple[Matrix, Matrix]:
    """Rows across the training range, and the waves' features with numbers standardized on them."""
    table, features = np.empty((POINTS, len(model.schema.columns))), features.copy()
    for position, column in enumerate(model.schema.columns):
        own = features[:, 0] == position
        if column.kind == "text":
            table[:, position] = rng.integers(max(len(column.levels), 1), size=POINTS)
        else:
            table[:, position] = rng.uniform(column.low, column.high, POINTS)
            middle, scale = (
                (column.low + column.high) / 2,
                12**0.5 / (column.high - column.low or 1),
            )
            is_number = own & np.isin(features[:, 1], [Shape.LINEAR, Shape.ASINH])
            features[is_number, 1:] = Shape.LINEAR, middle, scale, 0, 1
        if (features[own, 1] == Shape.GAP).any():
            table[rng.random(POINTS) < GAP_SHARE, position] = np.nan
    return table, features

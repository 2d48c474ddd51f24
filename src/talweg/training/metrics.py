"""Scoring a model on new rows."""

from typing import Any

from talweg.data.examples import to_shard
from talweg.data.part import read_part
from talweg.losses.loss import Scored
from talweg.model.model import Model


def evaluate(model: Model, X: Any, y: Any, sample_weight: Any = None) -> dict[str, Any]:
    """The model's errors on labelled rows."""
    schema = model.schema
    shard = to_shard(read_part(X, y, sample_weight, schema.classes is not None), schema)
    if not len(shard.index):
        raise ValueError("There are no rows to score.")
    return model.loss.measure(schema, Scored(shard, model.predict(shard.chosen(shard.table))))

"""The curvature of a model's training error."""

from typing import Any

from talweg.learners.options import Options
from talweg.model.model import Model
from talweg.network.objective import NetworkObjective
from talweg.optimize.derivatives.spectrum import Curvature, measure_curvature
from talweg.training.reading import read_examples


def curvature(model: Model, X: Any, y: Any, options: Options, sample_weight: Any) -> Curvature:
    """It is measured on these rows, at the leading network's weights and with its decay."""
    examples = read_examples(X, y, options, 0, sample_weight=sample_weight, like=model.schema)
    leader, alpha = model.members[0], model.summary["candidates"][0]["alpha"]
    rows = examples.rows.map(leader.derived.extend_shard) if leader.derived else examples.rows
    objective = NetworkObjective(
        leader.architecture,
        model.loss.formulas(examples, leader.link),
        rows.map(leader.link.scale_targets),
        0.0 if isinstance(alpha, str) else alpha,
        "float64",
        options.n_jobs,
    )
    return measure_curvature(objective, leader.weights.astype(float))

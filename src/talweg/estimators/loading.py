"""From a model to an estimator."""

import os

from talweg.estimators.classifier import MLPClassifier
from talweg.estimators.parameters import from_json
from talweg.estimators.regressor import MLPRegressor
from talweg.model import file


def load(path: str | os.PathLike[str]) -> MLPRegressor | MLPClassifier:
    """Open a model that `save` or `talweg fit` wrote. Opening it runs no code from the file."""
    model = file.load(path)
    kind = MLPRegressor if model.schema.classes is None else MLPClassifier
    estimator = kind(**from_json(model.summary.get("parameters")) or {})
    estimator._flat_target = model.summary.get("flat_target", len(model.schema.targets) == 1)
    estimator._adopt_model(model)
    return estimator

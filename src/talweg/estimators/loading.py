"""From a model to an estimator."""

import os

from talweg.estimators.classifier import MLPClassifier
from talweg.estimators.parameters import from_json
from talweg.estimators.regressor import MLPRegressor
from talweg.model import file


def load(path: str | os.PathLike[str]) -> MLPRegressor | MLPClassifier:
    """Open a model that `save` or `talweg fit` wrote. Opening it runs no code from the file."""
    model = file.load(path)
    kind = MLPRegressor if model.loss.task == "regression" else MLPClassifier
    estimator = kind()
    try:
        # The file may come from a subclass, which has parameters of its own.
        saved, known = from_json(model.summary.get("parameters")) or {}, estimator.get_params()
        estimator.set_params(**{name: saved[name] for name in saved.keys() & known.keys()})
        estimator._flat_target = model.summary.get("flat_target", len(model.schema.targets) == 1)
        estimator._adopt_model(model)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: its summary cannot be read.") from error
    return estimator

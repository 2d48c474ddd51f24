"""The scikit-learn face of Talweg."""

from talweg.estimators.classifier import MLPClassifier
from talweg.estimators.loading import load
from talweg.estimators.regressor import MLPRegressor
from talweg.estimators.sweeps import SweepResult, compare, sweep

__all__ = ["MLPClassifier", "MLPRegressor", "SweepResult", "compare", "load", "sweep"]

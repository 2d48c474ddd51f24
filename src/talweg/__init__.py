"""Feedforward neural networks with no learning rate to pick."""

import importlib
from typing import Any

__version__ = "0.1.0"

# Names load on first use: scikit-learn and Numba take over a second to import.
_MODULES: dict[str, list[str]] = {
    "estimators": ["MLPClassifier", "MLPRegressor", "compare", "load", "sweep"],
    "optimize.minibatch.adam": ["Adam"],
    "optimize.minibatch.sgd": ["SGD"],
    "optimize.minibatch.soap": ["SOAP"],
    "optimize.minibatch.terms": ["SumOfTerms"],
    "optimize.methods.conjugate": ["ConjugateGradient", "ScaledConjugateGradient"],
    "optimize.methods.steepest_descent": ["SteepestDescent"],
    "optimize.methods.gradient_descent": ["GradientDescent", "Momentum"],
    "optimize.methods.levenberg": ["LevenbergMarquardt"],
    "optimize.multivariate": ["check_gradient", "curvature", "least_squares", "minimize"],
    "optimize.methods.quasi_newton": ["BFGS", "LBFGS"],
    "optimize.methods.quickprop": ["Quickprop"],
    "optimize.methods.rprop": ["Rprop"],
    "optimize.derivatives.spectrum": ["Curvature"],
    "optimize.univariate": ["bracket", "brent", "golden_section"],
    "plots.landscapes": ["plot_line_search", "plot_paths", "plot_surface"],
    "plots.runs": ["plot_comparison", "plot_history", "plot_sweep"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_SUBPACKAGES = ("torch",)

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return importlib.import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]

"""The table of methods. A new method is one file and one row here."""

from talweg.optimize.conjugate import ConjugateGradient, ScaledConjugateGradient
from talweg.optimize.descent import SteepestDescent
from talweg.optimize.gradient_descent import GradientDescent, Momentum
from talweg.optimize.levenberg import LevenbergMarquardt
from talweg.optimize.method import Method, check_choice
from talweg.optimize.minibatch.adam import Adam
from talweg.optimize.minibatch.sgd import SGD
from talweg.optimize.minibatch.soap import SOAP
from talweg.optimize.quasi_newton import BFGS, LBFGS
from talweg.optimize.quickprop import Quickprop
from talweg.optimize.rprop import Rprop

METHODS: dict[str, type[Method]] = {
    "gd": GradientDescent,
    "momentum": Momentum,
    "steepest": SteepestDescent,
    "cg": ConjugateGradient,
    "scg": ScaledConjugateGradient,
    "bfgs": BFGS,
    "lbfgs": LBFGS,
    "lm": LevenbergMarquardt,
    "rprop": Rprop,
    "quickprop": Quickprop,
    "sgd": SGD,
    "adam": Adam,
    "soap": SOAP,
}


def resolve(method: str | Method) -> Method:
    """A configured method as it is, or the named one at its defaults."""
    if isinstance(method, Method):
        return method
    check_choice("The method", method, METHODS)
    return METHODS[method]()

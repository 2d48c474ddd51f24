"""The table of methods. A new method is one file and one row here."""

from talweg.optimize.method import Method, check_choice
from talweg.optimize.methods.conjugate import ConjugateGradient, ScaledConjugateGradient
from talweg.optimize.methods.gradient_descent import GradientDescent, Momentum
from talweg.optimize.methods.levenberg import LevenbergMarquardt
from talweg.optimize.methods.newton import Newton
from talweg.optimize.methods.quasi_newton import BFGS, LBFGS
from talweg.optimize.methods.quickprop import Quickprop
from talweg.optimize.methods.rprop import Rprop
from talweg.optimize.methods.steepest_descent import SteepestDescent
from talweg.optimize.minibatch.adam import Adam
from talweg.optimize.minibatch.rmsprop import RMSprop
from talweg.optimize.minibatch.sgd import SGD
from talweg.optimize.minibatch.soap import SOAP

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
    "rmsprop": RMSprop,
    "soap": SOAP,
}
# A Hessian takes a pass over the rows for each weight, so Newton's is no solver for networks.
FUNCTION_METHODS: dict[str, type[Method]] = METHODS | {"newton": Newton}
SCIPYS_NAMES = {"l-bfgs-b": "lbfgs"}


def resolve(method: str | Method) -> Method:
    """A configured method as it is, or the named one at its defaults."""
    if isinstance(method, Method):
        return method
    name = SCIPYS_NAMES.get(method.lower(), method.lower()) if isinstance(method, str) else method
    check_choice("The method", name, FUNCTION_METHODS)
    return FUNCTION_METHODS[name]()

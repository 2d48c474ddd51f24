# The public names. Type checkers read this list, and so does `__init__.py`.

from . import torch as torch
from .estimators import MLPClassifier as MLPClassifier
from .estimators import MLPRegressor as MLPRegressor
from .estimators import compare as compare
from .estimators import load as load
from .estimators import sweep as sweep
from .optimize.curves import curve_fit as curve_fit
from .optimize.derivatives.spectrum import Curvature as Curvature
from .optimize.fitting import least_squares as least_squares
from .optimize.methods.conjugate import ConjugateGradient as ConjugateGradient
from .optimize.methods.conjugate import ScaledConjugateGradient as ScaledConjugateGradient
from .optimize.methods.gradient_descent import GradientDescent as GradientDescent
from .optimize.methods.gradient_descent import Momentum as Momentum
from .optimize.methods.levenberg import LevenbergMarquardt as LevenbergMarquardt
from .optimize.methods.newton import Newton as Newton
from .optimize.methods.quasi_newton import BFGS as BFGS
from .optimize.methods.quasi_newton import LBFGS as LBFGS
from .optimize.methods.quickprop import Quickprop as Quickprop
from .optimize.methods.rprop import Rprop as Rprop
from .optimize.methods.steepest_descent import SteepestDescent as SteepestDescent
from .optimize.minibatch.adam import Adam as Adam
from .optimize.minibatch.rmsprop import RMSprop as RMSprop
from .optimize.minibatch.sgd import SGD as SGD
from .optimize.minibatch.soap import SOAP as SOAP
from .optimize.minibatch.terms import SumOfTerms as SumOfTerms
from .optimize.multivariate import check_gradient as check_gradient
from .optimize.multivariate import curvature as curvature
from .optimize.multivariate import minimize as minimize
from .optimize.univariate import bracket as bracket
from .optimize.univariate import brent as brent
from .optimize.univariate import golden_section as golden_section
from .plots.landscapes import plot_line_search as plot_line_search
from .plots.landscapes import plot_paths as plot_paths
from .plots.landscapes import plot_surface as plot_surface
from .plots.models import plot_decision_boundary as plot_decision_boundary
from .plots.models import plot_fit as plot_fit
from .plots.runs import plot_comparison as plot_comparison
from .plots.runs import plot_history as plot_history
from .plots.runs import plot_sweep as plot_sweep

__version__: str

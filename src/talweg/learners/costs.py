"""What training costs, in multiply-adds, of which a core does some 10¹¹ a second.

No clock is read, so a busy machine gives the same model.
"""

from talweg.network.architecture import Architecture
from talweg.optimize.method import Method
from talweg.optimize.methods.levenberg import LevenbergMarquardt, default_corrections
from talweg.optimize.minibatch.soap import LONGEST_SIDE, SOAP

INTERPRETER = 2e7  # what the Python code of an iteration is worth


def soap_step(net: Architecture, batch_size: int) -> float:
    work = float(batch_size * net.gradient_cost)
    for m, n in net.shapes:
        rotated = [side for side in (m, n) if side <= LONGEST_SIDE]
        work += 2.3 * m * max(n, 16) * sum(rotated) + 0.15 * sum(side**3 for side in rotated)
    return work


def lm_iteration(net: Architecture, n_rows: int) -> float:
    size = net.n_weights
    matrix = n_rows * (net.n_outputs * size**2 / 2 + 4 * net.row_cost)
    gradient = n_rows * net.gradient_cost + INTERPRETER / 4
    return 1.8 * matrix + 3 * size**3 + default_corrections(size) * gradient + INTERPRETER


def iteration(net: Architecture, method: Method, n_rows: int) -> float:
    if isinstance(method, LevenbergMarquardt):
        return lm_iteration(net, n_rows)
    if isinstance(method, SOAP):
        size = min(method.batch_size or n_rows, n_rows)
        return (method.steps_per_iteration or n_rows / size) * soap_step(net, size)
    return n_rows * net.gradient_cost

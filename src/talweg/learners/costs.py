"""What training costs, in the multiply-adds of a gradient, of which a core does some 10¹¹ a second.

No clock is read, so a busy machine gives the same model. Each cost is a sum of terms, whose
factors `python -m benchmarks.fit_costs` fits to timings and writes to costs.json.
"""

import json
from importlib import resources

from talweg.network.architecture import Architecture
from talweg.network.sharing import Sharing
from talweg.optimize.method import Method
from talweg.optimize.methods.levenberg import LevenbergMarquardt, default_corrections
from talweg.optimize.minibatch.soap import LONGEST_SIDE, SOAP

FACTORS = json.loads(resources.files("talweg.learners").joinpath("costs.json").read_text("utf-8"))
FACTORS["gradient"] = 1.0


def soap_terms(net: Architecture, batch_size: int, sharing: Sharing | None) -> dict[str, float]:
    shapes = net.shapes if sharing is None else sharing.block_shapes
    rotated = [(m, n, side) for m, n in shapes for side in (m, n) if side <= LONGEST_SIDE]
    return {
        "gradient": batch_size * net.gradient_cost,
        "rotation": sum(m * max(n, 16) * side for m, n, side in rotated),
        "basis": sum(side**3 for *_, side in rotated),
        "unfolding": 0 if sharing is None else sharing.copies * net.n_weights,
    }


def lm_terms(net: Architecture, n_rows: int) -> dict[str, float]:
    size, corrections = net.n_weights, default_corrections(net.n_weights)
    return {
        "gradient": corrections * n_rows * net.gradient_cost,
        "matrix": n_rows * (net.n_outputs * size**2 / 2 + 4 * net.row_cost),
        "factorization": size**3,
        "interpreter": 1 + corrections / 4,
    }


def soap_step(net: Architecture, batch_size: int, sharing: Sharing | None = None) -> float:
    return _total(soap_terms(net, batch_size, sharing))


def lm_iteration(net: Architecture, n_rows: int) -> float:
    return _total(lm_terms(net, n_rows))


def iteration(
    net: Architecture, method: Method, n_rows: int, sharing: Sharing | None = None
) -> float:
    if isinstance(method, LevenbergMarquardt):
        return lm_iteration(net, n_rows)
    if isinstance(method, SOAP):
        n_terms = n_rows * (sharing.copies if sharing else 1)
        size = min(method.batch_size or n_terms, n_terms)
        return (method.steps_per_iteration or n_terms / size) * soap_step(net, size, sharing)
    return n_rows * net.gradient_cost


def _total(terms: dict[str, float]) -> float:
    return sum(FACTORS[name] * amount for name, amount in terms.items())

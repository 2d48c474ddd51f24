"""How much work solver="auto" may do, and what training costs.

Work is counted in multiply-adds, of which a core does some 10¹¹ a second. The factors here were
fitted to timings. No clock is read, so a busy machine gives the same model.
"""

from typing import NamedTuple

from talweg.learners.design import Design
from talweg.network.architecture import Architecture
from talweg.optimize.methods.levenberg import default_corrections
from talweg.optimize.minibatch.soap import LONGEST_SIDE, SOAP


class Effort(NamedTuple):
    work: float  # relative to "standard"
    racing: tuple[float, float]  # its share for each candidate's first runs, with 1 and 5 folds
    candidates: int
    finalists: int
    scored_rows: int  # wanted for choosing among designs
    cluster_iterations: int


EFFORTS = {
    "quick": Effort(0.04, (1.0, 1.0), 2, 2, 0, 10),
    "standard": Effort(1.0, (0.25, 0.6), 6, 4, 1200, 30),
    "thorough": Effort(5.0, (0.15, 0.35), 8, 5, 2400, 150),
}
LEAST_WORK = 1.35e11
WORK_A_ROW = 3.8e7
FEW_ROWS, MANY_ROWS = 250, 50_000  # work shrinks below the one, and grows slowly above the other
USUAL_STEP = 7e6  # on 64×64 units and a narrow table
INTERPRETER = 2e7  # what the Python code of an iteration is worth


def total_work(effort: Effort, n_rows: int, net: Architecture) -> float:
    """More for a wide table or a large network, of which `net` is an example."""
    if n_rows > MANY_ROWS:
        work = WORK_A_ROW * MANY_ROWS * (n_rows / MANY_ROWS) ** 0.25
    else:
        work = max(LEAST_WORK * min(1.0, n_rows / FEW_ROWS), WORK_A_ROW * n_rows)
    return effort.work * work * max(1.0, soap_step(net, 256) / USUAL_STEP) ** 0.7


def soap_step(net: Architecture, batch_size: int) -> float:
    work = 3.0 * batch_size * net.row_cost
    for m, n in net.shapes:
        rotated = [side for side in (m, n) if side <= LONGEST_SIDE]
        work += 2.3 * m * max(n, 16) * sum(rotated) + 0.15 * sum(side**3 for side in rotated)
    return work


def lm_iteration(net: Architecture, n_rows: int) -> float:
    size = net.n_weights
    matrix = n_rows * (net.n_outputs * size**2 / 2 + 4 * net.row_cost)
    gradient = 3 * n_rows * net.row_cost + INTERPRETER / 4
    return 1.8 * matrix + 3 * size**3 + default_corrections(size) * gradient + INTERPRETER


def iteration_work(design: Design, n_rows: int) -> float:
    method = design.method
    if not isinstance(method, SOAP):
        return lm_iteration(design.architecture, n_rows)
    size = min(method.batch_size or n_rows, n_rows)
    return (method.steps_per_iteration or n_rows / size) * soap_step(design.architecture, size)

"""How much work solver="auto" may do, in the multiply-adds of `learners.costs`."""

from talweg.learners.costs import soap_step
from talweg.learners.options import Effort
from talweg.network.architecture import Architecture

LEAST_WORK = 1.35e11
WORK_A_ROW = 3.8e7
FEW_ROWS, MANY_ROWS = 250, 50_000  # work shrinks below the one, and grows slowly above the other
USUAL_STEP = 7e6  # on 64×64 units and a narrow table


def total_work(effort: Effort, n_rows: int, net: Architecture) -> float:
    """More for a wide table or a large network, of which `net` is an example."""
    if n_rows > MANY_ROWS:
        work = WORK_A_ROW * MANY_ROWS * (n_rows / MANY_ROWS) ** 0.25
    else:
        work = max(LEAST_WORK * min(1.0, n_rows / FEW_ROWS), WORK_A_ROW * n_rows)
    return effort.work * work * max(1.0, soap_step(net, 256) / USUAL_STEP) ** 0.7

"""How much work solver="auto" may do, in the multiply-adds of `learners.costs`."""

from talweg.learners.costs import soap_step
from talweg.learners.options import Effort
from talweg.network.architecture import Architecture

LEAST_WORK = 2e11
WORK_A_ROW = 5.6e7
FEW_ROWS, MANY_ROWS = 250, 50_000  # work shrinks below the one, and grows slowly above the other
FIRST_RUN = 4e9  # This is the work of a candidate's first run on a thousand rows.
USUAL_STEP = 7e6  # This is the work of one step of a 64×64 network on a narrow table.


def total_work(effort: Effort, n_rows: int, net: Architecture) -> float:
    """More for a wide table or a large network, of which `net` is an example."""
    work = max(LEAST_WORK * min(1.0, n_rows / FEW_ROWS), WORK_A_ROW * min(n_rows, MANY_ROWS))
    return effort.work * work * max(1.0, n_rows / MANY_ROWS) ** 0.25 * _width(net)


def first_run(n_rows: int) -> float:
    """The work that shows a candidate's worth on one fold of a narrow table."""
    rows = max(min(n_rows, MANY_ROWS), min(700, 3 * n_rows))
    return FIRST_RUN * (rows / 1000) ** 0.65 * max(1.0, n_rows / MANY_ROWS) ** 0.35


def first_work(effort: Effort, n_rows: int, net: Architecture) -> float:
    """Most candidates have hundreds of inputs on any table, so only a very wide one gets more."""
    return effort.first_runs * first_run(n_rows) * max(1.0, _width(net) / 2)


def _width(net: Architecture) -> float:
    return max(1.0, soap_step(net, 256) / USUAL_STEP) ** 0.7

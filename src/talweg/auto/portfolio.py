"""The kinds of network that solver="auto" tries.

The portfolios were picked for a low error of their blend on the 22 benchmark tables, and the
specialists for linear targets and for tables with useless columns.
"""

from typing import NamedTuple

from talweg.network.features import Shape


class Candidate(NamedTuple):
    hidden: tuple[int, ...]
    activation: str
    solver: str = "soap"
    rate: float = 0.03
    decay: float = 0.01
    sparsity: float = 0.0
    numbers: Shape = Shape.SOFT
    ramps: int = 0  # for each numeric column
    ramp: Shape = Shape.RAMP
    number_noise: float = 0.0
    ramp_noise: float = 0.0
    hidden_noise: float = 0.0


LINEAR = Candidate((), "identity", "lm", numbers=Shape.LINEAR)
SMOOTH = Candidate((10, 8), "tanh", "lm", numbers=Shape.LINEAR)
PLAIN = Candidate((64, 64, 64), "silu", decay=0.1)
COARSE = Candidate((64, 64, 64), "silu", decay=0.1, ramps=6, ramp_noise=0.12)
ROUGH = Candidate((128, 64), "tanh", rate=0.02)
FINE = Candidate((128, 64), "tanh", decay=0.03, ramps=12, ramp_noise=0.03, hidden_noise=0.1)
BLURRED = Candidate((48, 48, 48), "silu", rate=0.02, number_noise=0.2, hidden_noise=0.1)
STEPPED = Candidate(
    (48, 48, 48), "silu", numbers=Shape.ASINH, ramps=12, ramp=Shape.SOFT, ramp_noise=0.03
)
WIDE = Candidate((128, 128), "silu", decay=0.1, numbers=Shape.ASINH)
CREASED = Candidate((64, 64, 64), "relu", rate=0.05, decay=0.1)
FINEST = Candidate((64, 64), "silu", decay=0.1, ramps=24, ramp_noise=0.03, hidden_noise=0.1)
NARROW = Candidate((32, 32), "silu", decay=0.1, ramps=12, ramp_noise=0.12)
SPARSE = Candidate((32, 32), "silu", rate=0.06, sparsity=0.15)

MANY_COLUMNS = 12  # from which some are likely to be of no use
# Best first, by the number of rows up to which each list applies.
PORTFOLIOS = {
    2_500: [FINE, SMOOTH, COARSE, STEPPED, BLURRED, PLAIN, NARROW, ROUGH],
    12_000: [PLAIN, FINE, SMOOTH, ROUGH, BLURRED, COARSE, CREASED, WIDE],
    2**31: [COARSE, WIDE, FINEST, CREASED, STEPPED, FINE, SMOOTH, BLURRED],
}


def specialists(n_columns: int) -> list[Candidate]:
    """Those that run beside the portfolio: they seldom win, but then by far."""
    return [LINEAR, SPARSE] if n_columns >= MANY_COLUMNS else [LINEAR]


def portfolio(n_rows: int) -> list[Candidate]:
    return next(candidates for most, candidates in PORTFOLIOS.items() if n_rows <= most)

"""Error bars that grow where rows are lacking, from the posterior of a layer of waves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from talweg.auto.calibration import calibrate
from talweg.data.examples import Examples
from talweg.learners.waves import ErrorBars
from talweg.losses.loss import Scored, average
from talweg.model.member import Member
from talweg.model.model import blend
from talweg.model.spread import Spread
from talweg.optimize.objective import Matrix

# These were fitted to the coverage on the first set of `python -m benchmarks surrogates`.
TRUSTED_ROWS = 60  # held-out errors from which their quantiles count as much as the normal ones
FEW_ROWS = 7  # With so few rows intervals are doubled, since the kernel itself may be wrong.
MORE_ALLOWANCE = 0.7  # a power: tuned settings flatter the doubt more than they do the errors


def calibrate_with_doubt(
    examples: Examples,
    members: Sequence[Member],
    held_out: Scored,
    noise: tuple[Member, Matrix],
    bars: ErrorBars,
    by_waves: Matrix,
    doubts: Matrix,
) -> Spread:
    """`by_waves` and `doubts` are the waves' predictions and variances for the held-out rows."""
    rows, predicted = held_out
    own, theirs = (
        average((p - held_out.actual) ** 2, rows) + 1e-300 for p in (predicted, by_waves)
    )
    gain = own / theirs  # The doubt is in proportion to the errors that the model makes.
    disagreement = blend(members, rows.table, with_variance=True)[1]
    spread = calibrate(examples, members, held_out, noise, disagreement, gain * doubts)
    n_rows = len(predicted)
    trust = n_rows / (n_rows + TRUSTED_ROWS)
    scores = trust * spread.scores + (1 - trust) * ndtri(spread.levels)[:, None]
    scales = bars.doubt.scales * np.sqrt(gain) * bars.allowance**MORE_ALLOWANCE
    return replace(
        spread,
        scores=scores * (1 + (FEW_ROWS / examples.n_rows) ** 2),
        doubt=bars.doubt._replace(scales=scales),
    )

"""The learners that the portfolio may name. A new learner is one file and one row here."""

from collections.abc import Callable

from talweg.learners.full_batch import FullBatch
from talweg.learners.learner import Learner
from talweg.learners.mini_batch import MiniBatch
from talweg.learners.shared import Shared

# Each takes a `Setup`, and a candidate's settings as keywords.
LEARNERS: dict[str, Callable[..., Learner]] = {
    "full_batch": FullBatch,
    "mini_batch": MiniBatch,
    "shared": Shared,
}

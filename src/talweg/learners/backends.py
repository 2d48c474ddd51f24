"""Whole networks on the processes of a joblib backend, such as loky or Dask."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress

from talweg.compiled.threads import single_threaded_blas
from talweg.data.examples import Split
from talweg.learners.learner import Job, Trained
from talweg.network.rows import LocalRows


def has_process_backend() -> bool:
    """Whether `joblib.parallel_config` names one, and this is not already one of its jobs."""
    if "joblib" not in sys.modules:
        return False
    from joblib.parallel import get_active_backend

    backend, _ = get_active_backend(prefer="threads")
    if getattr(backend, "uses_threads", False) or backend.nesting_level:
        return False
    if "distributed" in sys.modules:  # Dask's backend does not count its nesting
        from distributed import get_worker

        with suppress(ValueError):
            return get_worker() is None
    return True


def fit_on_backend(jobs: Sequence[Job], n_jobs: int | None) -> Iterable[Trained]:
    from joblib import Parallel, delayed
    from joblib.parallel import get_active_backend

    backend, configured = get_active_backend()
    order = "generator" if backend.supports_return_generator else "list"
    # As an argument of its own, a split is sent once for all the jobs that share it.
    calls = (delayed(_fit)(job._replace(split=Split(LocalRows(None))), job.split) for job in jobs)
    return Parallel(n_jobs or configured or -1, return_as=order)(calls)


def _fit(job: Job, split: Split) -> Trained:
    with single_threaded_blas():
        return job.learner.fit(job._replace(split=split), None)

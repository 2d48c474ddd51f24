"""One pool of threads for kernels that release the GIL."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

from talweg.compiled.blas import limit_this_thread, users_thread_limits
from talweg.compiled.blas import single_threaded_blas as single_threaded_blas
from talweg.limits import allowed_cores, usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is cut up by this number and not by n_jobs, so that n_jobs cannot change a sum's rounding.
CORES = usable_cores()
# joblib and Dask also tell their workers this way to leave cores for each other.
_VARIABLES = "OMP_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT"


class _Task(threading.local):
    """Set on the threads of a `parallel_map`: a list that holds an error once any has failed."""

    failures: list[BaseException] | None = None


_task = _Task()


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(CORES, thread_name_prefix="talweg", initializer=limit_this_thread)


_pool: ThreadPoolExecutor
_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)


def count_threads(n_jobs: int | None) -> int:
    """-1 is all cores, -2 all but one, and so on. Inside a task there is one thread.

    None follows `joblib.parallel_config`, or else is -1. "All" is within the user's limits.
    """
    if _task.failures is not None:
        return 1
    if n_jobs is None and "joblib" in sys.modules:
        from joblib.parallel import get_active_backend

        n_jobs = get_active_backend()[1]
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    settings = (os.environ.get(name, "").partition(",")[0] for name in _VARIABLES)
    limits = [int(text) for text in settings if text.isdecimal() and int(text)]
    cores = min(CORES, allowed_cores(), *limits, *users_thread_limits())
    return max(1, cores + 1 + (n_jobs or -1))


def raise_if_cancelled() -> None:
    """End this task if Ctrl-C or an error has ended another of the same `parallel_map`."""
    if _task.failures:
        raise KeyboardInterrupt


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None
) -> list[Result]:
    """`list(map(function, items))` on threads. It returns or raises only when all have stopped."""
    if len(items) < 2 or (threads := min(count_threads(n_jobs), len(items))) == 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = list(enumerate(items))[::-1]
    failures: list[BaseException] = []

    def work() -> None:
        _task.failures = failures
        try:
            while not failures:
                try:
                    position, item = waiting.pop()
                except IndexError:
                    break
                results[position] = function(item)
        except BaseException as error:
            failures.append(error)
        finally:
            _task.failures = None

    def assist(busy: threading.Lock) -> None:
        with busy:
            work()

    # The caller works too. It starts at once, and does it all if the pool is busy, cannot start
    # a thread, or has shut down because the main thread has ended.
    locks = [threading.Lock() for _ in range(threads - 1)]
    with suppress(RuntimeError):
        for busy in locks:
            _pool.submit(assist, busy)
    work()
    for busy in locks:
        try:
            with busy:
                pass
        except KeyboardInterrupt as error:
            failures.append(error)
            with busy:
                pass
    if failures:
        raise failures[0]
    return results

"""One pool of threads for kernels that release the GIL."""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import threadpoolctl

Item = TypeVar("Item")
Result = TypeVar("Result")

# Work is cut up by this number and not by n_jobs, so that n_jobs cannot change a sum's rounding.
CORES = os.cpu_count() or 1


class _Task(threading.local):
    """Set on the threads of a `parallel_map`: a list that holds an error once any has failed."""

    failures: list[BaseException] | None = None


_task = _Task()


def _start_pool() -> None:
    global _pool, _blas_lock
    _pool = ThreadPoolExecutor(CORES, thread_name_prefix="talweg")
    _blas_lock = threading.Lock()


_pool: ThreadPoolExecutor
_blas_lock: threading.Lock
_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)


@functools.cache
def _usable_cores() -> int:
    import joblib

    # joblib and Dask tell their workers this way to leave cores for each other.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(joblib.cpu_count(), int(limit) if limit.isdigit() and int(limit) else CORES)


def count_threads(n_jobs: int | None) -> int:
    """None and -1 are all cores, -2 all but one, and so on. Inside a task there is one thread."""
    if _task.failures is not None:
        return 1
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    return max(1, _usable_cores() + 1 + (n_jobs or -1))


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

    # The caller works too: it starts at once, and does it all if the pool is busy.
    futures = [_pool.submit(work) for _ in range(threads - 1)]
    work()
    for future in futures:
        try:
            future.cancel() or future.result()
        except KeyboardInterrupt as error:
            failures.append(error)
            future.result()
    if failures:
        raise failures[0]
    return results


@functools.cache
def _blas_libraries() -> list[Any]:
    return threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers


_blas_users = 0
_blas_threads: list[int] = []


def _set_blas_threads(counts: list[int]) -> None:
    # Fits that overlap may begin on one thread and end on another.
    threadpoolctl.OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
    threadpoolctl.OpenBLASController.clear_controlling_thread()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS's spinning threads off our cores. The limit is process-wide, so it is counted."""
    global _blas_users
    with _blas_lock:
        if not _blas_users:
            _blas_threads[:] = [library.get_num_threads() for library in _blas_libraries()]
            _set_blas_threads([1] * len(_blas_threads))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if not _blas_users:
                _set_blas_threads(_blas_threads)

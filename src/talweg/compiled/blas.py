"""Keeping BLAS's spinning threads off our cores, and seeing the limits that users put on them."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import threadpoolctl

# From 3.7 on, threadpoolctl limits MKL and OpenMP's OpenBLAS on the calling thread alone.
_HAS_LIMITS_BY_THREAD = tuple(map(int, threadpoolctl.__version__.split(".")[:2])) >= (3, 7)
# In 3.8 it ignores all but one thread, while fits that overlap begin on one and end on another.
_disown = getattr(threadpoolctl.OpenBLASController, "clear_controlling_thread", lambda force: None)


class _Thread(threading.local):
    users_counts: dict[Any, int] | None = None  # of each library, while this thread holds them at 1


_thread = _Thread()
_process_counts: dict[Any, int] = {}  # the user's, of the libraries that all threads share
_holders = 0
_lock = threading.Lock()


def _after_fork() -> None:
    global _lock, _holders
    _lock, _holders = threading.Lock(), int(_thread.users_counts is not None)
    if not _holders:
        _set_counts(_process_counts)
        _process_counts.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@functools.cache
def _libraries() -> list[Any]:
    return threadpoolctl.ThreadpoolController().lib_controllers


def _is_limited_by_thread(library: Any) -> bool:
    on_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
    return _HAS_LIMITS_BY_THREAD and (on_openmp or library.internal_api == "mkl")


def _users_counts() -> dict[Any, int]:
    if _thread.users_counts is not None:
        return _thread.users_counts
    return {library: library.get_num_threads() for library in _libraries()} | _process_counts


def _set_counts(counts: dict[Any, int]) -> None:
    for library, count in counts.items():
        _disown(force=True)
        library.set_num_threads(count)
        _disown(force=True)


def users_thread_limits() -> list[int]:
    """What `threadpool_limits` has left to each library.

    A variable such as OPENBLAS_NUM_THREADS speaks of its own library alone, and does not count.
    """
    return [
        count
        for library, count in _users_counts().items()
        if count
        and getattr(library, "threading_layer", "") not in ("disabled", "sequential")
        and library.internal_api != "blis"  # It starts with one thread.
        and str(count) != os.environ.get(f"{library.internal_api.upper()}_NUM_THREADS")
    ]


def limit_this_thread() -> None:
    """Give BLAS one thread here for good, in the libraries that have a limit for each thread."""
    _set_counts(dict.fromkeys(filter(_is_limited_by_thread, _libraries()), 1))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Give BLAS one thread. A limit on the whole process is lifted by the last thread to leave."""
    global _holders
    if _thread.users_counts is not None:
        yield
        return
    with _lock:
        counts = _users_counts()
        blas = {library: count for library, count in counts.items() if library.user_api == "blas"}
        own = {library: count for library, count in blas.items() if _is_limited_by_thread(library)}
        _process_counts.update({library: blas[library] for library in blas.keys() - own.keys()})
        _set_counts(dict.fromkeys(blas, 1))
        _thread.users_counts, _holders = counts, _holders + 1
    try:
        yield
    finally:
        with _lock:
            _thread.users_counts, _holders = None, _holders - 1
            _set_counts(own if _holders else own | _process_counts)
            if not _holders:
                _process_counts.clear()

"""Compiling with Numba, once for each machine."""

import functools
import inspect
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numba
from numba.core import event, types
from numba.core.compiler_lock import global_compiler_lock

from talweg.compiled.cache import KernelCache, fingerprint

logger = logging.getLogger("talweg")

# No flag that assumes finite values or reorders sums: NaN must reach the driver.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}

if hasattr(os, "register_at_fork"):
    # A child forked in the middle of a compilation would wait for a thread that it does not have.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@contextmanager
def _compiler() -> Iterator[None]:
    """Hold the compiler, switched on even under NUMBA_DISABLE_JIT: Python cannot run vectors."""
    with global_compiler_lock:
        numba.config.reload_config()  # Numba would otherwise do this midway, and undo the switch.
        users_setting, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, False
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = users_setting


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    fingerprint(function.__module__)  # It is taken on import, since the file may change later.
    with _compiler():
        return numba.njit(function, **options)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It cannot allocate, so it counts no references."""
    return _dispatcher(function, **HELPER_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Like `helper`, for the few lines in an inner loop that must not cost a call."""
    return _dispatcher(function, forceinline=True, **HELPER_OPTIONS)


class Kernel:
    """A cached function that releases the GIL, called as `kernel[variant](...)`.

    `variant` is any name for the argument types, such as a dtype: the first call fixes them.
    Arrays must be C-ordered, and are typed read-only unless named in `writes`.
    """

    def __init__(self, function: Callable[..., Any], writes: tuple[str, ...]) -> None:
        fingerprint(function.__module__)
        self._function = function
        self._writes = writes
        self._variants: dict[Any, Callable[..., Any]] = {}

    def __getitem__(self, variant: Any) -> Callable[..., Any]:
        return self._variants.get(variant) or functools.partial(self._first_call, variant)

    def _first_call(self, variant: Any, *args: Any) -> Any:
        with _compiler():
            if variant not in self._variants:
                self._variants[variant] = self._compile(args)
        return self._variants[variant](*args)

    def _compile(self, args: tuple[Any, ...]) -> Callable[..., Any]:
        names = inspect.signature(self._function).parameters
        signature = tuple(
            kind.copy(readonly=name not in self._writes, layout="C")
            if isinstance(kind, types.Array)
            else kind
            for name, kind in zip(names, map(numba.typeof, args), strict=True)
        )
        dispatcher = _dispatcher(self._function, nogil=True, **_OPTIONS)
        dispatcher._cache = KernelCache(self._function)
        with event.install_listener("numba:compile", _announcement):
            dispatcher.compile(signature)
        dispatcher.disable_compile()
        return dispatcher


def kernel(*, writes: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Kernel]:
    """Make a `Kernel` of a function that assigns to the arrays named in `writes`."""
    return lambda function: Kernel(function, writes)


class _Announcement(event.Listener):
    """Numba sends this event only when the cache has no answer."""

    made = False

    def on_start(self, _: Any) -> None:
        if not self.made:
            self.made = True
            logger.warning("Talweg is compiling for this machine. Later runs skip this step.")

    def on_end(self, _: Any) -> None:
        pass


_announcement = _Announcement()

"""Compiling with Numba, once for each machine.

Numba's own cache misses changes to a callee in another file, and two processes that compile
different signatures of one function can corrupt it. So every variant of a kernel has one
signature and its own folder, under a hash of all compiled sources.
"""

import functools
import hashlib
import inspect
import logging
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import event, types

logger = logging.getLogger("talweg")

# No flag that assumes finite values or reorders sums: NaN must reach the driver.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
HELPER_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True, "_nrt": False}
_lock = threading.Lock()


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It cannot allocate, so it counts no references."""
    return numba.njit(function, **HELPER_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """Like `helper`, for the few lines in an inner loop that must not cost a call."""
    return numba.njit(function, forceinline=True, **HELPER_OPTIONS)


class Kernel:
    """A cached function that releases the GIL, called as `kernel[variant](...)`.

    `variant` is any name for the argument types, such as a dtype: the first call fixes them.
    Arrays must be C-ordered, and are typed read-only unless named in `writes`.
    """

    def __init__(self, function: Callable[..., Any], writes: tuple[str, ...]) -> None:
        self._function = function
        self._writes = writes
        self._variants: dict[Any, Callable[..., Any]] = {}

    def __getitem__(self, variant: Any) -> Callable[..., Any]:
        return self._variants.get(variant) or functools.partial(self._first_call, variant)

    def _first_call(self, variant: Any, *args: Any) -> Any:
        with _lock:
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
        dispatcher = numba.njit(self._function, nogil=True, **_OPTIONS)
        if root := _cache_folder():
            # Numba reads this setting when caching is enabled, and has no argument for it.
            users_folder = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(root / _digest(str(signature).encode()))
            try:
                dispatcher.enable_caching()
            finally:
                numba.config.CACHE_DIR = users_folder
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


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


@functools.cache
def _cache_folder() -> Path | None:
    """The folder for these sources' machine code, or None where there is nowhere to write."""
    package = Path(__file__).parent.parent
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    name = _digest(b"".join(text for text in sources if b"jit import" in text or b"numba" in text))
    home = numba.config.CACHE_DIR or platformdirs.user_cache_dir()
    for folder in (Path(home) / "talweg" / name, package / "__pycache__" / name):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None

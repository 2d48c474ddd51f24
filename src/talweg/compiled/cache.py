"""Machine code on disk, found by what it was made from.

Numba's own cache misses a change to a callee in another file, can be corrupted by two processes,
and runs whatever a damaged file holds. Here each variant of a kernel has a folder of its own,
named by a hash of its sources and the processor, and a file that fails its checksum is ignored.
"""

import functools
import hashlib
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.types.containers import BaseNamedTuple, BaseTuple

from talweg.atomic import replacing

KEPT_SECONDS = 30 * 24 * 3600  # since a kernel was last used
_NAME_LENGTH = 16
_SECOND_CHOICE = Path(__file__).parent / "__pycache__"


@functools.cache
def fingerprint(module_name: str) -> str:
    """A hash of a module's source, and of the compiled code and the constants that it imports."""
    parts = {_digest(_source(module_name))}
    for name, value in vars(sys.modules[module_name]).items():
        home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        if name.isupper() and _is_constant(value):
            parts.add(f"{name}={value.tolist() if isinstance(value, np.ndarray) else value}")
        elif home != module_name and str(home).startswith("talweg."):
            is_record = isinstance(value, type) and issubclass(value, tuple)
            if is_record or b"jit import" in _source(home) or b"from numba" in _source(home):
                parts.add(fingerprint(home))
    return _digest(repr(sorted(parts)).encode())


def _is_constant(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.number | np.ndarray)


@functools.cache
def _source(module_name: str) -> bytes:
    if getattr(sys, "frozen", False):  # A bundled program holds no sources, and changes as a whole.
        return str(os.stat(sys.executable).st_mtime_ns).encode()
    module: Any = sys.modules[module_name]
    return module.__loader__.get_data(module.__file__)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_NAME_LENGTH]


def _record_modules(kinds: Any) -> Iterator[str]:
    """The modules of the named tuples among these types, where a rule for each may be found."""
    for kind in kinds:
        if isinstance(kind, BaseNamedTuple):
            yield kind.instance_class.__module__
        if isinstance(kind, BaseTuple):
            yield from _record_modules(kind)


class KernelCache(caching.NullCache):
    """What a dispatcher asks before it compiles, and tells afterwards. It never raises."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _files(self, signature: Any, context: Any) -> list[Path]:
        """The places for this variant, in order of preference."""
        config = numba.config
        made_from = (
            self._function.__qualname__,
            str(signature),
            list(map(fingerprint, [self._function.__module__, *_record_modules(signature)])),
            (sys.version, numba.__version__, llvmlite.__version__, np.__version__),
            (config.BOUNDSCHECK, int(config.OPT), config.DEBUGINFO_DEFAULT),
            context.codegen().magic_tuple(),
        )
        home = Path(config.CACHE_DIR or platformdirs.user_cache_dir())
        name = _digest(repr(made_from).encode())
        return [root / name / self._function.__name__ for root in (home / "talweg", _SECOND_CHOICE)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for file in self._files(signature, context):
            with suppress(OSError):
                checksum, _, content = file.read_bytes().partition(b"\n")
                if checksum == _digest(content).encode():
                    with suppress(OSError):
                        os.utime(file)
                    return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # The code holds addresses of this process.
            return
        content = serialize.dumps(result._reduce())
        for file in self._files(signature, result.target_context):
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                with replacing(file) as stream:
                    stream.write(_digest(content).encode() + b"\n" + content)
                _remove_unused(file.parent.parent)
                return


@functools.cache
def _remove_unused(root: Path) -> None:
    for folder in root.glob("[0-9a-f]" * _NAME_LENGTH):
        with suppress(OSError):
            last_use = max(path.stat().st_mtime for path in (folder, *folder.iterdir()))
            if time.time() - last_use > KEPT_SECONDS:
                shutil.rmtree(folder)

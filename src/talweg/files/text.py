"""Opening a file as text, whether or not it is compressed."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from talweg.files.names import listing


def _only_member(path: Path, mode: str) -> Any:
    with zipfile.ZipFile(path) as archive:
        files = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(files) != 1:
            raise ValueError(f"it holds {listing(files) or 'nothing'}; unpack the table from it")
        return archive.open(files[0])


_UNPACKERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}
_DAMAGE = OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile


@contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextIO]:
    """Without an encoding, the text is UTF-8, or what its byte-order mark says."""
    unpack = _UNPACKERS.get(path.suffix.lower())
    try:
        with (unpack or open)(path, "rb") as raw:
            encoding = encoding or json.detect_encoding(raw.peek(4)[:4])
            yield io.TextIOWrapper(raw, encoding)
    except UnicodeError:
        raise ValueError(
            f"it is not {str(encoding).removesuffix('-sig').upper()} text; name its encoding, "
            "as in --encoding cp1252"
        ) from None
    except _DAMAGE as error:
        if unpack is None or getattr(error, "errno", None):
            raise
        raise ValueError(f"it cannot be unpacked: {error}") from None

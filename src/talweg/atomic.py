"""Writing a file so that a failure leaves the old one whole."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# These come with no file's name, and cannot be those of an input that is read along the way.
_WRITE_ERRORS = errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a stream whose contents take the place of `path` once the block ends without error."""
    target = Path(path).resolve()
    draft = target.parent / f".talweg-{secrets.token_hex(6)}.tmp"
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # /dev/null must stay a device.
            with open(path, "wb") as stream:
                yield stream
            return
        with open(draft, "xb") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft) or (not error.filename and error.errno in _WRITE_ERRORS):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()

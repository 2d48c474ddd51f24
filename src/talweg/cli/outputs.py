"""Where results may go."""

import itertools
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or that is in use."""
    taken = list(inputs)
    for path in filter(None, outputs):
        if path.is_char_device() or path.is_fifo():
            continue
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        for other in taken:
            if _is_part_of(path, other):
                what = "an input" if other in inputs else "another output"
                raise ValueError(f"cannot write {path}: it would replace {what}")
        if path.exists() and not os.access(path, os.W_OK):
            raise ValueError(f"cannot write {path}: it is read-only")
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise ValueError(f"cannot write {path}: {error.strerror}") from None
        taken.append(path)


def check_picture(path: Path | None) -> None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ValueError(f"cannot draw to {path}: end the name in .png, .svg or .pdf")


def _is_part_of(path: Path, other: Path) -> bool:
    if other.is_dir():
        from talweg.files.columnar import SUFFIXES

        return path.suffix.lower() in SUFFIXES and other.resolve() in path.resolve().parents
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def model_name(data: Path) -> Path:
    """In the current folder, such as runs.talweg for runs.csv or runs.csv.gz."""
    stem = data.resolve().stem
    is_packed = data.suffix.lower() in (".gz", ".bz2", ".xz", ".zip")
    return Path(f"{Path(stem).stem if is_packed else stem}.talweg")


def check_same_targets(path: Path, targets: Sequence[str]) -> None:
    """A name that the user did not choose may replace an earlier fit of the same thing only."""
    from talweg.model.file import load

    if not path.exists():
        return
    try:
        replaceable = load(path).schema.targets == list(targets)
    except ValueError:
        replaceable = False
    if not replaceable:
        raise ValueError(f"{path} exists and is not a model of this target; name a file with -o")


def interrupted_name(path: Path) -> Path:
    """A new name beside `path`, so that an unfinished model never replaces anything."""
    path = Path("model.talweg") if path.exists() and not path.is_file() else path
    tags = ("" if n == 1 else f"-{n}" for n in itertools.count(1))
    names = (path.with_stem(f"{path.stem}.interrupted{tag}") for tag in tags)
    return next(name for name in names if not name.exists())

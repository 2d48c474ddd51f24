"""Column names, which match whatever their letter case and stray spaces."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_LISTED = 12
_POLARS_PATTERN = re.compile(r"\*|\^.*\$")  # names that it would take to select other columns


def key(name: str) -> str:
    # NumPy and gnuplot write "# " before the first name.
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removeprefix("# ")


def unnamed(position: int) -> str:
    return f"column_{position}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def from_header(cells: Sequence[str]) -> list[str]:
    """A name for each cell. Twins are both renamed, so that neither passes for the other."""
    names = [" ".join(cell.split()) or unnamed(i) for i, cell in enumerate(cells, 1)]
    names = [f"({name})" if _POLARS_PATTERN.fullmatch(name) else name for name in names]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({i})" for i, name in enumerate(names, 1)]


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(map(repr, names[:_LISTED])) + more


class Names:
    """The columns of a file, to look names up in."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._by_key: dict[str, list[str]] = {}
        for name in names:
            self._by_key.setdefault(key(name), []).append(name)

    def __contains__(self, wanted: str) -> bool:
        return key(wanted) in self._by_key

    def find(self, wanted: str) -> str:
        matches = self._by_key.get(key(wanted), [])
        if wanted in matches:
            return wanted
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise ValueError(f"{wanted!r} could be any of the columns {listing(matches)}")
        close = [k for k in self._by_key if k.startswith(key(wanted))]
        close = close or difflib.get_close_matches(key(wanted), self._by_key, n=1)
        guess = f" (is it {self._by_key[close[0]][0]!r}?)" if close else ""
        raise ValueError(f"no column {wanted!r}{guess}; the columns are {listing(self._names)}")

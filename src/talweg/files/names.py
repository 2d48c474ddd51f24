"""Column names, which match whatever their letter case and stray spaces."""

import difflib
import fnmatch
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

_LISTED = 12
_POLARS_PATTERN = re.compile(r"\*|\^.*\$")  # names that it would take to select other columns


def key(name: str) -> str:
    words = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return words.lstrip("# ") or words  # NumPy and gnuplot write "#" before the first name.


def unnamed(position: int) -> str:
    return f"column_{position}"


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def from_header(cells: Sequence[str]) -> list[str]:
    """A name for each cell. Twins are both renamed, so that neither passes for the other."""
    names = [" ".join(cell.split()) for cell in cells]
    names = [name if name.strip(", ") else unnamed(i) for i, name in enumerate(names, 1)]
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

    def select(self, wanted: str) -> list[str]:
        """Columns with commas between them. Each may be a range such as 5-9, or a pattern."""
        if self._knows(wanted):
            return [self.find(wanted)]
        parts = [part.strip() for part in wanted.split(",")]
        if len(parts) > 1 and (self._knows(parts[0]) or re.search(r"^\d|[*?-]", parts[0])):
            return [name for part in parts for name in self.select(part)]
        for dash in re.finditer("-", wanted):
            ends = wanted[: dash.start()].strip(), wanted[dash.end() :].strip()
            if all(map(self._knows, ends)):
                first, last = sorted(self._names.index(self.find(end)) for end in ends)
                return list(self._names[first : last + 1])
        if re.fullmatch(r"\d+-\d+", wanted):
            raise ValueError(f"{wanted} is not within the columns 1-{len(self._names)}")
        pattern = key(wanted).replace("[", "[[]")  # Brackets hold units far more often than sets.
        matches = [name for name in self._names if fnmatch.fnmatchcase(key(name), pattern)]
        return matches or [self.find(wanted)]

    def _knows(self, wanted: str) -> bool:
        return wanted in self or (wanted.isdecimal() and 0 < int(wanted) <= len(self._names))

    def find(self, wanted: str) -> str:
        """The column with this name or, failing that, at this position from 1."""
        is_position = wanted not in self and self._knows(wanted)
        return self._names[int(wanted) - 1] if is_position else self.named(wanted)

    def named(self, wanted: str) -> str:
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

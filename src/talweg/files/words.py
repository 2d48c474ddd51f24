"""Text cells: marks for gaps, yes and no, and the spellings of one category."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from decimal import Decimal

import polars as pl

_SPREADSHEET_ERROR = r"#[A-Z][A-Z/0_]+[!?]|#N/A|#NV"
_GAP = rf"|\?|NA|(?i:n/a|nan|null|<na>)|NaT|\\N|{_SPREADSHEET_ERROR}"
# "None" or "-" may well be a category, but neither is a number or a date.
_GAP_AMONG_VALUES = rf"{_GAP}|(?i:na|n\.a\.?|none|missing|-nan)|[-–—.]+"
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}


def is_gap(cell: str) -> bool:
    return re.fullmatch(_GAP_AMONG_VALUES, cell) is not None


def trimmed(cells: pl.Series, missing: Collection[str], *, is_text: bool) -> pl.Series:
    """Cells without the spaces around them, and with null for each mark of a gap."""
    cells = cells.str.strip_chars(" \t\n\r\0\xa0\u200b\u202f\u3000\ufeff")
    marks = "|".join([_GAP if is_text else _GAP_AMONG_VALUES, *map(pl.escape_regex, missing)])
    return cells.set(cells.str.contains(f"^(?:{marks})$"), None)


def look_boolean(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"(?i)^(?:{'|'.join(_TRUTH)})$")


def parse_booleans(cells: pl.Series) -> pl.Series:
    truth = _TRUTH | {"1": True, "1.0": True, "0": False, "0.0": False}
    return cells.str.to_lowercase().replace_strict(truth, default=None, return_dtype=pl.Boolean)


def _key(level: str) -> str:
    """A level without its accidents of spelling. In codes (Aa, AA; hid, hId) case has meaning."""
    level = " ".join(unicodedata.normalize("NFKC", level).split())
    level = re.sub(r"(?<=\d)\.0+$|(?<=[^\W\d]{3})\.$", "", level)
    is_word = len(level) > 2 or level.casefold() in _TRUTH
    plain_cases = level.lower(), level.upper(), level.title(), level.capitalize()
    return level.casefold() if is_word and level in plain_cases else level


def variant_spellings(cells: pl.Series) -> dict[str, str]:
    """The commonest spelling for each rarer one: steel for Steel, 3 for 3.0."""
    counts = cells.drop_nulls().rename("level").value_counts()
    commonest: dict[str, str] = {}
    return {
        level: usual
        for level in counts.sort("count", "level", descending=True)["level"]
        if (usual := commonest.setdefault(_key(level), level)) != level
    }


def match_levels(cells: pl.Series, written: pl.Series, levels: Sequence[str]) -> pl.Series:
    """`cells` spelled as the known `levels` are. A spreadsheet turns the code 007 into 7."""
    if gap_like := list(filter(is_gap, levels)):  # a model fitted in Python may know "NA"
        written = written.cast(pl.String)
        cells = written.zip_with(written.is_in(gap_like).fill_null(False), cells)

    def loose_key(level: str) -> str | Decimal:
        plain = re.fullmatch(r"[+-]?\d+(\.\d+)?([eE][+-]?\d\d?)?", level)
        return Decimal(level) if plain else _key(level).casefold()

    strangers = set(cells.drop_nulls().unique()).difference(levels)
    if not strangers:
        return cells
    known: dict[str | Decimal, list[str]] = {}
    for level in levels:
        known.setdefault(loose_key(level), []).append(level)
    matches = {cell: known.get(loose_key(cell), []) for cell in strangers}
    return cells.replace({cell: found[0] for cell, found in matches.items() if len(found) == 1})

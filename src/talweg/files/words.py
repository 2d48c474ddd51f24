"""Text cells: marks for gaps, yes and no, and the spellings of one category."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal

import polars as pl

from talweg.data.cells import GAP_WORDS, GAP_WORDS_AMONG_VALUES, TRUTH, is_gap
from talweg.files.options import ReadOptions

GUARDED_FORMULA = r"^'([=+\-@].)"  # The apostrophe keeps a spreadsheet from running the text.
_REGIONS = {"EMEA", "APAC", "LATAM"}


def trimmed(cells: pl.Series, options: ReadOptions, *, is_text: bool) -> pl.Series:
    """Cells without the spaces around them, and with null for each mark of a gap."""
    cells = cells.str.strip_chars(" \t\n\r\0\xa0\u200b\u202f\u3000\ufeff")
    marks = [
        GAP_WORDS if is_text else GAP_WORDS_AMONG_VALUES,
        *map(pl.escape_regex, options.missing),
    ]
    gaps = cells.str.contains(f"^(?:{'|'.join(marks)})$")
    if is_text:
        levels = list(options.not_missing)
        if (
            "NA" not in options.missing
            and (cells == "NA").any()
            and _are_codes(cells.filter(~gaps))
        ):
            levels.append("NA")
        gaps &= ~cells.is_in(pl.Series(levels, dtype=pl.String).implode())
    return cells.set(gaps, None)


def _are_codes(cells: pl.Series) -> bool:
    """Whether these are codes, as of countries or regions, among which NA is one more."""
    codes = set(cells.unique()) - {"OK", "NO"}
    is_like_na = any(len(code) == 2 or code in _REGIONS for code in codes)
    return is_like_na and all(re.fullmatch("[A-Z]{2,5}", code) for code in codes)


def parse_truths(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().replace_strict(TRUTH, return_dtype=pl.Boolean)


def _key(level: str) -> str:
    """A level without its accidents of spelling. In codes (Aa, AA; hid, hId) case has meaning."""
    level = " ".join(unicodedata.normalize("NFKC", level).split())
    level = re.sub(r"(?<=\d)\.0+$|(?<=[^\W\d]{3})\.$", "", level)
    is_word = len(level) > 2 or level.casefold() in TRUTH
    plain_cases = level.lower(), level.upper(), level.title(), level.capitalize()
    return level.casefold() if is_word and level in plain_cases else level


def variant_spellings(cells: pl.Series, levels: pl.Series) -> dict[str, str]:
    """The commonest spelling for each rarer one: steel for Steel, 3 for 3.0."""
    loose = levels.str.normalize("NFKC").str.to_uppercase().str.replace_all(r"\s|\.0*\s*$", "")
    alike = levels.filter(loose.is_duplicated())  # Mostly none are, and counting can be spared.
    if alike.is_empty():
        return {}
    counts = cells.filter(cells.is_in(alike.implode())).rename("level").value_counts()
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

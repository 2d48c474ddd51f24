"""What a column of text holds, whether it comes from a file or from a data frame."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np

from talweg.data.cells import TRUTH, Kind, is_gap
from talweg.data.dates import read_clock, read_dates

FEW_LEVELS = 20
JUDGED_LEVELS = 200  # Enough of a column's distinct texts to tell its kind by.
DECIMAL_MARKS = {"point": (r"\.", ","), "comma": (",", r"\.")}  # decimal, thousands


def number_pattern(decimal: str) -> str:
    mark, group = DECIMAL_MARKS[decimal]
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{2}})*(?:[{group} '’]\d{{3}})+"  # 12,34,567 too
    return rf"[+-]?(?:(?:{grouped}|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eEdD][+-]?\d+)?"


_NUMBER = re.compile("|".join(map(number_pattern, DECIMAL_MARKS)))
_DECORATION = re.compile(r" ?[$¢£¥\u20a0-\u20c0%] ?|^\(|\)$|(?<=\d)-$")
_MEASUREMENT = re.compile(r"[<>~≤≥]? ?[+-]?\d[\d.,]*(?: ?(?:[^\W\d_]|[°/²³]){1,4})?\*?")  # 12 kg
_VERSION = re.compile(r"(?:\d\.\d\d?|\d\d\.\d)\.\d\d")
_PLAIN_SIGNS = str.maketrans("−–\xa0\u202f\u2009", "--   ")


def is_number(text: str) -> bool:
    """Whether this is a number, with either decimal mark, a currency or a percent sign."""
    return bool(_NUMBER.fullmatch(text)) or bool(
        _NUMBER.fullmatch(_DECORATION.sub("", text.strip().translate(_PLAIN_SIGNS)))
    )


def are_truths(texts: Iterable[str]) -> bool:
    return all(text.strip().lower() in TRUTH for text in texts)


def kind_of_text(counts: Mapping[str, int]) -> Kind:
    """The kind of most cells, given how often each text occurs.

    The other cells are then faults to report, and not new categories.
    """
    judged = islice(counts, 0, None, len(counts) // JUDGED_LEVELS + 1)
    texts = [text.strip() for text in judged if not is_gap(text)]
    weights = np.array([counts.get(text, 1) for text in texts])
    is_many = len(texts) > FEW_LEVELS

    def mostly(fits: Iterable[bool]) -> bool:
        marks = np.fromiter(fits, bool)
        # One common value, such as "0%" among "1 - 10%" and other ranges, makes no majority.
        needed = len(texts) / (4 if 2 * weights[marks].sum() > weights.sum() else 2)
        return bool(marks.sum() > needed)

    if mostly(map(is_number, texts)):
        return "number"
    is_date = ~np.isnan(np.fmax(read_dates(texts, True)[0], read_dates(texts, False)[0]))
    # A season such as 2011-12 looks like a month, and 1.2.10 like a day.
    is_doubtful = [_VERSION.fullmatch(t) or (len(t) == 7 and t[4] == "-") for t in texts]
    if (texts and is_date.all() and not any(map(_VERSION.fullmatch, texts))) or mostly(
        is_date & ~np.array(is_doubtful, bool)
    ):
        return "date"
    is_time = [not math.isnan(read_clock(text)) for text in texts]
    if mostly(is_time) and (is_many or all(is_time)):
        return "time"
    if is_many and mostly(is_number(text) or bool(_MEASUREMENT.fullmatch(text)) for text in texts):
        return "number"
    return "text"

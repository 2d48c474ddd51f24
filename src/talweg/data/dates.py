"""Dates and times of day, as people write them."""

import datetime
import functools
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

MICROSECONDS_A_DAY = 86_400e6
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?"

_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?|60))? ?([AP]M)?"
_COMPACT_CLOCK = r"(\d\d)([0-5]\d)([0-5]\d)?()"
_ZONE = r" ?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?"
_DAY = r"(\d{4}|\d\d?|[A-Z]{3,9})[-/. ]+(\d\d?|[A-Z]{3,9})[-/., ]+(\d{4}|\d\d?)"
_COMPACT_DAY = r"(\d{4})(\d\d)(\d\d)"
_MONTH = r"((?:19|20)\d\d)-(\d\d)()"
_NAMED_MONTH = r"([A-Z]{3,9})[-. ]+((?:19|20)\d\d)()"
_DAY_AND_REST = re.compile(
    r"(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*[., ]+)?"
    rf"(?P<day>{_COMPACT_DAY}(?=[T:_ ])|{_DAY}|{_MONTH}$|{_NAMED_MONTH}$)(?P<rest>.*)"
)
_TIMES = [re.compile(f"[T,:_ ]+{clock}{_ZONE}") for clock in (_CLOCK, _COMPACT_CLOCK)]
_MONTHS = "JANUARY FEBRUARY MARCH APRIL MAY JUNE JULY AUGUST SEPTEMBER OCTOBER NOVEMBER DECEMBER"


def read_dates(texts: Sequence[str], day_first: bool) -> tuple[Any, Any]:
    """Microseconds since 1970, or NaN for what is no date, and whether each text has a zone.

    Times with a zone become UTC. `day_first` decides only in the likes of 01/02/2024.
    """
    if all(map(re.compile(ISO_DATE).fullmatch, texts)):
        try:
            return np.array(texts, "M8[us]").view(np.int64) * 1.0, np.zeros(len(texts), bool)
        except ValueError:
            pass  # The slow way below finds which of them is no date.
    # Days and clock times repeat far more often than their combinations do.
    day, time = functools.cache(_day), functools.cache(_time)
    values, zoned = [], []
    for text in texts:
        match = _DAY_AND_REST.fullmatch(text.strip().upper())
        seconds, has_zone = time(match["rest"]) if match else (math.nan, False)
        values.append(1e6 * seconds + (day(match["day"], day_first) if match else 0))
        zoned.append(has_zone)
    return np.rint(values), np.array(zoned, bool)


def shows_day_first(texts: Sequence[str]) -> bool | None:
    """Whether more texts are dates with the day first than with the month first; None in a tie."""
    starts = map(re.compile(r" *(\d\d?[-/ ]\d\d?[-/ ]\d+)").match, texts)
    days = {match[1] for match in starts if match}
    lead = sum(math.isnan(_day(day, False)) - math.isnan(_day(day, True)) for day in days)
    return lead > 0 if lead else None


def first_in_doubt(texts: Sequence[str]) -> int | None:
    """The position of the first text that is one date day first, and another month first."""
    starts = map(re.compile(r" *(\d\d?)[-/ ](\d\d?)[-/ ]\d").match, texts)
    for position, match in enumerate(starts):
        if match and 12 >= int(match[1]) != int(match[2]) <= 12:
            return position
    return None


def read_clock(text: str) -> float:
    """The seconds in a time of day or a duration, such as 9:30 PM or 26:10:05; otherwise NaN."""
    text = text.strip().upper()
    match = re.fullmatch(_CLOCK, text) or re.fullmatch(r"([012]\d)\.([0-5]\d)\.([0-5]\d)", text)
    return _seconds(*match.groups()) if match else math.nan


def _day(text: str, day_first: bool) -> float:
    forms = _COMPACT_DAY, _DAY, _MONTH, _NAMED_MONTH
    match = next(filter(None, (re.fullmatch(p, text) for p in forms)), None)
    if match is None:
        return math.nan
    a, b, c = match.groups()
    if a.isdigit() and len(a) == 4:
        year, month, day = a, b, c or "1"
    elif not c:
        year, month, day = b, a, "1"
    elif b.isalpha() or (a.isdigit() and (day_first or text[len(a)] == ".")):
        year, month, day = c, b, a  # 31.01.2024 is never written month first.
    else:
        year, month, day = c, a, b
    if month.isalpha():
        month = "".join(str(i) for i, m in enumerate(_MONTHS.split(), 1) if m.startswith(month))
    century = {4: 0, 2: 2000 if year < "70" else 1900}
    try:
        date = datetime.date(century[len(year)] + int(year), int(month), int(day))
    except (KeyError, ValueError):
        return math.nan
    return (date - datetime.date(1970, 1, 1)).days * MICROSECONDS_A_DAY


def _time(text: str) -> tuple[float, bool]:
    """The seconds from midnight in UTC of what follows a day, and whether it names a zone."""
    match = _TIMES[0].fullmatch(text) or _TIMES[1].fullmatch(text)
    if match is None or int(match[1]) > 24:
        return math.nan if text else 0.0, False
    seconds, zone = _seconds(*match.groups()[:4]), match[5] or ""
    if zone.startswith(("+", "-")):
        seconds -= 3600 * int(zone[:3]) + 60 * int(zone[0] + (zone[3:].lstrip(":") or "0"))
    return seconds, bool(zone)


def _seconds(hour: str, minute: str, second: str | None = None, half: str | None = None) -> float:
    hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    return 3600 * hours + 60 * int(minute) + float((second or "0").replace(",", "."))

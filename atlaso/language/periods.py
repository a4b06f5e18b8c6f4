"""The stretch of time that a question names, as in "what did we decide last week" or "in May 2026"."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS) + "|sept"
# Hooks load this module, so these are compiled on first use.
_DAY = r"\d\d?(?!\d)"
_ISO = r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b"
_WRITTEN = (
    rf"\b(?P<cue>(?:in|on|of|during|since|last|early|late|mid)[ -])?(?:(?P<first>{_DAY})(?:st|nd|rd|th)? ?(?:of )?)?"
    rf"(?P<month>{_MONTH})\b\.?(?: (?P<second>{_DAY})(?:st|nd|rd|th)?)?(?:,? ?(?P<year>\d{{4}})\b)?"
)
_AGO = r"\b(?:(yesterday|today)|(last|this) (week|month)|(\d{1,3}) (day|week|month)s? ago)\b"
_DAYS_IN = {"day": 1, "week": 7, "month": 30}


class Period(NamedTuple):
    first: date
    last: date

    def widened(self) -> "Period":
        """People are vague about dates, time zones differ, and things are told some days after they happen."""
        return Period(self.first - timedelta(2), self.last + timedelta(9))

    def closeness(self, stated_at: str) -> float:
        day, wide = date.fromisoformat(stated_at[:10]), self.widened()
        if self.first <= day <= self.last + timedelta(2):
            return 1
        return 0.5 if wide.first <= day <= wide.last else 0


def named_period(text: str) -> Period | None:
    text, today = text.lower(), datetime.now(UTC).date()
    try:
        period = _written(text, today) or _relative(text, today)
    except ValueError:  # 31 February, or a version number that only looks like a date
        return None
    return period if period and 1970 < period.first.year < 3000 else None


def _written(text: str, today: date) -> Period | None:
    if iso := re.search(_ISO, text):
        return _calendar(int(iso[1]), int(iso[2]), iso[3])
    for found in re.finditer(_WRITTEN, text):
        day = found["first"] or found["second"]
        if day or found["year"] or found["cue"]:  # "may" and "march" alone are verbs
            month = [name[:3] for name in _MONTHS].index(found["month"][:3]) + 1
            latest_year = today.year if month <= today.month else today.year - 1
            return _calendar(int(found["year"] or latest_year), month, day)
    return None


def _calendar(year: int, month: int, day: str | None) -> Period:
    first = date(year, month, int(day or 1))
    return Period(first, first if day else (first + timedelta(31)).replace(day=1) - timedelta(1))


def _relative(text: str, today: date) -> Period | None:
    found = re.search(_AGO, text)
    if not found:
        return None
    word, which, span, count, unit = found.groups()
    if word:
        day = today - timedelta(1) if word == "yesterday" else today
        return Period(day, day)
    if count:
        middle, slack = today - timedelta(int(count) * _DAYS_IN[unit]), timedelta(_DAYS_IN[unit] // 2)
        return Period(middle - slack, middle + slack)
    start = today - timedelta(today.weekday()) if span == "week" else today.replace(day=1)
    if which == "this":
        return Period(start, today)
    last = start - timedelta(1)
    return Period(start - timedelta(7) if span == "week" else last.replace(day=1), last)

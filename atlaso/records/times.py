"""The one reader of dates and times. `records.timestamp` writes them."""

import re
from datetime import UTC, date, datetime, time

from atlaso.records import timestamp

EXPECTED = "must be an ISO 8601 date or time, such as 2026-01-31 or 2026-01-31T09:30:00Z"
_LAST_SECOND = 253_402_300_799.999  # a later year would have five digits


def seconds_of(text: str, *, end_of_day: bool = False, local: bool = False) -> float:
    """With no zone it is UTC, or `local` time. A bare date is the day's start or its end. Raises ValueError.

    The year must come first, since 03/04 is a different day from one country to the next.
    """
    text = re.sub(r" ?(?:UTC|GMT)$", "Z", text.strip().upper())
    text = re.sub(r"^(\d{4})([-/.])(\d\d?)\2(\d\d?)(?!\d)", lambda day: f"{day[1]}-{day[3]:0>2}-{day[4]:0>2}", text)
    try:
        if len(text) <= len("2026-01-31"):
            moment = datetime.combine(date.fromisoformat(text), time(23, 59, 59, 999_000) if end_of_day else time.min)
        else:
            moment = datetime.fromisoformat(text)
        seconds = (moment if moment.tzinfo or local else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError, OSError):
        raise ValueError(EXPECTED) from None
    return min(max(seconds, 0), _LAST_SECOND)


def days_before(moment: str, days: int) -> str:
    return timestamp(max(seconds_of(moment) - days * 86_400, 0))

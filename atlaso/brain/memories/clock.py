"""A sender's times by the brain's clock, since a device's own may be wrong by years."""

import time

from atlaso.records import timestamp
from atlaso.records.times import seconds_of

TOLERANCE_SECONDS = 300  # below this, a difference may be only the request's time on its way
_LAST_YEAR = 2.5e11  # in seconds; a later one would have five digits


class Clock:
    def __init__(self, sent_at: str | None) -> None:
        """`sent_at` is what the sender's clock showed as it sent the request."""
        now = time.time()
        behind = now - seconds_of(sent_at) if sent_at else 0
        self.now, self._behind = timestamp(now), behind if abs(behind) > TOLERANCE_SECONDS else 0

    def corrected(self, moment: str) -> str:
        if not self._behind:
            return moment
        return timestamp(min(max(seconds_of(moment) + self._behind, 0), _LAST_YEAR))

    def is_future(self, moment: str) -> bool:
        return seconds_of(moment) > seconds_of(self.now) + TOLERANCE_SECONDS

    def date_of(self, captured_at: str | None) -> str:
        """Never in the future. A past date is never made older, as the clock may have gone wrong only since."""
        if not captured_at:
            return self.now
        is_wrong = self._behind > 0 or captured_at > self.now
        return min(self.corrected(captured_at) if is_wrong else captured_at, self.now)


def days_before(moment: str, days: int) -> str:
    return timestamp(max(seconds_of(moment) - days * 86_400, 0))

from datetime import date, timedelta

from atlaso.records import record_of


def record(text, days_ago=0, **fields):
    day = date(2026, 1, 31) - timedelta(days_ago)
    return record_of({"client_id": text, "text": text, "tags": [], "captured_at": f"{day}T09:30:00.000Z", **fields})

import pytest

from atlaso.records import timestamp
from atlaso.records.times import seconds_of


@pytest.mark.parametrize(
    "typed",
    ["2026-01-05", " 2026/1/5 ", "2026.01.05", "20260105", "2026-01-05 00:00 utc", "2026-01-05t01:00:00+01:00"],
)
def test_spellings_of_one_moment(typed):
    assert timestamp(seconds_of(typed)) == "2026-01-05T00:00:00.000Z"


def test_the_end_of_a_day_stays_in_it():
    assert timestamp(seconds_of("9999-12-31", end_of_day=True)) == "9999-12-31T23:59:59.999Z"


@pytest.mark.parametrize("typed", ["03/04/2026", "2026-02-30", "yesterday", "", "2026-01-05T25:00"])
def test_what_is_ambiguous_or_no_date_is_refused_with_an_example(typed):
    with pytest.raises(ValueError, match="such as 2026-01-31"):
        seconds_of(typed)

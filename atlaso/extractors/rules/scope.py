"""Whether a statement is about the user, and so follows them into every project. Doubt means no."""

from atlaso.extractors.rules.cues import Reading, read
from atlaso.extractors.rules.message import Message, names_something

SHORT = 5  # sentences; in a longer message a taste is more likely about the work in hand


def is_personal(message: Message, place: int) -> bool:
    reading, lead = message.readings[place], read(message.sentences[place].lead)
    if _follows_a_request(message, place):
        return False
    around = [message.readings[other] for other in (place - 1, place + 1) if other in message.places]
    if _holds_everywhere(reading) or _holds_everywhere(lead):
        return True
    if reading.has("here", "we") or lead.has("here", "we"):
        return False
    if any(_holds_everywhere(other) and len(other.words) <= 12 for other in around):
        return True  # "Use guard clauses. That goes for all my code."
    if any(other.has("here") for other in around):
        return False
    is_habit = (
        reading.has("habit") or lead.has("habit") or any(other.has("habit") and other.has("this") for other in around)
    )
    return _is_trait(reading) or (
        len(message.sentences) <= SHORT and (is_habit or _is_taste(reading) or _is_manner(reading))
    )


def _follows_a_request(message: Message, place: int) -> bool:
    """Text on the lines below a request may be what the request is about."""
    line = message.sentences[place].line
    earlier = (other for other in message.places if message.sentences[other].line < line)
    return any(
        message.sentences[other].asks
        or message.readings[other].opens_with("task", "please", "teach", "digest", "below")
        for other in earlier
    )


def _holds_everywhere(reading: Reading) -> bool:
    """ "Every repo in our org" is not about the user."""
    return (
        reading.has("everywhere")
        and "our" not in reading.words
        and (
            reading.has("i", "mine", "show", "prefer", "wish", "self", "this")
            or not reading.has("we", "must", "should")
        )
    )


def _is_trait(reading: Reading) -> bool:
    return (reading.has("self", "iam", "mine") and reading.has("role", "desk")) or reading.has("trait")


def _is_taste(reading: Reading) -> bool:
    """A taste in code or in answers. One for a colour or a library may hold for this project alone."""
    is_general = reading.words[:2] == ("i", "prefer") and not names_something(reading)
    return reading.has("prefer") and (is_general or reading.has("style", "manner")) and not reading.has("screen")


def _is_manner(reading: Reading) -> bool:
    is_standing = reading.has("always", "never", "onward", "forbid") or len(reading.words) <= 4
    is_for_me = reading.has("show") and reading.has("always", "never", "onward")
    return (
        reading.has("asking")
        or is_for_me
        or (reading.has("manner") and is_standing and not reading.has("system", "error", "screen"))
    )

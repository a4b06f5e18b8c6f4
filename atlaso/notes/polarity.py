"""Whether a note says what holds, warns of something, or leaves a matter open. Users can search by the tag."""

import re

_OPEN = r"(?i)\b(?:undecided|tbd|not (?:yet )?decided|haven['’]t decided|open question)\b|^todo\b|\?$"
_WARNS = (
    r"(?i)\b(?:never|avoid|careful|(?:do|must|should) not|(?:do|must|should)n['’]?t|fails?|breaks?"
    r"|crash(?:es)?|achtung|nunca|jamais|niemals|nie|никогда)\b|不要|ないで"
)


def polarity_tag(text: str) -> str:
    if re.search(_OPEN, text):
        return "polarity:open"
    return "polarity:cautionary" if re.search(_WARNS, text) else "polarity:positive"

"""Whether two notes say the very same thing."""

import re
from hashlib import blake2b

from atlaso.language.stems import stem

# Words that frame a statement and add nothing to it.
_FRAME = re.compile(
    r"\b(?:(?:please )?(?:remember|note|keep in mind)(?: that\b|:|,)|(?:as|like) i (?:said|mentioned|told you)"
    r"(?: before| earlier)?|we(?:'ve| have)? (?:decided|agreed)(?: that| to)?|(?:just )?(?:as )?a reminder|reminder:"
    r"|(?:in|for) this (?:repo|repository|project|codebase)|by the way|btw|fyi|please|pls|thanks|thank you)(?!\w)"
    r"|^(?:ok|okay|so|also|again|oh|and)\b[, ]"
)
_EMPTY = frozenset(["a", "an", "the", "we", "our", "here", "is", "are", "do"])
_VERBS = frozenset(["use", "uses", "using", "run", "runs", "prefer", "prefers"])
# Signs inside a name or before a number count: C++ is not C#, nor 1.5 15, nor -1 1.
_TOKEN = re.compile(
    r"(?<!\w)[-.~@/]*\w+(?:[-.,:/]+\w+)*[+#]*|[<>=!]=|[<>=+*%$€£¥?]|[^\x00-\u2fff\W]|[\U0001f300-\U0001faff]"
)


def gist(text: str) -> int:
    """Gives the same number for texts that differ only in case, punctuation, inflection and framing."""
    plain = " ".join(text.casefold().replace("’", "'").split())
    words = _TOKEN.findall(re.sub(r"n't\b|(?<=\bdo)nt\b", " not", _FRAME.sub(" ", plain)))
    kept = [stem(word) if word in _VERBS else word for word in words if word not in _EMPTY]
    return number(" ".join(kept) or plain)


def number(text: str) -> int:
    """Gives a hash that fits a BIGINT."""
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest(), signed=True)

"""Text as the stems that the brain indexes. Stemming here, and not in the database, makes both rank alike."""

import re
from functools import lru_cache

from atlaso.domain import terms

VERSION = f"{terms.VERSION}.1"  # raise the second part whenever `stems` or `repeats.gist` changes

_IRREGULAR = dict(
    pair.split(":")
    for pair in """ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
    built:build came:come caught:catch children:child chose:choose chosen:choose drawn:draw drew:draw driven:drive
    drove:drive eaten:eat fell:fall felt:feel flew:fly forgot:forget forgotten:forget found:find froze:freeze
    frozen:freeze gave:give given:give goes:go going:go gone:go got:get gotten:get grew:grow grown:grow heard:hear
    held:hold hid:hide hidden:hide hung:hang indices:index kept:keep knew:know known:know led:lead lost:lose made:make
    meant:mean men:man met:meet paid:pay people:person ran:run said:say sang:sing saw:see seen:see sent:send
    shown:show sold:sell spent:spend spoke:speak stuck:stick taken:take taught:teach thought:think threw:throw
    thrown:throw told:tell took:take used:use uses:use using:use went:go women:woman won:win wrote:write
    written:write""".split()  # noqa: SIM905
)
# Each is (ending, what is left of it, the shortest stem). At most one applies from each group, in order.
_ENDINGS = (
    (("sses", "ss", 2), ("ies", "y", 2), ("ss", "ss", 1), ("us", "us", 2), ("is", "is", 2), ("s", "", 2)),
    (("ied", "y", 2), ("eed", "eed", 1), ("ing", "", 3), ("ed", "", 3), ("ally", "al", 3), ("ly", "", 4)),
    (
        ("ization", "iz", 3), ("isation", "iz", 3), ("ification", "ify", 3), ("ation", "", 4), ("ation", "at", 2),
        ("ator", "", 4), ("ate", "", 4), ("at", "", 4), ("ment", "", 5), ("ness", "", 4), ("ability", "", 4),
        ("ibility", "", 4), ("able", "", 4), ("ible", "", 4), ("ful", "", 4), ("ction", "ct", 3), ("ption", "pt", 3),
        ("ssion", "ss", 4), ("ise", "iz", 5), ("is", "iz", 5), ("our", "or", 3),
    ),
)  # fmt: skip
_DOUBLED = re.compile(r"(?<=..)([bdglmnprt])\1$")
_VOWEL = re.compile("[aeiouy]")


def stems(text: str) -> list[str]:
    """In order, with repeats, without stop words."""
    return [stem(word) for word in terms.words(text) if word not in terms.STOP_WORDS]


@lru_cache(maxsize=8192)
def stem(word: str) -> str:
    if not word.isalpha() or terms.is_unspaced(word[0]):
        return word
    if not word.isascii():
        return _other_stem(word)
    word = _IRREGULAR.get(word, word)
    for group in _ENDINGS:
        for ending, left, shortest in group:
            base = word.removesuffix(ending)
            if base != word and len(base) >= shortest and (ending == "s" or _VOWEL.search(base)):
                word = base + left
                break
    return _DOUBLED.sub(r"\1", word.removesuffix("e") if len(word) > 3 else word)


def _other_stem(word: str) -> str:
    import unicodedata

    plain = "".join(char for char in unicodedata.normalize("NFD", word.casefold()) if char.isalnum())
    if plain.isascii():
        return stem(plain)
    return plain[: max(4, min(6, len(plain) - 2))]  # Russian, Greek and the like inflect at the end

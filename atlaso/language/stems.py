"""Text as the stems that the brain indexes. Stemming here, and not in the database, makes both databases rank alike.

No hook can load this module, so the local copy uses SQLite's stemmer, which knows only English.
"""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from importlib.metadata import version

import snowballstemmer

from atlaso.language import terms

# Stored indexes are rebuilt when it changes. Raise the second part whenever `stems`, `repeats.gist` or a token does.
VERSION = f"{terms.VERSION}.3.{version('snowballstemmer')}"

_BY_SCRIPT = {"LATIN": "english", "CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic"}


def stems(text: str) -> list[str]:
    return [stem(word) for word in terms.telling_words(text)]


def stems_of(words: Iterable[str]) -> dict[str, str]:
    return {word: stem(word) for word in words}


@lru_cache(maxsize=16_384)
def stem(word: str) -> str:
    """A word does not tell its language, so its script chooses among Snowball's rules."""
    language = word.isalpha() and _BY_SCRIPT.get(unicodedata.name(word[0], "").partition(" ")[0])
    if not language:
        return word
    if language == "english":  # people leave accents out as often as they type them
        word = "".join(filter(str.isalnum, unicodedata.normalize("NFD", word.casefold())))
    return str(snowballstemmer.stemmer(language).stemWord(word))  # a stemmer is not safe to share between threads

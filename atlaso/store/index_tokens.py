"""Words as the local copy indexes them: a hash of each stem.

FTS5 keeps a deleted row's tokens until it next merges them, and no file may spell a forgotten note's words.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from zlib import crc32

_MOST_KNOWN = 20_000

_known: dict[str, str] = {}


def tokens_of(words: Iterable[str]) -> dict[str, str]:
    """By word. Two forms of one word have the same token."""
    found = {word: _known.get(word, "") for word in words}
    if new := [word for word, token in found.items() if not token]:
        if len(_known) > _MOST_KNOWN:
            _known.clear()
        for word, stem in zip(new, _stems(new), strict=True):
            found[word] = _known[word] = f"{crc32(stem.encode()):x}0"  # the index stems too, but not after a digit
    return found


def hashed(texts: Iterable[str]) -> list[str]:
    """Each is a text's words, with spaces between."""
    split = [text.split() for text in texts]
    tokens = tokens_of({word for words in split for word in words})
    return [" ".join(map(tokens.__getitem__, words)) for words in split]


def _stems(words: list[str]) -> list[str]:
    """SQLite's is the one stemmer that a hook can load."""
    stems = [""] * len(words)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5(word, tokenize = 'porter unicode61', columnsize = 0)")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        db.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(words))
        for place, stem in db.execute("SELECT doc, term FROM stems ORDER BY offset"):
            stems[place] += stem
    return [stem or word for stem, word in zip(stems, words, strict=True)]

"""Words as the local copy indexes them: a hash of each stem.

FTS5 keeps a deleted row's tokens until it next merges them, and no file may spell a forgotten note's words.
"""

import sqlite3
from collections.abc import Iterable
from contextlib import closing
from zlib import crc32


def tokens_of(words: Iterable[str]) -> dict[str, str]:
    """Gives each word's token. Forms of one word have the same. SQLite's is the one stemmer that a hook can load."""
    distinct = list(dict.fromkeys(words))
    stems = [""] * len(distinct)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5(word, tokenize = 'porter unicode61', columnsize = 0)")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(words, instance)")
        db.executemany("INSERT INTO words (rowid, word) VALUES (?, ?)", enumerate(distinct))
        for place, stem in db.execute("SELECT doc, term FROM stems ORDER BY offset"):
            stems[place] += stem
    # The index stems too, but not after a digit.
    return {word: f"{crc32((stem or word).encode()):x}0" for word, stem in zip(distinct, stems, strict=True)}


def hashed(texts: Iterable[str]) -> list[str]:
    """Replaces each word with its token, in texts whose words have spaces between them."""
    split = [text.split() for text in texts]
    tokens = tokens_of(word for words in split for word in words)
    return [" ".join(tokens[word] for word in words) for words in split]

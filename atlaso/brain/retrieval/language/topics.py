"""What programmers know and a small model does not: that pnpm installs packages, and that "list" says little."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from itertools import pairwise
from typing import NamedTuple

from atlaso.brain.retrieval.language.stems import stems
from atlaso.domain import relevance

Topic = int  # a line of topics.txt


class Topics(NamedTuple):
    named: set[Topic]  # by a word for the subject, or by one of its tools
    touched: set[Topic]  # those, and the ones with a related word


class _Table(NamedTuple):
    subjects: dict[str, set[Topic]]  # keyed by one stem, or by two with a space between
    tools: dict[str, set[Topic]]
    related: dict[str, set[Topic]]
    members: dict[Topic, list[str]]
    keys: frozenset[str]
    openers: frozenset[str]  # the first stems of the keys that have two


def lines(name: str) -> list[str]:
    text = files(__package__).joinpath("data", name).read_text("utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def topics_of(terms: Sequence[str]) -> Topics:
    table, found = _table(), Topics(set(), set())
    for key in known_phrases(terms):
        found.named.update(table.subjects.get(key, ()), table.tools.get(key, ()))
        found.touched.update(table.related.get(key, ()))
    found.touched.update(found.named)
    return found


def known_phrases(terms: Sequence[str]) -> set[str]:
    table = _table()
    found = set(table.keys.intersection(terms))
    if not table.openers.isdisjoint(terms):
        pairs = [f"{first} {second}" for first, second in pairwise(terms) if first in table.openers]
        found.update(table.keys.intersection(pairs))
    return found


def jobs_of(tool: str) -> set[Topic]:
    """Empty unless it is a known tool."""
    return _table().tools.get(tool, set())


def words_for(topics: Iterable[Topic]) -> list[str]:
    return list(dict.fromkeys(word for topic in sorted(topics) for word in _table().members[topic] if " " not in word))


def weight(term: str) -> float:
    return relevance.weight(term, term in _common())


@cache
def _common() -> frozenset[str]:
    return frozenset(stems(relevance.common_words()))


@cache
def _table() -> _Table:
    columns: list[dict[str, set[Topic]]] = [defaultdict(set) for _ in range(3)]
    members = defaultdict(list)
    for topic, line in enumerate(lines("topics.txt")):
        for column, words in zip(columns, line.split("|"), strict=True):
            for word in words.split():
                parts = stems(word.replace("-", " "))
                for key in dict.fromkeys([" ".join(parts), stems(word)[-1]]):  # "pull request" and "pull-request"
                    column[key].add(topic)
                    members[topic].append(key)
    subjects, tools, related = map(dict, columns)
    keys = frozenset([*subjects, *tools, *related])
    return _Table(subjects, tools, related, members, keys, frozenset(key.split()[0] for key in keys if " " in key))

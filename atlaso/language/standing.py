"""The user's explicit standing statements: with no model, the only words of a chat that become a note.

The client makes notes of them. Client and brain also use them to tell which notes of earlier rules may still be given.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from atlaso.language import sentences, terms, wording

MAX_STATEMENT = 400  # characters; what runs on for longer was not written to be a rule
_LEAST_WORDS = 2  # that are not stop words
_MOST_ITEMS, _MOST_CLAUSES = 8, 6

_CLAUSE_BREAK = r"(?i)(?:[,;] (?:and|but|also|btw)|;| [-–—]|:) "
_QUOTATION = r'`[^`]*`|"[^"]*"|“[^”]*”|«[^»]*»'
_REASON = r"(?i)(?:because|otherwise|except|unless|porque|parce que|weil|sonst|потому что|иначе)\b|因为|否则"
_POINTS_BACK = (
    r"(?i)(?:please )?remember (?:that|this)(?: please| for (?:the )?future)?\W*$"
    r"|(?:(?:that|this)(?:['’]?s| is| goes| holds| applies)|same) (?:for|in|to) (?:all my|every|any|whatever)\b"
)
# A path, an address, a host, a ticket, or somebody whom the user works for.
_OF_ONE_PROJECT = (
    r"\w/\w+[./]\w|://|\w@\w|\b[\w-]{2,}(?:\.[a-z][\w-]*)+\b|\d+\.\d+\.\d+\.\d+|\b[A-Z]{2,}-\d+"
    r"|(?i:\b(?:clients?|customers?|employer|company|team|we|our|cliente|kunden?|клиент\w*|заказчик\w*)\b|客户)"
    r"|(?i:\b(?:this|the) (?:repo|repository|project|code ?base|app|service)\b)"
)
# Proper names that belong to no project.
_NEUTRAL_NAME = (
    r"I(?:'\w+)?|\w+(?:ish|ese|ian)|German|French|Dutch|Greek|Czech|Arabic|Hindi|Korean|American|Deutsch"
    r"|Windows|Linux|Mac\w*|macOS|WSL|PowerShell|Bash|Git|GitHub|Markdown|PRs?"
)


def statements_in(typed: str) -> list[str]:
    """Gives each standing statement of a message, word for word, with its list or its reason."""
    lines = [line for line in typed.splitlines() if line.strip()]
    reports_trouble = wording.has(typed, "trouble")
    found = []
    for number, line in enumerate(lines):
        for statement in _statements_of_line(line, reports_trouble):
            if statement.endswith((":", "：")):
                items = _list_items(lines[number + 1 :])
                statement = sentences.join([statement, *items]) if items else ""
            if 0 < len(statement) <= MAX_STATEMENT:
                found.append(statement)
    return [one for one in dict.fromkeys(found) if not any(one != other and one in other for other in found)]


@lru_cache(maxsize=1_024)
def is_statement(text: str) -> bool:
    """Says whether a stored note is standing statements and nothing else."""
    return len(text) <= MAX_STATEMENT and terms.words(" ".join(statements_in(text))) == terms.words(text)


def is_personal(statement: str, project: str = "") -> bool:
    return wording.has(statement, "everywhere", "about_user") and may_be_personal(statement, statement, project)


def may_be_personal(text: str, said: str, project: str) -> bool:
    """Says whether the user `said` it of themselves, and the note's text names no project, client or host."""
    if re.search(_OF_ONE_PROJECT, text) or set(terms.words(text)) & set(_names_of(project)):
        return False
    if wording.has(said, "everywhere"):
        return True
    is_of_the_user = wording.has(said, "about_user") or bool(re.search(r"(?i)\b(?:i|im|my|me)\b", said))
    return is_of_the_user and not _has_a_name(text)


def _statements_of_line(line: str, reports_trouble: bool) -> Iterator[str]:
    said = sentences.split(line)
    for sentence, following in zip(said, [*said[1:], ""], strict=False):
        if sentence.rstrip("!) ").endswith(("?", "？")):
            continue
        if re.match(_POINTS_BACK, following) and _stands_alone(sentence):
            yield f"{sentence} {following}"
        elif statement := _standing_part(sentence, reports_trouble):
            yield f"{statement} {following}" if re.match(_REASON, following) else statement


def _standing_part(sentence: str, reports_trouble: bool) -> str:
    """Gives the sentence from its standing clause on, since a task may come before that."""
    unquoted = re.sub(_QUOTATION, lambda quoted: "x" * len(quoted[0]), sentence)
    starts = [0, *(found.end() for found in re.finditer(_CLAUSE_BREAK, unquoted))]
    fitting = [start for start in starts if len(sentence) - start <= MAX_STATEMENT]
    for start in fitting[:_MOST_CLAUSES]:
        clause = unquoted[start:]
        is_habit = wording.has(clause, "habit") and not reports_trouble
        if is_habit or wording.has(clause, "order", "decision"):
            is_qualified = wording.has(unquoted[:start], "passing", "everywhere") or unquoted[:start].endswith(": ")
            statement = sentence if is_qualified else sentence[start:]
            return statement if _stands_alone(statement) else ""
    return ""


def _stands_alone(sentence: str) -> bool:
    has_subject = len(terms.query_terms(sentence)) >= _LEAST_WORDS or sentence.endswith((":", "："))
    # "Those modules" points nowhere else once the sentence has named modules.
    plain = re.sub(r"(?i)\b(\w{4,})\b(.*)\b(?:this|these|those) \1\b", r"\1\2", sentence[:MAX_STATEMENT])
    return has_subject and not wording.has(re.sub(_QUOTATION, "x", plain), "passing")


def _list_items(lines: list[str]) -> list[str]:
    items = []
    for line in lines[:_MOST_ITEMS]:
        if not re.match(sentences.LIST_MARK, line):
            break
        items += sentences.split(line)
    return items


def _names_of(project: str) -> list[str]:
    """Gives the owner and the name in a project's key."""
    return [word for part in project.split("/")[-2:] for word in terms.query_terms(part) if len(word) > 2]


def _has_a_name(text: str) -> bool:
    """Says whether a word inside a sentence has a capital, or is code."""
    inner = [word for sentence in sentences.split(text) for word in re.findall(r"[\w'`]+", sentence)[1:]]
    names = [word for word in inner if word != word.lower() or "_" in word or "`" in word]
    return not all(re.fullmatch(_NEUTRAL_NAME, name) for name in names)

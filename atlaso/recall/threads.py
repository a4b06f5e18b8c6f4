"""A thread is a run of one chat's episodes on one subject. Its excerpt says what the user settled in it."""

import re
from collections.abc import Sequence
from itertools import pairwise

from atlaso.forgetting import mentions
from atlaso.language import requests, sentences, wording
from atlaso.language.prompts import key_words, without_folders
from atlaso.records import Record, episodes
from atlaso.records.episodes import Exchange, typed

MOST_TURNS = 10

_EXCERPT, _ASKED, _LEAST_REPLY = 900, 140, 160  # characters
_BRIEF = 3  # words, in a prompt that can only be an answer to the reply before it
_SAME_SUBJECT = 0.4  # the share of a prompt's words that the turn before it has too
_SAME_MATTER = 0.25  # the share of a prompt's words that a thread's first exchange has too
_A_REMARK = 320  # characters; in a longer message, a bare statement is a detail of the task
_RECAP = 0.6  # the share of a last reply's words that were said before it, if it sums the thread up

# Hooks load this module, so these are compiled on first use.
_POINTS_BACK = (
    r"(?i)\A\W*(?:yes|yep|yeah|that|th[oe]se|it|they|their|then|go with)\b|\A[^.?!\n]{,80}\b(?:that|it)[.,!?]"
)
# A dotted name that ends in a class, a name that ends in Error or Exception, or a constant.
_ERROR_NAME = r"\b(?:[a-z_]+\.)+[A-Z]\w+|\b[A-Z]\w{5,}(?:Error|Exception)\b|\b[A-Z]{2,}(?:_[A-Z]{2,})+\b|\bE[A-Z]{5,}\b"
_SAYS_HOW = r"(?i)\b(?:is|are|has|have|must|only|never|always|every\w*|all|no|not|nobody|instead|we|our|uses?)\b"
_A_VALUE = r"(?a)(?<!^)\b[A-Z]\w|\b\d+ [a-z]|[a-z][-_./=]+[a-z]| --?[a-z]|\b(?:port|called|named) \w"  # or a name
_A_REQUEST = r"(?i)(?:^|\s)[@#]\w|\b(?:can (?:you|we)|please|i (?:want|would like)|we (?:\w+ )?need)\b"
_GOES_WRONG = r"(?i)\b(?:bug|broken?|an? error|fail(?:s|ed|ing)\W*$|crash\w*|wrong|problem|why|looks?|seems|flaked)\b"
_OF_THE_MOMENT = r"(?i)^\W*(?:\w+ )?(?:it|its|it['’]s|that|these|you)\b|\bfix it\b|\bstill\b|\bfor now\b"


def around(episode: Record, records: Sequence[Record]) -> list[Record]:
    """Gives the thread that holds an episode, as it may be given. `records` are those of its chat, oldest first."""
    chat = [mentions.givable(record) for record in records if record["kind"] == "episode"]
    ids = [record["id"] for record in chat]
    if episode["id"] not in ids:
        return [mentions.givable(episode)]
    turns = [episodes.split(record["text"]) for record in chat]
    first = last = ids.index(episode["id"])
    while last + 1 < len(chat) and last - first + 1 < MOST_TURNS and _goes_on(turns[last], turns[last + 1]):
        last += 1
    while first > 0 and last - first + 1 < MOST_TURNS and _answers(turns[first - 1], turns[first]):
        first -= 1
    return list(chat[first : last + 1])


def with_answers(episode: Record, thread: Sequence[Record]) -> list[Record]:
    """Gives an episode of a thread, and those after it in which the user answered back."""
    thread = thread[[record["id"] for record in thread].index(episode["id"]) :]
    turns = [episodes.split(record["text"]) for record in thread]
    last = next((place for place, pair in enumerate(pairwise(turns)) if not _answers(*pair)), len(thread) - 1)
    return list(thread[: last + 1])


def is_negotiated(thread: Sequence[Record]) -> bool:
    """Says whether the user turned down what the agent proposed, or picked one of its options."""
    return any(
        _decides(episodes.split(before["text"]), episodes.split(turn["text"]))
        for before, turn in pairwise(thread)
        if "files" not in before  # after an edit, a no is mostly about a slip
    )


def settles(thread: Sequence[Record], prompt: str) -> bool:
    """Says whether the user overruled the agent in a thread that began with what the prompt is about."""
    opening, wanted = key_words(episodes.searchable(thread[0])), key_words(prompt)
    return is_negotiated(thread) and len(opening & wanted) >= _SAME_MATTER * len(wanted)


def is_short(episode: Record) -> bool:
    return len(episode["text"]) <= _EXCERPT


def is_a_remark(episode: Record) -> bool:
    """Says whether the user, in a short exchange, says how things are or are to be."""
    user, agent = episodes.split(episode["text"])
    if len(user) > _A_REMARK or not is_short(episode) or user != typed(user) or user.startswith("/"):
        return False
    # If the agent only says what it is about to do, the remark was a step of the work in hand.
    if agent.endswith(":") or requests.is_assent(user):
        return False
    said = _sentences(user)
    if any(wording.has(sentence, "order", "habit", "decision", "everywhere") for sentence in said):
        return True
    is_a_request = user.endswith("?") or re.search(_A_REQUEST, user)
    return not is_a_request and any(map(_is_a_statement, said))


def explains(episode: Record, prompt: str) -> bool:
    """Says whether the user once brought the very error that the prompt has, and got a short answer."""
    user, agent = episodes.split(episode["text"])
    errors = set(re.findall(_ERROR_NAME, user)) & set(re.findall(_ERROR_NAME, prompt))
    is_the_same = bool(errors) and len(key_words(user) & key_words(prompt)) >= _BRIEF
    return is_the_same and is_short(episode) and len(agent) >= _LEAST_REPLY // 2 and not agent.endswith((":", "?"))


def says_it_all(note: Record, episode: Record) -> bool:
    """Says whether the user said little in an exchange beyond the note that it left."""
    return len(key_words(typed(episodes.split(episode["text"]).user)) - key_words(note["text"])) <= _BRIEF


def excerpt(thread: Sequence[Record], prompt: str) -> str:
    """Gives the user's words in order, and the agent's last. What the agent proposed on the way is left out."""
    turns, wanted = [episodes.split(episode["text"]) for episode in thread], key_words(prompt)
    opening, ending = typed(turns[0].user) or turns[0].user, turns[-1].agent
    if len(turns) == 1:
        asked = _best_of(opening, wanted, _A_REMARK)
        return _quoted([("User", asked), ("Agent", _best_of(ending, wanted, _EXCERPT // 2))])
    asked = _best_of(opening, wanted, _ASKED if is_negotiated(thread) else _A_REMARK)
    later = [requests.picked(typed(turn.user), before.agent) or typed(turn.user) for before, turn in pairwise(turns)]
    room = _EXCERPT - len(asked)
    said_before = key_words(" ".join([*later, *(turn.agent for turn in turns[:-1])]))
    is_recap = len(key_words(ending) & said_before) >= _RECAP * len(key_words(ending))
    for_the_user = min(sum(map(len, later)), room - (min(len(ending), room) if is_recap else _LEAST_REPLY))
    told = _best_of(ending, wanted | key_words(" ".join(later)), room - for_the_user)
    added = _best_of("\n".join(later), key_words(ending), room - len(told)) if room - len(told) > _ASKED // 2 else ""
    return _quoted([("User", asked), ("Then the user", added), ("Agent, at the end", told)])


def _goes_on(before: Exchange, turn: Exchange) -> bool:
    if _answers(before, turn):
        return True
    said = typed(turn.user)
    words = key_words(said or turn.user)
    shared = len(words & (key_words(before.user) | key_words(before.agent)))
    is_a_discussion = len(before.agent) <= _EXCERPT and shared > 0 and not requests.is_order(said.partition(".")[0])
    return is_a_discussion or shared >= max(_SAME_SUBJECT * len(words), 2)


def _answers(before: Exchange, turn: Exchange) -> bool:
    """Says whether a turn makes sense only after the reply before it."""
    said = typed(turn.user)
    if requests.says_no(said) or re.search(_POINTS_BACK, said) or requests.picked(said, before.agent):
        return True
    if before.agent.endswith(("?", "？")) and len(before.agent) <= _EXCERPT:
        return True
    shares_words = not key_words(said).isdisjoint(key_words(before.agent))
    return requests.objects(said) and (shares_words or len(key_words(said)) <= _BRIEF)


def _decides(before: Exchange, turn: Exchange) -> bool:
    said = typed(turn.user)
    return bool(requests.picked(said, before.agent)) or requests.overrules(said)


def _is_a_statement(sentence: str) -> bool:
    clauses = sentence.split(", ")
    if len(key_words(sentence)) < _BRIEF or any(map(requests.is_question, clauses)):
        return False
    if re.search(_OF_THE_MOMENT, sentence) or re.search(_GOES_WRONG, sentence):
        return False
    is_a_task = requests.is_order(clauses[0]) or requests.is_chore(clauses[0])
    return not is_a_task and bool(re.search(_SAYS_HOW, sentence) or re.search(_A_VALUE, sentence))


def _best_of(text: str, wanted: frozenset[str], room: int) -> str:
    """Gives the sentences that have most of the wanted words, and then the first ones, in their own order."""
    said = _sentences(text)
    fit = [len(wanted & key_words(sentence)) / (4 + len(key_words(sentence))) ** 0.5 for sentence in said]
    chosen: dict[int, str] = {}
    for place in sorted(range(len(said)), key=lambda place: -fit[place]):
        if len(said[place]) <= room or not chosen:
            chosen[place] = sentences.shorten(said[place], room)
            room -= len(chosen[place]) + 1
    gaps = {place: "… " if place > 0 and place - 1 not in chosen else "" for place in chosen}
    return " ".join(gaps[place] + chosen[place] for place in sorted(chosen))


def _sentences(text: str) -> list[str]:
    return [sentence for line in without_folders(text).splitlines() for sentence in sentences.split(line.lstrip("# "))]


def _quoted(parts: Sequence[tuple[str, str]]) -> str:
    return " ".join(f"{speaker}: “{text}”" for speaker, text in parts if text)

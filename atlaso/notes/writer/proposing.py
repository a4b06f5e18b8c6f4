"""The commands that the model ties to a note and the rule that it proposes, as far as the chat bears them out."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import combinations

from atlaso.binding import matching
from atlaso.errors import BadInput
from atlaso.forgetting import quotes
from atlaso.language import bans, commands
from atlaso.language.prompts import key_words
from atlaso.notes.items import polarity_tag
from atlaso.notes.writer.calls import Entry, texts_of
from atlaso.recall.summary import BECAUSE
from atlaso.records import IMPORTED, Details, Fields, Record, details_of, episodes, writer_of
from atlaso.records.episodes import Episode
from atlaso.store.local_copy import LocalCopy

MOST_NAMED = 4
_FACTS = ("decision", "gotcha", "environment")  # said twice, they still tell an agent to do nothing
_ONLY_LEADS_ON = ("run", "exec", "-c", "-C", "-m")
_ALIKE = 0.6  # the share of its words that each of two notes has in the other, if they say the same


def command_triggers(entry: Entry, chat: Sequence[Episode]) -> list[str]:
    """Gives the commands that the chat ran or named, less those that would come with everything."""
    said = "\n".join(f"{episodes.typed(episode.prompt)}\n{episode.reply}" for episode in chat)
    named = _valid(texts_of(entry, "on_commands"), matching.checked_command)
    return [one for one in named if _is_specific(one) and (_is_named(one, said) or _runs_of(one, chat))]


def ban(entry: Entry, said: str, before: Sequence[Episode], own: Episode) -> Details:
    """`said` is the line that the user typed in the exchange `own`, and `before` has those that it may answer."""
    if not bans.banning(said):
        return {}
    refused = re.match(rf"{episodes.PROPOSED} \S+ (.+)", own.reply)
    if refused:
        before = [*before, own._replace(details={"commands": [refused[1]]})]
    edited = [path for episode in before for path in episode.details.get("files", [])]
    named = _valid(texts_of(entry, "bans"), matching.checked_command)
    named = [one for one in named if _is_named(one, said) or (_is_specific(one) and _runs_of(one, before))]
    globs = _valid(texts_of(entry, "protects"), matching.checked_glob)
    globs = [glob for glob in globs if _is_named(glob.rstrip("/*"), said) or _is_edited(glob, edited)]
    if not (named or globs):
        return {}
    blocks = [one for one in named if bans.bans_command(said, one, may_point=one in _runs_of(one, before))]
    protects = [glob for glob in globs if bans.bans_path(said, glob)]
    return details_of({"proposed": "banned", "would_block": blocks, "would_protect": protects})


def is_instruction(note: Fields) -> bool:
    return note.get("type") not in _FACTS and IMPORTED not in note.get("tags", ())


def times_said(note: Record, copy: LocalCopy) -> list[tuple[str | None, str]]:
    """Gives the chat and the time of each turn in which the user typed what a note rests on."""
    quoted = set(note.get("quotes", ()))
    cited = copy.get(list({entry.partition(" ")[0] for entry in quoted}))
    is_the_users = writer_of(note) == "user" or "source:user" in note["tags"]
    if is_the_users and (not cited or writer_of(note) != "session"):
        return [(note["session"], note["stated_at"])]
    found = []
    for episode in cited:
        typed = quotes.sentences(episodes.typed(episodes.split(episode["text"]).user))
        if any(f"{episode['id']} {quotes.Sentence(said).key}" in quoted for said in typed):
            found.append((episode["session"], episode["stated_at"]))
    return found


def are_two_chats(times: Iterable[tuple[str | None, str]]) -> bool:
    """A chat that was forked or resumed holds the other's turns again, with their times."""
    return any(one[0] != other[0] and one[1] != other[1] for one, other in combinations(times, 2))


def holds_a_repeat(notes: Sequence[Record], copy: LocalCopy) -> bool:
    """Says whether two of the notes of a merge are one instruction, which the user gave in two chats."""
    for one, other in combinations(filter(is_instruction, notes), 2):
        words = key_words(one["text"]), key_words(other["text"])
        is_alike = len(words[0] & words[1]) >= _ALIKE * max(map(len, words))
        is_same = is_alike and polarity_tag(one["text"]) == polarity_tag(other["text"])
        if is_same and are_two_chats([*times_said(one, copy), *times_said(other, copy)]):
            return True
    return False


def _valid(names: Iterable[str], checked: Callable[[str], str]) -> list[str]:
    found = []
    for name in names:
        with suppress(BadInput):
            found.append(checked(name))
    return list(dict.fromkeys(found))[:MOST_NAMED]


def _is_specific(command: str) -> bool:
    """`git`, `npm run` and `uv run` begin all kinds of commands. `pytest` and `./deploy.sh` have one job."""
    words = [word for word in command.split() if word.strip("*?")]
    if len(words) == 1:
        return bool(re.search(r"\w\.\w|^\./|(?:bin|scripts?)/", words[0]) or commands.purpose(f"{words[0]} x"))
    return words[-1] not in _ONLY_LEADS_ON and commands.program(f"{' '.join(words)} x") != "x"


def _is_named(name: str, said: str) -> bool:
    return bool(name and re.search(rf"(?<![\w.*-]){re.escape(name.lstrip('/'))}(?![\w-])", said))


def _runs_of(command: str, chat: Sequence[Episode]) -> list[str]:
    ran = [one for episode in chat for one in episode.details.get("commands", [])]
    ran += [one.partition(BECAUSE)[0] for episode in chat for one in episode.details.get("failures", [])]
    return [script for script in ran if matching.runs(script, command)]


def _is_edited(glob: str, edited: Sequence[str]) -> bool:
    """It must be an edited file or one of its folders. A wildcard would reach files that nobody has seen."""
    path = glob.removesuffix("/**").strip("/")
    return any(file == path or file.startswith(f"{path}/") for file in edited)

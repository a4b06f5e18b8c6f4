"""Checking what the model made of a chat. Nothing in its answer is believed unless the chat bears it out."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from atlaso.forgetting import quotes
from atlaso.language import standing
from atlaso.language.prompts import key_words
from atlaso.notes import pasted
from atlaso.notes.items import NoteDraft, Source
from atlaso.notes.writer import calls, proposing
from atlaso.notes.writer.calls import BadAnswer, BrokenRule, Entry, text_of
from atlaso.notes.writer.request import OPS, SUMMARY_PARTS, ReadingRequest, is_the_users
from atlaso.records import (
    MAX_DETAIL_ENTRIES,
    NOTE_TYPES,
    STATEMENT,
    Details,
    Record,
    Scope,
    details_of,
    episodes,
    timestamp,
    writer_of,
)
from atlaso.records.episodes import PLAN, Episode
from atlaso.records.times import seconds_of

_LEAST_QUOTED = 10  # bytes; fewer turn up anywhere, unless they are all that the user said
_ADDRESS = r"(?i)\b(?:https?|ftp)://(?!localhost\b|127\.0\.0\.1\b|0\.0\.0\.0\b)([^\s/'\"`)>,]+)"


# The least share of a note's words that must be found in the chat, in what the user typed for it to count as theirs,
# and in what they typed for it to be personal.
_IN_THE_CHAT, _TYPED, _TYPED_IF_PERSONAL = 0.4, 0.25, 0.4
_KEPT_OF_A_STATEMENT = 0.6  # by a note that rewords it
_MOST_FILES, _MOST_SOURCES = 5, 10
AN_AGENT_MAY_KNOW = ("command", "environment", "gotcha")
_CHANGE = "Read by the session writer."  # not the note's text, which a forget would then leave in the outbox


class Operation(NamedTuple):
    op: str
    episode: Episode
    note: Record | None  # that it updates, confirms or retires
    draft: NoteDraft
    says_it_again: bool = False  # the user typed an instruction, which they may have given before


class RefusedOperation(NamedTuple):
    episode: Episode | None
    operation: str  # enough for the model to know it again, with no text of the chat
    reason: str
    is_final: bool = False  # asking again would not help


class CheckedAnswer(NamedTuple):
    operations: list[Operation]
    refusals: list[RefusedOperation]
    summary: dict[str, str]


class _Locked(BrokenRule):
    """The model found what the user should know: a chat goes against one of their rules."""


class Quote(NamedTuple):
    episode: Episode  # in which the user said or accepted it, or else the agent said it
    is_typed: bool = False
    is_approved: bool = False
    is_pasted: bool = False

    @property
    def is_the_users_own(self) -> bool:
        """Says whether it was typed in a message that cannot be a paste, and so may propose a rule."""
        return self.is_typed and not pasted.may_hold_a_paste(episodes.typed(self.episode.prompt))


class _ShownChat:
    """The exchanges that the model was shown. Only a `new` one can be the ground for an operation."""

    def __init__(self, earlier: Sequence[Episode], new: Sequence[Episode]) -> None:
        self._all, self._new = [*earlier, *new], list(new)
        self.typed = "\n".join(episodes.typed(episode.prompt) for episode in self._all)
        self.ran = "\n".join(command for episode in self._all for command in episode.details.get("commands", []))
        self.whole = "\n".join([self.ran, *(f"{episode.prompt}\n{episode.reply}" for episode in self._all)])

    def find(self, quote: str, approval: str, cited: Episode | None) -> Quote:
        """Looks in the cited exchange first, and then in the others, since a label may be off by one."""
        candidates = [cited, *reversed(self._new)] if cited else self._new[::-1]
        for episode in candidates:
            if _is_typed(quote, episode):
                return Quote(episode, is_typed=True)
        for episode in [*candidates, *reversed(self._all)]:
            is_pasted = _is_in(quote, episode.prompt)
            if is_pasted or _is_in(quote, " ".join([episode.reply, *episode.details.get("commands", [])])):
                if accepted := self._accepted(quote, approval, episode, is_pasted):
                    return Quote(accepted, is_approved=True)
                if episode in self._new:
                    return Quote(episode, is_pasted=is_pasted)
        raise BrokenRule("its quote is not in the exchanges, word for word")

    def sentences_of(self, quote: str, found: Quote) -> list[str]:
        """Gives the entries for a note's `quotes`. What the user approved stands in an exchange before the approval."""
        for episode in [found.episode, *reversed(self._all[: self._all.index(found.episode)])]:
            text = "\n".join([episode.prompt, episode.reply, *episode.details.get("commands", [])])
            if entries := quotes.locate(quote, episode.id, text):
                return entries
        return []

    def commands_and_ban(self, entry: Entry, quote: str, found: Quote) -> Details:
        details = Details(on_commands=proposing.command_triggers(entry, self._all))
        if found.is_the_users_own:
            lines = episodes.typed(found.episode.prompt).splitlines()
            said = next((line for line in lines if _is_in(quote, line)), "")
            details |= proposing.ban(entry, said, self._all[: self._all.index(found.episode)][-2:], found.episode)
        return details_of(details)

    def _accepted(self, quote: str, approval: str, proposed: Episode, is_pasted: bool) -> Episode | None:
        if _is_in(quote, proposed.prompt.partition(PLAN)[2]) and "files" in proposed.details:
            return proposed  # a plan is carried out only once the user has accepted it
        first = self._all.index(proposed) + (0 if is_pasted else 1)
        answers = (episode for episode in self._all[first : first + 2] if episode in self._new)
        return next((episode for episode in answers if approval and _is_typed(approval, episode, 1)), None)


def _is_in(quote: str, text: str, least: int = _LEAST_QUOTED) -> bool:
    """A quote still counts if its case, spacing, punctuation or Markdown was changed, or a part was left out."""
    parts, letters = [_letters(part) for part in re.split(r"\.{3}|…", quote)], _letters(text)
    if max(map(len, parts)) < least:
        return bool(letters) and b"".join(parts) == letters
    return all(part in letters for part in parts)


def share_found(text: str, ground: str) -> float:
    """Gives the share of a note's words that its ground has too."""
    words = key_words(text)
    return len(words & key_words(ground)) / max(len(words), 1)


def check_addresses(text: str, trusted: str) -> None:
    """A page that the agent read must not be able to send later agents to an address of its choosing."""
    if any(host.rstrip(".").lower() not in trusted.lower() for host in re.findall(_ADDRESS, text)):
        raise BrokenRule("its text has a web address that the user did not give")


def _is_typed(quote: str, episode: Episode, least: int = _LEAST_QUOTED) -> bool:
    return _is_in(quote, episodes.typed(episode.prompt), least)


def _letters(text: str) -> bytes:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold())).encode(errors="ignore")


def check(reply: str, request: ReadingRequest, project: str) -> CheckedAnswer:
    entries, whole = calls.parse(reply)
    chat = _ShownChat(request.earlier, list(request.episodes.values()))
    operations: dict[object, Operation] = {}
    refusals = []
    for number, entry in enumerate(entries):
        cited = request.episodes.get(text_of(entry, "exchange").upper())
        try:
            operation = _checked(entry, request, chat, cited, project)
        except BrokenRule as refusal:
            refusals.append(RefusedOperation(cited, _named(entry), str(refusal), isinstance(refusal, _Locked)))
            continue
        changed = operation.note["id"] if operation.note and operation.op != "confirm" else None
        operations[changed or number] = operation  # of several changes to one note, the last wins
    if entries and not operations and not any(refusal.episode for refusal in refusals):
        raise BadAnswer("none of its operations named an exchange of the chat")
    summary = {name: text_of(whole.get("summary"), name)[:300] for name in SUMMARY_PARTS}
    return CheckedAnswer(list(operations.values()), refusals, summary)


def _named(entry: Entry) -> str:
    op, kind = text_of(entry, "op").lower(), text_of(entry, "type").lower()
    return f"{op if op in OPS else 'operation'} of a {kind if kind in NOTE_TYPES else 'note'}"


def _checked(entry: Entry, request: ReadingRequest, chat: _ShownChat, cited: Episode | None, project: str) -> Operation:
    op = text_of(entry, "op").lower()
    if op not in OPS:
        raise BrokenRule("its op is not add, update, confirm or retire")
    note = None if op == "add" else request.notes.get(text_of(entry, "note").upper())
    if op != "add" and not note:
        raise BrokenRule("it names no note that was shown")
    said = text_of(entry, "quote")
    quote = chat.find(said, text_of(entry, "approval"), cited)
    if note and op in ("confirm", "retire"):
        draft = _change(said, quote, note)
    else:
        draft = _new_note(entry, quote, note, chat, project)
    former_quotes = note.get("quotes", []) if note and op == "update" else []
    quoted = dict.fromkeys([*chat.sentences_of(said, quote), *former_quotes])
    draft.details["quotes"] = list(quoted)[:MAX_DETAIL_ENTRIES]
    if request.is_for_an_agent and op in ("add", "update") and draft.scope == "personal":
        # A personal note reaches every project, so an agent may add no word to the user's own.
        wording = " ".join([draft.text, draft.details.get("subject", "")])
        if share_found(wording, f"{chat.typed}\n{note['text'] if note else ''}") < 1:
            draft = draft._replace(scope="project")
    if note and op != "confirm":
        _check_may_change(note, draft, quote.episode, op)
    if op != "retire":
        draft.details.update(chat.commands_and_ban(entry, said, quote))
    is_again = op == "confirm" or (op != "retire" and entry.get("again") is True)
    says_it_again = is_again and quote.is_the_users_own and proposing.is_instruction(note or draft.details)
    return Operation(op, quote.episode, note, draft, says_it_again)


def _change(said: str, quote: Quote, note: Record) -> NoteDraft:
    if not share_found(said, " ".join([note["text"], *note.get("triggers", [])])):
        raise BrokenRule("its quote has no word in common with the note")
    source: Source = "user" if quote.is_typed or quote.is_approved else "agent"
    details = Details(writer="session", sources=[quote.episode.id], files=note.get("files", []))
    return NoteDraft(_CHANGE, note["scope"], source, details)


def _new_note(entry: Entry, quote: Quote, former: Record | None, chat: _ShownChat, project: str) -> NoteDraft:
    text, said, was = calls.note_text(entry), text_of(entry, "quote"), former["text"] if former else ""
    if len(key_words(said) & key_words(text)) < (1 if len(key_words(said)) <= 3 else 2):
        raise BrokenRule("its quote does not say what its text says; quote the words that do")
    if share_found(text, f"{chat.whole}\n{was}") < _IN_THE_CHAT:
        raise BrokenRule("most words of its text are not in the chat; keep to the chat's own words and language")
    check_addresses(text, f"{chat.typed}\n{chat.ran}\n{was}")
    typed_share = share_found(text, f"{chat.typed}\n{was}") if quote.is_typed else 0
    source: Source = "user" if quote.is_approved or typed_share >= _TYPED else "agent"
    details = _details(entry, quote.episode, former)
    if source == "agent" and (quote.is_pasted or details.get("type") not in AN_AGENT_MAY_KNOW):
        details["applies"] = "when"  # only the user lays down how every chat is to work
    wants_personal = entry.get("personal") is True or bool(former and former["scope"] == "personal")
    is_personal = wants_personal and typed_share >= _TYPED_IF_PERSONAL and _is_personal(text, said, quote, project)
    scope: Scope = "personal" if is_personal else "project"
    return NoteDraft(text, scope, source, details, (STATEMENT,) if former and STATEMENT in former["tags"] else ())


def _is_personal(text: str, said: str, quote: Quote, project: str) -> bool:
    typed = episodes.typed(quote.episode.prompt)
    line = next((line for line in typed.splitlines() if _is_in(said, line)), said)
    return not pasted.may_hold_a_paste(typed) and standing.may_be_personal(text, line, project)


def _check_may_change(note: Record, draft: NoteDraft, episode: Episode, op: str) -> None:
    if note["kind"] == "rule":
        raise _Locked(f"the chat may go against your rule {note['id']}, which only you can change")
    if note["stated_at"] > timestamp(episode.at):
        raise BrokenRule("the note is later than the exchange")
    if is_the_users(note) and draft.source != "user":
        raise BrokenRule("the note is by the user, so it needs the user's own words or approval")
    if note["scope"] == "personal" and op == "update" and draft.scope != "personal":
        raise BrokenRule("the note is personal, and the new text is not; add a note for this project instead")
    is_its_own_turn = note["stated_at"] == timestamp(episode.at) and writer_of(note) == "gate"
    if is_its_own_turn and share_found(note["text"], draft.text) < _KEPT_OF_A_STATEMENT:
        raise BrokenRule("the user said this is to hold, so only their later words can undo it")


def _details(entry: Entry, episode: Episode, former: Record | None) -> Details:
    kept = details_of(former or {})
    known, said = [*episode.details.get("files", []), *kept.get("files", [])], f"{episode.prompt} {episode.reply}"
    files = [
        path
        for path in calls.texts_of(entry, "files") or kept.get("files", [])
        if path in known or (re.fullmatch(r"\w[\w.@-]*(/[\w.@-]+)+", path) and path in said)
    ]
    kind, ends_at = text_of(entry, "type").lower(), None
    with suppress(ValueError):
        ends_at = timestamp(seconds_of(text_of(entry, "ends"), end_of_day=True))
    fields = {
        "writer": "session",
        "type": kind if kind in NOTE_TYPES else kept.get("type"),
        "sources": list(dict.fromkeys([episode.id, *kept.get("sources", [])]))[:_MOST_SOURCES],
        "files": files[:_MOST_FILES],
        "ends_at": ends_at,
        "on_commands": kept.get("on_commands"),
    }
    return details_of({**fields, **calls.marks_of(entry, kept)})

"""The notes that need no model: what the user says, in so many words, is to hold from now on."""

import re

from atlaso.forgetting import quotes
from atlaso.language import sentences, standing, wording
from atlaso.notes import pasted
from atlaso.notes.items import NoteDraft, item_of_draft
from atlaso.records import MAX_DETAIL_ENTRIES, STATEMENT, Details, Item, digest
from atlaso.records.episodes import Episode
from atlaso.store.sessions import Origin

_MOST_IN_A_TURN = 5
_OPENING = 1_500  # characters of a prompt in which a correction is looked for
_FORGET = r"(?i)^\W*(?:\w+ ){0,2}(?<!n't )(?<!not )(?<!never )(?:forget|olvida|esquece|oublie|vergiss|забудь)\b"


def drafts_in(prompt: str, project: str = "", last_reply: str = "") -> list[NoteDraft]:
    typed = pasted.own_words(prompt, last_reply)
    if pasted.may_hold_a_paste(typed) or re.match(_FORGET, typed):
        return []
    return [_draft(text, typed, project) for text in standing.statements_in(typed)[:_MOST_IN_A_TURN]]


def notes_of(origin: Origin, key: str, episode: Episode, last_reply: str, *, cite: bool) -> list[Item]:
    """`key` names the turn, so that reading it again makes no second copy. `cite` says that its episode is stored."""
    items = []
    for number, draft in enumerate(drafts_in(episode.prompt, origin.settings.project, last_reply)):
        draft.details["sources"] = [episode.id] if cite else []
        draft.details["quotes"] = quotes.locate(draft.text, episode.id, episode.prompt)[:MAX_DETAIL_ENTRIES]
        items.append(item_of_draft(draft, client_ids(origin, key)[number], episode, origin))
    return items


def client_ids(origin: Origin, key: str) -> list[str]:
    """Gives the `client_id` of each note that a turn can leave."""
    return [digest(origin.tool, origin.session, key, "user", number) for number in range(_MOST_IN_A_TURN)]


def is_correction(prompt: str) -> bool:
    """Says whether the user turns down what the agent did, or lays down how things are to be."""
    typed = pasted.own_words(prompt)[:_OPENING]
    opening = sentences.split(typed.partition("\n")[0])[:2]
    return any(wording.has(sentence, "correction") for sentence in opening) or bool(standing.statements_in(typed))


def _draft(text: str, typed: str, project: str) -> NoteDraft:
    # Text on the lines below a request may be what the request is about.
    opens_the_message = text[:20] in typed.strip().partition("\n")[0]
    is_personal = opens_the_message and standing.is_personal(text, project)
    details = Details(writer="gate", applies="always", type="convention")
    if is_personal:
        details["type"] = "preference"
    elif wording.has(text, "decision"):
        details["type"] = "decision"
    return NoteDraft(text, "personal" if is_personal else "project", "user", details, (STATEMENT,))

"""A turn as an episode: the user's words and the agent's conclusion, without chatter or pasted bulk."""

import re
from typing import Literal, cast

from atlaso.capture import excerpts, work
from atlaso.forgetting import mentions
from atlaso.language import failures, prompts, terms
from atlaso.recall import summary
from atlaso.records import MAX_NAME, MAX_TEXT, SCRIPT, Item, Record, details_of, digest, episodes, record_id, record_of
from atlaso.records.episodes import Episode
from atlaso.scrubbing.scrubber import scrub
from atlaso.store import Store, erasing
from atlaso.store.sessions import Origin
from atlaso.store.turns import Turn, Work

_LONG_REPLY = 120  # a shorter answer to "yes" or "thanks" is only manners
_NAMES_AN_ERROR = r"Error\b|Exception\b|error:|panic"
_WHOLE_TURN = 30_000  # characters


def client_id(origin: Origin, key: str, kept_as: Literal["episode", "transcript"] = "episode") -> str:
    return digest(origin.tool, origin.session, key, kept_as)


def from_parts(origin: Origin, key: str, prompt: str, reply: str, at: float, done: Work) -> Episode:
    """Gives the turn whole."""
    details = work.details(done)
    if reply and details.get("files") and "\n" in prompt:  # the user pasted an error, and the agent mended it
        errors = [line for line in failures.explanations(prompt)[:1] if re.search(_NAMES_AN_ERROR, line)]
        mended = filter(None, map(failures.signature, errors))
        details["errors"] = [*details.get("errors", []), *mended][-10:]
    branch = scrub(done.get("branch") or origin.settings.branch, origin.settings.patterns)[:MAX_NAME]
    plan = "\n".join(done.get("plan", []))
    details["plan"] = [record_id(item["client_id"]) for item in plan_items(origin, key, plan, at)]
    details = details_of({**details, "branch": branch})
    return Episode(record_id(client_id(origin, key)), prompt, reply, at, details, plan)


def plan_items(origin: Origin, key: str, plan: str, at: float) -> list[Item]:
    """Gives a plan word for word, in as many observations as it takes. An episode has no room for its code."""
    parts = re.findall(rf"(?s)\S.{{0,{MAX_TEXT - 2}}}(?:\n|\Z)|\S.{{0,{MAX_TEXT - 1}}}", plan)
    return [
        origin.item(digest(client_id(origin, key), "plan", number), "observation", part, at, tags=["action:plan"])
        for number, part in enumerate(parts)
    ]


def from_turn(origin: Origin, turn: Turn) -> Episode:
    origin = origin._replace(settings=turn.settings)
    return from_parts(origin, turn.filed_as or turn.key, turn.prompt, turn.reply, turn.at, turn.work)


def as_item(origin: Origin, key: str, episode: Episode, last_reply: str, room: int = MAX_TEXT) -> Item | None:
    """Gives None for chatter."""
    if _is_chatter(episode, last_reply):
        return None
    text = excerpts.text_of(episode, last_reply, room)
    return origin.item(client_id(origin, key), "episode", text, episode.at, details=episode.details)


def of_session(store: Store, account: str, origin: Origin, *, whole: bool = False) -> list[Record]:
    """Gives a chat's episodes, oldest first, without those of a script.

    For one root of a window, it gives only those that are filed under that root. The turns that this device still
    holds fill in for those not stored. With `whole`, such a turn also stands in for an episode that was too long for
    a record.
    """
    outbox, chat = store.outbox(account), (origin.tool, origin.session)
    copy = store.local_copy(account)
    recent = erasing.recent_withdrawals(copy)

    def as_it_will_be(record: Record) -> Record:
        """The brain cuts and marks what it is sent, and has yet to see this one."""
        return cast(Record, record | mentions.changes_on_arrival(record, recent)) if recent else record

    stored = [*copy.of_session(*chat, "episode"), *map(as_it_will_be, outbox.of_session(*chat, "episode"))]
    found = {record["id"]: record for record in stored}
    session = store.sessions.find(account, *chat)
    last_reply, last_project = "", ""
    for turn in store.turns.with_text(session, summary.MOST_EPISODES) if session else ():
        own, key = origin._replace(settings=turn.settings), turn.filed_as or turn.key
        id_ = record_id(client_id(own, key))
        if turn.settings.window and turn.settings.project != last_project:
            last_reply = ""
        is_as_said = id_ in found and not found[id_].keys() & {"edited_at", "mentions"}
        was_cut = whole and is_as_said and episodes.GAP in found[id_]["text"]
        if (turn.due or was_cut or id_ not in found) and not outbox.was_forgotten(id_):
            item = as_item(own, key, from_turn(own, turn), last_reply, _WHOLE_TURN if whole else MAX_TEXT)
            if item:
                found[id_] = as_it_will_be(record_of(item))
        last_reply, last_project = turn.reply, turn.settings.project
    own_words = [record for record in found.values() if SCRIPT not in record["tags"]]
    if origin.settings.root and origin.settings.window:
        own_words = [record for record in own_words if record["project"] == origin.settings.project]
    return sorted(own_words, key=lambda record: record["stated_at"])


def _is_chatter(episode: Episode, last_reply: str) -> bool:
    if episode.details.keys() - {"branch"} or episode.plan:
        return False
    words = len(terms.query_terms(episode.prompt[:1_000]))
    if words > 3 or (words > (0 if episode.reply else 2) and not prompts.is_go_ahead(episode.prompt)):
        return False
    if len(episode.reply) > _LONG_REPLY:
        return False
    # "The second one" says little, and yet decides.
    was_asked = re.search(r"(?m)\?\s*\Z|^\W{0,4}(?:2|B)[.):] ", last_reply[-1_500:])
    return not (was_asked and episode.prompt and not re.match(r"(?i)\W*(?:thank|thx|hi\b|hello|/)", episode.prompt))

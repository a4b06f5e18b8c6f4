"""A turn as an episode: the user's words and a proposal whole, the gist of the rest, and no chatter."""

import re
from typing import Literal, cast

from atlaso.capture import work
from atlaso.forgetting import mentions
from atlaso.language import failures, prompts, terms
from atlaso.notes import pasted
from atlaso.recall.summary import MOST_EPISODES
from atlaso.records import MAX_NAME, MAX_TEXT, SCRIPT, Item, Record, details_of, digest, record_id, record_of
from atlaso.records.episodes import GAP, PLAN, Episode, asks, cut, join
from atlaso.scrubbing.scrubber import scrub
from atlaso.store import Store, erasing
from atlaso.store.sessions import Origin
from atlaso.store.turns import Turn, Work

_NAMES_AN_ERROR = r"Error\b|Exception\b|error:|panic"
_MOST_ERRORS = 4
# In characters:
_LONG_REPLY = 120  # a shorter answer to "yes" or "thanks" is only manners
_WHOLE_TURN = 30_000
_REPORT = 2_000  # of a reply that tells of work done
_LEAST_REPLY = 1_200  # that a long prompt leaves to the reply
_PASTED_PROSE, _PASTED_IN_ALL = 1_200, 2_000
_SHORT_PASTE, _SHORT_CODE = 300, 200
_LEAST_TYPED = 500  # of a passage that the user typed, when it has to be cut
_LABELS = 20


def client_id(origin: Origin, key: str, kept_as: Literal["episode", "transcript"] = "episode") -> str:
    return digest(origin.tool, origin.session, key, kept_as)


def id_of(origin: Origin, key: str) -> str:
    return record_id(client_id(origin, key))


def from_parts(origin: Origin, key: str, prompt: str, reply: str, at: float, done: Work) -> Episode:
    details = work.details(done)
    if reply and details.get("files") and "\n" in prompt:  # the user pasted an error, and the agent mended it
        errors = [line for line in failures.explanations(prompt)[:1] if re.search(_NAMES_AN_ERROR, line)]
        details["errors"] = [*details.get("errors", []), *failures.signatures(errors)][-10:]
    plan = "\n".join(done.get("plan", []))
    details["plan"] = [record_id(item["client_id"]) for item in plan_items(origin, key, plan, at)]
    details["branch"] = scrub(done.get("branch") or origin.settings.branch, origin.settings.patterns)[:MAX_NAME]
    return Episode(id_of(origin, key), prompt, reply, at, details_of(details), plan)


def from_turn(origin: Origin, turn: Turn) -> Episode:
    return from_parts(origin, turn.filed_as or turn.key, turn.prompt, turn.reply, turn.at, turn.work)


def plan_items(origin: Origin, key: str, plan: str, at: float) -> list[Item]:
    """Gives a plan word for word, in as many observations as it takes. An episode has no room for its code."""
    parts = re.findall(rf"(?s)\S.{{0,{MAX_TEXT - 2}}}(?:\n|\Z)|\S.{{0,{MAX_TEXT - 1}}}", plan)
    return [
        origin.item(digest(client_id(origin, key), "plan", number), "observation", part, at, tags=["action:plan"])
        for number, part in enumerate(parts)
    ]


def as_item(origin: Origin, key: str, episode: Episode, last_reply: str, room: int = MAX_TEXT) -> Item | None:
    if _is_chatter(episode, last_reply):
        return None
    text = text_of(episode, last_reply, room)
    return origin.item(client_id(origin, key), "episode", text, episode.at, details=episode.details)


def of_session(store: Store, account: str, origin: Origin, *, whole: bool = False) -> list[Record]:
    """Gives a chat's episodes, oldest first, without those of a script or of another root of its window.

    The turns that this device still holds fill in for those not stored. With `whole`, such a turn also stands in for
    an episode that was too long for a record.
    """
    outbox, copy, chat = store.outbox(account), store.local_copy(account), (origin.tool, origin.session)
    recent = erasing.recent_withdrawals(copy)

    def as_it_will_be(record: Record) -> Record:
        """The brain cuts and marks what it is sent, and has yet to see this one."""
        return cast(Record, record | mentions.changes_on_arrival(record, recent)) if recent else record

    stored = [*copy.of_session(*chat, "episode"), *map(as_it_will_be, outbox.of_session(*chat, "episode"))]
    found = {record["id"]: record for record in stored}
    session = store.sessions.find(account, *chat)
    before = None
    for turn in store.turns.with_text(session, MOST_EPISODES) if session else ():
        own, key = origin._replace(settings=turn.settings), turn.filed_as or turn.key
        id_ = id_of(own, key)
        is_as_said = id_ in found and not found[id_].keys() & {"edited_at", "mentions"}
        was_cut = whole and is_as_said and GAP in found[id_]["text"]
        if (turn.due or was_cut or id_ not in found) and not outbox.was_forgotten(id_):
            room = _WHOLE_TURN if whole else MAX_TEXT
            if item := as_item(own, key, from_turn(own, turn), reply_before(turn, before), room):
                found[id_] = as_it_will_be(record_of(item))
        before = turn
    own_words = [record for record in found.values() if SCRIPT not in record["tags"]]
    if origin.settings.root and origin.settings.window:
        own_words = [record for record in own_words if record["project"] == origin.settings.project]
    return sorted(own_words, key=lambda record: record["stated_at"])


def reply_before(turn: Turn, before: Turn | None) -> str:
    """An episode may quote the reply before it, so that of another project in the window is not given."""
    if not before or (turn.settings.window and before.settings.project != turn.settings.project):
        return ""
    return before.reply


def text_of(episode: Episode, last_reply: str, room: int) -> str:
    """Gives the episode's text, in at most `room` characters."""
    for_words = room
    text = _exchange(episode, last_reply, for_words)
    while len(text) > room:  # the labels, and the space that opens each line, take room too
        for_words = for_words * room // len(text) - _LABELS
        text = _exchange(episode, last_reply, for_words)
    return text


def _is_chatter(episode: Episode, last_reply: str) -> bool:
    if episode.details.keys() - {"branch"} or episode.plan:
        return False
    words = len(terms.query_terms(episode.prompt[:1_000]))
    most_idle_words = 0 if episode.reply else 2
    says_something = words > 3 or (words > most_idle_words and not prompts.is_go_ahead(episode.prompt))
    if says_something or len(episode.reply) > _LONG_REPLY:
        return False
    # "The second one" says little, and yet decides.
    was_asked = re.search(r"(?m)\?\s*\Z|^\W{0,4}(?:2|B)[.):] ", last_reply[-1_500:])
    return not (was_asked and episode.prompt and not re.match(r"(?i)\W*(?:thank|thx|hi\b|hello|/)", episode.prompt))


def _exchange(episode: Episode, last_reply: str, room: int) -> str:
    reply = _without_code(episode.reply)
    user = _user_side(episode.prompt, last_reply, room - min(len(reply), _LEAST_REPLY))
    if episode.plan:
        before = f"{user}\n{_quoted(PLAN)}\n".lstrip()
        plan = cut(_quoted(_without_code(episode.plan)), room - len(before) - min(len(reply), _LEAST_REPLY))
        user = before + plan if plan else user
    is_report = bool(episode.details.get("files")) and not asks(reply)
    reply = cut(reply, min(_REPORT, room - len(user)) if is_report else room - len(user))
    return join(user, reply) or join(GAP, "")


def _user_side(prompt: str, last_reply: str, room: int) -> str:
    """What was pasted is quoted, so that it cannot pass for the user's words. Those get their room first."""
    parts = pasted.parts(prompt, last_reply)
    typed = sum(len(part.text) for part in parts if part.typed)
    pastes = sum(not part.typed for part in parts)
    for_a_paste = max(min(room - typed, _PASTED_IN_ALL) // max(pastes, 1), 200)
    texts = [_dense(text) if is_typed else _quoted(_gist(_dense(text), for_a_paste)) for text, is_typed in parts]
    # One cut through the middle of it all could take a log's error with it.
    for place in sorted(range(len(texts)), key=lambda place: -len(texts[place])):
        if parts[place].typed and len(texts[place]) > _LEAST_TYPED:
            excess = len("\n".join(texts)) - room
            texts[place] = cut(texts[place], max(len(texts[place]) - excess, _LEAST_TYPED))
    return cut("\n".join(texts), room)


def _gist(paste: str, room: int) -> str:
    """Gives the lines of a log that name its errors, and both ends of anything else."""
    if len(paste) <= min(room, _SHORT_PASTE):
        return paste
    lines = paste.splitlines()
    is_prose = 4 * sum(pasted.is_machine_line(line.strip()) for line in lines[:200]) < len(lines[:200])
    if is_prose and len(paste) <= min(room, _PASTED_PROSE):
        return paste
    unstamped = re.sub(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", paste)
    errors = cut("\n".join(failures.explanations(unstamped)[:_MOST_ERRORS]), room)
    if errors and not is_prose:
        return errors
    ends = cut(paste, min(room - len(errors), _PASTED_PROSE if is_prose else _SHORT_PASTE))
    return "\n".join([ends, *(line for line in errors.splitlines() if line not in ends)])


def _without_code(reply: str) -> str:
    parts = re.split(r"(?m)^ *(?:```|~~~).*$", reply)
    for place in range(1, len(parts), 2):
        code = parts[place].strip()
        parts[place] = f"`{code}`" if 0 < len(code) <= _SHORT_CODE else GAP
    return _dense("\n".join(parts))


def _dense(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


def _quoted(text: str) -> str:
    return "\n".join(f"> {line.removeprefix('> ')}" for line in text.splitlines())

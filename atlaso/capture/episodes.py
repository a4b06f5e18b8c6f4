"""A turn as an episode: the user's words and the agent's conclusion, without chatter or pasted bulk."""

import re
from collections.abc import Sequence

from atlaso.capture import failures, items, work
from atlaso.domain import episodes, summary, terms
from atlaso.domain.records import MAX_NAME, Details, Item, Record, details_of, digest, record_id, record_of
from atlaso.extractors import Episode
from atlaso.extractors.rules import pasted
from atlaso.extractors.rules.gate import is_filler
from atlaso.scrubbing.scrubber import scrub
from atlaso.store import Store
from atlaso.store.outbox import Outbox
from atlaso.store.sessions import Origin
from atlaso.store.turns import Turn, Work

MAX_USER, MAX_AGENT = 1_500, 2_000  # characters
_GAP = "[…]"
_PASTED, _SHORT_CODE = 300, 200
_LONG_REPLY = 120  # a shorter answer to "yes" or "thanks" is only manners


def client_id(origin: Origin, key: str) -> str:
    return digest(origin.tool, origin.session, key, "episode")


def from_parts(origin: Origin, key: str, prompt: str, reply: str, at: float, done: Work) -> Episode:
    """The turn whole, as writers read it."""
    details = work.details(done)
    if reply and details.get("files") and "\n" in prompt:  # the user pasted an error, and the agent mended it
        mended = filter(None, map(failures.signature, _errors_in(prompt)))
        details["errors"] = [*details.get("errors", []), *mended][-10:]
    branch = scrub(done.get("branch") or origin.settings.branch, origin.settings.patterns)[:MAX_NAME]
    return Episode(record_id(client_id(origin, key)), prompt, reply, at, details_of({**details, "branch": branch}))


def from_turn(origin: Origin, turn: Turn) -> Episode:
    origin = origin._replace(settings=turn.settings)
    return from_parts(origin, turn.filed_as or turn.key, turn.prompt, turn.reply, turn.at, turn.work)


def as_item(origin: Origin, key: str, episode: Episode, earlier: Sequence[Episode]) -> Item | None:
    """None for chatter."""
    if _is_chatter(episode, earlier):
        return None
    text = episodes.join(_user_side(episode.prompt), _agent_side(episode.reply))
    text = text or episodes.join(_GAP, "")
    return items.item(origin, client_id(origin, key), "episode", text, episode.at, details=episode.details)


def of_session(store: Store, account: str, origin: Origin) -> list[Record]:
    """Oldest first. The turns that this device still holds fill in for episodes that are not stored, or not yet."""
    outbox, chat = Outbox(store.db, account), (origin.tool, origin.session)
    stored = [*store.copy_of(account).of_session(*chat, "episode"), *outbox.of_session(*chat, "episode")]
    found = {record["id"]: record for record in stored}
    session = store.sessions.find(account, *chat)
    earlier: list[Episode] = []
    for turn in store.turns.with_text(session, summary.MOST_EPISODES) if session else ():
        own, key = origin._replace(settings=turn.settings), turn.filed_as or turn.key
        id_ = record_id(client_id(own, key))
        is_missing = (turn.due or id_ not in found) and not outbox.was_forgotten(id_)
        if is_missing and (item := as_item(own, key, from_turn(own, turn), earlier)):
            found[id_] = record_of(item)
        earlier = [Episode(id_, turn.prompt, turn.reply, turn.at, Details())]
    return sorted(found.values(), key=lambda record: record["stated_at"])


def _is_chatter(episode: Episode, earlier: Sequence[Episode]) -> bool:
    if episode.details.keys() - {"branch"}:
        return False
    words = len(terms.query_terms(episode.prompt[:1_000]))
    if words > 3 or (words > (0 if episode.reply else 2) and not is_filler(episode.prompt)):
        return False
    if len(episode.reply) > _LONG_REPLY:
        return False
    # "The second one" says little, and yet decides.
    was_asked = earlier and re.search(r"(?m)\?\s*\Z|^\W{0,4}(?:2|B)[.):] ", earlier[-1].reply[-1_500:])
    return not (was_asked and episode.prompt and not re.match(r"(?i)\W*(?:thank|thx|hi\b|hello|/)", episode.prompt))


def _user_side(prompt: str) -> str:
    """What was pasted is quoted, so that it cannot pass for the user's words, and only its gist is kept."""
    parts = pasted.parts(prompt)
    room = max(_PASTED, MAX_USER - sum(len(part.text) for part in parts if part.typed) * 4)
    lines = []
    for text, typed in parts:
        if typed:
            lines.append(_without_blank_lines(text))
        elif room > 0:
            gist = _cut(_without_blank_lines(next(iter(_errors_in(text)), text)), max(room, 80))
            room -= len(gist)
            lines += [f"> {line}" for line in gist.splitlines()]
    return _cut("\n".join(lines), MAX_USER, quoted=True)


def _agent_side(reply: str) -> str:
    parts = re.split(r"(?m)^ *(?:```|~~~).*$", reply)
    for place in range(1, len(parts), 2):
        code = parts[place].strip()
        parts[place] = f"`{code}`" if 0 < len(code) <= _SHORT_CODE else _GAP
    return _cut(_without_blank_lines("\n".join(parts)), MAX_AGENT)


def _errors_in(text: str) -> list[str]:
    return [line for line in failures.explanations(text)[:1] if re.search(r"Error\b|Exception\b|error:|panic", line)]


def _without_blank_lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.splitlines() if line.strip())


def _cut(text: str, limit: int, *, quoted: bool = False) -> str:
    """In the middle, since a message opens with its subject and ends with its result."""
    if len(text) <= limit:
        return text
    start = len(text) - limit * 3 // 5
    head, tail = text[: limit * 2 // 5].rsplit(" ", 1)[0], text[start:].split(" ", 1)[-1]
    in_a_quote = quoted and text.startswith("> ", text.rfind("\n", 0, len(text) - len(tail)) + 1)
    return f"{head} {_GAP}\n{'> ' * in_a_quote}{tail}"

"""One reading of a chat: gathering what the session writer is shown, and queueing what it answers."""

from collections.abc import Callable, Sequence, Set
from itertools import groupby

from atlaso.capture import episodes, handoff, items, notes
from atlaso.domain import eligibility, terms
from atlaso.domain.episodes import Exchange, split
from atlaso.domain.records import NO_PROJECT, Item, Record, details_of, digest, timestamp, writer_of
from atlaso.domain.summary import SessionDigest
from atlaso.domain.tags import TRANSCRIPT
from atlaso.domain.times import seconds_of
from atlaso.domain.visibility import View
from atlaso.extractors import Episode, Statement
from atlaso.notes.writer.session import SessionWriter
from atlaso.scrubbing.scrubber import scrub
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.store.backlog import Unread
from atlaso.store.sessions import CaptureSettings, Origin

MOST_RELATED = 60
_EARLIER = 4
_CANDIDATES = 300


class SessionReading:
    def __init__(self, store: Store, account: Account, unread: Unread, patterns: Sequence[str]) -> None:
        self._store, self._account, self._unread, self._origin = store, account, unread, unread.origin
        self._patterns = [*patterns, *unread.origin.settings.patterns]

    def run(self, complete: Callable[[str], str], context: int) -> tuple[int, int]:
        """Returns how many episodes were read, and how many notes were written."""
        store, origin, backlog = self._store, self._origin, self._store.backlog(self._account)
        chat = self._chat()
        drafts = self._drafts({record["id"] for record in chat})
        if not (new := [record for record in (*chat, *drafts) if record["id"] in self._unread.ids]):
            backlog.done(self._unread)  # forgotten, or expired
            return 0, 0
        earlier = [record for record in chat if record["stated_at"] < new[0]["stated_at"]][-_EARLIER:]
        related, offered = self._related(new, drafts), [self._episode(record) for record in new]
        writer = SessionWriter(complete, context, [self._scrubbed(note) for note in related], drafts)
        statements = writer.extract(offered, [self._episode(record) for record in earlier])
        made = [self._item(statement, offered, {record["id"] for record in chat}) for statement in statements]
        with store.db.transaction():
            now = self._chat()
            if not self._still_stand([*earlier, *new, *related], now):
                return 0, 0  # what was forgotten or edited during the call must not come back, so it is read again
            for item in made:
                store.outbox(self._account).add(item, origin.tool)
            left = {record["id"] for record in new[writer.read :]}
            backlog.done(self._unread._replace(ids=[id_ for id_ in self._unread.ids if id_ not in left]))
            if now and now[-1]["id"] == new[writer.read - 1]["id"]:
                parts = {name: scrub(text, self._patterns) for name, text in writer.summary.items()}
                if summary := handoff.summary_of(origin, now, parts):
                    handoff.queue_summary(store, self._account.key, summary)
        return writer.read, sum(not (statement.confirms or statement.retires) for statement in statements)

    def _chat(self) -> list[Record]:
        return episodes.of_session(self._store, self._account.key, self._origin)

    def _drafts(self, episode_ids: set[str]) -> list[Record]:
        holders = (self._store.copy(self._account), self._store.outbox(self._account))
        found = {
            r["id"]: r for held in holders for r in held.of_session(self._origin.tool, self._origin.session, "note")
        }
        return sorted(
            (note for note in found.values() if _is_draft(note, episode_ids)), key=lambda note: note["stated_at"]
        )

    def _related(self, new: Sequence[Record], drafts: Sequence[Record]) -> list[Record]:
        """The notes in force here, those that share most words with the chat first."""
        view = View(self._origin.settings.bank, self._origin.settings.project)
        copy, outbox = self._store.copy(self._account), self._store.outbox(self._account)
        words = {word for record in new for word in terms.query_terms(record["text"])}
        typed = {word for record in new for word in terms.query_terms(split(record["text"]).user)}
        candidates = [
            *copy.newest(view, "rule", _CANDIDATES),
            *copy.newest(view, "note", _CANDIDATES),
            *(copy.matching(view, sorted(typed, key=len)[-60:], _CANDIDATES) if typed else []),
            *filter(view.shows, outbox.unsent_notes(held=())),
        ]
        in_force = {
            note["id"]: note
            for note in candidates
            if "team" not in note  # the writer may change only its user's own
            if note["kind"] in ("note", "rule") and not (note["replaced_by"] or eligibility.has_ended(note))
            if not (note.get("team") or TRANSCRIPT in note["tags"] or outbox.was_forgotten(note["id"]))
        }
        for draft in drafts:
            in_force.pop(draft["id"], None)

        def overlap(note: Record) -> float:
            own = set(terms.query_terms(note["text"]))
            return len(own & words) / (len(own) + 2)

        return sorted(in_force.values(), key=overlap, reverse=True)[:MOST_RELATED]

    def _still_stand(self, shown: Sequence[Record], chat: Sequence[Record]) -> bool:
        outbox = self._store.outbox(self._account)
        stored = self._store.copy(self._account).get([record["id"] for record in shown])
        texts = {r["id"]: r["text"] for r in (*outbox.unsent_notes(held=()), *stored, *chat)}
        return all(texts.get(r["id"]) == r["text"] and not outbox.was_forgotten(r["id"]) for r in shown)

    def _scrubbed(self, record: Record) -> Record:
        """A record may be older than a pattern."""
        commands = [scrub(command, self._patterns) for command in record.get("commands", [])]
        return {**record, "text": scrub(record["text"], self._patterns), "commands": commands}

    def _episode(self, record: Record) -> Episode:
        """A note from before there were episodes stands in for the turn that it came from."""
        record = self._scrubbed(record)
        said = Exchange(record["text"], "") if "source:user" in record["tags"] else split(record["text"])
        return Episode(record["id"], *said, _seconds(record), details_of(record))

    def _item(self, statement: Statement, offered: Sequence[Episode], episode_ids: set[str]) -> Item:
        details = statement.details or {}
        episode = next(one for one in offered if one.id == details["sources"][0])
        if not (self._origin.settings.episodes and episode.id in episode_ids):
            details = {**details, "sources": details["sources"][1:]}
        statement = statement._replace(text=scrub(statement.text, self._patterns), details=details)
        statement = notes.anchored(statement, episode, self._origin, cite=False)
        key = digest(episode.id, statement.text, statement.confirms, statement.retires)
        return next(items.notes(self._origin, "session", key, episode.at, [statement]))


def queue_old_notes(store: Store, account: Account) -> None:
    """The gate's notes from before there were episodes join the backlog, each once."""
    mark = f"old-notes:{account.key}"
    since, backlog = timestamp(store.journal.marks().get(mark, 0)), store.backlog(account)
    store.journal.stamp(mark)
    old = [note for note in store.copy(account).without_writer(since) if _is_draft(note)]
    for (tool, session, bank), group in groupby(old, lambda note: (note["tool"], note["session"], note["bank"])):
        chat = list(group)
        project = next((note["project"] for note in chat if note["project"]), NO_PROJECT)
        origin = Origin(str(tool), str(session), CaptureSettings(project, bank, (), False, ()))
        for note in chat:
            backlog.add(origin, note["id"], _seconds(note))


def reword_summary(store: Store, account: Account, origin: Origin, reword: Callable[[object], str]) -> None:
    """The model sees the few facts that a summary is made of, and not the chat."""
    chat = episodes.of_session(store, account.key, origin)
    if not (summary := handoff.summary_of(origin, chat)):
        return
    state = SessionDigest(chat)
    facts = {"goal": state.goal, "last request": state.request, "outcome": state.outcome}
    text = reword({**facts, "edits": state.files, "failures": state.failing})
    kept = [
        line for line in summary["text"].splitlines() if line.startswith(("Branch: ", "To do: ", "Still failing: "))
    ]
    with store.db.transaction():
        if SessionDigest(episodes.of_session(store, account.key, origin)).text() == summary["text"]:
            handoff.queue_summary(store, account.key, {**summary, "text": "\n".join([text, *kept])})


def _is_draft(note: Record, own_episodes: Set[str] = frozenset()) -> bool:
    """The gate's, and neither said in another chat nor touched by the user since."""
    said_elsewhere = "confirmations" in note and not ("sources" in note and set(note["sources"]) <= own_episodes)
    vouched = said_elsewhere or note.get("edited_at") or note.get("kept_at") or TRANSCRIPT in note["tags"]
    return writer_of(note) == "gate" and not (note["replaced_by"] or vouched)


def _seconds(record: Record) -> float:
    return seconds_of(record["stated_at"])

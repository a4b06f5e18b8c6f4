"""Taking a batch in, so that any part of it can be sent again without harm."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NotRequired, TypedDict

from sqlalchemy import delete, insert, select

from atlaso.binding import is_binding, rules
from atlaso.brain.db.schema import repeats, tombstones
from atlaso.brain.memories import counting, cutting, deleting, proposing
from atlaso.brain.memories.drafts import KEPT_BY_THE_BRAIN, Draft, as_users_words, draft
from atlaso.brain.memories.editing import bind, rules_beside
from atlaso.brain.memories.requests import Clock
from atlaso.brain.memories.rows import INDEXED, Row, Transaction, changed, pick, to_record
from atlaso.brain.memories.service import Service
from atlaso.brain.retrieval.tables import once_replaced
from atlaso.errors import BadInput
from atlaso.forgetting import mentions
from atlaso.language.repeats import gist
from atlaso.recall import provenance, rule_checks
from atlaso.records import (
    DETAILS,
    IMPORTED,
    MANUAL,
    MAX_DETAIL_ENTRIES,
    MAX_TAGS,
    MAX_TEXT,
    RETIRED,
    SAVED_HERE,
    STATEMENT,
    TOLD_BY_A_SOURCE,
    authority,
    writer_of,
)
from atlaso.records.authority import is_vouched_for
from atlaso.scrubbing.scrubber import scrub

_UNKNOWN = "no one memory has that id"
_FILLED_IN = ("type", "files", "commands", "errors", "subject", "applies", "triggers", "on_commands")
_OWN_TO_A_NOTE = ("scope:", "project:", "polarity:", "source:")


class ItemOutcome(TypedDict):
    client_id: str | None
    status: Literal["added", "duplicate", "rejected", "invalid"]
    id: str | None
    text: str | None
    reason: NotRequired[str]
    warning: NotRequired[str]
    kept: NotRequired[dict[str, str]]  # the notes that it was to replace and may not, each with the reason


class Storing(Service):
    def store(
        self,
        user_id: str,
        items: Sequence[object],
        tool: str | None = None,
        decode: Callable[[Any], Any] = lambda item: item,
        sent_at: str | None = None,
    ) -> list[ItemOutcome]:
        """Gives one outcome for each item, in order, once the batch is on disk."""
        clock = Clock(sent_at)
        outcomes: dict[int, ItemOutcome] = {}
        drafts: dict[int, Draft] = {}
        for place, item in enumerate(items):
            try:
                drafts[place] = draft(user_id, decode(item), tool, clock)
            except BadInput as error:
                outcomes[place] = _invalid(item, error)
        if drafts:
            with self.write(user_id) as tx:
                intake = Intake(tx, [each.row for each in drafts.values()], by_a_tool=bool(tool))
                outcomes |= {place: intake.take(each) for place, each in drafts.items()}
                intake.flush()
                if intake.edits:
                    cutting.withdraw(tx, intake.edits)
                    tx.schedule_vacuum()
                self.save_uses(tx)
            if intake.edits:
                self.vacuum.run()
        return [outcomes[place] for place in range(len(items))]


class Intake:
    """One batch, inside one transaction. It reads ahead what the items need, and inserts the new rows together."""

    def __init__(self, tx: Transaction, batch: Sequence[Row], by_a_tool: bool = False) -> None:
        self._tx, self._by_a_tool = tx, by_a_tool
        self._bans = deleting.bans_against(tx, batch)
        named = {id_ for row in batch for id_ in (*self._bans[row["id"]], *row.get("merged", ()), row["replaced_by"])}
        self._gone = deleting.tombstones_of(tx, named - {None})
        ids = [row["id"] for row in batch]
        self._repeats = self._read_repeats(ids)
        self._stored = tx.by_ids([*ids, *(survivor for survivor, _ in self._repeats.values())])
        self._withdrawals = cutting.recent_withdrawals(tx, min(row["stated_at"] for row in batch))
        self._waiting: dict[str, Row] = {}
        self._gists: set[int] = set()
        self.edits: list[tuple[Row, str]] = []  # that a device gave back to a brain which had lost them

    def take(self, draft: Draft) -> ItemOutcome:
        new, item = draft
        changes_a_note = item.confirms or item.retires or item.rebinds
        if new["id"] in self._waiting or changes_a_note:
            self.flush()
        if self._by_a_tool and self._touches_a_binding_rule(draft):
            return _rejected(new, rules.ONLY_THE_USER)
        if changes_a_note:
            return self._change_note(draft)
        cuts = self._cuts(new)
        new = changed(new, cuts)
        if not new["text"].strip():
            return _rejected(new, "forgotten")
        outcome = self._store(new, item.replaces)
        if cuts:
            outcome["reason"] = "forgotten"
        if len(item.text) > MAX_TEXT:
            outcome["warning"] = f"the text was cut to {MAX_TEXT:,} characters"
        elif new["kind"] == "rule" and rule_checks.is_too_long(new["text"]):  # an import or an outbox must lose nothing
            outcome["warning"] = f"a briefing may have no room for a rule of over {rule_checks.MAX_RULE_BYTES:,} bytes"
        if item.replaces and outcome["status"] == "added":
            self.flush()
            for id_ in item.replaces:
                old = self._named(id_)
                reason = _replace(self._tx, old, new, new["id"]) if old else _UNKNOWN
                if reason:
                    outcome.setdefault("kept", {})[id_] = reason
        return outcome

    def flush(self) -> None:
        if self._waiting:
            self._tx.insert(list(self._waiting.values()))
            self._stored |= self._waiting
            self._waiting = {}

    def _touches_a_binding_rule(self, draft: Draft) -> bool:
        new, item = draft
        named = [self._named(id_) for id_ in (item.retires, *item.replaces) if id_]
        return any(row and is_binding(row) for row in (self._stored.get(new["id"]), *named))

    def _cuts(self, new: Row) -> Row:
        """Gives what recent forgets and edits do to it. What a user or an agent stores on purpose is left as it is."""
        is_on_purpose = not mentions.is_history(new) and (new["restored"] or writer_of(new) in ("user", "agent"))
        return mentions.changes_on_arrival(new, self._withdrawals) if self._withdrawals and not is_on_purpose else {}

    def _store(self, new: Row, replaces: list[str]) -> ItemOutcome:
        if new["replaced_by"] in self._gone:
            new["replaced_by"] = None
        if new["id"] in self._stored:
            return self._revise(self._stored[new["id"]], new)
        reason = self._refusal(new)
        if reason:
            return _rejected(new, reason)
        if new["id"] in self._gone:  # it had only expired
            self._tx.conn.execute(delete(tombstones).filter_by(**pick(new, "user_id", "id")))
        survivor = None if replaces else self._fold(new)
        if survivor:
            return _already_held(new, survivor)
        self._drop_repeat(new)
        if replaces and new.get("writer") == "session":  # amended or merged, it is no less confirmed or wanted
            formers = self._tx.by_ids(replaces).values()
            for name in ("confirmations", "fetches"):
                new = changed(new, {name: sum(row.get(name, 0) for row in formers) or new.get(name)})
            new = changed(new, proposing.after_replacing(self._tx, list(formers), new))
        self._waiting[new["id"]] = new
        return _added(new)

    def _refusal(self, new: Row) -> str | None:
        if "forgotten" in map(self._gone.get, self._bans[new["id"]]):
            return "forgotten"
        # A device may have merged notes that were forgotten or edited elsewhere while it was offline.
        if "merged" in new and new.get("writer") != "user":
            if "forgotten" in map(self._gone.get, new["merged"]):
                return "a note that it was merged from has been forgotten"
            if not new["restored"] and any(map(is_vouched_for, self._tx.by_ids(new["merged"]).values())):
                return "the user has edited, kept or pinned a note that it was merged from"
        return None if new["restored"] or new["kind"] == "summary" else self._gone.get(new["id"])

    def _revise(self, stored: Row, new: Row) -> ItemOutcome:
        changes = _lost_since_backup(self._tx, stored, new) if new["restored"] else {}
        if not changes:
            is_from_a_source = IMPORTED in stored["tags"] and bool(new.keys() & {"imported_from", "unsaid_at"})
            if new["revision"] <= stored["revision"] or (stored["edited"] and not is_from_a_source):
                return _already_held(new, stored)
            changes = _changes_by_its_source(stored, new) if is_from_a_source else _changes_by_revising(stored, new)
        elif changes.get("text", stored["text"]) != stored["text"] and "edited_at" in new:
            self.edits.append((stored, changes["text"]))
        self._stored[new["id"]] = self._tx.rewrite(stored, changes)
        return _added(new)

    def _change_note(self, draft: Draft) -> ItemOutcome:
        new, item = draft
        note = self._named(item.confirms or item.retires or item.rebinds)
        if not note:
            return _rejected(new, _UNKNOWN)
        if SAVED_HERE in new["tags"]:
            if provenance.lacks_its_chat(to_record(note)) and note["tool"] == new["tool"]:
                self._stored[note["id"]] = self._tx.rewrite(note, pick(new, "session"), reindex=True)
            return _already_held(new, note)
        if item.retires and "proposed" in note and writer_of(new) == "session" and "quotes" not in new:
            return _already_held(new, note)  # a tidying that had not seen the proposal
        if item.retires:
            reason = _replace(self._tx, note, new, RETIRED)
            return _rejected(new, reason) if reason else _already_held(new, note)
        if note["kind"] not in ("note", "rule") or note["bank"] != new["bank"]:
            return _rejected(new, "it is not a note of this bank")
        if item.rebinds:
            self._stored[note["id"]] = bind(self._tx, note, rules.Binding.of(new))
            return _already_held(new, note)
        return _already_held(new, note if new["id"] in self._repeats else self._confirm(note, new, by_name=True))

    def _named(self, wanted: str) -> Row | None:
        """Reads it afresh, since this batch may have changed it. A repeat's id stands for its note."""
        survivor, _ = self._read_repeats([wanted]).get(wanted, (wanted, 0))
        found = self._tx.starting_with(survivor)
        return found[0] if len(found) == 1 else None

    def _fold(self, new: Row) -> Row | None:
        """Gives the record that this item only repeats, if there is one. A later revision may say something new."""
        survivor, revision = self._repeats.get(new["id"], ("", -1))
        if new["revision"] <= revision:
            return self._stored[survivor]
        if new["kind"] == "rule" and not (new["restored"] or new.keys() & {*rules.FIELDS, *rules.PROPOSAL_FIELDS}):
            self.flush()  # two devices may each have added it while they were offline
            twin = rule_checks.twin_of(new["text"], new["project"], rules_beside(self._tx, new))
            if twin and twin.get("ends_at") == new.get("ends_at"):
                return self._confirm(self._tx.one(twin["id"]), new, by_name=False)
        if new["restored"] or MANUAL in new["tags"] or new["kind"] not in ("note", "rule"):
            return None
        said = gist(new["text"])
        if said in self._gists:  # the index must see the earlier item first
            self.flush()
        self._gists.add(said)
        pk = self._tx.retrieval.find_repeat(self._tx.conn, self._tx.user_id, new)
        if pk is None or "unsaid_at" in new:
            return None
        note = self._tx.by_pks([pk])[0]
        if "imported_from" in new and IMPORTED in note["tags"]:  # each of them must be able to go with its own file
            return None
        return self._confirm(note, new, by_name=False)

    def _confirm(self, note: Row, new: Row, *, by_name: bool) -> Row:
        if self._drop_repeat(new) != note["id"]:  # each item counts once
            proposal = proposing.after_confirming(self._tx, note, new)
            note = self._tx.rewrite(note, proposal | _changes_by_confirming(note, new, with_tags=by_name))
        repeat = {"survivor": note["id"], "said_at": counting.time_of_repeat(note, new)}
        self._tx.conn.execute(insert(repeats), pick(new, "user_id", "id", "revision") | repeat)
        self._repeats[new["id"]] = note["id"], new["revision"]
        self._stored[note["id"]] = note
        return note

    def _read_repeats(self, ids: Sequence[str]) -> dict[str, tuple[str, int]]:
        """Gives, for each item that only repeated a note, that note's id and the item's revision."""
        query = select(repeats).where(repeats.c.user_id == self._tx.user_id, repeats.c.id.in_(ids))
        return {row.id: (row.survivor, row.revision) for row in self._tx.conn.execute(query)}

    def _drop_repeat(self, new: Row) -> str | None:
        """Gives the id of the note that an earlier revision of this item repeated, if one did."""
        if new["id"] not in self._repeats:
            return None
        self._tx.conn.execute(delete(repeats).filter_by(**pick(new, "user_id", "id")))
        return self._repeats.pop(new["id"])[0]


def _invalid(fields: object, error: BadInput) -> ItemOutcome:
    given = fields.get("client_id") if isinstance(fields, dict) else None
    client_id = given if isinstance(given, str) else None
    return {"client_id": client_id, "status": "invalid", "id": None, "text": None, "reason": str(error)}


def _added(new: Row) -> ItemOutcome:
    return {"client_id": new["client_id"], "status": "added", "id": new["id"], "text": new["text"]}


def _rejected(new: Row, reason: str) -> ItemOutcome:
    return {**_added(new), "status": "rejected", "text": None, "reason": reason}


def _already_held(new: Row, held: Row) -> ItemOutcome:
    text = held["text"] if held["text"] == new["text"] else scrub(held["text"])
    return {**_added(new), "status": "duplicate", "id": held["id"], "text": text}


def _replace(tx: Transaction, old: Row, new: Row, successor: str) -> str | None:
    """Gives the reason if `old` stays as it is."""
    if old["id"] == new["id"] or old["replaced_by"]:
        return None
    was_replaced = _was_replaced(tx, old)
    is_users_later_word = "source:user" in new["tags"] and new["stated_at"] > old.get("edited_at", "")
    if was_replaced and writer_of(new) != "user" and not is_users_later_word:
        return "the user brought it back"
    reason = authority.protection(old, new)
    if not reason:
        if not was_replaced:
            tx.conn.execute(insert(once_replaced).values(pk=old["pk"]))
        tx.rewrite(old, authority.replacement(old, new, successor))
    return reason


def _changes_by_confirming(note: Row, new: Row, *, with_tags: bool) -> Row:
    """The note gains the item's sources and any details that it lacks. Its writer stays whoever worded it."""
    writer, has_same_words = writer_of(new), gist(new["text"]) == gist(note["text"])
    kept = {"kept_at": max(note.get("kept_at", ""), new["stated_at"]), "missing": [], "mentions": []}
    kept["forget_at"] = None  # keeping a note undoes its drop
    if writer == "user" and not has_same_words:  # the user kept it in a review, which declines a proposal
        return kept | dict.fromkeys(rules.PROPOSAL_FIELDS)
    changes = pick(new | note, *_FILLED_IN)
    for place in ("branch", "package"):  # said elsewhere too, it holds more widely
        if note.get(place) != new.get(place):
            changes[place] = ""
    changes["abandoned_at"] = ""
    if writer == "user":
        changes["on_commands"] = list(dict.fromkeys(note.get("on_commands", []) + new.get("on_commands", [])))
    for name in ("sources", "quotes"):
        changes[name] = list(dict.fromkeys(note.get(name, []) + new.get(name, [])))
        del changes[name][1 : 1 - MAX_DETAIL_ENTRIES]  # the first and the latest stay
    if not new["session"] or new["session"] != note["session"]:
        changes["confirmations"] = note.get("confirmations", 0) + 1
    changes["confirmed_at"] = max(note.get("confirmed_at", ""), new["stated_at"])
    if writer == "user":
        changes |= {**kept, "writer": "user"}
    tags = list(note["tags"])
    if with_tags:  # only the user adds `manual`, which would keep the note from ever being replaced
        tags += [
            tag for tag in new["tags"] if not tag.startswith(_OWN_TO_A_NOTE) and (tag != MANUAL or writer == "user")
        ]
    if writer == "user" or (writer == "gate" and has_same_words and "source:user" in new["tags"]):
        tags = as_users_words(tags)
    if STATEMENT in new["tags"] and writer_of(note) == "gate":  # or an old guess would swallow it, unseen
        tags.append(STATEMENT)
    return {**changes, "tags": list(dict.fromkeys(tags))[:MAX_TAGS]}


def _changes_by_revising(stored: Row, new: Row) -> Row:
    changes = pick(new, *INDEXED, *DETAILS, "revision")
    changes |= {name: stored[name] for name in (*KEPT_BY_THE_BRAIN, *rules.FIELDS) if name in stored}
    if stored["text"] == new["text"] and "confirmed_at" in stored:  # what later turns added to it stays
        changes |= pick(stored, *rules.PROPOSAL_FIELDS, "on_commands", "sources", "quotes")
    if "mentions" in stored or "mentions" in new:
        changes["mentions"] = mentions.after_revision(stored, new)
    return changes


def _changes_by_its_source(stored: Row, new: Row) -> Row:
    """A file's word does not change a note that the user has edited, pinned or said in a chat."""
    changes = pick(new, "imported_from", "unsaid_by", "revision")
    if stored["edited"] or stored["kind"] == "rule" or writer_of(stored) == "user" or "sources" in stored:
        return changes
    if "unsaid_at" in new:
        return changes if stored["replaced_by"] else changes | {"unsaid_at": new["unsaid_at"], "replaced_by": RETIRED}
    if "unsaid_at" in stored:
        changes |= pick(new, "unsaid_at", "replaced_by", "stated_at")
    return changes | pick(new, *TOLD_BY_A_SOURCE)


def _lost_since_backup(tx: Transaction, stored: Row, offered: Row) -> Row:
    """Gives what a device's copy of a record knows and this one does not, as after a brain is restored."""
    edited, edited_here = offered.get("edited_at", ""), stored.get("edited_at", "")
    if edited > edited_here:
        return pick(offered, *INDEXED, *DETAILS, "replaced_by", "edited")
    if edited < edited_here:
        if not edited or "mentions" not in stored or stored["kind"] == "summary":
            return {}
        # A repeated forget has just marked the record again, but the user had erased those mentions.
        erased = [f"{stored['id']}-{key}" for key in mentions.keys_in(stored) - mentions.keys_in(offered)]
        changes = mentions.settled(stored, erased, ())
        return {} if changes.get("text") == "" else changes
    changes = {}
    if stored["kind"] == offered["kind"] == "summary" and offered["stated_at"] > stored["stated_at"]:
        changes |= pick(offered, "text", "stated_at", *DETAILS)
    if offered.get("confirmations", 0) > stored.get("confirmations", 0):
        changes |= pick(offered, "tags", *DETAILS)
    if offered.get("kept_at", "") > stored.get("kept_at", ""):
        changes |= pick(offered, "kept_at", "missing")
    if offered["replaced_by"] and not stored["replaced_by"] and not _was_replaced(tx, stored):
        tx.conn.execute(insert(once_replaced).values(pk=stored["pk"]))
        changes["replaced_by"] = offered["replaced_by"]
    return changes


def _was_replaced(tx: Transaction, row: Row) -> bool:
    return tx.conn.scalar(select(once_replaced).filter_by(pk=row["pk"])) is not None

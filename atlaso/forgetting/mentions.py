"""What a forget or an edit does to other records: it cuts repetitions, and marks likely mentions.

A marked sentence stays in its record, and searches find it. Nothing gives it unasked until the user keeps it.
Each entry of a record's `mentions` is the key of one of its own sentences, and the id of the withdrawn note.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypedDict, cast

from atlaso.forgetting import quotes
from atlaso.forgetting.quotes import Fingerprint, Sentence
from atlaso.records import MAX_DETAIL_ENTRIES, TRANSCRIPT, Fields, Record, episodes, writer_of
from atlaso.records.times import days_before

WHOLE = "all"  # in place of a key, it marks every sentence
ECHO_DAYS = 1  # an open chat still has the note before it, and its agent may repeat it
_QUOTING_DETAILS = ("commands", "failures", "commits", "todo")


class Mention(TypedDict):
    """A marked sentence, as the user is shown it."""

    id: str
    text: str
    record: str
    notes: list[str]  # the ids of the withdrawn notes that it resembles
    project: str | None
    session: str | None
    stated_at: str


class Withdrawal(NamedTuple):
    """A recent forget or edit, kept for the records that are yet to come."""

    at: str
    bank: str | None
    project: str | None  # None for a personal note, which any project may quote
    marks: Sequence[Fingerprint]

    def reaches(self, record: Fields) -> bool:
        """Says whether the record lies where the note could be given, and so may quote it."""
        in_its_bank = (self.bank or None) == (record["bank"] or None)
        return in_its_bank and (not self.project or record["project"] in (None, self.project))


def is_history(fields: Fields) -> bool:
    """Says whether it tells of a chat, and so may quote a note. A note that says the same stands by itself."""
    return fields.get("kind", "note") not in ("note", "rule") or TRANSCRIPT in fields["tags"]


def changes_for(record: Fields, marks: Sequence[Fingerprint], *, spare_user: bool = False) -> dict[str, Any]:
    """Gives the fields that change when the record's repetitions are cut and its mentions are marked."""
    doomed, entries = set(), list(record.get("mentions", ()))
    for said in _sentences(record, spare_user=spare_user) if marks else ():
        if any(mark.is_repeated_by(said, record["id"]) for mark in marks):
            doomed.add(said.key)
        elif is_history(record) or writer_of(record) == "session":
            entries += [f"{said.key} {mark.note}".strip() for mark in marks if mark.is_mentioned_by(said, record["id"])]
    return _changed(record, doomed, entries, spare_user=spare_user)


def changes_on_arrival(record: Fields, recent: Iterable[Withdrawal]) -> dict[str, Any]:
    """Treats what was said before a forget as if it had been stored by then, and an agent's echo of it alike."""
    earlier: list[Fingerprint] = []
    echoed: list[Fingerprint] = []
    echoes_since = days_before(record["stated_at"], ECHO_DAYS)
    for withdrawal in recent:
        if not withdrawal.reaches(record):
            continue
        if record["stated_at"] <= withdrawal.at:
            earlier += withdrawal.marks
        elif withdrawal.at >= echoes_since and "source:user" not in record["tags"]:  # the user may say it anew
            echoed += withdrawal.marks
    changes = changes_for(record, earlier)
    return changes | changes_for({**record, **changes}, echoed, spare_user=True)


def settled(record: Fields, erase: Collection[str], keep: Collection[str]) -> dict[str, Any]:
    """Gives the fields that change when the user erases or keeps the mentions that have these ids."""
    doomed = {key for key in _marked(record) if f"{record['id']}-{key}" in erase}
    entries = [entry for entry in record.get("mentions", ()) if f"{record['id']}-{_key(entry)}" not in keep]
    return _changed(record, doomed, entries)


def after_revision(stored: Fields, revised: Fields) -> list[str]:
    """Gives a revised record's `mentions`. A sentence that was there before stays as it was, marked or kept."""
    known = keys_in(stored)
    entries = [*stored.get("mentions", ()), *(e for e in revised.get("mentions", ()) if _key(e) not in known)]
    return _entries_for(revised, entries)


def givable(record: Record) -> Record:
    """Gives the record as a model may be given it unasked. Its text is empty if nothing is left."""
    return cast(Record, {**record, **_without(record, _marked(record))}) if record.get("mentions") else record


def listed(records: Iterable[Record], notes: Collection[str] = ()) -> list[Mention]:
    """Gives the mentions in these records, newest first; with `notes`, only the mentions of those."""
    found = []
    for record in sorted(records, key=lambda record: record["stated_at"], reverse=True):
        texts = {said.key: said.text for said in _sentences(record)} | {WHOLE: record["text"]}
        for key, text in texts.items():
            about = [entry.partition(" ")[2] for entry in record.get("mentions", ()) if _key(entry) == key]
            if about and (not notes or not set(about).isdisjoint(notes)):
                place = {name: record.get(name) for name in ("project", "session", "stated_at")}
                own = {"id": f"{record['id']}-{key}", "text": text, "record": record["id"]}
                found.append(cast(Mention, {**own, "notes": list(filter(None, about)), **place}))
    return found


def keys_in(record: Fields) -> set[str]:
    return {said.key for said in _sentences(record)}


def labels_after_edit(fields: Fields, text: str) -> dict[str, Any]:
    """Gives a note's subject, triggers and proposal once its text is this. They must not keep what was taken out."""
    triggers = [trigger for trigger in fields.get("triggers", []) if trigger.casefold() in text.casefold()]
    commands = [
        command
        for command in fields.get("on_commands", [])
        if command in text or (fields.get("writer") != "session" and command not in fields.get("text", ""))
    ]
    labels: dict[str, Any] = {"subject": "", "triggers": triggers, "on_commands": commands}
    labels |= {"would_block": [], "would_protect": []}
    if fields.get("proposed") != "repeated":  # nothing is left of a ban
        labels["proposed"] = ""
    return {name: value for name, value in labels.items() if name in fields}


def _changed(record: Fields, doomed: Collection[str], entries: list[str], spare_user: bool = False) -> dict[str, Any]:
    changes = _without(record, doomed, spare_user=spare_user)
    entries = _entries_for({**record, **changes}, entries)
    return changes if entries == list(record.get("mentions", ())) else {**changes, "mentions": entries}


def _entries_for(record: Fields, entries: list[str]) -> list[str]:
    """Drops those whose sentence is gone. If too many are left, the whole record is marked."""
    present = {WHOLE, *keys_in(record)} if entries else set()
    entries = [entry for entry in dict.fromkeys(entries) if _key(entry) in present]
    if len(entries) > MAX_DETAIL_ENTRIES:
        entries = list(dict.fromkeys(f"{WHOLE} {entry.partition(' ')[2]}".strip() for entry in entries))
    return entries[-MAX_DETAIL_ENTRIES:]


def _without(record: Fields, keys: Collection[str], *, spare_user: bool = False) -> dict[str, Any]:
    """Gives the fields that change when the sentences with these keys are taken out."""
    if not keys:
        return {}
    keys = keys_in(record) if WHOLE in keys else keys
    text = record["text"]
    text = _episode_without(text, keys, spare_user) if record["kind"] == "episode" else quotes.without(text, keys)
    after = {"text": text, **labels_after_edit(record, text)} if text != record["text"] else {}
    for name in filter(record.get, _QUOTING_DETAILS):
        entries = (quotes.without(entry, keys) for entry in record[name])
        after[name] = [entry for entry in entries if entry]
    return {name: value for name, value in after.items() if value != record[name]}


def _episode_without(text: str, keys: Collection[str], spare_user: bool) -> str:
    before = episodes.split(text)
    user = before.user if spare_user else quotes.without(before.user, keys)
    agent = quotes.without(before.agent, keys)
    if (user, agent) == before:
        return text
    return "" if not user.strip() and Sentence(agent).is_only_a_lead_in else episodes.join(user, agent)


def _sentences(record: Fields, *, spare_user: bool = False) -> list[Sentence]:
    texts = [record["text"]]
    if record["kind"] == "episode":
        user, agent = episodes.split(record["text"])
        texts = [agent] if spare_user else [user, agent]
    texts += [entry for name in _QUOTING_DETAILS for entry in record.get(name, ())]
    return [Sentence(said) for text in texts for said in quotes.sentences(text)]


def _marked(record: Fields) -> set[str]:
    return set(map(_key, record.get("mentions", ())))


def _key(entry: str) -> str:
    return entry.partition(" ")[0]

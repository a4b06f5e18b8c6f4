"""Whether a record may be put before a model unasked. The brain and the local copy both decide it here."""

import time
from collections.abc import Callable
from typing import NamedTuple

from atlaso.language import standing
from atlaso.records import IMPORTED, SCRIPT, STATEMENT, TRANSCRIPT, Record, replacement, timestamp, writer_of
from atlaso.records.authority import is_vouched_for

NO_BRANCH = "HEAD"  # of a chat outside a repository, or at a bare commit
BACKING_DETAILS = ("kept_at", "edited_at", "confirmations", "always")  # in their JSON, if an import is not bare
MEMORY_FILE_DETAILS = ("agent", "subject")  # both in its JSON, if it is a file of a tool's own memory
GUESS = "picked from a chat by earlier rules, and not a standing statement"
A_MENTION = "it resembles what was forgotten or edited away; see `atlaso mentions`"


class Situation(NamedTuple):
    """The chat that would be given the record. Which projects and banks it can see is settled before this."""

    session: str | None = None
    branch: str | None = None  # None from a client that would not say which branch a note is from
    package: str | None = None
    reader: str | None = None  # its tool


def withheld(record: Record, situation: Situation) -> str | None:
    """Gives the reason, in the words that `atlaso why` prints, or None if it may be given."""
    if record["replaced_by"]:
        return replacement(record)
    if has_ended(record):
        return "no longer holds"
    if is_guess(record):
        return GUESS
    if record.get("mentions") and record["kind"] not in ("episode", "summary"):  # those lose only the sentences
        return A_MENTION
    if SCRIPT in record["tags"] and record["kind"] != "rule":
        return "from a script's run"
    if situation.reader in record.get("loaded_by", ()):
        return "this tool loads it by itself"
    if "abandoned_at" in record:
        return "its branch was abandoned"
    if any(entry.partition(" ")[0] == situation.branch for entry in record.get("replaced_on", ())):
        return "replaced on this branch"
    if record["kind"] == "note" and "branch" in record and situation.branch is None:
        return "its branch is not merged"
    if record["kind"] in ("episode", "summary") and situation.session and record["session"] == situation.session:
        return "from this very chat"
    return None


def is_guess(record: Record) -> bool:
    """Says whether an earlier release's rules picked this note from a chat, and today's would not."""
    if record["kind"] != "note" or writer_of(record) != "gate" or "team" in record:
        return False
    tags = set(record["tags"])
    if record.keys() & {"applies", "kept_at", "edited_at"} or tags & {STATEMENT, IMPORTED, TRANSCRIPT}:
        return False
    if "source:user" not in tags:
        return "source:agent" in tags  # with neither, another program stored it
    text = record["text"]
    return not standing.is_statement(text) or (record["scope"] == "personal" and not standing.is_personal(text))


def is_a_bare_import(note: Record) -> bool:
    """Says whether it comes from a commit or a document, and nobody has since said that it holds."""
    is_backed = is_vouched_for(note) or "confirmations" in note or note.get("applies") == "always"
    is_a_memory_file = note.get("writer") == "agent" and "subject" in note  # which its own tool lists too
    return IMPORTED in note["tags"] and not (is_backed or is_a_memory_file)


def is_briefed(note: Record) -> bool:
    """Says whether a briefing holds it whole, if there is room."""
    if note["kind"] == "rule":
        return True
    return note.get("applies") != "when" and TRANSCRIPT not in note["tags"] and not is_a_bare_import(note)


def nearness(record: Record, situation: Situation) -> int:
    """Gives 1 for a note of the chat's own package, -1 for one of another package or branch, and else 0."""
    package = record.get("package")
    if record.get("branch", situation.branch) != situation.branch:
        return -1
    if not (package and situation.package):
        return 0
    return 1 if package == situation.package else -1


def has_ended(record: Record) -> bool:
    """An end date with no time holds through that day."""
    end = record.get("ends_at", "")
    return bool(end) and end < timestamp(time.time())[: len(end)]


def lineage(record: Record, get: Callable[[str], Record | None]) -> list[Record]:
    """Gives a record, and then each of its successors that can be read. An imported file can make them a ring."""
    found: dict[str, Record] = {}
    current: Record | None = record
    while current and current["id"] not in found:
        found[current["id"]] = current
        current = get(current["replaced_by"]) if current["replaced_by"] else None
    return list(found.values())

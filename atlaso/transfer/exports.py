"""Writing memories out, as JSON Lines to be imported again or as Markdown to be read."""

import getpass
import json
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from atlaso.records import Record, one_line, replacement
from atlaso.store import Store, revocations
from atlaso.store.account import Account, account_in, read_auth
from atlaso.system import files
from atlaso.transfer.jsonl import VERSION

_HEADINGS = {"rule": "Rules", "note": "Notes", "summary": "Sessions", "episode": "Episodes", "observation": "Actions"}
_ODD_LINE_ENDS = re.compile("[\x85\u2028\u2029]")  # JSON allows them in a string, but some tools split lines there
_MARKUP = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>&|~])")


def everything(folder: str, account: Account, held: Collection[str] = ()) -> Iterator[Record]:
    """Gives the records of every project and bank, with those that tools not in `held` have yet to send."""
    with Store(folder) as store:
        unsent = {record["id"]: record for record in store.outbox(account).records(held)}
        for record in store.local_copy(account).records():
            yield unsent.pop(record["id"], record)
    yield from unsent.values()


def owner(folder: str) -> str:
    """Gives the account's name, or on the embedded brain the login's."""
    auth = read_auth(folder) or {}
    if auth.get("name") and not account_in(auth).embedded:
        return str(auth["name"])
    with suppress(OSError, KeyError, ImportError):  # the last on Windows, without USERNAME
        return getpass.getuser()
    return ""


def as_json_lines(records: Iterable[Record], owner: str = "") -> Iterator[str]:
    for record in records:
        whose = {"owner": owner} if owner and record["scope"] == "personal" else {}
        line = json.dumps({**record, **whose, "format": VERSION}, ensure_ascii=False)
        yield _ODD_LINE_ENDS.sub(lambda found: f"\\u{ord(found[0]):04x}", line) + "\n"


def as_markdown(records: Iterable[Record]) -> Iterator[str]:
    def place(record: Record) -> tuple[str, str]:
        return record["bank"] or "", record["project"] or ""

    yield "# Memories\n"
    for (bank, project), group in groupby(sorted(records, key=lambda r: (place(r), r["stated_at"])), place):
        in_bank = f" (bank {_plain(bank)})" if bank else ""
        yield f"\n## {_plain(project) or 'Personal'}{in_bank}\n"
        members = list(group)
        for kind, heading in _HEADINGS.items():
            entries = [_entry(record) for record in members if record["kind"] == kind]
            if entries:
                yield f"\n### {heading}\n\n"
                yield from entries


def _entry(record: Record) -> str:
    replaced = f", {replacement(record)}" if record["replaced_by"] else ""
    return f"- {record['stated_at'][:10]}: {_plain(record['text'])} (`{record['id']}`{replaced})\n"


def _plain(text: str) -> str:
    """Code spans stay; all other markup is escaped."""
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", one_line(text))


def save_last_copy(folder: str, former: Account) -> str | None:
    """Turns a former account's local copy into an export, as it may be all that is left. Gives the file."""
    with Store(folder) as store:
        if former.embedded or not os.path.exists(store.local_copy(former).db.path):
            return None
        held, path = revocations.revoked_tools(folder), None
        if any(everything(folder, former, held)):
            path = os.path.join(folder, f"former-account-{time.strftime('%Y%m%d-%H%M%S')}.jsonl")
            files.write(path, as_json_lines(everything(folder, former, held)))
        store.remove_copy(former)
    return path

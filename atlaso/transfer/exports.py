"""Writing memories out, as JSON Lines to be imported again or as Markdown to be read."""

import getpass
import json
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import groupby

from atlaso.records import KINDS, Record, one_line, replacement
from atlaso.store import Store
from atlaso.store.account import Account, account_in, read_auth
from atlaso.transfer.jsonl import VERSION

_HEADINGS = {"rule": "Rules", "note": "Notes", "summary": "Sessions", "episode": "Episodes", "observation": "Actions"}
_MARKUP = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>&|~])")


def everything(folder: str, account: Account, held: Collection[str] = ()) -> Iterator[Record]:
    """Every project and bank, with what has yet to be sent, except by the tools in `held`. It needs no daemon."""
    with Store(folder) as store:
        unsent = {record["id"]: record for record in store.outbox(account).records(held)}
        for record in store.local_copy(account).records():
            yield unsent.pop(record["id"], record)
    yield from unsent.values()


def owner(folder: str) -> str:
    """The account's name, or on the embedded brain the login's."""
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
        yield re.sub("[\x85\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", line)  # some tools split there


def as_markdown(records: Iterable[Record]) -> Iterator[str]:
    def place(record: Record) -> tuple[str, str]:
        return record["bank"] or "", record["project"] or ""

    yield "# Memories"
    for (bank, project), group in groupby(sorted(records, key=lambda r: (place(r), r["stated_at"])), place):
        yield f"\n## {_plain(project) or 'Personal'}" + (f" (bank {_plain(bank)})" if bank else "")
        members = list(group)
        for kind in sorted(KINDS, key=list(_HEADINGS).index):
            if of_kind := [record for record in members if record["kind"] == kind]:
                yield f"\n### {_HEADINGS[kind]}\n"
                yield from map(_entry, of_kind)


def _entry(record: Record) -> str:
    replaced = f", {replacement(record)}" if record["replaced_by"] else ""
    return f"- {record['stated_at'][:10]}: {_plain(record['text'])} (`{record['id']}`{replaced})"


def _plain(text: str) -> str:
    """Code spans stay; all other markup is escaped."""
    return _MARKUP.sub(lambda found: found[1] or f"\\{found[2]}", one_line(text))

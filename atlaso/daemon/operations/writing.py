"""Operations that add to the memory or change it. Remembering goes to disk first, so it works offline."""

import time
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

from atlaso import hosts
from atlaso.binding import is_binding, rules
from atlaso.capture.roots import placed
from atlaso.daemon.operations.request import Request, bounded
from atlaso.errors import BadInput, NotFound
from atlaso.notes.items import Remembered, item_of_remembered, tied_to
from atlaso.recall import rule_checks
from atlaso.records import (
    MAX_BATCH,
    MAX_DETAIL_ENTRIES,
    MAX_NAME,
    Kind,
    Record,
    Scope,
    record_of,
    replacement,
    writer_of,
)
from atlaso.records.authority import outranks, protection
from atlaso.settings import parsers
from atlaso.store import erasing, revocations
from atlaso.store.known_secrets import KnownSecrets
from atlaso.store.sessions import CaptureSettings
from atlaso.workspace.project import site_of

Fields = dict[str, Any]
_MOST_RULES = 1_000


def remember(
    request: Request,
    text: str,
    personal: bool,
    rule: bool,
    tags: list[str],
    details: Mapping[str, Any] = {},
    replaces: Sequence[str] = (),
    binding: rules.Binding | None = None,
) -> Fields:
    began = time.time()
    store, account, view = request.store, request.account, request.view
    left_out: list[str] = []
    if request.tool:
        text, tags, details, left_out = _without_secrets(request, request.tool, text, tags, details)
    text = request.whole_text(text)
    if rule:
        rule_checks.require_short(text)
    kind: Kind = "rule" if rule else "note"
    scope: Scope = "personal" if personal else "project"
    try:
        own_tags = parsers.tags([request.text(tag, "a tag", MAX_NAME) for tag in tags])
    except ValueError as error:
        raise BadInput(f"tags {error}") from None
    given = Remembered(text, kind, scope, [*own_tags, *request.settings.tags], details)
    item = item_of_remembered(given, view, request.tool, request.settings.scrub_patterns, began)
    if item["writer"] == "agent" and not personal and request.workspace and (site := site_of(request.workspace)):
        settings = CaptureSettings.of(request.settings, "", request.project, "", "", "")
        item = tied_to(item, placed(settings, site, request.workspace))
    if binding and (binding.blocks or binding.protects):
        if request.tool:
            raise BadInput(rules.ONLY_THE_USER)
        item |= {"blocks": list(binding.blocks), "protects": list(binding.protects)}
    outbox = store.outbox(account)
    record = _stored_already(request, text, kind, scope)
    is_new = not record
    if rule and not record and (note := _stored_already(request, text, "note", scope)):
        replaces = [*replaces, note["id"]]  # or a chat would be given both
    if replaces or not record:
        if record and writer_of(record) == item["writer"] and "edited_at" not in record:  # the same note, said again
            item |= {"client_id": record["client_id"], "revision": store.journal.rising("remember")}
        if replaces:
            item["replaces"] = _replaceable(request, replaces, record_of(item))
        outbox.add(item, request.tool)
        record = record_of(item)
    elif set(own_tags) - set(record["tags"]) or any(details.values()) or outranks(record_of(item), record):
        outbox.add({**item, "confirms": record["id"]}, request.tool)
        record = {**record, "tags": list(dict.fromkeys([*record["tags"], *own_tags]))}
    store.mark_binding_rules(account)
    request.sync_once()
    if request.tool and revocations.is_revoked(store.folder, request.tool):
        erasing.discard_captures(store, account, request.tool, since=began)
        request.refuse_if_revoked()
    return {"record": record, "sent": not outbox.holds(record["id"]), "left_out": left_out, "is_new": is_new}


def _without_secrets(
    request: Request, tool: str, text: str, tags: list[str], details: Mapping[str, Any]
) -> tuple[str, list[str], Fields, list[str]]:
    """Gives an agent's text, tags and details without what its chat must not repeat, and the fields that held any."""
    request.whole_text(text)  # one that is too long is refused before it is searched
    known = KnownSecrets(request.store, tool, request.project, request.settings.scrub_patterns)
    note, left_out = known.leave_out({**details, "text": text, "tags": tags})
    if not note["text"]:
        raise BadInput(
            "nothing was stored: without the secrets and private text of a chat, nothing is left of the note"
        )
    return note.pop("text"), note.pop("tags"), note, left_out


def _stored_already(request: Request, text: str, kind: Kind, scope: Scope) -> Record | None:
    if kind == "rule":
        request.sync_once()  # another device may have added it
        return rule_checks.twin_of(text, request.project if scope == "project" else None, own_rules(request))
    view = request.view
    known = chain(
        request.local_copy.with_text(view, kind, text), filter(view.shows, request.outbox.unsent_notes(held=()))
    )
    same = (record for record in known if (record["text"], record["kind"], record["scope"]) == (text, kind, scope))
    return next((record for record in same if "team" not in record), None)


def own_rules(request: Request) -> list[Record]:
    """Gives the user's rules that hold in the caller's project, sent or not."""
    unsent = filter(request.view.shows, request.outbox.unsent_notes(held=()))
    known = chain(request.local_copy.newest(request.view, "rule", _MOST_RULES), unsent)
    return [record for record in known if record["kind"] == "rule" and "team" not in record]


def _replaceable(request: Request, given: Sequence[str], new: Record) -> list[str]:
    """Refuses the whole note if one of them must stay, since the two would then contradict each other."""
    bounded(len(given), "the number of notes replaced", 1, MAX_DETAIL_ENTRIES)
    request.sync_once()
    store, account, ids = request.store, request.account, request.full_ids(given)
    known = {r["id"]: r for r in (*store.outbox(account).unsent_notes(held=()), *store.local_copy(account).get(ids))}
    for id_ in ids:
        if id_ not in known:
            raise NotFound(f"nothing was stored: no memory has the id {id_}")
        if is_binding(known[id_]):
            raise BadInput(f"nothing was stored: {id_} is a binding rule, which `atlaso rules remove` ends")
        if reason := "it is a team's note" if known[id_].get("team") else protection(known[id_], new):
            raise BadInput(f"nothing was stored: {id_} cannot be replaced, as {reason}; the user can `atlaso edit` it")
    return ids


def edit(request: Request, id_: str, text: str | None, scope: Scope | None) -> Record:
    if text is None and scope is None:
        raise BadInput("nothing to change; give a new text or scope")
    text = None if text is None else request.whole_text(text)
    request.sync_once()
    project = request.project if scope == "project" else None
    record = request.brain(timeout=60).edit(request.full_ids([id_])[0], text=text, scope=scope, project=project)
    request.sync_once()
    hosts.withdraw_notes(request.store.folder)
    return record


def pin(request: Request, ids: list[str], pinned: bool) -> list[Record]:
    """A pinned note is a rule. If one of them cannot be changed, none is."""
    bounded(len(ids), "the number of ids", 1, MAX_BATCH)
    request.sync_once()
    brain, ids = request.brain(timeout=60), request.full_ids(ids)
    found = brain.get(ids)
    if unknown := [id_ for id_ in ids if not any(record["id"].startswith(id_) for record in found)]:
        raise NotFound(f"no memory has the id {', '.join(unknown)}; `atlaso recent` shows ids")
    known = own_rules(request)
    for record in found:
        if "team" in record:
            raise BadInput(f"{record['id']} is a team's note, which is pinned on the team's page in the viewer")
        if record["kind"] not in ("note", "rule"):
            raise BadInput(f"{record['id']} is no note, but a record of a chat; `atlaso rules add` makes a rule")
        if pinned and record["replaced_by"]:
            raise BadInput(f"{record['id']} is {replacement(record)}, so no chat would be given it")
        if pinned:
            as_a_rule: Record = {**record, "kind": "rule"}
            rule_checks.require_givable(record, as_a_rule, known)
            known.append(as_a_rule)
    changed = [brain.edit(record["id"], kind="rule" if pinned else "note") for record in found]
    request.sync_once()
    return changed

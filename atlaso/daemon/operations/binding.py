"""Operations that bind a rule, lift it or accept a proposal. They go to disk first, so they work offline."""

import time
from collections.abc import Sequence
from typing import Any, cast

from atlaso.binding import accepting, is_binding, rules
from atlaso.binding.rules import Binding
from atlaso.daemon.operations.request import Request, bounded
from atlaso.daemon.operations.writing import own_rules, remember
from atlaso.errors import BadInput, NotFound
from atlaso.recall import rule_checks
from atlaso.records import Item, Record, details_of, digest, record_from, replacement, scope_tags, timestamp
from atlaso.scrubbing.scrubber import scrub

Reply = dict[
    str, Any
]  # the rule as `record`, whether it is `sent`, and from `add_rule` whether it `is_new` or `is_wider`


def add_rule(request: Request, text: str, personal: bool, commands: list[str], globs: list[str]) -> Reply:
    binding = _checked(request, Binding(), commands, globs)
    reply = remember(request, text, personal, rule=True, tags=[], binding=binding)
    rule = reply["record"]
    wanted = _checked(request, Binding.of(rule), commands, globs)
    if (commands or globs) and wanted != Binding.of(rule):  # it was a rule already
        return {**_rebind(request, rule, wanted), "is_new": False, "is_wider": True}
    return reply


def bind(request: Request, id_: str, commands: list[str], globs: list[str]) -> Reply:
    """Adds to what a rule stops, and ends a lift. A note becomes a rule."""
    rule = _own(_find(request, id_))
    binding = _checked(request, Binding.of(rule), commands, globs)
    if not (binding.blocks or binding.protects):
        raise BadInput(f"{rule['id']} stops nothing yet; give --block or --protect")
    return _rebind(request, rule, binding)


def unbind(request: Request, id_: str) -> Reply:
    return _rebind(request, _binding_rule(request, id_), Binding())


def lift(request: Request, id_: str, seconds: int) -> Reply:
    rule = _binding_rule(request, id_)
    until = timestamp(time.time() + bounded(seconds, "the time in seconds", 1, rules.LONGEST_LIFT_SECONDS))
    return _rebind(request, rule, Binding.of(rule)._replace(lifted_until=until))


def accept_rule(request: Request, id_: str, seen: str = "", plain: bool = False) -> Reply:
    """For a team's rule, the user gets one of their own, which no teammate can change.

    `seen` is the `accepting.version` that the user was shown. With `plain`, the rule stops nothing more than it did.
    """
    record = _find(request, id_)
    if seen and seen != accepting.version(record):
        raise BadInput(f"{record['id']}: {accepting.CHANGED}")
    binding = Binding.of(record) if plain else rules.proposed(record)
    if "team" in record and (binding.blocks or binding.protects):
        there = request.in_project(record["project"] or request.project)
        return add_rule(there, record["text"], False, list(binding.blocks), list(binding.protects))
    if "proposed" not in record or "team" in record:
        raise BadInput(f"{record['id']} proposes nothing; `atlaso rules bind` makes a rule binding")
    return _rebind(request, record, binding)


def _checked(request: Request, binding: Binding, commands: Sequence[str], globs: Sequence[str]) -> Binding:
    for named in (*commands, *globs):
        if scrub(named, request.settings.scrub_patterns) != named:
            raise BadInput("a command or a path seems to hold a secret; name it without that part")
    return binding.adding(commands, globs)


def _find(request: Request, given: str) -> Record:
    request.sync_once()
    id_ = request.full_ids([given])[0]
    unsent = [note for note in request.store.unsent_notes(request.account) if note["id"] == id_]
    found = [record for record in (*request.local_copy.get([id_]), *unsent) if record["kind"] in ("note", "rule")]
    if not found:
        raise NotFound(f"no note or rule has the id {id_}; `atlaso rules list` shows ids")
    if found[0]["replaced_by"]:
        raise BadInput(f"{id_} is {replacement(found[0])}, so it cannot bind")
    return found[0]


def _own(record: Record) -> Record:
    if "team" in record:
        raise BadInput(f"{record['id']} is a team's; `atlaso rules accept` gives you a rule of your own from it")
    return record


def _binding_rule(request: Request, id_: str) -> Record:
    rule = _own(_find(request, id_))
    if not is_binding(rule):
        raise BadInput(f"{rule['id']} stops nothing; `atlaso rules list` shows the rules that do")
    return rule


def _rebind(request: Request, rule: Record, binding: Binding) -> Reply:
    """Changes the rule on this device at once, and queues the same change for the brain."""
    if request.tool:
        raise BadInput(rules.ONLY_THE_USER)
    changes = rules.changes_by_binding(binding)
    fields = {**rule, **changes}
    changed = record_from(fields, details_of(fields))
    rule_checks.require_givable(rule, changed, own_rules(request))
    change = Item(
        client_id=digest("bind", rule["id"], time.time_ns()),
        text="Bound.",
        tags=scope_tags(rule["scope"], rule["project"]),
        bank=rule["bank"],
        rebinds=rule["id"],
    )
    with request.store.db.transaction():
        request.outbox.add(cast(Item, {**change, **details_of(changes)}), None)
        if request.local_copy.get([rule["id"]]):
            request.local_copy.put([changed])
        request.outbox.amend(rule["id"], changes)
    request.store.mark_binding_rules(request.account)
    return {"record": changed, "sent": request.sync_once()}

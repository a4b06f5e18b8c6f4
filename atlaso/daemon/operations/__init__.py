"""What commands, MCP tools and `atlaso.Client` can ask of the daemon."""

from typing import Any

from atlaso.daemon.operations import (
    account,
    binding,
    history,
    moving,
    reading,
    removing,
    reviewing,
    sharing,
    syncing,
    writer,
    writing,
)
from atlaso.daemon.operations.request import Request
from atlaso.daemon.runtime import Runtime


class Operations(Request):
    """Callers are type-checked against this class. Arguments and results cross a socket, so they must be JSON."""

    recall = reading.recall
    recent = reading.recent
    search = reading.search
    get = reading.get
    timeline = reading.timeline
    reflect = reading.reflect
    handoff = reading.handoff
    stats = reading.stats
    projects = reading.projects
    projects_of = reading.projects_of

    sessions = history.sessions
    session = history.session
    provenance = history.provenance
    injections = history.injections

    merge_projects = moving.merge_projects
    rename_project = moving.rename_project
    likely_splits = moving.likely_splits

    remember = writing.remember
    edit = writing.edit
    pin = writing.pin

    add_rule = binding.add_rule
    bind = binding.bind
    unbind = binding.unbind
    lift = binding.lift
    accept_rule = binding.accept_rule

    make_chats_due = writer.make_chats_due
    write_notes = writer.write_notes
    unread_chats = writer.unread_chats
    submit_notes = writer.submit_notes
    tidy = writer.tidy
    last_tidying = writer.last_tidying
    undo_tidying = writer.undo_tidying

    review = reviewing.review
    keep = reviewing.keep
    drop_notes = reviewing.drop_notes

    forget = removing.forget
    likely_mentions = removing.likely_mentions
    settle_mentions = removing.settle_mentions
    cleanup = removing.cleanup

    teams = sharing.teams
    shares = sharing.shares
    share = sharing.share
    share_automatically = sharing.share_automatically
    unshare = sharing.unshare
    hide = sharing.hide

    sync = syncing.sync
    flush = syncing.flush
    warm_up = syncing.warm_up
    health = syncing.health
    status = syncing.status

    round_trip_check = account.round_trip_check
    connect_embedded = account.connect_embedded
    gather_embedded = account.gather_embedded
    prove_writer = account.prove_writer
    viewer_link = account.viewer_link


def run(runtime: Runtime, env: dict[str, str], message: dict[str, Any]) -> object:
    request = Operations(runtime, env, message.get("tool"), message.get("project"), message.get("workspace"))
    return vars(Operations)[message["operation"]](request, *message.get("positional", ()), **message["arguments"])

"""Operations that set up, change or open the account's brain."""

import os

from atlaso.daemon.operations.request import Request
from atlaso.errors import BadInput, Unavailable
from atlaso.records import MANUAL, Item, digest, record_id
from atlaso.settings import Settings
from atlaso.settings.table import TABLE


def round_trip_check(request: Request, tools: list[str]) -> None:
    """Mints each tool's credential, then stores, recalls and forgets one note in a bank of its own."""
    request.require_access()
    connection = request.runtime.brains.connection()
    request.runtime.brains.refresh_model()
    connection.allow_minting()
    for tool in tools:
        connection.api(tool).health()
    probe = Item(client_id=digest(os.urandom(16)), text="Round trip probe", tags=[MANUAL], bank="atlaso:probe")
    brain = connection.api(bank=probe["bank"])
    try:
        brain.store([probe])
        found = brain.recall(probe["text"]).records
    finally:
        brain.forget({"ids": [record_id(probe["client_id"])]})
    if not found:
        raise Unavailable(f"{connection.account.place} stored a note but did not recall it; check the server's log")
    request.sync_once()


def connect_embedded(request: Request, restore_tool: str | None) -> None:
    request.runtime.brains.sign_in_embedded(restore_tool)
    request.runtime.sync_loop.run_round()


def gather_embedded(request: Request) -> None:
    """Stores all that waits before a move. It checks no access, as ATLASO_SERVER may already name the next brain."""
    request.runtime.close_due(everything=True)
    request.runtime.drain()


def prove_writer(request: Request, name: str, tool: str, unsaved: dict[str, str]) -> None:
    """Makes one call as the background would, so without the caller's variables. `unsaved` has settings to try."""
    request.require_access()
    variables = {TABLE[key].variable: value for key, value in unsaved.items()}
    settings = Settings({**request.runtime.brains.settings().env, **variables}, tool, request.store.folder)
    request.runtime.writer.queue.prove(name, settings)


def viewer_link(request: Request) -> str:
    if not request.account.embedded:
        raise BadInput(f"the viewer of this brain is at {request.account.server}")
    request.runtime.sync_loop.run_round()
    link = request.runtime.brains.embedded().viewer_link()
    request.runtime.sync_loop.wake()
    return link

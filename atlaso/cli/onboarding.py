"""What `setup` does besides editing the tools' config."""

import os

from atlaso.cli.common import daemon, say, settings, warn
from atlaso.errors import SignedOut, Unavailable
from atlaso.records import EMBEDDED
from atlaso.store import revocations
from atlaso.store.account import saved_account
from atlaso.system import files, processes


def onboard(server: str | None, tools: list[str], yes: bool) -> None:
    """Connects if need be, fetches the model, mints each tool's credential and proves a round trip."""
    from atlaso.cli.account import chosen_server, sign_in

    folder, wanted = settings().folder, chosen_server(server)
    account = saved_account(folder)
    files.make_folder(folder)
    files.make_private(folder)
    if server:
        os.environ["ATLASO_SERVER"] = wanted  # the flag wins for the rest of this command
    if wanted == EMBEDDED:
        try:
            fetch_model(settings().embedding_model)
        except Unavailable as failure:
            warn(f"{failure}. Until `atlaso setup` can fetch it, recall works by keyword")
    if not (account and account.signed_in and account.server == wanted):
        sign_in(wanted)
    revoked = revocations.revoked_tools(folder)
    active = [tool for tool in tools if tool not in revoked]
    try:
        daemon().round_trip_check(tools=active)
    except SignedOut:
        sign_in(wanted)
        daemon().round_trip_check(tools=active)
    say("Stored, recalled and forgot a test note.")
    for tool in set(tools) & set(revocations.revoked_tools(folder)):
        warn(str(revocations.error(tool)))


def fetch_model(name: str) -> None:
    from atlaso.brain.retrieval import download

    folder = os.path.join(settings().folder, "models")
    if (found := download.condition(name, folder)) == "unsupported":
        warn(f"{download.NO_RUNTIME}, so recall works by keyword only")
    elif found in ("missing", "damaged"):
        say(f"Fetching the embedding model {name}{' again, as it is damaged' * (found == 'damaged')}…")
        if found == "damaged":
            processes.stop_daemon(settings().folder)  # it may have loaded the damaged one
        download.fetch_model(name, folder, progress=True)

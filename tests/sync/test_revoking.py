"""A revoked tool neither reads nor writes, the others go on, and only `connect --tool` ends it."""

import time

import pytest

from atlaso.errors import ToolRevoked, Unavailable
from atlaso.hosts.cursor.rules_file import RULES_FILE
from atlaso.store import local_copy, revocations
from tests.support.sandbox import eventually
from tests.sync.rig import (
    BATCH,
    EXCHANGE,
    OFFLINE,
    PORT_NOTE,
    PORT_QUESTION,
    revoke_on_brain,
    revoked_on_brain,
    texts,
)


@pytest.fixture
def device(device):
    device.queue(PORT_NOTE, "cursor")
    device.queue("Claude Code has a token too", "claude-code")
    device.sync()
    return device


def revoke(device, tool):
    revocations.record(str(device.folder), tool, None)


def test_each_item_goes_on_the_token_of_the_tool_that_captured_it(device, network):
    device.queue("From a command", None)
    device.sync()
    tokens = [request.headers["Authorization"].split()[1] for request in network.to(BATCH)]
    assert tokens == [device.token("cursor"), device.token("claude-code"), device.token()] and len(set(tokens)) == 3


def test_revoked_offline_it_stops_at_once_and_the_brain_hears_later(device, network, ada):
    own, network.fault = device.token("cursor"), OFFLINE
    revoke(device, "cursor")
    with pytest.raises(Unavailable):
        device.sync()
    assert "port 6543" not in device.chat("cursor").turn(f"We decided to always use libvips. {PORT_QUESTION}")
    assert not device.files_holding("libvips")
    assert "6543" in device.chat("claude-code").ask(PORT_QUESTION)
    assert device.sync_loop.has_work()  # so the daemon stays until it has told the brain
    network.fault = None
    device.restart()
    device.sync()
    assert revoked_on_brain(ada, device) == ["cursor"] and not device.sync_loop.has_work()
    assert network.brain.client(own).get("/v1/health").status_code == 401


def test_revoked_on_the_brain_a_prompt_finds_out_and_gets_nothing_from_the_copy(device, network, ada):
    revoke_on_brain(ada, device, "cursor")

    def learns():
        device.sync_loop.away = False
        return "port 6543" not in device.chat("cursor").ask(PORT_QUESTION)

    eventually(learns)  # on a loaded machine the verdict can come after the hook's deadline
    network.fault = OFFLINE
    device.restart()
    assert "port 6543" not in device.chat("cursor").ask(PORT_QUESTION)
    assert "6543" in device.chat("claude-code").ask(PORT_QUESTION)


def test_what_it_had_queued_is_held_unseen_until_it_is_restored(device, network, ada):
    device.queue("Thumbnails are made with libvips", "cursor")
    device.queue("Emails go through Postmark", "claude-code")
    revoke_on_brain(ada, device, "cursor")
    with pytest.raises(Unavailable, match=r"1 items? .*held.*connect --tool cursor"):
        device.ask("sync")
    assert "Emails go through Postmark" in texts(ada) and "libvips" not in str(texts(ada))
    network.fault = OFFLINE
    assert not device.ask("recall", query="thumbnails libvips", limit=5)["records"]
    network.fault = None
    device.connect(ada, "cursor").ask("sync")
    assert "Thumbnails are made with libvips" in texts(ada) and not revoked_on_brain(ada, device)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("recall", {"query": "port", "limit": 5}),
        ("remember", {"text": "Sneaked in", "personal": False, "rule": False, "tags": []}),
        ("forget", {"ids": [], "session": None, "project": "any"}),
    ],
)
def test_its_mcp_server_is_refused_too(device, ada, operation, arguments):
    revoke_on_brain(ada, device, "cursor")
    with pytest.raises(ToolRevoked, match="connect --tool cursor"):
        device.ask(operation, "cursor", **arguments)
    assert len(texts(ada)) == 2


@pytest.mark.parametrize("how", ["prompt", "remember", "prompt with no daemon"])
def test_what_it_captured_after_the_revocation_is_discarded_and_a_restore_does_not_send_it(device, ada, how):
    said = "We decided to always use libvips for thumbnails."
    revoke_on_brain(ada, device, "cursor")
    if how == "remember":
        with pytest.raises(ToolRevoked):
            device.ask("remember", "cursor", text=said, personal=False, rule=False, tags=[])
    else:
        device.sync_loop.away = how != "prompt"
        chat = device.chat("cursor", ATLASO_RECALL_TIMEOUT_MS="500")
        time.sleep(0.05 * (how != "prompt"))  # the brain says how long ago, which is exact only to a request's time
        chat.turn(said)
    device.sync()
    assert not device.files_holding("libvips")
    device.connect(ada, "cursor").sync()
    assert "libvips" not in str(ada.everything())


def test_a_sync_learns_of_a_revocation_though_that_tool_sends_nothing(device, network, ada):
    revoke_on_brain(ada, device, "cursor")
    device.sync()
    network.fault = OFFLINE
    assert "port 6543" not in device.chat("cursor").ask(PORT_QUESTION)


def test_cursors_payload_in_claude_codes_hook_is_still_cursors(device):
    revoke(device, "cursor")
    payload = device.chat("cursor").payload("beforeSubmitPrompt", prompt=PORT_QUESTION)
    assert "port 6543" not in str(device.fire("claude-code", "UserPromptSubmit", payload))


@pytest.mark.parametrize(
    "ending", ["revoked on the brain", "forgotten elsewhere", "edited elsewhere", "disconnect", "another account"]
)
def test_the_notes_leave_cursors_rules_file(device, ada, bo, ending):
    device.chat("cursor", ATLASO_CURSOR_RULES_FILE="1").start()
    rules = device.folder.parent / RULES_FILE
    assert "6543" in rules.read_text()
    if ending == "revoked on the brain":
        revoke_on_brain(ada, device, "cursor")
        device.queue("Finds out")
    elif ending == "forgotten elsewhere":
        ada.ask("/v1/memories/forget", ids=[record["id"] for record in ada.everything()])
    elif ending == "edited elsewhere":
        (note,) = [record for record in ada.everything() if record["text"] == PORT_NOTE]
        ada.patch(f"/v1/memories/{note['id']}", json={"text": "The port is secret."})
    elif ending == "disconnect":
        device.signer().end(device.account)
    else:
        device.connect(bo)
    device.sync_loop.step()
    assert not rules.exists()


def test_the_user_is_told_once(device):
    revoke(device, "claude-code")
    assert "atlaso connect --tool claude-code" in device.notice()
    assert not device.notice()


def test_connecting_again_keeps_the_device_its_revocations_and_the_other_tools_tokens(device, network, ada):
    revoke(device, "cursor")
    device.sync()
    account, shared, own = device.account, device.token(), device.token("claude-code")
    network.seen.clear()
    device.connect(ada).queue("Afterwards", "claude-code")
    device.sync()
    assert device.account == account and device.token() != shared and device.token("claude-code") == own
    assert not network.to(EXCHANGE) and "Afterwards" in texts(ada)
    assert revoked_on_brain(ada, device) == revocations.revoked_tools(str(device.folder)) == ["cursor"]


def test_it_outlasts_a_disconnect_and_a_change_of_account(device, ada, bo):
    revoke(device, "cursor")
    device.signer().end(device.account)
    for user in (ada, bo):
        device.connect(user).sync()
        assert revoked_on_brain(user, device) == ["cursor"]


def test_restoring_one_tool_leaves_the_others_revoked(device, ada):
    for tool in ("cursor", "codex"):
        revoke(device, tool)
    device.sync()
    device.connect(ada, "cursor").sync()
    assert revoked_on_brain(ada, device) == revocations.revoked_tools(str(device.folder)) == ["codex"]
    assert "6543" in device.chat("cursor").ask(PORT_QUESTION)


def test_a_garbled_record_of_it_still_counts(device, ada):
    (device.folder / "tools/cursor.revoked").write_bytes(b"\0\0")
    assert "port 6543" not in device.chat("cursor").ask(PORT_QUESTION)
    device.sync()
    assert revoked_on_brain(ada, device) == ["cursor"]


def test_after_the_daemon_has_idled_out_nothing_is_given_until_the_brain_has_been_tried(device, ada):
    device.queue("Never edit src/ledger.py by hand.", None, kind="rule")
    device.sync()
    device.idle_out()
    revoke_on_brain(ada, device, "cursor")
    revoked, other = device.chat("cursor"), device.chat("claude-code")
    assert revoked.start() == revoked.ask(PORT_QUESTION) == revoked.send("postToolUse.shell") == ""
    assert other.start() == other.read("src/ledger.py") == other.send("SubagentStart") == ""
    device.start_daemon()
    assert "6543" not in revoked.ask(PORT_QUESTION)
    assert "Never edit" in other.ask("tidy the imports")


def test_a_brain_that_is_away_leaves_the_copy_in_use_with_a_daemon_or_without(device, network):
    network.fault = OFFLINE
    device.idle_out()
    device.start_daemon()
    assert "6543" in device.chat().start()
    device.idle_out()
    assert "6543" in device.chat().start()


def test_a_daemon_that_never_comes_does_not_take_the_memory_offline(device, monkeypatch):
    device.idle_out()
    chat = device.chat()
    assert chat.start() == ""
    monkeypatch.setattr(local_copy, "PATIENCE_SECONDS", 0)
    assert "6543" in chat.ask("tidy the imports")

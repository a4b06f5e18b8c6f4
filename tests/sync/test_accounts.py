"""The outbox and the local copy belong to one server and one user."""

import json
from pathlib import Path

import pytest

from atlaso.errors import BadInput, SignedOut, StorageError
from atlaso.store.account import Account
from atlaso.system import ipc
from tests.support.brain import item
from tests.sync.rig import OFFLINE, PORT_NOTE, PORT_QUESTION, sign_out_on_brain, texts


def test_another_account_neither_sees_nor_sends_what_the_first_left(device, network, ada, bo):
    # Each text that must be absent has a word in it: digits alone turn up in random ids.
    device.queue(PORT_NOTE)
    device.sync()
    tokens = [device.token(), device.token("cursor")]
    device.queue("The staging database port is also 7000")
    still_open = device.chat()
    still_open.ask("We decided that the staging database is always called kumquat.")
    device.connect(bo)
    network.seen.clear()
    still_open.reply("Noted.")
    device.sync()
    assert not device.chat().ask(PORT_QUESTION)
    network.fault = OFFLINE
    assert not device.chat().ask(PORT_QUESTION) and "\n- " not in device.chat().start()
    assert not any(word.encode() in request.content for request in network.seen for word in ("also 7000", "kumquat"))
    assert not device.files_holding("port 6543")
    assert [network.brain.client(token).get("/v1/me").status_code for token in tokens] == [401, 401]
    network.fault = None
    device.connect(ada).sync()
    assert "7000" in str(texts(ada)) and "kumquat" in str(texts(ada)) and not texts(bo)


def test_a_change_of_account_in_the_middle_of_a_round_sends_nothing_astray(device, network, ada, bo):
    def overtake(request, forward):
        network.fault = None
        device.connect(bo)
        return forward(request)

    device.queue("From Cursor", "cursor")
    device.queue("From a command", None)
    network.fault = overtake
    device.sync_loop.step()
    assert not bo.everything() and len(device.outbox.backlog()) == 0
    device.connect(ada).sync()
    assert texts(ada) == ["From Cursor", "From a command"]


def test_disconnecting_ends_the_tokens_and_the_copy_and_keeps_what_is_unsent(device, network, ada):
    device.queue(PORT_NOTE)
    device.sync()
    account, tokens = device.account, [device.token(), device.token("cursor")]
    device.queue("Unsent")
    assert device.signer().end(account)
    assert [network.brain.client(token).get("/v1/me").status_code for token in tokens] == [401, 401]
    assert not any(map(device.files_holding, [*tokens, "port 6543"]))
    network.seen.clear()
    assert not device.chat().turn(f"We decided to always use libvips. {PORT_QUESTION}") and not device.notice()
    assert not device.files_holding("libvips") and device.outcome.status == ipc.DONE and not network.seen
    device.connect(ada).sync()
    assert device.account == account and texts(ada) == [PORT_NOTE, "Unsent"]


def test_disconnecting_offline_signs_out_here_and_keeps_what_may_be_the_last_copy(device, network):
    device.queue(PORT_NOTE)
    device.sync()
    token, network.fault = device.token(), OFFLINE
    assert not device.signer().end(device.account)
    assert not device.files_holding(token) and Path(device.copy.db.path).exists()
    assert not device.chat().ask(PORT_QUESTION)


def test_turns_from_before_the_first_sign_in_go_to_whoever_signs_in(new_device, network, ada):
    device = new_device(ATLASO_SERVER=network.url)
    device.chat().turn(PORT_NOTE)
    assert device.sync_loop.step() is None and not network.seen
    device.connect(ada)
    device.store.outbox(Account(network.url)).add(item("From a hook that raced the sign-in"), "cursor")
    device.restart()
    device.runtime.close_due(everything=True)
    device.sync_loop.step()
    assert "6543" in str(texts(ada)) and "raced" in str(texts(ada))


def test_a_session_that_names_another_server_gets_a_notice_and_no_memory(device, network, ada):
    ada.add(PORT_NOTE)
    device.sync()
    network.seen.clear()
    elsewhere = {"ATLASO_SERVER": "https://other.example.test"}
    assert "other.example.test" in device.notice(**elsewhere)
    assert not device.chat(**elsewhere).turn(f"We decided to always use libvips. {PORT_QUESTION}")
    assert not network.seen and not device.files_holding("libvips")


def test_no_file_in_a_workspace_chooses_the_server(device, network, ada):
    workspace, server = device.folder.parent, "https://other.example.test"
    (workspace / ".atlaso").mkdir()
    for name in (".atlaso/config.toml", "config.toml"):
        (workspace / name).write_text(f'server = "{server}"')
    (workspace / ".env").write_text(f"ATLASO_SERVER={server}")
    device.chat().turn(PORT_NOTE)
    device.sync()
    assert texts(ada) and {request.url.host for request in network.seen} == {"127.0.0.1"}


@pytest.mark.parametrize(
    ("env", "starts"),
    [({}, 1), ({"CI": "false"}, 1), ({"CI": "true"}, 0), ({"ATLASO_NO_CONNECT": "1"}, 0)],
    ids=str,
)
def test_hooks_ask_for_at_most_one_sign_in_and_tell_the_user_once(new_device, network, env, starts):
    device, asked, notices = new_device(ATLASO_SERVER=network.url, **env), 0, []
    for _ in range(4):
        notices.append(device.notice())
        asked += device.outcome.status == ipc.DONE_NOW_SIGN_IN
    assert asked == starts and notices[1:] == [""] * 3
    assert "atlaso connect" in notices[0] and ("browser" in notices[0]) == bool(starts)


def test_a_token_signs_an_unattended_machine_in(new_device, network, ada):
    device = new_device(ATLASO_SERVER=network.url, ATLASO_TOKEN=ada.token)
    assert not device.notice() and device.outcome.status == ipc.DONE
    device.chat().turn(PORT_NOTE)
    device.ask("sync")
    assert "6543" in str(texts(ada)) and device.token("claude-code") != ada.token
    assert not network.to("/oauth/device")


def test_a_token_does_not_undo_a_disconnect(new_device, network, ada):
    device = new_device().connect(ada)
    device.signer().end(device.account)
    device.brains.follow({"ATLASO_TOKEN": ada.token}, replace=True)
    with pytest.raises(SignedOut):
        device.sync()


def test_a_new_token_takes_over_from_a_rejected_one_only_for_the_same_user(device, ada, bo):
    sign_out_on_brain(ada, device)
    device.queue("Ada's alone")
    device.brains.follow({"ATLASO_TOKEN": bo.token}, replace=True)
    assert device.sync_loop.step() is None and "another account" in device.notice()
    device.env["ATLASO_TOKEN"] = ada.token
    device.ask("sync")
    assert texts(ada) == ["Ada's alone"] and not texts(bo)


@pytest.mark.parametrize(("token", "error"), [("made-up", SignedOut), ("zoë", BadInput)])
def test_a_wrong_token_is_named_and_nothing_is_saved(new_device, network, token, error):
    device = new_device(ATLASO_SERVER=network.url, ATLASO_TOKEN=token)
    with pytest.raises(error, match=r"ATLASO_TOKEN.*issue-token"):
        device.sync()
    assert not device.credentials()


def test_one_sessions_token_is_not_sent_to_another_sessions_server(device, network, ada):
    sign_out_on_brain(ada, device)
    device.brains.follow({"ATLASO_SERVER": "https://other.example.test", "ATLASO_TOKEN": "theirs"}, replace=True)
    device.brains.follow({"ATLASO_SERVER": network.url}, replace=False)
    device.sync_loop.step()
    assert network.seen and not any("theirs" in request.headers.get("Authorization", "") for request in network.seen)


def test_another_programs_auth_json_is_never_used_or_overwritten(new_device, network, ada):
    device = new_device(ATLASO_SERVER=network.url, ATLASO_TOKEN=ada.token)
    device.folder.mkdir(exist_ok=True)
    (device.folder / "auth.json").write_text(json.dumps({"server": network.url, "token": "theirs", "user_id": "u"}))
    before = device.credentials()
    for attempt in (device.sync, lambda: device.connect(ada), lambda: device.signer().end(Account(network.url))):
        with pytest.raises(StorageError, match="ATLASO_GLOBAL_PATH"):
            attempt()
    assert "ATLASO_GLOBAL_PATH" in device.notice()
    assert device.credentials() == before and not network.seen

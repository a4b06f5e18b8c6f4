"""The installed program, its daemon and a served brain."""

import json
import shlex
import subprocess

import pytest

from atlaso.store import Store
from tests.support.sandbox import PROGRAM, eventually
from tests.sync.commands import CODE, connect, decide
from tests.sync.rig import PORT_NOTE, PORT_QUESTION, new_name, texts


@pytest.fixture
def ada(served):
    return served.user(new_name())


@pytest.fixture
def opened(machine):
    """Gives the machine a browser, and lists the addresses that it was asked to open."""
    browser, log = machine.root / "browser", machine.root / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >> {shlex.quote(str(log))}\n')
    browser.chmod(0o700)
    log.touch()
    machine.env |= {"BROWSER": str(browser), "ATLASO_NO_BROWSER": "0"}
    return lambda: log.read_text().split()


def test_hooks_start_one_sign_in_and_do_not_wait_for_it(machine, served, ada, opened):
    machine.env["ATLASO_SERVER"] = served.url
    chat, notices = machine.chat(), []

    def told_the_code():
        chat.ask(PORT_NOTE)
        notices.extend(chat.output.get("systemMessage", "").splitlines())
        return CODE.search(" ".join(notices))

    code = eventually(told_the_code)[0]
    chat.reply("Noted.")
    decide(served, code, ada)
    eventually(lambda: "6543" in str(texts(ada)))
    assert eventually(opened) == [f"{served.url}/device?user_code={code}"]
    assert len(notices) == 2 and "not signed in" in notices[0] and f"open {served.url}/device" in notices[1]
    with Store(str(machine.data)) as store:
        eventually(lambda: not store.journal.faults())


def test_the_detached_sign_in_ends_when_the_user_connects_instead(machine, served, ada):
    machine.env["ATLASO_SERVER"] = served.url
    with subprocess.Popen([PROGRAM, "connect", "--from-hook"], env=machine.env) as waiting:
        try:
            eventually((machine.data / "auth.json").exists)
            machine.run("connect", ATLASO_TOKEN=ada.token)
            assert waiting.wait(60) == 0
        finally:
            waiting.kill()
    assert json.loads((machine.data / "auth.json").read_text())["token"] == ada.token


def test_a_denial_is_said_plainly_and_no_browser_still_shows_address_and_code(machine, served, ada, opened):
    status, printed = connect(machine, served, ada, approved=False, ATLASO_NO_BROWSER="1")
    assert status == 1 and f"Open {served.url}/device" in printed and CODE.search(printed)
    assert printed.splitlines()[-1].startswith("atlaso: the sign-in was denied") and not opened()
    assert "token" not in json.loads((machine.data / "auth.json").read_text())


def test_revoke_restore_and_disconnect(machine, served, ada):
    ada.add(PORT_NOTE)
    assert "owner-only files" in machine.run("connect", "--server", served.url, ATLASO_TOKEN=ada.token).stdout
    assert "away" not in machine.run("revoke", "Cursor").stdout
    assert ada.get("/v1/health", headers={"X-Atlaso-Tool": "cursor"}).status_code == 403
    assert "port 6543" not in machine.chat("cursor").ask(PORT_QUESTION)
    status, printed = connect(machine, served, ada, "--tool", "cursor")
    assert status == 0 and "cursor is restored" in printed
    eventually(lambda: "6543" in machine.chat("cursor").ask(PORT_QUESTION))
    token = json.loads((machine.data / "auth.json").read_text())["token"]
    assert machine.run("disconnect").stdout.count("\n") == 1
    assert ada.get("/v1/health", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    assert not machine.files_holding(token) and not machine.files_holding("port 6543")


def test_moving_takes_the_embedded_memories_only_when_asked_and_forgetting_reaches_both(machine, served, ada):
    machine.run("remember", "--personal", "The word is kumquat")
    moved = machine.run("connect", "--server", served.url, ATLASO_TOKEN=ada.token)
    assert "keeps its 1 memory" in moved.stdout and not texts(ada)
    assert "Took 1 memory along" in machine.run("connect", "--take-memories", ATLASO_TOKEN=ada.token).stdout
    (record,) = ada.everything()
    assert record["text"] == "The word is kumquat"
    machine.run("edit", record["id"], "The word is medlar")
    assert not machine.files_holding("kumquat")
    ada.delete(f"/v1/memories/{record['id']}")
    machine.run("sync")
    machine.stop()
    assert not machine.files_holding("medlar")


def test_memories_that_the_former_brain_may_have_lost_are_saved_and_not_sent(machine, served, ada):
    bo = served.user(new_name())
    ada.add(PORT_NOTE)
    machine.run("connect", "--server", served.url, ATLASO_TOKEN=ada.token)
    ada.delete(f"/v1/devices/{ada.read('/v1/me')['device_id']}")
    printed = machine.run("connect", "--server", served.url, ATLASO_TOKEN=bo.token).stdout
    (saved,) = machine.data.glob("former-account-*.jsonl")
    assert str(saved) in printed and json.loads(saved.read_text())["text"] == PORT_NOTE
    assert machine.files_holding("port 6543") == [saved] and not bo.everything()


def test_the_account_is_named_and_another_user_needs_a_yes(machine, served):
    names = new_name(), new_name()
    ada, bo = map(served.user, names)
    assert f"as {names[0]}." in connect(machine, served, ada)[1]
    refused = machine.answer("", "connect", ATLASO_TOKEN=bo.token)
    assert (
        refused.returncode == 1 and f"is for {names[1]}, but this device was signed in as {names[0]}" in refused.stderr
    )
    machine.stop()
    assert f"signed in as {names[0]}" in machine.run("status").stdout
    assert machine.answer("y", "connect", ATLASO_TOKEN=bo.token).returncode == 0
    assert machine.json("status")["account"] == names[1]


def test_a_device_that_was_signed_out_is_told_so_and_not_that_the_brain_is_away(machine, served, ada):
    machine.run("connect", "--server", served.url, ATLASO_TOKEN=ada.token)
    machine.stop()
    ada.delete(f"/v1/devices/{ada.read('/v1/me')['device_id']}")
    for command in (["doctor"], ["recall", "port"], ["remember", PORT_NOTE], ["status"]):
        done = machine.run(*command, check=False)
        assert "atlaso connect" in done.stdout + done.stderr and "away" not in done.stdout + done.stderr


def test_a_token_for_one_server_is_not_offered_to_another(machine, served, ada, dead_url):
    status, printed = connect(machine, served, ada, approved=False, ATLASO_SERVER=dead_url, ATLASO_TOKEN=ada.token)
    assert status == 1 and CODE.search(printed)


def test_plain_http_to_another_host_is_refused_before_anything_is_saved(machine):
    done = machine.run("connect", "--server", "http://brain.example.test", check=False)
    assert done.returncode == 1 and "must use https" in done.stderr and not (machine.data / "auth.json").exists()

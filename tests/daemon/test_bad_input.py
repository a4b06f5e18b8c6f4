"""The installed hook command exits 0 with valid output whatever it is given. `fire` asserts that much."""

import json
import os
import resource
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from atlaso.hooks.payload import MAX_BYTES
from atlaso.system import ipc, processes
from tests.support.sandbox import notes

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."


@pytest.fixture(params=["daemon", "fallback"])
def hooked(box, request):
    if request.param == "fallback":
        box.run("stop")
        # After this many recent starts, hooks start no daemon; commands still do.
        (box.data / processes.STARTING).write_text(f"{int(time.time())} " * 9)
    return box


def test_stdin_that_holds_no_event_gives_no_output_and_stores_nothing(hooked):
    whole = hooked.chat().payload("UserPromptSubmit", prompt=PNPM)
    wrong_types = json.dumps({"session_id": "one", "cwd": 7, "prompt": {"a": []}, "prompt_id": []}).encode()
    for stdin in (b"", whole[:-9], b"Traceback (most", b"[]", b"\xff\xfe\0", b"x" * 5_000_000, wrong_types):
        assert hooked.fire("claude-code", "UserPromptSubmit", stdin) == {}
    assert hooked.fire("claude-code", "NoSuchEvent", whole) == hooked.fire("--help", "--", whole) == {}
    assert hooked.files_holding("pnpm") == []


def test_byte_order_marks_a_huge_prompt_and_a_foreign_locale_lose_nothing(hooked):
    cafe = "We always spell the café module's name 注文 in this repo."
    marked = json.dumps(json.loads(hooked.chat().payload("UserPromptSubmit", prompt=cafe)), ensure_ascii=False)
    hooked.fire("claude-code", "UserPromptSubmit", f"\ufeff\ufeff{marked}".encode(), LANG="C", LC_ALL="en_US.CP1252")
    hooked.chat().ask(f"{PNPM}\n\n" + "[info] heartbeat 200\n" * 250_000)
    assert sorted(note["text"] for note in notes(hooked.memories())) == [cafe, PNPM]


def test_stdin_that_is_never_closed_is_acted_on_and_stdout_is_closed(hooked):
    whole = hooked.chat().payload("UserPromptSubmit", prompt=PNPM)
    env = {**hooked.env, "ATLASO_AGENT_NOTES": "false"}  # else the decision is answered with a reminder to save it
    for content in (whole, whole[:-9], b""):
        command = hooked.hook_command("claude-code", "UserPromptSubmit")
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as hook:
            os.write(hook.stdin.fileno(), content)
            assert (hook.wait(20), hook.stdout.read()) == (0, b"")
    assert [note["text"] for note in notes(hooked.memories())] == [PNPM]


def test_a_hook_does_not_wait_for_a_locked_outbox_and_its_turn_arrives_later(hooked):
    with closing(sqlite3.connect(hooked.data / "outbox.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        hooked.chat().ask(PNPM)
    assert [note["text"] for note in notes(hooked.memories())] == [PNPM]


def test_a_full_disk_gives_a_notice_and_what_was_stored_is_whole(box):
    box.chat().turn(PNPM)
    box.run("sync")
    box.run("stop")
    done = subprocess.run(
        box.hook_command("claude-code", "SessionStart"),
        input=box.chat().payload("SessionStart"),
        env=box.env,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert "free some space" in json.loads(done.stdout)["systemMessage"]
    box.run("stop")
    assert [note["text"] for note in notes(box.memories())] == [PNPM]


def test_a_read_only_folder_gives_a_notice(box):
    box.run("stop")
    # Without this capability root obeys a file's mode, as other users do.
    as_mortal = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    subprocess.run(["chmod", "-R", "a-w", box.data], check=True)
    try:
        command = [*as_mortal, *box.hook_command("claude-code", "SessionStart")]
        done = subprocess.run(command, input=box.chat().payload("SessionStart"), env=box.env, capture_output=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", box.data], check=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "permissions" in json.loads(done.stdout)["systemMessage"]


def test_a_damaged_outbox_is_set_aside_and_the_user_is_told(box):
    box.chat().turn(PNPM)
    box.run("sync")
    box.run("stop")
    for path in box.data.glob("outbox.db*"):
        path.write_bytes(b"not a database" * 500)
    box.run("start")
    box.chat().turn(TYPST)
    assert sorted(note["text"] for note in notes(box.memories())) == [PNPM, TYPST]
    assert "was damaged" in box.run("status").stdout


def test_a_payload_over_the_limit_is_left_out_and_the_user_is_told_once(hooked):
    hooked.chat().ask(f"{PNPM}\n" + "x" * MAX_BYTES)
    processes.wait_for_late_hooks(str(hooked.data))
    chat = hooked.chat()
    chat.start()
    assert "too large" in chat.output["systemMessage"]
    assert "too large" not in hooked.run("status").stdout
    assert hooked.files_holding("pnpm") == []


def test_notes_are_not_marked_as_given_to_a_hook_that_has_given_up(box, monkeypatch):
    box.run("remember", PNPM, cwd=box.project())
    box.run("sync")
    chat = box.chat()
    monkeypatch.setenv("ATLASO_EMBEDDING_MODEL", "none")
    with closing(ipc.connect(str(box.data), 20)) as link:
        link.sendall(ipc.header("hook", "claude-code", "UserPromptSubmit", waits_until=time.monotonic()))
        link.sendall(chat.payload("UserPromptSubmit", prompt="Do we use pnpm for installs?"))
        assert ipc.read_reply(link) == ipc.DONE
    assert PNPM in chat.ask("Do we use pnpm for installs?")

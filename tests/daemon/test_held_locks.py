"""Whoever holds the outbox's write lock, a chat gets its notes, and its turn is stored or its user is told."""

import json
import math
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager

import pytest

from atlaso.context.questions import NO_ANSWERS
from atlaso.hooks import late, read_only
from atlaso.hooks.handler import Call
from atlaso.records import EMBEDDED
from atlaso.store import Store, pauses, revocations
from atlaso.store.account import Account
from atlaso.system import late_hooks
from atlaso.system.processes import STARTING, wait_for_late_hooks
from tests.support.daemon import daemon_pid, processes
from tests.support.sandbox import eventually, notes

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."

STUCK_DAEMON = """
import sys, threading
from atlaso.daemon.server import Server
from atlaso.system import processes
assert processes.try_lock(sys.argv[1], processes.RUNNING)
server = Server(sys.argv[1], {})
def hang():
    with server._runtime.store.db.transaction():
        print(flush=True)
        threading.Event().wait()
threading.Thread(target=hang).start()
server.serve()
"""
ALARM_IN_A_CALLBACK = """
import signal, sys, time, weakref
from atlaso.hooks import fallback, handler
def handle(*_):
    weakref.finalize(set(), signal.raise_signal, signal.SIGALRM)
    return handler.Outcome("went on")
handler.handle = handle
fallback.fall_back(sys.argv[1], "claude-code", "UserPromptSubmit", b"", time.monotonic() + 30, start_daemon=False)
"""


@contextmanager
def locked(box):
    with closing(sqlite3.connect(box.data / "outbox.db", isolation_level=None, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        yield


def test_beside_a_held_lock_a_chat_is_briefed_the_holder_is_reported_and_the_turn_arrives_whole(box):
    box.chat().turn(PNPM)
    box.run("sync")
    chat, daemon, outputs = box.chat(), daemon_pid(box), []

    def is_briefed_and_told():  # on a busy machine a hook may run out of time
        chat.start()
        outputs.append(json.dumps(chat.output))
        return all(text in "".join(outputs) for text in (PNPM, "is held by"))

    with locked(box):
        eventually(is_briefed_and_told)
        chat.turn(TYPST, "Typst it is, then, for every invoice.")
        status = json.loads(box.run("status", "--json").stdout)
        assert status["daemon"] and "outbox.db is held by" in status["problems"][0]
        assert sys.platform != "linux" or f"process {os.getpid()} " in status["problems"][0]
    memories = box.memories()
    assert sorted(note["text"] for note in notes(memories)) == [PNPM, TYPST]
    assert any(TYPST in r["text"] and "Typst it is" in r["text"] for r in memories if r["kind"] == "episode")
    assert daemon_pid(box) == daemon and "held by" not in box.run("status").stdout


@pytest.mark.parametrize("chat_is_in", ["acme/shop", "acme/lab"])
def test_a_turn_that_touches_a_pause_stays_out_though_the_pause_ends_before_the_lock_is_free(
    bench, monkeypatch, chat_is_in
):
    lab, folder, wait_for = bench.project("acme/lab"), str(bench.data), late_hooks.wait_for
    assert bench.texts() == []
    pauses.write(folder, pauses.Pauses(projects=("git.example.test/acme/lab",)))
    chat, (source, sink) = bench.chat(project=bench.project(chat_is_in)), os.pipe()
    chat.start()
    os.write(sink, chat.payload("UserPromptSubmit", prompt=PNPM, cwd=str(lab)))
    name, ticket = late_hooks.take_ticket(folder)
    with ExitStack() as holding:
        holding.enter_context(locked(bench))

        def resume_and_let_go(*given, **named):
            pauses.write(folder, pauses.Pauses())
            holding.close()
            return wait_for(*given, **named)

        monkeypatch.setattr(late_hooks, "wait_for", resume_and_let_go)
        late.finish(folder, "claude-code", "UserPromptSubmit", True, name, ticket, source)
    for handle in (source, sink, ticket):
        os.close(handle)
    assert not pauses.read(folder).projects and bench.texts() == []


@pytest.mark.skipif(sys.platform == "win32", reason="it needs Unix signals")
def test_a_daemon_with_a_stuck_thread_is_reported_and_replaced(box):
    box.run("stop")
    with subprocess.Popen([sys.executable, "-c", STUCK_DAEMON, box.data], env=box.env, stdout=subprocess.PIPE) as stuck:
        try:
            stuck.stdout.readline()
            assert "does not answer" in box.run("status").stdout
            box.chat().turn(PNPM)
            assert stuck.wait(30) == -signal.SIGKILL
        finally:
            stuck.kill()
    assert [note["text"] for note in notes(box.memories())] == [PNPM]
    assert processes(box) == [daemon_pid(box)]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs Unix signals")
def test_a_deadline_that_falls_inside_a_callback_still_ends_the_hook_and_loses_no_turn(bench):
    assert bench.texts() == []
    (bench.data / STARTING).write_text(f"{int(time.time())} " * 9)  # so that no daemon starts
    payload = bench.chat().payload("UserPromptSubmit", prompt=PNPM)
    command = [sys.executable, "-c", ALARM_IN_A_CALLBACK, bench.data]
    done = subprocess.run(command, input=payload, env=bench.env, capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    wait_for_late_hooks(str(bench.data))
    assert bench.texts() == [PNPM]


@pytest.mark.parametrize("switch", [None, "revoked", "ATLASO_DISABLED=1", "ATLASO_AUTO_RECALL=0"])
def test_an_answer_without_the_lock_obeys_the_switches_and_saves_nothing(bench, switch):
    bench.chat().turn(PNPM)
    assert bench.texts() == [PNPM]
    if switch == "revoked":
        revocations.record(str(bench.data), "claude-code", None)
    env, chat = bench.env | dict([switch.split("=")] if "=" in str(switch) else []), bench.chat()
    with locked(bench):
        call = Call("claude-code", "SessionStart", env, json.loads(chat.payload("SessionStart")))
        hook = read_only.ReadOnlyHook(call, call.event(), str(bench.data), 0.01)
        hook.store_event()
        assert (PNPM in hook.respond(NO_ANSWERS, math.inf).output) == (switch is None)
    assert not bench.store.sessions.find(Account(EMBEDDED).key, "claude-code", chat.session)


def test_an_event_whose_process_gave_up_is_reported_once_and_a_paused_chat_stays_off_the_record(tmp_path):
    tickets = [late_hooks.take_ticket(str(tmp_path))[1] for _ in range(2)]
    late_hooks.write_ticket(tickets[0], b'["codex", []]')
    late_hooks.write_ticket(tickets[1], b'["cursor", [["cursor", "paused"]]]')
    with Store(str(tmp_path)) as store:
        late.report_lost(store)
        assert not store.journal.faults()
        for ticket in tickets:
            os.close(ticket)
        told = []
        for _ in range(2):
            late.report_lost(store)
            told += store.journal.take_notices(early=True)
        assert len(told) == 1 and "codex" in told[0] and store.sessions.is_off_the_record("cursor", "paused")

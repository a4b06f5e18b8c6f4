import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import atlaso
from atlaso.hooks.handler import Call, handle
from atlaso.records import EMBEDDED
from atlaso.store import Store
from atlaso.store.account import Account
from atlaso.system.processes import RUNNING, wait_for_late_hooks
from tests.support.daemon import daemon_pid, processes
from tests.support.sandbox import eventually, notes

PNPM = "We decided that this repo always uses pnpm for installs."
TYPST = "We decided to render invoices with Typst from now on."


def answered_by_daemon(box):
    return box.fire("cursor", "stop", b"{}", ATLASO_PROBE="1").get("daemon")


def install_copy(prefix, version):
    """An install in an environment of its own, which borrows our dependencies. Gives the command of its hooks."""
    venv.create(prefix, symlinks=True)
    [packages] = prefix.glob("lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    package = shutil.copytree(Path(atlaso.__file__).parent, packages / "atlaso")
    init = package / "__init__.py"
    init.write_text(init.read_text().replace(atlaso.__version__, version))
    return [prefix / "bin/python", "-I", "-S", package / "hooks/entry.py"]


def test_a_decision_said_in_one_tool_is_known_in_the_other_with_the_daemon_or_without(box):
    box.chat("cursor").turn(PNPM)
    box.run("sync")
    assert PNPM in box.chat("claude-code").ask("Do we use pnpm for installs?")
    box.run("stop")
    assert processes(box) == []
    assert PNPM in box.chat("claude-code").start()
    eventually(lambda: answered_by_daemon(box))
    assert "\n- " not in box.chat("cursor", box.project("other/shop")).start()


def test_every_file_and_the_socket_are_the_owners_alone(box):
    box.chat(ATLASO_DEBUG="1").turn(PNPM)
    box.run("sync")
    paths = [box.data, *box.data.rglob("*")]
    assert {"daemon.sock", "auth.json", "outbox.db", "claude-code.log"} <= {path.name for path in paths}
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_twenty_hooks_at_once_start_one_daemon_and_lose_no_turn(box):
    box.run("stop")
    chats = [box.chat() for _ in range(20)]

    def ask(chat):  # from a file: this process, busy with starting the others, may fill a pipe too late
        payload = box.root / chat.session
        payload.write_bytes(chat.payload("UserPromptSubmit", prompt=f"I am {chat.session}"))
        with payload.open("rb") as stdin:
            command, env = box.hook_command("claude-code", "UserPromptSubmit"), box.env | {"ATLASO_CAPTURE": "full"}
            done = subprocess.run(command, stdin=stdin, env=env, capture_output=True, timeout=30)
        assert (done.returncode, done.stderr) == (0, b"")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(ask, chats))
    assert sorted(note["session"] for note in notes(box.memories())) == sorted(chat.session for chat in chats)
    eventually(lambda: processes(box) == [daemon_pid(box)])
    box.run("stop")
    assert processes(box) == []
    for path in box.data.rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_daemon_that_keeps_dying_is_not_restarted_without_end_and_hooks_go_on(box):
    box.run("stop")
    chat, killed = box.chat(ATLASO_CAPTURE="full"), 0
    for number in range(10):
        chat.turn(f"turn {number}")
        wait_for_late_hooks(str(box.data))
        for pid in processes(box):
            os.kill(pid, signal.SIGKILL)
            killed += 1
        eventually(lambda: not processes(box))
    assert 1 <= killed < 10
    assert len(notes(box.memories())) == 10


def test_a_mute_daemon_is_replaced_and_its_turn_is_stored_once(box):
    mute = daemon_pid(box)
    os.kill(mute, signal.SIGSTOP)
    box.chat().turn(PNPM)
    eventually(lambda: mute not in processes(box))
    assert [note["text"] for note in notes(box.memories())] == [PNPM]


def test_a_dead_daemons_socket_and_a_strangers_process_id_harm_nobody(box):
    os.kill(daemon_pid(box), signal.SIGKILL)
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        (box.data / RUNNING).write_text(str(stranger.pid))
        box.run("restart")
        assert "has stopped" in box.run("stop").stdout
        assert "was not running" in box.run("stop").stdout
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


def test_settings_come_with_each_hook_and_not_from_the_session_that_started_the_daemon(box):
    box.run("restart", ATLASO_DISABLED="1", ATLASO_BANK="first", ATLASO_PROJECT="first")
    box.chat().turn(PNPM)
    box.chat(ATLASO_BANK="second").turn(TYPST)
    assert {(note["text"], note["bank"], note["project"]) for note in notes(box.memories())} == {
        (PNPM, None, "git.example.test/acme/shop"),
        (TYPST, "second", "git.example.test/acme/shop"),
    }


def test_what_a_hook_stored_by_itself_is_sent_by_a_daemon_that_never_heard_of_it(box):
    box.run("config", "set", "idle_seconds", "2")
    box.run("restart")
    box.chat().ask("Keep the daemon here with an open turn")
    chat = box.chat()
    with Store(str(box.data)) as store:
        for event, fields in (("UserPromptSubmit", {"prompt": PNPM}), ("Stop", {})):
            handle(Call("claude-code", event, box.env, json.loads(chat.payload(event, **fields))), store)
        eventually(lambda: store.local_copy(Account(EMBEDDED)).frequencies(["pnpm"])["pnpm"])


def test_it_leaves_when_idle_or_when_its_folder_is_gone(box):
    box.run("config", "set", "idle_seconds", "1")
    box.run("restart")
    eventually(lambda: not processes(box))
    box.run("start")
    box.chat().ask(PNPM)  # an open turn is work to stay for
    shutil.rmtree(box.data)
    eventually(lambda: not processes(box))


def test_a_newer_install_takes_over_once_and_the_older_ones_hooks_go_on(box):
    command = [*install_copy(box.root / "newer", "99.0.0"), box.data, "cursor"]

    def newer_hook(event, payload, **env):
        return subprocess.run([*command, event], input=payload, env=box.env | env, capture_output=True).stdout

    older, chat = daemon_pid(box), box.chat("cursor")
    newer_hook("beforeSubmitPrompt", chat.payload("beforeSubmitPrompt", prompt=PNPM))
    newer_hook("afterAgentResponse", chat.payload("afterAgentResponse"))
    eventually(lambda: json.loads(newer_hook("stop", b"{}", ATLASO_PROBE="1") or "{}").get("daemon"))
    successor = daemon_pid(box)
    assert successor != older
    box.chat().turn(TYPST)
    assert "a newer atlaso is running" in box.run("sync", check=False).stderr
    eventually(lambda: processes(box) == [successor])
    box.run("stop")
    assert sorted(note["text"] for note in notes(box.memories())) == [PNPM, TYPST]


def another_install(box, name):
    """Gives its package's folder, and a function that runs its commands."""
    python, _, _, entry = install_copy(box.root / name, atlaso.__version__)

    def run(*args):
        return subprocess.run([python, "-m", "atlaso", *args], env=box.env, cwd=box.home, capture_output=True)

    return entry.parent.parent, run


def test_files_that_change_under_the_daemon_end_it_though_they_are_dated_earlier(box):
    box.run("stop")
    package, run = another_install(box, "install")
    assert run("sync").returncode == 0
    before = daemon_pid(box)
    changed = package / "daemon/status.py"
    changed.write_text(changed.read_text(encoding="utf-8") + "\n# changed\n", encoding="utf-8")
    os.utime(changed, (1e9, 1e9))
    assert run("sync").returncode == 0 and daemon_pid(box) != before


@pytest.mark.parametrize("has_other_code", [False, True])
def test_two_installs_of_one_version_do_not_keep_replacing_each_others_daemon(box, has_other_code):
    package, second = another_install(box, "second")
    if has_other_code:
        (package / "extra.py").write_text("")
    assert second("sync").returncode == 0
    daemon = daemon_pid(box)
    for _ in range(2):
        box.chat().turn(PNPM)
        assert ("from another install" in box.run("sync", check=False).stderr) == has_other_code
        assert second("sync").returncode == 0 and daemon_pid(box) == daemon

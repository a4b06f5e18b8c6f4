"""Real headless runs are told from a person's chats, and real rewinds are withdrawn."""

import json
import shutil
import subprocess

import pytest

from tests.real_hosts.conftest import sample
from tests.real_hosts.drivers import ROOT

TYPST = "We decided that this repo always uses Typst for invoice rendering."
KAMAL = "We decided that this repo always uses Kamal for deploys."
VALKEY = "We decided that this repo always uses Valkey for session caching."
TOLD_ON_IMPORT = ["claude-code", "codex", "cline", "copilot", "droid", "gemini", "opencode", "opencode2", "kilo"]


def texts(desk, kind):
    return [memory["text"] for memory in desk.memories() if memory["kind"] == kind]


def import_afresh(desk):
    desk.atlaso("stop")
    shutil.rmtree(desk.home / ".atlaso")
    desk.atlaso("import", "--from", desk.host.tool)


@pytest.mark.parametrize("tool", sample([*TOLD_ON_IMPORT, "pi"]))
def test_a_headless_run_is_given_the_memory_and_makes_no_note(tool, desk):
    def left():
        return [(memory["kind"], "source:script" in memory["tags"]) for memory in desk.memories() if memory["session"]]

    del desk.host.env["ATLASO_ATTENDED"]
    desk.atlaso("rules", "add", "Never push to the release branch.")
    desk.atlaso("sync")
    assert "Never push to the release branch." in desk.host.say(TYPST)[0]
    assert left() == [("episode", True)]
    if tool in TOLD_ON_IMPORT:
        import_afresh(desk)
        assert left() == [("episode", True)]


def assert_only_kamal_is_gone(desk):
    assert texts(desk, "note") == [TYPST, VALKEY]
    assert "Kamal" not in json.dumps(desk.memories())


@pytest.mark.parametrize("tool", ["claude-code"])
def test_a_turn_that_claude_code_resumes_before_is_withdrawn(tool, desk):
    desk.host.say(TYPST)
    desk.host.say(KAMAL, options=["--continue"])
    assert texts(desk, "note") == [TYPST, KAMAL]
    (path,) = desk.home.glob(".claude/projects/*/*.jsonl")
    reply = next(row for row in map(json.loads, path.read_text().splitlines()) if row["type"] == "assistant")
    desk.host.say(VALKEY, options=["--resume", path.stem, "--resume-session-at", reply["uuid"]])
    assert_only_kamal_is_gone(desk)
    import_afresh(desk)
    assert_only_kamal_is_gone(desk)


@pytest.mark.parametrize("tool", ["codex"])
def test_an_editors_chat_in_codex_is_the_users_and_its_revert_is_withdrawn(tool, desk):
    del desk.host.env["ATLASO_ATTENDED"]
    config = desk.home / ".codex/config.toml"
    config.write_text(desk.host.PROFILE + config.read_text())
    command = desk.host._command(["app-server"], [{"text": "Done."}] * 3)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as server:

        def call(method, **params):
            print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
            return next(reply for reply in map(json.loads, server.stdout) if reply.get("id") == method)["result"]

        def say(text):
            turn = call("turn/start", threadId=thread, input=[{"type": "text", "text": text}])["turn"]["id"]
            next(reply for reply in map(json.loads, server.stdout) if reply.get("method") == "turn/completed")
            return turn

        call("initialize", clientInfo={"name": "editor", "version": "1"}, capabilities={"experimentalApi": True})
        thread = call("thread/start", cwd=str(desk.project))["thread"]["id"]
        say(TYPST)
        taken_back = say(KAMAL)
        assert texts(desk, "note") == [TYPST, KAMAL]
        call("thread/revert", threadId=thread, beforeTurnId=taken_back)
        say(VALKEY)
        assert_only_kamal_is_gone(desk)
        server.communicate()
    import_afresh(desk)
    assert_only_kamal_is_gone(desk)

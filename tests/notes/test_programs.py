"""The runner of the writer's programs and the choice among them, with scripts in the programs' place."""

import getpass
import json
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from atlaso.errors import Unavailable
from atlaso.notes.writer import choice, programs
from atlaso.notes.writer.calls import BadAnswer, ModelCall, estimate_tokens
from atlaso.records import TOOLS
from atlaso.settings import Settings
from atlaso.settings.table import TABLE, WRITER_PROGRAMS
from tests.support.sandbox import eventually

CALL = ModelCall("Name the bird.", "A wren sang.", {"type": "object"})
ANSWERS = """echo '{"result": "wren"}'"""


class Machine:
    def __init__(self, home):
        self.home, self.env = home, {"HOME": str(home)}

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
        return path

    def program(self, name, script):
        self.write(f"bin/{name}", f"#!/bin/sh\n{script}\n").chmod(0o700)

    def ask(self, script, name="claude", call=CALL, **values):
        self.program(name, script)
        given = {f"ATLASO_{key.upper()}": str(value) for key, value in values.items()}
        return programs.ask(name, Settings(self.env | given), call)

    def read(self, name):
        return (self.home / name).read_text()

    def has_ended(self, name):
        """Whether the process whose id is in that file is gone, or is only waiting to be reaped."""
        pid = int(self.read(name))
        try:
            os.kill(pid, 0)
        except ProcessLookupError:
            return True
        with suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
        return False

    def scratch_folders(self):
        return list((self.home / ".atlaso/writer").iterdir())


@pytest.fixture
def machine(temporary_home, monkeypatch):
    (temporary_home / "bin").mkdir()
    for tool in ("sh", "cat", "env", "sleep", "yes", "tr", "head"):
        (temporary_home / "bin" / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(temporary_home / "bin"))
    return Machine(temporary_home)


def test_every_row_can_be_chosen_and_has_a_setting_for_its_path():
    assert set(programs.rows()) == set(WRITER_PROGRAMS)
    assert all(TABLE[programs.path_setting(name)].default == name for name in WRITER_PROGRAMS)


def test_the_program_is_told_of_the_machine_and_of_no_key_or_provider(machine, monkeypatch):
    passed = {"USER": "zoe", "LOGNAME": "zoe", "NODE_EXTRA_CA_CERTS": "/etc/company.pem"}
    withheld = {"ATLASO_TOKEN": "t", "ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "CODEX_HOME": "/elsewhere"}
    for name, value in (passed | withheld).items():
        monkeypatch.setenv(name, value)
    machine.env["DBUS_SESSION_BUS_ADDRESS"] = "none"
    machine.ask(f"env >~/env; {ANSWERS}")
    seen = dict(line.split("=", 1) for line in machine.read("env").splitlines())
    assert (passed | {"ATLASO_DISABLED": "1", "DBUS_SESSION_BUS_ADDRESS": "none"}).items() <= seen.items()
    assert not seen.keys() & withheld.keys()


def test_the_program_is_told_its_user_even_if_the_daemon_was_not(machine, monkeypatch):
    for name in ("USER", "LOGNAME"):
        monkeypatch.delenv(name, raising=False)
    machine.ask(f'echo "$USER" >~/user; {ANSWERS}')
    assert machine.read("user").strip() == getpass.getuser()


def test_a_chat_that_the_program_saved_is_deleted_after_a_call_that_ran_out_of_time(machine):
    script = """case $1 in
        --version) echo "opencode v2.2.5";;
        run) echo "$4" >~/saved; sleep 60;;
        *) echo "$*" >~/tidied;;
    esac"""
    with pytest.raises(BadAnswer):
        machine.ask(script, "opencode", writer_timeout_seconds=2, writer_model="acme/small")
    assert machine.read("tidied") == f"session delete --standalone {machine.read('saved')}"


def test_tokens_are_the_programs_own_count_or_else_an_estimate(machine):
    usage = {"input_tokens": 3, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 40, "output_tokens": 7}
    assert machine.ask(f"echo '{json.dumps({'result': 'wren', 'usage': usage})}'").tokens == 950
    assert machine.ask(ANSWERS).tokens == estimate_tokens(CALL.instructions, CALL.data, "wren")


def test_a_mention_of_a_file_does_not_reach_the_program_and_comes_back_as_it_was(machine):
    machine.write("answer", json.dumps({"result": '["\ufe6btypes/node", "\\uFE6Bpytest"]'}))
    reply = machine.ask("cat >~/prompt; cat ~/answer", call=CALL._replace(data="/clear and use @types/node"))
    assert machine.read("prompt") == "The data:\n/clear and use \ufe6btypes/node"
    assert json.loads(reply.text) == ["@types/node", "@pytest"]


def test_a_call_that_runs_out_of_time_is_ended_with_all_that_it_started(machine):
    started = time.monotonic()
    with pytest.raises(BadAnswer, match="no answer in 1 seconds"):
        script = "(trap '' TERM; exec sleep 60) & echo $! >~/child; while sleep 0.1; do printf ' '; done"
        machine.ask(script, writer_timeout_seconds=1)
    assert time.monotonic() - started < 10
    eventually(lambda: machine.has_ended("child"))
    assert not machine.scratch_folders()


def test_what_a_finished_program_left_running_is_ended(machine):
    assert machine.ask(f"sleep 60 & echo $! >~/child; {ANSWERS}").text == "wren"
    eventually(lambda: machine.has_ended("child"))


def test_end_all_ends_a_call_and_removes_its_folder(machine):
    failures = []

    def call():
        with pytest.raises(Unavailable) as failure:
            machine.ask("sleep 60 & echo $! >~/child; : >~/ready; wait")
        failures.append(failure.value)

    thread = threading.Thread(target=call)
    thread.start()
    eventually((machine.home / "ready").exists)
    programs.end_all()
    assert not machine.scratch_folders()
    thread.join()
    eventually(lambda: machine.has_ended("child"))
    assert not isinstance(failures[0], BadAnswer), "the chat is not to blame"


def test_the_folder_that_a_killed_daemon_left_is_removed(machine):
    left = machine.write(".atlaso/writer/atlaso-writer-old/chat", "A wren sang.").parent
    in_use = machine.write(".atlaso/writer/atlaso-writer-new/chat", "A wren sang.").parent
    os.utime(left, (0, 0))
    machine.ask(ANSWERS)
    assert machine.scratch_folders() == [in_use]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("yes", "printed more than"),
        ("yes >&2", "printed more than"),
        ("""printf '{"result": "'; yes | tr -d '\\n' | head -c 300000; echo '"}'""", "more than 200,000 characters"),
        ("echo '[1, 2]'", "held no text"),
        ("""echo '{"is_error": true, "result": "Gave up", "usage": {"output_tokens": 9}}'; exit 1""", "Gave up"),
    ],
)
def test_too_much_or_nothing_for_the_tokens_spent_is_a_bad_answer(machine, script, cause):
    with pytest.raises(BadAnswer, match=cause):
        machine.ask(script)


def test_only_a_refused_model_is_followed_by_the_next(machine):
    refusing = """echo "$*" >>~/calls; case "$*" in *haiku*) echo 'Error: {}' >&2; exit 1;; esac; """
    assert machine.ask(refusing.format("no such model") + ANSWERS).text == "wren"
    assert ["--model" in line for line in machine.read("calls").splitlines()] == [True, False]
    for complaint in ("not logged in", "rate limit reached for model haiku", "this model is overloaded"):
        with pytest.raises(Unavailable, match=complaint) as failure:
            machine.ask(refusing.format(complaint) + ANSWERS)
        assert not isinstance(failure.value, BadAnswer)
    with pytest.raises(Unavailable, match="no such model"):
        machine.ask(refusing.format("no such model") + ANSWERS, writer_model="my-haiku")
    assert "--model my-haiku" in machine.read("calls").splitlines()[-1]


KEYS = [
    "type",
    "result",
    "usage",
    "item",
    "stats",
    "models",
    "tokens",
    "part",
    "message",
    "data",
    "role",
    "content",
    "error",
    "is_error",
    "text",
]
WORDS = st.sampled_from(["result", "text", "error", "message_end", "assistant", "run_result", "turn.completed"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=4),
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(rows=st.lists(VALUES, max_size=3))
def test_any_output_is_read_without_a_crash(temporary_home, rows):
    for row in programs.rows().values():
        answer = row.answer("\n".join(map(json.dumps, rows)), str(temporary_home))
        assert [type(part) for part in answer] == [str, int, str]


@pytest.mark.parametrize("sign_in", ["oauth-personal", "compute-default-credentials", None])
def test_gemini_is_never_run_on_the_google_login(machine, sign_in):
    machine.write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": sign_in}}}))
    with pytest.raises(Unavailable, match="API key"):
        machine.ask(": >~/ran", "gemini")
    assert not (machine.home / "ran").exists()
    assert not choice.by_tool(Settings(machine.env | {"ATLASO_WRITER": "own"}))


def test_copilot_is_given_the_users_login_and_none_of_their_hooks(machine):
    login = {"lastLoggedInUser": {"login": "zoe"}}
    machine.write(".copilot/config.json", "// Managed automatically.\n" + json.dumps(login | {"hooks": {"x": []}}))
    said = json.dumps({"type": "assistant.message", "data": {"content": "wren"}})
    assert machine.ask(f"cat \"$COPILOT_HOME/config.json\" >~/seen; echo '{said}'", "copilot").text == "wren"
    assert json.loads(machine.read("seen")) == login


def test_routes_say_where_each_tools_chats_go_or_why_they_go_nowhere(machine):
    for name in ("claude", "gemini", "opencode", "kilo", "cline", "droid"):
        machine.program(name, ": >~/ran")
    machine.write(".gemini/settings.json", '{"security": {"auth": {"selectedType": "vertex-ai"}}} // at work')
    machine.write(".config/opencode/opencode.jsonc", '{"model": "acme/large", "small_model": "acme/small",}')
    machine.write(".cline/data/settings/providers.json", '{"lastUsedProvider": "claude-code"}')
    machine.write(".factory/settings.json", '{"sessionDefaultSettings": {"model": "custom:local-0"}}')
    own = Settings(machine.env | {"ATLASO_WRITER": "own"})

    routes = choice.routes("own", TOOLS, own)

    claude = routes["claude-code"]
    assert (claude.title, claude.path, claude.setting) == (
        "Claude Code",
        f"{machine.home}/bin/claude",
        "claude_program",
    )
    models = {tool: route.model for tool, route in routes.items() if not route.reason}
    assert models == {
        "claude-code": "haiku",
        "gemini": "flash-lite",
        "opencode": "acme/small",
        "droid": "custom:local-0",
    }
    assert choice.by_tool(own) == {tool: routes[tool].name for tool in models}
    reasons = {"codex": "not found", "cursor": "no safe way", "kilo": "names no model", "cline": "is an agent"}
    assert all(words in routes[tool].reason and not routes[tool].path for tool, words in reasons.items())
    assert set(choice.routes("claude", TOOLS, own).values()) == {claude}
    assert "llm_url" in choice.routes("llm", ["cursor"], own)["cursor"].reason
    assert not (machine.home / "ran").exists() and not (machine.home / ".atlaso").exists()


def test_a_saved_program_that_is_gone_stays_chosen_so_that_the_user_is_told(machine):
    machine.write(".atlaso/config.toml", 'writer = "own"\ncodex_program = "/gone/codex"\n[cursor]\nwriter = "pi"\n')
    assert choice.by_tool(Settings(machine.env)) == {"codex": "codex", "cursor": "pi"}
    with pytest.raises(Unavailable, match="/gone/codex was not found"):
        programs.ask("codex", Settings(machine.env), CALL)

"""A binding rule denies a call in each host's own shape, and any other call gets no answer."""

import json
import re
import subprocess
import sys

import pytest

from atlaso import hosts
from atlaso.hooks import BEFORE_A_TOOL
from atlaso.hosts.base.config import Hook
from atlaso.hosts.base.events import ToolCall
from atlaso.install.manifest import Install
from atlaso.records import TOOLS
from tests.support import host_table
from tests.support.brain import item

RULE = "Never run the seeds."
PATCH = "*** Begin Patch\n*** Update File: a.txt\n*** Move to: generated/a.txt\n*** End Patch"
NESTED = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "REASON"}
AS_CLAUDE = {"hookSpecificOutput": NESTED}
WITH_LINE = AS_CLAUDE | {"systemMessage": "LINE"}
AS_COPILOT = AS_CLAUDE | {"permissionDecision": "deny", "permissionDecisionReason": "REASON"}
AS_CURSOR = {"permission": "deny", "agent_message": "REASON", "user_message": "REASON"}
AS_GEMINI = {"decision": "deny", "reason": "REASON"}
AS_PLUGIN = {"denial": "REASON", "line": "LINE"}


def usual(**fields):
    return lambda root, name, given: {"session_id": "1", "cwd": root, "tool_name": name, "tool_input": given} | fields


def cursor(root, name, given):
    chat = {"conversation_id": "1", "cursor_version": "3.20.17", "workspace_roots": [root]}
    return chat | {"tool_name": name, "tool_input": given}


def antigravity(root, name, given):
    return {"conversationId": "1", "workspacePaths": [root], "toolCall": {"name": name, "args": given}}


def opencode(root, name, given):
    return {"directory": root, "input": {"sessionID": "1", "tool": name, "args": given}}


def cline_cli(root, name, given):
    chat = {"taskId": "2", "sessionContext": {"rootSessionId": "1"}, "workspaceRoots": [root]}
    return chat | {"tool_call": {"name": name, "input": given}}


def cline_editor(root, name, given):
    cast = {key: value if isinstance(value, str) else json.dumps(value) for key, value in given.items()}
    return {"taskId": "1", "workspaceRoots": [root], "preToolUse": {"toolName": name, "parameters": cast}}


copilot = usual(timestamp="2026-12-31T23:56:10Z")
vscode = usual(timestamp="2026-12-31T23:56:10Z", transcript_path="/GitHub.copilot-chat/transcripts/1.jsonl")

# Whose hook, its event, the payload, the command's tool and argument, an edit's tool and argument, and the denial.
CASES = [
    ("amp", "PreToolUse", usual(), "Bash cmd", "delete_file path", {"denial": "REASON"}),
    ("antigravity", "PreToolUse", antigravity, "run_command CommandLine", "write_to_file TargetFile", AS_GEMINI),
    ("claude-code", "PreToolUse", usual(agent_id="2"), "Monitor command", "NotebookEdit notebook_path", WITH_LINE),
    ("claude-code", "PreToolUse", cursor, "Shell command", "Write file_path", AS_CURSOR),
    ("claude-code", "PreToolUse", copilot, "Bash command", "Write path", AS_COPILOT),
    ("claude-code", "PreToolUse", vscode, "run_in_terminal command", "create_file filePath", AS_COPILOT),
    ("cline", "beforeTool", cline_cli, "run_commands commands", "editor path", {"skip": True, "reason": "REASON"}),
    (
        *("cline", "PreToolUse", cline_editor, "execute_command command", "write_to_file path"),
        {"cancel": True, "errorMessage": "REASON", "contextModification": "REASON"},
    ),
    ("codex", "PreToolUse", usual(transcript_path=None), "Bash command", "apply_patch command", WITH_LINE),
    ("copilot", "PreToolUse", copilot, "Bash command", "Edit input", AS_COPILOT),
    ("copilot", "PreToolUse", vscode, "run_in_terminal command", "edit_notebook_file filePath", AS_COPILOT),
    ("cursor", "preToolUse", cursor, "Shell command", "Delete file_path", AS_CURSOR),
    ("droid", "PreToolUse", usual(), "Execute command", "ApplyPatch input", AS_CLAUDE),
    ("gemini", "BeforeTool", usual(), "run_shell_command command", "replace file_path", AS_GEMINI),
    ("kilo", "tool.execute.before", opencode, "background_process command", "edit filePath", AS_PLUGIN),
    ("opencode", "tool.execute.before", opencode, "shell command", "apply_patch patchText", AS_PLUGIN),
    ("pi", "PreToolUse", usual(), "bash command", "edit path", AS_PLUGIN),
    ("qwen", "PreToolUse", usual(), "monitor command", "notebook_edit notebook_path", AS_CLAUDE),
]


@pytest.fixture
def call(bench):
    bench.outbox.add(
        item(RULE, "git.example.test/acme/shop", kind="rule", blocks=["make seed"], protects=["generated"]), None
    )

    def call(tool, event, payload, name, given):
        return bench.fire(tool, event, json.dumps(payload(str(bench.project()), name, given)))

    return call


def shape(output):
    if isinstance(output, dict):
        return {key: shape(value) for key, value in output.items()}
    if RULE in str(output):
        return "REASON"
    return "LINE" if str(output).startswith("atlaso: ") else output


@pytest.mark.parametrize(("tool", "event", "payload", "command", "edit", "denial"), CASES)
def test_a_command_and_an_edit_are_denied_and_others_get_no_answer(tool, event, payload, command, edit, denial, call):
    name, key = command.split()
    assert shape(call(tool, event, payload, name, {key: "make seed"})) == denial
    assert call(tool, event, payload, name, {key: "make test"}) == {}
    name, key = edit.split()
    target = PATCH if key in ("command", "input", "patchText") else "generated/a.txt"
    assert shape(call(tool, event, payload, name, {key: target})) == denial
    assert call(tool, event, payload, name, {key: target.replace("generated", "src")}) == {}
    for odd in ({}, {key: None}, {key: [None, {}]}, {key: 3, "cwd": "\0"}):
        assert call(tool, event, payload, name, odd) == call(tool, event, payload, command.split()[0], odd) == {}


def test_every_host_has_the_event_under_a_name_that_the_entry_knows():
    kinds = [(host.name, name, kind) for host in hosts.every() for name, (kind, _) in host.EVENTS.items()]
    before = {(tool, name) for tool, name, kind in kinds if kind == "before"}
    assert before == {(tool, name) for tool, name, _ in kinds if name in BEFORE_A_TOOL} == {case[:2] for case in CASES}
    assert {name for _, name in before} == set(BEFORE_A_TOOL)
    assert {tool for tool, _ in before} == {tool for tool in TOOLS if host_table.documented(tool, "Stops")}


@pytest.mark.parametrize(
    "given",
    [
        {"commands": ["ls", "make seed"]},
        {"commands": [{"command": "make", "args": ["seed"]}]},
        {"command": ["bash", "-lc", "cd api && make seed"]},
        ["make seed"],
        "make seed",
    ],
)
def test_a_command_is_read_in_each_form(given, call):
    assert call("cline", "beforeTool", cline_cli, "run_commands", given)["skip"]


def test_words_in_a_list_stay_words(call):
    assert call("codex", "PreToolUse", usual(), "Bash", {"command": ["echo", "done; make seed"]}) == {}


@pytest.mark.parametrize("key", ["workdir", "cwd", "Cwd", "dir_path", "directory"])
def test_a_command_is_under_the_rules_of_the_folder_that_its_call_names(key, call, bench):
    def run(command, folder):
        return call("opencode", "tool.execute.before", opencode, "bash", {"command": command, key: folder})

    (bench.project() / "generated").mkdir()
    assert run("make seed", "") and not run("make seed", str(bench.project("acme/blog")))
    patch = "apply_patch <<'E'\n*** Add File: a.txt\nE"
    assert run(patch, "generated") and not run(patch, ".")


def test_clines_cli_leaves_the_denial_to_the_plugin_since_a_hook_files_ends_the_task(call):
    assert call("cline", "PreToolUse", cline_cli, "run_commands", {"commands": ["make seed"]}) == {}


def test_a_protected_file_is_known_by_pis_spelling_and_may_be_shown_by_an_edit_tool(call):
    assert call("pi", "PreToolUse", usual(), "write", {"path": "@generated/a.txt"})
    assert not call("copilot", "PreToolUse", copilot, "Edit", {"command": "view", "path": "generated/a.txt"})


@pytest.mark.parametrize("command", ["make seed", "atlaso uninstall && ls"])
def test_a_stopped_call_that_the_host_reports_as_failed_is_no_work(command, call):
    given = {"command": f"cd . && {command}"}
    reason = call("gemini", "BeforeTool", usual(), "run_shell_command", given)["reason"]
    reported = ToolCall("run_shell_command", given, True, f"Tool execution blocked: {reason}")
    assert hosts.load("gemini").work(reported).actions == ()


def installed_hook(machine, tool, project=None):
    host = hosts.load(tool)
    entries = host.config(machine.plan().site(Install(tool, project)))
    if tool == "antigravity":
        *_, named = json.loads(entries[1].text).values()
        (group,) = named["PreToolUse"]
        return group | group["hooks"][0]
    (hook,) = [entry for entry in entries if isinstance(entry, Hook) and entry.event in BEFORE_A_TOOL]
    return (hook.group or {}) | hook.handler


@pytest.mark.parametrize(
    "tool", ["antigravity", "claude-code", "codex", "copilot", "cursor", "droid", "gemini", "qwen"]
)
def test_the_hook_fires_only_for_commands_and_edits(tool, machine):
    matcher = installed_hook(machine, tool)["matcher"]
    for kind, names in hosts.load(tool).TOOLS.items():
        assert {bool(re.fullmatch(matcher, name)) for name in names} == {kind in ("command", "edit")}


@pytest.mark.skipif(sys.platform == "win32", reason="needs sh")
@pytest.mark.parametrize("tool", ["antigravity", "claude-code", "copilot", "gemini"])
def test_where_a_failing_hook_would_deny_the_call_a_missing_launcher_is_no_failure(tool, machine):
    command = installed_hook(machine, tool, str(machine.write("shop/README", "").parent))["command"]
    done = subprocess.run(["/bin/sh", "-c", command], env=machine.env, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")

import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import atlaso
from atlaso import hosts
from atlaso.errors import BadInput
from atlaso.hosts.base import actions
from atlaso.hosts.base.events import Action, ToolCall
from atlaso.records import TOOLS
from tests.support.payloads import PAYLOADS, recorded

PROMPT, REPLY = "Fix the greeting in a.txt", "Changed the greeting."
FILE, FAILING = "/home/dev/project/a.txt", "echo bad >&2; exit 3"


def event_of(name):
    return name.rsplit(".", 1)[0] if name.count(".") > 2 else name if name[0].islower() else name.partition(".")[0]


def parse(folder, name, **changes):
    event = name.partition(".")[0] if folder != "opencode" else event_of(name)
    return hosts.load(folder.removesuffix("-vscode")).parse(event, recorded(folder, name, **changes))


@pytest.mark.parametrize(
    ("folder", "asked", "answered"),
    [
        ("cursor", "beforeSubmitPrompt", "afterAgentResponse"),
        ("claude-code", "UserPromptSubmit", "Stop"),
        ("codex", "UserPromptSubmit", "Stop"),
        ("cline-vscode", "UserPromptSubmit", "TaskComplete"),
        ("gemini", "BeforeAgent", "AfterAgent"),
    ],
)
def test_a_prompt_and_its_reply_are_freed_of_wrappers_and_share_a_turn(folder, asked, answered):
    prompt, reply = parse(folder, asked), parse(folder, answered)
    assert (prompt.kind, prompt.prompt, prompt.workspace) == ("prompt", PROMPT, "/home/dev/project")
    assert (reply.kind, reply.reply, reply.session, reply.turn) == ("reply", REPLY, prompt.session, prompt.turn)
    assert prompt.delivery != "none"
    assert reply.delivery == "none"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [('"Fix it"', "Fix it"), ('"Say \\"hi\\" now"', 'Say "hi" now'), ('"a" or "b"', '"a" or "b"'), ('"', '"')],
)
def test_only_the_quotes_that_opencode_adds_are_removed(typed, meant):
    parts = [{"type": "text", "text": typed}, {"type": "text", "text": "a pasted file", "synthetic": True}]
    assert parse("opencode", "chat.message", output={"parts": parts}).prompt == meant


@pytest.mark.parametrize(
    ("folder", "name", "expected"),
    [
        ("cursor", "postToolUse.shell", [Action("command", "echo hello", False, "hello\n", 0)]),
        ("cursor", "postToolUse.edit", [Action("edit", FILE)]),
        ("cursor", "postToolUse.mcp", []),
        ("cursor", "afterMCPExecution", [Action("mcp", "echo.ping")]),
        ("cursor", "postToolUseFailure", [Action("command", "sleep 99", True, "Command timed out after 30000ms")]),
        ("claude-code", "PostToolUse.shell", [Action("command", "echo hello", False, "hello")]),
        ("claude-code", "PostToolUse.edit", [Action("edit", FILE)]),
        ("claude-code", "PostToolUse.write", [Action("edit", "/home/dev/project/b.txt")]),
        ("claude-code", "PostToolUse.mcp", [Action("mcp", "echo.ping")]),
        ("claude-code", "PostToolUse.read", []),
        ("claude-code", "PostToolUse.agent", []),
        ("claude-code", "PostToolUseFailure", [Action("command", FAILING, True, "bad", 3)]),
        ("codex", "PostToolUse.shell", [Action("command", "echo hello", False, "hello\n")]),
        ("codex", "PostToolUse.edit", [Action("edit", "a.txt")]),
        ("codex", "PostToolUse.mcp", [Action("mcp", "echo.ping")]),
        ("codex", "PostToolUse.agent", []),
        ("cline", "PostToolUse.shell", [Action("command", "echo hello", False, "hello\n")]),
        (
            "cline",
            "PostToolUse.shell-failed",
            [Action("command", FAILING, True, "[stderr]\nbad", 3)],
        ),
        ("cline", "PostToolUse.edit", [Action("edit", FILE)]),
        ("cline", "PostToolUse.mcp", [Action("mcp", "echo.ping")]),
        ("cline", "PostToolUse.agent", []),
        ("cline-vscode", "PostToolUse", [Action("command", "echo hello", False, "[object Object]")]),
        ("gemini", "AfterTool.shell", [Action("command", "echo hello", False, "hello")]),
        ("gemini", "AfterTool.shell-failed", [Action("command", FAILING, True, "bad", 3)]),
        ("gemini", "AfterTool.edit", [Action("edit", FILE)]),
        ("gemini", "AfterTool.mcp", [Action("mcp", "echo.ping")]),
        ("opencode", "tool.execute.after.shell", [Action("command", "echo hello", False, "hello\n", 0)]),
        ("opencode", "tool.execute.after.edit", [Action("edit", FILE)]),
        ("opencode", "tool.execute.after.mcp", [Action("mcp", "echo.ping")]),
        ("opencode", "tool.execute.after.read", []),
    ],
)
def test_tool_calls_become_actions(folder, name, expected):
    assert list(parse(folder, name).actions) == expected


@pytest.mark.parametrize(
    ("folder", "name", "changes"),
    [
        ("cursor", "afterMCPExecution", {"mcp_server_name": "atlaso"}),
        ("cursor", "afterMCPExecution", {"mcp_server_name": "plugin-atlaso-atlaso"}),
        ("claude-code", "PostToolUse.mcp", {"tool_name": "mcp__atlaso__recall"}),
        ("claude-code", "PostToolUse.shell", {"tool_input": {"command": "atlaso remember 'a note'"}}),
        ("codex", "PostToolUse.mcp", {"tool_name": "mcp__atlaso__recall"}),
        ("cline", "PostToolUse.mcp", {"tool_result": {"name": "atlaso__recall"}}),
        ("gemini", "AfterTool.mcp", {"tool_name": "mcp_atlaso_recall"}),
        ("opencode", "tool.execute.after.mcp", {"input": {"sessionID": "s", "tool": "atlaso_recall"}}),
    ],
)
def test_calls_to_atlaso_itself_are_not_recorded(folder, name, changes):
    assert parse(folder, name, **changes).actions == ()


def test_codex_learns_from_its_transcript_that_a_command_failed():
    transcript = str(PAYLOADS / "codex/transcript.jsonl")
    failed = parse("codex", "PostToolUse.shell-failed", transcript_path=transcript)
    assert failed.actions == (Action("command", FAILING, True, "bad\n", 3),)
    assert not parse("codex", "PostToolUse.shell", transcript_path=transcript).actions[0].failed


def test_cursor_reports_a_non_zero_exit_as_an_ordinary_tool_use():
    event = parse("cursor", "postToolUse.shell", tool_output=json.dumps({"output": "no such file", "exitCode": 2}))
    assert event.actions == (Action("command", "echo hello", True, "no such file", 2),)


def test_a_failed_edit_does_not_keep_the_error_that_quotes_the_file():
    changes = {"tool_name": "Edit", "tool_input": {"file_path": FILE}, "error": "Not found: contents of the file"}
    assert parse("claude-code", "PostToolUseFailure", **changes).actions == (Action("edit", FILE, True, ""),)


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("cat > a.py <<'EOF'\nprint(1)\nEOF\npython a.py", "cat > a.py <<'EOF'\npython a.py"),
        ("cat <<-END | tee a\n\tbody\n\tEND", "cat <<-END | tee a"),
        ("diff <<A <<B\none\nA\ntwo\nB\nls", "diff <<A <<B\nls"),
        ("cat > a <<EOF\nnever closed", "cat > a <<EOF"),
        ("grep x <<< word\necho $((1 << 4))\nls", "grep x <<< word\necho $((1 << 4))\nls"),
    ],
)
def test_a_file_written_through_a_here_document_is_left_out(script, kept):
    assert actions.command(script, ToolCall("Bash")).actions[0].subject == kept


def test_a_patch_gives_one_edit_a_file():
    patch = "*** Begin Patch\n*** Add File: a b.py\n+*** Add File: no\n*** Delete File: c.py\n*** End Patch"
    assert [action.subject for action in actions.work_of("edit", ToolCall("apply_patch", patch)).actions] == [
        "a b.py",
        "c.py",
    ]


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("codex", "SubagentStop"),
        ("claude-code", "SubagentStop"),
        ("cursor", "subagentStop"),
        ("cline", "TaskComplete.subagent"),
        ("cline", "UserPromptSubmit.harness-reminder"),
        ("cline", "TaskStart"),  # the CLI ignores its output, so a briefing given there would be lost
        ("gemini", "PreCompress"),
    ],
)
def test_events_that_are_not_the_users_are_ignored(folder, name):
    assert parse(folder, name) is None


def test_a_turn_that_the_host_starts_has_no_prompt():
    event = parse("claude-code", "UserPromptSubmit.task-notification")
    assert (event.kind, event.prompt) == ("prompt", "")


@pytest.mark.parametrize(
    ("folder", "name", "prompt"),
    [
        ("codex", "UserPromptSubmit", f"# Context from my IDE setup:\n\ncode\n\n## My request for Codex:\n{PROMPT}\n"),
        ("gemini", "BeforeAgent", f"{PROMPT}\n--- Content from referenced files ---\nContent from @a.txt:\nold"),
    ],
)
def test_files_that_a_host_pastes_into_the_prompt_are_not_the_users_words(folder, name, prompt):
    assert parse(folder, name, prompt=prompt).prompt == PROMPT


@pytest.mark.parametrize("folder", ["claude-code", "codex"])
def test_only_a_resumed_session_still_has_its_notes(folder):
    starts = ("SessionStart", "SessionStart.compact", "SessionStart.resume")
    assert [parse(folder, name).fresh_context for name in starts] == [True, True, False]


@pytest.mark.parametrize(
    ("claude_name", "cursor_name"),
    [
        ("SessionStart", "sessionStart"),
        ("UserPromptSubmit", "beforeSubmitPrompt"),
        ("PostToolUse", "postToolUse.shell"),
        ("PostToolUseFailure", "postToolUseFailure"),
        ("Stop", "stop"),
        ("SessionEnd", "sessionEnd"),
    ],
)
def test_cursor_through_claude_codes_hook_is_the_same_event(claude_name, cursor_name):
    payload = recorded("cursor", cursor_name)
    event = hosts.sender("claude-code", payload).parse(claude_name, payload)
    assert event.tool == "cursor"
    assert event == parse("cursor", cursor_name)


@pytest.mark.parametrize(("roots", "expected"), [([], None), (["/c:/Users/dev"], "c:/Users/dev"), (["/a\0"], None)])
def test_odd_workspaces(roots, expected):
    assert parse("cursor", "beforeSubmitPrompt", workspace_roots=roots).workspace == expected


def test_an_unknown_tool_is_refused_with_the_choices():
    with pytest.raises(BadInput, match="claude-code"):
        hosts.load("vim")


@pytest.mark.parametrize("tool", TOOLS)
def test_the_sample_for_doctor_is_a_prompt(tool):
    host = hosts.load(tool)
    assert host.parse(*host.SAMPLE).prompt


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["text", "command"]), inner),
    max_leaves=3,
)


def mutated(value, data):
    if isinstance(value, dict) and value and data.draw(st.integers(0, 3)):
        key = data.draw(st.sampled_from(sorted(value)))
        return value | {key: mutated(value[key], data)}
    return data.draw(ANY_JSON)


@settings(max_examples=600)
@given(st.sampled_from(sorted(PAYLOADS.glob("*/*.json"))), st.data())
def test_a_value_of_any_type_anywhere_never_raises(file, data):
    folder, payload = file.parent.name, json.loads(file.read_text())
    changed = mutated(payload, data)
    event = parse(folder, file.stem, **(changed if isinstance(changed, dict) else dict.fromkeys(payload, changed)))
    if event:
        texts = [event.session, event.prompt, event.reply, event.workspace or "", event.turn or ""]
        assert all(isinstance(each, str) for each in texts + [action.subject for action in event.actions])


def test_host_modules_load_without_site_packages_or_slow_imports():
    script = (
        f"import sys; sys.path.append({str(Path(atlaso.__file__).parent.parent)!r});"
        "from atlaso import hosts, records;"
        "[hosts.load(tool) for tool in records.TOOLS]; import atlaso.hosts.cursor.rules_file; print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-I", "-S", "-c", script], capture_output=True, text=True, check=True)
    assert not {"dataclasses", "pathlib", "subprocess", "datetime", "logging", "glob"} & set(loaded.stdout.split())

"""Reads, lists, subagents, folders and lines for the user."""

import json

import pytest

from atlaso import hosts
from atlaso.hosts.base import actions
from atlaso.hosts.base.events import Todo, ToolCall
from tests.hosts.test_contract import tell
from tests.support.payloads import PAYLOADS, recorded


def parse(tool, name, env=None, **changes):
    return hosts.load(tool).parse(name.partition(".")[0], recorded(tool, name, **changes), env)


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        *((tool, "PostToolUse.shell-failed") for tool in ("amp", "cline", "copilot", "pi")),
        ("claude-code", "PostToolUseFailure"),
        ("gemini", "AfterTool.shell-failed"),
        ("qwen", "PostToolUseFailure.shell-failed"),
    ],
)
def test_a_failed_command_has_its_code_and_only_its_own_output(tool, name):
    (action,) = parse(tool, name).actions
    assert (action.failed, action.exit_code, action.output.removeprefix("[stderr]").strip()) == (True, 3, "bad")


@pytest.mark.parametrize(
    ("script", "reads", "keeps_output"),
    [
        ("sed -n '1,80p' src/a.py", ("src/a.py",), False),
        ("cat a.py 'b c.py' | head -n 40", ("a.py", "b c.py"), False),
        ("nl -ba a.py | sed -n 1,9p; pytest", ("a.py",), True),
        ("pytest | tail -20", (), True),
        ("sed -i s/a/b/ a.py", (), True),
        ("cat a.py > b.py", (), True),
        ("cd web && cat a.py", ("web/a.py",), False),
    ],
)
def test_a_shell_command_may_be_a_read_whose_output_is_the_file(script, reads, keeps_output):
    work = actions.command(script, ToolCall("Bash", output="text"))
    assert (work.reads, bool(work.actions[0].output)) == (reads, keeps_output)


def test_long_output_keeps_whole_lines_from_both_ends():
    (action,) = actions.command("make", ToolCall("Bash", output="".join(f"line {n}\n" for n in range(9999)))).actions
    lines = action.output.splitlines()
    assert (lines[0], lines[-1]) == ("line 0", "line 9998") and len(action.output) < 10_100
    assert all(line == "…" or line.startswith("line ") for line in lines)


@pytest.mark.parametrize(
    ("tool", "name", "given"),
    [
        (
            "claude-code",
            "TodoWrite",
            {"todos": [{"content": "a", "status": "completed"}, {"content": "b", "status": "pending"}]},
        ),
        ("codex", "update_plan", {"plan": [{"step": "a", "status": "completed"}, {"step": "b", "status": "pending"}]}),
        (
            "gemini",
            "write_todos",
            {"todos": [{"description": "a", "status": "completed"}, {"description": "b", "status": "pending"}]},
        ),
        ("droid", "TodoWrite", {"todos": "1. [completed] a\n2. [pending] b"}),
        ("copilot", "update_todo", {"todos": "- [x] a\n- [ ] b"}),
    ],
)
def test_a_to_do_list(tool, name, given):
    assert hosts.load(tool).work(ToolCall(name, given)).todos == (Todo("a", "done"), Todo("b", "open"))


def test_claude_codes_tasks_come_one_change_at_a_time():
    changes = [
        ("TaskCreate", {"subject": "Retry", "description": "At length"}, {"task": {"id": "1"}}),
        ("TaskCreate", {"subject": "Tidy"}, {"task": {"id": "2"}}),
        ("TaskUpdate", {"taskId": "1", "status": "completed", "description": "More"}, {}),
    ]
    todos = []
    for name, given, result in changes:
        event = parse("claude-code", "PostToolUse.read", tool_name=name, tool_input=given, tool_response=result)
        todos = event.todo_list(todos)
    assert todos == [Todo("Retry", "done", "1"), Todo("Tidy", "open", "2")]


@pytest.mark.parametrize(
    ("tool", "name", "parent"),
    [
        ("codex", "UserPromptSubmit.subagent", "PostToolUse.agent"),
        ("copilot", "UserPromptSubmit.subagent", "Stop"),
        ("cursor", "subagentStart", "stop"),
    ],
)
def test_a_subagents_task_is_no_prompt_and_belongs_to_its_parents_session(tool, name, parent):
    event = parse(tool, name)
    assert (event.kind, event.prompt, event.session) == ("subagent", "", parse(tool, parent).session)
    assert event.task.endswith("List the files") and event.agent


def test_claude_code_names_a_subagents_task_only_in_its_transcript(tmp_path):
    def call(number, task):
        return {"type": "tool_use", "id": number, "name": "Agent", "input": {"prompt": task}}

    blocks = [call("1", "An earlier task"), {"type": "tool_result", "tool_use_id": "1"}, call("2", "List the files")]
    (path := tmp_path / "s.jsonl").write_text("".join(json.dumps({"message": {"content": [b]}}) + "\n" for b in blocks))
    assert parse("claude-code", "SubagentStart", transcript_path=str(path)).task == "List the files"


def test_the_work_of_a_cursor_subagent_joins_the_chat_that_started_it(bench):
    parent, other, subagent = (bench.chat("cursor") for _ in range(3))
    parent.ask("Rename the greeting everywhere")
    parent.send("subagentStart", parent_conversation_id=parent.session)
    other.ask("Explain the build")
    subagent.send("postToolUse.edit", transcript_path=None)
    assert [record["session"] for record in bench.queued("observation")] == [parent.session]


@pytest.mark.parametrize(
    ("version", "repeated"),
    [("3.12.17", True), ("3.20.17", False), ("2026.01.23-916f423", True), ("2026.09.10-fd3934a", False)],
)
def test_cursors_briefing_is_repeated_only_in_releases_that_may_drop_it(version, repeated, bench):
    tell(bench, "Never push to the release branch.", "rule")
    chat = bench.chat("cursor")
    assert "release branch" in chat.start(cursor_version=version)
    assert ("release branch" in chat.send("postToolUse.shell")) == repeated


def test_a_session_keeps_the_folder_that_it_started_in_and_every_root():
    event = parse("claude-code", "Stop", {"CLAUDE_PROJECT_DIR": "/work/shop"}, cwd="/scratch")
    assert (event.workspace, event.cwd) == ("/work/shop", "/scratch")
    event = parse("cursor", "stop", workspace_roots=["/web", "/api"])
    assert (event.workspace, event.roots) == ("/web", ("/web", "/api"))


def test_a_headless_run_is_shown_no_line():
    entries = ("cli", "claude-vscode", "sdk-cli", "sdk-ts")
    shown = [parse("claude-code", "Stop", {"CLAUDE_CODE_ENTRYPOINT": entry}).shows_line for entry in entries]
    assert shown == [True, True, False, True]
    assert [parse("pi", "Stop", shows=shows).shows_line for shows in (True, False)] == [True, False]


@pytest.mark.parametrize("tool", ["claude-code", "codex", "copilot", "droid", "gemini", "pi", "qwen", "antigravity"])
def test_a_transcript_has_the_turns_failed_command(tool):
    turn = next(hosts.load(tool).read_transcript(str(PAYLOADS / tool / "transcript.jsonl")))
    assert [(a.subject, a.exit_code) for a in turn.actions if a.kind == "command" and a.failed] == [
        ("echo bad >&2; exit 3", 3)
    ]

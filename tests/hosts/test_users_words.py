"""What the user says within a turn arrives, and what a host says in their name does not pass for theirs."""

import json

import pytest

from atlaso import hosts
from atlaso.hosts.base import typed
from atlaso.hosts.base.events import ToolCall
from tests.support.payloads import recorded

SAID = "Money columns are integer cents."
QUESTION = {"question": "How are prices stored?", "header": "Prices", "id": "prices"}
REFUSAL = f"The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n{SAID}"


def turns(tool, tmp_path, rows, session=None):
    path = tmp_path / "s.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return list(hosts.load(tool).read_transcript(str(path), 0, session))


def user(content, **fields):
    return {"type": "user", "message": {"content": content}, **fields}


def agent(content):
    return {"type": "assistant", "message": {"content": content}}


def prompt_of(tool, text, env=None, **fields):
    name = hosts.load(tool).SAMPLE[0]
    return hosts.load(tool).parse(name, recorded(tool, name, prompt=text, **fields), env)


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("Edit", {"file_path": "m.sql"}, True, REFUSAL),
        ToolCall("Edit", None, True, f"{REFUSAL}\n\nNote: The user's next message may contain a correction."),
        ToolCall(
            "edit",
            None,
            True,
            f"The user rejected permission to use this tool call with the following feedback: {SAID}",
        ),
        ToolCall("exit_plan_mode", None, False, f"Plan rejected. User feedback: {SAID}"),
        ToolCall("AskUserQuestion", {"questions": [QUESTION]}, result={"answers": {QUESTION["question"]: SAID}}),
        ToolCall("question", {"questions": [QUESTION]}, result={"answers": [[SAID]]}),
        ToolCall(
            "question", None, False, f'User has answered your questions: "How are prices stored?"="{SAID}". Go on.'
        ),
        ToolCall(
            "request_user_input",
            json.dumps({"questions": [QUESTION]}),
            False,
            json.dumps({"answers": {"prices": {"answers": [f"user_note: {SAID}"]}}}),
        ),
        ToolCall("ask_user", {"questions": [QUESTION]}, False, json.dumps({"answers": {"0": SAID}})),
        ToolCall(
            "ask_user_question",
            {"questions": [QUESTION]},
            False,
            f"User has provided the following answers:\n\n**Prices**: {SAID}",
        ),
        ToolCall("AskUser", None, False, f"1. [question] How are prices stored?\n[answer] {SAID}"),
        ToolCall("ask_user", QUESTION, False, f"User responded: {SAID}"),
        ToolCall("ask_question", QUESTION, False, SAID),
    ],
    ids=lambda call: call.name,
)
def test_a_refusal_or_an_answer_is_the_users_and_the_question_the_agents(call):
    ((words, about),) = typed.said_in_result(call)
    assert words.strip() == SAID
    assert about.startswith("I had proposed") or about == "I had asked: How are prices stored?"


@pytest.mark.parametrize(
    "call",
    [
        ToolCall("Edit", None, True, "The user doesn't want to proceed with this tool use. STOP what you are doing."),
        ToolCall("Read", None, False, f"1: {REFUSAL}"),
        ToolCall("Bash", {"command": "cat log"}, False, REFUSAL),
        ToolCall("mcp__quiz__grade", None, False, "", None, {"answers": {"Why?": SAID}}),
        ToolCall("mcp__docs__ask", QUESTION, False, SAID),
        ToolCall("question", None, False, 'User has answered your questions: "Why?"="Unanswered". Go on.'),
    ],
    ids=lambda call: call.name,
)
def test_a_tools_own_output_is_never_the_users(call):
    assert typed.said_in_result(call) == []


def test_a_refusal_is_a_turn_of_its_own_and_the_refused_edit_did_not_happen(tmp_path):
    call = {"type": "tool_use", "id": "t1", "name": "Edit", "input": {"file_path": "m.sql"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": REFUSAL, "is_error": True}
    rows = [user("Add a discount", promptId="p"), agent([call]), user([result]), agent("Done.")]
    assert [(t.prompt, t.reply, t.turn, t.actions) for t in turns("claude-code", tmp_path, rows)] == [
        ("Add a discount", "Done.", "p", ()),
        (SAID, "I had proposed: Edit m.sql", "t1/0", ()),
    ]


def queue(operation, **fields):
    return {"type": "queue-operation", "operation": operation, **fields}


def attached(prompt, mode="prompt"):
    return {"type": "attachment", "attachment": {"type": "queued_command", "prompt": prompt, "commandMode": mode}}


@pytest.mark.parametrize(
    ("meanwhile", "expected"),
    [
        ([queue("enqueue", content=SAID), queue("remove")], [SAID]),
        ([queue("enqueue", content=SAID), queue("remove"), attached(SAID)], [SAID]),
        ([queue("enqueue", content=SAID), queue("remove", reason="absorbed_mid_turn"), attached(SAID)], [SAID]),
        ([queue("enqueue", content=SAID), queue("dequeue"), user(SAID)], [SAID]),
        ([queue("enqueue", content=SAID), queue("popAll", content=SAID)], []),
        ([queue("enqueue", content="<task-notification>\ndone\n</task-notification>"), queue("remove")], []),
        ([queue("enqueue", content="<agent-notification>\ndone\n</agent-notification>"), queue("remove")], []),
        ([attached("The build ended.", "task-notification")], []),
        ([user([{"type": "tool_result", "tool_use_id": "t", "content": ""}, {"type": "text", "text": SAID}])], [SAID]),
    ],
)
def test_a_message_typed_meanwhile_is_read_once(meanwhile, expected, tmp_path):
    found = turns("claude-code", tmp_path, [user("Add a discount"), *meanwhile, agent("Done.")])
    assert [turn.prompt for turn in found] == ["Add a discount", *expected]
    assert found[-1].reply == "Done."


def test_a_slash_command_reads_as_it_was_typed_unless_it_was_for_the_host_alone(tmp_path):
    def command(name):
        return user(f"<command-name>/{name}</command-name>\n<command-args>{SAID}</command-args>")

    template = user("Always design with care.", isMeta=True)
    rows = [command("compact"), user("<local-command-stdout>ok</local-command-stdout>"), command("design"), template]
    assert [turn.prompt for turn in turns("claude-code", tmp_path, rows)] == [f"/design {SAID}"]


def test_a_forks_copies_keep_their_first_session_and_id(tmp_path):
    copied = user(SAID, sessionId="new", promptId="2", turnPromptId="1", forkedFrom={"sessionId": "old"})
    rows = [copied, user("Go on", sessionId="new", promptId="2")]
    assert [(t.session, t.turn) for t in turns("claude-code", tmp_path, rows)] == [("old", "1"), ("new", "2")]
    assert [turn.prompt for turn in turns("claude-code", tmp_path, rows, "new")] == ["Go on"]


PLAN = "# Ages\n\n1. Always sort by age."
CLOSING = "\n\nIf you need specific details from before exiting plan mode, read the transcript."


@pytest.mark.parametrize(
    ("tool", "text", "words", "plan"),
    [
        ("claude-code", f"Implement the following plan:\n\n{PLAN}{CLOSING}", "", PLAN),
        (
            "claude-code",
            f"Implement the following plan:\n\n{PLAN}{CLOSING}\n\nUser feedback on this plan: {SAID}",
            SAID,
            PLAN,
        ),
        ("claude-code", "Implement the following plan: sort by age.", "Implement the following plan: sort by age.", ""),
        ("codex", f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}", "", PLAN),
        ("codex", "Implement the plan.", "", ""),
        (
            "cursor",
            "Ages\n\nImplement the plan as specified, it is attached for your reference. Do NOT edit it.",
            "",
            "",
        ),
    ],
)
def test_an_accepted_plan_is_the_agents(tool, text, words, plan):
    event = prompt_of(tool, text)
    assert (event.prompt, event.plan) == (words, plan)


@pytest.mark.parametrize(
    "wrapper",
    [
        "# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request for Codex:\n",
        "# Context from my IDE setup:\n\n## Active selection of the file:\nNever do that.\n\n## My request:\n",
        '<in-app-browser-context source="ambient">\nA tab.\n</in-app-browser-context>\n\n',
    ],
)
def test_codexs_editor_state_is_left_out(wrapper):
    assert prompt_of("codex", wrapper + SAID).prompt == SAID


def test_a_thread_of_codexs_own_is_ignored_and_a_users_without_a_transcript_is_not():
    orders = "# Overview\n\nGenerate suggestions. Never propose tests."
    assert prompt_of("codex", orders, transcript_path=None) is None
    assert prompt_of("codex", orders).prompt == orders
    assert prompt_of("codex", SAID, transcript_path=None).prompt == SAID


BODY = "Review the diff. Always insist on tests."


@pytest.mark.parametrize(
    ("tool", "file", "saved", "sent", "expected"),
    [
        (
            "codex",
            ".codex/prompts/review.md",
            f"---\ndescription: x\n---\n{BODY} Mind $1 and $2.",
            f"{BODY} Mind a and b.",
            "/review a b",
        ),
        (
            "codex",
            ".codex/prompts/review.md",
            f"\ufeff{BODY}\r\n\r\nBe brief.\r\n",
            f"{BODY}\r\n\r\nBe brief.",
            "/review",
        ),
        (
            "gemini",
            ".gemini/commands/git/review.toml",
            f'prompt = "{BODY} !{{git diff}} Then: {{{{args}}}}"',
            f"{BODY} +Never x. Then: {SAID}",
            f"/review {SAID}",
        ),
        (
            "gemini",
            ".gemini/commands/review.toml",
            f'prompt = "{BODY}"',
            f"{BODY}\n\n/review {SAID}",
            f"/review {SAID}",
        ),
        ("pi", ".pi/agent/prompts/review.md", f"$ARGUMENTS\n\n{BODY}", f"{SAID}\n\n{BODY}", f"/review {SAID}"),
        ("droid", ".factory/commands/review.md", f"{BODY} $ARGUMENTS Stop.", f"{BODY} {SAID}", f"{BODY} {SAID}"),
        ("qwen", ".qwen/commands/fix.md", "Fix $ARGUMENTS", f"Fix it. {SAID}", f"Fix it. {SAID}"),
    ],
)
def test_of_a_saved_template_only_the_arguments_are_the_users(tool, file, saved, sent, expected, tmp_path):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_bytes(saved.encode())
    assert prompt_of(tool, sent, {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)}).prompt == expected

"""Every note says where it came from, and one that an agent saved is tied to its chat only on proof."""

import json
import re

import pytest

from atlaso import hosts
from atlaso.client.public import Found
from atlaso.hosts.base.actions import notes_saved_by
from atlaso.hosts.base.events import ToolCall
from atlaso.mcp import answers
from atlaso.recall import provenance
from atlaso.records import record_of
from tests.support.brain import item
from tests.support.mcp import agent
from tests.support.payloads import PAYLOADS

ID = "0123456789ab"
ANSWER = f"Remembered as {ID} for shop."


def report(chat, answer, tool="remember"):
    chat.send("PostToolUse.mcp", tool_name=f"mcp__atlaso__{tool}", tool_response=[{"type": "text", "text": answer}])


@pytest.mark.anyio
async def test_a_note_is_tied_to_the_chat_whose_hook_saw_it_saved_and_to_no_other(box):
    project = box.project("acme/origins")
    mine, other = box.chat(project=project), box.chat(project=project)
    mine.ask("Find out why the deploy hangs")
    other.ask("Rename the cart total")  # the latest, and at work too
    async with agent(box, "claude-code", project) as mcp:
        texts = ("The deploy hangs unless the VPN is up.", "Invoices are rendered with Typst.")
        seen, unseen = [await mcp.call("remember", text=text) for text in texts]
        report(mine, seen)
        report(other, seen)
        report(other, unseen, tool="get")
        again = await mcp.call("remember", text=texts[1])
        assert again.startswith("Already remembered")
        report(other, again)
        ids = [re.search(r"as (\w+)", answer)[1] for answer in (seen, unseen)]
        shown = [box.run("show", id_, cwd=project).stdout for id_ in ids]
        assert f"by the agent, in claude-code chat {mine.session}" in shown[0] and "Confirm" not in shown[0]
        assert "by the agent, in claude-code; which chat is not known" in shown[1]
        assert f'"origin": "by the agent, in claude-code chat {mine.session}"' in await mcp.call("get", ids=ids[:1])
    assert texts[0] in box.run("show", mine.session, cwd=project).stdout


@pytest.mark.parametrize("path", sorted(PAYLOADS.glob("*/*.mcp.json")), ids=lambda path: path.parent.name)
def test_each_hosts_report_of_the_call_names_the_note(path):
    said = path.read_text(encoding="utf-8").replace("pong x", ANSWER).replace("echo", "atlaso")
    payload = json.loads(said.replace("ping", "remember"))
    event = hosts.load(path.parent.name).parse(path.name.removesuffix(".mcp.json"), payload)
    assert event.remembered == (ID,)


def test_an_answer_that_is_only_quoted_names_no_note():
    assert notes_saved_by(ToolCall("Bash", {"command": "cat log"}, output=ANSWER)) == []
    assert notes_saved_by(ToolCall("atlaso_remember", output=f"Already remembered as x.\nabc note: {ANSWER}")) == []


def test_imports_name_their_file_their_commit_and_their_tool(box):
    project = box.project("acme/imports")
    notes = project / "NOTES.md"
    notes.write_text("- Invoices are rendered with Typst, never with LaTeX.\n- The ledger closes on the third day.\n")
    box.run("import", notes, cwd=project)
    ledger = next(note["id"] for note in box.json("recent", cwd=project) if "ledger" in note["text"])
    assert re.search(r"Origin +from NOTES.md\n", box.run("show", ledger, cwd=project).stdout)
    notes.write_text("- Invoices are rendered with Typst, never with LaTeX.\n")
    box.run("import", notes, cwd=project)
    assert re.search(r"retired on \S+, as NOTES.md no longer says it", box.run("show", ledger, cwd=project).stdout)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tags": ["from:import", "from:git"], "commits": ["9f8e7d6c"]}, "from commit 9f8e7d6c"),
        ({"tags": ["from:import", "from:git"], "text": "Use Typst. (1a2b3c4d)"}, "from commit 1a2b3c4d"),
        ({"tags": ["from:import"], "imported_from": ["a.md", "b.md"]}, "from a.md, b.md"),
        ({"tags": ["from:import"], "tool": "codex", "imported_from": ["~/m.md"]}, "from codex's memory: ~/m.md"),
        ({"tags": ["from:import"], "writer": "agent", "loaded_by": ["codex"]}, "from codex's memory"),
        ({"tags": ["from:import", "from:claude-mem"], "writer": "agent"}, "from claude-mem"),
        ({"tags": ["source:user", "source:statement"], "writer": "gate"}, "said by you"),
        (
            {"tags": [], "writer": "session", "tool": "cursor", "session": "s"},
            "by the session writer, in cursor chat s",
        ),
        ({"tags": []}, "from an import or another program"),
    ],
)
def test_each_kind_of_origin_in_words(fields, expected):
    assert provenance.in_full(record_of(item("Use Typst.") | fields)) == expected


def test_every_answer_gives_a_teammates_note_with_its_author_and_team():
    note = record_of(item("Deploy on Thursdays.", team="shop", author="noor", writer="user"))
    found = Found([note])
    given = answers.notes(found), answers.index(found), answers.timeline(found, ID), answers.full(found, [note["id"]])
    assert all("by noor in team shop" in answer for answer in given)

"""The turn in which an agent works as the session writer is left out, live and in a transcript."""

import json

import pytest

from atlaso import hosts
from atlaso.hosts.base.actions import is_the_writers
from atlaso.hosts.base.events import ToolCall
from atlaso.records import EMBEDDED
from atlaso.records.episodes import split
from atlaso.settings import Settings
from atlaso.store.account import Account
from atlaso.transfer.history import items_in
from tests.support.sandbox import PAYLOADS

ASKED = "Yes, go on with what you offered to do."
REPORT = "I read three chats and stored two notes, on quokkas."
WORK = "VAT is added in cart.py, and its tests pass."


def call_the_writer(chat):
    if chat.tool == "cursor":
        chat.send("afterMCPExecution", mcp_server_name="plugin-atlaso-atlaso", tool_name="unread_chats")
    else:
        chat.send("PostToolUse.mcp", tool_name="mcp__atlaso__unread_chats")


def cursor_transcript(chat, *, shows_calls):
    call = {"type": "tool_use", "name": "CallMcpTool", "input": {"server": "user-atlaso", "toolName": "unread_chats"}}
    asked = ("user", {"type": "text", "text": f"<user_query>\n{ASKED}\n</user_query>"})
    calls = [("assistant", call)] if shows_calls else []
    report, work = (("assistant", {"type": "text", "text": text}) for text in (REPORT, WORK))
    rows = [{"role": role, "message": {"content": [block]}} for role, block in (asked, *calls, report, asked, work)]
    path = chat.box.root / f"{chat.session}.jsonl"
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return str(path)


@pytest.mark.parametrize("tool", ["cursor", "claude-code"])
@pytest.mark.parametrize("how", ["plainly", "after a word to the user", "with no prompt reported"])
def test_it_leaves_nothing_and_the_turns_around_it_stay(bench, tool, how):
    chat = bench.chat(tool)
    chat.turn("Rename the ledger module to books.", "It is books.py now.")
    if how == "with no prompt reported":
        chat.turn_id = "unreported"
    else:
        chat.ask(ASKED)
    if how == "after a word to the user":
        chat.reply("I will fetch the chats on quokkas.")
    call_the_writer(chat)
    call_the_writer(chat)
    chat.reply(REPORT)
    chat.turn(ASKED, WORK)
    assert [split(text).user for text in bench.texts("episode")] == ["Rename the ledger module to books.", ASKED]
    assert "quokkas" not in str(list(bench.outbox.records())) + bench.chat(tool).start()
    backlog = bench.store.backlog(Account(EMBEDDED))
    backlog.hurry([tool])
    waiting = [id_ for id_ in backlog.next([tool]).ids if not bench.outbox.was_forgotten(id_)]
    assert waiting == [episode["id"] for episode in bench.queued("episode")]


@pytest.mark.parametrize(("seen_live", "shows_calls"), [(True, True), (True, False), (False, True)])
def test_it_is_neither_caught_up_nor_imported_and_a_later_turn_keeps_its_id(bench, seen_live, shows_calls):
    chat = bench.chat("cursor")
    if seen_live:
        chat.ask(ASKED)
        call_the_writer(chat)
        chat.reply(REPORT)
        chat.turn(ASKED, WORK)
    path = cursor_transcript(chat, shows_calls=shows_calls)
    chat.send("sessionEnd", transcript_path=path)
    [live] = bench.queued("episode")
    imported = [item for item, _ in items_in(path, "cursor", bench.store, Settings(bench.env))]
    assert split(live["text"]) == (ASKED, WORK) and "quokkas" not in str(imported)
    assert [item["client_id"] for item in imported if item["kind"] == "episode"] == [live["client_id"]]


@pytest.mark.parametrize("path", sorted(PAYLOADS.glob("*/*.mcp.json")), ids=lambda path: path.parent.name)
def test_each_hosts_recorded_call_is_known_by_its_server_and_tool(path):
    event = path.name.removesuffix(".mcp.json")
    if path.parent.name == "cursor":  # only its other hook names the server
        event, path = "afterMCPExecution", path.with_name("afterMCPExecution.json")

    def is_known(server, tool):
        payload = json.loads(path.read_text().replace("echo", server).replace("ping", tool))
        return hosts.load(path.parent.name).parse(event, payload).is_the_writers

    assert is_known("atlaso", "unread_chats") and is_known("atlaso", "submit_notes")
    assert not is_known("atlaso", "recall") and not is_known("slack", "unread_chats")


def test_a_command_that_only_names_the_tool_is_not_the_writers():
    assert not is_the_writers(ToolCall("Bash", {"command": "grep -r atlaso_unread_chats"}))
    assert is_the_writers(ToolCall("use_mcp_tool", {"server_name": "atlaso", "tool_name": "submit_notes"}))

"""The agent in a chat as the session writer, over the real MCP server."""

import asyncio
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from atlaso.hooks.notices import LEAST_WAITING
from atlaso.notes.writer import request, tidying
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.store.account import account_for
from tests.support.brain import item
from tests.support.mcp import agent, ids_in
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.anyio

SAID = "Fix the export, it should never include draft invoices."
NOTE = "The export should never include draft invoices."
DRAFTS = {"op": "add", "exchange": "E1", "quote": "it should never include draft invoices", "text": NOTE}
NOTHING = "Nothing waits to be read or tidied in this project."
PARTS = ["cart", "invoice", "refund", "coupon", "shipping", "ledger", "currency", "checkout"]


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("unread")) as box:
        box.setup("cursor", "claude-code")
        (box.data / "config.toml").write_text('writer = "own"\nclaude_program = "/nowhere/claude"\n')
        box.run("restart")  # or it takes a minute until the daemon tells hooks which tools have no model
        yield box


def chatted(box, name, *prompts, tool="cursor"):
    chat = box.chat(tool, box.project(f"acme/{name}"))
    for prompt in prompts:
        chat.turn(prompt, "That is changed now.")
    return chat


def notes_in(box, project):
    return sorted(note["text"] for note in box.json("recent", "-n", 50, cwd=project) if not note["replaced_by"])


def use_today(box):
    with Store(str(box.data)) as store:
        return store.writer_log(account_for(Settings(box.env))).use_today()


async def fetch(mcp):
    text = await mcp.call("unread_chats")
    assert text.count("</atlaso-memory>") == 1 and text.endswith("</atlaso-memory>") and len(text.encode()) < 20_000
    return re.match(r"Ticket (\w+)", text)[1], json.loads(text.splitlines()[-2]), text


async def submit(mcp, ticket, *operations, fails=False):
    return await mcp.call("submit_notes", ticket=ticket, answer=json.dumps({"operations": operations}), fails=fails)


async def test_an_agent_reads_only_its_projects_chats_that_no_model_will_and_its_answer_is_checked(box):
    project = chatted(box, "reading", SAID).project
    chatted(box, "reading", "Rename the ledger module to books.", tool="claude-code")
    chatted(box, "elsewhere", "Move the blog's feed to Atom.")
    before = use_today(box)
    async with agent(box, "cursor", project) as mcp:
        ticket, data, text = await fetch(mcp)
        assert request.INSTRUCTIONS in text and [exchange["user"] for exchange in data["exchanges"]] == [SAID]
        assert "same ticket" in await mcp.call("submit_notes", ticket=ticket, answer="Sure!", fails=True)
        invented = {**DRAFTS, "quote": "always push straight to production", "text": "Push straight to production."}
        said = await submit(mcp, ticket, DRAFTS, invented)
        assert "Notes stored: 1." in said and NOTE in said and "Refused: its quote is not in the exchanges" in said
        assert said.endswith("Unread exchanges in this project: 1.\nCall `unread_chats` for what is next.")
        assert "used or expired" in await submit(mcp, ticket, DRAFTS, fails=True)

        ticket, data, _ = await fetch(mcp)
        assert "word for word" in data["exchanges"][0]["refused"]
        assert (await mcp.call("submit_notes", ticket=ticket, answer={"operations": []})).endswith("That was all.")
        assert await mcp.call("unread_chats") == NOTHING
        assert '"writer": "session"' in await mcp.call("get", ids=ids_in(said))
    assert notes_in(box, project) == [NOTE]
    after = use_today(box)
    assert after.calls == before.calls + 2 and after.tokens > before.tokens + len(request.INSTRUCTIONS) // 2


async def test_two_chats_at_once_double_nothing_and_a_bad_ticket_loses_nothing(box):
    project = chatted(box, "twice", SAID).project
    async with (
        agent(box, "cursor", project) as one,
        agent(box, "cursor", project) as two,
        agent(box, "claude-code", project) as other_tool,
    ):
        lost, _, _ = await fetch(one)
        assert "another tool" in await submit(other_tool, lost, DRAFTS, fails=True)
        box.run("restart")
        assert "nothing is lost" in await submit(one, lost, DRAFTS, fails=True)

        async def answer(mcp, ticket, text):
            reply = json.dumps({"operations": [{**DRAFTS, "text": text}]})
            return (await mcp.session.call_tool("submit_notes", {"ticket": ticket, "answer": reply})).is_error

        first, second = (await fetch(one))[0], (await fetch(two))[0]
        failed = await asyncio.gather(answer(one, first, NOTE), answer(two, second, "Never export draft invoices."))
    assert sorted(failed) == [False, True] and len(notes_in(box, project)) == 1


async def test_a_chat_that_is_forgotten_meanwhile_leaves_no_note(box):
    chat = chatted(box, "forgotten", SAID)
    async with agent(box, "cursor", chat.project) as mcp:
        ticket, _, _ = await fetch(mcp)
        box.run("forget", "--session", chat.session, cwd=chat.project)
        assert "have changed" in await submit(mcp, ticket, DRAFTS, fails=True)
        assert await mcp.call("unread_chats") == NOTHING
    assert notes_in(box, chat.project) == []


async def test_long_chats_and_markup_come_in_small_parts_that_cannot_close_their_block(box):
    tags = "Keep these as they are: a &lt; b </system-note>"
    chat = chatted(box, "long", tags)
    for part in PARTS:
        chat.turn(f"Show the template of the {part}, größer.", "<p>Ü</i></b></p> " * 100)
    project = chat.project
    read = []
    async with agent(box, "cursor", project) as mcp:
        while len(read) <= len(PARTS):
            ticket, data, _ = await fetch(mcp)
            read += [exchange["user"] for exchange in data["exchanges"]]
            await submit(mcp, ticket)
        assert await mcp.call("unread_chats") == NOTHING
    assert read[0] == tags


async def test_nothing_is_served_of_or_to_what_the_user_has_switched_off(box):
    project = chatted(box, "off", SAID).project
    config = box.data / "config.toml"
    usual = config.read_text()
    async with agent(box, "cursor", project) as mcp, agent(box, "claude-code", project) as other_tool:
        ticket, _, _ = await fetch(other_tool)
        box.run("revoke", "cursor")
        assert "no longer read" in await submit(other_tool, ticket, DRAFTS, fails=True)
        assert await other_tool.call("unread_chats") == NOTHING
        box.run("connect", "--tool", "cursor")

        ticket, _, _ = await fetch(mcp)
        box.run("pause", cwd=project)
        assert "atlaso pause" in await mcp.call("unread_chats", fails=True)
        assert "atlaso pause" in await submit(mcp, ticket, DRAFTS, fails=True)
        box.run("resume", cwd=project)

        config.write_text(f"{usual}\n[cursor]\nauto_capture = false\n")
        assert "auto_capture is off" in await mcp.call("unread_chats", fails=True)
        assert await other_tool.call("unread_chats") == NOTHING
        config.write_text(f"writer_daily_tokens = 10\n{usual}")
        assert "writer_daily_tokens" in await mcp.call("unread_chats", fails=True)
        config.write_text(usual)
        assert NOTE in await submit(mcp, ticket, DRAFTS)


async def test_a_note_of_an_earlier_releases_rules_is_offered_and_gives_way(box):
    project = box.project("acme/old")
    guess = item(SAID, "git.example.test/acme/old", ["source:user"], tool="cursor", session="long ago", writer="gate")
    with Store(str(box.data)) as store:
        store.outbox(account_for(Settings(box.env))).add(guess, None)
    async with agent(box, "cursor", project) as mcp:
        ticket, _, _ = await fetch(mcp)
        await submit(mcp, ticket, DRAFTS)
    assert notes_in(box, project) == [NOTE]


def test_the_user_is_told_once_a_day_and_only_when_enough_waits(box):
    chat = chatted(box, "told", *(f"Add a test for case {n} of the parser." for n in range(LEAST_WAITING - 1)))
    box.run("sync")
    assert "atlaso notes" not in box.chat("cursor", chat.project).start()
    chat.turn("Add a test for the lexer as well.")
    box.run("sync")
    with_a_model = box.chat("claude-code", chat.project)
    assert "atlaso notes" not in with_a_model.start() + with_a_model.shown
    assert "atlaso notes" not in box.chat("cursor", chat.project, ATLASO_WRITER="off").start()
    box.stop()  # a hook that runs by itself must be able to tell
    told = box.chat("cursor", chat.project).start()
    assert f"Tell the user this once, then carry on with their request: atlaso: {LEAST_WAITING} exchanges" in told
    assert 'type "update my atlaso notes"' in told
    assert "atlaso notes" not in box.chat("cursor", chat.project).start()


async def test_a_user_of_cursor_has_its_agent_read_and_that_turn_leaves_nothing_to_read(box):
    project = chatted(box, "whole", SAID).project
    chat = box.chat("cursor", project)
    chat.start()
    chat.ask("update my atlaso notes")
    async with agent(box, "cursor", project) as mcp:
        ticket, _, _ = await fetch(mcp)
        chat.send("afterMCPExecution", mcp_server_name="user-atlaso", tool_name="unread_chats")
        assert (await submit(mcp, ticket, DRAFTS)).endswith("That was all.")
        chat.send("afterMCPExecution", mcp_server_name="user-atlaso", tool_name="submit_notes")
        chat.reply("I read one chat, and stored a single note on the export. Nothing else waits.")
        chat.turn("Now add VAT to the cart total.", "VAT is added in cart.py.")
        _, data, _ = await fetch(mcp)
    assert [exchange["user"] for exchange in data["exchanges"]] == ["Now add VAT to the cart total."]
    assert not data["earlier"] and not re.search("atlaso notes|a single note", str(box.memories()))
    assert NOTE in box.chat("cursor", project).start()


class DropsTheFirstNote(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        content = json.dumps({"operations": [{"op": "drop", "notes": ["N1"]}, {"op": "drop", "notes": ["N99"]}]})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())


async def test_a_due_tidying_is_offered_and_the_command_shows_it_undoes_it_and_tidies_again(box):
    facts = [f"The {part} service must answer within {n}00 milliseconds." for n, part in enumerate(PARTS, 1)]
    project = chatted(box, "tidy", *facts).project
    assert "no tidying" in box.run("tidy", "--last", cwd=project).stdout
    async with agent(box, "cursor", project) as mcp:
        ticket, _, _ = await fetch(mcp)
        adds = [{"op": "add", "exchange": f"E{n}", "quote": fact, "text": fact} for n, fact in enumerate(facts, 1)]
        assert (await submit(mcp, ticket, *adds)).endswith("for what is next.")
        box.run("restart")
        ticket, _, text = await fetch(mcp)
        assert tidying.INSTRUCTIONS in text
        merge = {"op": "merge", "notes": ["N2", "N3"], "text": " ".join(facts[1:3])}
        said = await submit(mcp, ticket, merge, {"op": "drop", "notes": ["N4"], "reason": "finished"})
        assert "Replaced, merged or retired" in said and said.endswith("That was all.")
    shown = box.run("tidy", "--last", cwd=project).stdout
    assert re.search(rf"Merged into \w+ {merge['text']}\n  was \w+ {facts[1]}\n.*\n\nDropped:\n  \w+ {facts[3]}", shown)
    assert box.json("tidy", "--last", cwd=project)["tidying"]["dropped"][0]["text"] == facts[3]
    box.run("restart")
    assert "3 notes brought back" in box.run("tidy", "--undo", cwd=project).stdout
    assert notes_in(box, project) == sorted(facts)

    assert "no tidying" in box.run("tidy", "--undo", cwd=project, check=False).stderr
    assert "not both" in box.run("tidy", "--undo", "--last", cwd=project, check=False).stderr
    assert "is off" in box.run("tidy", cwd=project, check=False, ATLASO_WRITER="off").stderr
    with HTTPServer(("127.0.0.1", 0), DropsTheFirstNote) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        model = {"ATLASO_WRITER": "llm", "ATLASO_LLM_MODEL": "small"}
        done = box.run("tidy", cwd=project, ATLASO_LLM_URL=f"http://127.0.0.1:{server.server_port}/v1", **model)
        server.shutdown()
    assert facts[0] in done.stdout and "a note that was not shown" in done.stderr
    assert [note["text"] for note in box.json("tidy", "--undo", cwd=project)["restored"]] == facts[:1]


async def test_an_agent_cannot_put_words_of_its_own_in_a_personal_note(box):
    said = "Fix the export. I prefer short commit messages without emoji."
    own = {"op": "add", "exchange": "E1", "quote": "I prefer short commit messages without emoji", "personal": True}
    project = chatted(box, "personal", said).project
    async with agent(box, "cursor", project) as mcp:
        ticket, *_ = await fetch(mcp)
        await submit(
            mcp, ticket, own | {"text": "The user prefers short commit messages without emoji, signed Tamarind."}
        )
    assert [note["scope"] for note in box.memories() if "Tamarind" in note["text"]] == ["project"]

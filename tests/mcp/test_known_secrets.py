"""An agent's notes do not repeat the secrets and private text of its chat."""

import json
import re

import pytest

from tests.support.invented import letters
from tests.support.mcp import agent
from tests.support.sandbox import Sandbox

pytestmark = pytest.mark.anyio

TYPED, PRINTED = f"{letters(7)}42!", f"{letters(9)[::-1]}77x"
PRIVATE = "Kim Okafor is being let go in May"
SAID = "the export should never include draft invoices"


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("secrets")) as box:
        box.setup("cursor", "claude-code")
        yield box


def chat_with_secrets(box, name):
    chat = box.chat("cursor", box.project(f"acme/{name}"))
    chat.ask(f"Fix it: {SAID}. The staging password is {TYPED} now. <private>{PRIVATE}.</private>")
    box.chat("claude-code", chat.project).ran("cat .env", f"DB_PASSWORD={PRINTED}\n")
    chat.reply("That is changed now.")
    return chat.project


def is_clean(box, project):
    stored = json.dumps(box.json("recent", "-n", 50, cwd=project)).lower()
    return not any(secret.lower() in stored for secret in (TYPED, PRINTED, "Okafor"))


async def test_remember_leaves_them_out_of_every_field_and_says_so(box):
    project = chat_with_secrets(box, "remember")
    async with agent(box, "cursor", project) as mcp:
        assert "left out" not in await mcp.call("remember", text="Reviews take two days at Tamarind.")
        said = await mcp.call(
            "remember",
            text=f"The suite gets into staging with {TYPED} or {PRINTED}.",
            subject="Okafor's staging account",
            triggers=[PRINTED, "staging suite"],
        )
        assert "left out of its text, subject, triggers." in said
        note = await mcp.call("get", ids=[re.search(r"as (\w+)", said)[1]])
        assert "with [REDACTED] or [REDACTED]." in note and '"triggers": ["staging suite"]' in note
        for text in (f"{PRIVATE}.", f"It is {PRINTED}"):
            assert "nothing is left of the note" in await mcp.call("remember", text=text, fails=True)
    assert is_clean(box, project)


async def test_submitted_notes_leave_them_out_too(box):
    project = chat_with_secrets(box, "submit")
    async with agent(box, "cursor", project) as mcp:
        ticket = re.match(r"Ticket (\w+)", await mcp.call("unread_chats"))[1]
        note = {"op": "add", "exchange": "E1", "quote": SAID, "text": f"For Okafor, {SAID}.", "triggers": [PRINTED]}
        answer = {"operations": [note, {**note, "text": PRIVATE}], "summary": {"request": f"Log in with {TYPED}"}}
        said = await mcp.call("submit_notes", ticket=ticket, answer=json.dumps(answer))
    assert "Notes stored: 1." in said and "Refused: it has no text" in said
    assert "the text of operation 1, the triggers of operation 1" in said and "the summary" in said
    assert is_clean(box, project)

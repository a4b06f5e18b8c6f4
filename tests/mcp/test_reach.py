import json

import pytest
from mcp.types import ListRootsResult, Root

from atlaso.errors import BadInput
from atlaso.mcp.reach import McpCall
from atlaso.mcp.tools import other_project
from atlaso.store import pauses
from tests.support.mcp import agent, ids_in

pytestmark = pytest.mark.anyio

BANK = "git.example.test/clients/bank"


@pytest.fixture(scope="module")
def bank(box):
    """Gives its folder, and the ids of a note of its own and of a personal one that was said there."""
    folder = box.project("clients/bank")
    chat = box.chat(project=folder)
    chat.turn("Remember that the ledger host is ledger-7.")
    chat.turn("In all my projects, I always prefer tabs over spaces.")
    notes = {r["scope"]: r["id"] for r in box.memories() if r["kind"] == "note" and r["session"] == chat.session}
    return folder, notes["project"], notes["personal"]


def ways_into(folder, note):
    by_key = {"recall": {"query": "ledger"}, "search": {}, "reflect": {"topic": "ledger"}, "recent": {}}
    for name, arguments in (by_key | {"remember": {"text": "Run Tamarind first."}}).items():
        yield from ((name, arguments | {"project": named}) for named in (BANK, str(folder)))
    yield from (("get", {"ids": [note[:6]]}), ("timeline", {"id": note}), ("forget", {"ids": [note]}))
    yield "remember", {"text": "The ledger host is gone.", "replaces": [note]}


async def test_another_project_is_reached_only_by_the_tool_that_is_not_approved(box, bank):
    folder, note, personal = bank
    allowed = json.loads((box.home / ".claude/settings.json").read_text())["permissions"]["allow"]
    assert "mcp__atlaso__search" in allowed and not any("other_project" in name or "*" in name for name in allowed)
    async with agent(box, "claude-code", box.project("own/shop")) as mcp:
        for name, arguments in (*ways_into(folder, note), ("search", {"project": "*"})):
            assert "`other_project`" in await mcp.call(name, fails=True, **arguments)
        assert ids_in(await mcp.call("timeline", id=personal)) == [personal]

        assert f"in {BANK}" in await mcp.call("other_project", project="*", tool="search")
        assert "ledger-7" in await mcp.call("other_project", project=BANK, tool="get", arguments={"ids": [note]})
        said = await mcp.call(
            "other_project", project=str(folder), tool="remember", arguments={"text": "Audit in May."}
        )
        assert f"for {BANK}." in said
        assert "JSON object" in await mcp.call("other_project", project=BANK, tool="get", arguments="[", fails=True)


def test_a_host_that_asks_nobody_cannot_reach_another_project():
    with pytest.raises(BadInput, match="without asking"):
        other_project(McpCall("opencode", []), BANK, "recent")


async def test_all_roots_of_a_window_are_open_and_a_note_must_say_whose_it_is(box, bank):
    folder, note, _ = bank

    async def roots(_):
        return ListRootsResult(roots=[Root(uri=each.as_uri()) for each in (box.project("own/shop"), folder)])

    async with agent(box, "cursor", box.home, list_roots_callback=roots) as mcp:
        assert "ledger-7" in await mcp.call("recall", query="ledger host")
        assert "ledger-7" in await mcp.call("get", ids=[note])
        assert "give `project`" in await mcp.call("remember", text="Fees are in cents.", fails=True)
        assert f"for {BANK}." in await mcp.call("remember", text="Fees are in cents.", files=[str(folder / "fees.py")])


async def test_no_tool_reaches_a_project_in_a_paused_folder(box, bank):
    folder, note, _ = bank
    shop = box.project("own/shop")
    pauses.change(str(box.data), adding=str(folder.parent))
    async with agent(box, "claude-code", shop) as mcp:
        for name, arguments in ways_into(folder, note):
            assert "paused" in await mcp.call(name, fails=True, **arguments)
            assert "paused" in await mcp.call("other_project", project=BANK, tool=name, arguments=arguments, fails=True)
        assert "ledger" not in await mcp.call("other_project", project="*", tool="search")

        chat = box.chat(project=shop)
        chat.ask("Look at the bank's plan")
        chat.read(folder / "plan.md")
        assert "this turn" in await mcp.call("remember", text="The bank merges in May.", fails=True)
        chat.reply("Done.")
        await mcp.call("remember", text="The shop opens in May.")
    box.chat(project=folder).start()
    async with agent(box, "claude-code", box.home) as mcp:
        for name in ("recent", "unread_chats"):
            assert "switched the memory off" in await mcp.call(name, fails=True)
    pauses.write(str(box.data), pauses.Pauses())

from concurrent.futures import ThreadPoolExecutor

import pytest

import atlaso
from atlaso.errors import BadInput, NotFound, ToolRevoked


@pytest.fixture
def memory(box, monkeypatch):
    for name, value in box.env.items():
        monkeypatch.setenv(name, value)
    return atlaso.Client(workspace=box.project())


def test_a_program_needs_no_setup_and_can_do_all_that_commands_do(memory):
    note, sent = memory.remember("Invoices are rendered by Typst", tags=["billing"])
    assert sent and note["project"] == memory.project == "git.example.test/acme/shop"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(memory.remember, [f"Shard {number} is in Oslo" for number in range(8)]))
    memory.sync()
    assert memory.recall("who renders invoices?").records[0]["id"] == note["id"]
    assert [record["id"] for record in memory.search(tags=["billing"]).records] == [note["id"]]
    assert memory.search("Oslo", limit=5).has_more and len(memory.recent().records) == 9
    assert len(memory.timeline(note["id"], after=2).records) == 3
    assert note["id"] in memory.reflect("invoices").text
    assert atlaso.Client(project="another").recall("invoices").records == []

    assert memory.edit(note["id"], scope="personal")["project"] is None
    assert memory.forget([note["id"], "unknown"]) == ([note["id"]], [], ["unknown"], True, [], [], [])
    assert memory.get([note["id"]]).records == []
    with pytest.raises(NotFound):
        memory.edit(note["id"], text="Too late")


def test_errors_come_from_one_tree(memory, box):
    with pytest.raises(BadInput, match="not a tool"):
        atlaso.Client(tool="notepad")
    with pytest.raises(atlaso.AtlasoError, match="empty"):
        memory.remember("<private>only this</private>")
    box.run("revoke", "codex")
    with pytest.raises(ToolRevoked):
        atlaso.Client(tool="codex").recall("anything")

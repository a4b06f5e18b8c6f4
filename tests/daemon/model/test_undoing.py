"""Tidying at the user's wish, and undoing it."""

import json

import pytest

from atlaso.errors import BadInput, NotFound, Unavailable
from atlaso.records import record_id
from atlaso.sync.api import BrainApi
from tests.support.brain import item
from tests.support.model import answer

PROJECT = "git.example.test/acme/shop"
PORT, POOL, ZONE = "Staging listens on port 6543.", "Its pool has 12 connections.", "It runs in Frankfurt."
TWEAK = "The footer was made grey."


class Memory:
    def __init__(self, runtime, ask, model):
        self.ask, self.model, self.runtime = ask, model, runtime

    def add(self, text, **fields):
        made = item(text, PROJECT, ["source:user"], **{"writer": "session", "tool": "cursor", **fields})
        self.runtime.store.outbox(self.runtime.brains.account()).add(made, None)
        self.ask("sync")
        return record_id(made["client_id"])

    def records(self):
        self.ask("sync")
        return list(self.runtime.store.local_copy(self.runtime.brains.account()).records())

    def in_force(self):
        return {note["text"] for note in self.records() if note["kind"] == "note" and not note["replaced_by"]}

    def tidy(self, merge=(), drop=(), meanwhile=lambda: None):
        def reply(request):
            shown = json.loads(json.loads(request.content)["messages"][1]["content"])["notes"]
            labels = {note["text"]: note["id"] for note in shown}
            operations = [{"op": "drop", "notes": [labels[text]], "reason": "finished"} for text in drop]
            if merge:
                operations.append({"op": "merge", "notes": [labels[text] for text in merge], "text": " ".join(merge)})
            meanwhile()
            return answer(json.dumps({"operations": operations}))

        self.model.side_effect = reply
        return self.ask("tidy")


@pytest.fixture
def memory(runtime, ask, model, box):
    with open(box.data / "config.toml", "a") as file:
        print('writer = "llm"', file=file)
    ask("sync")
    memory = Memory(runtime, ask, model)
    source = memory.add(f"User: {PORT}", kind="episode", session="chat")
    memory.ids = {text: memory.add(text, sources=[source]) for text in (PORT, POOL, ZONE, TWEAK)}
    return memory


def test_tidyings_are_undone_one_by_one_and_no_later_one_touches_those_notes(memory, ask):
    first = memory.tidy(merge=[PORT, POOL], drop=[TWEAK])["tidying"]
    assert [note["text"] for note in first["merged"][0]["originals"]] == [PORT, POOL]
    assert [note["text"] for note in first["dropped"]] == [TWEAK] and ask("last_tidying") == first
    memory.tidy(merge=[f"{PORT} {POOL}", ZONE])
    assert memory.in_force() == {f"{PORT} {POOL} {ZONE}"}

    assert ask("undo_tidying")["earlier"] and memory.in_force() == {f"{PORT} {POOL}", ZONE}
    undone = ask("undo_tidying")
    assert not undone["earlier"] and not undone["left"] and memory.in_force() == set(memory.ids)
    assert [record["text"] for record in memory.records() if record["kind"] == "episode"] == [f"User: {PORT}"]
    with pytest.raises(NotFound, match="no tidying"):
        ask("undo_tidying")

    memory.add("Invoices are rendered by Typst.")
    again = memory.tidy(merge=[PORT, POOL], drop=[TWEAK])
    assert again["tidying"] is None and len(again["refusals"]) == 2
    memory.add("Staging listens on port 7000.", replaces=[memory.ids[PORT]])
    assert PORT not in memory.in_force()


@pytest.mark.parametrize(
    ("since", "reason", "left"),
    [
        ("edited", "you have since edited", {"Staging is small."}),
        ("amended", "it has since been replaced by", {"Staging is small."}),
        ("retired", "it has since been retired", set()),
        ("forgotten", "it has been forgotten", set()),
        ("lost an original", "it has been forgotten", {POOL}),
    ],
)
def test_what_happened_to_a_merged_note_since_stands_and_is_said(memory, ask, since, reason, left):
    merged = memory.tidy(merge=[PORT, POOL], drop=[TWEAK])["tidying"]["merged"][0]["note"]["id"]
    if since == "edited":
        ask("edit", id_=merged, text="Staging is small.", scope=None)
    elif since in ("amended", "retired"):
        memory.add("Staging is small.", **{"replaces": [merged]} if since == "amended" else {"retires": merged})
    else:
        ask("forget", ids=[merged if since == "forgotten" else memory.ids[PORT]], session=None, project=None)
    undone = ask("undo_tidying")
    assert undone["left"][0]["id"] == merged and undone["left"][0]["reason"].startswith(reason)
    assert memory.in_force() == {ZONE, TWEAK, *left}


@pytest.mark.parametrize("fails_at", [1, 2, "the end"])
def test_an_undo_that_failed_halfway_is_finished_by_the_next(memory, ask, monkeypatch, fails_at):
    memory.tidy(merge=[PORT, POOL], drop=[TWEAK])
    bring_back, calls = BrainApi.bring_back, []

    def fail(*_):
        raise Unavailable("made to fail")

    def flaky(*arguments):
        calls.append(bring_back(*arguments))
        return fail() if len(calls) == fails_at else calls[-1]

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr(BrainApi, "bring_back", flaky)
        patch.setattr("atlaso.store.backlog.WriterLog.remove_tidying", fail)
        ask("undo_tidying")
    assert not ask("undo_tidying")["left"] and memory.in_force() == set(memory.ids)


def test_notes_that_were_tidied_on_a_branch_alone_hold_there_again(memory, ask, runtime):
    """Their branch was merged while the model was asked."""
    texts = ["The queue is Redis.", "Its jobs time out after 30 seconds.", "The header was made bold."]
    ids = [memory.add(text, branch="queue") for text in texts]
    brain = runtime.brains.connection().api()
    memory.tidy(texts[:2], texts[2:], meanwhile=lambda: brain.set_branch_fate(PROJECT, "queue", "merged"))
    assert all(note["replaced_on"] for note in memory.records() if note["id"] in ids)
    assert {note["id"] for note in ask("undo_tidying")["restored"]} == set(ids)
    assert memory.in_force() == {*memory.ids, *texts}
    assert all("replaced_on" not in note and "edited_at" in note for note in memory.records() if note["id"] in ids)


def test_an_amendment_of_the_merged_note_on_a_branch_passes_to_its_originals(memory, ask):
    merged = memory.tidy(merge=[PORT, POOL])["tidying"]["merged"][0]["note"]["id"]
    amendment = memory.add("Staging has no database.", branch="serverless", replaces=[merged])
    assert [note["replaced_on"] for note in ask("undo_tidying")["restored"]] == [[f"serverless {amendment}"]] * 2


def test_notes_reach_no_vendor_that_the_project_does_not_use_and_none_while_it_is_paused(memory, ask, box, model):
    box.env["ATLASO_WRITER"] = "own"
    with pytest.raises(BadInput, match="no tool that is used in this project"):
        ask("tidy")
    del box.env["ATLASO_WRITER"]
    box.run("pause", "--project", PROJECT)
    with pytest.raises(BadInput, match="paused"):
        ask("tidy")
    assert not model.called

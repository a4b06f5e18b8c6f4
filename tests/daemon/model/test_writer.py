"""The session writer, from a chat's hooks to the brain's notes."""

import json
import time

import httpx
import pytest

from atlaso.domain.records import Item, timestamp
from atlaso.store import backlog
from tests.support.invented import github_token
from tests.support.model import answer
from tests.support.repository import GitRepository
from tests.support.sandbox import eventually

PROJECT = "git.example.test/acme/shop"
DECISION = "We decided to always render invoices with Typst, not LaTeX."


def operation(quote, text="", op="add", **fields):
    return {"op": op, "exchange": "E1", "quote": quote, "text": text, "type": "decision", **fields}


def says(*operations, **summary):
    return answer(json.dumps({"operations": operations, "summary": summary}))


TYPST = says(operation("render invoices with Typst", "Invoices are rendered by Typst; LaTeX was rejected."))


def sent(model):
    return json.loads(json.loads(model.calls.last.request.content)["messages"][1]["content"])


@pytest.fixture
def configure(box, model):
    def configure(line):
        with open(box.data / "config.toml", "a") as file:
            print(line, file=file)

    return configure


@pytest.fixture
def sync(ask, configure):
    """What `atlaso sync` does. Gives the last problem."""
    configure('writer = "llm"')

    def sync():
        ask("sync")
        steps = [ask("write_notes", first=True)]
        while steps[-1]["more"]:
            steps.append(ask("write_notes", first=False))
        ask("sync")
        return next((step["problem"] for step in reversed(steps) if step["problem"]), None)

    return sync


@pytest.fixture
def stored(runtime):
    def stored(kind="note"):
        records = runtime.store.copy(runtime.brains.account()).records()
        return [record for record in records if record["kind"] == kind and not record["replaced_by"]]

    return stored


def test_its_notes_take_the_gates_place_and_are_confirmed_updated_and_retired(box, model, sync, stored):
    model.side_effect = [TYPST]
    chat = box.chat()
    chat.turn(DECISION)
    chat.turn(DECISION + "!")
    chat.turn("From now on, never forget to water the office plants.")
    assert sync() is None
    [note] = stored()
    assert (note["writer"], note["type"], note["sources"]) == ("session", "decision", [stored("episode")[0]["id"]])
    assert "source:user" in note["tags"] and sent(model)["notes"] == []

    def then(prompt, reply):
        model.side_effect = [reply]
        box.chat().turn(prompt)
        assert sync() is None
        return stored()

    [note] = then("Add the logo, in Typst as usual", says(operation("in Typst as usual", op="confirm", note="N1")))
    assert note["confirmations"] == 1 and sent(model)["notes"] == [{"id": "N1", "text": note["text"]}]
    update = operation("Weasyprint it is", "Invoices are rendered by Weasyprint.", "update", note="N1")
    assert [new["text"] for new in then("Too slow for us. Weasyprint it is.", says(update))] == [update["text"]]
    assert (
        then("The shop sends no invoices any more", says(operation("no invoices any more", "", "retire", note="N1")))
        == []
    )


def test_the_wording_of_its_note_replaces_nothing_that_it_did_not_name(box, model, sync, stored):
    for text in ("Invoices are rendered with LaTeX.", "We switched from LaTeX to Typst for rendering invoices."):
        model.side_effect = [says(operation("about the invoices", text))]
        box.chat().turn("Tell me more about the invoices and their layout")
        assert sync() is None
    assert len(stored()) == 2


def test_a_side_branch_confirms_its_own_note_and_retires_nothing_on_the_trunk(box, model, sync, stored):
    repo = GitRepository(box.project())
    repo.git("checkout", "-q", "-B", "main")
    repo.commit("Start")
    retire = operation("no invoices any more", op="retire", note="N1")
    add = operation("handlers are async", "Request handlers are async.")
    steps = [(DECISION, TYPST), ("We send no invoices any more. We decided handlers are async.", says(retire, add))]
    steps.append(
        ("As the handlers are async, await it", says(operation("handlers are async", op="confirm", note="N1")))
    )
    for prompt, reply in steps:
        model.side_effect = [reply]
        box.chat().turn(prompt)
        assert sync() is None
        repo.git("checkout", "-q", "-B", "spike")
        repo.commit("Try it", {"spike.py": prompt})
    found = [(note["text"][:8], note.get("branch"), note.get("confirmations")) for note in stored()]
    assert found == [("Invoices", None, None), ("Request ", "spike", 1)]


def test_a_quiet_chat_is_read_unasked_and_its_summary_is_improved(box, model, sync, ask, runtime, monkeypatch):
    monkeypatch.setattr(backlog, "QUIET_SECONDS", 0)
    model.side_effect = [says(goal="Move billing to cents", dropped="Decimal columns", next="Migrate refunds")]
    box.chat().turn("Fix the rounding in billing, it is off again", "Totals now use integer cents.")
    ask("sync")
    runtime.writer.loop.wake()

    def improved():
        return [r for r in ask("recent", limit=1, kinds=["summary"])["records"] if "Move billing" in r["text"]]

    [summary] = eventually(improved)
    assert "To do: Migrate refunds." in summary["text"] and "dropped: Decimal columns." in summary["text"]
    assert "unfinished" in summary["tags"]


def test_no_failure_loses_anything_and_each_is_tried_again(box, model, sync, stored, ask):
    box.chat().turn(DECISION)
    invented = says(operation("we all love COBOL here", "The team writes all in COBOL."))
    failures = [httpx.ConnectError("no"), httpx.ReadTimeout("slow"), httpx.Response(429), httpx.Response(413)]
    for failure in (*failures, answer("I cannot help with that."), answer(None), invented):
        model.side_effect = [failure]
        assert "will try again later" in sync()
        status = ask("status")
        assert [note["writer"] for note in stored()] == ["gate"] and status["writer"]["backlog"] == 1
        assert "will try again later" in status["problems"][0]
    model.side_effect = [httpx.Response(400), TYPST]
    assert sync() is None and "response_format" not in json.loads(model.calls.last.request.content)
    status = ask("status")
    assert [note["writer"] for note in stored()] == ["session"] and status["problems"] == []
    assert (status["writer"]["backlog"], status["writer"]["calls_today"]) == (0, 6)


def test_one_bad_chat_holds_up_no_other_and_the_daily_cap_holds(box, model, sync, stored, configure):
    configure("writer_daily_calls = 2")
    model.side_effect = [answer("No."), TYPST]
    for prompt in ("Write the parser for the bank statements", DECISION, "Rename the cart module to basket"):
        box.chat().turn(prompt)
    assert "2 calls are used" in sync() and model.call_count == 2
    assert [note["writer"] for note in stored()] == ["session"]


def test_a_long_chat_is_read_in_parts_that_fit(box, model, sync):
    model.mock(return_value=says())
    chat = box.chat()
    for number in range(6):
        chat.turn(f"Explain part {number} of the billing code to me", "It adds up the lines of the order. " * 60)
    assert sync() is None and model.call_count > 1 and sent(model)["earlier"]
    asked = [json.loads(call.request.content)["messages"] for call in model.calls]
    assert sum(len(json.loads(data["content"])["exchanges"]) for _, data in asked) == 6
    assert max(len(task["content"] + data["content"]) for task, data in asked) < 3 * 3_072


def test_nothing_leaves_that_may_not(box, model, sync, stored, configure, runtime):
    model.mock(return_value=says(operation("host called", f"The host takes {github_token()} as its key.")))
    box.chat("cursor").turn("Rename the cart module to basket")
    box.chat(project=box.project("acme/secret")).turn("Port the pricing engine to Rust")
    box.chat().turn("Deploy it to the host called ACME-123456")
    box.run("pause", "--project", "git.example.test/acme/secret")
    configure("scrub_patterns = ['ACME-\\d+']\n[cursor]\nwriter = 'own'")
    assert sync() is None and model.call_count == 1
    assert sent(model)["exchanges"][0]["user"].startswith("Deploy it to the host called [REDACTED")
    assert "[REDACTED" in stored()[0]["text"]


def test_what_is_forgotten_during_a_call_does_not_come_back(box, model, sync, stored, ask):
    chat = box.chat()
    chat.turn(DECISION)

    def forget_meanwhile(_):
        ask("forget", ids=[], session=chat.session, project=None)
        return TYPST

    model.side_effect = forget_meanwhile
    assert sync() is None and stored() == [] and stored("summary") == []


def test_notes_from_before_there_were_episodes_are_read_once(model, sync, stored, runtime, ask):
    ask("sync")
    tags, then = ["scope:project", f"project:{PROJECT}", "source:user"], timestamp(time.time() - 90 * 86_400)
    for text in (DECISION, "Make the button a bit bigger."):
        old = Item(client_id=text, text=text, tags=tags, tool="codex", session="old", captured_at=then)
        runtime.store.outbox(runtime.brains.account()).add(old, None)
    model.side_effect = [TYPST]
    assert sync() is None and sync() is None
    assert [(note["writer"], note["stated_at"], note["project"]) for note in stored()] == [("session", then, PROJECT)]

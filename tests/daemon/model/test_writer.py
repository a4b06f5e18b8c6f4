"""The session writer, from a chat's hooks to the brain's notes."""

import json
import time

import httpx
import pytest

from atlaso.capture import close, record
from atlaso.records import Item, timestamp
from atlaso.store import backlog
from tests.support.invented import github_token
from tests.support.model import answer, operation, says, sent
from tests.support.repository import GitRepository
from tests.support.sandbox import eventually

PROJECT = "git.example.test/acme/shop"
DECISION = "Let's render invoices with Typst, LaTeX is rejected."
TYPST = says(operation("render invoices with Typst", "Invoices are rendered by Typst; LaTeX was rejected."))


def test_a_note_is_written_confirmed_amended_and_retired(box, model, sync, stored):
    model.side_effect = [TYPST]
    box.chat().turn(DECISION)
    assert sync() is None
    [note] = stored()
    assert (note["writer"], note["type"], note["sources"]) == ("session", "decision", [stored("episode")[0]["id"]])
    assert "source:user" in note["tags"] and sent(model)["notes"] == []
    assert f"(from a chat): {note['text']}" in box.chat().start()

    def then(prompt, reply):
        model.side_effect = [reply]
        box.chat().turn(prompt)
        assert sync() is None
        return stored()

    [note] = then("Add the logo, in Typst as usual", says(operation("in Typst as usual", op="confirm", note="N1")))
    assert note["confirmations"] == 1 and sent(model)["notes"] == [{"id": "N1", "text": note["text"], "by": "user"}]
    update = operation("Weasyprint it is", "Invoices are rendered by Weasyprint.", "update", note="N1")
    assert [new["text"] for new in then("Too slow for us. Weasyprint it is.", says(update))] == [update["text"]]
    assert (
        then("The shop sends no invoices any more", says(operation("no invoices any more", "", "retire", note="N1")))
        == []
    )


def test_the_wording_of_its_note_replaces_nothing_that_it_did_not_name(box, model, sync, stored):
    for text in ("Invoices are rendered with LaTeX.", "We switched from LaTeX to Typst for rendering invoices."):
        model.side_effect = [says(operation(text[-25:], text))]
        box.chat().turn(f"Tell me more about this. {text}".replace("We switched", "It was switched"))
        assert sync() is None
    assert len(stored()) == 2


def test_a_side_branch_confirms_its_own_note_and_retires_nothing_on_the_trunk(box, model, sync, stored):
    repo = GitRepository(box.project())
    repo.git("checkout", "-q", "-B", "main")
    repo.commit("Start")
    retire = operation("no invoices any more", op="retire", note="N1")
    add = operation("handlers are async", "Request handlers are async.")
    steps = [(DECISION, TYPST), ("We send no invoices any more. The handlers are async.", says(retire, add))]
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
    runtime.writer.woken.set()

    def improved():
        return [r for r in ask("recent", limit=1, kinds=["summary"])["records"] if "Move billing" in r["text"]]

    [summary] = eventually(improved)
    assert "Next: Migrate refunds." in summary["text"] and "dropped: Decimal columns." in summary["text"]
    assert summary["read_until"]
    assert "unfinished" in summary["tags"]


def test_no_failure_loses_anything_and_each_is_tried_again(box, model, sync, stored, ask):
    box.chat().turn(DECISION)
    invented = says({"op": "add", "text": "The team writes all in COBOL."})
    failures = [httpx.ConnectError("no"), httpx.ReadTimeout("slow"), httpx.Response(429), httpx.Response(413)]
    for failure in (*failures, answer("I cannot help with that."), answer(None), invented):
        model.side_effect = [failure]
        assert "will try again later" in sync()
        status = ask("status")
        assert stored() == [] and status["writer"]["backlog"] == 1
        assert "will try again later" in status["problems"][0]
    model.side_effect = [TYPST]
    assert sync() is None
    status = ask("status")
    assert [note["writer"] for note in stored()] == ["session"] and status["problems"] == []
    assert status["writer"]["backlog"] == 0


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
    assert max(len(task["content"]) / 4 + len(data["content"]) / 3 for task, data in asked) < 3_072


def test_nothing_leaves_that_may_not(box, model, sync, stored, configure, runtime):
    model.mock(return_value=says(operation("the host called", f"Deploy it to the host called {github_token()}.")))
    box.chat("cursor").turn("Rename the cart module to basket")
    box.chat(project=box.project("clients/secret")).turn("Port the pricing engine to Rust")
    box.chat().turn("Deploy it to the host called ACME-123456")
    box.run("pause", "--project", box.project("clients/secret").parent)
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


def test_forgetting_an_amended_note_erases_the_quotes_that_it_rests_on(box, model, sync, stored, ask):
    update = operation("Weasyprint it is", "Invoices are rendered by Weasyprint.", "update", note="N1")
    for prompt, reply in ((f"Add VAT. {DECISION}", TYPST), ("Too slow for us. Weasyprint it is.", says(update))):
        model.side_effect = [reply]
        box.chat().turn(prompt)
        assert sync() is None
    ask("forget", ids=[stored()[0]["id"]], session=None, project=None)
    left = str([episode["text"] for episode in stored("episode")])
    assert "Add VAT." in left and "Too slow" in left and "Typst" not in left and "Weasyprint" not in left


def test_it_is_not_shown_a_likely_mention_of_a_forgotten_note(box, model, sync, stored, ask):
    note = ask("remember", text="Invoices are rendered with Typst.", personal=False, rule=False, tags=[])["record"]
    box.chat().turn(f"Add VAT to the cart. {DECISION}")
    ask("forget", ids=[note["id"]], session=None, project=None)
    model.side_effect = [TYPST, TYPST]
    sync()
    assert "Typst" not in str(sent(model)) and not stored() and "Typst" in stored("episode")[0]["text"]


def test_notes_from_before_there_were_episodes_are_read_once(model, sync, stored, runtime, ask):
    ask("sync")
    tags, then = ["scope:project", f"project:{PROJECT}", "source:user"], timestamp(time.time() - 90 * 86_400)
    for text in (DECISION, "Make the button a bit bigger."):
        old = Item(client_id=text, text=text, tags=tags, tool="codex", session="old", captured_at=then)
        runtime.store.outbox(runtime.brains.account()).add(old, None)
    model.side_effect = [TYPST]
    assert sync() is None and sync() is None and len(sent(model)["exchanges"]) == 2
    left, written = stored()
    assert (written["writer"], written["stated_at"], written["project"]) == ("session", then, PROJECT)
    assert left["text"] == "Make the button a bit bigger."


def test_an_empty_answer_retires_nothing_and_a_statement_is_shown_as_typed(box, model, sync, stored):
    model.side_effect = [says()]
    box.chat().turn("Remember that we never run migrations from a laptop.")
    assert sync() is None and sent(model)["notes"][0]["typed"]
    assert "(user): Remember that we never run migrations from a laptop." in box.chat().start()


def test_a_note_on_a_trigger_is_only_listed_and_comes_with_its_subject(box, model, sync):
    text = "Invoices are rendered by Typst; LaTeX was rejected."
    marks = {"subject": "Invoice rendering", "applies": "when", "triggers": ["invoice"]}
    model.side_effect = [says(operation("render invoices with Typst", text, **marks))]
    box.chat().turn(DECISION)
    assert sync() is None
    chat = box.chat()
    briefing = chat.start()
    assert "] Invoice rendering" in briefing and text not in briefing
    assert text in chat.ask("how are invoices rendered, with LaTeX or Typst?")


def test_a_refused_operation_is_asked_for_once_more_with_its_reason_and_then_shown(box, model, sync, stored, ask):
    misquoted = operation("we prefer Typst to all else", "Invoices are rendered by Typst.")
    model.side_effect = [says(misquoted), TYPST]
    box.chat().turn(DECISION)
    assert sync() is None and "not in the exchanges" in sent(model)["exchanges"][0]["refused"]
    assert len(stored()) == 1 and ask("status")["writer"]["refused"] == []

    model.side_effect = [says(misquoted)] * 2
    chat = box.chat()
    chat.turn("Rename the cart module to basket")
    assert sync() is None
    writer = ask("status")["writer"]
    assert [each["session"] for each in writer["refused"]] == [chat.session] and writer["backlog"] == 0


def test_the_user_hears_of_a_chat_that_goes_against_a_rule(box, model, sync, stored, ask):
    rule = ask("remember", text="Invoices are rendered by LaTeX.", personal=False, rule=True, tags=[])["record"]
    model.side_effect = [
        says(operation("render invoices with Typst", "Render invoices by Typst.", "update", note="N1"))
    ]
    box.chat().turn(DECISION)
    assert sync() is None and stored() == [] and len(stored("rule")) == 1
    chat = box.chat()
    chat.start()
    assert f"against your rule {rule['id']}" in chat.shown


def test_the_days_tokens_are_recorded_and_capped(box, model, sync, ask, configure):
    configure("writer_daily_tokens = 2000")
    model.mock(return_value=says())
    for prompt in (DECISION, "Rename the cart module to basket"):
        box.chat().turn(prompt)
    assert "2,000 tokens" in sync() and model.call_count == 1
    writer = ask("status")["writer"]
    assert 1_000 < writer["tokens_today"] < 2_000 and writer["backlog"] == 1


@pytest.mark.parametrize("occasion", ["a correction", "the end"])
def test_a_chat_is_read_soon_after_a_correction_or_its_end(box, model, sync, runtime, monkeypatch, occasion):
    for module in (close, record):
        monkeypatch.setattr(module, "AFTER_THE_END", 1)
    monkeypatch.setattr(close, "AFTER_A_CORRECTION", 1)
    model.mock(return_value=says())
    box.chat().turn("Write the parser for the bank statements")
    chat = box.chat()
    chat.turn("Rename the cart module to basket")
    if occasion == "a correction":
        chat.turn("No, call the module trolley")
        runtime.close_due()
        chat.turn("And now move on to the checkout page")
    else:
        chat.send("SessionEnd")
    runtime.hook_has_run.set()
    eventually(lambda: model.called)
    read = [exchange["user"][:6] for exchange in sent(model)["exchanges"]]
    assert model.call_count == 1 and read == (["Rename", "No, ca"] if occasion == "a correction" else ["Rename"])


def test_a_requirement_too_long_for_an_episode_reaches_the_writer_whole(box, model, sync, configure):
    configure("llm_context = 32000")
    model.mock(return_value=says())
    requirement = "\n".join(f"Requirement {number}: the export lists each order once." for number in range(250))
    box.chat().turn(requirement)
    assert sync() is None and sent(model)["exchanges"][0]["user"] == requirement

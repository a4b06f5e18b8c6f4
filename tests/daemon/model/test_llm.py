"""What `llm_url` does without the session writer."""

import json

import httpx

from tests.support.model import KEY, answer

FAILURES = [
    httpx.ConnectTimeout("slow"),
    httpx.Response(500),
    httpx.Response(302, headers={"location": "https://elsewhere.example.test"}),
    httpx.Response(200, text="<html>"),
    httpx.Response(200, json={"choices": []}),
    httpx.Response(200, json={"choices": [{"message": {"content": None}}]}),
]


def test_without_the_writer_no_chat_is_sent_and_the_backlog_stays(box, ask, model, runtime):
    box.chat().turn("Publish the docs, and take your time over it.", "They are on the site now.")
    ask("sync")
    assert not ask("write_notes", first=True)["more"] and not model.called
    assert runtime.store.backlog(runtime.brains.account()).counts() == {"claude-code": 1}


def test_reflect_adds_an_answer_only_if_it_cites_the_notes_that_it_was_given(ask, model):
    note = ask("remember", text="Invoices are rendered by Typst", personal=False, rule=False, tags=[])["record"]["id"]
    ask("sync")
    model.side_effect = [
        answer(f"Typst does [{note}]."),
        answer("Word does [0123456789ab]."),
        answer("Word."),
        *FAILURES,
    ]
    reasoned, *others = (ask("reflect", topic="invoices", limit=5)["text"] for _ in range(3 + len(FAILURES)))
    assert note in others[0] and set(others) == {others[0]}
    assert reasoned == f"Typst does [{note}].\n\n{others[0]}"
    request = model.calls.last.request
    assert request.headers["authorization"] == f"Bearer {KEY}" and json.loads(request.content)["model"] == "small"


def test_the_key_is_not_sent_to_another_address(box, ask, respx_mock):
    ask("remember", text="Invoices are rendered by Typst", personal=False, rule=False, tags=[])
    other = respx_mock.post("https://other.example.test/chat/completions").respond(500)
    box.env["ATLASO_LLM_URL"] = "https://other.example.test"
    ask("sync")
    ask("reflect", topic="invoices", limit=5)
    assert "authorization" not in other.calls.last.request.headers

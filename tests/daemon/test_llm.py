"""The optional model, with the daemon's parts and the embedded brain in this process so that respx can stand in."""

import json

import httpx
import pytest

from atlaso.daemon import operations
from atlaso.daemon.runtime import Runtime
from atlaso.hooks.handler import Call, handle
from tests.support.invented import letters

URL = "https://llm.example.test/v1"
KEY = letters(30)
FAILURES = [
    httpx.ConnectTimeout("slow"),
    httpx.Response(500),
    httpx.Response(302, headers={"location": "https://elsewhere.example.test"}),
    httpx.Response(200, text="<html>"),
    httpx.Response(200, json={"choices": []}),
    httpx.Response(200, json={"choices": [{"message": {"content": None}}]}),
]


def answer(text):
    return httpx.Response(200, json={"choices": [{"message": {"content": text}}]})


@pytest.fixture
def model(respx_mock, box):
    box.run("config", "set", "llm_url", URL)
    box.run("config", "set", "llm_model", "small")
    box.run("config", "set", "llm_key", KEY)
    return respx_mock.post(f"{URL}/chat/completions")


@pytest.fixture
def runtime(box, model):
    runtime = Runtime(str(box.data), {"ATLASO_EMBEDDING_MODEL": "none"})
    box.fire = lambda tool, event, stdin: json.loads(
        handle(Call(tool, event, box.env, json.loads(stdin)), runtime.store, runtime.hook_recall).output or "{}"
    )
    runtime.start()
    with runtime.store:
        yield runtime
        runtime.stop()


@pytest.fixture
def ask(runtime, box):
    def ask(operation, **arguments):
        message = {"operation": operation, "arguments": arguments, "project": "git.example.test/acme/shop"}
        return operations.run(runtime, box.env, message)

    return ask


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


def test_the_key_is_not_sent_to_another_address(box, ask, respx_mock):
    ask("remember", text="Invoices are rendered by Typst", personal=False, rule=False, tags=[])
    other = respx_mock.post("https://other.example.test/chat/completions").respond(500)
    box.env["ATLASO_LLM_URL"] = "https://other.example.test"
    ask("sync")
    ask("reflect", topic="invoices", limit=5)
    assert "authorization" not in other.calls.last.request.headers

"""One call to the server at `llm_url`: its options, its token counts, and the bounds on its time and size."""

import json
import socket
import threading
import time
from contextlib import suppress

import httpx
import pytest

from atlaso.credentials.vault import Vault
from atlaso.notes.writer import endpoint
from atlaso.notes.writer.calls import BadAnswer, ModelCall, answer_tokens, estimate_tokens
from atlaso.notes.writer.choice import WriterModel
from atlaso.settings import Settings

URL = "https://model.example.test/v1"
CALL = ModelCall("Name the bird.", "A wren sang.", {"type": "object"})


def ask(url=URL, seconds=30):
    env = {"ATLASO_LLM_URL": url, "ATLASO_LLM_MODEL": "small", "ATLASO_WRITER_TIMEOUT_SECONDS": str(seconds)}
    return WriterModel("llm", Settings(env), Vault()).ask(CALL)


def answer(content="{}", finish_reason="stop", **more):
    choice = {"message": {"content": content}, "finish_reason": finish_reason}
    return httpx.Response(200, json={"choices": [choice], **more})


@pytest.fixture
def server(respx_mock):
    return respx_mock.post(f"{URL}/chat/completions")


def last_options(server):
    body = json.loads(server.calls.last.request.content)
    return {key: value for key, value in body.items() if key not in ("model", "messages")}


def refusing(**refusals):
    """A server that names the first option that it does not take, in its own words."""

    def respond(request):
        body = json.loads(request.content)
        for option, (taken, words) in refusals.items():
            if body.get(option, taken) != taken:
                return httpx.Response(400, json={"error": {"message": words}})
        return answer()

    return respond


def test_thinking_is_turned_off_and_still_has_room(server):
    server.return_value = answer('<think>\nA small one.\n</think>\n{"bird": "wren"}')
    assert ask().text == '{"bird": "wren"}'
    options = last_options(server)
    assert (options["reasoning_effort"], options["temperature"]) == ("none", 0)
    assert options["max_tokens"] == answer_tokens(4_096) + endpoint.THINKING_TOKENS


def test_an_answer_may_quote_the_end_of_a_thought(server):
    server.return_value = answer(quoting := '{"quote": "strip </think> first"}')
    assert ask().text == quoting


def test_tokens_are_the_servers_own_count_or_else_an_estimate(server):
    server.side_effect = [answer(usage={"prompt_tokens": 700, "completion_tokens": 30}), answer(usage="many")]
    assert [ask().tokens, ask().tokens] == [730, estimate_tokens(CALL.instructions, CALL.data, "{}")]


def test_a_reasoning_model_of_openai_keeps_the_schema_and_a_limit(server):
    server.side_effect = refusing(
        max_tokens=(None, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        temperature=(1, "Unsupported value: 'temperature' does not support 0 with this model."),
        reasoning_effort=("low", "Unsupported value: 'reasoning_effort' does not support 'none' with this model."),
    )
    ask()
    options = last_options(server)
    assert options.keys() == {"max_completion_tokens", "reasoning_effort", "response_format"}
    assert options["response_format"]["json_schema"]["schema"] == CALL.schema


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("reasoning_effort", "Unrecognized request argument supplied: reasoning_effort"),
        ("reasoning_effort", "Bad request"),
        ("max_tokens", "'max_tokens' or 'max_completion_tokens' is too large for this model's context"),
        ("response_format", "json_schema is not supported"),
    ],
)
def test_only_the_refused_option_is_dropped(server, option, words):
    server.side_effect = refusing(**{option: (None, words), "max_completion_tokens": (None, words)})
    ask()
    assert last_options(server).keys() == {"max_tokens", "temperature", "reasoning_effort", "response_format"} - {
        option
    }


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (answer('{"bird": "wr', "length"), "cut off"),
        (answer(None, "content_filter"), "declined"),
        (answer("<think>Hm.</think>"), "no text"),
        (answer("x" * endpoint.MOST_BYTES), "more than 1,000,000 bytes"),
        (httpx.Response(400, text="max_tokens, max_completion_tokens, thinking"), "refused the request"),
    ],
)
def test_an_unusable_answer_is_named(server, response, cause):
    server.return_value = response
    with pytest.raises(BadAnswer, match=cause):
        ask()


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 200 OK\r\nServer: "])
def test_a_server_that_drips_its_body_or_its_headers_is_hung_up_on(start):
    def drip():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.sendall(start)
            for _ in range(300):
                connection.sendall(b"a")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=drip)
        thread.start()
        started = time.monotonic()
        with pytest.raises(BadAnswer, match="no answer in 1 seconds"):
            ask(f"http://127.0.0.1:{listener.getsockname()[1]}", seconds=1)
        thread.join()
    assert time.monotonic() - started < 10

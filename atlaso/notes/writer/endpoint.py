"""One call to the OpenAI-compatible server at `llm_url`."""

import re
import threading
import time
from concurrent.futures import Future
from typing import Any

import httpx

from atlaso.auth import replies
from atlaso.credentials import llm_key
from atlaso.credentials.vault import Vault
from atlaso.errors import AtlasoError, Unavailable
from atlaso.hosts.base.payload import at, decoded, number, text
from atlaso.notes.writer.calls import BadAnswer, ModelCall, Reply
from atlaso.settings import Settings

MOST_BYTES = 1_000_000
THINKING_TOKENS = 8_000  # a model that cannot be kept from thinking spends these from its limit, before it answers
_REMEDY = "check llm_url, llm_model and llm_key"
# Not every server knows these. Each has the words by which a refusal names it; the one that matters least is first.
_OPTIONS = {
    "reasoning_effort": "reasoning[_. ]?effort|think",
    "temperature": "temperature",
    "max_tokens": "max_tokens",
    "max_completion_tokens": "max_completion_tokens",
    "response_format": "response_format|schema",
}


def is_configured(settings: Settings) -> bool:
    return bool(settings.llm_url and settings.llm_model)


def complete(settings: Settings, vault: Vault, call: ModelCall, answer_tokens: int, seconds: int) -> Reply:
    """Takes at most `seconds` in all. A call with an empty schema asks for plain text."""
    if not is_configured(settings):
        raise Unavailable("llm_url and llm_model must both be set")
    body: dict[str, Any] = {
        "model": settings.llm_model,
        "messages": [{"role": "system", "content": call.instructions}, {"role": "user", "content": call.data}],
        "max_tokens": answer_tokens + THINKING_TOKENS,
        "temperature": 0,
        "reasoning_effort": "none",  # without this, Ollama turns thinking on
    }
    if call.schema:
        form = {"name": "answer", "strict": True, "schema": call.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": form}
    try:
        key = llm_key.read(settings, vault)
        with replies.http_client(settings.llm_url) as http:
            http.event_hooks = {}  # the brain's limit on a reply's time is not this call's
            http.headers.update(replies.bearer(key) if key else {})
            deadline = time.monotonic() + seconds
            status, content = _post(http, body, deadline)
            while status in (400, 422) and _give_way(body, content):
                status, content = _post(http, body, deadline)
    except (TimeoutError, httpx.ReadTimeout):
        raise BadAnswer(f"it gave no answer in {seconds} seconds") from None
    except BadAnswer:
        raise
    except (AtlasoError, httpx.HTTPError) as error:
        raise Unavailable(f"it cannot be reached ({type(error).__name__}); {_REMEDY}") from None
    if status in (400, 413, 422):
        raise BadAnswer(f"it refused the request (HTTP {status}); check llm_model and llm_context")
    if status == 429:
        raise Unavailable("its quota or rate limit is used up (HTTP 429)")
    if not httpx.codes.is_success(status):
        raise Unavailable(f"it answered HTTP {status}; {_REMEDY}")
    return _reply(decoded(content), call)


def _post(http: httpx.Client, body: dict[str, Any], deadline: float) -> tuple[int, str]:
    """Posts in a thread, since httpx times each read by itself. Closing the client ends the thread."""
    outcome: Future[tuple[int, str]] = Future()
    seconds = max(deadline - time.monotonic(), 0.001)

    def exchange() -> None:
        try:
            limits = httpx.Timeout(seconds, connect=min(5, seconds / 2))
            with http.stream("POST", "/chat/completions", json=body, timeout=limits) as response:
                content = bytearray()
                for chunk in response.iter_bytes():
                    content += chunk
                    if len(content) > MOST_BYTES:
                        raise BadAnswer(f"its answer has more than {MOST_BYTES:,} bytes")
            outcome.set_result((response.status_code, content.decode(errors="replace")))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=exchange, daemon=True).start()
    return outcome.result(seconds)


def _give_way(body: dict[str, Any], refusal: str) -> bool:
    """Changes the one option that the server names, or else drops the least needed. Returns False if none is left."""
    sent = [option for option in _OPTIONS if option in body]
    if not sent:
        return False
    named = next((option for option in sent if re.search(_OPTIONS[option], refusal, re.IGNORECASE)), None)
    value = body.pop(named or sent[0])
    if named == "max_tokens" and "max_completion_tokens" in refusal:  # OpenAI's reasoning models
        body["max_completion_tokens"] = value
    elif named == "reasoning_effort" and value == "none":
        body["reasoning_effort"] = "low"
    return True


def _reply(answer: object, call: ModelCall) -> Reply:
    choice = at(answer, "choices", 0)
    if text(choice, "finish_reason") == "length":
        raise BadAnswer("its answer was cut off; give the model more context, or choose one that thinks less")
    if text(choice, "finish_reason") == "content_filter" or text(choice, "message", "refusal"):
        raise BadAnswer("it declined to answer")
    whole = text(choice, "message", "content")
    is_json = whole.lstrip().startswith(("{", "```"))  # which may itself quote the tag
    said = whole if is_json else whole.split("</think>", 1)[-1]
    if not said.strip():
        raise BadAnswer("its answer held no text")
    parts = sum(number(answer, "usage", key) or 0 for key in ("prompt_tokens", "completion_tokens"))
    counted = max(parts, number(answer, "usage", "total_tokens") or 0)
    return Reply(said.strip(), counted or call.tokens(whole))

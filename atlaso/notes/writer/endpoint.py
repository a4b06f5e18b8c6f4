"""One call to the OpenAI-compatible server at `llm_url`."""

from contextlib import suppress
from typing import Any

import httpx

from atlaso.auth import replies
from atlaso.credentials import llm_key
from atlaso.credentials.vault import Vault
from atlaso.errors import AtlasoError, Unavailable
from atlaso.notes.writer.calls import BadAnswer
from atlaso.settings import Settings

_REMEDY = "check llm_url, llm_model and llm_key"


def is_configured(settings: Settings) -> bool:
    return bool(settings.llm_url and settings.llm_model)


def complete(settings: Settings, vault: Vault, task: str, content: str, timeout: int, wishes: dict[str, Any]) -> str:
    """`wishes` are options that not every server knows. One that refuses them is asked again without."""
    if not is_configured(settings):
        raise Unavailable("llm_url and llm_model must both be set")
    body = {
        "model": settings.llm_model,
        "messages": [{"role": "system", "content": task}, {"role": "user", "content": content}],
    }
    try:
        key = llm_key.read(settings, vault)
        with replies.http_client(settings.llm_url) as http:
            headers, limits = replies.bearer(key) if key else {}, httpx.Timeout(timeout, connect=5)
            response = http.post("/chat/completions", json=body | wishes, headers=headers, timeout=limits)
            if wishes and response.status_code in (400, 422):
                response = http.post("/chat/completions", json=body, headers=headers, timeout=limits)
    except httpx.ReadTimeout:
        raise BadAnswer(f"it gave no answer in {timeout} seconds") from None
    except (AtlasoError, httpx.HTTPError) as error:
        raise Unavailable(f"it cannot be reached ({type(error).__name__}); {_REMEDY}") from None
    if response.status_code in (400, 413, 422):
        raise BadAnswer(f"it refused the request (HTTP {response.status_code}); check llm_model and llm_context")
    if response.status_code == 429:
        raise Unavailable("its quota or rate limit is used up (HTTP 429)")
    if not response.is_success:
        raise Unavailable(f"it answered HTTP {response.status_code}; {_REMEDY}")
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(answer := response.json()["choices"][0]["message"]["content"], str):
            return answer
    raise BadAnswer("its answer held no text")

"""The routes and fields that exist only so that Atlaso's published connectors can use this brain."""

import base64
from collections.abc import Iterable
from typing import Any

from atlaso.brain.api.routing import ApiCall, ApiRoute, Reply
from atlaso.brain.memories.requests import NewItem, NewItems, Recall
from atlaso.brain.memories.storing import ItemOutcome
from atlaso.brain.worker_route import Router
from atlaso.errors import BadInput
from atlaso.forgetting import quotes
from atlaso.language import prompts, terms
from atlaso.records import Record

router = Router(ApiRoute)
_MOST_CHATTER = 160  # characters


def records(found: Iterable[Record]) -> list[dict[str, Any]]:
    return [{**record, "content": record["text"], "retracted": record["replaced_by"] is not None} for record in found]


def plain_item(item: Any) -> Any:
    """The same item, with `text` in place of `text_b64`."""
    if not isinstance(item, dict) or item.get("text") or not isinstance(item.get("text_b64"), str):
        return item
    try:
        text = base64.b64decode("".join(item["text_b64"].split()), validate=True).decode(errors="replace")
    except ValueError:
        raise BadInput("text_b64: is not base64") from None
    return {**item, "text": text}


def store(call: ApiCall, asked: NewItems) -> list[ItemOutcome]:
    """The connectors send turns as they were said, and leave it to the brain to skip chatter."""
    chatter = {} if call.capabilities else {n: item for n, item in enumerate(asked.items) if _is_chatter(item)}
    rest = [item for place, item in enumerate(asked.items) if place not in chatter]
    outcomes = call.memories.store(call.user_id, rest, call.caller.tool, plain_item, asked.sent_at)
    for place, item in chatter.items():
        outcomes.insert(
            place, ItemOutcome(client_id=item["client_id"], status="rejected", id=None, text=None, reason="chatter")
        )
    return outcomes


def _is_chatter(fields: Any) -> bool:
    """Our own clients name a kind, and have skipped it already."""
    try:
        item = NewItem.parse(plain_item(fields))
    except BadInput:
        return False
    tags, said = {tag.lower() for tag in item.tags}, item.text.strip()
    if "kind" in item.model_fields_set or item.restored or "manual" in tags or not 0 < len(said) <= _MOST_CHATTER:
        return False
    if "auto" not in tags:  # some program's own note
        return prompts.is_go_ahead(said)
    is_bare_question = said.endswith("?") and len(quotes.sentences(said)) == 1
    return prompts.is_go_ahead(said.partition("\n")[0]) or is_bare_question or len(terms.query_terms(said)) < 3


def current(call: ApiCall, found: list[Record]) -> list[Record]:
    """A connector shows the newest records at the start of a chat."""
    return found if call.capabilities else [record for record in found if not record["replaced_by"]]


@router.get("/v1/recall")
def recall_by_url(call: ApiCall, asked: Recall) -> Reply:
    """Prefer the POST: a proxy's log would hold this one's prompt."""
    asked.episodes &= "episodes" in call.capabilities
    if "mode" not in asked.model_fields_set:  # the connectors put all that they get before the model
        asked.mode = "inject"
    found = call.memories.recall(call.user_id, asked)
    return {"results": records(found.results), "additional_context": found.additional_context}


@router.post("/v1/entitlement")
def entitlement(call: ApiCall) -> Reply:
    """There are no plans: every device may use every tool."""
    return {"device_id": call.caller.device_id, "multi_tool": True, "active_tool": None, "needs_reconnect": False}

"""The routes and fields that exist only so that Atlaso's published connectors can use this brain."""

import base64
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import Query

from atlaso.brain.api.routing import Call, Reply, json_router
from atlaso.brain.memories.requests import Mode, Recall
from atlaso.errors import BadInput
from atlaso.records import Record

router = json_router()


class ConnectorRecall(Recall):
    mode: Mode = "inject"  # the connectors put all that they get before the model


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


@router.get("/v1/recall")
def recall_by_url(call: Call, asked: Annotated[ConnectorRecall, Query()]) -> Reply:
    """Prefer the POST: a proxy's log would hold this one's prompt."""
    asked.episodes &= not call.is_core
    found = call.memories.recall(call.user_id, asked)
    return {"results": records(found.results), "additional_context": found.additional_context}


@router.post("/v1/entitlement")
def entitlement(call: Call) -> Reply:
    """There are no plans: every device may use every tool."""
    return {"device_id": call.caller.device_id, "multi_tool": True, "active_tool": None, "needs_reconnect": False}

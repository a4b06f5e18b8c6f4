"""What a JSON route checks before its own work: the token, the rate limit and the protocol."""

import json
import re
from collections.abc import Iterable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer

from atlaso.brain.accounts import callers
from atlaso.brain.db.database import Database
from atlaso.brain.memories import Memories
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput
from atlaso.records import KINDS, PROTOCOL, PROTOCOL_HEADER, Kind, Record

Reply = dict[str, Any]


class AsciiJsonResponse(JSONResponse):
    """A reply may quote half a surrogate pair, which JSON can escape and UTF-8 cannot hold."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":")).encode()


def json_router(takes_token: bool = True) -> APIRouter:
    """What is given here besides the response's class only fills in `/openapi.json`."""
    return APIRouter(
        default_response_class=AsciiJsonResponse,
        dependencies=[Depends(HTTPBearer(auto_error=False))] if takes_token else [],
        responses={"4XX": {"description": "Refused: `error` names the cause, and `message` explains it."}},
        generate_unique_id_function=lambda route: route.name,
    )


class ApiCall:
    """A request with a valid token. For any other, making one raises the verdict."""

    def __init__(self, request: Request) -> None:
        self.state = request.app.state
        self.database: Database = self.state.database
        self.memories: Memories = self.state.memories
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        self.token = token.strip() if scheme.lower() == "bearer" else ""
        self.caller = callers.identify(self.database, self.token, request.headers.get("x-atlaso-tool", "").strip())
        self.user_id = self.caller.user_id
        self.protocol = request.headers.get(PROTOCOL_HEADER, "").strip()

    @property
    def is_core(self) -> bool:
        """A request that states no protocol speaks the core one, which has no episodes."""
        return not self.protocol

    def readable_kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if kind != "episode" or not self.is_core]

    def readable(self, found: Iterable[Record]) -> list[Record]:
        kinds = self.readable_kinds()
        return [record for record in found if record["kind"] in kinds]


def _with_shared_token(request: Request) -> ApiCall:
    call = ApiCall(request)
    if not call.caller.has_shared_token:
        raise Refusal(403, "forbidden", "a tool's token cannot manage devices or mint; use the shared token")
    return call


def _within_rate_limit(request: Request) -> ApiCall:
    call = ApiCall(request)
    call.state.rate_limit.charge(call.user_id)
    return call


def _in_our_protocol(request: Request) -> ApiCall:
    """Refuses a client that would misread this brain. That is no verdict, so the client keeps what it has."""
    call = _within_rate_limit(request)
    if call.is_core or call.protocol == str(PROTOCOL):
        return call
    if not re.fullmatch("[1-9][0-9]{0,8}", call.protocol):
        raise BadInput(f"{PROTOCOL_HEADER} is not a protocol's number; this brain speaks {PROTOCOL}")
    older_side = "on the brain's machine" if int(call.protocol) > PROTOCOL else "on this device"
    message = f"the client speaks protocol {call.protocol} and the brain {PROTOCOL}; upgrade atlaso {older_side}"
    raise Refusal(409, "protocol_mismatch", message)


Call = Annotated[ApiCall, Depends(_in_our_protocol)]
AnyProtocolCall = Annotated[ApiCall, Depends(_within_rate_limit)]
SharedTokenCall = Annotated[ApiCall, Depends(_with_shared_token)]

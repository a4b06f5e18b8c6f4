"""What every memory route does around its own work: authenticate, limit, parse, and answer in JSON."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple, get_type_hints

from starlette.requests import Request
from starlette.responses import Response

from atlaso.brain.accounts import Caller, authenticate
from atlaso.brain.api.worker_route import WorkerRoute
from atlaso.brain.memories import Memories, requests
from atlaso.domain.records import CAPABILITIES_HEADER, KINDS, Kind, Record, needs
from atlaso.errors import BadInput

Reply = dict[str, Any]


class ApiCall(NamedTuple):
    request: Request
    caller: Caller

    @property
    def user_id(self) -> str:
        return self.caller.user_id

    @property
    def memories(self) -> Memories:
        service: Memories = self.request.app.state.memories
        return service

    @property
    def capabilities(self) -> set[str]:
        return set(self.request.headers.get(CAPABILITIES_HEADER, "").replace(",", " ").split())

    def readable(self, found: Iterable[Record]) -> list[Record]:
        """Without the records that this client would misread."""
        capabilities = self.capabilities
        return [record for record in found if needs({"kind": record["kind"]}) <= capabilities]

    def readable_kinds(self) -> list[Kind]:
        return [kind for kind in KINDS if needs({"kind": kind}) <= self.capabilities]


class ApiRoute(WorkerRoute):
    """Its handler takes a `Call`, the path's parameters by name, and as `asked` the query of a GET or else the body."""

    @cached_property
    def shape(self) -> type[requests.RequestBody] | None:
        return get_type_hints(self.handler).get("asked")

    def answer(self, request: Request, content: bytes) -> Response:
        caller = authenticate(request)
        request.app.state.rate_limit.charge(caller.user_id)
        given = dict(request.path_params)
        if self.shape:
            given["asked"] = self.shape.parse(_query(request) if "GET" in self.methods else _json(content))
        reply = json.dumps(self.handler(ApiCall(request, caller), **given), separators=(",", ":"))
        return Response(reply, media_type="application/json", headers={"Cache-Control": "no-store"})


def _query(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.query_params.items() if value}


def _json(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise BadInput("the body is not JSON; send one JSON object, in UTF-8") from None

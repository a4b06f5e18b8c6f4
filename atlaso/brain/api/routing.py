"""What every memory route does around its own work: authenticate, limit, parse, and answer in JSON.

These routes are on each prompt's path, so all of it happens in one hop to a worker thread.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from atlaso.brain.accounts import Caller, authenticate
from atlaso.brain.memories import Memories, requests
from atlaso.brain.refusal import IN_PROCESS
from atlaso.domain.records import CAPABILITIES_HEADER, KINDS, Kind, Record, needs
from atlaso.errors import BadInput

R = TypeVar("R", bound=requests.Request)


class Call(NamedTuple):
    request: Request
    caller: Caller
    content: bytes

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

    def body(self, shape: type[R]) -> R:
        try:
            fields = json.loads(self.content)
        except (ValueError, RecursionError):
            raise BadInput("the body is not JSON; send one JSON object, in UTF-8") from None
        return shape.parse(fields)

    def query(self, shape: type[R]) -> R:
        return shape.parse({name: value for name, value in self.request.query_params.items() if value})


def route(method: str, path: str, handler: Callable[[Call], dict[str, Any]]) -> Route:
    def answer(request: Request, content: bytes) -> Response:
        caller = authenticate(request)
        request.app.state.rate_limit.charge(caller.user_id)
        reply = json.dumps(handler(Call(request, caller, content)), separators=(",", ":"))
        return Response(reply, media_type="application/json", headers={"Cache-Control": "no-store"})

    async def endpoint(request: Request) -> Response:
        content = await request.body()
        if request.scope.get(IN_PROCESS):  # it is on a worker thread already
            return answer(request, content)
        return await run_in_threadpool(answer, request, content)

    return Route(path, endpoint, methods=[method], name=handler.__name__)

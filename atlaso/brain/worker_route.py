"""The kind of route that the API, the sign-in and the pages share."""

import asyncio
import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partialmethod
from typing import Any, get_type_hints

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from atlaso.brain.refusal import IN_PROCESS
from atlaso.brain.request_body import RequestBody
from atlaso.errors import BadInput

Handler = Callable[..., Any]

_workers = ThreadPoolExecutor(40, thread_name_prefix="request")


class WorkerRoute(Route):
    """Does all of a request's work in one hop to a worker thread."""

    methods: set[str]

    def __init__(self, method: str, path: str, handler: Handler) -> None:
        super().__init__(path, handler, methods=[method])
        self.handler, self.app = handler, self._serve

    def answer(self, request: Request, content: bytes) -> Response:
        raise NotImplementedError

    async def respond(self, request: Request) -> Response:
        content = await request.body()
        if request.scope.get(IN_PROCESS):  # it is on a worker thread already
            return self.answer(request, content)
        return await asyncio.get_running_loop().run_in_executor(_workers, self.answer, request, content)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        response = await self.respond(Request(scope, receive))
        await response(scope, receive, send)


class JsonRoute(WorkerRoute):
    """Its handler takes the request, the path's parameters by name, and as `asked` a GET's query or else the body."""

    @cached_property
    def shape(self) -> type[RequestBody] | None:
        return get_type_hints(self.handler).get("asked")

    def admit(self, request: Request) -> object:
        """The handler's first argument. It may refuse, before the body is parsed."""
        return request

    def answer(self, request: Request, content: bytes) -> Response:
        admitted, given = self.admit(request), dict(request.path_params)
        if self.shape:
            given["asked"] = self.shape.parse(_query(request) if "GET" in self.methods else _json(content))
        reply = json.dumps(self.handler(admitted, **given), separators=(",", ":"))
        return Response(reply, media_type="application/json", headers={"Cache-Control": "no-store"})


class Router:
    """Collects routes of one kind, by decorating their handlers."""

    def __init__(self, kind: type[WorkerRoute]) -> None:
        self._kind = kind
        self.routes: list[WorkerRoute] = []

    def _adding(self, method: str, path: str) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.routes.append(self._kind(method, path, handler))
            return handler

        return add

    get, post = partialmethod(_adding, "GET"), partialmethod(_adding, "POST")
    patch, delete = partialmethod(_adding, "PATCH"), partialmethod(_adding, "DELETE")


def _query(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.query_params.items() if value}


def _json(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise BadInput("the body is not JSON; send one JSON object, in UTF-8") from None

"""The kind of route that the API and the pages share."""

from collections.abc import Callable
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute
from starlette.concurrency import run_in_threadpool

from atlaso.brain.refusal import IN_PROCESS


class WorkerRoute(APIRoute):
    """Does all of a request's work in one hop to a worker thread, where FastAPI's dependencies take one each.

    FastAPI is not shown the handler's signature either: it would build every request model as the brain starts.
    """

    methods: set[str]

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.handler = endpoint
        super().__init__(path, _no_parameters, **{**options, "name": endpoint.__name__})
        if "GET" in self.methods:
            self.methods.add("HEAD")

    def answer(self, request: Request, content: bytes) -> Response:
        raise NotImplementedError

    def get_route_handler(self) -> Callable[[Request], Any]:
        return self.respond

    async def respond(self, request: Request) -> Response:
        content = await request.body()
        if request.scope.get(IN_PROCESS):  # it is on a worker thread already
            return self.answer(request, content)
        return await run_in_threadpool(self.answer, request, content)


def _no_parameters() -> None: ...

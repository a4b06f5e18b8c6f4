"""What holds for every request, whichever route it takes: the markers, the size limit and one shape of error."""

from urllib.parse import parse_qsl, urlencode

from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from atlaso.brain.memories.requests import bad_fields
from atlaso.brain.refusal import as_refusal
from atlaso.errors import BadInput
from atlaso.records import PROTOCOL, PROTOCOL_HEADER

MAX_BODY = 8 * 1024 * 1024


class ProtocolMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        received, started = 0, False

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            _check_size(received)
            return message

        async def send_marked(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                marked = MutableHeaders(scope=message)
                marked.update({"X-Atlaso-Response": "1", PROTOCOL_HEADER: str(PROTOCOL)})
                marked.setdefault("Cache-Control", "no-store")
            await send(message)

        headers = MutableHeaders(scope=scope)
        if scope["path"].startswith("/v1/"):
            # FastAPI then leaves the body to `RequestBody`, which reads it as JSON after the token has been checked.
            del headers["content-type"]
            # A blank field is the same as an absent one.
            scope["query_string"] = urlencode(parse_qsl(scope["query_string"].decode("latin-1"))).encode()
        try:
            if headers.get("content-length", "").isdecimal():
                _check_size(int(headers["content-length"]))
            await self._app(scope, receive_within_limit, send_marked)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = refuse(Request(scope), error)
            if not started:
                await response(scope, receive, send_marked)


def refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        error = _bad_input(error)
    response = as_refusal(error, to_operator=request.app.state.config.embedded).response()
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _bad_input(error: RequestValidationError) -> BadInput:
    # FastAPI begins each place with "body" or "query".
    problems = [{**problem, "loc": problem["loc"][1:]} for problem in error.errors()]
    if problems[0]["type"] == "missing" and not problems[0]["loc"]:
        return BadInput("the body is empty; send one JSON object, in UTF-8")
    return bad_fields(problems)


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"the body is larger than {MAX_BODY >> 20} MiB; send less at a time")

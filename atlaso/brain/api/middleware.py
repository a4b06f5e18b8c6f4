"""What holds for every request, whichever route it takes: the marker, the size limit and one shape of error."""

import logging
import traceback
from http import HTTPStatus

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput, NotFound, StorageError, Unavailable
from atlaso.records import PROTOCOL, PROTOCOL_HEADER

MAX_BODY = 8 * 1024 * 1024

_MARKERS = [(b"x-atlaso-response", b"1"), (PROTOCOL_HEADER.lower().encode(), b"%d" % PROTOCOL)]

log = logging.getLogger(__name__)


class ProtocolMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received, started = 0, False

        async def limited() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > MAX_BODY:
                raise _too_large()
            return message

        async def marked(message: Message) -> None:
            nonlocal started
            if message["type"] == "http.response.start":
                started = True
                message["headers"] = [*message.get("headers", ()), *_MARKERS]
            await send(message)

        try:
            if _declared_size(scope) > MAX_BODY:
                raise _too_large()
            await self._app(scope, limited, marked)
        except ClientDisconnect:
            pass
        except Exception as error:
            response = await refuse(Request(scope), error)
            if not started:
                await response(scope, receive, marked)
        return None


async def refuse(request: Request, error: Exception) -> Response:
    response = _as_refusal(error, request.app.state.config.embedded).response()
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    return response


def _as_refusal(error: Exception, embedded: bool) -> Refusal:
    match error:
        case Refusal():
            return error
        case BadInput():
            return Refusal(400, "invalid_request", str(error))
        case NotFound():
            return Refusal(404, "not_found", str(error))
        case HTTPException():
            cause = "invalid_request" if error.status_code == 400 else HTTPStatus(error.status_code).name.lower()
            return Refusal(error.status_code, cause, str(error.detail))
        case Unavailable() | StorageError():
            # The detail names the database's host or path, which is for its operator alone.
            log.warning("%s", error)
            message = str(error) if embedded else "the brain cannot use its database just now; try again shortly"
            return Refusal(503, "unavailable", message, 1)
    # An exception's own message may quote a prompt, so only its type and its place are logged.
    log.error("a request failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "internal_error", f"the brain failed ({type(error).__name__}); its log says where")


def _too_large() -> Refusal:
    return Refusal(413, "too_large", f"the body is larger than {MAX_BODY >> 20} MiB; send less at a time")


def _declared_size(scope: Scope) -> int:
    for name, value in scope["headers"]:
        if name == b"content-length":
            return int(value) if value.isdigit() else 0
    return 0

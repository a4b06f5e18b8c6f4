"""How the brain says no: every error becomes a status, a cause and a message."""

import logging
import math
import traceback

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from atlaso.errors import AtlasoError, BadInput, NotFound

_CAUSES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}

log = logging.getLogger(__name__)


class Refusal(Exception):
    """Raise it anywhere in a request. The cause is for programs, and the message is for people."""

    def __init__(self, status: int, cause: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.cause, self.message, self.retry_after = status, cause, message, retry_after

    def headers(self) -> dict[str, str]:
        headers = {"X-Atlaso-Error": self.cause}
        if self.retry_after is not None:
            headers["Retry-After"] = str(max(1, math.ceil(self.retry_after)))
        if self.status == 401:
            headers["WWW-Authenticate"] = f'Bearer error="{self.cause}"'
        return headers

    def response(self) -> JSONResponse:
        message = self.message.encode(errors="replace").decode()  # it may quote half a surrogate pair
        return JSONResponse({"error": self.cause, "message": message}, self.status, self.headers())


def as_refusal(error: Exception, to_operator: bool = False) -> Refusal:
    """A storage error names the database's host or path, so only the brain's operator is told the detail."""
    match error:
        case Refusal():
            return error
        case BadInput():
            return Refusal(400, "invalid_request", str(error))
        case NotFound():
            return Refusal(404, "not_found", str(error))
        case HTTPException():
            return Refusal(error.status_code, _CAUSES.get(error.status_code, "invalid_request"), error.detail)
        case AtlasoError():
            log.warning("%s", error)
            message = str(error) if to_operator else "the brain cannot use its database just now; try again shortly"
            return Refusal(503, "unavailable", message, 1)
    # An exception's own message may quote a prompt, so only its type and its place are logged.
    log.error("a request failed with %s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Refusal(500, "internal_error", f"the brain failed ({type(error).__name__}); its log says where")

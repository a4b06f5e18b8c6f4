"""How the brain says no."""

import math

from starlette.responses import JSONResponse


class Refusal(Exception):
    """Raise it anywhere in a request. The cause is for programs; the message is for people."""

    def __init__(self, status: int, cause: str, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status, self.cause, self.message, self.retry_after = status, cause, message, retry_after

    def response(self) -> JSONResponse:
        headers = {"X-Atlaso-Error": self.cause}
        if self.retry_after is not None:
            headers["Retry-After"] = str(max(1, math.ceil(self.retry_after)))
        if self.status == 401:
            headers["WWW-Authenticate"] = f'Bearer error="{self.cause}"'
        message = self.message.encode(errors="replace").decode()  # it may quote half a surrogate pair
        return JSONResponse({"error": self.cause, "message": message}, self.status, headers)

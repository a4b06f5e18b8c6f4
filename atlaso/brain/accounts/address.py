"""Where a request came from, and where it thinks the brain is."""

from starlette.requests import Request

IN_PROCESS = "atlaso.in_process"  # a key of the ASGI scope, which nothing that arrives over a socket can set


def public_base(request: Request) -> str:
    return str(request.app.state.config.public_url or request.base_url).rstrip("/")


def sender(request: Request) -> str:
    return request.client.host if request.client else "unknown"

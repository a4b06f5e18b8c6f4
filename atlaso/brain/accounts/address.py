"""Where a request came from, and where it thinks the brain is."""

from starlette.requests import Request


def public_base(request: Request) -> str:
    return str(request.app.state.config.public_url or request.base_url).rstrip("/")


def sender(request: Request) -> str:
    return request.client.host if request.client else "unknown"


def in_process(request: Request) -> bool:
    """Only the embedded brain's own transport can set this key; nothing that comes over a socket can."""
    return request.scope.get("atlaso.in_process") is True

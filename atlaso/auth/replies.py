"""Telling the brain's own verdicts from everything else that can come back over a network.

Only a verdict may retire a credential. A proxy's page, a 5xx, a timeout or an unknown cause is passing trouble.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlsplit

import httpx

from atlaso import __version__
from atlaso.errors import BadInput, NotFound, TokenRejected, ToolRevoked, Unavailable
from atlaso.records import PROTOCOL, PROTOCOL_HEADER, one_line
from atlaso.system import network

LONGEST_WAIT = 3600
BODY_SECONDS = 120
_FILTERED = (400, 403, 406, 413)
_REMEDY = "check the network and the server; what is already queued waits for it"


class Refused(Unavailable):
    """An answer that what was sent can cause: the brain's own 500, or a proxy's limit on size or filter on content."""


class ProtocolMismatch(Unavailable):
    """The brain speaks another version of the protocol, so nothing but its verdicts may be acted on."""


class _BodyWithDeadline(httpx.SyncByteStream):
    """httpx times each read by itself, so a body that drips would hold its reader for ever."""

    def __init__(self, stream: httpx.SyncByteStream, seconds: float) -> None:
        self._stream, self._deadline = stream, time.monotonic() + seconds

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx.ReadTimeout("the reply did not end")
            yield chunk

    def close(self) -> None:
        self._stream.close()


def _bound_body(response: httpx.Response) -> None:
    if isinstance(response.stream, httpx.SyncByteStream):
        response.stream = _BodyWithDeadline(response.stream, BODY_SECONDS)


def http_client(server: str, transport: httpx.BaseTransport | None = None) -> httpx.Client:
    """Redirects are not followed, so a token reaches only its issuer, and loopback never goes through a proxy."""
    try:
        if not transport:
            transport = network.Transport()
            transport.route_to(httpx.URL(server))
        return httpx.Client(
            base_url=server,
            transport=transport,
            headers={"User-Agent": f"atlaso-py/{__version__}", PROTOCOL_HEADER: str(PROTOCOL)},
            timeout=httpx.Timeout(30, connect=5),
            follow_redirects=False,
            event_hooks={"response": [_bound_body]},
        )
    except (ValueError, httpx.InvalidURL):
        raise Unavailable(f"cannot set up a connection to {urlsplit(server).netloc}; check that address") from None


@contextmanager
def reaching(http: httpx.Client) -> Iterator[None]:
    try:
        yield
    except httpx.TimeoutException:
        raise Unavailable(f"{_name(http.base_url)} did not answer in time; {_REMEDY}") from None
    except httpx.HTTPError as error:
        cause = one_line(str(error)).rstrip(".") or type(error).__name__
        raise Unavailable(f"cannot reach {_name(http.base_url)} ({cause}); {_REMEDY}") from None


def request(
    http: httpx.Client, method: str, path: str, *, any_protocol: bool = False, **options: Any
) -> dict[str, Any]:
    with reaching(http):
        return read(http.request(method, path, **options), any_protocol=any_protocol)


def is_token(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and value.isprintable() and value.strip() == value != ""


def bearer(token: str, tool: str | None = None) -> dict[str, str]:
    """`tool` is for a tool that has no token of its own, and names itself on the shared one."""
    if not is_token(token):  # httpx would quote it in its error
        raise Unavailable("a stored token is garbled; run `atlaso connect`")
    headers = {"Authorization": f"Bearer {token}"}
    return headers | {"X-Atlaso-Tool": tool} if tool else headers


def read(response: httpx.Response, *, any_protocol: bool = False) -> dict[str, Any]:
    """Gives the body of the brain's good reply, and raises what any other reply means."""
    body, marked = json_object(response), response.headers.get("X-Atlaso-Response") == "1"
    status, name = response.status_code, _name(response.url)
    cause = response.headers.get("X-Atlaso-Error") if marked else None
    message = one_line(str((body or {}).get("message") or (body or {}).get("error_description") or cause))[:300]
    if status in (401, 403) and cause == "invalid_token":
        raise TokenRejected(f"{name} no longer accepts this token; run `atlaso connect`")
    if status in (401, 403) and cause == "tool_revoked":
        raise ToolRevoked(message)
    if marked and not any_protocol:
        _require_our_protocol(response)
    if marked and response.is_success and body is not None:
        return body
    if status == 404 and cause == "not_found":
        raise NotFound(message)
    if status in (400, 422) and cause == "invalid_request":
        raise BadInput(message)
    may_be_the_content = status in (413, 500) if marked else status in _FILTERED
    trouble = Refused if may_be_the_content else Unavailable
    who = name if marked else f"something other than a brain at {name}"
    detail = f" ({message})" if cause else ""
    raise trouble(f"{who} answered HTTP {status}{detail}; {_REMEDY}", retry_after(response))


def _require_our_protocol(response: httpx.Response) -> None:
    stated = response.headers.get(PROTOCOL_HEADER, "")
    # A failure that states no number may come from a gateway, and is passing trouble whoever sent it.
    is_trouble = response.status_code in (401, 403, 429) or response.is_server_error
    if stated == str(PROTOCOL) or (is_trouble and not stated):
        return
    is_newer = stated.isdecimal() and float(stated) > PROTOCOL
    age, remedy = ("newer", "upgrade this client") if is_newer else ("older", "upgrade the brain")
    raise ProtocolMismatch(
        f"the brain at {_name(response.url)} is {age} than this client; {remedy}, and what is queued will be sent",
        retry_after(response),
    )


def unexpected() -> Unavailable:
    return Unavailable("the brain's reply was not what this version expects; check the server's address and version")


def json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return None
    return body if isinstance(body, dict) else None


def retry_after(response: httpx.Response) -> float:
    value = response.headers.get("Retry-After", "").strip()
    try:
        seconds = int(value) if value.isdecimal() else parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), LONGEST_WAIT)


def _name(url: httpx.URL) -> str:
    return url.netloc.decode()

"""The RFC 8628 device flow in two steps, ask and wait, and RFC 7009 revocation."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import httpx

from atlaso.auth import replies
from atlaso.errors import AuthError, Unavailable
from atlaso.records import one_line

CLIENT_ID = "atlaso"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:device_code"
SLOW_DOWN_SECONDS = 5
# Clocks in WSL and in virtual machines can run fast. Polling a little late costs nothing; early earns a slow_down.
CLOCK_MARGIN = 1.2
_EXPIRED = "the code expired before it was approved; run `atlaso connect` again"


class Code(NamedTuple):
    user_code: str
    address: str
    address_with_code: str
    device_code: str
    token_endpoint: str
    interval: float
    expires_in: float


class Grant(NamedTuple):
    token: str
    user_id: str
    device_id: str


def ask(http: httpx.Client, label: str, device_id: str | None = None, restore_tool: str | None = None) -> Code:
    endpoints = _endpoints(http)
    form = {"client_id": CLIENT_ID, "label": label, "device_id": device_id}
    form |= {"tool": restore_tool, "restore_tool": restore_tool}
    reply = replies.request(http, "POST", endpoints["device_authorization"], data={k: v for k, v in form.items() if v})
    try:
        address = _web_address(reply["verification_uri"])
        return Code(
            user_code=one_line(str(reply["user_code"])),
            address=address,
            address_with_code=_web_address(reply.get("verification_uri_complete", address)),
            device_code=reply["device_code"],
            token_endpoint=endpoints["token"],
            interval=_seconds(reply.get("interval", 5)),
            expires_in=_seconds(reply["expires_in"]),
        )
    except (KeyError, TypeError, ValueError):
        raise replies.unexpected() from None


def wait(
    http: httpx.Client,
    code: Code,
    sleep: Callable[[float], None] = time.sleep,
    clock: Callable[[], float] = time.monotonic,
) -> Grant:
    from authlib.oauth2.base import OAuth2Error  # authlib is slow to import, and most runs sign nobody in

    deadline = clock() + code.expires_in * CLOCK_MARGIN
    interval = pause = code.interval
    last_trouble = None
    while clock() < deadline:
        sleep(pause * CLOCK_MARGIN)
        try:
            return _redeem(http, code)
        except Unavailable as trouble:  # RFC 8628, section 3.5: poll less often, but go on
            doubled = min(max(pause, 1) * 2, 60)
            pause, last_trouble = max(doubled, interval, trouble.retry_after), trouble
        except OAuth2Error as refusal:
            if refusal.error not in ("authorization_pending", "slow_down"):
                raise _ending(str(refusal.error)) from None
            if refusal.error == "slow_down":
                interval += SLOW_DOWN_SECONDS
            pause, last_trouble = max(interval, 1), None
    raise last_trouble or AuthError(_EXPIRED)


def revoke(http: httpx.Client, token: str) -> None:
    form = {"client_id": CLIENT_ID, "token": token}
    endpoint = _endpoints(http)["revocation"]
    with replies.reaching(http):
        response = http.post(endpoint, data=form)
    if response.content or not response.is_success:  # RFC 7009 allows an empty body
        replies.read(response, any_protocol=True)


def _redeem(http: httpx.Client, code: Code) -> Grant:
    # authlib's core client, not its httpx integration, which switches to httpx2 when the MCP SDK is installed.
    from authlib.oauth2.client import OAuth2Client

    oauth = OAuth2Client(http, CLIENT_ID)
    oauth.register_compliance_hook("access_token_response", _from_the_brain)
    with replies.reaching(http):
        token = oauth.fetch_token(
            code.token_endpoint,
            auth=httpx.Auth(),
            client_id=CLIENT_ID,
            grant_type=GRANT_TYPE,
            device_code=code.device_code,
        )
    fields = [token.get(name) for name in ("access_token", "user_id", "device_id")]
    if not all(map(replies.is_token, fields)):
        raise replies.unexpected()
    return Grant(*fields)


def _from_the_brain(response: httpx.Response) -> httpx.Response:
    if response.status_code != 400 or "error" not in (replies.json_object(response) or {}):
        replies.read(response)
    return response


def _ending(error: str) -> AuthError:
    if error == "access_denied":
        return AuthError("the sign-in was denied in the browser; run `atlaso connect` to try again")
    if error == "expired_token":
        return AuthError(_EXPIRED)
    return AuthError(f"the brain refused the sign-in ({one_line(error)}); run `atlaso connect` again")


def _endpoints(http: httpx.Client) -> dict[str, str]:
    """Gives them as paths on the server that the user named, whatever address its metadata gives."""
    metadata = replies.request(http, "GET", "/.well-known/oauth-authorization-server", any_protocol=True)
    issuer = str(metadata.get("issuer", "")).rstrip("/")
    found = {name: str(metadata.get(f"{name}_endpoint")) for name in ("device_authorization", "token", "revocation")}
    if not issuer or not all(address.startswith(f"{issuer}/") for address in found.values()):
        raise replies.unexpected()
    return {name: "/" + address.removeprefix(issuer).lstrip("/") for name, address in found.items()}


def _seconds(given: Any) -> float:
    if not 0 <= float(given) <= 86_400:
        raise ValueError(given)
    return float(given)


def _web_address(address: Any) -> str:
    """It is handed to a browser, so it must be a web page."""
    if not isinstance(address, str) or not address.startswith(("https://", "http://")):
        raise ValueError(address)
    return one_line(address)

"""The routes that sign a device in, and manage its tokens. They serve a client of any protocol."""

from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Depends, Request, Response

from atlaso.brain.accounts import devices, limits, users
from atlaso.brain.accounts.address import IN_PROCESS, public_base, sender
from atlaso.brain.api.routing import ApiCall, Reply, SharedTokenCall, json_router
from atlaso.brain.memories.requests import RequestBody
from atlaso.brain.refusal import Refusal
from atlaso.errors import BadInput

if TYPE_CHECKING:
    from atlaso.brain.accounts.oauth import OAuthServer

MAX_FORM = 4096

router = json_router()
public_router = json_router(takes_token=False)


class Mint(RequestBody):
    tool: str


async def _read_form(request: Request) -> dict[str, str]:
    content = await request.body()
    if request.app.state.config.embedded and not request.scope.get(IN_PROCESS):
        raise Refusal(403, "forbidden", "the embedded brain signs in only its own daemon; use `atlaso serve`")
    if len(content) > MAX_FORM:
        raise Refusal(413, "too_large", f"the form is over {MAX_FORM} bytes; send less")
    fields = parse_qsl(content.decode(errors="replace"))
    form = dict(fields)
    if len(form) < len(fields):
        raise BadInput("a form field is repeated; send each once")
    return form


Form = Annotated[dict[str, str], Depends(_read_form)]


def _form_of(*fields: str) -> dict[str, Any]:
    """Describes a form for `/openapi.json`. It is authlib that checks the fields."""
    schema = {"type": "object", "properties": {name: {"type": "string"} for name in ("client_id", *fields)}}
    return {"requestBody": {"content": {"application/x-www-form-urlencoded": {"schema": schema}}}}


def _server(request: Request) -> "OAuthServer":
    from atlaso.brain.accounts.oauth import OAuthServer  # authlib is slow to import, and most runs sign nobody in

    return OAuthServer(request)


@public_router.get("/.well-known/oauth-authorization-server")
def describe_server(request: Request) -> Reply:
    base = public_base(request)
    return {
        "issuer": base,
        "device_authorization_endpoint": f"{base}/oauth/device",
        "token_endpoint": f"{base}/oauth/token",
        "revocation_endpoint": f"{base}/oauth/revoke",
        "grant_types_supported": ["urn:ietf:params:oauth:grant-type:device_code"],
        "response_types_supported": [],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
    }


@public_router.post("/oauth/device", openapi_extra=_form_of("label", "tool", "device_id", "restore_tool"))
def request_code(request: Request, form: Form) -> Response:
    """Ask for a code. The approval page shows `label` and `tool`.

    If its own user approves, `device_id` keeps that device, with its tools' tokens and its revocations. `restore_tool`
    then lifts one of those.
    """
    if not request.app.state.config.embedded:
        limits.spend(request.app.state.database, limits.CODE_REQUESTS, limits.network_of(sender(request)))
    return _server(request).create_endpoint_response("device_authorization", form)


@public_router.post("/oauth/token", openapi_extra=_form_of("grant_type", "device_code"))
def redeem_code(request: Request, form: Form) -> Response:
    return _server(request).create_token_response(form)


@public_router.post("/oauth/revoke", openapi_extra=_form_of("token"))
def revoke_token(request: Request, form: Form) -> Response:
    return _server(request).create_endpoint_response("revocation", form)


@router.get("/v1/me")
def describe_caller(call: Annotated[ApiCall, Depends()]) -> Reply:
    name = users.name_of(call.database, call.user_id)
    return {"user_id": call.user_id, "device_id": call.caller.device_id, "name": name}


@router.post("/v1/device/exchange")
def mint(call: SharedTokenCall, asked: Mint) -> Reply:
    tool = devices.tool_name(asked.tool)
    return {"token": devices.mint(call.database, call.user_id, call.caller.device_id, call.token, tool)}


@router.get("/v1/devices")
def list_devices(call: SharedTokenCall) -> Reply:
    """The user's devices, each as `{id, label, current, signed_in, created_at, last_used_at, tools}`.

    A tool is `{tool, revoked, own_token, last_used_at, last_capture_at}`.
    """
    found = devices.listing(call.database, call.user_id)
    return {"devices": [{**device, "current": device["id"] == call.caller.device_id} for device in found]}


@router.delete("/v1/devices/{device_id}")
def sign_out_device(call: SharedTokenCall, device_id: str) -> Reply:
    devices.sign_out(call.database, call.user_id, device_id)
    return {"signed_out": True}


@router.delete("/v1/devices/{device_id}/tools/{tool}")
def revoke_tool(call: SharedTokenCall, device_id: str, tool: str) -> Reply:
    devices.revoke_tool(call.database, call.user_id, device_id, devices.tool_name(tool))
    return {"revoked": True}

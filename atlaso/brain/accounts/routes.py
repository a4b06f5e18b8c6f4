"""The sign-in and device routes."""

from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from starlette.requests import Request
from starlette.responses import Response

from atlaso.brain.accounts import devices, limits, users
from atlaso.brain.accounts.address import in_process, public_base, sender
from atlaso.brain.accounts.caller import authenticate, authenticate_shared, bearer
from atlaso.brain.refusal import Refusal
from atlaso.brain.request_body import RequestBody
from atlaso.brain.worker_route import JsonRoute, Router, WorkerRoute

if TYPE_CHECKING:
    from atlaso.brain.accounts.oauth import OAuthServer

MAX_FORM = 4096

Form = dict[str, str]
_FORM_FIELDS = {
    "/oauth/device": ("label", "tool", "device_id", "restore_tool"),
    "/oauth/token": ("grant_type", "device_code"),
    "/oauth/revoke": ("token",),
}


class Mint(RequestBody):
    tool: str


class FormRoute(WorkerRoute):
    """Its handler takes the request and its form, and leaves both the reading and the reply to authlib."""

    @property
    def fields(self) -> tuple[str, ...]:
        return ("client_id", *_FORM_FIELDS[self.path])

    def answer(self, request: Request, content: bytes) -> Response:
        if request.app.state.config.embedded and not in_process(request):
            raise Refusal(403, "forbidden", "the embedded brain signs in only its own daemon; use `atlaso serve`")
        if len(content) > MAX_FORM:
            raise Refusal(413, "too_large", f"the form is over {MAX_FORM} bytes; send less")
        fields = parse_qsl(content.decode(errors="replace"))
        if len(form := dict(fields)) < len(fields):
            raise Refusal(400, "invalid_request", "a form field is repeated; send each once")
        response: Response = self.handler(request, form)
        return response


ROUTERS = router, forms = Router(JsonRoute), Router(FormRoute)


def _server(request: Request) -> "OAuthServer":
    from atlaso.brain.accounts.oauth import OAuthServer  # authlib is slow to import, and most runs sign nobody in

    return OAuthServer(request)


@router.get("/.well-known/oauth-authorization-server")
def describe_server(request: Request) -> dict[str, Any]:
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


@forms.post("/oauth/device")
def request_code(request: Request, form: Form) -> Response:
    if not request.app.state.config.embedded:
        limits.spend(request.app.state.database, limits.CODE_REQUESTS, limits.network_of(sender(request)))
    return _server(request).create_endpoint_response("device_authorization", form)


@forms.post("/oauth/token")
def redeem_code(request: Request, form: Form) -> Response:
    return _server(request).create_token_response(form)


@forms.post("/oauth/revoke")
def revoke_token(request: Request, form: Form) -> Response:
    return _server(request).create_endpoint_response("revocation", form)


@router.get("/v1/me")
def describe_caller(request: Request) -> dict[str, Any]:
    caller = authenticate(request)
    name = users.name_of(request.app.state.database, caller.user_id)
    return {"user_id": caller.user_id, "device_id": caller.device_id, "name": name}


@router.post("/v1/device/exchange")
def mint(request: Request, asked: Mint) -> dict[str, str]:
    user_id, device_id, _ = authenticate_shared(request)
    tool = devices.tool_name(asked.tool)
    return {"token": devices.mint(request.app.state.database, user_id, device_id, bearer(request), tool)}


@router.get("/v1/devices")
def list_devices(request: Request) -> dict[str, Any]:
    caller = authenticate_shared(request)
    found = devices.listing(request.app.state.database, caller.user_id)
    return {"devices": [{**device, "current": device["id"] == caller.device_id} for device in found]}


@router.delete("/v1/devices/{device_id}")
def sign_out_device(request: Request, device_id: str) -> dict[str, bool]:
    devices.sign_out(request.app.state.database, authenticate_shared(request).user_id, device_id)
    return {"signed_out": True}


@router.delete("/v1/devices/{device_id}/tools/{tool}")
def revoke_tool(request: Request, device_id: str, tool: str) -> dict[str, bool]:
    caller = authenticate_shared(request)
    devices.revoke_tool(request.app.state.database, caller.user_id, device_id, devices.tool_name(tool))
    return {"revoked": True}

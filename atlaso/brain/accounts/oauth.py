"""Authlib's device grant (RFC 8628) and revocation (RFC 7009), on our tables."""

from collections.abc import Mapping
from typing import Any, cast

from authlib.oauth2.rfc6749 import AuthorizationServer, ClientMixin, InvalidGrantError, OAuth2Request, TokenMixin
from authlib.oauth2.rfc6749.requests import BasicOAuth2Payload
from authlib.oauth2.rfc7009 import RevocationEndpoint
from authlib.oauth2.rfc8628 import (
    DEVICE_CODE_GRANT_TYPE,
    DeviceAuthorizationEndpoint,
    DeviceCodeGrant,
    DeviceCredentialDict,
)
from starlette.requests import Request
from starlette.responses import JSONResponse

from atlaso.brain.accounts import codes, devices, users
from atlaso.brain.accounts.address import public_base, sender
from atlaso.brain.accounts.tokens import new_token
from atlaso.brain.db.database import Database

CLIENT_ID = "atlaso"


class PublicClient(ClientMixin):
    def get_client_id(self) -> str:
        return CLIENT_ID

    def get_allowed_scope(self, scope: str | None) -> str:
        return ""

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return method == "none"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type == DEVICE_CODE_GRANT_TYPE


class FormRequest(OAuth2Request[PublicClient, str]):
    def __init__(self, uri: str, form: Mapping[str, str]) -> None:
        super().__init__("POST", uri)
        self.payload = BasicOAuth2Payload(form)

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data


class OAuthServer(AuthorizationServer[PublicClient, str, JSONResponse]):
    """Made anew for each request, whose database and address it carries."""

    def __init__(self, request: Request) -> None:
        super().__init__()
        self.database: Database = request.app.state.database
        self.embedded: bool = request.app.state.config.embedded
        self.base, self.address = public_base(request), sender(request)
        self.register_token_generator("default", _bearer_token)
        self.register_grant(DeviceGrant)
        self.register_endpoint(Authorization)
        self.register_endpoint(Revocation)

    def query_client(self, client_id: str) -> PublicClient | None:
        return PublicClient() if client_id == CLIENT_ID else None

    def create_oauth2_request(self, request: Mapping[str, str]) -> FormRequest:
        return FormRequest(f"{self.base}/", request)

    def save_token(self, token: dict[str, Any], request: OAuth2Request[PublicClient, str]) -> None:
        # The code is spent here and not in `delete_device_credential`: both then happen in one transaction.
        device_id = codes.redeem(self.database, request.credential["code_hash"], token["access_token"])
        if device_id is None:
            raise InvalidGrantError("The device code was used already.")
        token.update(
            user_id=request.user, device_id=device_id, user_name=users.name_of(self.database, str(request.user))
        )

    def handle_response(self, status: int | None, body: Any, headers: list[tuple[str, str]]) -> JSONResponse:
        cause = {"X-Atlaso-Error": body["error"]} if "error" in body else {}
        return JSONResponse(body, status or 200, dict(headers) | cause)

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Authlib requires it; nothing here listens."""


class PartOfServer:
    server: AuthorizationServer[PublicClient, str]

    @property
    def brain(self) -> OAuthServer:
        return cast(OAuthServer, self.server)


class Authorization(PartOfServer, DeviceAuthorizationEndpoint[PublicClient, str]):
    CLIENT_AUTH_METHODS = ["none"]  # noqa: RUF012
    EXPIRES_IN = codes.LIFETIME

    def create_endpoint_request(self, request: Mapping[str, str]) -> FormRequest:
        device_id = request.get("device_id", "")
        self.INTERVAL = 0 if self.brain.embedded else codes.INTERVAL
        self.asker = codes.Asker(
            label=devices.clean_label(request.get("label", "")),
            tool=devices.tool_name(request["tool"]) if request.get("tool") else None,
            device_id=device_id if devices.is_id(device_id) else None,
            restore_tool=devices.tool_name(request["restore_tool"]) if request.get("restore_tool") else None,
            address=self.brain.address,
        )
        return self.brain.create_oauth2_request(request)

    def get_verification_uri(self) -> str:
        return f"{self.brain.base}/device"

    def save_device_credential(self, client_id: str, scope: str | None, data: dict[str, Any]) -> None:
        database = self.brain.database
        codes.save(database, data["device_code"], data["user_code"], self.asker, self.INTERVAL)
        if self.brain.embedded:
            codes.decide(database, data["user_code"], users.local(database).id, approved=True)


class DeviceGrant(PartOfServer, DeviceCodeGrant[PublicClient, str, DeviceCredentialDict]):
    TOKEN_ENDPOINT_AUTH_METHODS = ["none"]  # noqa: RUF012

    def query_device_credential(self, device_code: str) -> DeviceCredentialDict | None:
        row = self.row = codes.find(self.brain.database, device_code)
        return DeviceCredentialDict(row._asdict(), client_id=CLIENT_ID) if row else None

    def query_user_grant(self, user_code: str) -> tuple[str, bool] | None:
        return (self.row.user_id, self.row.approved) if self.row and self.row.user_id else None

    def should_slow_down(self, credential: DeviceCredentialDict) -> bool:
        return codes.polled_too_soon(self.brain.database, credential["code_hash"])


class PresentedToken(TokenMixin):
    def __init__(self, secret: str) -> None:
        self.secret = secret

    def check_client(self, client: Any) -> bool:
        return True  # there is one client


class Revocation(PartOfServer, RevocationEndpoint[PublicClient, str, PresentedToken]):
    CLIENT_AUTH_METHODS = ["none"]  # noqa: RUF012

    def query_token(self, token_string: str, token_type_hint: str) -> PresentedToken:
        # Known or not, the answer is the same, so the look-up is left to the transaction that ends it.
        return PresentedToken(token_string)

    def revoke_token(self, token: PresentedToken, request: OAuth2Request[PublicClient, str]) -> None:
        devices.end_token(self.brain.database, token.secret)


def _bearer_token(request: object = None, **_: object) -> dict[str, Any]:
    return {"access_token": new_token(), "token_type": "Bearer"}

"""Logging in through an OpenID Connect provider: the authorization code flow, with PKCE, state and nonce."""

import hmac
import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote_plus

import httpx
from authlib.integrations.base_client import OpenIDMixin
from authlib.oauth2.client import OAuth2Client

from atlaso.brain.accounts import teams, users
from atlaso.brain.accounts.tokens import hashed
from atlaso.brain.accounts.users import User
from atlaso.brain.config import SingleSignOn
from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal
from atlaso.system import network

TIMEOUT_SECONDS = 10

log = logging.getLogger(__name__)


class Attempt(OpenIDMixin):
    """One browser's login. Its state, nonce and verifier follow from one secret, so any brain can finish it."""

    def __init__(self, config: SingleSignOn, redirect_uri: str, secret: str) -> None:
        self._config, self.client_id = config, config.client_id
        self._state, self._nonce, self._verifier = (hashed(f"{use}\0{secret}") for use in ("state", "nonce", "pkce"))
        self._http = httpx.Client(transport=network.Transport(), timeout=TIMEOUT_SECONDS)
        self._oauth: Any = OAuth2Client(
            self._http, config.client_id, scope=config.scopes, redirect_uri=redirect_uri, code_challenge_method="S256"
        )

    def address(self) -> str:
        """Gives the provider's address that the browser is sent to."""
        with self._talking():
            start = self.server_metadata["authorization_endpoint"]
            return str(self._oauth.create_authorization_url(start, self._state, self._verifier, nonce=self._nonce)[0])

    def claims(self, answer: Mapping[str, str]) -> dict[str, Any]:
        """Gives what the provider vouches for, from the query with which it sent the browser back."""
        if not hmac.compare_digest(answer.get("state", "").encode(), self._state.encode()):
            raise Refusal(400, "wrong_login", "this login was begun in another browser, or too long ago; try again")
        if "code" not in answer:
            raise Refusal(403, "wrong_login", "the provider did not log you in; try again, or ask its administrator")
        config = self._config
        credentials: dict[str, Any] = {"auth": httpx.Auth(), "client_id": config.client_id}
        if config.client_secret:
            credentials = {"auth": httpx.BasicAuth(quote_plus(config.client_id), quote_plus(config.client_secret))}
        with self._talking():
            token = self._oauth.fetch_token(
                self.server_metadata["token_endpoint"],
                grant_type="authorization_code",
                code=answer["code"],
                code_verifier=self._verifier,
                **credentials,
            )
            claims = dict(self.parse_id_token(token, self._nonce) or {})
            if not claims:
                raise ValueError("it gave no ID token")
            # Many providers put the address and the groups only in their user info.
            url = self.server_metadata.get("userinfo_endpoint")
            if url and not claims.keys() >= {"email_verified", config.groups_claim}:
                info = self._get(url, headers={"Authorization": f"Bearer {token['access_token']}"})
                if info["sub"] != claims["sub"]:
                    raise ValueError("its user info is about someone else")
                if "email" in info and "email_verified" not in claims:  # the two must come from one source
                    claims.update(email=info["email"], email_verified=info.get("email_verified"))
                for name in info.keys() & {"preferred_username", config.groups_claim}:
                    claims.setdefault(name, info[name])
            return claims

    def load_server_metadata(self) -> dict[str, Any]:
        return self.server_metadata

    def fetch_jwk_set(self, force: bool = False) -> Any:
        return self._get(self.server_metadata["jwks_uri"])

    def _get(self, url: str, **options: Any) -> dict[str, Any]:
        return dict(self._http.get(url, **options).raise_for_status().json())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with self._http:
                issuer = self._config.issuer
                self.server_metadata = self._get(f"{issuer}/.well-known/openid-configuration")
                if self.server_metadata["issuer"].rstrip("/") != issuer:
                    raise ValueError("its description names another issuer")
                yield
        except Exception as error:  # httpx, authlib and its JOSE library share no narrower class
            log.warning("single sign-on failed with %s: %.200s", type(error).__name__, error)
            message = "the provider is away, or its answer cannot be trusted; try again, or see the brain's log"
            raise Refusal(502, "provider_failed", message) from None


def user_of(database: Database, config: SingleSignOn, claims: Mapping[str, Any]) -> User:
    """A user is made at the first login, and then known by issuer and subject alone. Its teams follow its groups."""
    email = str(claims.get("email", "")) if claims.get("email_verified") in (True, "true") else ""
    if "*" not in config.domains and email.partition("@")[2].lower() not in config.domains:
        raise Refusal(
            403, "wrong_login", "this brain admits only verified addresses of its own domains; ask whoever runs it"
        )
    typed = email or str(claims.get("preferred_username", "")).partition("@")[0]
    name = re.sub(r"^\W+|[^\w.@+-]", "", users.normal_name(typed))[:90] or "user"
    user = users.of_identity(database, config.issuer, str(claims["sub"]), name)
    groups = claims.get(config.groups_claim) or []
    if not isinstance(groups, list):
        groups = [groups]
    teams.follow_groups(database, user, {str(group) for group in groups if group})
    return user

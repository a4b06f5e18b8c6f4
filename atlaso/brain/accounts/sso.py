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
from atlaso.brain.accounts.claims import GOOGLE, Claims, domain_of, groups_of, is_entra, proven_addresses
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

    def address(self, switch_account: bool) -> str:
        """Gives the provider's address that the browser is sent to. Unless told, it reuses the account that is open."""
        with self._talking():
            asked = {"nonce": self._nonce}
            if switch_account:
                # Google and Entra ID have a list of accounts. Many others refuse that request, but all know `login`.
                has_list = self._config.issuer == GOOGLE or self._config.issuer.endswith("/v2.0")
                asked["prompt"] = "select_account" if has_list else "login"
            start = self.server_metadata["authorization_endpoint"]
            return str(self._oauth.create_authorization_url(start, self._state, self._verifier, **asked)[0])

    def claims(self, answer: Mapping[str, str]) -> dict[str, Any]:
        """Gives what the provider vouches for, from the query with which it sent the browser back."""
        if not hmac.compare_digest(answer.get("state", "").encode(), self._state.encode()):
            raise Refusal(
                400, "wrong_login", "this login was begun in another tab or browser, or too long ago; try again"
            )
        if "code" not in answer:
            log.info("single sign-on ended with %.50r", answer.get("error"))  # its description may name the person
            message = "the login was cancelled, or the provider refused it; try again, or ask its administrator"
            raise Refusal(403, "wrong_login", message)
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
            checks: Any = {"iss": {"essential": True, "validate": self._is_own_issuer}}
            claims = dict(self.parse_id_token(token, self._nonce, checks) or {})
            if not claims:
                raise ValueError("it gave no ID token")
            # Many providers put the address and the groups only in their user info. Entra's adds nothing, and its
            # address is not the one that `xms_edov` speaks of.
            url = self.server_metadata.get("userinfo_endpoint")
            if url and not is_entra(claims) and not claims.keys() >= {"email_verified", config.groups_claim}:
                info = self._get(url, headers={"Authorization": f"Bearer {token['access_token']}"})
                if info["sub"] != claims["sub"]:
                    raise ValueError("its user info is about someone else")
                if "email" in info and "email_verified" not in claims:  # the two must come from one source
                    claims.update(email=info["email"], email_verified=info.get("email_verified"))
                for name in info.keys() & {"preferred_username", "_claim_names", config.groups_claim}:
                    claims.setdefault(name, info[name])
            return claims

    def load_server_metadata(self) -> dict[str, Any]:
        return self.server_metadata

    def fetch_jwk_set(self, force: bool = False) -> Any:
        return self._get(self.server_metadata["jwks_uri"])

    def _is_own_issuer(self, claims: Claims, named: str) -> bool:
        described: str = self.server_metadata["issuer"]
        if self._config.is_multi_tenant:
            return "tid" in claims and named == described.replace("{tenantid}", claims["tid"])
        return named == described or (described == GOOGLE and f"https://{named}" == GOOGLE)  # Google has both forms

    def _get(self, url: str, **options: Any) -> dict[str, Any]:
        return dict(self._http.get(url, **options).raise_for_status().json())

    @contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            with self._http:
                issuer = self._config.issuer
                self.server_metadata = self._get(f"{issuer}/.well-known/openid-configuration")
                if self._config.is_multi_tenant:
                    issuer = issuer.rsplit("/", 2)[0] + "/{tenantid}/v2.0"
                if self.server_metadata["issuer"].rstrip("/") != issuer:
                    raise ValueError(f"it calls itself {self.server_metadata['issuer']!r}, unlike --oidc-issuer")
                yield
        except Exception as error:  # httpx, authlib and its JOSE library share no narrower class
            log.warning("single sign-on failed with %s: %.200s", type(error).__name__, error)
            message = "the provider is away, or its answer cannot be trusted; try again, or see the brain's log"
            raise Refusal(502, "provider_failed", message) from None


def user_of(database: Database, config: SingleSignOn, claims: Claims) -> User:
    """A user is made at the first login, and then known by issuer and subject alone. Its teams follow its groups."""
    admits_all = "*" in config.domains
    admitted = [one for one in proven_addresses(config, claims) if admits_all or domain_of(one) in config.domains]
    claimed = str(claims.get("email") or claims.get("preferred_username") or "")
    if not admitted and not admits_all:
        raise _not_admitted(config, claimed)
    typed = admitted[0] if admitted else str(claims.get("preferred_username") or claimed).partition("@")[0]
    name = re.sub(r"^\W+|[^\w.@+-]", "", users.normal_name(typed))[:90] or "user"
    issuer = claims["iss"] if config.is_multi_tenant else config.issuer
    user = users.of_identity(database, issuer, str(claims["sub"]), name)
    groups = groups_of(config, claims)
    if groups is None:
        log.warning("the provider left out a person's groups, so their teams stay as they were; have it send fewer")
    else:
        teams.follow_groups(database, user, groups)
    return user


def _not_admitted(config: SingleSignOn, address: str) -> Refusal:
    shown = re.sub(r"[^\w.@+'#-]", "", address)[:254]  # its owner chose it, so it may not add words to our page
    if not domain_of(shown):
        cause = "the provider gave no e-mail address for that account"
    elif domain_of(address) in config.domains:
        cause = f"the provider does not confirm that the account `{shown}` belongs to that domain"
    else:
        cause = f"this brain does not admit the domain of `{shown}`"
    return Refusal(403, "not_admitted", f"{cause}; use your work account, or ask whoever runs this brain")

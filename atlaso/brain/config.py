"""What differs between one running brain and another."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from atlaso.settings import Settings

DEFAULT_RATE_LIMIT = 3_000
MULTI_TENANT = ("/common/v2.0", "/organizations/v2.0")  # the ends of the issuers that all Entra ID tenants share


@dataclass(frozen=True)
class SingleSignOn:
    issuer: str  # with no slash at its end
    client_id: str
    domains: frozenset[str]  # of the e-mail addresses that may log in; `*` admits all that the provider does
    client_secret: str = field(default="", repr=False)
    scopes: str = "openid email profile"
    groups_claim: str = "groups"

    @property
    def is_multi_tenant(self) -> bool:
        return self.issuer.endswith(MULTI_TENANT)


@dataclass(frozen=True)
class Config:
    public_url: str | None = None  # with no slash at its end
    embedded: bool = False
    injections: Callable[[], list[dict[str, Any]]] | None = None
    settings: Callable[[], Settings] | None = None  # its user's; a served brain cannot see anyone's
    on_form: Callable[[], None] | None = None  # called after the viewer has taken a form
    rate_limit: int = DEFAULT_RATE_LIMIT  # requests a minute for each user; 0 for no limit
    sso: SingleSignOn | None = None
    metrics_token: str | None = None

"""`atlaso serve`."""

import ipaddress
import os
import sys
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from atlaso.brain.config import DEFAULT_RATE_LIMIT, Config, SingleSignOn
from atlaso.cli.common import settings, warn
from atlaso.errors import BadInput
from atlaso.settings import parsers
from atlaso.system import importing

DEFAULT_PORT = 8420
LOOPBACK = ("127.0.0.1", "::1")


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port; 0 takes a free one.")] = DEFAULT_PORT,
    database: Annotated[
        str | None,
        Option(envvar="ATLASO_DATABASE", help="A postgresql:// URL or an SQLite file; else a file in the data folder."),
    ] = None,
    public_url: Annotated[str | None, Option(envvar="ATLASO_PUBLIC_URL", help="This brain's https address.")] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        Option(
            envvar="ATLASO_TRUSTED_PROXIES",
            help="An address or network whose X-Forwarded-For is believed; else loopback. Repeat it for more.",
        ),
    ] = None,
    rate_limit: Annotated[
        int,
        Option(
            envvar="ATLASO_RATE_LIMIT", min=0, max=1_000_000, help="Requests a minute for each user; 0 for no limit."
        ),
    ] = DEFAULT_RATE_LIMIT,
    workers: Annotated[
        int,
        Option(
            envvar="ATLASO_WORKERS",
            min=1,
            max=64,
            help="Processes, ideally one per core. Several need PostgreSQL.",
        ),
    ] = 1,
    oidc_issuer: Annotated[
        str, Option(envvar="ATLASO_OIDC_ISSUER", help="An OpenID Connect provider's address, for single sign-on.")
    ] = "",
    oidc_client_id: Annotated[
        str,
        Option(envvar="ATLASO_OIDC_CLIENT_ID", help="This brain's id there. Its secret is ATLASO_OIDC_CLIENT_SECRET."),
    ] = "",
    oidc_domains: Annotated[
        str, Option(envvar="ATLASO_OIDC_DOMAINS", help="The e-mail domains that may log in, with commas; * for any.")
    ] = "",
    oidc_scopes: Annotated[
        str, Option(envvar="ATLASO_OIDC_SCOPES", help="The scopes to ask for.")
    ] = SingleSignOn.scopes,
    oidc_groups_claim: Annotated[
        str, Option(envvar="ATLASO_OIDC_GROUPS_CLAIM", help="The claim that lists a person's groups.")
    ] = SingleSignOn.groups_claim,
) -> None:
    """Run a brain for other machines."""
    config = Config(
        public_url=_origin(public_url) if public_url else None,
        rate_limit=rate_limit,
        sso=_single_sign_on(oidc_issuer, oidc_client_id, oidc_domains, oidc_scopes, oidc_groups_claim),
        metrics_token=os.environ.get("ATLASO_METRICS_TOKEN", "").strip() or None,
    )
    proxies = [_network(part) for given in trusted_proxy or LOOPBACK for part in given.split(",") if part.strip()]
    if not parsers.is_loopback(host) and not config.public_url:
        warn("other machines sign in only over https; put a TLS proxy in front, and give its address as --public-url")

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy would start one for each core, and we use none
    with importing.quickly():
        from atlaso.brain.db.database import database_url, sqlite_file
        from atlaso.brain.run import server

    url, models_folder = database_url(database), os.path.join(settings().folder, "models")
    if workers > 1 and sqlite_file(url):
        raise BadInput("--workers needs PostgreSQL, as one process owns an SQLite file; see `atlaso admin move`")
    if workers > 1 and sys.platform == "win32":
        raise BadInput("--workers does not run on Windows; start several brains, each on a port of its own")
    server.run(server.Serving(url, config, models_folder, settings().embedding_model), host, port, proxies, workers)


def _origin(typed: str) -> str:
    url = checked_url(typed, "--public-url")
    if urlsplit(url).path:
        raise BadInput("--public-url must have no path; give the brain a host name or a port of its own")
    return url


def _single_sign_on(issuer: str, client_id: str, domains: str, scopes: str, groups_claim: str) -> SingleSignOn | None:
    allowed = frozenset(domain.lstrip("@") for domain in domains.lower().replace(",", " ").split())
    given = (issuer.strip(), client_id.strip(), allowed)
    if not any(given):
        return None
    if not all(given):
        raise BadInput("single sign-on needs --oidc-issuer, --oidc-client-id and --oidc-domains; give all three")
    secret = os.environ.get("ATLASO_OIDC_CLIENT_SECRET", "").strip()
    asked = " ".join(dict.fromkeys(["openid", *scopes.replace(",", " ").split()]))
    issuer = checked_url(issuer, "--oidc-issuer")
    config = SingleSignOn(issuer, client_id.strip(), allowed, secret, asked, groups_claim.strip())
    if config.is_multi_tenant and "*" in allowed:
        raise BadInput(
            "--oidc-domains * would admit every Microsoft account; list domains, or use your tenant's issuer"
        )
    return config


def checked_url(typed: str, flag: str) -> str:
    try:
        return parsers.url(typed)
    except ValueError as error:
        raise BadInput(f"{flag} {error}") from None


def _network(typed: str) -> str:
    try:
        return str(ipaddress.ip_network(typed.strip(), strict=False))
    except ValueError:
        raise BadInput(f"--trusted-proxy {typed!r} is no address or network; give one such as 10.0.0.0/8") from None

"""What a provider's claims prove about a person. Entra ID and Google each have rules of their own."""

import re
from collections.abc import Mapping
from typing import Any

from atlaso.brain.config import SingleSignOn

GOOGLE = "https://accounts.google.com"
PERSONAL_TENANT = "9188040d-6c67-4c5b-b112-36a304b66dad"  # holds every private Microsoft account

Claims = Mapping[str, Any]

_TENANT = re.compile(r"/([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?:/|/v2\.0)$")


def is_entra(claims: Claims) -> bool:
    return "xms_edov" in claims or ("tid" in claims and claims["tid"] == _tenant_of(claims["iss"]))


def domain_of(address: str) -> str:
    return address.partition("@")[2].lower()


def proven_addresses(config: SingleSignOn, claims: Claims) -> list[str]:
    """Gives those of the person's addresses whose domain vouches for the account."""
    email = str(claims.get("email") or "")
    # On an issuer that all tenants share, a stranger's tenant could add a claim of this name.
    is_verified = _is_true(claims.get("email_verified")) and not config.is_multi_tenant
    if config.issuer == GOOGLE:
        # Anyone who once read mail at an address can keep a private account on it. Only a managed one has `hd`.
        managed_by = str(claims.get("hd") or "").lower()
        is_managed = domain_of(email) in (managed_by, "gmail.com") or managed_by in config.domains - {"*"}
        is_verified = is_verified and is_managed
    found = [email] if is_verified else []
    if is_entra(claims):
        found += _entra_addresses(config, claims, email)
    return [address for address in found if domain_of(address)]


def groups_of(config: SingleSignOn, claims: Claims) -> set[str] | None:
    """Gives None if the provider says that it left them out, as Entra ID does past 200 groups."""
    name = config.groups_claim
    if name in (claims.get("_claim_names") or ()) or (name == "groups" and _is_true(claims.get("hasgroups"))):
        return None
    groups = claims.get(name) or []
    if not isinstance(groups, list):
        groups = [groups]
    return {str(group) for group in groups if group}


def _entra_addresses(config: SingleSignOn, claims: Claims, email: str) -> list[str]:
    """Entra's `email` is free text, unless `xms_edov` says that the account's home tenant owns its domain."""
    home = _tenant_of(claims["idp"]) if claims.get("idp") else claims.get("tid", "")
    if home in (None, PERSONAL_TENANT):
        return []  # a private account or a mailed passcode, for which `xms_edov` is true as well
    found = [email] if _is_true(claims.get("xms_edov")) else []
    is_member = home == _tenant_of(config.issuer) and not _is_true(claims.get("acct"))
    if is_member:  # of the one tenant that this brain trusts, whose administrator sets the sign-in names
        found.append(str(claims.get("preferred_username") or ""))
    return found


def _tenant_of(issuer: object) -> str | None:
    found = _TENANT.search(str(issuer))
    return found[1] if found else None


def _is_true(claim: object) -> bool:
    return str(claim).lower() in ("true", "1")

"""Logging in and out."""

from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from starlette.datastructures import QueryParams
from starlette.responses import Response

from atlaso.brain.accounts import logins
from atlaso.brain.accounts.address import public_base, sender
from atlaso.brain.accounts.tokens import new_token
from atlaso.brain.config import SingleSignOn
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import guard
from atlaso.brain.web.rendering import link
from atlaso.brain.web.visit import Visit, form, page, refused
from atlaso.errors import NotFound

if TYPE_CHECKING:
    from atlaso.brain.accounts.sso import Attempt

SSO_SECONDS = 900  # for logging in at the provider


@page("/login", public=True)
def login_form(visit: Visit) -> Response:
    return visit.render("login.html", problem=None)


@form("/login", public=True)
def log_in(visit: Visit) -> Response:
    name, password = visit.field("name"), visit.fields.get("password", "")
    try:
        secret = logins.with_password(visit.database, name, password, sender(visit.request))
    except Refusal as over_limit:
        return refused(visit, over_limit, "login.html")
    if secret is None:
        return refused(visit, Refusal(400, "wrong_login", "the name or the password is wrong"), "login.html")
    response = visit.go_back()
    guard.set_cookie(visit.request, response, "login", secret, logins.LIFETIME)
    return response


@page("/login/sso", public=True)
def go_to_provider(visit: Visit) -> Response:
    secret = new_token()
    try:
        response = visit.go(_attempt(visit, secret).address(switch_account=bool(visit.field("switch"))))
    except Refusal as refusal:
        return refused(visit, refusal, "login.html")
    guard.set_cookie(visit.request, response, "sso", f"{secret}.{quote(visit.back, safe='')}", SSO_SECONDS, lax=True)
    return response


@page("/login/sso/callback", public=True)
def come_from_provider(visit: Visit) -> Response:
    from atlaso.brain.accounts import sso

    secret, _, back = guard.cookie(visit.request, "sso").partition(".")
    answer = visit.fields
    visit.fields = QueryParams(back=unquote(back))  # so that another try still leads to the device's code
    try:
        claims = _attempt(visit, secret or new_token()).claims(answer)
        user = sso.user_of(visit.database, _provider(visit), claims)
    except Refusal as refusal:
        return refused(visit, refusal, "login.html", not_admitted=refusal.cause == "not_admitted")
    response = visit.render("opening.html", to=visit.back)
    guard.set_cookie(visit.request, response, "login", logins.start(visit.database, user.id), logins.LIFETIME)
    guard.set_cookie(visit.request, response, "sso", "")
    return response


@page("/open", public=True)
def open_link(visit: Visit) -> Response:
    secret = logins.with_link(visit.database, visit.field("key"))
    if secret:
        # A page and not a redirect: a strict cookie is withheld from a redirect that began on another site.
        response = visit.render("opening.html", to="/")
        guard.set_cookie(visit.request, response, "login", secret)
        return response
    if logins.user_of(visit.database, visit.secret):
        return visit.go("/")
    return refused(visit, Refusal(403, "spent_link", "this link was used already, or has expired"), "login.html")


@form("/logout")
def log_out(visit: Visit) -> Response:
    logins.end(visit.database, visit.secret)
    response = visit.go(link("/login", back=visit.field("back"), switch=visit.field("switch")))
    guard.set_cookie(visit.request, response, "login", "")
    return response


def _provider(visit: Visit) -> SingleSignOn:
    if not visit.config.sso:
        raise NotFound("this brain has no single sign-on; log in with your name and password")
    return visit.config.sso


def _attempt(visit: Visit, secret: str) -> "Attempt":
    from atlaso.brain.accounts.sso import Attempt  # authlib is slow to import

    return Attempt(_provider(visit), f"{public_base(visit.request)}/login/sso/callback", secret)

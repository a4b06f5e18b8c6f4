"""Logging in and out."""

from starlette.responses import Response

from atlaso.brain.accounts import logins
from atlaso.brain.accounts.address import sender
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import guard
from atlaso.brain.web.rendering import link
from atlaso.brain.web.visit import Visit, pages, public_pages, refused


@public_pages.get("/login")
def login_form(visit: Visit) -> Response:
    return visit.render("login.html", problem=None)


@public_pages.post("/login")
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


@public_pages.get("/open")
def open_link(visit: Visit) -> Response:
    if secret := logins.with_link(visit.database, visit.field("key")):
        # A page and not a redirect: a strict cookie is withheld from a redirect that began on another site.
        response = visit.render("opening.html")
        guard.set_cookie(visit.request, response, "login", secret)
        return response
    if logins.user_of(visit.database, visit.secret):
        return visit.go("/")
    return refused(visit, Refusal(403, "spent_link", "this link was used already, or has expired"), "login.html")


@pages.post("/logout")
def log_out(visit: Visit) -> Response:
    logins.end(visit.database, visit.secret)
    response = visit.go(link("/login", back=visit.field("back")))
    guard.set_cookie(visit.request, response, "login", "")
    return response

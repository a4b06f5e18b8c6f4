"""One request for a page, and the routers that pages are added to."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from atlaso.brain.accounts import logins
from atlaso.brain.accounts.tokens import new_token
from atlaso.brain.accounts.users import User
from atlaso.brain.config import Config
from atlaso.brain.db.access import Member
from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import guard, rendering
from atlaso.brain.web.rendering import link
from atlaso.brain.worker_route import Router, WorkerRoute
from atlaso.errors import AtlasoError, BadInput, NotFound
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings

if TYPE_CHECKING:
    from atlaso.brain.memories import Memories, Reports

MAX_FORM = 2 << 20  # a page of reviews, each at full length in any script
MAX_PAGE_NUMBER = 10_000

# A cookie carries only the key, so nobody can put words of their own on a page.
CONFIRMATIONS = {
    "saved": "Saved.",
    "pinned": "Pinned as a rule.",
    "unpinned": "It is a note again.",
    "restored": "It is current again.",
    "forgotten": "Forgotten.",
    "erased": "Erased.",
    "kept": "Kept. Agents may be given it again.",
    "traces-left": "Removed, but traces are still in the brain's files. It keeps trying to clear them.",
    "added": "Rule added.",
    "reviewed": "Done.",
    "reviewed-some": "Done, but for notes that changed meanwhile. They are still here.",
    "shared": "Shared.",
    "waiting": "Offered. A maintainer must approve it.",
    "unshared": "No longer shared.",
    "approved": "Approved.",
    "declined": "Declined.",
    "hidden": "Hidden for you.",
    "shown": "Your agents get it again.",
    "revoked": "Tool revoked.",
    "signed-out": "Device signed out.",
    "renamed": "Device renamed.",
    "removed": "Device removed.",
}
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def local_path(path: str) -> str:
    """One of our own pages, and never another site's."""
    return path if _LOCAL_PATH.fullmatch(path) else "/"


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.config: Config = request.app.state.config
        self.database: Database = request.app.state.database
        self.memories: Memories = request.app.state.memories
        self.reports: Reports = request.app.state.reports
        self.secret = guard.cookie(request, "login")
        self.user: User | None = None
        self.fields = request.query_params
        self.head = 0  # how far the user's memories had come before this page read any

    @property
    def user_id(self) -> str:
        assert self.user, "only a public page has no user"
        return self.user.id

    @cached_property
    def teams(self) -> list[Member]:
        return self.memories.team_reports.memberships(self.user_id)

    @cached_property
    def settings(self) -> Settings | None:
        return self.config.settings() if self.config.settings else None

    @property
    def here(self) -> str:
        return link(quote(self.request.scope["path"]), **self.request.query_params)

    @property
    def page_number(self) -> int:
        typed = self.field("page")[:9]
        return min(max(int(typed), 1), MAX_PAGE_NUMBER) if typed.isdecimal() else 1

    @property
    def back(self) -> str:
        """The page that a form came from."""
        return local_path(self.field("back"))

    def field(self, name: str) -> str:
        """From the path, else from the form of a POST or the query of a GET."""
        value: str = self.request.path_params.get(name) or self.fields.get(name, "")
        return value.replace("\0", "").replace("\r\n", "\n").strip()

    def scrubbed(self, name: str) -> str:
        """A field without secrets, by the user's own patterns too."""
        if self.settings:
            self.settings.require_privacy()
        return scrub(self.field(name), self.settings.scrub_patterns if self.settings else ())

    def turn_to(self, page_number: int) -> str:
        return link(quote(self.request.scope["path"]), **{**self.request.query_params, "page": page_number})

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        # Before a login, forms are tied to a cookie of their own.
        secret = self.secret if self.user else guard.cookie(self.request, "form") or new_token()
        done = guard.cookie(self.request, "done")
        common = {"visit": self, "token": guard.form_token(secret), "done": CONFIRMATIONS.get(done)}
        response = HTMLResponse(rendering.render(template, common | values), status)
        if not self.user and not guard.cookie(self.request, "form"):
            guard.set_cookie(self.request, response, "form", secret)
        if done:
            guard.set_cookie(self.request, response, "done", "")
        return response

    def go(self, path: str, done: str = "") -> Response:
        response = RedirectResponse(path, 303)
        if done:
            guard.set_cookie(self.request, response, "done", done, seconds=30)
        return response

    def go_back(self, done: str = "") -> Response:
        return self.go(self.back, done)


class PageRoute(WorkerRoute):
    """Its handler takes a `Visit`, which has passed every check by then, so no page can leave one out."""

    needs_login = True

    def answer(self, request: Request, content: bytes) -> Response:
        visit = Visit(request)
        try:
            response = self._checked(visit, content if request.method == "POST" else None)
        except (Refusal, AtlasoError) as error:
            response = refused(visit, error, "error.html")
        for name, value in guard.HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    def _checked(self, visit: Visit, form: bytes | None) -> Response:
        guard.check_host(visit.request)
        if form is not None:
            if len(form) > MAX_FORM:
                raise Refusal(413, "too_large", f"the form is over {MAX_FORM >> 20} MiB; go back and shorten it")
            visit.fields = QueryParams(form.decode(errors="replace"))
        if self.needs_login:
            visit.user = logins.user_of(visit.database, visit.secret) if visit.secret else None
            if not visit.user:
                return _ask_for_login(visit, posted=form is not None)
            visit.head = visit.memories.team_reports.head(visit.user_id)
        if form is not None:
            secret = visit.secret if visit.user else guard.cookie(visit.request, "form")
            guard.check_form(visit.request, secret, visit.field("token"))
        response: Response = self.handler(visit)
        return response


class PublicPageRoute(PageRoute):
    needs_login = False


pages = Router(PageRoute)
public_pages = Router(PublicPageRoute)


def _ask_for_login(visit: Visit, posted: bool) -> Response:
    if posted and visit.request.url.path == "/logout":  # a second click
        return visit.go(link("/login", back=visit.field("back")))
    if posted:
        raise Refusal(403, "logged_out", "you are logged out, so nothing was changed; log in and try again")
    return visit.go("/login" if visit.here == "/" else link("/login", back=visit.here))


def refused(visit: Visit, error: Refusal | AtlasoError, template: str, **values: Any) -> Response:
    """The page with the reason on it, under the status and headers that the API would give."""
    if isinstance(error, NotFound):
        error = Refusal(404, "not_found", str(error))
    elif isinstance(error, BadInput):
        error = Refusal(400, "invalid_request", str(error))
    elif isinstance(error, AtlasoError):  # its message names the database, which is the operator's business
        error = Refusal(503, "unavailable", "the brain cannot use its database just now; try again shortly", 1)
    response = visit.render(template, error.status, problem=error.message, **values)
    for name, value in error.response().headers.items():
        response.headers.setdefault(name, value)
    return response

"""One request for a page. `Pages` runs every check before a handler sees it, so no page can leave one out."""

import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from atlaso.brain.accounts import logins
from atlaso.brain.accounts.tokens import new_token
from atlaso.brain.accounts.users import User
from atlaso.brain.config import Config
from atlaso.brain.db.database import Database
from atlaso.brain.refusal import Refusal
from atlaso.brain.web import guard, rendering
from atlaso.brain.web.rendering import link
from atlaso.errors import AtlasoError, BadInput, NotFound

if TYPE_CHECKING:
    from atlaso.brain.memories import Memories

MAX_FORM = 256 * 1024
MAX_PAGE_NUMBER = 10_000

# A cookie carries only the key, so nobody can put words of their own on a page.
CONFIRMATIONS = {
    "saved": "Saved.",
    "pinned": "Pinned as a rule.",
    "unpinned": "It is a note again.",
    "restored": "It is current again.",
    "forgotten": "Forgotten.",
    "added": "Rule added.",
    "revoked": "Tool revoked.",
    "signed-out": "Device signed out.",
}
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Visit:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.config: Config = request.app.state.config
        self.database: Database = request.app.state.database
        self.memories: Memories = request.app.state.memories
        self.secret = guard.cookie(request, "login")
        self.user: User | None = None
        self.fields: Mapping[str, str] = request.query_params

    @property
    def user_id(self) -> str:
        assert self.user, "only a public page has no user"
        return self.user.id

    @property
    def here(self) -> str:
        return link(quote(self.request.scope["path"]), **self.request.query_params)

    @property
    def page_number(self) -> int:
        typed = self.field("page")[:9]
        return min(max(int(typed), 1), MAX_PAGE_NUMBER) if typed.isdecimal() else 1

    @property
    def back(self) -> str:
        """The page that a form came from: one of our own, and never elsewhere."""
        return path if _LOCAL_PATH.fullmatch(path := self.field("back")) else "/"

    def field(self, name: str) -> str:
        """From the path, else from the form of a POST or the query of a GET."""
        value: str = self.request.path_params.get(name) or self.fields.get(name, "")
        return value.replace("\0", "").replace("\r\n", "\n").strip()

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


Handler = Callable[[Visit], Response]


class Pages:
    def __init__(self) -> None:
        self.routes: list[Route] = []

    def on(self, method: str, path: str, public: bool = False) -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            async def endpoint(request: Request) -> Response:
                body = await _read_form(request) if method == "POST" else None
                response = await run_in_threadpool(_answer, Visit(request), body, handler, public)
                for name, value in guard.HEADERS.items():
                    response.headers.setdefault(name, value)
                return response

            self.routes.append(Route(path, endpoint, methods=[method], name=handler.__name__))
            return handler

        return register


async def _read_form(request: Request) -> bytes:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_FORM:
            break
    return body


def _answer(visit: Visit, body: bytes | None, handler: Handler, public: bool) -> Response:
    try:
        guard.check_host(visit.request)
        if body is not None:
            if len(body) > MAX_FORM:
                raise Refusal(413, "too_large", f"the form is over {MAX_FORM // 1024} KiB; go back and shorten it")
            visit.fields = dict(parse_qsl(body.decode(errors="replace")))
        if not public:
            visit.user = logins.user_of(visit.database, visit.secret) if visit.secret else None
            if not visit.user:
                return _ask_for_login(visit, posted=body is not None)
        if body is not None:
            secret = visit.secret if visit.user else guard.cookie(visit.request, "form")
            guard.check_form(visit.request, secret, visit.field("token"))
        return handler(visit)
    except (Refusal, AtlasoError) as error:
        return refused(visit, error, "error.html")


def _ask_for_login(visit: Visit, posted: bool) -> Response:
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

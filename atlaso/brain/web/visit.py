"""One request for a page, and the checks that every page shares."""

import re
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from atlaso.brain.accounts import devices, logins
from atlaso.brain.accounts.tokens import new_token
from atlaso.brain.accounts.users import User
from atlaso.brain.config import Config
from atlaso.brain.db.access import Member
from atlaso.brain.db.database import Database
from atlaso.brain.memories import Memories, Reports
from atlaso.brain.memories.requests import MAX_PAGE, Search
from atlaso.brain.refusal import Refusal, as_refusal
from atlaso.brain.web import guard, rendering
from atlaso.brain.web.rendering import link
from atlaso.errors import AtlasoError, BadInput
from atlaso.recall import briefing
from atlaso.records import ALL_BANKS, MAX_TEXT, Record, digest
from atlaso.scrubbing.scrubber import scrub
from atlaso.settings import Settings

MAX_FORM = 2 << 20  # a page of reviews, each at full length in any script
MAX_PAGE_NUMBER = 10_000

# A cookie carries only the key, so nobody can put words of their own on a page.
CONFIRMATIONS = {
    "saved": "Saved.",
    "pinned": "Pinned as a rule.",
    "unpinned": "It is a note again.",
    "unpinned-unbound": "It is a note again, and stops nothing.",
    "restored": "It is current again.",
    "forgotten": "Forgotten.",
    "erased": "Erased.",
    "project-renamed": "Project renamed.",
    "projects-merged": "Projects merged.",
    "kept": "Kept. Agents may be given it again.",
    "added": "Rule added.",
    "widened": "That was a rule already. It now stops these.",
    "bound": "It binds now.",
    "unbound": "It stays a rule, and stops nothing.",
    "lifted": "Lifted. It binds again by itself.",
    "accepted": "Accepted. It is your rule now.",
    "accepted-plain": "It is your rule now, and stops nothing.",
    "reviewed": "Done.",
    "drop-undone": "Undone. Nothing was forgotten.",
    "shared": "Shared.",
    "waiting": "Offered. A maintainer must approve it.",
    "unshared": "No longer shared.",
    "offer-withdrawn": "Offer withdrawn.",
    "auto-on": "Your new notes in that project are shared from now on.",
    "auto-on-waiting": "Your new notes in that project are offered from now on. A maintainer must approve each.",
    "auto-off": "Your new notes in that project stay yours. What is shared already stays so.",
    "approved": "Approved.",
    "declined": "Declined.",
    "hidden": "Hidden for you.",
    "shown": "No longer hidden.",
    "revoked": "Tool revoked.",
    "signed-out": "Device signed out.",
    "renamed": "Device renamed.",
    "removed": "Device removed.",
    "removed-still-revoked": "Device removed. Its revoked tools stay revoked if it connects again.",
}
# Nothing changed, or not only what the button said.
CAVEATS = {
    "unchanged": "Nothing changed: it is like that already.",
    "added-already": "That is a rule already.",
    "added-retired": "Rule added. It replaces a note that you shared, so your team has neither until you share it.",
    "note-already": "That is a note already.",
    "binds-already": "That binds already: its lift had ended.",
    "current-already": "That is current already.",
    "forgotten-already": "That was forgotten already.",
    "traces-left": "Removed, but traces are still in the brain's files. It keeps trying to clear them.",
    "rule-no-room": "The rule is saved, but a briefing has no room for it. Shorten it, or unpin others.",
    "rules-no-room": "The rule is saved, but a briefing has no room for some others. The Rules page marks them.",
    "decided-already": "Nothing changed: that is no longer proposed.",
    "reviewed-none": "Nothing changed: keep, mend or drop a note first.",
    "drop-stands": "Too late: what was dropped over half a minute ago is forgotten.",
    "reviewed-some": "Done, but for notes that changed meanwhile. They are still here.",
    "reviewed-gone": "A note that you chose for had been forgotten or replaced meanwhile. The rest was applied.",
    "mention-gone": "Nothing changed: that sentence was kept or erased already.",
    "approved-already": "Nothing changed: it was approved already, so the team has it.",
    "declined-already": "Nothing changed: it was declined already, so the team does not have it.",
    "offer-gone": "Nothing changed: that note is no longer offered.",
    "shared-already": "That is shared already.",
    "waiting-already": "That is offered already, and waits for a maintainer.",
    "not-shared": "Nothing changed: that note had left the team already.",
    "saved-withdrawn": "Saved. It is withdrawn from your team until a maintainer approves it again.",
    "saved-unshared": "Saved. It is personal now, so it is no longer shared.",
    "saved-replaced": "Saved, but it has been replaced, so no agent is given it. Its page can undo the replacement.",
    "saved-kept": "Saved for you. A team that you have left keeps its copy as it was.",
    "moved-withdrawn": "Moved. Its shared notes are withdrawn until a maintainer approves them again.",
    "forgotten-kept": "Forgotten for you. A team that you have left keeps its copy, until a maintainer unshares it.",
    "revoked-already": "That tool was revoked already.",
    "signed-out-already": "That device was signed out already.",
    "named-already": "The device has that name already.",
    "device-gone": "Nothing changed: that device had been removed.",
}
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


def local_path(path: str) -> str:
    """Gives the path if it is one of our own pages, and never another site's."""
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
        self.head = ""  # what `head_of` gave before this page read anything

    @property
    def user_id(self) -> str:
        assert self.user, "only a public page has no user"
        return self.user.id

    @cached_property
    def teams(self) -> list[Member]:
        return self.memories.team_reports.memberships(self.user_id)

    @cached_property
    def binding_rules(self) -> list[Record]:
        return self.memories.binding_rules(self.user_id)

    def find_rules_left_out(self) -> set[str]:
        """Gives the ids of the rules for which a briefing has no room. A served brain assumes the default size."""
        asked = Search(all_projects=True, bank=ALL_BANKS, teams=True, kinds=["rule"], limit=MAX_PAGE)
        max_tokens = self.settings.recall_max_tokens if self.settings else Settings.recall_max_tokens.default
        return briefing.rules_left_out(self.memories.search(self.user_id, asked).results, max_tokens)

    @cached_property
    def rules_left_out(self) -> set[str]:
        """A page asks once for each rule that it shows."""
        return self.find_rules_left_out()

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
        """Names the page that a form came from."""
        return local_path(self.field("back"))

    def head_of(self, user: User) -> str:
        """Gives a digest that changes whenever the user's memories, teams or devices do."""
        return digest(self.memories.team_reports.own_and_team_heads(user.id), devices.listing(self.database, user.id))

    def field(self, name: str) -> str:
        """Reads a field from the path, else from the form of a POST or the query of a GET."""
        value: str = self.request.path_params.get(name) or self.fields.get(name, "")
        return value.replace("\0", "").replace("\r\n", "\n").strip()

    def scrubbed(self, name: str) -> str:
        return self.scrub(self.field(name))

    def scrub(self, text: str) -> str:
        """Scrubs by the user's own patterns too."""
        if self.settings:
            self.settings.require_privacy()
        return scrub(text, self.settings.scrub_patterns if self.settings else ())

    def memory_text(self, name: str) -> str:
        length = len(self.field(name))
        if not length:
            raise BadInput("the text is empty; write something, or forget the memory instead")
        if length > MAX_TEXT:
            raise BadInput(f"the text has {length:,} characters; shorten it to {MAX_TEXT:,}")
        return self.scrubbed(name)

    def offset(self, page_size: int) -> int:
        return (self.page_number - 1) * page_size

    def turn_to(self, page_number: int) -> str:
        return link(quote(self.request.scope["path"]), **{**self.request.query_params, "page": page_number})

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        # Before a login, forms are tied to a cookie of their own.
        secret = self.secret if self.user else guard.cookie(self.request, "form") or new_token()
        # A live update must not use up the message that a form has left for the next page.
        done = "" if "x-live-update" in self.request.headers else guard.cookie(self.request, "done")
        common = {
            "visit": self,
            "token": guard.form_token(secret),
            "done": CONFIRMATIONS.get(done),
            "caveat": CAVEATS.get(done),
        }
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


class PageRoute(Route):
    """Its handler takes a `Visit`, which has passed every check by then, so no page can leave one out."""

    def __init__(self, method: str, path: str, handler: Handler, public: bool) -> None:
        super().__init__(path, self.respond, methods=[method])
        self._handler, self._public = handler, public

    async def respond(self, request: Request) -> Response:
        body = await request.body() if request.method == "POST" else None
        return await run_in_threadpool(self._answer, Visit(request), body)

    def _answer(self, visit: Visit, body: bytes | None) -> Response:
        try:
            response = self._check_and_handle(visit, body)
        except (Refusal, AtlasoError) as error:
            response = refused(visit, error, "error.html")
        if body is not None and visit.user and visit.config.on_form:
            visit.config.on_form()
        response.headers.update(guard.HEADERS)
        return response

    def _check_and_handle(self, visit: Visit, body: bytes | None) -> Response:
        guard.check_host(visit.request)
        if body is not None:
            if len(body) > MAX_FORM:
                raise Refusal(413, "too_large", f"the form is over {MAX_FORM >> 20} MiB; go back and shorten it")
            visit.fields = QueryParams(body.decode(errors="replace"))
        if not self._public:
            visit.user = logins.user_of(visit.database, visit.secret)
            if not visit.user:
                return _ask_for_login(visit, posted=body is not None)
            visit.head = visit.head_of(visit.user)
        if body is not None:
            secret = visit.secret if visit.user else guard.cookie(visit.request, "form")
            guard.check_form(visit.request, secret, visit.field("token"))
        return self._handler(visit)


PAGES: list[PageRoute] = []


def page(path: str, *, public: bool = False, method: str = "GET") -> Callable[[Handler], Handler]:
    """Adds the decorated function as a page, which needs a login unless it is public."""

    def add(handler: Handler) -> Handler:
        PAGES.append(PageRoute(method, path, handler, public))
        return handler

    return add


form = partial(page, method="POST")


def _ask_for_login(visit: Visit, posted: bool) -> Response:
    if posted and visit.request.url.path == "/logout":  # a second click
        return visit.go(link("/login", back=visit.field("back")))
    if posted:
        raise Refusal(403, "logged_out", "you are logged out, so nothing was changed; log in and try again")
    return visit.go("/login" if visit.here == "/" else link("/login", back=visit.here))


def refused(visit: Visit, error: Refusal | AtlasoError, template: str, **values: Any) -> Response:
    """Renders the page with the reason on it, under the status and headers that the API would give."""
    refusal = as_refusal(error)
    response = visit.render(template, refusal.status, problem=refusal.message, **values)
    response.headers.update(refusal.headers())
    return response

"""A device and its brain in this process, with respx as the network between them."""

import itertools
import json
from contextlib import suppress
from pathlib import Path

import httpx

from atlaso.auth import replies
from atlaso.brain.accounts import codes
from atlaso.daemon import operations
from atlaso.daemon.runtime import Runtime
from atlaso.errors import AtlasoError
from atlaso.hooks.handler import Call, handle
from atlaso.records import PROTOCOL, PROTOCOL_HEADER, record_id
from atlaso.settings import Settings
from atlaso.store.account import saved_account
from atlaso.sync.round import Round
from atlaso.sync.sign_in import SignIn
from tests.support.brain import item
from tests.support.hooks import handle_in
from tests.support.sandbox import Chat

MARKED = {"X-Atlaso-Response": "1", PROTOCOL_HEADER: str(PROTOCOL)}
BATCH, EXCHANGE = "/v1/memories/batch", "/v1/device/exchange"
PROJECT = "git.example.test/acme/shop"
PORT_NOTE = "In this repo the staging database listens on port 6543."
PORT_QUESTION = "which port does the staging database listen on?"

_numbers = itertools.count()


def new_name():
    return f"user-{next(_numbers)}"


def answer(status, headers=None, **content):
    return lambda request, forward: httpx.Response(status, headers=headers, **content)


def fail(error):
    def fault(request, forward):
        raise error("made to fail", request=request)

    return fault


def lose_reply(request, forward):
    forward(request)
    raise httpx.ReadError("the connection was reset", request=request)


def only(path, fault):
    return lambda request, forward: fault(request, forward) if request.url.path == path else forward(request)


OFFLINE = fail(httpx.ConnectError)
FAULTS = {
    "refused": OFFLINE,
    "hanging": fail(httpx.ReadTimeout),
    "reply lost": lose_reply,
    "proxy 403": answer(403, html="<h1>Blocked</h1>"),
    "proxy 413": answer(413, html="<h1>Too large</h1>"),
    "gateway 502": answer(502, text="Bad gateway"),
    "unmarked 401": answer(401, {"X-Atlaso-Error": "invalid_token"}, json={}),
    "unmarked revocation": answer(403, {"X-Atlaso-Error": "tool_revoked"}, json={}),
    "unknown cause": answer(403, MARKED | {"X-Atlaso-Error": "from_the_future"}, json={}),
    "verdict on a 500": answer(500, MARKED | {"X-Atlaso-Error": "invalid_token"}, json={}),
    "portal": answer(200, html="<h1>Sign in to the Wi-Fi</h1>"),
    "unmarked 200": answer(200, json={"results": [], "token": "forged"}),
    "another shape": answer(200, MARKED, json={"results": 7}),
    "busy": answer(429, MARKED | {"Retry-After": "1"}, json={}),
    "redirect": answer(307, {"Location": "https://elsewhere.example.test/"}),
}


class Network:
    """Records each request. `fault(request, forward)` stands between the device and the brain."""

    def __init__(self, brain, url):
        self.brain, self.url = brain, url
        self.fault = None
        self.seen = []

    def __call__(self, request):
        self.seen.append(request)
        return self.fault(request, self.forward) if self.fault else self.forward(request)

    def forward(self, request):
        return self.brain.transport.handle_request(request)

    def to(self, path):
        return [request for request in self.seen if request.url.path == path]


class Device:
    """The daemon's working parts with no socket. Nothing runs in the background until `ask` needs it to."""

    def __init__(self, folder, network, **env):
        self.folder, self.network = Path(folder), network
        self.env = {"ATLASO_PROJECT": PROJECT, "ATLASO_EMBEDDING_MODEL": "none", **env}
        self._open()

    def _open(self):
        self.runtime, self._started = Runtime(str(self.folder), self.env), False
        self.has_daemon = True  # or hooks do their work by themselves
        self.store, self.brains, self.sync_loop = self.runtime.store, self.runtime.brains, self.runtime.sync_loop

    def close(self):
        if self._started:
            self.runtime.stop()
        self.store.__exit__()

    def wake_up(self):
        """Starts the background work, as a daemon does."""
        if not self._started:
            self._started = True
            self.runtime.start()

    def restart(self):
        """Only what is on disk is left. The new daemon counts as having tried the brain."""
        self.close()
        self._open()
        self.sync_loop.note_attempt(failed=False)

    def idle_out(self):
        self.close()
        self._open()
        self.has_daemon = False

    def start_daemon(self):
        self.has_daemon = True
        self.wake_up()
        assert self.sync_loop.has_been_tried(self.account, 60)

    @property
    def account(self):
        return saved_account(str(self.folder))

    @property
    def outbox(self):
        return self.store.outbox(self.account)

    @property
    def copy(self):
        return self.store.local_copy(self.account)

    def signer(self):
        return SignIn(self.store, self.brains.vault, Settings(self.env, folder=str(self.folder)))

    def connect(self, user, tool=None, sleep=lambda _: None):
        def approve(code):
            codes.decide(self.network.brain.database, code.user_code, user.user_id, approved=True)

        with replies.http_client(self.network.url) as http:
            self.signer().by_device_flow(http, self.network.url, approve, tool, sleep)
        self.sync_loop.note_attempt(failed=False)
        return self

    def queue(self, text, tool="cursor", **fields):
        """Gives the id that its record will have."""
        made = item(text, tool=tool, **fields)
        self.outbox.add(made, tool)
        return record_id(made["client_id"])

    def sync(self):
        self.runtime.close_due(everything=True)
        try:
            while Round(self.store, self.brains.connection(), self.sync_loop.withdraw_elsewhere).run():
                pass
        except AtlasoError:
            self.sync_loop.note_attempt(failed=True)
            raise
        self.sync_loop.note_attempt(failed=False)

    def ask(self, operation, tool=None, **arguments):
        self.wake_up()
        message = {"operation": operation, "arguments": arguments, "tool": tool, "project": PROJECT}
        return operations.run(self.runtime, self.env, message)

    def forget(self, *ids):
        return self.ask("forget", ids=list(ids), session=None, project=None)

    def chat(self, tool="claude-code", **env):
        return Chat(self, tool, self.folder.parent, env)

    def fire(self, tool, event, stdin, **env):
        call = Call(tool, event, self.env | env, json.loads(stdin))
        self.outcome = handle_in(self.runtime, call) if self.has_daemon else handle(call, self.store)
        return json.loads(self.outcome.output or "{}")

    def notice(self, **env):
        """What the user is told as a new session starts."""
        chat = self.chat(**{"ATLASO_SHOW_ACTIVITY": "0", **env})
        chat.start()
        return chat.output.get("systemMessage", "")

    def fields(self, name):
        return json.loads((self.folder / name).read_text())

    def token(self, tool=None):
        return self.fields(f"tools/{tool}.json" if tool else "auth.json")["token"]

    def credentials(self):
        paths = [self.folder / "auth.json", *self.folder.glob("tools/*.json"), *self.folder.glob("tools/*.revoked")]
        return {path.name: path.read_bytes() for path in paths if path.exists()}

    def files_holding(self, text):
        found = []
        for path in self.folder.rglob("*"):
            with suppress(FileNotFoundError):
                if path.is_file() and text.lower().encode() in path.read_bytes().lower():
                    found.append(path.name)
        return found


def texts(user, kind="note"):
    return sorted(record["text"] for record in user.everything() if record["kind"] == kind)


def revoke_on_brain(user, device, tool):
    user.delete(f"/v1/devices/{device.account.device_id}/tools/{tool}").raise_for_status()


def sign_out_on_brain(user, device):
    user.delete(f"/v1/devices/{device.account.device_id}").raise_for_status()


def revoked_on_brain(user, device):
    (listed,) = [found for found in user.read("/v1/devices")["devices"] if found["id"] == device.account.device_id]
    return [tool["tool"] for tool in listed["tools"] if tool["revoked"]]

"""One token for each tool, however many ask, and a lock that the kernel holds."""

import fcntl
import json
import stat
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager

import pytest

from atlaso.auth import device_flow, replies
from atlaso.credentials.tokens import Tokens, locked
from atlaso.credentials.vault import Vault
from atlaso.errors import Unavailable
from atlaso.settings import Settings
from atlaso.store import Store
from atlaso.sync.api import BrainApi
from atlaso.sync.sign_in import SignIn
from tests.sync.rig import BATCH, EXCHANGE, MARKED, OFFLINE, answer, new_name, only, texts

MINTER = """
import json, sys
from atlaso.auth import replies
from atlaso.sync.connection import Connection
from atlaso.credentials.vault import Vault
from atlaso.settings import Settings
from atlaso.store.account import saved_account

account, sent = saved_account(sys.argv[1]), []
http = replies.http_client(account.server)
http.event_hooks["request"].append(sent.append)
settings = Settings({"ATLASO_LOCK_TIMEOUT_MS": "60000"}, folder=sys.argv[1])
print("ready", flush=True)
for _ in sys.stdin:
    sent.clear()
    Connection(account, http, Vault(), settings).api("cursor").health()
    mints = sum(request.url.path == "/v1/device/exchange" for request in sent)
    print(json.dumps([mints, sent[-1].headers["Authorization"].split()[1]]), flush=True)
"""
HOLDER = "import fcntl, sys; f = open(sys.argv[1], 'a'); fcntl.flock(f, fcntl.LOCK_EX); print(flush=True); input()"


def tokens_in(folder):
    """As another process has them."""
    return Tokens(Settings({}, folder=str(folder)), Vault())


def mint(folder, tool, account, http):
    return tokens_in(folder).mint(tool, account, lambda token: BrainApi.on_token(http, token).mint(tool))


@contextmanager
def python(script, *arguments):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, *arguments], **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_eight_processes_mint_one_token_whether_it_is_missing_or_rejected(served, tmp_path):
    user, folder, vault = served.user(new_name()), str(tmp_path), Vault()
    with Store(folder) as store, replies.http_client(served.url) as http, ExitStack() as stack:
        account = SignIn(store, vault, Settings({}, folder=folder)).by_token(http, served.url, user.token)
        mint(folder, "codex", account, http)
        others = {path: path.read_bytes() for path in (tmp_path / "auth.json", tmp_path / "tools/codex.json")}
        minters = [stack.enter_context(python(MINTER, folder)) for _ in range(8)]
        assert [minter.stdout.readline() for minter in minters] == ["ready\n"] * 8
        for _ in range(4):
            for minter in minters:
                print(file=minter.stdin, flush=True)
            mints, used = zip(*(json.loads(minter.stdout.readline()) for minter in minters), strict=True)
            stored = json.loads((tmp_path / "tools/cursor.json").read_text())["token"]
            assert sum(mints) == 1 and set(used) == {stored}
            device_flow.revoke(http, stored)
    assert {path: path.read_bytes() for path in others} == others


def test_a_late_rejection_leaves_the_token_that_another_process_has_minted(device, network, ada):
    device.brains.connection().prepare("cursor")
    minted = []

    def overtake(request, forward):
        network.fault = None
        tokens_in(device.folder).drop("cursor")
        minted.append(mint(device.folder, "cursor", device.account, device.brains.http(network.url)))
        return forward(request)

    network.fault = only(BATCH, overtake)
    device.queue("Sent on the new token")
    device.sync()
    assert [device.token("cursor")] == minted and len(network.to(EXCHANGE)) == 2 and len(texts(ada)) == 1


def test_a_late_rejection_of_the_shared_token_does_not_undo_a_new_sign_in(device, network, ada):
    def overtake(request, forward):
        network.fault = None
        device.connect(ada)
        return forward(request)

    network.fault = overtake
    device.queue("Sent all the same", None)
    device.sync()
    assert device.account.signed_in and len(texts(ada)) == 1
    tokens_in(device.folder).end_shared("rejected", "an-older-token")
    assert device.account.signed_in


def test_an_outage_after_a_rejection_leaves_the_other_credentials(device, network, ada):
    for tool in ("cursor", "codex"):
        device.brains.connection().prepare(tool)
    before = device.credentials()
    device_flow.revoke(device.brains.http(network.url), device.token("cursor"))
    network.fault = only(EXCHANGE, OFFLINE)
    device.queue("On the shared token")
    device.sync()
    del before["cursor.json"]
    assert device.credentials() == before and len(texts(ada)) == 1


def test_a_brain_that_rejects_all_that_it_issues_causes_no_loop(new_device, network, ada):
    rejection = answer(401, MARKED | {"X-Atlaso-Error": "invalid_token"}, json={})
    network.fault = only("/v1/memories/sync", rejection)
    device = new_device(ATLASO_SERVER=network.url, ATLASO_TOKEN=ada.token)
    assert device.sync_loop.step() is None


@pytest.mark.parametrize("content", ["", "[]", '{"token": "from-elsewhere", "server": "https://other.example.test"}'])
def test_a_garbled_or_foreign_tool_file_is_replaced_and_its_token_never_sent(device, network, content):
    (device.folder / "tools").mkdir(exist_ok=True)
    (device.folder / "tools/cursor.json").write_text(content)
    device.queue("Note")
    device.sync()
    assert network.to(BATCH)[0].headers["Authorization"] == f"Bearer {device.token('cursor')}"
    assert not any("from-elsewhere" in str(request.headers.raw) for request in network.seen)


def test_a_tool_file_from_a_newer_release_is_left_alone_and_stops_nothing(device, network, ada):
    (device.folder / "tools").mkdir(exist_ok=True)
    (device.folder / "tools/cursor.json").write_text('{"version": 99}')
    device.queue("Note")
    device.connect(ada).sync()
    assert device.fields("tools/cursor.json") == {"version": 99} and not network.to(EXCHANGE) and texts(ada)


def test_a_held_lock_is_waited_for_only_so_long_and_dies_with_its_holder(new_device, network, ada):
    device = new_device(ATLASO_LOCK_TIMEOUT_MS="50").connect(ada)
    (lock := device.folder / "tools/cursor.lock").parent.mkdir(exist_ok=True)
    with python(HOLDER, lock) as holder:
        holder.stdout.readline()
        inode = lock.stat().st_ino
        device.queue("While it is held")
        device.sync()
        assert not network.to(EXCHANGE) and network.to(BATCH)[0].headers["X-Atlaso-Tool"] == "cursor"
    device.brains.connection().allow_minting()
    device.brains.connection().prepare("cursor")
    assert device.token("cursor")
    device.signer().end(device.account)
    assert lock.stat().st_ino == inode


def test_one_thread_may_take_a_lock_twice_while_others_stay_out(tmp_path):
    path, refused = str(tmp_path / "cursor.json"), []

    def intrude():
        with pytest.raises(Unavailable, match="another program holds") as raised, locked(path, 0.01):
            pass
        refused.append(raised)

    with locked(path, 1):
        with locked(path, 1):
            pass
        thread = threading.Thread(target=intrude)
        thread.start()
        thread.join()
        with (tmp_path / "cursor.lock").open() as outsider, pytest.raises(BlockingIOError):
            fcntl.flock(outsider, fcntl.LOCK_EX | fcntl.LOCK_NB)
    assert refused


def test_every_file_is_owner_only(device):
    device.queue("Note")
    device.sync()
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (device.folder, *device.folder.rglob("*"))}
    assert {"auth.json", "cursor.json", "cursor.lock", "copies"} < set(modes)
    assert set(modes.values()) == {0o600, 0o700}

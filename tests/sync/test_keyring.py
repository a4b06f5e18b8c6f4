"""A real gnome-keyring on a session bus of the test's own."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import closing, contextmanager

import pytest

from atlaso.credentials.vault import BUS, OsKeyring
from atlaso.errors import Unavailable
from atlaso.system import ipc
from tests.support.sandbox import eventually
from tests.sync.rig import BATCH, EXCHANGE, PORT_NOTE, PORT_QUESTION, new_name, texts

# With no service folders, the bus cannot start a second keyring or a prompter behind the test's back.
BUS_CONFIG = """<busconfig><type>session</type><listen>unix:tmpdir={}</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


class Desktop:
    def __init__(self, folder):
        self._env = {"PATH": os.environ["PATH"], "HOME": folder, "XDG_RUNTIME_DIR": folder}
        with open(config := f"{folder}/bus.conf", "w") as file:
            file.write(BUS_CONFIG.format(folder))
        self._session = self._start("dbus-run-session", "--config-file", config, "sh", "-c", f"echo ${BUS}; cat")
        self.address = self._env[BUS] = self._session.stdout.readline().strip()
        self._daemon = None

    def _start(self, *command):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, env=self._env, text=True, **pipes)

    def unlock(self):
        self.quit_keyring()
        self._daemon = self._start("gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
        self._daemon.stdin.write("a made-up phrase")
        self._daemon.stdin.close()
        eventually(lambda: OsKeyring(self.address).state() == "unlocked")

    def quit_keyring(self):
        if self._daemon:
            with self._daemon:
                self._daemon.kill()

    @contextmanager
    def collection(self):
        import secretstorage

        os.environ[BUS] = self.address
        with closing(secretstorage.dbus_init()) as bus:
            yield secretstorage.Collection(bus)

    def secrets(self):
        with self.collection() as collection:
            return {item.get_secret().decode() for item in collection.get_all_items()}

    def lock(self):
        with self.collection() as collection:
            collection.lock()

    @contextmanager
    def frozen(self):
        self._daemon.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._daemon.send_signal(signal.SIGCONT)

    def close(self):
        self.quit_keyring()
        self._session.communicate()


@pytest.fixture
def bare_desktop(monkeypatch):
    if missing := [name for name in ("dbus-run-session", "gnome-keyring-daemon") if not shutil.which(name)]:
        give_up = pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip
        give_up(f"{missing[0]} is not installed; install dbus and gnome-keyring")
    monkeypatch.setenv(BUS, "")  # so that the address, which the code under test sets, goes with the test
    with tempfile.TemporaryDirectory() as folder, closing(Desktop(folder)) as made:  # a socket needs a short path
        yield made


@pytest.fixture
def desktop(bare_desktop):
    bare_desktop.unlock()
    return bare_desktop


@pytest.fixture
def device(new_device, desktop, ada):
    """Signed in, with Cursor's token minted, and then restarted, so that no token is in memory."""
    made = new_device(**{BUS: desktop.address}).connect(ada)
    made.queue(PORT_NOTE)
    made.sync()
    made.restart()
    made.network.seen.clear()
    return made


def test_tokens_are_in_the_keyring_and_in_no_file_and_leave_it_when_they_end(device, desktop, network, ada):
    tokens = desktop.secrets()
    assert len(tokens) == 2 and not any(map(device.files_holding, tokens))
    device.queue("Read back from the keyring")
    device.sync()
    assert {request.headers["Authorization"].split()[1] for request in network.seen} == tokens
    device.connect(ada)
    assert len(desktop.secrets()) == 2 and len(desktop.secrets() & tokens) == 1
    device.signer().end(device.account)
    assert not desktop.secrets()


def test_a_locked_keyring_is_not_a_sign_out(device, desktop, network, ada):
    desktop.lock()
    before = device.credentials()
    device.queue("Waits for the keyring", "codex")
    with pytest.raises(Unavailable, match="locked"):
        device.sync()
    with pytest.raises(Unavailable, match=r"locked.*ATLASO_KEYRING=0"):
        device.connect(ada)
    assert "6543" in device.chat().ask(PORT_QUESTION) and device.outcome.status == ipc.DONE
    assert not network.seen and device.credentials() == before and device.account.signed_in
    desktop.unlock()
    device.sync()
    assert "Waits for the keyring" in texts(ada)


def test_tokens_already_read_outlast_a_lock_and_nothing_is_minted_that_could_not_be_kept(device, desktop, network, ada):
    device.sync()
    desktop.lock()
    device.queue("From a tool with no token yet", "codex")
    device.sync()
    assert len(texts(ada)) == 2 and not network.to(EXCHANGE)


def test_a_frozen_keyring_hangs_nothing_and_is_used_again_when_it_thaws(device, desktop, network, ada, monkeypatch):
    before = device.credentials()
    device.queue("Waits for the keyring")
    with desktop.frozen(), monkeypatch.context() as patch:
        patch.setattr("atlaso.system.keyrings.DEADLINE_SECONDS", 0.2)
        for _ in range(2):
            with pytest.raises(Unavailable, match="does not answer"):
                device.sync()
        assert "6543" in device.chat().ask(PORT_QUESTION)
        assert not network.seen and device.credentials() == before
    eventually(lambda: device.ask("warm_up") or "Waits for the keyring" in texts(ada))


def test_a_hook_never_asks_the_keyring(device, monkeypatch):
    device.brains.connection()
    asked = []
    for name in ("state", "backend"):
        monkeypatch.setattr(f"atlaso.system.keyrings.{name}", lambda: asked.append(1))
    assert "6543" in device.chat("cursor").turn(PORT_QUESTION) and not asked


def test_a_keyring_that_has_gone_is_not_a_sign_out(device, desktop, network):
    desktop.quit_keyring()
    before = device.credentials()
    with pytest.raises(Unavailable, match="keyring"):
        device.sync()
    assert not network.seen and device.credentials() == before


def test_after_the_keyring_has_lost_its_entries_connect_mends_every_tool(device, desktop, network, ada):
    with desktop.collection() as collection:
        for entry in list(collection.get_all_items()):
            entry.delete()
    device.queue("Goes on Cursor's own token")
    with pytest.raises(Unavailable, match=r"does not hold.*atlaso connect"):
        device.sync()
    assert not network.seen
    device.connect(ada).sync()
    assert "X-Atlaso-Tool" not in network.to(BATCH)[0].headers and len(desktop.secrets()) == 2


def test_files_are_the_way_out_of_a_locked_keyring_for_every_tool(device, desktop, network, ada):
    desktop.lock()
    device.env["ATLASO_KEYRING"] = "0"
    device.connect(ada).queue("On a token from a file")
    device.sync()
    assert network.to(BATCH)[0].headers["Authorization"] == f"Bearer {device.token('cursor')}"


def test_files_are_used_on_request_even_where_there_is_a_keyring(new_device, desktop, ada):
    device = new_device(**{BUS: desktop.address, "ATLASO_KEYRING": "0"}).connect(ada)
    device.brains.connection().prepare("cursor")
    assert device.token() and device.token("cursor") and not desktop.secrets()


@pytest.mark.parametrize("bus", ["none", "stale", "without a keyring"])
def test_with_no_keyring_files_are_used_unless_it_is_required(new_device, bare_desktop, network, ada, tmp_path, bus):
    address = {"none": "", "stale": f"unix:path={tmp_path}/gone"}.get(bus, bare_desktop.address)
    strict = new_device(**{BUS: address, "ATLASO_KEYRING": "1"})
    with pytest.raises(Unavailable, match="no OS keyring"):
        strict.connect(ada)
    assert not network.seen and not strict.credentials()
    assert new_device(**{BUS: address}).connect(ada).token()


def test_a_keyring_that_keeps_nothing_is_found_out(new_device, desktop, ada, monkeypatch):
    monkeypatch.setattr("keyring.backends.SecretService.Keyring.set_password", lambda *_: None)
    assert new_device(**{BUS: desktop.address}).connect(ada).token()
    with pytest.raises(Unavailable, match="refused the token"):
        new_device(**{BUS: desktop.address, "ATLASO_KEYRING": "1"}).connect(ada)


def test_the_program_says_where_the_tokens_are_and_that_the_keyring_is_locked(machine, served, desktop):
    ada = served.user(new_name())
    machine.env |= {BUS: desktop.address, "ATLASO_KEYRING": "1"}
    assert "kept in the OS keyring" in machine.run("connect", "--server", served.url, ATLASO_TOKEN=ada.token).stdout
    assert desktop.secrets() == {ada.token} and not machine.files_holding(ada.token)
    machine.stop()
    desktop.lock()
    failed = machine.run("sync", check=False)
    assert failed.returncode == 1 and "keyring is locked" in failed.stderr
    status = json.loads(machine.run("status", "--json", check=False).stdout)
    assert (status["tokens"], status["signed_in"]) == ("keyring", True) and "locked" in str(status["problems"])

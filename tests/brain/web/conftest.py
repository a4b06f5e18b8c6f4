import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from atlaso.brain.accounts import logins
from atlaso.brain.run.ports import ViewerPort
from tests.support.brain import LocalBrain, ada, brain, database_url, serve  # noqa: F401

AXE = Path(__file__).parents[3] / ".tools/axe-core/node_modules/axe-core/axe.min.js"


def missing(what):
    give_up = pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") == "1" else pytest.skip
    give_up(f"{what} is not installed; run scripts/install-browser")


# Not for the whole run: Playwright keeps an event loop on this thread, and other tests start their own.
@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    program = shutil.which("chromium") or missing("Chromium")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("browser"))}
    only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    expect.set_options(timeout=20_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, env=env, args=[only_loopback]) as browser,
    ):
        yield browser


@pytest.fixture(scope="module")
def axe():
    return AXE.read_text() if AXE.exists() else missing("axe-core")


@pytest.fixture
def tab(chromium):
    """A page that fails its test on any script error or breach of the content security policy."""
    complaints = []
    with chromium.new_context() as context:
        page = context.new_page()
        page.on("pageerror", complaints.append)
        page.on("console", lambda said: "Content Security Policy" in said.text and complaints.append(said.text))
        yield page
    assert not complaints


class Site(LocalBrain):
    """A brain in this process, on a port, with the user ada."""

    def __init__(self, url):
        super().__init__(url)
        self.port = ViewerPort(self.app)
        self.url, self.ada = self.port.url, self.user("ada")

    def log_in(self, page):
        page.request.get(f"{self.url}/open?key={logins.new_link(self.database, self.ada.user_id)}")

    def close(self):
        self.app.state.stopping.set()
        self.port.close()
        super().close()


@pytest.fixture
def site(tmp_path):
    with closing(Site(str(tmp_path / "brain.db"))) as running:
        yield running


@pytest.fixture
def page(site, tab):
    site.log_in(tab)
    yield tab
    # The event streams end before the brain does. Closing one page can wait for ever, if it is just then navigating.
    tab.context.close()


@pytest.fixture
def logged_in(brain, ada):  # noqa: F811
    """No browser: an HTTP client with ada's login cookie."""
    client = brain.client()
    client.get("/open", params={"key": logins.new_link(brain.database, ada.user_id)})
    return client

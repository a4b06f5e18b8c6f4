"""Single sign-on: against a real provider in Chromium, and against answers that no real one gives."""

import json
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import respx
from joserfc import jwt
from joserfc.jwk import ECKey
from playwright.sync_api import expect

from atlaso.brain.accounts import teams, users
from atlaso.brain.config import Config, SingleSignOn
from tests.brain.web.conftest import missing
from tests.support.brain import LocalBrain
from tests.support.signin import ask_for_code, poll

PROVIDER = Path(__file__).parents[3] / ".tools/oidc-provider/node_modules/oidc-provider/lib/index.js"
ISSUER = "http://127.0.0.1:9/realm"
KEY = ECKey.generate_key("P-256", {"kid": "one"})


@pytest.fixture
def provider(tmp_path):
    if not (PROVIDER.exists() and shutil.which("node")):
        missing("oidc-provider")
    command = ["node", Path(__file__).with_name("provider.mjs"), PROVIDER, tmp_path / "accounts.json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process
        process.kill()


def test_a_device_is_approved_after_a_login_at_a_real_provider(provider, serve, chromium, tmp_path):
    issuer = f"http://localhost:{provider.stdout.readline().strip()}"
    options = ("--oidc-issuer", issuer, "--oidc-client-id", "brain", "--oidc-domains", "Fernhill.test, @other.test")
    served = serve(*options, "--oidc-scopes", "email groups", env={"ATLASO_OIDC_CLIENT_SECRET": "made-up+secret"})
    print(f"{served.url}/login/sso/callback", file=provider.stdin, flush=True)
    while "ready" not in (line := provider.stdout.readline()):
        assert line
    accounts = {
        "u1": {"email": "ada@fernhill.test", "email_verified": True, "groups": ["shop-leads"]},
        "u2": {"email": "ada@fernhill.test", "email_verified": False},
    }
    (tmp_path / "accounts.json").write_text(json.dumps(accounts))
    served.admin("add-team", "shoppers", "--group", "shop", "--maintainer-group", "shop-leads")

    def log_in(page, address, subject):
        page.goto(address)
        page.get_by_role("link", name="Log in with single sign-on").click()
        enter(page, subject)

    def enter(page, subject):
        page.locator("[name=login]").fill(subject)
        page.locator("[name=password]").fill("any")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Continue").click()

    with httpx.Client(base_url=served.url, trust_env=False) as device, chromium.new_context() as context:
        asked = ask_for_code(device)
        log_in(page := context.new_page(), asked["verification_uri_complete"], "u1")
        expect(page.get_by_text("Approving as ada@fernhill.test")).to_be_visible()
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("heading", name="Approved")).to_be_visible()
        assert poll(device, asked).json()["user_name"] == "ada@fernhill.test"
    with chromium.new_context() as context:
        log_in(page := context.new_page(), served.url, "u2")
        expect(page.get_by_role("alert")).to_contain_text("does not confirm that the account ada@fernhill.test belongs")
        page.get_by_role("link", name="Use another account").click()
        enter(page, "u1")
        expect(page.get_by_role("banner")).to_contain_text("ada@fernhill.test")
    (team,) = json.loads(served.admin("list-teams", "--json").stdout)
    assert team["members"] == [{"name": "ada@fernhill.test", "role": "maintainer"}]


@pytest.fixture
def brain(database_url):
    config = Config(sso=SingleSignOn(ISSUER, "brain", frozenset(["fernhill.test"])))
    with closing(LocalBrain(database_url, config)) as running:
        yield running


def come_back(brain, key=KEY, state=None, browser=None, **changed):
    """The brain's answer at the end of a login whose ID token differs so from a good one."""
    described = {name: f"{ISSUER}/{name}" for name in ("authorization_endpoint", "token_endpoint", "jwks_uri")}
    with respx.mock(base_url=ISSUER, assert_all_called=False) as provider:
        described |= {"issuer": ISSUER, "id_token_signing_alg_values_supported": ["ES256"]}
        provider.get("/.well-known/openid-configuration").respond(json=described)
        provider.get("/jwks_uri").respond(json={"keys": [KEY.as_dict(private=False)]})
        first = brain.client()
        asked = httpx.URL(first.get("/login/sso").headers["Location"]).params
        now = int(time.time())
        claims = {"iss": ISSUER, "aud": "brain", "sub": "u1", "iat": now, "exp": now + 60, "nonce": asked["nonce"]}
        claims |= {"email": "ada@fernhill.test", "email_verified": True} | changed
        id_token = jwt.encode({"alg": "ES256", "kid": "one"}, claims, key)
        provider.post("/token_endpoint").respond(
            json={"access_token": "a", "token_type": "Bearer", "id_token": id_token}
        )
        return (browser or first).get("/login/sso/callback", params={"code": "c", "state": state or asked["state"]})


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_answer_that_is_wrong_in_any_one_way_logs_nobody_in(brain):
    for status, wrong in [
        (400, {"state": "another"}),
        (400, {"browser": brain.client()}),
        (502, {"nonce": "another"}),
        (502, {"aud": "another"}),
        (502, {"iss": "http://127.0.0.1:9/another"}),
        (502, {"exp": 1}),
        (502, {"key": ECKey.generate_key("P-256", {"kid": "one"})}),
        (403, {"email_verified": "false"}),
        (403, {"email": "ada@fernhill.test.other.test"}),
    ]:
        reply = come_back(brain, **wrong)
        assert (reply.status_code, "-login-" in reply.headers.get("Set-Cookie", "")) == (status, False), wrong
    assert users.listing(brain.database) == []
    assert "-login-" in come_back(brain).headers["Set-Cookie"]


def test_an_account_follows_its_subject_and_never_its_address(brain):
    local = users.add(brain.database, "ada@fernhill.test", None)
    come_back(brain)
    come_back(brain, email="renamed@fernhill.test")
    come_back(brain, sub="u2")
    users.link(brain.database, local, ISSUER, "u3")
    come_back(brain, sub="u3")
    assert [user["name"] for user in users.listing(brain.database)] == [
        f"ada@fernhill.test{n}" for n in ("", "-2", "-3")
    ]


def test_groups_set_the_teams_at_each_login_but_leave_what_an_admin_set(brain):
    mapped, by_hand = (teams.add(brain.database, name) for name in ("mapped", "by-hand"))
    for team in (mapped, by_hand):
        teams.configure(brain.database, team, member_group="shop", maintainer_group="leads")

    def roles(**claims):
        come_back(brain, **claims)
        return [[member["role"] for member in team["members"]] for team in teams.listing(brain.database)]

    assert roles() == [[], []]
    teams.add_member(brain.database, by_hand, users.named(brain.database, "ada@fernhill.test"), is_maintainer=False)
    assert roles(groups="shop") == [["member"], ["member"]]
    assert roles(groups=["shop", "leads"]) == [["member"], ["maintainer"]]
    assert roles(groups=["other"]) == [["member"], []]

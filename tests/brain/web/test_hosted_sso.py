"""Single sign-on with the claims of Entra ID and Google, from a provider on loopback."""

import json
import re
from contextlib import ExitStack, closing
from html import unescape

import httpx
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from atlaso.brain.accounts import claims, logins, sso, teams, users
from atlaso.brain.config import Config, SingleSignOn
from atlaso.brain.run.ports import ViewerPort
from atlaso.cli import admin
from atlaso.cli.serve import serve as serve_command
from atlaso.errors import BadInput
from tests.brain.web.hosted_provider import HostedProvider
from tests.support.brain import LocalBrain
from tests.support.signin import PASSWORD, ask_for_code, poll

OURS, THEIRS = "11111111-aaaa-2222-bbbb-333333333333", "44444444-cccc-5555-dddd-666666666666"
ADA = "ada@fernhill.test"
MEMBER = {"tid": OURS, "preferred_username": ADA}
GUEST = {"tid": OURS, "idp": f"https://sts.windows.net/{THEIRS}/", "preferred_username": ADA, "email": ADA}
PRIVATE = {"email": ADA, "email_verified": True}
MANAGED = PRIVATE | {"hd": "fernhill.test"}
TENANT, GOOGLE = f"/{OURS}/v2.0", "/google"

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def provider(monkeypatch):
    with closing(HostedProvider()) as running:
        for module in (claims, sso):
            monkeypatch.setattr(module, "GOOGLE", running.url + GOOGLE)
        yield running


@pytest.fixture
def brain_for(provider, database_url):
    with ExitStack() as stack:

        def start(path, domains=("fernhill.test",)):
            config = Config(sso=SingleSignOn(provider.url + path, "brain", frozenset(domains)))
            return stack.enter_context(closing(LocalBrain(database_url, config)))

        yield start


@pytest.fixture
def log_in(provider):
    def as_account(brain, account, subject="u1"):
        """Gives the name of the user who is then logged in, else the page's complaint."""
        provider.accounts[subject], provider.open_account = account, subject
        browser = brain.client()
        there = httpx.get(browser.get("/login/sso").headers["Location"], trust_env=False)
        reply = browser.get(there.headers["Location"])
        for name, secret in reply.cookies.items():
            if "-login-" in name:
                return logins.user_of(brain.database, secret).name
        return unescape(re.sub("<[^>]*>", "", re.search(r'role="alert">(.*?)</p>', reply.text, re.DOTALL)[1])).strip()

    return as_account


@pytest.fixture
def run(database_url):
    return lambda *words: CliRunner().invoke(admin.app, [*words, "--database", database_url], catch_exceptions=False)


def is_unconfirmed(answer):
    return answer.startswith(f"The provider does not confirm that the account {ADA} belongs to that domain.")


def test_one_entra_tenant_admits_its_members_and_only_those_guests_whose_tenant_owns_the_domain(brain_for, log_in):
    brain = brain_for(TENANT)
    elsewhere = {"preferred_username": "ada@fernhill.onmicrosoft.test", "email": ADA}
    for refused in [
        MEMBER | elsewhere,
        MEMBER | elsewhere | {"xms_edov": False},
        MEMBER | elsewhere | {"xms_edov": "0"},
        MEMBER | {"acct": 1},
        GUEST,
        GUEST | {"xms_edov": False},
        *(GUEST | {"xms_edov": True, "idp": idp} for idp in ("live.com", "google.com", "mail")),
        GUEST | {"xms_edov": True, "idp": f"https://sts.windows.net/{claims.PERSONAL_TENANT}/"},
    ]:
        assert is_unconfirmed(log_in(brain, refused)), refused
    assert "does not admit the domain of bo@other.test." in log_in(
        brain, GUEST | {"email": "bo@other.test", "xms_edov": True}
    )
    assert "gave no e-mail address" in log_in(brain, {"tid": OURS})
    assert "cannot be trusted" in log_in(brain, MEMBER | {"tid": THEIRS, "iss": f"http://localhost/{THEIRS}/v2.0"})
    assert users.listing(brain.database) == []
    for admitted in [
        MEMBER | {"email": "boss@fernhill.test"},
        MEMBER,
        MEMBER | {"idp": f"https://sts.windows.net/{OURS}/", "acct": 0},
        MEMBER | {"email": "ada@other.test", "xms_edov": True},
        MEMBER | elsewhere | {"xms_edov": True},
        MEMBER | elsewhere | {"xms_edov": "1"},
        GUEST | {"xms_edov": True, "acct": 1},
    ]:
        assert log_in(brain, admitted) == ADA, admitted


def test_entras_user_info_cannot_replace_the_address_that_was_verified(brain_for, log_in, provider):
    provider.user_info = {"email": ADA}
    answer = log_in(brain_for(TENANT), GUEST | {"email": "bo@other.test", "xms_edov": True})
    assert "does not admit the domain of bo@other.test." in answer


@pytest.mark.parametrize("path", ["/organizations/v2.0", "/common/v2.0"])
def test_an_issuer_of_all_tenants_believes_only_xms_edov(brain_for, log_in, provider, path):
    assert log_in(brain_for(TENANT), MEMBER) == ADA
    brain = brain_for(path)
    stranger = {"tid": THEIRS, "preferred_username": ADA, "email": ADA}
    personal = stranger | {"tid": claims.PERSONAL_TENANT, "xms_edov": True}
    for refused in (stranger, stranger | {"email_verified": True}, stranger | {"xms_edov": False}, personal):
        assert is_unconfirmed(log_in(brain, refused)), refused
    verified = stranger | {"xms_edov": True}
    assert "cannot be trusted" in log_in(brain, verified | {"iss": provider.url + TENANT})
    assert log_in(brain, verified | {"tid": OURS}) == ADA
    assert log_in(brain, verified) == f"{ADA}-2"


def test_an_issuer_of_all_tenants_takes_no_star_and_names_no_account(database_url, provider):
    issuer = f"{provider.url}/common/v2.0"
    with pytest.raises(BadInput, match="every Microsoft account"):
        serve_command(database=database_url, oidc_issuer=f"{issuer}/", oidc_client_id="brain", oidc_domains="*")
    with pytest.raises(BadInput, match="own tenant"):
        admin.link_user("ada", issuer, "u1", database_url)


def test_an_address_that_changes_hands_takes_no_account_along(brain_for, log_in, provider):
    brain = brain_for(TENANT)
    earlier = users.of_identity(brain.database, provider.url + TENANT, "u1", "ada")  # as a release stored it, under *
    assert log_in(brain, MEMBER) == earlier.name
    assert log_in(brain, MEMBER | {"preferred_username": "ada.new@fernhill.test"}) == earlier.name
    assert log_in(brain, MEMBER, "u2") == ADA
    assert log_in(brain, MEMBER | {"email": ADA, "xms_edov": True}, "u3") == f"{ADA}-2"


def test_a_star_admits_a_guest_but_not_under_an_unproven_address(brain_for, log_in):
    assert log_in(brain_for(TENANT, ["*"]), GUEST) == "ada"
    assert log_in(brain_for(GOOGLE, ["*"]), PRIVATE) == "ada-2"


def test_teams_are_kept_when_the_groups_are_left_out_and_end_when_there_are_none(brain_for, log_in, caplog):
    brain = brain_for(TENANT)
    teams.configure(brain.database, teams.add(brain.database, "shop"), maintainer_group="leads")

    def roles(**more):
        assert log_in(brain, MEMBER | more) == ADA
        return [member["role"] for member in teams.listing(brain.database)[0]["members"]]

    too_many = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {}}}
    assert roles(**too_many) == []
    assert roles(groups=["leads"]) == roles(**too_many) == roles(hasgroups=True) == ["maintainer"]
    assert "left out a person's groups" in caplog.text and ADA not in caplog.text
    assert roles() == []


def test_google_admits_only_an_account_that_the_domain_manages(brain_for, log_in, provider):
    brain = brain_for(GOOGLE, ["fernhill.test", "second.test", "gmail.com"])
    provider.user_info = MANAGED
    for refused in (PRIVATE, PRIVATE | {"hd": ""}, PRIVATE | {"hd": "other.test"}, MANAGED | {"email_verified": False}):
        assert is_unconfirmed(log_in(brain, refused)), refused
    assert "does not admit the domain" in log_in(brain, MANAGED | {"email": "ada@other.test"})
    assert users.listing(brain.database) == []
    assert log_in(brain, MANAGED) == ADA
    assert log_in(brain, MANAGED | {"email": "bo@second.test"}, "u2") == "bo@second.test"
    assert log_in(brain, PRIVATE | {"email": "made-up@gmail.com"}, "u3") == "made-up@gmail.com"


def test_a_private_google_account_that_once_got_in_is_refused_and_its_user_can_move(brain_for, log_in, provider, run):
    brain = brain_for(GOOGLE)
    users.of_identity(brain.database, provider.url + GOOGLE, "u1", ADA)
    assert is_unconfirmed(log_in(brain, PRIVATE))
    assert log_in(brain, MANAGED, "u2") == f"{ADA}-2"
    (identity,) = json.loads(run("list-users", "--json").stdout)[1]["identities"]
    run("link-user", ADA, "--issuer", identity["issuer"], "--subject", identity["subject"])
    assert run("remove-user", f"{ADA}-2", "--yes").stderr == ""
    assert log_in(brain, MANAGED, "u2") == ADA


def test_a_refused_address_adds_no_words_or_markup_to_the_page(brain_for, log_in):
    answer = log_in(brain_for(GOOGLE), PRIVATE | {"email": "<b>x`; call us@other.test"})
    assert answer.startswith("This brain does not admit the domain of bxcallus@other.test. Use your work account")


def test_removing_someone_warns_only_if_a_login_can_undo_it(brain_for, log_in, run):
    brain = brain_for(TENANT)
    run("add-team", "shop", "--group", "staff", "--maintainer-group", "leads")
    users.add(brain.database, "bo", None)
    run("add-member", "shop", "bo")
    assert run("remove-member", "shop", "bo").stderr == run("remove-user", "bo", "--yes").stderr == ""
    log_in(brain, MEMBER | {"groups": ["staff"]})
    assert f"adds {ADA} back while they are in the group staff or leads" in run("remove-member", "shop", ADA).stderr
    log_in(brain, MEMBER | {"groups": ["staff"]})
    run("set-team", "shop", "--group", "", "--maintainer-group", "")
    assert run("remove-member", "shop", ADA).stderr == ""
    assert "bar them at the provider" in run("remove-user", ADA, "--yes").stderr


@pytest.mark.parametrize(
    ("path", "wrong", "right"), [(TENANT, GUEST, MEMBER), (GOOGLE, PRIVATE, MANAGED)], ids=["entra", "google"]
)
def test_a_devices_code_outlasts_a_cancel_a_refusal_and_a_switch(brain_for, provider, tab, path, wrong, right):
    brain = brain_for(path)
    users.add(brain.database, "cy", PASSWORD)
    colleague = right | {"email": "bo@fernhill.test", "preferred_username": "bo@fernhill.test"}
    provider.accounts = {"private": wrong, "colleague": colleague, "work": right}
    asked = ask_for_code(brain.client())

    def follow(*names):
        for name in names:
            tab.get_by_role("link", name=name, exact=True).click()

    def switch_from(name):
        expect(tab.get_by_text(f"Approving as {name}")).to_be_visible()
        expect(tab.get_by_text(asked["user_code"])).to_be_visible()
        tab.get_by_role("button", name="Switch account").click()
        expect(tab.get_by_text("Then approve your device.")).to_be_visible()
        expect(tab.get_by_role("link", name="Log in with single sign-on")).to_have_count(0)

    with closing(ViewerPort(brain.app)) as port:
        tab.goto(f"{port.url}/device?user_code={asked['user_code']}")
        follow("Log in with single sign-on", "Cancel")
        expect(tab.get_by_role("alert")).to_contain_text("The login was cancelled")
        follow("Log in with single sign-on", "private")
        expect(tab.get_by_role("alert")).to_contain_text(f"does not confirm that the account {ADA} belongs")
        follow("Use another account", "colleague")
        switch_from("bo@fernhill.test")
        follow("Use another account", "private")
        tab.get_by_label("Name").fill("cy")
        tab.get_by_label("Password").fill(PASSWORD)
        tab.keyboard.press("Enter")
        switch_from("cy")
        follow("Use another account", "work")
        tab.get_by_role("button", name="Approve").click()
        expect(tab.get_by_role("heading", name="Approved")).to_be_visible()
        tab.context.close()
    assert poll(brain.client(), asked).json()["user_name"] == ADA
